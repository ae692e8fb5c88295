"""The closed forms of users' own models."""

import pickle
from functools import cache

import numpy as np
import pymc as pm
import pytensor
import pytest
import solvable
from numpy.testing import assert_allclose
from scipy import integrate, stats
from solvable import CONJUGATE, COUNTS, FLIPS, NEAR_MISSES, X, Y, model_of

import conjugacy as cj
from conjugacy.inference.solve.frozen import fit_of_distributions
from conjugacy.models import FAMILIES

pytestmark = pytest.mark.filterwarnings("ignore:Data in y contains missing values")

EXAMPLES = {
    f"{family.name}, {name}": example
    for family in FAMILIES
    # These have a posterior that is known only by quadrature, no PyMC model, and no closed form.
    if not family.name.startswith(("pooled-", "table-classifier", "gaussian-mixture"))
    for name, example in family.examples().items()
}


@cache
def solved(name):
    model, laws = model_of(CONJUGATE[name])
    return cj.solve(model), model, laws


def test_there_are_enough_cases():
    assert min(len(CONJUGATE), len(NEAR_MISSES)) >= 30


@pytest.mark.parametrize("name", CONJUGATE)
def test_a_conjugate_model_has_the_textbook_posterior(name):
    fit, _, laws = solved(name)
    law = fit.posterior
    for variable, expected in laws.items():
        variance = law.variance().values[variable]
        assert_allclose(variance, expected.var(), rtol=1e-8)
        error = (law.mean().values[variable] - expected.mean()) / np.sqrt(variance)
        assert np.abs(error).max() < 1e-7
        if hasattr(expected, "ppf"):
            assert_allclose(law.marginals()[variable].ppf(0.1), expected.ppf(0.1), rtol=1e-7)


@pytest.mark.parametrize("name", NEAR_MISSES)
def test_a_near_miss_is_refused_by_name(name):
    model, culprit = model_of(NEAR_MISSES[name])
    with pytest.raises(cj.NoClosedFormError, match=f"'{culprit}'") as refusal:
        cj.solve(model)
    assert isinstance(refusal.value, ValueError) and "innocent" not in refusal.value.variables
    assert refusal.value.__cause__ is None


@pytest.mark.parametrize("by_row", [False, True], ids=["statistics", "rows"])
@pytest.mark.parametrize("name", EXAMPLES)
def test_the_textbook_model_of_every_family_is_solved(name, by_row):
    example = EXAMPLES[name]
    fit = example.model.fit(*example.data)
    found = cj.solve(fit.to_pymc(example.data if by_row else None))
    ours, theirs = found.posterior, fit.posterior
    assert {n: v.dims for n, v in ours.variables.items()} == {
        n: v.dims for n, v in theirs.variables.items()
    }
    assert all(list(labels) == list(theirs.coords[dim]) for dim, labels in ours.coords.items())
    points = theirs.sample(np.random.default_rng(0), (5,))
    assert_allclose(ours.log_density(points), theirs.log_density(points), atol=1e-7)
    for summary in ("mean", "variance", "mode"):
        for variable, expected in getattr(theirs, summary)().values.items():
            assert_allclose(getattr(ours, summary)().values[variable], expected, 1e-8, 1e-12)
    if not fit.prior.is_proper:
        with pytest.raises(cj.UndefinedError, match="improper"):
            _ = found.log_evidence
    elif by_row:
        assert found.log_evidence == pytest.approx(fit.log_evidence, abs=1e-7)


def test_the_evidence_is_the_integral_of_the_model_as_written():
    with pm.Model() as model:
        pm.Binomial("y", 20, pm.Beta("p", 2, 3), observed=6)
    assert cj.solve(model).log_evidence == pytest.approx(stats.betabinom(20, 2, 3).logpmf(6))
    student = stats.multivariate_t(np.zeros(30), 2 / 3 * (4 * X @ X.T + np.eye(30)), df=6)
    for name in ("regression", "regression_that_is_not_centred"):
        assert solved(name)[0].log_evidence == pytest.approx(student.logpdf(Y), abs=1e-9)
    mass = integrate.quad(
        lambda rate: stats.gamma(2).pdf(rate) * stats.poisson(rate).pmf(COUNTS).prod(),
        0,
        9,
        epsabs=0,
    )[0]
    assert solved("rate_sampled_as_its_logarithm")[0].log_evidence == pytest.approx(np.log(mass))
    with pytest.raises(cj.UndefinedError, match="improper"):
        _ = solved("reference_prior_on_the_sd")[0].log_evidence


@pytest.mark.parametrize("name", ["normal_wishart", "total_and_shares", "effects_that_sum_to_zero"])
def test_a_solution_obeys_bayes_identity_in_the_samplers_coordinates(name):
    fit, model, _ = solved(name)
    result = cj.check_model(model, fit)
    assert result.verdict == "pass" and "and evidence" in result.message


@pytest.mark.parametrize(
    "name",
    [
        "a_product_of_three_families",
        "markov_chain",
        "eight_schools_with_known_spread",
        "regression_with_a_g_prior_and_a_precision",
        "reference_prior_on_the_sd",
        "normal_wishart",
        "effects_that_sum_to_zero",
    ],
)
def test_scores_of_any_variables_are_independent_normals(name):
    law, rng = solved(name)[0].posterior, np.random.default_rng(0)
    draws = law.sample(rng, (20_000,))
    for some in (draws, *({variable: draws[variable]} for variable in draws)):
        scores = np.hstack([each.values for each in law.normal_scores(some, rng)])
        assert_allclose(np.cov(scores.T), np.eye(scores.shape[1]).squeeze(), atol=0.045)
        assert_allclose(scores.mean(axis=0), 0, atol=0.032)
    for variable, values in draws.items():
        sd = np.sqrt(law.variance().values[variable])
        assert_allclose((values.mean(axis=0) - law.mean().values[variable]) / sd, 0, atol=0.032)


def test_the_users_names_and_labels_reach_every_answer():
    fit, model, laws = solved("indexed_rates_with_data")
    assert list(cj.estimate(fit)["p"].coords["group"].values) == ["c", "a", "b"]
    assert_allclose(cj.estimate(fit, "mle")["p"], np.bincount(solvable.GROUP, FLIPS) / 10)
    assert_allclose(fit.prior.variance().values["p"], stats.beta(0.5, 0.5).var())
    best = laws["p"].rvs((200_000, 3), random_state=0).argmax(axis=1)
    assert_allclose(cj.rank_groups(fit)["p_best"].sel(group="c"), np.mean(best == 0), atol=0.005)
    draws = fit.draw()
    assert draws["p"].dims == ("chain", "draw", "group")
    assert cj.compare(draws.isel(group=[2, 0, 1]), model).verdict == "pass"
    assert "p[a]" in {f.parameter for f in cj.compare(draws * [1, 0.9, 1], model).findings}


@pytest.mark.parametrize(
    ("name", "variable"),
    [
        ("multinomial", "p"),
        ("events_per_exposure", "rate"),
        ("a_mean_and_a_variance_for_each_group", "mu"),
    ],
)
def test_groups_are_ranked_exactly(name, variable):
    fit = solved(name)[0]
    best = fit.draw(25_000)[variable].argmax("group").to_numpy().ravel()
    ranking = cj.rank_groups(fit)
    assert_allclose(ranking["p_best"], np.bincount(best, minlength=3) / len(best), atol=0.006)
    assert "p_best_mcse" not in ranking


def test_correlated_groups_are_not_ranked_as_if_independent():
    fit = solved("eight_schools_with_known_spread")[0]
    with pytest.raises(ValueError, match="var_names='theta'"):
        cj.rank_groups(fit)
    assert "p_best_mcse" in cj.rank_groups(fit, var_names="theta")


def test_the_map_and_the_mle_of_a_regression():
    fit = solved("regression")[0]
    beta, (squares,), *_ = np.linalg.lstsq(X, Y)
    mle = cj.estimate(fit, "mle")
    assert_allclose([*mle["beta"], mle["sigma2"]], [*beta, squares / 30])
    mode = fit.posterior.mode().values
    nudged = mode | {"sigma2": mode["sigma2"] * np.array([0.999, 1, 1.001])}
    assert fit.posterior.log_density(nudged).argmax() == 1


def test_what_does_not_exist_says_so():
    with pytest.raises(cj.UndefinedError, match="Potential"):
        cj.estimate(solved("tempered_potential")[0], "mle")
    with pytest.raises(cj.UndefinedError, match="'mu'"):
        cj.estimate(solved("eight_schools_with_known_spread")[0], "mle")
    with pm.Model() as model:
        pm.Normal("mu", 0, pm.math.sqrt(pm.InverseGamma("sigma2", 0.75, 1)))
    with pytest.warns(cj.UndefinedWarning, match="mean of 'sigma2' does not exist"):
        mean = cj.estimate(cj.solve(model))
    assert np.isnan(mean["sigma2"]) and mean["mu"] == 0


def test_new_data_leave_a_solved_fit_alone():
    model, _ = model_of(CONJUGATE["indexed_rates_with_data"])
    fit, point = cj.solve(model), {"p": [0.2, 0.3, 0.4]}
    before = fit.log_likelihood(point)
    pm.set_data({"flips": np.ones(30, int)}, model)
    assert fit.log_likelihood(point) == before
    assert_allclose(cj.solve(model).posterior.mean().values["p"], 10.5 / 11)
    with pytest.raises(ValueError, match="Solve it again"):
        fit.to_pymc()


def test_nearly_collinear_columns_keep_their_digits():
    import mpmath

    design = np.vander(1950 + np.arange(30.0), 3)
    with pm.Model() as model:
        pm.Normal("y", design @ pm.Flat("beta", shape=3), 1, observed=Y)
    law = cj.solve(model).posterior
    with mpmath.workdps(60):
        exact = mpmath.matrix(design.tolist())
        covariance = (exact.T * exact) ** -1
        mean = covariance * exact.T * mpmath.matrix(Y.tolist())
    assert_allclose(law.mean().values["beta"], [float(m) for m in mean], rtol=1e-8)
    assert_allclose(
        law.variance().values["beta"], [float(covariance[i, i]) for i in range(3)], 1e-8
    )


def test_a_regression_far_from_zero_is_not_lost_in_rounding():
    with pm.Model() as model:
        sigma = pm.math.sqrt(pm.InverseGamma("sigma2", 3, 2))
        pm.Normal("y", pm.Flat("a") + pm.Flat("b") * (X[:, 1] + 1e4), sigma, observed=1e9 + Y)
    slope = cj.solve(model).posterior.mean().values["b"]
    assert slope == pytest.approx(stats.linregress(X[:, 1], Y).slope, rel=1e-6)


def test_single_precision():
    with pytensor.config.change_flags(floatX="float32"):
        model, laws = model_of(CONJUGATE["a_product_of_three_families"])
        means = cj.solve(model).posterior.mean().values
    for name, law in laws.items():
        assert means[name] == pytest.approx(law.mean(), rel=1e-6)


def test_a_refusal_can_cross_processes():
    error = pickle.loads(pickle.dumps(cj.NoClosedFormError(["tau"], "a reason")))
    assert error.variables == ("tau",) and "'tau': a reason" in str(error)


@pytest.mark.parametrize(
    ("frozen", "mode"),
    [
        (stats.gamma([3, 5], scale=2), [4, 8]),
        (stats.beta(a=3, b=2), 2 / 3),
        (stats.lognorm(0.5), np.exp(-0.25)),
        (stats.expon(), 0),
        (stats.uniform(2, 3), np.nan),
        (stats.dirichlet([2, 3, 4]), [1 / 6, 2 / 6, 3 / 6]),
        (stats.multivariate_normal([1, 2], solvable.PSI), [1, 2]),
        (stats.wishart(7.5, solvable.PSI), 4.5 * solvable.PSI),
        (stats.invwishart(7.5, solvable.PSI), solvable.PSI / 10.5),
    ],
)
def test_frozen_distributions_are_a_posterior(frozen, mode):
    fit = fit_of_distributions({"x": frozen})
    law = fit.posterior
    draws = frozen.rvs(
        size=(4000, *np.shape(mode)) if hasattr(frozen, "ppf") else 4000, random_state=1
    )
    assert law.log_density({"x": draws[0]}) == pytest.approx(np.sum(frozen.logpdf(draws[0])))
    assert_allclose(law.mode().values["x"], mode, rtol=1e-6, atol=1e-9)
    assert cj.compare({"x": draws.reshape(4, 1000, *np.shape(mode))}, fit).verdict == "pass"
    assert cj.compare({"x": 1.2 * draws.reshape(4, 1000, *np.shape(mode))}, fit).verdict == "fail"


@pytest.mark.parametrize("wrong", [stats.poisson(3), stats.gamma, 3.0, stats.gamma(-1)])
def test_anything_else_is_refused_by_name(wrong):
    with pytest.raises(ValueError, match="lam"):
        fit_of_distributions({"lam": wrong})
