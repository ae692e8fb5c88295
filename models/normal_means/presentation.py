"""What a reader is told of means."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from conjugacy.core.arrays import Array
from conjugacy.core.wording import counted, listed, numbers, percent, plain, quoted
from conjugacy.models.distributions.distribution import Summary, which
from conjugacy.models.distributions.normal_inverse_gamma import (
    MeansAndVariances,
    MeansOfKnownVariance,
)
from conjugacy.models.grouped import GroupedFit, GroupedModel
from conjugacy.models.metrics.metric import Quantity
from conjugacy.models.normal_means.diagnostics import (
    ROWS_PER_SKEWNESS,
    DrivingRows,
    departs_from_normal,
    driving_rows,
    excess_variance,
)
from conjugacy.models.normal_means.prior import NormalInverseGamma, proper_prior_remedy
from conjugacy.models.normal_means.statistics import Moments

_MOST_NAMED = 3


class MeanPresentation[M: GroupedModel[Any]](GroupedFit[M, Moments]):
    title = "Normal means, with 95% intervals"

    if TYPE_CHECKING:

        @property
        def posterior(self) -> MeansAndVariances | MeansOfKnownVariance: ...
        @property
        def known_variance(self) -> Array | None: ...
        @property
        def given_prior(self) -> NormalInverseGamma: ...
        def too_few(self) -> tuple[Array, bool]: ...

    @property
    def proper_prior(self) -> str:
        return proper_prior_remedy()

    def shortage(self, noun: str = "row") -> tuple[Array, str]:
        short, needs_spread = self.too_few()
        need = f"at least two {noun}s that differ" if needs_spread else f"at least one {noun}"
        return short, need + ("" if self.groups is None else " in each group")

    @property
    def prior_description(self) -> str:
        known = None if self.known_variance is None else numbers(self.known_variance)
        return self.given_prior.describe("mean", known)

    def quantity(self, variable: str) -> Quantity:
        if variable != "mu":
            return Quantity("variance")
        return Quantity("mean", unit=self.columns.get("unit", ""), adjective="mean")

    def mle(self, **values: Array) -> Summary:
        found = super().mle(**values)
        if not (tied := np.equal(values.get("sigma2", np.nan), 0)).any():
            return found
        note = (
            f"The MLE of sigma2{which(tied, self.groups)} is 0, where the likelihood is "
            "unbounded: no two rows differ."
        )
        return Summary(found.values, (*found.notes, note))

    def metric_notes(self) -> tuple[str, ...]:
        if not (heavy := np.ravel(self.posterior.mu.df <= 1)).any():
            return ()
        return (
            f"With so few rows{which(heavy, self.groups)}, the tails are too heavy for an expected "
            "value or a finite expected loss. Use the median and the interval.",
        )

    def cautions(self) -> list[str]:
        seen, by = self.statistics, self.columns.get("by", "group")
        codes = [each.values[each.sentinels()] for each in seen.extremes.values()]
        # Several rows of a sentinel have their own caution, with the remedy.
        driven = [
            rows
            for rows in driving_rows(seen)
            if len(rows.values) == 1 or not np.isin(rows.values, codes).all()
        ]
        driven.sort(key=lambda rows: -abs(rows.shift))
        found = super().cautions() + [_driven(seen, by, rows) for rows in driven[:_MOST_NAMED]]
        if seen.groups is not None and (more := [rows.group for rows in driven[_MOST_NAMED:]]):
            found.append(
                f"A few extreme rows also drive the mean of {counted(len(more), 'other group')}: "
                f"{listed(seen.groups[more])}."
            )
        if self.known_variance is None:
            return found
        if (excess := excess_variance(seen, np.ravel(self.known_variance))).any():
            found.append(
                f"The rows vary {plain(excess.max(), 2)} times as much as the known variance"
                f"{which(excess > 0, seen.groups)}, so the intervals are too narrow. Check that it "
                "is a variance and not a standard deviation, or let it be estimated."
            )
        return found

    def goodness_of_fit(self) -> str | None:
        return _shape_of_rows(self.statistics, self.columns.get("by", "group"))

    def table_columns(self) -> Mapping[str, Array]:
        seen, mu = self.statistics, self.posterior.mu
        return {
            "rows": seen.count,
            "sample mean": np.where(seen.count > 0, seen.mean, np.nan),
            "sample sd": seen.sd,
            "mu": np.asarray(mu.loc),
            "lower": mu.ppf(0.025),
            "upper": mu.isf(0.025),
        }


def _driven(moments: Moments, by: str, rows: DrivingRows) -> str:
    """`by` is the user's word for a group."""
    mean, count = moments.mean[rows.group], plain(moments.count[rows.group])
    place = "" if moments.groups is None else f" in {by} {quoted(moments.groups[rows.group])}"
    if len(rows.values) == 1:
        it, lead = "it", f"One row of {count} drives the answer{place}, with the value"
    else:
        it = "them"
        lead = f"Just {len(rows.values)} rows of {count} drive the answer{place}, with the values"
    return (
        f"{lead} {'; '.join(map(plain, rows.values))}. "
        f"{'It holds' if it == 'it' else 'They hold'} {percent(rows.share, 2)} of the variation. "
        f"Without {it} the mean is {plain(mean + rows.shift)} instead of {plain(mean)}"
        f"{_effect_on_gap(moments, by, rows, it)}. "
        f"Check {it}, and see whether the answer holds without {it}."
    )


def _effect_on_gap(moments: Moments, by: str, rows: DrivingRows, it: str) -> str:
    if moments.groups is None or len(moments.groups) != 2 or not moments.count.all():
        return ""
    gap = moments.mean[rows.group] - moments.mean[1 - rows.group]
    other = f"{by} {quoted(moments.groups[1 - rows.group])}"
    if gap * (gap + rows.shift) < 0:
        return f", which puts it {'below' if gap > 0 else 'above'} {other}"
    if gap * rows.shift < 0:
        return f", so {percent(-rows.shift / gap, 2)} of the gap to {other} comes from {it}"
    return ""


def _shape_of_rows(moments: Moments, by: str) -> str | None:
    """Whether the rows are near enough to Normal for the interval of a mean, and of a new row."""
    skewness, count = moments.skewness, moments.count
    judged = np.isfinite(skewness) & (count >= 8)
    if not judged.any():
        return None
    if not (odd := judged & departs_from_normal(moments)).any():
        return "The rows show no more skew, and no heavier tails, than Normal rows would."
    need = np.where(odd, ROWS_PER_SKEWNESS * skewness**2, 0)
    worst = int(np.argmax(need / np.maximum(count, 1)))
    if need[worst] > count[worst]:
        place = "" if moments.groups is None else f" in {by} {listed(moments.groups[need > count])}"
        return (
            f"The rows{place} are too skewed for their number: {'at worst, ' * bool(place)}a "
            f"skewness of {plain(skewness[worst], 2)} needs about "
            f"{plain(float(f'{need[worst]:.2g}'))} rows, and there are {plain(count[worst])}. "
            "The mean's interval will miss more often than it says, mostly on the long tail's side."
        )
    return (
        "Good enough for the mean. The rows are not Normal (bell-shaped), but there are enough of "
        "them. That matters only for the variance, and for predictions of single rows."
    )
