"""The quadrature over a population, on two models that the library has no family for."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

from conjugacy.models.hierarchical.conditional import Conditional, Outer
from conjugacy.models.hierarchical.hyperposterior import ONLY, Hyperposterior
from conjugacy.models.hierarchical.population import Population


class Schools(Conditional):
    """Rubin (1981). The outer parameters are log τ, and μ in units of 10."""

    y = np.array([28.0, 8, -3, 7, -1, 1, 18, 12])
    se = np.array([15.0, 10, 16, 11, 9, 11, 10, 18])

    def log_evidence(self, outer):
        tau, mu = np.exp(outer.spread)[..., None], 10 * outer.location[..., None]
        return stats.norm.logpdf(self.y, mu, np.hypot(self.se, tau)).sum(axis=-1)

    def posterior(self, outer):
        tau, mu = np.exp(outer.spread)[..., None], 10 * outer.location[..., None]
        weight = tau**2 / (tau**2 + self.se**2)
        return stats.norm(mu + weight * (self.y - mu), self.se * np.sqrt(weight))

    def guess_location(self, spread):
        return np.zeros(spread.shape), np.full(spread.shape, 0.5)

    @staticmethod
    def log_prior(outer):
        of_tau = stats.halfcauchy.logpdf(np.exp(outer.spread), scale=5) + outer.spread
        return of_tau + stats.norm.logpdf(outer.location, 0, 0.5)


class Pumps(Conditional):
    """Gaver and O'Muircheartaigh (1987). The outer parameters are log α and log β."""

    failures = np.array([5, 1, 5, 14, 3, 19, 1, 1, 4, 22])
    times = np.array([94.3, 15.7, 62.9, 126, 5.24, 31.4, 1.05, 1.05, 2.1, 10.5])

    def log_evidence(self, outer):
        alpha, beta = (np.exp(x)[..., None] for x in outer)
        y, t = self.failures, self.times
        ways = special.gammaln(alpha + y) - special.gammaln(alpha) - special.gammaln(y + 1)
        return (ways - alpha * np.log1p(t / beta) - y * np.log1p(beta / t)).sum(axis=-1)

    def posterior(self, outer):
        alpha, beta = (np.exp(x)[..., None] for x in outer)
        return stats.gamma(alpha + self.failures, scale=1 / (beta + self.times))

    def guess_location(self, spread):
        return np.minimum(spread, 3.0), np.ones(spread.shape)

    @staticmethod
    def log_prior(outer):
        return stats.loggamma.logpdf(outer.spread, 1) + stats.loggamma.logpdf(outer.location, 0.1)


@pytest.fixture(scope="module")
def schools():
    return Population(Schools(), Schools.log_prior, (0.0, 4.0))


def test_eight_schools_have_their_known_posterior(schools):
    grid = schools.moments
    assert schools.log_evidence == pytest.approx(-31.311347, abs=1e-6)
    assert grid.expect(np.exp(grid.nodes.spread)) == pytest.approx(3.597705, abs=1e-5)
    assert grid.expect(10 * grid.nodes.location) == pytest.approx(4.396821, abs=1e-5)
    below_one, _ = schools.spread.odds_at(np.array(0.0), ONLY)
    assert special.expit(below_one) == pytest.approx(0.19990, abs=1e-5)


def test_a_mean_states_its_error_and_matches_a_dense_grid(schools):
    v, u = np.meshgrid(np.linspace(-25, 8, 1200), np.linspace(-3, 4, 200), indexing="ij")
    weights = special.softmax(Schools.log_prior(Outer(v, u)) + Schools().log_evidence(Outer(v, u)))
    dense = np.tensordot(weights, Schools().posterior(Outer(v, u)).mean(), 2) / 100
    found = schools.expect(lambda given: given.mean() / 100)
    assert 0 < found.error < 1e-6
    assert_allclose(found.value, dense, atol=1e-6)
    quantile = schools.location.quantile(np.array(1.0), ONLY)
    below = np.interp(quantile, u[0] + np.diff(u[0, :2]) / 2, weights.sum(axis=0).cumsum())
    assert below == pytest.approx(special.expit(1.0), abs=1e-3)


def test_scores_and_outer_parameters_map_to_each_other(schools):
    scores = np.random.default_rng(0).standard_normal((2, 500))
    tables = Hyperposterior(schools.grid)
    assert_allclose(tables.to_normal(tables.from_normal(scores)), scores, atol=1e-7)
    # A population draws through a spline of those tables' quantiles.
    assert_allclose(schools.from_normal(scores), tables.from_normal(scores), atol=1e-5)


def test_the_pumps_have_their_known_posterior():
    pumps = Population(Pumps(), Pumps.log_prior, (-1.0, 1.0))
    grid, rates = pumps.moments, pumps.expect(lambda given: given.mean() / 10).value * 10
    assert pumps.log_evidence == pytest.approx(-36.58, abs=0.005)
    assert_allclose([grid.expect(np.exp(x)) for x in grid.nodes], [0.697, 0.927], atol=5e-4)
    assert rates[0] == pytest.approx(0.0598, abs=5e-5) and rates[-1] == pytest.approx(
        1.99, abs=5e-4
    )
