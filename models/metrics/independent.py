"""Groups with independent posteriors of any kind, compared through their marginals alone."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from conjugacy.core.arrays import Array
from conjugacy.models.distributions.marginals import Marginal, marginal_entry
from conjugacy.models.metrics import exact_scales  # noqa: F401 (registers its scales)
from conjugacy.models.metrics.maximum import best_and_regret, best_and_regret_on_grid
from conjugacy.models.metrics.metric import Metric
from conjugacy.models.metrics.pair import Guesses, Pair, guesses_from
from conjugacy.models.metrics.rescaled import Rescaled, rescaled

_MOST_ON_GRID = 50


@dataclass(frozen=True, eq=False)
class IndependentPair(Pair):
    """Two independent values. `mean_values` (2,) are their means, NaN where there is none."""

    first: Rescaled
    second: Rescaled
    mean_values: Array

    @classmethod
    @np.errstate(all="ignore")
    def of(cls, first: Marginal, second: Marginal, means: Array) -> Self:
        return cls(rescaled(first), rescaled(second), means)

    @property
    def largest_difference(self) -> float:
        return self.first.largest_difference

    @cached_property
    def has_lift(self) -> bool:
        return self.first.is_positive and self.second.is_positive

    @property
    def means(self) -> tuple[float, float]:
        with np.errstate(all="ignore"):
            return self.first.mean_difference_and_lift(self.second, self.mean_values)

    @np.errstate(all="ignore")
    def difference_tail(self, value: float, upper: bool) -> float:
        return self.first.difference_tail(self.second, value, upper)

    @np.errstate(all="ignore")
    def log_ratio_tail(self, value: float, upper: bool) -> float:
        return self.first.ratio_tail(self.second, value, upper)

    def difference_bound(self, tail: float, upper: bool) -> float:
        # Tails that are too heavy for a mean may put the bound beyond every float.
        for side in (-1, 1) if np.isnan(self.mean_values).any() else ():
            beyond = self.difference_tail(side * self.largest_difference, side > 0)
            if beyond > (tail if upper == (side > 0) else 1 - tail):
                return side * np.inf
        return super().difference_bound(tail, upper)

    def guesses(self) -> Guesses:
        centres, widths = np.hstack([self.first.centre_and_width(), self.second.centre_and_width()])
        return guesses_from(centres, widths)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class IndependentMetric(Metric):
    """Needs only the marginal."""

    @np.errstate(all="ignore")
    def rank(self, sign: int) -> tuple[Array, Array]:
        means = self.mean if self.mean_log is None else self.mean_log
        groups = rescaled(self.marginal, self.mean_log is not None)
        if np.isfinite(means).all():
            leader, gaps = groups.leader_and_gaps(means, sign)
            spans = groups.spans() if len(means) <= _MOST_ON_GRID else None
        else:
            leader = int(np.argmax(sign * np.median(groups.breakpoints(), axis=0)))
            gaps, spans = np.full(len(means), np.inf), None
        quick = spans and best_and_regret_on_grid(groups, spans, leader, sign, self.resolution)
        p_best, regret = quick or best_and_regret(groups, groups.keys(), leader, sign)
        # E[best − θ_i] = E[best − θ_leader] + E[θ_leader − θ_i].
        losses = gaps + (regret if regret > groups.least_regret else 0)
        return np.where(p_best < self.resolution, 0, p_best), losses

    def pair(self, first: int, second: int) -> Pair:
        one, other = (marginal_entry(self.marginal, self.mean.shape, i) for i in (first, second))
        return IndependentPair.of(one, other, self.mean[[first, second]])

    def take(self, indices: Array) -> Self:
        """Some of the groups, whose marginal has an `entry`. Leaving out others changes nothing."""
        by_group = ("mean", "mean_log", "observed", "sizes", "rows")
        arrays = {name: getattr(self, name) for name in by_group}
        return replace(
            self,
            labels=self.labels[indices],
            marginal=marginal_entry(self.marginal, self.mean.shape, indices),
            **{name: values[indices] for name, values in arrays.items() if values is not None},
        )
