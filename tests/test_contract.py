"""What every family must do, including one that the library has never heard of."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pytest
from examples import IRIS_X, IRIS_Y, KINDS, assert_passes, iris_prior
from gamma_poisson import GammaPoisson
from numpy.testing import assert_allclose
from scipy import stats

import conjugacy as cj

FLIPS = np.tile([1, 0, 0, 1, 0, 0], 5)
ROWS = np.arange(0, 150, 3)


@dataclass
class Family:
    model: object
    wrong_model: object
    data: tuple

    @cached_property
    def fit(self):
        return self.model.fit(*self.data)


def gaussian(kind, prior):
    wrong = cj.GaussianClasses(kind, iris_prior(nu=12))
    return Family(cj.GaussianClasses(kind, prior), wrong, (IRIS_X[ROWS], IRIS_Y[ROWS]))


FAMILIES = {
    "one rate": Family(cj.BetaBernoulli(2, 3), cj.BetaBernoulli(4, 3), (FLIPS,)),
    "groups": Family(
        cj.BetaBernoulli(2, 3), cj.BetaBernoulli(2, 5), (FLIPS, np.repeat(list("abc"), 10))
    ),
    "shares": Family(
        cj.DirichletMultinomial(1.5),
        cj.DirichletMultinomial(5),
        (np.repeat(list("wxyz"), [14, 3, 9, 1]),),
    ),
    "gamma-poisson": Family(GammaPoisson(2, 1), GammaPoisson(4, 1), (np.array([3, 0, 2, 5, 1]),)),
    **{kind: gaussian(kind, iris_prior()) for kind in KINDS},
    **{f"{kind}, tuned": gaussian(kind, None) for kind in KINDS},
}


@pytest.fixture(params=FAMILIES)
def family(request):
    return FAMILIES[request.param]


def test_batches_and_shards_equal_one_fit(family):
    parts = list(zip(*(np.array_split(column, 3) for column in family.data), strict=True))
    updated = family.model.fit(*parts[0]).update(*parts[1]).update(*parts[2])
    merged = family.model.fit(*parts[2]).merge(*(family.model.fit(*part) for part in parts[:2]))
    for fit in (updated, merged):
        assert fit.log_evidence == pytest.approx(family.fit.log_evidence, rel=1e-10)
        for name, mean in cj.estimate(family.fit, "mean").items():
            assert_allclose(cj.estimate(fit, "mean")[name], mean, rtol=1e-10, atol=1e-13)


def test_update_leaves_the_first_fit_alone(family):
    before = family.fit.log_evidence
    assert family.fit.update(*family.data).log_evidence != before
    assert family.fit.log_evidence == before


def test_bayes_identity_holds_in_the_closed_form(family):
    fit = family.fit
    points = fit.posterior.sample(np.random.default_rng(0), (5,))
    joint = fit.prior.log_density(points) + fit.log_likelihood(points)
    assert_allclose(joint - fit.posterior.log_density(points), fit.log_evidence, rtol=1e-10)


def test_bayes_identity_holds_in_the_twin_and_exposes_a_wrong_prior(family):
    right = cj.check_model(family.fit.to_pymc(), family.fit)
    assert right.verdict == "pass" and right.error < 1e-8
    wrong = family.wrong_model.fit(*family.data)
    assert cj.check_model(wrong.to_pymc(), family.fit).verdict == "fail"


@pytest.mark.parametrize("kind", ["map", "mle"])
def test_the_mode_is_the_numerical_optimum(family, kind):
    found = cj.estimate(family.fit.draw(100, 1), kind, fit=family.fit)
    for name, exact in cj.estimate(family.fit, kind).items():
        assert_allclose(found[name], exact, rtol=1e-4, atol=1e-6)


def test_exact_draws_have_the_exact_moments_and_marginals(family):
    law = family.fit.posterior
    for name, values in law.sample(np.random.default_rng(0), (20_000,)).items():
        squares = (values - law.mean().values[name]) ** 2
        for sampled, exact in ((values, law.mean()), (squares, law.variance())):
            errors = sampled.std(axis=0) / np.sqrt(len(values))
            assert (np.abs(sampled.mean(axis=0) - exact.values[name]) < 4.8 * errors).all()
        levels = law.marginals()[name].cdf(values).reshape(len(values), -1)
        levels = levels[:, ~np.isnan(levels[0])]
        assert stats.kstest(levels, "uniform", method="asymp").pvalue.min() > 1e-6


def test_exact_draws_pass_whole_and_variable_by_variable(family):
    draws = family.fit.draw()
    assert_passes(draws, family.fit)
    for name in draws.data_vars:
        assert_passes(draws[[name]], family.fit, names=[name])


def test_mcmc_passes_and_a_wrong_twin_fails(family):
    assert assert_passes(cj.sample(family.fit, progress=False), family.fit).divergences == 0
    wrong = cj.sample(family.wrong_model.fit(*family.data), progress=False)
    assert cj.compare(wrong, family.fit).verdict == "fail"


def test_intervals_hold_their_mass(family):
    draws = family.fit.draw(2500, seed=1)
    for kind in ("eti", "hdi"):
        ends = cj.interval(family.fit, 0.8, kind)
        for name, values in draws.items():
            low, high = (ends[name].sel(ci_bound=end) for end in ("lower", "upper"))
            assert_allclose(
                ((values > low) & (values < high)).mean(["chain", "draw"]), 0.8, atol=0.025
            )


def test_fits_and_results_show_their_prior(family):
    for shown in (family.fit, cj.estimate(family.fit, "median"), cj.interval(family.fit)):
        assert f"Prior: {family.fit.prior_description}" in repr(shown)
        assert "<table" in shown._repr_html_()
