"""What is learned of each column without its labels. It is saved, so it describes no single row."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from conjugacy.core.arrays import Array
from conjugacy.models.table_classifier.cells import (
    as_numbers,
    as_words,
    holds_dates,
    loosely,
    refuse_cells,
)

LEAST_ROWS = 5
"""A level needs this many rows to be named, and a knot is the mean of at least this many."""
MOST_LEVELS, _MOST_KNOTS = 50, 64
UNKNOWN, UNSEEN = -1, -2
_FENCE_IN_RANGES = 3
_GAP_WORDS = ("na", "n/a", "nan", "null")
# Among this many distinct numbers, a few words such as '?' can only mean that there is no value.
_MANY_NUMBERS, _MOST_WORDS = 12, 0.2


@dataclass(frozen=True)
class NumberColumn:
    """A fraction `ranks` of the training values lay below the `knots`.

    It is `gappy` if enough cells were empty to learn from, and `wordy` if words stood for gaps.
    """

    knots: tuple[float, ...]
    ranks: tuple[float, ...]
    gappy: bool
    wordy: bool
    dated: bool

    @property
    def is_text(self) -> bool:
        return self.dated or self.wordy

    @property
    def fences(self) -> tuple[float, float]:
        """A value beyond these is unusual, and counts as if it lay on them."""
        margin = _FENCE_IN_RANGES * (self.knots[-1] - self.knots[0])
        return self.knots[0] - margin, self.knots[-1] + margin

    def read(self, column: pd.Series) -> Array:
        """Floats, with NaN for a gap."""
        values, other = as_numbers(column, self.dated)
        if not self.wordy:
            refuse_cells(column, other, "not a date" if self.dated else "not a number")
        refuse_cells(column, np.isinf(values), "infinite")
        return values

    def is_odd(self, values: Array) -> Array:
        low, high = self.fences
        return np.asarray((values < low) | (values > high))

    def is_known(self, values: Array) -> Array:
        return np.asarray(~np.isnan(values))

    def rank(self, values: Array) -> Array:
        return np.asarray(np.interp(values, self.knots, self.ranks))

    @property
    def median(self) -> float:
        return float(np.interp(0.5, self.ranks, self.knots))


@dataclass(frozen=True)
class LevelColumn:
    """The common `levels` of text, booleans or a number that takes two values.

    After them come a level for all rarer ones if `pooled`, and one for an empty cell if `gappy`.
    It is `complete` if every training level is named.
    """

    levels: tuple[str, ...]
    pooled: bool
    gappy: bool
    complete: bool
    is_text: bool

    @property
    def names(self) -> list[str]:
        return [*self.levels, *["(rare)"] * self.pooled, *["(missing)"] * self.gappy]

    def read(self, column: pd.Series) -> Array:
        """Positions among `names`, or UNKNOWN, or UNSEEN for a level that is surely new."""
        codes, words = as_words(column)
        exact = {level: i for i, level in enumerate(self.levels)}
        gap = len(self.names) - 1 if self.gappy else UNKNOWN
        alike = dict.fromkeys(_GAP_WORDS, gap) | {loosely(level): i for level, i in exact.items()}
        other = len(exact) if self.pooled else UNSEEN if self.complete else UNKNOWN
        indices = [exact[w] if w in exact else alike.get(loosely(w), other) for w in words]
        return np.array([*indices, gap], float)[codes]

    def is_odd(self, values: Array) -> Array:
        return np.asarray(values == UNSEEN)

    def is_known(self, values: Array) -> Array:
        return np.asarray((values >= 0) & (values < len(self.levels)))


type TableColumn = NumberColumn | LevelColumn


def learn_column(column: pd.Series) -> TableColumn:
    """Numbers or levels. A column with under two levels to tell apart has none, and is unused."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return _levels(column, is_text=True)
    dated = holds_dates(column)
    values, other = as_numbers(column, dated)
    ordered = np.sort(values[~np.isnan(values)])
    distinct = np.count_nonzero(ordered[1:] != ordered[:-1]) + 1
    wordy = bool(other.any())
    if wordy and (distinct <= _MANY_NUMBERS or other.sum() > _MOST_WORDS * len(values)):
        return _levels(column, is_text=True)
    refuse_cells(column, np.isinf(values), "infinite")
    refuse_cells(column, np.abs(values) > 1e300, "too large to compute with")
    if distinct <= 2:
        return _levels(column, is_text=column.dtype.kind not in "iuf")
    runs = np.array_split(ordered, np.clip(len(ordered) // LEAST_ROWS, 2, _MOST_KNOTS))
    # About its first value, so that the mean of a run of ties is exactly their value.
    knots = np.unique([run[0] + (run - run[0]).mean() for run in runs])
    below, up_to = (np.searchsorted(ordered, knots, side) for side in ("left", "right"))
    ranks = (below + up_to) / (2 * len(ordered))
    if len(knots) < 2:
        return _levels(column, is_text=False)
    gappy = len(values) - len(ordered) >= LEAST_ROWS
    return NumberColumn(tuple(knots.tolist()), tuple(ranks.tolist()), gappy, wordy, dated)


def _levels(column: pd.Series, is_text: bool) -> LevelColumn:
    codes, words = as_words(column)
    gaps, *counts = np.bincount(codes + 1, minlength=len(words) + 1).tolist()
    common = sorted((-n, word) for n, word in zip(counts, words, strict=True) if n >= LEAST_ROWS)
    rare = sum(counts) + sum(n for n, _ in common[:MOST_LEVELS])
    levels = tuple(word for _, word in common[:MOST_LEVELS])
    found = LevelColumn(levels, rare >= LEAST_ROWS, gaps >= LEAST_ROWS, not rare, is_text)
    return found if len(found.names) > 1 else LevelColumn((), False, False, False, True)


def is_used(column: TableColumn) -> bool:
    return isinstance(column, NumberColumn) or bool(column.names)


def read_cells(columns: tuple[TableColumn, ...], frame: pd.DataFrame) -> Array:
    """Shape (N, d): each column as it reads itself."""
    pairs = zip(columns, frame.items(), strict=True)
    return np.column_stack([column.read(cells) for column, (_, cells) in pairs])


def with_types_settled(columns: tuple[TableColumn, ...], frame: pd.DataFrame) -> pd.DataFrame:
    """Floats and categories, so that any part of the rows is read as the whole was."""
    pairs = zip(columns, frame.items(), strict=True)
    settled = (
        column.read(cells)
        if isinstance(column, NumberColumn)
        else pd.Categorical.from_codes(*as_words(cells))
        for column, (_, cells) in pairs
    )
    return pd.DataFrame(dict(enumerate(settled)))
