"""Rows of totals, subtotals and averages, which would count the data twice.

A row that has a word for a total in any cell, or figures and blanks at either end of the table, is
held back. At the end, the sums of the other rows tell whether it is one:

    North    10
    South    20
    Total    30     left out: it is the sum of the rows that were not held back
    Average  15     left out: it stands below them, and is their mean
"""

from collections.abc import Callable, Container, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from conjugacy.core.arrays import Array
from conjugacy.core.wording import counted
from conjugacy.tables.batches import Batch, Table
from conjugacy.tables.body import KEEP_THEM
from conjugacy.tables.cells import is_figure, may_have_letters, raw_text, text_row

_TOTAL = (
    "(grand |sub[- ]?|overall )?totals?|sum|gesamt(ergebnis|summe)?|insgesamt|(zwischen)?summe|"
    "total g[eé]n[eé]ral|totale|totaal|totalt|razem|итого|всего|合计|总计|合計|総計|합계"
)
_WHOLE, _MEAN = "all|overall|both sexes", r"average|mean|avg\.?"
_STATISTIC = rf"{_MEAN}|median|sd|std\.?( ?dev)?|stdev|min|max"
_SURE = rf"(?i)^[\s(*]*({_TOTAL})[\s)*]*(:.*)?$"
_AVERAGE, _SUMMARY = (rf"(?i)^\s*({words})[\s:]*$" for words in (_MEAN, _STATISTIC))
_POSSIBLE = rf"{_SURE}|{_SUMMARY}|^[\s(]*({_TOTAL}|{_WHOLE})([\s):].*)?$|\s({_TOTAL})\s*$"
_ANSWER = r"(?i)^\s*all (of|the) "
# More than this many are a label of the data, such as "All".
_MOST_HELD = 20_000
_MOST_INEXACT_TOTALS, _MOST_STATISTICS = 5, 8
# How many times over the totals may hold the data: once for each level of subtotals.
_LAYERS = np.arange(1, 8)[:, None]


def _marked(batch: Batch, pattern: str, labelled: Container[int] = ()) -> Array:
    """The rows in which some cell matches. `labelled` columns have few distinct cells."""
    marked = np.zeros(len(batch.rows), dtype=bool)
    for j, column in enumerate(batch.columns):
        is_coded = j in labelled and column.type == pa.string()
        # One search of all the text is quick.
        text = raw_text(batch.encoded(j).dictionary if is_coded else column)
        if not may_have_letters(text):
            continue
        anywhere = f"(?i){_TOTAL}|{_WHOLE}|{_STATISTIC}"
        if pc.match_substring_regex(text.decode(errors="ignore"), anywhere).as_py():
            distinct = column.unique()
            words = distinct.filter(pc.match_substring_regex(distinct, pattern))
            marked |= pc.is_in(column, words).to_numpy(zero_copy_only=False)
    return marked


def _suspects(batch: Batch, labelled: Container[int]) -> Array:
    """Rows with a word for a total, and a first or last row of figures whose label is blank."""
    marked = _marked(batch, _POSSIBLE, labelled)
    for end, neighbour in ((0, 1), (-1, -2)) if len(marked) > 2 else ():
        row, other = text_row(batch.columns, end), text_row(batch.columns, neighbour)
        blanked = any(theirs and not own for own, theirs in zip(row, other, strict=True))
        marked[end] |= blanked and all(map(is_figure, filter(None, row)))
    return marked


def _joined(parts: list[Batch]) -> Batch:
    columns = zip(*(part.columns for part in parts), strict=True)
    return Batch(list(map(pa.concat_arrays, columns)), np.concatenate([p.rows for p in parts]))


@dataclass(frozen=True)
class _Claims:
    """The rows that were held back, with the numbers that each claims as a sum, and three masks.

    A row is `sure` if it says "Total", and `possible` if it may only say "All", or nothing. It is
    `outside` if it stands above or below all the data.
    """

    rows: Array
    values: Array
    sure: Array
    possible: Array
    outside: Array


class Totals:
    """`numbers` reads the numeric columns of a batch, of which those in `counts` add up exactly."""

    def __init__(self, table: Table, numbers: Callable[[Batch], Array], counts: Array) -> None:
        self._table, self._numbers, self._counts = table, numbers, counts
        # All of these are of the data: the rows that were not held back.
        self._sums, self._largest = np.zeros(len(counts)), np.zeros(len(counts))
        self._rows, self._rows_above_zero = 0, 0
        self._ends: dict[int, Array] = {}  # the numbers of the first and the last row

    def without(self, batches: Iterable[Batch], labelled: Container[int]) -> Iterator[Batch]:
        """The rows that are no totals. The caller hands each batch's numbers to `add`."""
        held: list[Batch] | None = []
        for batch in batches:
            if held is not None and (marked := _suspects(batch, labelled)).any():
                held.append(batch.where(marked))
                batch = batch.where(~marked)
                if sum(len(part.rows) for part in held) > _MOST_HELD:
                    yield _joined(held)
                    held = None
            if len(batch.rows):
                yield batch
        if held and len((data := self._data_among(_joined(held))).rows):
            yield data
        self._guard_against_unnamed_total()

    def add(self, rows: Array, numbers: Array) -> None:
        """Take note of the numbers of a batch of data."""
        self._rows += len(rows)
        self._rows_above_zero += int((numbers > 0).any(axis=1).sum())
        ends = self._ends | {rows[0]: numbers[0].copy(), rows[-1]: numbers[-1].copy()}
        self._ends = {row: ends[row] for row in (min(ends), max(ends))}
        self._sums += np.nansum(numbers, axis=0)
        self._largest = np.fmax(self._largest, np.fmax.reduce(numbers, axis=0))

    def _data_among(self, held: Batch) -> Batch:
        """The held rows that are data after all. Cautions name the others."""
        if not self._rows:
            return held
        sure, summary, values = _marked(held, _SURE), _marked(held, _SUMMARY), self._values(held)
        outside = (held.rows < min(self._ends)) | (held.rows > max(self._ends))
        # "Average" is also a rating and "Max" a name, so they must all stand apart from the data.
        statistics = summary & outside[summary].all()
        possible = ~summary & ~_marked(held, _ANSWER)
        claimed = np.where(statistics[:, None], 0, values)
        totals = self._sums_among(_Claims(held.rows, claimed, sure, possible, outside))
        # Statistics go together: if one is the true mean, or if a few stand beside a true total.
        has_mean = (statistics & _marked(held, _AVERAGE) & self._is_mean(values)).any()
        if has_mean or ((totals & outside).any() and statistics.sum() <= _MOST_STATISTICS):
            totals = totals | statistics
        if totals.any():
            self._table.caution(
                f"left out {counted(int(totals.sum()), 'row')} of totals, first at row "
                f"{held.rows[totals][0]}. {KEEP_THEM}"
            )
        if (doubtful := sure & ~totals).any():
            self._table.caution(
                "this row has a word for a total, but is not the sum of others, so it counts as "
                "data. If it is a total, remove it.",
                held.rows[doubtful][0],
            )
        return held.where(~totals)

    def _values(self, held: Batch) -> Array:
        """With NaN for each row that has a word in the place of a number."""
        try:
            return self._numbers(held)
        except ValueError:
            if len(held.rows) == 1:
                return np.full((1, len(self._counts)), np.nan)
            early = np.arange(len(held.rows)) < len(held.rows) // 2
            return np.concatenate([self._values(held.where(half)) for half in (early, ~early)])

    def _is_mean(self, values: Array) -> Array:
        """Whether each row is the data's mean: in all of several counts, or else in any amount."""
        means = self._sums / self._rows
        close = abs(values - means) <= 0.005 * abs(means)
        if self._counts.any():
            return np.asarray(close[:, self._counts].all(axis=1) & (self._counts.sum() > 1))
        return np.asarray(close.any(axis=1))

    def _sums_among(self, claims: _Claims) -> Array:
        """The mask of the rows that are sums of others, by the first explanation that holds."""
        everything = self._sums + np.nansum(claims.values, axis=0)
        may_be_grand = claims.sure | (claims.possible & claims.outside & (self._rows > 1))
        for chosen in (claims.possible, claims.sure):
            if self._are_layers(claims, chosen, may_be_grand):
                return chosen
        # If just one row is a total, the file adds up to twice that row.
        if (grand := may_be_grand & self._equal(claims.values, everything / 2)).sum() == 1:
            return np.asarray(grand)
        return self._inexact_totals(claims)

    def _are_layers(self, claims: _Claims, chosen: Array, may_be_grand: Array) -> bool:
        """Whether the chosen rows add up to a whole multiple of all other rows.

        A grand total, and each whole layer of subtotals, holds every row of data once more.
        """
        claimed = np.nansum(claims.values[chosen], axis=0)
        rest = self._sums + np.nansum(claims.values, axis=0) - claimed
        has_grand = (may_be_grand & self._equal(claims.values, rest)).any()
        # Subtotals are fewer than their rows, as a label such as "Total" or "All" need not be.
        are_few = 1 < chosen.sum() <= 0.7 * self._rows
        # Published counts are often rounded one by one.
        slack = 0.01 * (claims.sure.any() and self._counts.any())
        return bool((has_grand or are_few) and self._equal(claimed / _LAYERS, rest, slack).any())

    def _inexact_totals(self, claims: _Claims) -> Array:
        """The rows that say "Total", if they are few, outside the data, and large enough.

        A total of distinct users, of rounded rows or of rows not shown is no exact sum.
        """
        sure = claims.sure
        too_small = (claims.values < self._largest)[:, self._counts].any(axis=1)
        too_many = sure.sum() > _MOST_INEXACT_TOTALS
        if not claims.outside[sure].all() or too_many or too_small[sure].all():
            return np.zeros_like(sure)
        if self._equal(claims.values[sure][0] * _LAYERS[1:], self._sums).any():
            problem = (
                "the other rows add up to a multiple of this total, so some of them are "
                "subtotals. Remove those, or else this row."
            )
            raise self._table.error(claims.rows[sure][0], None, problem)
        return sure

    def _equal(self, claims: Array, sums: Array, slack: float = 0.0) -> Array:
        """Whether each row of claims matches in all counts or, if there are none, in any amount."""
        gaps = abs(claims - sums) - slack * abs(sums)
        if self._counts.any():
            return np.asarray((gaps <= 0)[:, self._counts].all(axis=1) & sums[self._counts].any())
        return np.asarray(((gaps <= 1e-4 * abs(sums)) & (abs(sums) > 1)).any(axis=1))

    def _guard_against_unnamed_total(self) -> None:
        """A match in one column may be chance, as 50 is the sum of 30, 15 and 5."""
        in_several = self._counts.sum() > 1
        if self._rows_above_zero < (3 if in_several else 4):
            return
        for row, values in self._ends.items():
            if self._equal(values[None], self._sums - values)[0]:
                cause = "this row equals the sum of all others"
                has_double = any((2 * other == values).all() for other in self._ends.values())
                if in_several and not has_double:
                    problem = f"{cause}. If it is a total, remove it; if not, add --all-rows."
                    raise self._table.error(row, None, problem)
                self._table.caution(f"{cause}, and counts as data. If a total, remove it.", row)
