import mpmath as mp
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

import conjugacy as cj

mp.mp.dps = 50
COUNTS = [(0, 0), (3, 3), (437, 980), (3, 10**8), (3 * 10**8, 10**9), (10**10 - 2, 10**10)]


@pytest.mark.parametrize(("successes", "trials"), COUNTS)
@pytest.mark.parametrize(("alpha", "beta"), [(1, 1), (0.01, 0.5), (2e6, 3e7)])
def test_evidence_density_and_predictive_match_mpmath(alpha, beta, successes, trials):
    fit = cj.BetaBernoulli(alpha, beta).fit(successes=successes, trials=trials)
    a, b = mp.mpf(alpha) + successes, mp.mpf(beta) + trials - successes
    evidence = mp.log(mp.beta(a, b) / mp.beta(alpha, beta))
    assert fit.log_evidence == pytest.approx(float(evidence), rel=1e-10)
    x = float(a / (a + b))
    density = (a - 1) * mp.log(x) + (b - 1) * mp.log(1 - mp.mpf(x)) - mp.log(mp.beta(a, b))
    assert fit.posterior.log_density({"theta": x}) == pytest.approx(float(density), abs=1e-10)
    mass = mp.binomial(7, 2) * mp.beta(a + 2, b + 5) / mp.beta(a, b)
    assert fit.predictive(7).pmf(2) == pytest.approx(float(mass), rel=1e-10, abs=0)


def test_evidence_is_the_integral_of_prior_times_likelihood():
    fit = cj.BetaBernoulli(2, 3).fit([1, 0, 0, 1, 1])
    integral = mp.quad(lambda t: 12 * t * (1 - t) ** 2 * t**3 * (1 - t) ** 2, [0, 1])
    assert fit.log_evidence == pytest.approx(float(mp.log(integral)), rel=1e-12)


@pytest.mark.parametrize(
    "column", [list, np.array, pd.Series, pl.Series, lambda v: pd.Series(v, dtype="boolean")]
)
def test_flips_come_in_any_container(column):
    fit = cj.BetaBernoulli().fit(column([True, False, True]))
    assert (fit.successes, fit.trials) == (2, 3)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_groups_keep_their_names(frame):
    table = frame({"arm": ["b", "a", "b"], "won": [1, 0, 1]})
    mean = cj.estimate(cj.BetaBernoulli().fit(table["won"], table["arm"]), "mean")["theta"]
    assert mean.to_series().to_dict() == pytest.approx({"a": 1 / 3, "b": 3 / 4})


def test_counts_priors_and_updates_are_matched_by_name():
    model = cj.BetaBernoulli({"b": 5, "a": 1, "c": 2}, 1)
    fit = model.fit(successes={"a": 1, "b": 2}, trials=pd.Series({"b": 10, "a": 4}))
    fit = fit.update(successes={"a": 1}, trials={"a": 1})
    mean = cj.estimate(fit, "mean")["theta"].to_series().to_dict()
    assert mean == pytest.approx({"a": 3 / 7, "b": 7 / 16, "c": 2 / 3})


def test_a_group_with_no_trials_keeps_its_prior():
    fit = cj.BetaBernoulli(2, 5).fit(successes=[0, 3], trials=[0, 9])
    assert_allclose(cj.interval(fit)["theta"][0], stats.beta(2, 5).interval(0.95))
    with pytest.warns(cj.UndefinedWarning, match="no MLE for 0"):
        assert_allclose(cj.estimate(fit, "mle")["theta"], [np.nan, 1 / 3])


@pytest.mark.parametrize(
    ("bad", "shown"),
    [(5, "5 successes in 3"), (-1, "-1"), (np.nan, "nan"), (np.inf, "inf"), (0.5, "0.5")],
)
def test_a_bad_count_is_refused_with_its_group_and_value(bad, shown):
    with pytest.raises(ValueError, match=f"{shown}.* group 'B'"):
        cj.BetaBernoulli().fit(successes={"A": 1, "B": bad}, trials={"A": 3, "B": 3})


@pytest.mark.parametrize(
    ("attempt", "cause"),
    [
        (lambda: cj.BetaBernoulli(0, 1), "alpha is 0"),
        (lambda: cj.BetaBernoulli().fit([1, 2]), "position 1 holds 2"),
        (lambda: cj.BetaBernoulli().fit(successes=3), "both counts"),
        (lambda: cj.BetaBernoulli().fit(successes=[1, 2], trials=[3, 4, 5]), "3 values"),
        (lambda: cj.BetaBernoulli().fit([1]).update([1], ["a"]), "has groups"),
        (lambda: cj.BetaBernoulli.from_mean(5, 100), "0.05"),
        (lambda: cj.BetaBernoulli().fit([1]).merge(cj.BetaBernoulli(2).fit([1])), "same model"),
    ],
)
def test_mistakes_are_named(attempt, cause):
    with pytest.raises(ValueError, match=cause):
        attempt()


def test_a_missing_flip_is_not_a_failure():
    with pytest.warns(cj.DataWarning, match="1 row") as caught:
        fit = cj.BetaBernoulli().fit([1, 0, np.nan])
    assert (fit.successes, fit.trials, fit.dropped) == (1, 2, 1)
    assert caught[0].filename == __file__


def test_a_fit_does_not_follow_later_edits_of_its_input():
    successes = np.array([1.0, 2.0])
    fit = cj.BetaBernoulli().fit(successes=successes, trials=5)
    successes[0] = 4
    assert fit.successes.tolist() == [1, 2]


def test_simulated_flips_follow_the_predictive():
    fit = cj.BetaBernoulli().fit(successes=3, trials=4)
    heads = np.bincount([fit.simulate(5, seed).sum() for seed in range(3000)], minlength=6)
    assert stats.chisquare(heads, 3000 * stats.betabinom(5, 4, 2).pmf(range(6))).pvalue > 1e-4


@given(st.lists(st.tuples(st.booleans(), st.sampled_from("abc")), min_size=2), st.randoms())
def test_row_order_and_batches_do_not_matter(rows, random):
    whole = cj.BetaBernoulli().fit(*zip(*rows, strict=True))
    random.shuffle(rows)
    cut = random.randrange(1, len(rows))
    first, second = (zip(*part, strict=True) for part in (rows[:cut], rows[cut:]))
    assert cj.estimate(cj.BetaBernoulli().fit(*first).update(*second)).equals(cj.estimate(whole))


def test_a_sorted_series_is_matched_to_a_default_index_by_label_and_to_a_list_by_position():
    won, tried = pd.Series([9, 1, 5]).sort_values(), pd.Series([10, 100, 50])
    for trials in (tried, [100, 50, 10]):
        fit = cj.BetaBernoulli().fit(successes=won, trials=trials)
        assert_allclose(cj.estimate(fit, "mle")["theta"].sel(group=[0, 1, 2]), [0.9, 0.01, 0.1])


@pytest.mark.parametrize(
    ("index", "names"),
    [
        (pd.to_datetime(["2026-01-01", "2026-01-02"]), ["2026-01-01", "2026-01-02"]),
        (pd.MultiIndex.from_tuples([("a", "x"), ("b", "y")]), [("a", "x"), ("b", "y")]),
    ],
)
def test_groups_are_found_as_pandas_spells_them(index, names):
    fit = cj.BetaBernoulli().fit(successes=pd.Series([7, 2], index), trials=8)
    assert cj.contrast(fit, *names)["difference"].item() == pytest.approx(0.5)


def test_a_reversed_series_is_matched_by_label_though_pandas_keeps_its_index_a_range():
    fit = cj.BetaBernoulli().fit(successes=pd.Series([9, 1])[::-1], trials=pd.Series([10, 100]))
    assert_allclose(cj.estimate(fit, "mle")["theta"].sel(group=[0, 1]), [0.9, 0.01])
