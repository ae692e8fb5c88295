import itertools

import mpmath as mp
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import conjugacy as cj

mp.mp.dps = 50


@pytest.mark.parametrize("counts", [[12, 7, 1, 0, 0], [10**10, 3, 0, 5 * 10**9, 1]])
@pytest.mark.parametrize("alpha", [0.01, 1, 1e7])
def test_evidence_matches_mpmath(alpha, counts):
    rising = mp.fprod(mp.rf(alpha, n) for n in counts) / mp.rf(5 * mp.mpf(alpha), sum(counts))
    fit = cj.DirichletMultinomial(alpha).fit(counts=counts)
    assert fit.log_evidence == pytest.approx(float(mp.log(rising)), rel=1e-10)


def test_density_and_predictive_match_scipy():
    fit = cj.DirichletMultinomial([0.5, 2, 1]).fit(counts=[3, 0, 4])
    alpha, point = [3.5, 2, 5], [0.2, 0.3, 0.5]
    assert fit.posterior.log_density({"theta": point}) == pytest.approx(
        stats.dirichlet(alpha).logpdf(point)
    )
    outcomes = [c for c in itertools.product(range(5), repeat=3) if sum(c) == 4]
    ours, theirs = fit.predictive(4), stats.dirichlet_multinomial(alpha, 4)
    assert_allclose(ours.pmf(outcomes), theirs.pmf(outcomes), rtol=1e-10)
    assert_allclose(ours.cov(), theirs.cov(), rtol=1e-10)


def test_categories_of_the_prior_and_of_updates_are_kept_by_name():
    fit = cj.DirichletMultinomial({"c": 3, "a": 1}).fit(["a", "a"])
    with pytest.warns(cj.DataWarning, match="'b', so 1 is used"):
        fit = fit.update(counts={"b": 2, "a": 1})
    mean = cj.estimate(fit)["theta"].to_series().to_dict()
    assert mean == pytest.approx({"a": 0.4, "b": 0.3, "c": 0.3})


def test_a_declared_category_that_nobody_chose_is_kept():
    answers = pd.Categorical(["yes", "yes"], categories=["yes", "no"])
    assert cj.DirichletMultinomial().fit(answers).counts.tolist() == [2, 0]


def test_missing_labels_are_counted():
    with pytest.warns(cj.DataWarning, match="1 row"):
        fit = cj.DirichletMultinomial().fit(pl.Series(["b", None, "a"]))
    assert (fit.categories.tolist(), fit.dropped) == (["a", "b"], 1)


def test_tiny_alphas_give_valid_draws():
    draws = cj.DirichletMultinomial(1e-4).fit(counts=[0, 0, 0]).draw()["theta"]
    assert_allclose(draws.sum("category"), 1)


def test_simulated_labels_follow_the_predictive():
    fit = cj.DirichletMultinomial().fit(counts={"a": 5, "b": 1, "c": 0})
    _, counts = np.unique([fit.simulate(1, seed) for seed in range(2700)], return_counts=True)
    assert stats.chisquare(counts, [1800, 600, 300]).pvalue > 1e-4
