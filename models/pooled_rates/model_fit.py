"""Each group's count against the Beta-binomial of a typical population."""

import numpy as np
from scipy import special

from conjugacy.core.arrays import Array
from conjugacy.models.distributions.marginals import BetaMarginal
from conjugacy.models.hierarchical.conditional import Outer
from conjugacy.models.metrics.independent import IndependentPair
from conjugacy.models.pooled_rates.conditional import DistinctCounts
from conjugacy.models.pooled_rates.posterior import RatesPosterior
from conjugacy.models.pooling.checks import Misfit, size_trend, tail_of_outliers


def misfit_of_rates(posterior: RatesPosterior) -> Misfit:
    counts, typical = posterior.counts, Outer(*posterior.population.from_normal((0.0, 0.0)))
    residuals, precisions = counts.residuals(typical)
    trend = size_trend(residuals, counts.multiplicities * precisions, counts.trials)
    # A handful of events can show no trend.
    is_enough = min(counts.effective(np.exp(typical.spread))) >= 10
    return Misfit(trend if is_enough else 0, _outliers(counts, typical))


def _outliers(counts: DistinctCounts, typical: Outer) -> Array:
    s, f, (alpha, beta) = counts.successes, counts.failures, counts.shapes(typical)
    level, theta = tail_of_outliers(len(counts.which)), (alpha + s) / (alpha + beta + s + f)
    # At least s successes come when a group's rate exceeds a Beta(s, f + 1) variable, and
    # at most s when it is below a Beta(s + 1, f). A quick lower bound clears most groups.
    high = theta > special.expit(typical.location)
    a, b = np.maximum(s + ~high, 1), np.maximum(f + high, 1)
    rate, cut = special.betainc(alpha, beta, theta), special.betainc(a, b, theta)
    far = (np.where(high, (1 - rate) * cut, rate * (1 - cut)) < level) & (counts.trials > 0)
    for i in np.flatnonzero(far):
        population = BetaMarginal(np.array(alpha), np.array(beta))
        pair = IndependentPair.of(population, BetaMarginal(a[i], b[i]), np.full(2, np.nan))
        far[i] = pair.p_above(bool(high[i])) < level
    return np.asarray(far[counts.which])
