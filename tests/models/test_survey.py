"""The quadrature over one to three parameters, on densities whose answers SciPy knows."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

from conjugacy.models.distributions.tabulated import QuadratureError
from conjugacy.models.hierarchical.grid import CutOffError
from conjugacy.models.hierarchical.hyperposterior import ONLY, Hyperposterior
from conjugacy.models.hierarchical.survey import EndlessError, ManyPeaksError, surveyed

LEVELS = np.array([1e-4, 0.02, 0.3, 0.5, 0.9, 0.999])


def posterior(log_density, dimensions, is_log=False):
    return Hyperposterior(surveyed(log_density, np.full(dimensions, is_log), 2e6))


def cdf(table, x):
    return special.expit(table.odds_at(x, ONLY)[0])


@pytest.mark.parametrize(
    "law",
    [
        stats.norm(1e9, 1),
        stats.norm(-3e-8, 1e-9),
        stats.norm(0, 1e12),
        stats.cauchy(40, 0.01),
        stats.loggamma(0.2),
        stats.gumbel_r(-500, 3),
        *(stats.laplace(place) for place in (0, 0.37)),
    ],
)
def test_one_density_has_its_mass_and_its_quantiles_within_the_stated_error(law):
    found = posterior(lambda x: law.logpdf(x[0]), 1)
    assert abs(found.grid.log_mass) <= found.error + 1e-7 < 1e-4
    assert_allclose(cdf(found.marginal(0), law.ppf(LEVELS)), LEVELS, atol=found.error + 1e-6)


@pytest.mark.parametrize("dimensions", [2, 3])
@pytest.mark.parametrize("correlation", [0, 0.6, -0.4, 0.9999])
def test_a_normal_has_its_marginals_and_its_conditionals(dimensions, correlation):
    sds, mean = np.array([0.01, 30, 2])[:dimensions], np.array([5, -2000, 0])[:dimensions]
    covariance = np.where(np.eye(dimensions), 1, correlation) * np.outer(sds, sds)
    root = np.linalg.cholesky(covariance)
    law = stats.multivariate_normal(mean, stats.Covariance.from_cholesky(root))
    found = posterior(lambda x: law.logpdf(np.moveaxis(x, 0, -1)).reshape(x.shape[1:]), dimensions)
    assert abs(found.grid.log_mass) <= found.error < 1e-4
    for k in range(dimensions):
        quantiles = stats.norm.ppf(LEVELS, mean[k], sds[k])
        assert_allclose(cdf(found.marginal(k), quantiles), LEVELS, atol=1e-5)
    scores = np.random.default_rng(0).standard_normal((dimensions, 200))
    points = mean[:, None] + root @ scores
    assert_allclose(found.to_normal(points), scores, atol=1e-4)
    assert_allclose(found.to_normal(found.from_normal(scores)), scores, atol=1e-6)


def test_a_curved_ridge_is_followed():
    found = posterior(
        lambda x: stats.norm.logpdf(x[0]) + stats.norm.logpdf(x[1], x[0] ** 2, 0.5), 2
    )
    assert abs(found.grid.log_mass) < 1e-6
    points = np.random.default_rng(0).normal(0, [[1], [0.5]], (2, 200))
    scores = found.to_normal([points[0], points[0] ** 2 + points[1]])
    assert_allclose(scores, points / [[1], [0.5]], atol=1e-3)


@pytest.mark.parametrize("apart", [4, 25, -300])
def test_a_second_peak_is_weighed(apart):
    def log_density(x):
        first = np.log(0.8) + stats.norm.logpdf(x[0], 1000) + stats.norm.logpdf(x[1])
        second = np.log(0.2) + stats.norm.logpdf(x[0], 1000 + apart, 2) + stats.norm.logpdf(x[1], 3)
        return np.logaddexp(first, second)

    found = posterior(log_density, 2)
    assert abs(found.grid.log_mass) < 1e-5
    assert (found.grid.weights * found.grid.nodes[1]).sum() == pytest.approx(0.6, abs=1e-5)


@pytest.mark.parametrize(
    ("function", "law"),
    [
        (lambda x: x[0] - 2 * x[1], stats.norm(0, 5**0.5)),
        (lambda x: np.sinh(x[0] + x[1]), stats.johnsonsu(0, 0.5**0.5)),
    ],
)
def test_a_function_of_the_parameters_has_its_distribution(function, law):
    table = posterior(lambda x: stats.norm.logpdf(x).sum(axis=0), 2).table_of(function)
    assert_allclose(cdf(table, law.ppf(LEVELS)), LEVELS, atol=1e-5)


def test_a_function_with_steps_has_no_table():
    with pytest.raises(QuadratureError):
        posterior(lambda x: stats.norm.logpdf(x[0]), 1).table_of(lambda x: np.round(x[0]))


@pytest.mark.parametrize(
    ("log_density", "error"),
    [
        (lambda x: -np.logaddexp(0, x[0]), EndlessError),
        (lambda x: np.where(x[0] > 0, -(x[0] ** 2), -np.inf), CutOffError),
        (lambda x: np.where(x[0] > -2, -(x[0] ** 2), np.nan), CutOffError),
        (lambda x: np.full(x.shape[1:], -np.inf), CutOffError),
        (lambda x: 40 * np.cos(5 * x[0]) - x[0] ** 2 / 200, ManyPeaksError),
    ],
)
def test_what_cannot_be_integrated_is_refused(log_density, error):
    with pytest.raises(error):
        surveyed(log_density, np.array([True]), 2e4)
