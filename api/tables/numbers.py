"""Cells as numbers. The decimal mark is settled from the whole file's evidence, or asked for."""

import copy
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from conjugacy.core.arrays import Array
from conjugacy.core.counts import LARGEST_COUNT
from conjugacy.core.wording import quoted
from conjugacy.tables.batches import Batch, ReadOptions, Table
from conjugacy.tables.cells import (
    CURRENCY,
    NO_VALUE,
    OTHER_MARK,
    SPACERS,
    Missing,
    first_true,
    number_pattern,
    raw_text,
)
from conjugacy.tables.units import ACCOUNTING_ZERO, WITH_WORD, go_together, is_currency, measured

_EITHER = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"
# At most one mark has other than three digits after it, which rules out dates such as 01.02.2030.
_DIGITS = rf"(\d\d?(,\d\d)+,\d{{3}}(\.\d*)?|\d[\d{SPACERS}]*([.,]\d{{3}})*([.,]\d*)?|[.,]\d+)"
_LOOKS_NUMERIC = (
    rf"^[-+−( ]*({CURRENCY})?[-+−(\pZ]*{_DIGITS}([eE][-+]?\d+)?[-)%{SPACERS}]*({CURRENCY})?\)?$"
    rf"|{ACCOUNTING_ZERO}"
)


def is_number_type(column: pa.Array) -> bool:
    """Whether the file itself stores this column as numbers."""
    kind = column.type
    return bool(
        pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)
    )


def tidy_text(column: pa.Array, missing: Sequence[str]) -> pa.Array:
    """Trimmed text, with null for the lower-case words in `missing`."""
    text = pc.utf8_trim_whitespace(column.cast(pa.string()))
    return pc.if_else(
        pc.is_in(pc.utf8_lower(text), pa.array(missing)), pa.scalar(None, pa.string()), text
    )


def _with_marks(cells: Mapping[int, pa.Array]) -> dict[int, pa.Array]:
    return {
        j: pc.utf8_trim_whitespace(column)
        for j, column in cells.items()
        if any(mark in raw_text(column) for mark in (b".", b","))
    }


def _cells_by_mark(texts: Iterable[pa.Array]) -> dict[str, int]:
    """How many cells are numbers under one decimal mark alone."""
    found = dict.fromkeys(OTHER_MARK, 0)
    for text in texts:
        fits = {mark: pc.match_substring_regex(text, number_pattern(mark)) for mark in OTHER_MARK}
        for mark in OTHER_MARK:
            found[mark] += pc.and_not(fits[mark], fits[OTHER_MARK[mark]]).true_count
    return found


def _why_not_a_number(cell: pa.Scalar, mark: str) -> str:
    if pc.match_substring_regex(cell, number_pattern(OTHER_MARK[mark])).as_py():
        return (
            f"does not have the file's decimal mark {mark!r}. "
            "Use one mark throughout, or set --decimal."
        )
    return "is not a number. Correct it, leave the column out, or name it with --missing."


def _why_not_this_unit(unit: str, seen: Sequence[str], is_count: bool) -> str | None:
    if unit == "%" and is_count:
        return "is a percentage. Give the counts behind it, or remove the % signs."
    if (other := next((each for each in seen if not go_together(each, unit)), None)) is None:
        return None
    if is_currency(unit) and is_currency(other):
        return "is in another currency than others. Use one."
    if not other:
        return (
            "is not a number, as the cells above it are. Correct it, give every cell that unit, or "
            "name it with --missing."
        )
    return (
        f"is not in {quoted(other)}, as the cells above it are. Give all cells one unit, or none."
    )


class NumberReader:
    """Reads the numeric columns of one table, batch after batch."""

    def __init__(self, table: Table, options: ReadOptions) -> None:
        self._table, self._mark = table, options.decimal or table.decimal
        self._missing = [
            Missing(NO_VALUE, table.missing_in(j, options)) for j in range(len(table.names))
        ]
        self._any_missing = list({word for each in self._missing for word in each.words})
        self._units: dict[int, tuple[str, ...]] = {}

    def copy(self) -> "NumberReader":
        """A reader for a trial, which settles neither this one's decimal mark nor its units."""
        trial = copy.copy(self)
        vars(trial)["_units"] = dict(self._units)
        return trial

    def numeric_share(self, column: pa.Array) -> float:
        """The share of a column's values that look like numbers, or NaN if it has none."""
        return 1.0 if is_number_type(column) else self._share(column, _LOOKS_NUMERIC)

    def has_units(self, column: pa.Array) -> bool:
        """Whether most of a column's values are a number and a unit, such as '39 mm'."""
        return self._share(column, WITH_WORD) >= 0.5

    def _share(self, column: pa.Array, pattern: str) -> float:
        if column.type != pa.string():
            return 0.0
        share = pc.mean(pc.match_substring_regex(tidy_text(column, self._any_missing), pattern))
        return float(share.as_py()) if share.is_valid else np.nan

    def read(self, batch: Batch, columns: Sequence[int], counts: Sequence[int] = ()) -> Array:
        """Shape (rows, columns), with NaN where a value is missing. Some columns hold `counts`."""
        cells = {j: self._without_unit(batch, j, j in counts) for j in columns}
        if self._mark is None:
            self._settle(batch, cells, counts)
        values = np.empty((len(batch.rows), len(columns)), order="F")
        for i, j in enumerate(columns):
            values[:, i] = column = self._column(batch, j, cells[j])
            self.refuse(batch, j, np.isinf(column), "is infinite. Correct it, or leave it empty.")
            if j in counts:
                bad = (column < 0) | (column > LARGEST_COUNT) | (np.floor(column) < column)
                problem = "is not a count. Give a whole number of at least 0, not a rate."
                self.refuse(batch, j, bad, problem)
        return values

    def refuse(self, batch: Batch, column: int, bad: Array, problem: str) -> None:
        """Name the first bad cell of a column, if there is one."""
        if bad.any():
            raise self._error(batch, int(bad.argmax()), column, problem)

    def _error(self, batch: Batch, row: int, column: int, problem: str) -> ValueError:
        cell = quoted(str(batch.columns[column][row].as_py())[:60])
        return self._table.error(batch.rows[row], column, f"{cell} {problem}")

    def unit(self, j: int) -> str:
        """That of a column's cells so far, or ''."""
        return max(self._units.get(j, ()), default="")

    def _without_unit(self, batch: Batch, j: int, is_count: bool) -> pa.Array:
        """A column may have one unit. Two of them cannot be added up."""
        column = batch.columns[j]
        if column.type != pa.string():
            return column
        self._caution_of_dashes(batch, j)
        missing = self._missing[j]
        found = measured(tidy_text(column, missing.words) if missing.own else column)
        for unit in found.found:
            seen = self._units.get(j, ())
            if unit not in seen and (row := found.first_with(unit)) >= 0:
                if problem := _why_not_this_unit(unit, seen, is_count):
                    raise self._error(batch, row, j, problem)
                self._units[j] = (*seen, unit)
        return found.cells

    def _caution_of_dashes(self, batch: Batch, j: int) -> None:
        """Without a currency, an accounting format's 0 is only a dash with spaces around it."""
        column = batch.columns[j]
        # The search for one byte is many times as fast as that for three.
        may_have = b" " in (text := raw_text(column)) and b" - " in text
        if may_have and pc.match_substring_regex(column, "^ +- +$").true_count:
            problem = "a dash counts as no value. If it is a spreadsheet's way to show 0, write 0."
            self._table.caution(problem, column=j)

    def _settle(self, batch: Batch, cells: Mapping[int, pa.Array], counts: Sequence[int]) -> None:
        texts = _with_marks(cells)
        found = _cells_by_mark(texts.values())
        if any(found.values()):
            self._mark = max(found, key=found.__getitem__)
            return
        for j, text in texts.items():
            either = pc.match_substring_regex(text, _EITHER)
            unsure = j in counts or self._table.point_is_unsure
            doubtful = either if unsure else pc.and_(either, pc.match_substring(text, ","))
            if (row := first_true(doubtful)) >= 0:
                if mark := self._mark_of_other_columns(batch):
                    self._mark = mark
                    return
                raise self._error(
                    batch, row, j,
                    "could hold a decimal mark or a thousands separator. "
                    "Name the decimal mark with --decimal . or --decimal ,",
                )  # fmt: skip
            if either.true_count:
                self._mark = "."

    def _mark_of_other_columns(self, batch: Batch) -> str | None:
        numeric = (
            measured(text).cells
            for text in _with_marks(dict(enumerate(batch.columns))).values()
            if self.numeric_share(text) == 1
        )
        marks = [mark for mark, count in _cells_by_mark(numeric).items() if count]
        # Where a thousand may be 1.000, a point elsewhere may well be that of a date or a version.
        if len(marks) != 1 or (marks == ["."] and self._table.point_is_unsure):
            return None
        return marks[0]

    def _column(self, batch: Batch, j: int, column: pa.Array) -> Array:
        values = self._floats(batch, j, column).to_numpy(zero_copy_only=False)
        if not (codes := self._missing[j].numbers(self._mark or ".")):
            return np.asarray(values)
        # At the file's precision, since a float32 holds −999.9 only roughly.
        precision = column.type.to_pandas_dtype() if pa.types.is_floating(column.type) else float
        return np.where(np.isin(values, np.array(codes, precision)), np.nan, values)

    def _floats(self, batch: Batch, j: int, column: pa.Array) -> pa.Array:
        mark = self._mark or "."
        if column.type != pa.string():
            if not (is_number_type(column) or column.type in (pa.bool_(), pa.null())):
                raise self._error(
                    batch, 0, j, f"is of type {column.type}, not a number. Convert it."
                )
            return column.cast(pa.float64(), safe=False)
        if mark == ".":
            try:
                return column.cast(pa.float64())
            except pa.ArrowInvalid:
                pass  # some cell needs tidying or is wrong, which the slower way below finds
        return self._parsed(batch, j, column, mark)

    def _parsed(self, batch: Batch, j: int, column: pa.Array, mark: str) -> pa.Array:
        """Cells as floats, by way of their text under this decimal mark."""
        text = pc.replace_substring(tidy_text(column, self._missing[j].words), "−", "-")
        if b"(" in raw_text(text) or pc.ends_with(text, "-").true_count:
            # Accounts write a negative as (20.3) or 20.3-.
            text = pc.replace_substring_regex(text, r"^\((.+)\)$|^(.+)-$", r"-\1\2")
        if (
            row := first_true(pc.invert(pc.match_substring_regex(text, number_pattern(mark))))
        ) >= 0:
            raise self._error(batch, row, j, _why_not_a_number(text[row], mark))
        digits = pc.replace_substring_regex(text, f"[{OTHER_MARK[mark]}{SPACERS}]", "")
        return pc.replace_substring(digits, ",", ".").cast(pa.float64())
