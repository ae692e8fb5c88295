"""Each class's count, mean and scatter: all that the Gaussian family needs of the rows."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from conjugacy.models.arrays import Array, outer, read_only
from conjugacy.models.gaussian.rows import Rows, read_rows
from conjugacy.models.labels import as_column, encode, is_named, positions, spread, united
from conjugacy.models.parallel import blocks, in_threads
from conjugacy.models.wording import counted, listed, quoted

MOST_CLASSES = 1_000
MOST_FEATURES = 2_000
MOST_SCATTER_ENTRIES = 50_000_000

_CELLS_PER_CHUNK = 32_768  # stays in a core's own cache
_CELLS_PER_TASK = 1_000_000


@dataclass(frozen=True, eq=False)
class GaussianStatistics:
    """Shapes: counts (K,), means (K, F, p), scatter about the means (K, F, p, p), missing (d,).

    `rows` were used and `dropped` were left out; `missing` counts the empty cells of each column.
    """

    classes: pd.Index
    features: pd.Index
    counts: Array
    means: Array
    scatter: Array
    rows: int
    dropped: int
    missing: Array

    def __post_init__(self) -> None:
        for values in (self.counts, self.means, self.scatter, self.missing):
            read_only(values)

    def __add__(self, other: "GaussianStatistics") -> "GaussianStatistics":
        classes = united(self.classes, other.classes, "classes")
        refuse_oversize(len(classes), *self.means.shape[1:])
        ours, theirs = self.over(classes), other._in_order_of(self).over(classes)
        counts, means, scatter = _merged(
            (ours.counts, ours.means, ours.scatter), (theirs.counts, theirs.means, theirs.scatter)
        )
        return GaussianStatistics(
            classes,
            self.features if is_named(self.features) else theirs.features,
            counts,
            means,
            scatter,
            self.rows + other.rows,
            self.dropped + other.dropped,
            ours.missing + theirs.missing,
        )

    def over(self, classes: pd.Index) -> "GaussianStatistics":
        """The same statistics among more classes, which have no rows."""
        counts, means, scatter = (
            spread(values, self.classes, classes)
            for values in (self.counts, self.means, self.scatter)
        )
        return replace(self, classes=classes, counts=counts, means=means, scatter=scatter)

    def _in_order_of(self, other: "GaussianStatistics") -> "GaussianStatistics":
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
        if not by_name or self.features.equals(other.features):
            return self
        order = positions(other.features, self.features)
        if self.means.shape[-1] == 1:
            means, scatter = self.means[:, order], self.scatter[:, order]
        else:
            means, scatter = self.means[..., order], self.scatter[..., order[:, None], order]
        return replace(
            self, features=other.features, means=means, scatter=scatter, missing=self.missing[order]
        )


type _Moments = tuple[Array, Array, Array]


def _merged(first: _Moments, second: _Moments) -> _Moments:
    """Chan's update, which never forms raw moments."""
    (count_a, mean_a, scatter_a), (count_b, mean_b, scatter_b) = first, second
    count = np.asarray(count_a + count_b)
    share = np.divide(count_b, count, out=np.zeros(count.shape), where=count > 0)
    step = mean_b - mean_a
    between = (count_a * share)[..., None, None, None] * outer(step)
    return count, mean_a + share[..., None, None] * step, scatter_a + scatter_b + between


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


def read_classes(labels: Any, rows: Rows) -> tuple[Array, pd.Index]:
    """Each row's class code (-1 where missing), and the sorted classes."""
    codes, classes = encode(as_column(labels, "y"), "classes")
    if len(codes) != len(rows.values):
        raise ValueError(
            f"X has {counted(len(rows.values), 'row')} but y has {counted(len(codes), 'label')}. "
            "Give one label per row."
        )
    return codes, classes


def _read_weights(weights: Any, rows: Rows) -> Array:
    values = np.asarray(as_column(weights, "weights"), dtype=float)
    if len(values) != len(rows.values):
        raise ValueError(
            f"X has {counted(len(rows.values), 'row')} but there are {len(values):,} weights. "
            "Give one weight per row."
        )
    for row in np.flatnonzero(~((values >= 0) & np.isfinite(values)))[:1]:
        raise ValueError(
            f"The weight of row {quoted(rows.index[row])} is {values[row]}. "
            "A weight counts rows, so it must be finite and at least 0."
        )
    return values


def summarise(table: Any, labels: Any, weights: Any, diagonal: bool) -> GaussianStatistics:
    """The statistics of labelled rows. A row with a missing cell or label is left out."""
    rows = read_rows(table)
    codes, classes = read_classes(labels, rows)
    total, width = rows.values.shape
    shape = (width, 1) if diagonal else (1, width)
    refuse_oversize(len(classes), *shape)
    if weights is not None:
        weights = _read_weights(weights, rows)
    missing = np.zeros(width)
    # Any NaN or infinity shows in the sums, so clean data are read only once.
    moments = _moments(rows.values, codes, weights, (len(classes), *shape))
    if not np.isfinite(moments[2]).all():
        for block in blocks(total, 1 + _CELLS_PER_TASK // width):
            rows.refuse_infinite(block)
            empty = np.isnan(rows.values[block])
            missing += empty.sum(axis=0)
            codes[block][empty.any(axis=1)] = -1
        moments = _moments(rows.values, codes, weights, (len(classes), *shape))
        if not np.isfinite(moments[2]).all():
            raise ValueError("X has values beyond 1e150, whose squares overflow. Use larger units.")
    dropped = int(np.count_nonzero(codes < 0))
    return GaussianStatistics(classes, rows.features, *moments, total - dropped, dropped, missing)


def _moments(
    values: Array, codes: Array, weights: Array | None, shape: tuple[int, int, int]
) -> _Moments:
    if weights is not None:
        codes = np.where(weights > 0, codes, -1)
    order = np.argsort(codes, kind="stable")
    starts = np.searchsorted(codes.take(order), np.arange(shape[0] + 1, dtype=codes.dtype))
    size = 1 + _CELLS_PER_TASK // values.shape[1]
    tasks = [
        (k, order[start : min(start + size, starts[k + 1])])
        for k in range(shape[0])
        for start in range(starts[k], starts[k + 1], size)
    ]

    def work(task: tuple[int, Array]) -> _Moments:
        return _moments_of_one_class(values, task[1], weights, shape[1:])

    counts, means, scatter = np.zeros(shape[0]), np.zeros(shape), np.zeros((*shape, shape[-1]))
    parts = in_threads(work, tasks) if values.size > _CELLS_PER_TASK else map(work, tasks)
    with np.errstate(all="ignore"):
        for part, (k, _) in zip(parts, tasks, strict=True):
            whole = _merged((counts[k], means[k], scatter[k]), part) if counts[k] else part
            counts[k], means[k], scatter[k] = whole
    return counts, means, scatter


def _moments_of_one_class(
    values: Array, members: Array, weights: Array | None, shape: tuple[int, int]
) -> _Moments:
    """Sums about one of the class's own rows, so a far origin costs no digits."""
    origin = values[members[0 if weights is None else weights[members].argmax()]].astype(float)
    size = min(len(members), max(512, _CELLS_PER_CHUNK // values.shape[1]))
    ones, sums, squares = np.ones(size), np.zeros(len(origin)), np.zeros((*shape, shape[1]))
    # A flat subtraction runs as one long loop, where a broadcast one restarts at every row.
    origins = np.tile(origin, (size, 1))
    with np.errstate(all="ignore"):
        for block in blocks(len(members), size):
            chosen = members[block]
            gathered = values.take(chosen, axis=0) if values.flags.c_contiguous else values[chosen]
            chunk = gathered.astype(float, copy=False)
            chunk -= origins[: len(chunk)]
            roots = ones[: len(chunk)]
            if weights is not None:
                roots = np.sqrt(weights[chosen])
                chunk *= roots[:, None]
            sums += np.dot(roots, chunk)
            if shape[1] == 1:
                squares[:, 0, 0] += np.einsum("ij,ij->j", chunk, chunk)
            else:
                squares[0] += np.dot(chunk.T, chunk)
        count = np.float64(len(members) if weights is None else weights[members].sum())
        shift = (sums / count).reshape(shape)
        return np.asarray(count), origin.reshape(shape) + shift, squares - count * outer(shift)
