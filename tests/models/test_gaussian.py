"""The classifier's posterior, against SciPy's densities and quadrature."""

import mpmath as mp
import numpy as np
import pandas as pd
import polars as pl
import pytest
from examples import IRIS_X, IRIS_Y, KINDS, iris_prior
from numpy.testing import assert_allclose
from scipy import stats

import conjugacy as cj


def test_evidence_matches_quadrature_over_the_variance():
    x, (m, kappa, nu, scale) = [0.3, 1.9, -0.4], (1.0, 0.5, 2.5, 1.5)

    def integrand(variance):
        rows = mp.matrix(variance * (np.eye(3) + 1 / kappa))
        offsets = mp.matrix(x) - m
        normal = mp.exp(-(offsets.T * rows**-1 * offsets)[0] / 2) / mp.sqrt(
            mp.det(2 * mp.pi * rows)
        )
        prior = (scale / 2) ** (nu / 2) / mp.gamma(nu / 2) * variance ** (-nu / 2 - 1)
        return normal * prior * mp.exp(-scale / 2 / variance)

    fit = cj.GaussianClasses(prior=cj.NormalInverseWishart(m, kappa, nu, scale)).fit(x, [0, 0, 0])
    assert fit.log_evidence == pytest.approx(
        float(mp.log(mp.quad(integrand, [0, 1, 10, mp.inf]))), rel=1e-10
    )


@pytest.mark.parametrize("kind", KINDS)
def test_prior_and_likelihood_match_scipy(kind):
    prior = iris_prior()
    fit = cj.GaussianClasses(kind, prior).fit(IRIS_X, IRIS_Y)
    point = fit.posterior.sample(np.random.default_rng(0), ())
    sigma = point["Sigma"]
    if kind == "diagonal":
        of_sigma = (
            stats.invgamma((prior.nu - 3) / 2, scale=np.diag(prior.scale) / 2).logpdf(sigma).sum()
        )
        matrices = [np.diag(variances) for variances in sigma]
    else:
        of_sigma = sum(
            map(stats.invwishart(float(prior.nu), prior.scale).logpdf, sigma.reshape(-1, 4, 4))
        )
        matrices = np.broadcast_to(sigma, (3, 4, 4))
    of_mu = of_rows = 0
    for k, (mu, matrix) in enumerate(zip(point["mu"], matrices, strict=True)):
        of_mu += stats.multivariate_normal(prior.mean, matrix / prior.kappa).logpdf(mu)
        of_rows += stats.multivariate_normal(mu, matrix).logpdf(IRIS_X[k == IRIS_Y]).sum()
    of_pi = stats.dirichlet([1, 1, 1]).logpdf(point["pi"])
    assert fit.prior.log_density(point) == pytest.approx(of_pi + of_mu + of_sigma, rel=1e-10)
    assert fit.log_likelihood(point) == pytest.approx(
        of_rows + 50 * np.log(point["pi"]).sum(), rel=1e-10
    )


@pytest.mark.parametrize("kind", KINDS)
def test_the_predictive_is_a_ratio_of_evidences(kind):
    fit, row = (
        cj.GaussianClasses(kind, iris_prior()).fit(IRIS_X[:120], IRIS_Y[:120]),
        [[6, 3, 4.9, 1.7]],
    )
    joint = np.array([fit.update(row, [k]).log_evidence - fit.log_evidence for k in range(3)])
    assert_allclose(fit.predict_log_proba(row).iloc[0] + fit.log_density(row), joint, rtol=1e-10)
    by_scipy = [np.sum(fit.predictive(k).logpdf(row)) for k in range(3)]
    assert_allclose(by_scipy + np.log(np.array([51, 51, 21]) / 123), joint, rtol=1e-10)


@pytest.mark.parametrize("kind", KINDS)
def test_a_posterior_serves_as_the_next_prior(kind):
    first = cj.GaussianClasses(kind, iris_prior()).fit(IRIS_X[::2], IRIS_Y[::2])
    model = cj.GaussianClasses(kind, first.posterior.gaussians, alpha=first.posterior.shares.alpha)
    second, whole = model.fit(IRIS_X[1::2], IRIS_Y[1::2]), first.update(IRIS_X[1::2], IRIS_Y[1::2])
    assert first.log_evidence + second.log_evidence == pytest.approx(whole.log_evidence, rel=1e-10)


def test_scipy_draws_from_the_posterior_pass():
    fit = cj.GaussianClasses("shared", iris_prior()).fit(IRIS_X[::9], IRIS_Y[::9])
    law, rng = fit.posterior.gaussians, np.random.default_rng(0)
    sigma = stats.invwishart(float(law.nu), law.scale).rvs((4, 1000), rng)
    noise = np.matvec(np.linalg.cholesky(sigma)[:, :, None], rng.standard_normal((4, 1000, 3, 4)))
    draws = {"mu": law.mean + noise / np.sqrt(law.kappa)[:, None], "Sigma": sigma}
    assert cj.compare(draws, fit, names=list(draws), false_alarm=1e-4).verdict == "pass"


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, dict])
def test_names_are_kept_and_matched(frame):
    columns = dict(zip("wxyz", IRIS_X.T, strict=True))
    reversed_columns = frame(dict(reversed(columns.items())))
    fit = cj.GaussianClasses().fit(frame(columns), np.array(list("cab"))[IRIS_Y])
    assert fit.means.sel({"class": "c", "feature": "y"}) == pytest.approx(1.462, abs=0.01)
    assert_allclose(fit.predict_proba(reversed_columns), fit.predict_proba(IRIS_X))
    labels = fit.predict(IRIS_X)
    assert_allclose(
        fit.update(reversed_columns, labels).covariances, fit.update(IRIS_X, labels).covariances
    )


def test_a_labelled_prior_is_matched_by_name():
    X = pd.DataFrame(IRIS_X[:, :2], columns=["a", "b"])
    named = cj.NormalInverseWishart({"b": 3, "a": 5}, 1, 4, {"a": 2, "b": 7})
    plain = cj.NormalInverseWishart([5, 3], 1, 4, [2, 7])
    first, second = (cj.GaussianClasses(prior=p).fit(X, IRIS_Y) for p in (named, plain))
    assert first.log_evidence == pytest.approx(second.log_evidence, rel=1e-13)


def test_class_moments_approach_the_sample_moments():
    X, y = np.tile(IRIS_X, (2000, 1)), np.tile(IRIS_Y, 2000)
    fit = cj.GaussianClasses().fit(X, y)
    assert_allclose(fit.means[1], IRIS_X[50:100].mean(axis=0), rtol=1e-5)
    assert_allclose(fit.covariances[1], np.cov(IRIS_X[50:100].T, bias=True), rtol=1e-3)
    assert_allclose(fit.correlations[1], np.corrcoef(IRIS_X[50:100].T), rtol=1e-3)


def test_weights_count_rows():
    weights = np.arange(150) % 4
    weighted = cj.GaussianClasses().fit(IRIS_X, IRIS_Y, weights)
    repeated = cj.GaussianClasses().fit(IRIS_X.repeat(weights, axis=0), IRIS_Y.repeat(weights))
    assert weighted.log_evidence == pytest.approx(repeated.log_evidence, rel=1e-10)


def test_incomplete_rows_are_left_out_and_counted():
    X = pd.DataFrame(IRIS_X, columns=list("wxyz")).copy()
    X.iloc[:7, 1] = np.nan
    with pytest.warns(cj.DataWarning, match="7 rows"):
        fit = cj.GaussianClasses().fit(X, IRIS_Y)
    assert fit.dropped == 7
    assert fit.log_evidence == pytest.approx(
        cj.GaussianClasses().fit(X[7:], IRIS_Y[7:]).log_evidence
    )
    X.iloc[70:, 3] = np.nan
    with pytest.raises(ValueError, match=r"87 of 150 .* 'z' \(80\), 'x' \(7\)"):
        cj.GaussianClasses().fit(X, IRIS_Y)


def test_moments_that_do_not_exist_say_so():
    prior = cj.NormalInverseWishart([0, 0], 1, 1.5, 1)
    fit = cj.GaussianClasses(prior=prior).fit([[0, 1], [1, 2], [2, 2], [5, 5]], list("aaab"))
    with pytest.warns(cj.UndefinedWarning, match="mean of Sigma does not exist for 'b'"):
        mean = cj.estimate(fit, "mean")
    assert np.isnan(mean["Sigma"][1]).all() and np.isfinite(mean["Sigma"][0]).all()
    assert np.isfinite(cj.estimate(fit, "median")["Sigma"]).all()
    assert np.isfinite(cj.interval(fit)["Sigma"]).all()
    assert np.isinf(cj.expected_loss(fit, cj.losses.Squared(), 0, var_names="mu")["mu"][1]).all()


def test_simulated_rows_have_the_class_moments():
    fit = cj.GaussianClasses().fit(np.tile(IRIS_X[:120], (500, 1)), np.tile(IRIS_Y[:120], 500))
    X, y = fit.simulate(60_000)
    assert_allclose(np.bincount(y) / len(y), [5 / 12, 5 / 12, 2 / 12], atol=0.015)
    assert_allclose(X[y == 1].cov(), np.cov(IRIS_X[50:100].T, bias=True), atol=0.015)


@pytest.mark.parametrize(
    ("attempt", "cause"),
    [
        (lambda: cj.GaussianClasses("tied"), "'full', 'shared', 'diagonal'"),
        (lambda: cj.NormalInverseWishart([0, 0], 1, 1, 1), "must exceed 1"),
        (lambda: cj.NormalInverseWishart([0, 0], 1, 3, [[1, 2], [2, 1]]), "positive definite"),
        (lambda: cj.NormalInverseWishart([0, 0], 1, 3, [[1, 0], [0.5, 1]]), "not symmetric"),
        (
            lambda: cj.GaussianClasses(prior=iris_prior()).fit([[1, 2]], [0]),
            "4 features, but X has 2",
        ),
        (lambda: cj.GaussianClasses().fit([[1, np.inf]], [0]), "Row 0 is infinite in column 1"),
        (lambda: cj.GaussianClasses().fit({"a": [1, "x"]}, [0, 1]), "'a' holds 'x' in row 1"),
        (lambda: cj.GaussianClasses().fit(IRIS_X, IRIS_Y[1:]), "150 rows but y has 149"),
        (lambda: cj.GaussianClasses().fit(np.ones((2000, 1)), range(2000)), "an ID"),
        (
            lambda: cj.GaussianClasses().fit({"mass": [1, 2]}, [0, 1]).predict({"mas": [1]}),
            "Did you mean 'mas'",
        ),
        (lambda: cj.GaussianClasses().fit(IRIS_X, IRIS_Y).predict([[1e200] * 4]), "overflows"),
    ],
)
def test_mistakes_are_named(attempt, cause):
    with pytest.raises(ValueError, match=cause):
        attempt()


def test_shuffled_numbered_columns_are_refused_as_ambiguous():
    table = pd.DataFrame(IRIS_X)
    fit = cj.GaussianClasses().fit(table, IRIS_Y)
    with pytest.raises(ValueError, match="by label and by position"):
        fit.predict(table[[1, 0, 2, 3]])
    with pytest.raises(ValueError, match="by label and by position"):
        fit.update(table[[1, 0, 2, 3]], IRIS_Y)


@pytest.mark.parametrize("kind", KINDS)
def test_a_posterior_used_as_a_prior_matches_classes_by_name(kind, tmp_path):
    first = cj.GaussianClasses(kind, iris_prior()).fit(IRIS_X[::2], IRIS_Y[::2])
    later = IRIS_X[51::2], IRIS_Y[51::2]
    cj.save(cj.GaussianClasses(kind, first.posterior.gaussians).fit(*later), tmp_path / "fit.json")
    second = cj.load(tmp_path / "fit.json")
    assert_allclose(second.means, first.update(*later).means[1:])
    assert_allclose(second.covariances, first.update(*later).covariances[1:])
    with pytest.raises(ValueError, match="no value for the class 3"):
        second.model.fit(IRIS_X, IRIS_Y + 1)
