"""The joint distribution of the groups' rates of events, and of their mean and strength."""

import numpy as np

from conjugacy.core.arrays import Array, Point
from conjugacy.core.threads import blocks
from conjugacy.core.wording import plain
from conjugacy.models.distributions.student import normal_log_density
from conjugacy.models.pooled_counts.conditional import LOG_MEAN_SD, DistinctEvents
from conjugacy.models.pooling.conjugate import ConjugatePosterior


class CountsPosterior(ConjugatePosterior[DistinctEvents]):
    """p(μ, α | counts) Π Gamma(θ_j; α + y_j, α/μ + t_j). `unit` is the centre of μ's prior."""

    edge = "where a group with no events has the rate 0"

    def __repr__(self) -> str:
        return f"Gamma rates of {len(self.groups):,} groups, mixed over their population"

    def log_location_prior(self, location: Array) -> Array:
        return normal_log_density(location, 0.0, LOG_MEAN_SD**2)

    @property
    def is_inside(self) -> bool:
        return bool((self.counts.events >= 1).all())

    def moments(self, first: Array, second: Array) -> tuple[Array, Array]:
        rule = self.population.moments
        alpha, beta = (each.ravel() for each in self.counts.shapes(rule.nodes))
        weights = np.outer(rule.spread_weights, rule.location_weights).ravel()
        means, variances = np.empty((2, len(first)))
        for part in blocks(len(first), 1 + 50_000 // len(weights)):
            rate = beta + second[part, None]
            given = (alpha + first[part, None]) / rate
            means[part] = given @ weights
            variances[part] = (given / rate + (given - means[part, None]) ** 2) @ weights
        # With no exposure the variance is E[μ²/α], and only an event keeps α from 0.
        variances[(second == 0) & (self.counts.total == 0)] = np.inf
        return self.unit * means, self.unit**2 * variances

    def mean_ratio(self, pairs: Array) -> float:
        (y, z), (s, t), rule = self.counts.events[pairs], self.counts.sizes[pairs], self.population
        # E[1/θ₂] has the factor 1/(α + z − 1).
        if z < 1:
            return np.inf
        alpha, beta = self.counts.shapes(rule.moments.nodes)
        return rule.moments.expect((alpha + y) / (beta + s) * (beta + t) / (alpha + (z - 1)))


class CountsPrior(CountsPosterior):
    """The posterior given no counts, but its density needs no quadrature."""

    def __repr__(self) -> str:
        return (
            f"pooled: a log-normal mean of {plain(self.unit)} give or take a factor of 10, "
            f"and p(strength) ∝ ({plain(self.scale)} + strength)^(−3/2)"
        )

    def log_density(self, point: Point) -> Array:
        return self.log_prior(point)
