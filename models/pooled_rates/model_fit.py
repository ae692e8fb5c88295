"""Whether the groups look as if they came from one population, as pooling assumes."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from conjugacy.core.arrays import Array
from conjugacy.models.distributions.marginals import BetaMarginal
from conjugacy.models.metrics.independent import IndependentPair
from conjugacy.models.pooled_rates.posterior import PooledDistribution

_FEWEST_TO_JUDGE = 8
# Of fits whose model is right, at most about this share get each caution.
_FALSE_ALARM = 0.001


@dataclass(frozen=True)
class PopulationCheck:
    """Each group's count against the Beta-binomial of a typical population."""

    posterior: PooledDistribution

    @property
    def can_judge(self) -> bool:
        trials = self.posterior.successes + self.posterior.failures
        return int(np.count_nonzero(trials)) >= _FEWEST_TO_JUDGE

    def _typical(self) -> tuple[float, float]:
        v, u = self.posterior.population.from_normal((0.0, 0.0))
        return float(special.expit(u)), float(np.exp(v))

    def size_trend(self) -> float:
        """The z-score of a weighted regression of the rates on log trials (Armitage 1955)."""
        (mean, strength), counts = self._typical(), self.posterior.counts
        n = np.maximum(counts.trials, 1)
        weights = counts.multiplicities * counts.trials * (strength + 1) / (strength + n)
        sizes = np.log(n) - np.average(np.log(n), weights=weights)
        information = mean * (1 - mean) * (weights @ sizes**2)
        # A handful of events, or sizes that are all alike, can show no trend.
        if information < 1e-12 or min(counts.effective(np.array(strength))) < 10:
            return 0.0
        return float(weights @ (sizes * (counts.successes / n - mean)) / np.sqrt(information))

    def outliers(self) -> Array:
        """A mask of the groups whose counts are too far out for the population."""
        (mean, strength), counts = self._typical(), self.posterior.counts
        s, f = counts.successes, counts.failures
        alpha, beta = mean * strength, (1 - mean) * strength
        level, theta = _FALSE_ALARM / 2 / len(counts.which), (alpha + s) / (strength + s + f)
        # At least s successes come when a group's rate exceeds a Beta(s, f + 1) variable, and
        # at most s when it is below a Beta(s + 1, f). A quick lower bound clears most groups.
        high = theta > mean
        a, b = np.maximum(s + ~high, 1), np.maximum(f + high, 1)
        rate, cut = special.betainc(alpha, beta, theta), special.betainc(a, b, theta)
        far = (np.where(high, (1 - rate) * cut, rate * (1 - cut)) < level) & (counts.trials > 0)
        for i in np.flatnonzero(far):
            population = BetaMarginal(np.array(alpha), np.array(beta))
            pair = IndependentPair.of(population, BetaMarginal(a[i], b[i]), np.full(2, np.nan))
            far[i] = pair.p_above(bool(high[i])) < level
        return np.asarray(far[counts.which])

    def signed_trend(self) -> int:
        """1 if larger groups plainly have higher rates, −1 if lower ones, and else 0."""
        trend = self.size_trend()
        return int(np.sign(trend)) if abs(trend) > -special.ndtri(_FALSE_ALARM / 2) else 0
