"""The shares of one Dirichlet, which are independent Gamma variables over their sum.

That sum is independent of the shares (Lukacs 1955), so they rank as the Gammas do.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from conjugacy.core.arrays import Array
from conjugacy.models.distributions.log_scale import LogGamma, LogitBeta, tail_of_pair
from conjugacy.models.distributions.marginals import BetaMarginal
from conjugacy.models.metrics.exact_scales import LogitRates, odds_tail
from conjugacy.models.metrics.maximum import best_and_regret
from conjugacy.models.metrics.metric import Metric
from conjugacy.models.metrics.pair import Guesses, Pair


@dataclass(frozen=True)
class SharePair(Pair):
    """Two shares by their counts, through θ₁/θ₂ and θ₁ + θ₂, which are independent."""

    first: float
    second: float
    rest: float

    largest_difference = 1.0

    def log_ratio_tail(self, value: float, upper: bool) -> float:
        return odds_tail(self.first, self.second, value, upper)

    @np.errstate(all="ignore")
    def difference_tail(self, value: float, upper: bool) -> float:
        # θ₁ − θ₂ = (θ₁ + θ₂) tanh(½ log θ₁/θ₂).
        if self.rest == 0:
            return self.log_ratio_tail(np.clip(2 * np.arctanh(value), -1e12, 1e12), upper)

        def bound(y: Array) -> Array:
            return np.asarray(2 * np.arctanh(np.clip(value / np.maximum(expit(y), 1e-300), -1, 1)))

        a, b, rest = np.atleast_1d(self.first, self.second, self.rest)
        split, total = LogitRates(a, b), LogitBeta(a + b, rest)
        totals = value / np.tanh(split.corners() / 2)
        corners = np.log(totals / (1 - totals))
        return tail_of_pair(split, total, bound, corners, upper, split.tolerances)

    @property
    def means(self) -> tuple[float, float]:
        a, b = self.first, self.second
        return (a - b) / (a + b + self.rest), (a - b + 1) / (b - 1) if b > 1 else np.inf

    def guesses(self) -> Guesses:
        a, b = self.first, self.second
        spread = np.sqrt(a + b) / (a + b + self.rest)
        return (self.means[0], spread), (np.log(a / b), np.sqrt(1 / a + 1 / b))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ShareMetric(Metric):
    """Each share's `marginal` is Beta(its count, the others' counts)."""

    marginal: BetaMarginal

    is_choice = False

    def rank(self, sign: int) -> tuple[Array, Array]:
        alpha = self.marginal.a
        leader = int(np.argmax(sign * alpha))
        p_best, regret = best_and_regret(LogGamma(alpha), alpha, leader, sign)
        return p_best, (regret + sign * (alpha[leader] - alpha)) / alpha.sum()

    def pair(self, first: int, second: int) -> Pair:
        alpha = self.marginal.a
        return SharePair(alpha[first], alpha[second], np.delete(alpha, [first, second]).sum())
