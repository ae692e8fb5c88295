"""The count, the means and a square root of the centred scatter of [X y].

A root keeps the digits that the scatter itself would lose on nearly collinear columns.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import reduce

import numpy as np
import pandas as pd

from conjugacy.core.arrays import Array
from conjugacy.core.audience import worded
from conjugacy.core.extremes import Extremes, extremes_by_name
from conjugacy.core.grouped import real_column, require_length
from conjugacy.core.labels import as_column, is_named, positions, taken, united
from conjugacy.core.saving import restored_array, restored_labels, saved_labels
from conjugacy.core.sums import added
from conjugacy.core.threads import blocks, in_threads
from conjugacy.core.types import Column, Json, Label, Table
from conjugacy.core.wording import plain, quoted
from conjugacy.models.command import refuse_rows
from conjugacy.models.linear_regression.design import Design, DesignLayout, read_design
from conjugacy.models.linear_regression.other_scale import OtherScale
from conjugacy.models.linear_regression.sandwich import NO_MORE_ROWS, Sandwich

# Up to this condition number, a Cholesky factor of the scatter is good to ten digits.
_WELL_CONDITIONED = 1e6
_BLOCK_CELLS = 120_000
_FAR_IN_SDS = 5
OUTCOME: Label = None
"""The key of y among the `extremes`, which no column can have as its name."""


@dataclass(frozen=True, eq=False)
class RegressionStatistics:
    """`mean` has an entry for each of the layout's and, last, for y.

    `root` has those columns and under `count` rows, and rootᵀ root is the scatter about the mean.
    The `extremes` of the numeric columns are not saved. With `log`, y stands for the logarithm of
    the outcome. `other_scale` is None unless every outcome is known to be positive. Once they have
    a `sandwich` by unit, statistics no longer add up.
    """

    layout: DesignLayout
    count: int
    mean: Array
    root: Array
    dropped: int = 0
    extremes: Mapping[Label, Extremes] = field(default_factory=dict)
    log: bool = False
    other_scale: OtherScale | None = None
    sandwich: Sandwich | None = None

    def __add__(self, other: "RegressionStatistics") -> "RegressionStatistics":
        if self.sandwich or other.sandwich:
            raise ValueError(NO_MORE_ROWS)
        other = other.on_scale(self.log)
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
        both = None
        if a.other_scale and b.other_scale:
            both = a.other_scale.joined(b.other_scale, (a.count, b.count), gap[:-1])
        return RegressionStatistics(layout, count, mean, root, dropped, extremes, self.log, both)

    def on_scale(self, log: bool) -> "RegressionStatistics":
        """The same rows, with the outcome as it is or as its logarithm."""
        if log == self.log or not self.count:
            return replace(self, log=log)
        if (other := self.other_scale) is None or self.sandwich:
            raise ValueError(
                "This fit cannot be put on the other scale: its outcome is not all positive, or it "
                "is by unit, or its saved file kept one scale. Fit the rows with each model."
            )
        own = OtherScale(float(self.mean[-1]), self.root.T @ self.root[:, -1])
        mean = np.append(self.mean[:-1], other.mean)
        root = other.beside(self.root[:, :-1], np.sqrt(self.count) * np.abs(mean[:-1]))
        return replace(self, mean=mean, root=root, log=log, other_scale=own)

    @property
    def log_jacobian(self) -> float:
        """Σ log |d log y / dy| = −Σ log y, which makes a density of logarithms one of outcomes."""
        return -self.count * float(self.mean[-1]) if self.log else 0.0

    def laid_out(self, layout: DesignLayout) -> "RegressionStatistics":
        """The same rows under other levels, and another order of the columns."""
        own, starts = self.layout, self.layout.starts
        indices = []
        for i, levels in zip(layout.order_of(own.columns), layout.levels, strict=True):
            found = np.zeros(1, np.intp) if levels is None else positions(levels, own.levels[i])
            indices.append(np.where(found < 0, -1, starts[i] + found))
        entries = np.concatenate([*indices, starts[-1:]])
        mean, root = taken(self.mean, entries), taken(self.root.T, entries).T
        if other := self.other_scale:
            other = OtherScale(other.mean, taken(other.products, entries))
        return replace(self, layout=layout, mean=mean, root=root, other_scale=other)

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

    def is_far(self, column: Label, values: Array) -> Array:
        """Which values of a numeric column lie far from those that were fitted.

        A saved fit has no range. No fitted row lies beyond √(n − 1) sds, and few beyond five.
        """
        mean, sd = self.moments[column]
        reach = min(_FAR_IN_SDS, np.sqrt(self.count)) * sd + 1e-12 * abs(mean)
        # However rare the 1s are in a column of 0s and 1s, both were fitted.
        is_binary = sd > 0 and np.isclose(sd**2, mean * (1 - mean), 1e-9, 0)
        return np.asarray((np.abs(values - mean) > reach) & ~(is_binary & np.isin(values, (0, 1))))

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
        saved = {
            "columns": saved_labels(self.layout.columns),
            "levels": [saved_labels(levels) for levels in self.layout.levels],
            "count": self.count,
            "mean": self.mean.tolist(),
            "root": self.root.ravel().tolist(),
            "dropped": self.dropped,
        }
        # The file of a plain fit stays as earlier releases wrote it.
        more = {"other_scale": self.other_scale if self.log else None, "sandwich": self.sandwich}
        return saved | {key: part.saved() for key, part in more.items() if part}

    @classmethod
    def restored(cls, saved: Mapping[str, Json], log: bool = False) -> "RegressionStatistics":
        levels = tuple(map(restored_labels, saved["levels"]))
        layout = DesignLayout(restored_labels(saved["columns"]), levels)
        mean = restored_array(saved["mean"], layout.starts[-1] + 1)
        root = restored_array(saved["root"], len(saved["root"])).reshape(-1, len(mean))
        other = saved.get("other_scale") and OtherScale.restored(saved["other_scale"], len(mean))
        sandwich = saved.get("sandwich") and Sandwich.restored(saved["sandwich"])
        count, dropped = int(saved["count"]), int(saved["dropped"])
        return cls(layout, count, mean, root, dropped, {}, log, other, sandwich)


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


def logarithms(outcomes: Array, index: pd.Index, name: object = None) -> Array:
    """Of outcomes in the rows of `index`. One of 0 or less is refused."""
    option = worded(python="log=True", command="--log")
    refuse_rows(
        outcomes <= 0,
        pd.Series(outcomes, index, name=name if isinstance(name, str) else "y", copy=False),
        lambda row: (
            f"{plain(outcomes[row])} has no logarithm, and {option} needs every value above 0. "
            f"Correct or remove such rows, or leave out {option}."
        ),
    )
    return np.asarray(np.log(outcomes))


def from_rows(
    X: Table | Column, y: Column, unit: Column | None = None, *, log: bool = False
) -> RegressionStatistics:
    """Reduce a table. A row with a missing cell is left out, as is one that lacks its `unit`."""
    design, outcomes = read_pair(X, y)
    if unit is not None:
        ids = as_column(unit, "unit")
        require_length(len(ids), "unit", len(outcomes), "y")
        outcomes = np.where(pd.isna(ids), np.nan, outcomes)
    modelled = logarithms(outcomes, design.index, getattr(y, "name", None)) if log else outcomes
    found = from_design(design, modelled)
    kept = ~(design.gaps() | np.isnan(outcomes)) if found.dropped else None
    columns = design.numbers() | {OUTCOME: outcomes}
    sds = [None if log and name is OUTCOME else sd for name, (_, sd) in found.moments.items()]
    other, used = None, outcomes if kept is None else outcomes[kept]
    if found.count and used.min() > 0:
        other = OtherScale.of(design, used if log else np.log(used), kept, found.mean[:-1])
    extremes = extremes_by_name(columns, kept, design.index, sds)
    return replace(found, extremes=extremes, log=log, other_scale=other)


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
