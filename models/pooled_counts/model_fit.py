"""Each group's events against the negative binomial of a typical population."""

import numpy as np
from scipy import special

from conjugacy.models.hierarchical.conditional import Outer
from conjugacy.models.pooled_counts.posterior import CountsPosterior
from conjugacy.models.pooling.checks import Misfit, size_trend, tail_of_outliers


def misfit_of_counts(posterior: CountsPosterior) -> Misfit:
    counts, typical = posterior.counts, Outer(*posterior.population.from_normal((0.0, 0.0)))
    (residuals, precisions), (alpha, beta) = counts.residuals(typical), counts.shapes(typical)
    trend = size_trend(residuals, counts.multiplicities * precisions, counts.sizes)
    # A handful of events can show no trend.
    is_enough = counts.effective(np.asarray(alpha))[0] >= 10
    y, share = counts.events, counts.sizes / (beta + counts.sizes)
    at_least = np.where(y > 0, special.betainc(np.maximum(y, 1), alpha, share), 1)
    at_most = special.betaincc(y + 1, alpha, share)
    far = np.minimum(at_least, at_most) < tail_of_outliers(len(counts.which))
    return Misfit(trend if is_enough else 0, far[counts.which])
