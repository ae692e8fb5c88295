"""On a dozen rows, the exact posterior of a mixture is a sum over every way to assign them."""

from dataclasses import dataclass
from functools import cache
from itertools import pairwise, product

import arviz as az
import numpy as np
import pymc as pm
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from scipy import integrate, stats
from scipy.special import logsumexp, softmax

import conjugacy as cj
from conjugacy.models.gaussian_classes.model import COVARIANCES
from conjugacy.models.gaussian_mixture.scaling import rounding_of
from conjugacy.models.gaussian_mixture.search import Search
from conjugacy.models.gaussian_mixture.variational import Approximation

NEW = np.array([[0.0, 0.0], [2.5, 25.0], [5.0, 50.0], [1.0, 60.0]])


def dozen(apart):
    noise = np.random.default_rng(0).standard_normal((12, 2))
    return (noise + apart * (np.arange(12) >= 7)[:, None]) * [1, 10]


@dataclass
class Exact:
    log_evidence: float
    together: np.ndarray
    log_density: np.ndarray


def exact(fit, X, known=None):
    """By the chain rule, one row at a time, with SciPy's Student-t."""
    niw = fit.prior.gaussians

    @cache
    def predictive(members):
        m, kappa, nu, scale = niw.mean[0], niw.kappa[0], niw.nu[0], niw.scale[0]
        for x in X[list(members)]:
            scale = scale + kappa / (kappa + 1) * np.outer(x - m, x - m)
            m, kappa, nu = (kappa * m + x) / (kappa + 1), kappa + 1, nu + 1
        return stats.multivariate_t(m, scale * (kappa + 1) / kappa / (nu - 1), nu - 1)

    @cache
    def evidence(members):
        if not members:
            return 0
        return evidence(members[:-1]) + predictive(members[:-1]).logpdf(X[members[-1]])

    ways = np.array(list(product((0, 1), repeat=len(X))))
    if known is not None:
        ways = ways[((ways == known) | (known < 0)).all(axis=1)]
    sides = [[tuple(np.flatnonzero(way == k)) for k in (0, 1)] for way in ways]
    # Under a flat prior on the shares, every size of the first side is as likely.
    prior = stats.binom.logpmf(ways.sum(axis=1), len(X), 0.5) + len(X) * np.log(2)
    joint = np.array([sum(map(evidence, each)) for each in sides]) - prior - np.log(len(X) + 1)
    weights = softmax(joint)
    densities = [
        sum((len(side) + 1) / (len(X) + 2) * predictive(side).pdf(NEW) for side in each)
        for each in sides
    ]
    together = np.tensordot(weights, ways[:, :, None] == ways[:, None], axes=1)
    return Exact(logsumexp(joint), together, np.log(weights @ densities))


def bound_in_units(fit, X):
    return fit.candidates.query("chosen")["bound"].item() - len(X) * np.log(X.std(axis=0)).sum()


def test_the_approximation_is_the_exact_posterior_where_clusters_lie_apart():
    X = dozen(40)
    fit = cj.GaussianMixture(2, "full").fit(X, [0, *[None] * 10, 1])
    truth = exact(fit, X, np.array([0, *[-1] * 10, 1]))
    chances = fit.parts.predict_proba(X).to_numpy()
    assert 0 < truth.log_evidence - bound_in_units(fit, X) < 0.01
    assert_allclose(chances @ chances.T, truth.together, atol=0.01)
    assert_allclose(fit.log_density(NEW), truth.log_density, atol=0.01)


def test_the_approximation_holds_one_of_two_labellings_and_is_a_little_too_sure():
    X = dozen(5)
    fit = cj.GaussianMixture(2, "full").fit(X)
    truth, chances = exact(fit, X), fit.predict_proba(X).to_numpy()
    assert 0 < truth.log_evidence - bound_in_units(fit, X) - np.log(2) < 0.1
    assert_allclose(chances @ chances.T, truth.together, atol=0.05)
    assert_allclose(fit.log_density(NEW[[0, 2]]), truth.log_density[[0, 2]], atol=0.05)


def test_nuts_on_the_textbook_model_finds_the_exact_posterior():
    """The groups overlap. Far apart, a component left empty is a mode that NUTS cannot reach."""
    X = dozen(2)
    fit = cj.GaussianMixture(2, "full").fit(X)
    # NUTS passes slowly from one partition to another, so it needs many draws.
    truth, draws = exact(fit, X), cj.sample(fit, draws=10_000, progress=False)["posterior"]
    pi, mu, sigma = (draws[name].to_numpy()[:, :, None] for name in ("pi", "mu", "Sigma"))
    # The density at the other new rows, far from these, rests on too few draws to be tested.
    offsets = np.vstack([X, NEW[:2]])[:, None] - mu
    squares = np.vecdot(offsets, np.matvec(np.linalg.inv(sigma), offsets))
    joint = pi * np.exp(-squares / 2) / np.sqrt(np.linalg.det(2 * np.pi * sigma))
    chances = joint[:, :, :12] / joint[:, :, :12].sum(axis=-1, keepdims=True)
    pairs = np.array(list(pairwise(range(12)))).T
    for drawn, wanted in (
        ((chances @ chances.mT)[..., *pairs], truth.together[*pairs]),
        (joint[:, :, 12:].sum(axis=-1), np.exp(truth.log_density[:2])),
    ):
        values = xr.Dataset({"v": (("chain", "draw", "entry"), drawn)})
        error = az.mcse(values)["v"].to_numpy()
        assert (np.abs(drawn.mean(axis=(0, 1)) - wanted) < 4.5 * error).all()
        assert (error < 0.1 * wanted).all()


@pytest.mark.parametrize("covariance", COVARIANCES)
def test_the_textbook_model_sums_out_labels_and_integrates_out_gaps(covariance):
    X, y = dozen(5), np.array(["a", *[None] * 10, "b"])
    X[3, 1] = np.nan
    fit = cj.GaussianMixture(covariance=covariance).fit(X, y)
    point = fit.parts.posterior.sample(np.random.default_rng(0), ())
    sigmas = np.broadcast_to(fit.prior.dense(fit.prior.blocks_of(point, "Sigma")), (2, 2, 2))
    expected = 0
    for x, label in zip(X, y, strict=True):
        known = ~np.isnan(x)
        terms = [
            share * stats.multivariate_normal(mean[known], sigma[known][:, known]).pdf(x[known])
            for share, mean, sigma in zip(point["pi"], point["mu"], sigmas, strict=True)
        ]
        expected += np.log(sum(terms) if label is None else terms["ab".index(label)])
    assert fit.log_likelihood(point) == pytest.approx(expected)

    model = pm.do(fit.to_pymc(), {name: np.asarray(value) for name, value in point.items()})
    logp, grid = model.compile_logp(mode="FAST_COMPILE"), np.linspace(-6, 6, 121)
    heights = np.exp([logp({"missing": np.array([z])}) - expected for z in grid])
    assert integrate.trapezoid(heights, grid * np.nanstd(X[:, 1])) == pytest.approx(1, abs=1e-6)


@pytest.mark.parametrize("covariance", COVARIANCES)
def test_every_step_raises_the_bound_with_gaps_ratings_and_labels(covariance):
    rng = np.random.default_rng(0)
    cells = rng.standard_normal((80, 3)) @ rng.standard_normal((3, 3)) + np.arange(80)[:, None] % 3
    cells[:, 0] = cells[:, 0].round()
    cells[rng.random(cells.shape) < 0.2] = np.nan
    codes = np.where(np.arange(80) < 6, np.arange(80) % 3, -1)
    search, bounds = Search.of(cells, rounding_of(cells), correlated=True), []
    now = search.start(covariance, rng.dirichlet(np.ones(3), 80).T)
    for _ in range(30):
        now = Approximation(now.prior, now.expect(cells, codes), now.rounding)
        bounds.append(now.bound)
    assert now.rounding.any() and (np.diff(bounds) > -1e-9).all() and bounds[-1] > bounds[0] + 1


@pytest.mark.parametrize("covariance", COVARIANCES)
def test_the_bound_with_gaps_lies_just_under_the_evidence(covariance):
    """With one component, the evidence of a row with a gap is a marginal Student-t."""
    X = np.random.default_rng(0).standard_normal((60, 3)) @ np.tri(3)
    X[0, :2] = np.nan
    fit = cj.GaussianMixture(1, covariance).fit(X)
    rest = cj.GaussianClasses(covariance, fit.prior.gaussians).fit(X[1:], np.zeros(59, int))
    evidence = rest.log_evidence + rest.log_density(X[:1]).item()
    units = (~np.isnan(X) * np.log(np.nanstd(X, axis=0))).sum()
    assert 0 < evidence - (fit.candidates["bound"].item() - units) < 0.15
