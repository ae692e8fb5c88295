"""The coefficients that a table gives: each text column's first level is its baseline."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from conjugacy.core.arrays import Array
from conjugacy.core.labels import as_labels, position
from conjugacy.core.threads import blocks
from conjugacy.core.types import Label
from conjugacy.core.wording import quoted
from conjugacy.models.linear_regression.design import Design
from conjugacy.models.linear_regression.statistics import RegressionStatistics, triangular

_ROUNDING = 8 * np.finfo(float).eps


@dataclass(frozen=True)
class Term:
    """One slope: of a numeric column, or of a text column's `level` against its `baseline`."""

    column: Label
    level: Label = None
    baseline: Label = None

    @property
    def name(self) -> Label:
        return self.column if self.level is None else f"{self.column}[{self.level}]"


@dataclass(frozen=True, eq=False)
class Compressed:
    """All that the likelihood needs of `count` rows: R of the QR decomposition of [1 X y]."""

    rows: Array
    count: int
    log_jacobian: float = 0.0

    @property
    def root(self) -> Array:
        """R of [1 X] = QR."""
        return self.rows[: self.rows.shape[1] - 1, :-1]

    @property
    def projection(self) -> Array:
        """Qᵀy."""
        return self.rows[: len(self.root), -1]

    @property
    def scatter(self) -> float:
        """The residual sum of squares."""
        return float((self.rows[len(self.root) :, -1] ** 2).sum())

    @property
    def degrees(self) -> int:
        """The scatter's degrees of freedom."""
        return max(self.count - (self.rows.shape[1] - 1), 0)


class Terms:
    """The statistics of [1 X y], over the d slopes that are fitted."""

    def __init__(self, statistics: RegressionStatistics) -> None:
        seen = statistics.seen_levels()
        self.layout = layout = seen.layout
        self.count = seen.count
        self.each: list[Term] = []
        entries: list[int] = []
        for column, levels, start in zip(
            layout.columns, layout.levels, layout.starts, strict=False
        ):
            if levels is None:
                self.each.append(Term(column))
                entries.append(start)
            else:
                self.each += [Term(column, level, levels[0]) for level in levels[1:]]
                entries += range(start + 1, start + len(levels))
        self._entries = np.array([*entries, layout.starts[-1]])
        self.mean, self.spread = seen.mean[self._entries], seen.spread[self._entries]
        self._root = seen.root[:, self._entries]

    @cached_property
    def features(self) -> pd.Index:
        if not self.layout.has_text:
            return self.layout.columns
        return as_labels([str(term.name) for term in self.each], "coefficients' names")

    @cached_property
    def root(self) -> Array:
        """R of the QR decomposition of [1 X y]: d + 2 columns, and no more rows than the data."""
        centred = triangular(self._root)
        first = np.sqrt(self.count) * np.append(1, self.mean)
        return np.vstack([first, np.hstack([np.zeros((len(centred), 1)), centred])])[: self.count]

    @property
    def rounding(self) -> Array:
        """For each slope and for y, the length of a column that is nothing but rounding."""
        return np.asarray(np.sqrt(self.count) * _ROUNDING * (np.abs(self.mean) + self.spread))

    @property
    def squares_floor(self) -> float:
        """No sum of squared errors is taken to be smaller: floats hold y no more exactly."""
        return max(float(self.rounding[-1]) ** 2, 1e-280)

    def is_rounding(self, squares: float) -> bool:
        """Whether a sum of squared errors is so small that the columns give y exactly."""
        return squares <= 1e4 * self.squares_floor

    @property
    def is_constant(self) -> Array:
        return np.asarray(np.sqrt(self.count) * self.spread <= self.rounding)

    def matrices(self, design: Design) -> Iterator[Array]:
        """[1 X] in blocks of rows. A row with a gap is all NaN."""
        width = design.layout.starts[-1]
        for rows in blocks(len(design.index), 1 + 200_000 // (width + 1)) or [slice(0)]:
            block = design.block(rows, np.zeros(width))
            block[~design.complete(block, rows)] = np.nan
            yield block[:, np.append(0, self._entries[:-1] + 1)]

    def at_levels(self, column: Label) -> tuple[pd.Index, Array, Array]:
        """A text column's levels, their counts, and rows of [1 X] with all else at its average."""
        levels = self.layout.levels[position(column, self.layout.columns, "column")]
        if levels is None or len(levels) < 2:
            raise ValueError(
                f"Column {quoted(column)} has no levels to compare. Name one of text or, to treat "
                "its numbers as groups, fit it with astype('category')."
            )
        own = 1 + np.flatnonzero([term.column == column for term in self.each])
        rows = np.tile(np.append(1, self.mean[:-1]), (len(levels), 1))
        counts = np.round(self.count * rows[0, own])
        rows[:, own] = np.eye(len(levels))[:, 1:]
        return levels, np.append(self.count - counts.sum(), counts), rows
