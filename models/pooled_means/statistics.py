"""Each group's moments, from rows or summaries; or its estimates, weighted by their precisions."""

from dataclasses import replace
from typing import Any, Self

import numpy as np

from conjugacy.core.arrays import Array
from conjugacy.core.grouped import GroupedRows, count_of, read_grouped, read_totals
from conjugacy.core.inputs import over_rows
from conjugacy.core.sums import GroupSums
from conjugacy.core.types import Column, Numbers
from conjugacy.models.base import fitted
from conjugacy.models.distributions.special import HALF_LOG_2PI
from conjugacy.models.grouped import GroupedFit, GroupedModel, ratio
from conjugacy.models.normal_means.statistics import Moments, from_summaries, moments_of

_OF_ESTIMATES = tuple(
    f"estimates/{name}" for name in ("count", "precision", "mean", "scatter", "constant")
)
"""Over estimates y with the errors s: Σ 1 and Σ 1/s²; the mean under those weights and
Σ (y − mean)²/s²; and −Σ log(s √2π)."""


class MeanSums(Moments):
    """The moments of rows, and the sums of estimates. A fit takes only one of the two kinds."""

    names = (*Moments.names, *_OF_ESTIMATES)

    @classmethod
    def of_rows(cls, moments: Moments) -> Self:
        zeros = dict.fromkeys(_OF_ESTIMATES, np.zeros(count_of(moments.groups)))
        return cls(moments.groups, {**moments.sums, **zeros}, moments.dropped)

    @classmethod
    def of_estimates(cls, rows: GroupedRows) -> Self:
        """From rows whose columns are the estimates and their standard errors."""
        y, errors = rows.columns
        weights, some = errors**-2.0, np.zeros(count_of(rows.groups))
        # Sums about one of a group's own estimates lose no digits to an offset.
        some[rows.codes] = y
        precision, gaps = rows.sums(weights), y - some[rows.codes]
        shift = np.nan_to_num(ratio(rows.sums(weights * gaps), precision))
        scatter = rows.sums(weights * (gaps - shift[rows.codes]) ** 2)
        sums = (
            rows.sums(),
            precision,
            some + shift,
            scatter,
            -rows.sums(np.log(errors) + HALF_LOG_2PI),
        )
        none = moments_of(GroupedRows((y[:0],), rows.codes[:0], rows.groups, rows.kept[:0]))
        own = dict(zip(_OF_ESTIMATES, sums, strict=True))
        return cls(rows.groups, {**none.sums, **own}, rows.dropped)

    @property
    def are_estimates(self) -> bool:
        return bool(self["estimates/count"].any())

    @property
    def weights(self) -> Array:
        """Each group's rows, or the precision of its estimate."""
        return self["estimates/precision"] if self.are_estimates else self.count

    @property
    def centres(self) -> Array:
        """Each group's sample mean or its estimate, and 0 where it has neither."""
        return self["estimates/mean"] if self.are_estimates else self.mean

    @property
    def degrees_within(self) -> float:
        """The degrees of freedom of the rows about their groups' means."""
        return float(np.maximum(self.count - 1, 0).sum())

    def combined(self, other: Self) -> dict[str, Array]:
        sums = {name: self[name] + other[name] for name in _OF_ESTIMATES}
        theirs = np.nan_to_num(ratio(other["estimates/precision"], sums["estimates/precision"]))
        gap = other["estimates/mean"] - self["estimates/mean"]
        sums["estimates/mean"] = self["estimates/mean"] + theirs * gap
        sums["estimates/scatter"] += self["estimates/precision"] * theirs * gap**2
        return super().combined(other) | sums

    def is_close(self, other: Self) -> bool:
        weights = "estimates/precision"
        alike = np.allclose(self[weights], other[weights], 1e-9, 0)
        ours, theirs = self["estimates/mean"], other["estimates/mean"]
        gaps = (np.abs(ours - theirs) - 1e-12 * np.abs(ours)) * np.sqrt(self[weights])
        return super().is_close(other) and alike and bool((gaps < 1e-7).all())


def _checked(rows: GroupedRows) -> GroupedRows:
    estimates, errors = rows.columns
    remedy = "Give a number, or leave that group out."
    rows.refuse(~(np.abs(estimates) < 1e140), estimates, "estimates", remedy)
    remedy = "A standard error is positive and finite. Correct it, or leave that group out."
    rows.refuse(~((errors > 1e-140) & (errors < 1e140)), errors, "errors", remedy)
    return rows


def read_estimates(estimates: object, groups: object, errors: object) -> GroupedRows:
    """Rows whose columns are the estimates and their errors. With no groups, each is its own."""
    if groups is None:
        return _checked(read_totals((), estimates=estimates, errors=errors))  # type: ignore[arg-type]
    return _checked(read_grouped(groups, estimates=estimates, errors=errors))


def _from_estimates(estimates: object, groups: object, errors: object) -> MeanSums:
    return MeanSums.of_estimates(read_estimates(estimates, groups, errors))


class MeanSumsModel[F: GroupedFit[Any, MeanSums]](GroupedModel[F]):
    """Reads rows, their summaries, or estimates with standard errors."""

    sums_type = MeanSums

    def fit(
        self,
        values: Column | None = None,
        groups: Column | None = None,
        *,
        means: Numbers | None = None,
        sds: Numbers | None = None,
        counts: Numbers | None = None,
        estimates: Numbers | None = None,
        errors: Numbers | None = None,
    ) -> F:
        """The exact posterior, from rows, from their summaries, or from estimates.

        `values` has shape (N,), with `groups` of shape (N,) naming each row's group; or it is a
        dict or frame with a column for each group. Missing values are left out and counted.
        `means`, `sds` (with the divisor n − 1) and `counts` have one number per group, and so have
        `estimates` and their standard `errors`. Estimates that share a label in `groups` are
        independent measurements of one mean.

        >>> import conjugacy as cj
        >>> cj.PooledMeans().fit(estimates={"A": 5.1, "B": 5.6}, errors=0.4).groups.tolist()
        ['A', 'B']
        """
        statistics = self.statistics(
            values, groups, means=means, sds=sds, counts=counts, estimates=estimates, errors=errors
        )
        outcome = next(each for each in (values, means, estimates) if each is not None)
        return fitted(self.from_statistics(statistics), outcome=outcome, by=groups)

    def statistics(
        self,
        values: Column | None = None,
        groups: Column | None = None,
        *,
        means: Numbers | None = None,
        sds: Numbers | None = None,
        counts: Numbers | None = None,
        estimates: Numbers | None = None,
        errors: Numbers | None = None,
    ) -> GroupSums:
        """The statistics of one batch, given as `fit` takes it. Batches add up with `+`."""
        given = sum(each is not None for each in (values, means, sds, counts, estimates, errors))
        if given == 1 and values is not None:
            return over_rows(self.of_block, values=values, groups=groups)
        if given == 3 and groups is None and not (means is None or sds is None or counts is None):
            return MeanSums.of_rows(from_summaries(means, sds, counts))
        if given == 2 and estimates is not None and errors is not None:
            if groups is None:
                return _from_estimates(estimates, None, errors)
            return over_rows(_from_estimates, estimates=estimates, groups=groups, errors=errors)
        raise ValueError(
            "Give one of: rows, as in fit(values, groups); summaries, as in fit(means=[5.2, 6.1], "
            "sds=[1.1, 0.9], counts=[3, 8]); or estimates, as in fit(estimates=[28, 8], "
            "errors=[15, 10])."
        )

    def summed(self, rows: GroupedRows) -> MeanSums:
        return MeanSums.of_rows(moments_of(rows))


def with_errors(seen: MeanSums, errors: Array) -> MeanSums:
    """The groups' sample means as estimates, with these standard errors."""
    codes = np.flatnonzero(seen.count)
    rows = GroupedRows((seen.mean[codes], errors[codes]), codes, seen.groups, codes >= 0)
    return replace(MeanSums.of_estimates(rows), dropped=seen.dropped, extremes=seen.extremes)
