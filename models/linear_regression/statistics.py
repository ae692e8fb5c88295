"""The count, the means and a square root of the centred scatter of [X y].

A root keeps the digits that the scatter itself would lose on nearly collinear columns.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import reduce

import numpy as np

from conjugacy.core.arrays import Array
from conjugacy.core.extremes import Extremes, extremes_by_name
from conjugacy.core.grouped import real_column
from conjugacy.core.labels import is_named, positions, taken, united
from conjugacy.core.saving import restored_array, restored_labels, saved_labels
from conjugacy.core.sums import added
from conjugacy.core.threads import blocks, in_threads
from conjugacy.core.types import Column, Json, Label, Table
from conjugacy.core.wording import quoted
from conjugacy.models.linear_regression.design import Design, DesignLayout, read_design

# Up to this condition number, a Cholesky factor of the scatter is good to ten digits.
_WELL_CONDITIONED = 1e6
_BLOCK_CELLS = 120_000
OUTCOME: Label = None
"""The key of y among the `extremes`, which no column can have as its name."""


@dataclass(frozen=True, eq=False)
class RegressionStatistics:
    """`mean` has an entry for each of the layout's and, last, for y.

    `root` has those columns and under `count` rows, and rootᵀ root is the scatter about the mean.
    The `extremes` of the numeric columns are not saved.
    """

    layout: DesignLayout
    count: int
    mean: Array
    root: Array
    dropped: int = 0
    extremes: Mapping[Label, Extremes] = field(default_factory=dict)

    def __add__(self, other: "RegressionStatistics") -> "RegressionStatistics":
        dropped, order = self.dropped + other.dropped, self.layout.order_of(other.layout.columns)
        if not self.count or not other.count:
            return replace(self if self.count else other, dropped=dropped)
        layout = _both(self.layout, other.layout, order)
        a, b = self.laid_out(layout), other.laid_out(layout)
        # Scatters add, with n₁n₂/n × gap gapᵀ between the means (Chan, Golub and LeVeque 1983).
        count, gap = a.count + b.count, b.mean - a.mean
        between = np.sqrt(a.count * b.count / count) * gap
        root = triangular(a.root, b.root, between)
        mean, extremes = a.mean + gap * (b.count / count), added(self.extremes, other.extremes)
        return RegressionStatistics(layout, count, mean, root, dropped, extremes)

    def laid_out(self, layout: DesignLayout) -> "RegressionStatistics":
        """The same rows under other levels, and another order of the columns."""
        own, starts = self.layout, self.layout.starts
        indices = []
        for i, levels in zip(layout.order_of(own.columns), layout.levels, strict=True):
            found = np.zeros(1, np.intp) if levels is None else positions(levels, own.levels[i])
            indices.append(np.where(found < 0, -1, starts[i] + found))
        entries = np.concatenate([*indices, starts[-1:]])
        mean, root = taken(self.mean, entries), taken(self.root.T, entries).T
        return replace(self, layout=layout, mean=mean, root=root)

    def seen_levels(self) -> "RegressionStatistics":
        """Without the levels that no row has."""
        rows = np.split(self.mean * self.count, self.layout.starts[1:])
        levels = zip(self.layout.levels, rows, strict=False)
        kept = tuple(None if each is None else each[n > 0.5] for each, n in levels)
        return self.laid_out(DesignLayout(self.layout.columns, kept))

    @property
    def spread(self) -> Array:
        """The standard deviation of each entry, with the divisor n."""
        return np.asarray(np.linalg.norm(self.root, axis=0) / np.sqrt(max(self.count, 1)))

    @property
    def moments(self) -> dict[Label, tuple[float, float]]:
        """The mean and the standard deviation of each numeric column, and of the outcome."""
        layout, pairs = self.layout, list(zip(self.mean, self.spread, strict=True))
        each = zip(layout.columns, layout.levels, layout.starts, strict=False)
        numeric = {name: pairs[start] for name, levels, start in each if levels is None}
        return numeric | {OUTCOME: pairs[-1]}

    def same_as(self, other: "RegressionStatistics") -> bool:
        """Whether both are of the same rows, but for rounding."""
        if self.count != other.count or not self.count:
            return self.count == other.count
        other = other.laid_out(self.layout)
        slack = 1e-7 * self.spread + 1e-12 * np.abs(self.mean)
        ours, theirs = (each.root.T @ each.root[:, -1] for each in (self, other))
        gaps = np.abs(ours - theirs) / self.count
        moved = np.maximum(np.abs(self.mean - other.mean), np.abs(self.spread - other.spread))
        crossed = gaps <= slack * self.spread[-1] + slack[-1] * (self.spread + slack)
        return bool((moved <= slack).all() and crossed.all())

    def saved(self) -> dict[str, Json]:
        return {
            "columns": saved_labels(self.layout.columns),
            "levels": [saved_labels(levels) for levels in self.layout.levels],
            "count": self.count,
            "mean": self.mean.tolist(),
            "root": self.root.ravel().tolist(),
            "dropped": self.dropped,
        }

    @classmethod
    def restored(cls, saved: Mapping[str, Json]) -> "RegressionStatistics":
        levels = tuple(map(restored_labels, saved["levels"]))
        layout = DesignLayout(restored_labels(saved["columns"]), levels)
        mean = restored_array(saved["mean"], layout.starts[-1] + 1)
        root = restored_array(saved["root"], len(saved["root"])).reshape(-1, len(mean))
        return cls(layout, int(saved["count"]), mean, root, int(saved["dropped"]))


def _both(ours: DesignLayout, theirs: DesignLayout, order: Array) -> DesignLayout:
    levels = []
    for name, first, i in zip(ours.columns, ours.levels, order, strict=True):
        if (first is None) != ((second := theirs.levels[i]) is None):
            raise ValueError(
                f"Column {quoted(name)} holds numbers in one data set and text in the other. "
                "Convert it to one type."
            )
        levels.append(None if first is None else united(first, second, "levels"))
    return DesignLayout(ours.columns if is_named(ours.columns) else theirs.columns, tuple(levels))


def triangular(*rows: Array) -> Array:
    """An upper triangular R with RᵀR = Σ AᵀA over these matrices."""
    return np.asarray(np.linalg.qr(np.vstack(rows), mode="r"))


def read_pair(
    X: Table | Column, y: Column, fitted: DesignLayout | None = None, unknown_is_gap: bool = False
) -> tuple[Design, Array]:
    """The design and the outcomes, of one length."""
    design, outcomes = read_design(X, fitted, unknown_is_gap), real_column(y, "y")
    if len(design.index) != len(outcomes):
        raise ValueError(
            f"X has {len(design.index):,} rows but y has {len(outcomes):,}. Give one y per row."
        )
    return design, outcomes


def from_rows(X: Table | Column, y: Column) -> RegressionStatistics:
    """Reduce a table. A row with a missing cell is left out."""
    design, outcomes = read_pair(X, y)
    found = from_design(design, outcomes)
    kept = ~(design.gaps() | np.isnan(outcomes)) if found.dropped else None
    columns, sds = design.numbers() | {OUTCOME: outcomes}, [sd for _, sd in found.moments.values()]
    return replace(found, extremes=extremes_by_name(columns, kept, design.index, sds))


def from_design(design: Design, outcomes: Array) -> RegressionStatistics:
    """Through the scatter matrix where that is safe, since it is ten times as quick as QR."""
    layout, width = design.layout, design.layout.starts[-1] + 2
    shift = _typical_row(design, outcomes)
    parts = blocks(len(outcomes), max(_BLOCK_CELLS // width, 4 * width))

    def cells(rows: slice) -> Array:
        block = design.block(rows, shift[:-1], spare=1)
        block[:, -1] = outcomes[rows] - shift[-1]
        return block

    def scatter(rows: slice) -> tuple[Array, int]:
        block = cells(rows)
        with np.errstate(all="ignore"):
            if not np.isfinite(products := block.T @ block).all():
                block = block[design.complete(block, rows)]
                products = block.T @ block
        return products, len(block)

    def factor(rows: slice) -> tuple[Array, int]:
        block = cells(rows)
        block = block[design.complete(block, rows)]
        return triangular(block), len(block)

    root, count = None, 0
    # All of a column's indicators sum to 1, so with text the scatter is singular.
    if len(parts) > 1 and not layout.has_text:
        total, count = reduce(lambda a, b: (a[0] + b[0], a[1] + b[1]), in_threads(scatter, parts))
        root = _safe_cholesky(total)
    if root is None:
        empty = (np.empty((0, width)), 0)
        root, count = reduce(
            lambda a, b: (triangular(a[0], b[0]), a[1] + b[1]), in_threads(factor, parts), empty
        )
    if not np.abs(root).max(initial=0) < 1e150:
        raise ValueError("The values are too large to square as floats. Rescale them.")
    # With the ones first, R's first row is √n [1, means], and the rest the centred scatter's root.
    mean = shift + root[0, 1:] / root[0, 0] if count else np.zeros(width - 1)
    return RegressionStatistics(layout, count, mean, root[1:, 1:], len(outcomes) - count)


def _typical_row(design: Design, outcomes: Array) -> Array:
    """Medians of a few rows, to subtract from all so that offsets cost no digits."""
    starts, rows = design.layout.starts, slice(None, None, 1 + len(outcomes) // 101)
    few = np.column_stack([design.block(rows, np.zeros(starts[-1]))[:, 1:], outcomes[rows]])
    known = np.isfinite(few)
    ordered = np.vstack([np.sort(np.where(known, few, np.nan), axis=0), np.zeros(few.shape[1])])
    middle = np.nan_to_num(ordered[known.sum(axis=0) // 2, np.arange(few.shape[1])])
    numeric = np.repeat([levels is None for levels in design.layout.levels], np.diff(starts))
    return np.where(np.append(numeric, True), middle, 0)


def _safe_cholesky(products: Array) -> Array | None:
    with np.errstate(all="ignore"):
        lengths = np.sqrt(np.diag(products))
        scaled = products / np.outer(lengths, lengths)
    if not np.isfinite(scaled).all():
        return None
    smallest, *_, largest = np.linalg.eigvalsh(scaled)
    if smallest * _WELL_CONDITIONED < largest:
        return None
    return np.asarray(np.linalg.cholesky(scaled, upper=True) * lengths)
