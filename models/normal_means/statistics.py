"""Each group's count, mean, central sums of powers, and its few most extreme rows."""

from types import MappingProxyType
from typing import Any, Self

import numpy as np
import pandas as pd

from conjugacy.core.arrays import Array, frozen
from conjugacy.core.grouped import GroupedRows, count_of, read_totals
from conjugacy.core.inputs import over_rows
from conjugacy.core.labels import taken
from conjugacy.core.sums import GroupSums
from conjugacy.core.types import Column, Json, Numbers
from conjugacy.models.base import fitted
from conjugacy.models.grouped import GroupedFit, GroupedModel

EXTREMES = 5
"""How many rows are kept from each end of a group."""
_MAY_BE_UNKNOWN = {"cubes": (), "fourths": (), "lowest": (EXTREMES,), "highest": (EXTREMES,)}


class Moments(GroupSums):
    """Each group's `count` and `mean`, and Σ (y − mean)^k as `scatter`, `cubes` and `fourths`.

    `lowest` and `highest` have shape (G, EXTREMES), most extreme first. What a summary of rows
    does not tell is NaN.
    """

    names = ("count", "mean", "scatter", *_MAY_BE_UNKNOWN)
    when_empty = MappingProxyType({"lowest": np.nan, "highest": np.nan})

    @classmethod
    def in_order(cls, rows: GroupedRows, *arrays: Array) -> Self:
        return cls(rows.groups, dict(zip(Moments.names, arrays, strict=True)), rows.dropped)

    @property
    def count(self) -> Array:
        return self["count"]

    @property
    def mean(self) -> Array:
        return self["mean"]

    @property
    def scatter(self) -> Array:
        return self["scatter"]

    @property
    def lowest(self) -> Array:
        return self["lowest"]

    @property
    def highest(self) -> Array:
        return self["highest"]

    def combined(self, other: Self) -> dict[str, Array]:
        """Each side's sums move to the common mean (Chan, Golub and LeVeque 1983; Pébay 2008)."""
        count, gap = self.count + other.count, other.mean - self.mean
        ours, theirs = self.count / np.maximum(count, 1), other.count / np.maximum(count, 1)
        with np.errstate(over="ignore", invalid="ignore"):
            powers = self._about(-theirs * gap) + other._about(ours * gap)
        lowest = np.sort(np.hstack([self.lowest, other.lowest]))[:, :EXTREMES]
        highest = -np.sort(-np.hstack([self.highest, other.highest]))[:, :EXTREMES]
        arrays = count, self.mean + theirs * gap, *powers, lowest, highest
        return dict(zip(Moments.names, arrays, strict=True))

    def _about(self, offset: Array) -> Array:
        """The three sums about a point `offset` below the mean, by the binomial theorem."""
        n, squares, cubes = self.count, self.scatter, self["cubes"]
        d = np.where(n > 0, offset, 0)
        fourths = self["fourths"] + 4 * d * cubes + 6 * d**2 * squares + n * d**4
        return np.stack([squares + n * d**2, cubes + 3 * d * squares + n * d**3, fourths])

    @property
    def sd(self) -> Array:
        """The usual estimate, and NaN for fewer than two rows."""
        return np.asarray(np.sqrt(self.scatter / np.where(self.count > 1, self.count - 1, np.nan)))

    @property
    def signed_sd(self) -> float | None:
        """The standard deviation within groups, if rows lie on both sides of 0."""
        is_signed = (self.lowest < 0).any() and (self.highest > 0).any()
        degrees = np.maximum(self.count - 1, 0).sum()
        return float(np.sqrt(self.scatter.sum() / degrees)) if is_signed and degrees else None

    @property
    def skewness(self) -> Array:
        with np.errstate(all="ignore"):
            return np.asarray(np.sqrt(self.count) * self["cubes"] / self.scatter**1.5)

    @property
    def excess_kurtosis(self) -> Array:
        with np.errstate(all="ignore"):
            return np.asarray(self.count * self["fourths"] / self.scatter**2 - 3)

    def is_close(self, other: Self) -> bool:
        ours, theirs = (np.sqrt(each.scatter / np.maximum(self.count, 1)) for each in (self, other))
        gaps = np.maximum(np.abs(self.mean - other.mean), np.abs(ours - theirs))
        slack = 1e-12 * np.abs(self.mean) + 1e-7 * ours
        return bool((self.count == other.count).all() and (gaps <= slack).all())

    @classmethod
    def restored_sum(cls, name: str, stored: Json, groups: pd.Index | None) -> Array:
        if name in _MAY_BE_UNKNOWN:
            return frozen(stored).reshape(count_of(groups), *_MAY_BE_UNKNOWN[name])
        return super().restored_sum(name, stored, groups)


def moments_of(rows: GroupedRows) -> Moments:
    """The moments of the first column."""
    count = rows.sums()
    ordered = rows.columns[0][np.argsort(rows.codes, kind="stable")]
    sizes = count.astype(np.intp)
    ends = np.cumsum(sizes)
    starts, filled = ends - sizes, sizes > 0
    for start, end in zip(starts.tolist(), ends.tolist(), strict=True):
        ordered[start:end].sort()

    def totals(terms: Array) -> Array:
        sums = np.zeros(len(count))
        sums[filled] = np.add.reduceat(terms, starts[filled])
        return sums

    ranks = np.arange(EXTREMES)
    lowest, highest = (
        taken(ordered, np.where(ranks < sizes[:, None], indices, -1), np.nan)
        for indices in (starts[:, None] + ranks, ends[:, None] - 1 - ranks)
    )
    # Sums about the median lose no digits to an offset, and equal rows have a scatter of exactly 0.
    centre = np.zeros(len(count))
    centre[filled] = ordered[(starts + sizes // 2)[filled]]
    with np.errstate(over="ignore", invalid="ignore"):
        ordered -= np.repeat(centre, sizes)
        shift = totals(ordered) / np.maximum(count, 1)
        ordered -= np.repeat(shift, sizes)
        squares = ordered * ordered
        sums = totals(squares), totals(squares * ordered), totals(squares * squares)
    if not np.isfinite(sums[0]).all():
        raise ValueError("The values are too large to square as floats. Rescale them.")
    return Moments.in_order(rows, count, centre + shift, *sums, lowest, highest)


def from_summaries(means: Numbers, sds: Numbers, counts: Numbers) -> Moments:
    """Check each group's mean, its standard deviation (with the divisor n − 1) and its rows."""
    totals = read_totals(("counts",), means=means, sds=sds, counts=counts)
    mean, sd, count = totals.columns
    # pandas gives NaN for the sd of one row, and for the mean of none.
    mean, sd = np.where(count > 0, mean, 0), np.where(count > 1, sd, 0)
    totals.refuse(~np.isfinite(mean), mean, "means", "Give a number.")
    remedy = "A standard deviation is finite, and not negative."
    totals.refuse(~((sd >= 0) & (sd < 1e140)), sd, "sds", remedy)
    unknown, ends = np.where(sd > 0, np.nan, 0.0), np.full((len(mean), EXTREMES), np.nan)
    scatter = np.maximum(count - 1, 0) * sd**2
    return Moments.in_order(totals, count.copy(), mean, scatter, unknown, unknown, ends, ends)


class MomentModel[F: GroupedFit[Any, Moments]](GroupedModel[F]):
    """Reads rows, or their summaries."""

    sums_type = Moments

    def fit(
        self,
        values: Column | None = None,
        groups: Column | None = None,
        *,
        means: Numbers | None = None,
        sds: Numbers | None = None,
        counts: Numbers | None = None,
    ) -> F:
        """The exact posterior, from rows or from their summaries.

        `values` has shape (N,), with `groups` of shape (N,) naming each row's group; or it is a
        dict or frame with a column for each group. Missing values are left out and counted.
        `means`, `sds` (with the divisor n − 1) and `counts` are numbers, or one per group.

        >>> import conjugacy as cj
        >>> cj.NormalMeans().fit(means={"A": 5.1, "B": 5.6}, sds=2, counts=400).groups.tolist()
        ['A', 'B']
        """
        statistics = self.statistics(values, groups, means=means, sds=sds, counts=counts)
        return fitted(self.from_statistics(statistics), outcome=values, by=groups)

    def statistics(
        self,
        values: Column | None = None,
        groups: Column | None = None,
        *,
        means: Numbers | None = None,
        sds: Numbers | None = None,
        counts: Numbers | None = None,
    ) -> GroupSums:
        """The statistics of one batch, given as `fit` takes it. Batches add up with `+`."""
        if values is not None and means is sds is counts is None:
            return over_rows(self.of_block, values=values, groups=groups)
        if values is groups is None and not (means is None or sds is None or counts is None):
            return from_summaries(means, sds, counts)
        raise ValueError(
            "Give either rows, as in fit([4.1, 5.2, 6.3]), "
            "or all three summaries, as in fit(means=5.2, sds=1.1, counts=3)."
        )

    def summed(self, rows: GroupedRows) -> Moments:
        return moments_of(rows)
