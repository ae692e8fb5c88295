"""The ends of a column of numbers, and the values there that are no measurements.

Instruments and surveys write a sentinel, such as −200 or 999, where they have no value. It shows as
a value that stands apart from all others, and that either repeats or looks like a code.
"""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from conjugacy.core.arrays import Array
from conjugacy.core.types import Label

# One end may have several codes, as 97, 98 and 99. Their gap is set against the next values' steps.
_MOST_CODES, _NEIGHBOURS, _FAR_END = 5, 4, 3
_KEPT = _MOST_CODES + _NEIGHBOURS
_ENDS = np.r_[:_KEPT, -_KEPT:0]
_SAMPLE, _SEVERAL, _LEAST_ROWS = 2000, 5, 6
MOST_UNSAMPLED = 4 * _SAMPLE
_CODE = re.compile(r"-?(9+|9+[678]|7{2,}|8{2,}|9{3,}\.9+)|-9+\.9+|-[78]")
# A code stands out by less than other values must: 9 among ratings of 1 to 5 does by 1.9 steps.
_LEAST_STEPS, _FAR_IN_STEPS = 1.8, 10
_LEAST_ROWS_TO_DECIDE, _FAR_IN_SDS = 10, 6


@dataclass(frozen=True, eq=False)
class Extremes:
    """A column's lowest and highest distinct `values`, ascending, and their `counts` in its `rows`.

    `lowest_row` and `highest_row` name a row with the first and the last, unless rows are known
    only `by_position` and came in several batches. If the column was only sampled, it is not
    `exact`, and counts may be too low.
    """

    values: Array
    counts: Array
    rows: int
    lowest_row: Label = None
    highest_row: Label = None
    exact: bool = True
    by_position: bool = False

    @classmethod
    def of(cls, column: Array, index: pd.Index | None = None, sd: float | None = None) -> Self:
        """Of finite numbers of shape (N,), N ≥ 1, whose rows have the names in `index`.

        A long column is read in full only if a sample of it has a sentinel or lacks something far
        out. That shows in the column's `sd`, if it is known already, and else in its range.
        """
        if len(column) <= MOST_UNSAMPLED:
            return cls._among(column, np.arange(len(column)), index)
        at = np.arange(0, len(column), len(column) // _SAMPLE | 1)
        sample = cls._among(column, at, index)
        low, high = sample.values[0], sample.values[-1]
        if sd is None:
            is_typical = float(column.max()) - float(column.min()) <= 2 * (high - low)
        else:
            is_typical = sd <= 1.2 * np.std(column[at], dtype=float)
        if is_typical and not sample.sentinels().any():
            return replace(sample, rows=len(column), exact=False)
        inner = sample.values[:_KEPT][-1], sample.values[-_KEPT:][0]
        return cls._among(
            column, np.flatnonzero((column <= inner[0]) | (column >= inner[1])), index
        )

    @classmethod
    def _among(cls, column: Array, at: Array, index: pd.Index | None) -> Self:
        cells = column[at].astype(float, copy=False)
        # np.unique would count every value, though only the ends are kept.
        ordered = np.sort(cells)
        values = _both_ends(ordered[np.concatenate(([True], ordered[1:] != ordered[:-1]))])
        counts = ordered.searchsorted(values, "right") - ordered.searchsorted(values, "left")
        ends = (at[cells.argmin()], at[cells.argmax()])
        low, high = (None if index is None else index[end] for end in ends)
        return cls(values, counts, len(column), low, high)

    @classmethod
    def tallied(cls, values: Array, counts: Array) -> Self:
        """Of values in any order, each of which stands for so many rows."""
        distinct, codes = np.unique(values, return_inverse=True)
        return cls(
            _both_ends(distinct), _both_ends(np.bincount(codes, counts)), round(counts.sum())
        )

    def __add__(self, other: Self) -> Self:
        lower = self if self.values[0] <= other.values[0] else other
        higher = self if self.values[-1] >= other.values[-1] else other
        return replace(
            self.tallied(
                np.append(self.values, other.values), np.append(self.counts, other.counts)
            ),
            rows=self.rows + other.rows,
            lowest_row=None if lower.by_position else lower.lowest_row,
            highest_row=None if higher.by_position else higher.highest_row,
            exact=self.exact and other.exact,
        )

    def sentinels(self) -> Array:
        """The mask of the `values` that seem to stand for no value."""
        values, counts = self.values.tolist(), self.counts.tolist()
        low = _sentinels_at_start(values, counts, self.rows)
        high = _sentinels_at_start(values[::-1], counts[::-1], self.rows)
        marked = np.zeros(len(values), dtype=bool)
        if len(values) - low - high > 1:
            marked[:low], marked[len(values) - high :] = True, True
        return marked

    def deciding_row(self, mean: float, sd: float) -> "DecidingRow | None":
        """A row that lies far from the rest and holds most of the scatter, given the moments.

        Its share of the scatter is a lower bound on its leverage (Hoaglin and Welsch 1978).
        """
        end = 0 if mean - self.values[0] > self.values[-1] - mean else -1
        if len(self.values) < 3 or self.counts[end] > 1 or self.rows < _LEAST_ROWS_TO_DECIDE:
            return None
        share = min(((self.values[end] - mean) / sd) ** 2 / (self.rows - 1), 1.0) if sd else 0.0
        # Its distance from the others, in their own sds, is √((n − 2) share / (1 − share)).
        if share <= 0.5 or (self.rows - 2) * share <= _FAR_IN_SDS**2 * (1 - share):
            return None
        return DecidingRow(self.highest_row if end else self.lowest_row, self.values[end], share)


@dataclass(frozen=True)
class DecidingRow:
    """The `value` of a `row` in one column, and its `share` of that column's scatter."""

    row: Label
    value: float
    share: float


def extremes_by_name(
    columns: Mapping[Label, Array],
    kept: Array | None = None,
    index: pd.Index | None = None,
    sds: Sequence[float | None] | None = None,
) -> dict[Label, Extremes]:
    """Those of each column's rows that are `kept`, which must have no gaps. None keeps all."""
    found, by_position = {}, isinstance(index, pd.RangeIndex) and index.start == 0
    names = index if kept is None or index is None else index[kept]
    for (name, column), sd in zip(columns.items(), sds or [None] * len(columns), strict=True):
        if len(cells := column if kept is None else column[kept]):
            found[name] = replace(Extremes.of(cells, names, sd), by_position=by_position)
    return found


def _both_ends(values: Array) -> Array:
    return values if len(values) <= 2 * _KEPT else values[_ENDS]


def _sentinels_at_start(values: list[float], counts: list[float], rows: int) -> int:
    """How many of the first values, which run inwards from one end, are sentinels."""
    for depth in range(min(_MOST_CODES, len(values) - 2), 0, -1):
        steps = _gap_in_steps(values[depth - 1], values[depth : depth + _NEIGHBOURS])
        if steps < _LEAST_STEPS and values[depth - 1] != -1:
            continue
        # A stray value or two beyond a code must not hide it.
        start = next((i for i in range(min(depth, 3)) if counts[i] > 1 + i), 0)
        outer, repeats, rest = values[start:depth], counts[start:depth], values[depth:]
        if _is_minus_one(outer, repeats, rest) or _stand_apart(outer, repeats, rest, rows, steps):
            return depth
    return 0


def _width(rest: list[float]) -> float:
    """Without the far end, which may have codes of its own."""
    return abs(rest[0] - rest[-1 - _FAR_END * (len(rest) > _KEPT + _FAR_END)])


def _is_minus_one(outer: list[float], counts: list[float], rest: list[float]) -> bool:
    """However near to 0, it is no age, count or amount."""
    is_usual = outer[-1] == -1 and counts[-1] >= _SEVERAL and -2 not in outer
    return is_usual and min(rest[0], rest[-1]) >= 0 and _width(rest) > 30


def _stand_apart(
    outer: list[float], counts: list[float], rest: list[float], rows: int, steps: float
) -> bool:
    if steps < _LEAST_STEPS:
        return False
    gap, width = abs(outer[-1] - rest[0]), _width(rest)
    # Several negatives that each occur once are a tail, and no codes.
    only_negatives = max(outer) < 0 <= min(rest[0], rest[-1]) and counts[1:].count(1) == 0
    if all(_is_code(value, only_negatives) for value in outer):
        # Two other values show no pattern to depart from, unless they are a yes and a no.
        has_pattern = rows >= _LEAST_ROWS and (len(rest) > 2 or width == 1)
        return has_pattern and _is_far_for_a_code(gap / width, steps, sum(counts), only_negatives)
    is_far = steps > _FAR_IN_STEPS and gap > width and len(rest) > _NEIGHBOURS
    return is_far and _repeat_oddly(outer, counts, rows)


def _repeat_oddly(outer: list[float], counts: list[float], rows: int) -> bool:
    """Many zeros are usual, as where most visitors spend nothing."""
    return min(counts) > 1 and not (0 in outer and sum(counts) > rows / 4)


def _is_far_for_a_code(widths: float, steps: float, repeats: float, only_negatives: bool) -> bool:
    # In a tail that thins out, so many rows lie in the last step with the chance steps^−rows.
    is_unlikely = repeats > 1 and repeats * math.log10(steps) > 3
    matters = widths > 0.1 or (only_negatives and repeats >= _SEVERAL)
    return widths > 3 or (is_unlikely and matters)


def _is_code(value: float, only_negatives: bool) -> bool:
    # Seven digits, since that is all that a float32 holds of −999.9.
    digits = f"{value:.0f}" if value.is_integer() else f"{value:.7g}"
    return bool(_CODE.fullmatch(digits)) or (only_negatives and value.is_integer())


def _gap_in_steps(value: float, near: list[float]) -> float:
    """The gap over the mean step between the next values, as differences and as ratios.

    Prices and gifts climb by ratios, as 20, 50, 100, so the smaller of the two counts.
    """
    linear = (len(near) - 1) * (value - near[0]) / (near[0] - near[-1])
    if linear < _LEAST_STEPS or min(value, near[0]) <= 0:
        return linear
    sizes = [each for each in near if each > 0]
    if sizes[0] / sizes[-1] == 1:
        return linear
    return min(linear, (len(sizes) - 1) * math.log(value / sizes[0], sizes[0] / sizes[-1]))
