"""Arms whose values share an error, as those that are all read at one estimated mean do.

Each is θ = own + loadings @ z, where the `own` parts are independent and z is standard Normal. What
two arms share cancels in their difference, and the rest is split evenly between them.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from conjugacy.core.arrays import Array, Floats
from conjugacy.models.distributions.student import StudentMarginal
from conjugacy.models.metrics.independent import IndependentMetric, IndependentPair
from conjugacy.models.metrics.pair import Guesses, Pair


def widened(marginal: StudentMarginal, sd: Floats) -> StudentMarginal:
    """With a further, independent error."""
    return StudentMarginal(marginal.df, marginal.loc, np.hypot(marginal.scale, sd))


@dataclass(frozen=True, eq=False)
class CoupledPair(Pair):
    """One independent pair has the right width for the difference, and another for the ratio."""

    for_difference: Pair
    for_ratio: Pair

    @property
    def means(self) -> tuple[float, float]:
        return self.for_difference.means[0], self.for_ratio.means[1]

    @property
    def has_lift(self) -> bool:
        return self.for_difference.has_lift and self.for_ratio.has_lift

    def difference_tail(self, value: float, upper: bool) -> float:
        return self.for_difference.difference_tail(value, upper)

    def log_ratio_tail(self, value: float, upper: bool) -> float:
        return self.for_ratio.log_ratio_tail(value, upper)

    def p_above(self, upper: bool = True) -> float:
        return self.for_difference.p_above(upper)

    def guesses(self) -> Guesses:
        return self.for_difference.guesses()[0], self.for_ratio.guesses()[1]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class CoupledMetric(IndependentMetric):
    """`loadings` has shape (G, k). In the `marginal`, by which arms are ranked, each has half of
    the most that any of its differences gains: exact for two arms, and cautious for more.
    """

    own: StudentMarginal
    loadings: Array

    @classmethod
    def of(cls, own: StudentMarginal, loadings: Array, others: Mapping[str, Any]) -> Self:
        """`others` are the remaining fields."""
        apart = np.linalg.norm(loadings[:, None] - loadings, axis=2).max(axis=1)
        marginal = widened(own, apart / np.sqrt(2))
        known: dict[str, Any] = {**others, "marginal": marginal, "mean": marginal.mean()}
        return cls(**known, own=own, loadings=loadings)

    def pair(self, first: int, second: int) -> Pair:
        ones, others = self.own.loc[[first, second]]
        # By the delta method, a ratio near r varies as θ₁ − r θ₂ does.
        ratio = ones / others if min(ones, others) > 0 else 1.0
        return CoupledPair(self._apart(first, second, 1.0), self._apart(first, second, ratio))

    def _apart(self, first: int, second: int, ratio: float) -> Pair:
        left = np.linalg.norm(self.loadings[first] - ratio * self.loadings[second])
        wider = widened(self.own, left / np.hypot(1, ratio))
        return IndependentPair.of(
            wider.entry(first), wider.entry(second), self.mean[[first, second]]
        )

    def take(self, indices: Array) -> Self:
        kept = super().take(indices)
        return replace(kept, own=self.own.entry(indices), loadings=self.loadings[indices])
