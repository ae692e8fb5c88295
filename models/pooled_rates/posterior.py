"""The joint posterior of the groups' rates and of their population's mean and strength."""

import numpy as np
from scipy import special

from conjugacy.core.arrays import Array
from conjugacy.core.threads import blocks
from conjugacy.models.pooled_rates.conditional import DistinctCounts
from conjugacy.models.pooling.conjugate import ConjugatePosterior


class RatesPosterior(ConjugatePosterior[DistinctCounts]):
    """p(μ, κ | counts) Π Beta(θ_j; μκ + s_j, (1 − μ)κ + f_j)."""

    edge = "where a group with no success has the rate 0, or one with no failure has 1"

    def __repr__(self) -> str:
        return f"Beta rates of {len(self.groups):,} groups, mixed over their population"

    def log_location_prior(self, location: Array) -> Array:
        """μ is uniform."""
        return self.support.log_derivative(location)

    @property
    def is_inside(self) -> bool:
        return bool(self.counts.successes.all() and self.counts.failures.all())

    def moments(self, first: Array, second: Array) -> tuple[Array, Array]:
        (v, u), weights, inner = self.population.moments
        # Given κ, a rate's mean is linear in μ, so only the mean and the variance of μ matter.
        kappa, mu, rest = np.exp(v[:, 0]), special.expit(u) @ inner, special.expit(-u) @ inner
        spread = (special.expit(u) - mu[:, None]) ** 2 @ inner
        means, variances = np.empty((2, len(first)))
        for part in blocks(len(first), 1000):
            s, f = first[part, None], second[part, None]
            total = kappa + s + f
            p, q = (kappa * mu + s) / total, (kappa * rest + f) / total
            between = (kappa / total) ** 2 * spread
            means[part] = p @ weights
            within = (p * q - between) / (total + 1)
            variances[part] = (within + between + (p - means[part, None]) ** 2) @ weights
        return means, variances

    def mean_ratio(self, pairs: Array) -> float:
        (s, t), (f, g) = self.counts.successes[pairs], self.counts.failures[pairs]
        # E[1/θ₂] has the factor 1/(α + t − 1), and α may be near 0 if the data allow a small κ.
        lone = self.counts.mixed == 1 and not self.scale and (s > 0 or f == 0)
        if t == 0 or (t == 1 and g > 0 and lone):
            return np.inf
        rule = self.population.moments
        kappa, (alpha, _) = np.exp(rule.nodes.spread), self.counts.shapes(rule.nodes)
        return rule.expect(
            (alpha + s) / (kappa + s + f) * (kappa + (t + g - 1)) / (alpha + (t - 1))
        )
