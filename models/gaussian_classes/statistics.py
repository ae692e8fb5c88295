"""Each class's count, mean and scatter: all that the Gaussian family needs of the rows."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from conjugacy.core.arrays import Array, read_only
from conjugacy.core.extremes import MOST_UNSAMPLED, Extremes, extremes_by_name
from conjugacy.core.labels import (
    as_column,
    encode,
    is_named,
    is_reordering,
    positions,
    spread,
    united,
)
from conjugacy.core.rows import Rows, read_rows, refuse_reordering
from conjugacy.core.sums import added
from conjugacy.core.threads import blocks
from conjugacy.core.types import Column, Label, Table
from conjugacy.core.wording import counted, listed, quoted
from conjugacy.models.distributions.normal_inverse_wishart.parameters import of_features
from conjugacy.models.gaussian_classes.moments import class_moments, merged

MOST_CLASSES = 1_000
MOST_FEATURES = 2_000
MOST_SCATTER_ENTRIES = 50_000_000


@dataclass(frozen=True, eq=False)
class GaussianStatistics:
    """Shapes: counts (K,), means (K, F, p), scatter about the means (K, F, p, p), missing (d,).

    `rows` were used and `dropped` were left out; `missing` counts the empty cells of each column,
    and `lost` (K,) the weight of each class's rows that were left out for them. The features'
    `extremes` are not saved.
    """

    classes: pd.Index
    features: pd.Index
    counts: Array
    means: Array
    scatter: Array
    rows: int
    dropped: int
    missing: Array
    lost: Array
    extremes: Mapping[Label, Extremes] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for values in (self.counts, self.means, self.scatter, self.missing, self.lost):
            read_only(values)

    def __add__(self, other: "GaussianStatistics") -> "GaussianStatistics":
        classes = united(self.classes, other.classes, "classes")
        refuse_oversize(len(classes), *self.means.shape[1:])
        ours, theirs = self.over(classes), other._in_order_of(self).over(classes)
        moments = merged(*((each.counts, each.means, each.scatter) for each in (ours, theirs)))
        features = self.features if is_named(self.features) else theirs.features
        rows, dropped = self.rows + other.rows, self.dropped + other.dropped
        missing, lost = ours.missing + theirs.missing, ours.lost + theirs.lost
        ends = added(self.extremes, other.extremes)
        return GaussianStatistics(classes, features, *moments, rows, dropped, missing, lost, ends)

    @property
    def moments(self) -> dict[Label, tuple[float, float]]:
        """Each feature's mean and standard deviation over all classes."""
        total, means = self.counts.sum() or 1, self.means.reshape(len(self.counts), -1)
        mean = self.counts @ means / total
        within = np.einsum("kfpp->fp", self.scatter).ravel()
        sd = np.sqrt((within + self.counts @ (means - mean) ** 2) / total)
        return dict(zip(self.features, zip(mean, sd, strict=True), strict=True))

    def over(self, classes: pd.Index) -> "GaussianStatistics":
        """The same statistics among more classes, which have no rows."""
        arrays = self.counts, self.means, self.scatter, self.lost
        n, means, scatter, lost = (spread(values, self.classes, classes) for values in arrays)
        return replace(self, classes=classes, counts=n, means=means, scatter=scatter, lost=lost)

    def _require_same_features(self, other: "GaussianStatistics") -> None:
        by_name = is_named(self.features) and is_named(other.features)
        if len(self.features) != len(other.features) or (
            by_name and set(self.features) != set(other.features)
        ):
            odd = other.features.symmetric_difference(self.features, sort=False)
            raise ValueError(
                f"The fit has {counted(len(other.features), 'feature')} and the new data have "
                f"{len(self.features)}"
                + (f"; only one of them has {listed(odd)}" if by_name else "")
                + ". Give the same columns."
            )
        if self.means.shape[1:] != other.means.shape[1:]:
            raise ValueError("Statistics of diagonal and of other covariances do not add up.")
        if is_reordering(self.features, other.features):
            refuse_reordering(self.features, other.features)

    def _in_order_of(self, other: "GaussianStatistics") -> "GaussianStatistics":
        self._require_same_features(other)
        by_name = is_named(self.features) and is_named(other.features)
        if not by_name or self.features.equals(other.features):
            return self
        order = positions(other.features, self.features)
        means, scatter = of_features(self.means, self.scatter, order)
        missing = self.missing[order]
        return replace(self, features=other.features, means=means, scatter=scatter, missing=missing)


def refuse_oversize(classes: int, feature_blocks: int, block_size: int) -> None:
    """Stop before a mistaken table fills the memory."""
    features = feature_blocks * block_size
    if classes > MOST_CLASSES:
        raise ValueError(
            f"There are {classes:,} classes, and the limit is {MOST_CLASSES:,}. "
            "Is the label an ID or a measurement? Choose a column that names each row's class."
        )
    if block_size > MOST_FEATURES or classes * features * block_size > MOST_SCATTER_ENTRIES:
        raise ValueError(
            f"{features:,} features in {classes:,} classes are too many: the limits are "
            f"{MOST_FEATURES:,} features, and {MOST_SCATTER_ENTRIES:,} for classes × features². "
            "Choose fewer features, or a diagonal covariance."
        )


def read_classes(labels: Column, rows: int) -> tuple[Array, pd.Index]:
    """Each row's class code (-1 where missing), and the sorted classes."""
    codes, classes = encode(as_column(labels, "y"), "classes")
    if len(codes) != rows:
        raise ValueError(
            f"X has {counted(rows, 'row')} but y has {counted(len(codes), 'label')}. "
            "Give one label per row."
        )
    return codes, classes


def _read_weights(weights: Column, rows: Rows) -> Array:
    values = np.asarray(as_column(weights, "weights"), dtype=float)
    if len(values) != len(rows.values):
        raise ValueError(
            f"X has {counted(len(rows.values), 'row')} but there are {len(values):,} weights. "
            "Give one weight per row."
        )
    if (bad := ~((values >= 0) & np.isfinite(values))).any():
        row = bad.argmax()
        raise ValueError(
            f"The weight of row {quoted(rows.index[row])} is {values[row]}. "
            "A weight counts rows, so it must be finite and at least 0."
        )
    return values


def summarise(
    table: Table, labels: Column, weights: Column | None, diagonal: bool, screened: bool = True
) -> GaussianStatistics:
    """The statistics of labelled rows. A row with a missing cell or label is left out.

    Columns that are not a user's own need not be `screened` for sentinels.
    """
    rows = read_rows(table)
    codes, classes = read_classes(labels, len(rows.values))
    total, width = rows.values.shape
    shape = (len(classes), width, 1) if diagonal else (len(classes), 1, width)
    refuse_oversize(*shape)
    sizes = None if weights is None else _read_weights(weights, rows)
    missing, lost = np.zeros(width), np.zeros(len(classes))
    # Any NaN or infinity shows in the sums, so clean data are read only once.
    moments = class_moments(rows.values, codes, sizes, shape)
    if not np.isfinite(moments[2]).all():
        for block in blocks(total, 1 + 1_000_000 // width):
            rows.refuse_infinite(block)
            empty = np.isnan(rows.values[block])
            missing += empty.sum(axis=0)
            gone = empty.any(axis=1) & (codes[block] >= 0)
            sizes_gone = None if sizes is None else sizes[block][gone]
            lost += np.bincount(codes[block][gone], sizes_gone, len(classes))
            codes[block][gone] = -1
        moments = class_moments(rows.values, codes, sizes, shape)
        if not np.isfinite(moments[2]).all():
            raise ValueError("X has values beyond 1e150, whose squares overflow. Use larger units.")
    dropped = int(np.count_nonzero(codes < 0))
    used = total - dropped
    found = GaussianStatistics(classes, rows.features, *moments, used, dropped, missing, lost)
    if not (used and screened):
        return found
    columns, kept = dict(zip(rows.features, rows.values.T, strict=True)), codes >= 0
    sds = [sd for _, sd in found.moments.values()] if used > MOST_UNSAMPLED else None
    extremes = extremes_by_name(columns, kept if dropped else None, rows.index, sds)
    return replace(found, extremes=extremes)
