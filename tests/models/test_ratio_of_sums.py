import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from examples import assert_passes
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import integrate, optimize, stats

import conjugacy as cj
from conjugacy.core import quantiles
from conjugacy.core.units import UnitSums

pytestmark = pytest.mark.filterwarnings("ignore::conjugacy.DataWarning")


def pairs(seed=0, units=12, rate=0.3):
    rng = np.random.default_rng(seed)
    views = rng.integers(1, 30, units)
    return rng.binomial(views, rng.beta(2, 2 / rate - 2, units)), views


def two_groups(units=25):
    (s, d), (t, e) = pairs(1, units), pairs(2, units, 0.4)
    return np.append(s, t), np.append(d, e), np.repeat(["a", "b"], units)


def ends(fit, prob=0.95):
    return cj.interval(fit.metric(), prob)["ratio"].to_numpy()


@pytest.mark.parametrize("seed", range(4))
def test_the_interval_holds_the_ratios_that_a_t_test_does_not_reject(seed):
    s, d = pairs(seed)
    observed = s.sum() / d.sum()

    def excess(r):
        return stats.ttest_1samp(s - r * d, 0).pvalue - 0.05

    wanted = [optimize.brentq(excess, observed, end, xtol=1e-14) for end in (-5, 5)]
    metric = cj.RatioOfSums().fit(s, d).metric()
    assert_allclose(cj.interval(metric)["ratio"], wanted, rtol=1e-9)
    assert_allclose(metric.marginal.cdf(np.array(wanted)[:, None]).ravel(), [0.025, 0.975])
    assert_allclose(
        integrate.quad(lambda r: np.exp(metric.marginal.logpdf(r))[0], *wanted)[0], 0.95
    )


def test_rankings_and_contrasts_are_those_of_the_ratio_of_the_drawn_means():
    fit = cj.RatioOfSums().fit(*two_groups())
    mu = fit.draw(100_000)["mu"].to_numpy().reshape(-1, 2, 2)
    a, b = (mu[..., 0] / mu[..., 1]).T
    ranking, pair = cj.rank_groups(fit), cj.contrast(fit, "b", "a")
    assert_allclose(ranking["p_best"][1], (b > a).mean(), atol=0.003)
    assert_allclose(ranking["mean"], [a.mean(), b.mean()], atol=4e-4)
    assert_allclose(ranking["expected_loss"], (np.maximum(a, b) - [a, b]).mean(axis=1), atol=5e-4)
    assert_allclose(pair["difference_interval"], np.quantile(b - a, [0.025, 0.975]), atol=0.002)
    assert_allclose(pair["lift_interval"], np.quantile(b / a - 1, [0.025, 0.975]), rtol=0.02)


@pytest.mark.parametrize("size", [1, 4, 0.1])
def test_with_equal_denominators_it_is_students_interval_and_a_sampler_agrees(size):
    s = np.random.default_rng(0).gamma(2, size=15)
    fit = cj.RatioOfSums().fit(s, size)
    assert_allclose(ends(fit), stats.ttest_1samp(s / size, 0).confidence_interval(), rtol=1e-10)
    assert_passes(cj.sample(fit, progress=False), fit)


def test_an_offset_costs_no_digits():
    s, d = pairs()
    plain, far = (ends(cj.RatioOfSums().fit(s + offset * d, d)) for offset in (0, 1e9))
    assert_allclose(far - 1e9, plain, atol=1e-5)


def test_a_denominator_that_may_be_zero_is_said_and_bounds_nothing():
    s, d = [3, 1, 4, 1, 5, 2, 7, 1, 8, 2], [1, -2, 3, -1, 0.5, 5, 6, 4, 5, 6]
    with pytest.warns(cj.DataWarning, match="denominator for 'a' may be 0"):
        fit = cj.RatioOfSums().fit(s, d, np.repeat(["a", "b"], 5))
    assert ends(fit)[0].tolist() == [-np.inf, np.inf] and np.isfinite(ends(fit)[1]).all()
    assert np.isinf(cj.contrast(fit, "a", "b")["difference_interval"]).all()
    assert cj.recommend(fit, 1e6).choice is None
    with pytest.raises(ValueError, match="do not sum to 0"):
        cj.RatioOfSums().fit([1, 2, 4], [1, -1, 0])


def test_a_group_with_no_success_is_not_taken_to_be_certain():
    clicks = np.append(np.zeros(200), np.arange(200) < 2)
    fit = cj.RatioOfSums().fit(clicks, 1, np.repeat(["a", "b"], 200))
    fisher = stats.fisher_exact([[0, 200], [2, 198]], "less").pvalue
    assert fisher / 3 < cj.contrast(fit, "a", "b")["p_greater"] < 2 * fisher
    assert "all have the same value" in fit.cautions()[0]


def visits(rows=3000, users=150):
    rng = np.random.default_rng(0)
    user = rng.integers(users, size=rows)
    table = pd.DataFrame({"user": user, "arm": np.array(["a", "b"])[user % 2]})
    table["views"] = rng.integers(1, 9, rows)
    table["clicks"] = rng.binomial(table["views"], rng.beta(2, 5, users)[user]).astype(float)
    table.loc[::97, "clicks"] = np.nan
    return table


@pytest.mark.parametrize(
    "spelled", [lambda u: u, lambda u: u * 10**15, lambda u: u - 70.0, "u{}".format], ids=range(4)
)
@pytest.mark.parametrize("partitions", [0, 7])
def test_the_rows_of_a_unit_are_summed_wherever_they_lie(spelled, partitions):
    table = visits().assign(user=lambda t: t["user"].map(spelled))
    sums = table.dropna().groupby(["user", "arm"], as_index=False).sum()
    rows = dd.from_pandas(table, partitions) if partitions else table
    fit = cj.RatioOfSums().fit(rows["clicks"], rows["views"], rows["arm"], unit=rows["user"])
    assert_allclose(
        ends(fit), ends(cj.RatioOfSums().fit(sums["clicks"], sums["views"], sums["arm"]))
    )
    assert fit.dropped == 31 and fit.sizes.sum() == 150


def test_bad_units_are_refused_or_counted():
    with pytest.raises(ValueError, match="unit has 2"):
        cj.RatioOfSums().fit([1, 2, 3], unit=["u", "v"])
    with pytest.raises(ValueError, match="at least two units"):
        cj.RatioOfSums().fit([1, 2, 3], unit=["u", "u", "u"])
    assert cj.RatioOfSums().fit([1, 2, 4, 9], unit=["u", "v", "u", None]).dropped == 1
    fit = cj.RatioOfSums().fit([1, 2, 3, 5, 8], groups=list("aabbb"), unit=list("uvvwx"))
    assert "1 unit has rows in several groups, such as 'v'" in fit.cautions()[-1]


ROW = st.tuples(st.integers(-5, 40), st.sampled_from("abc"), st.integers(-9, 9))


@given(st.lists(st.lists(ROW, min_size=1, max_size=12), min_size=1, max_size=8))
def test_batches_of_units_add_up_as_a_group_by_does(batches):
    total = None
    for batch in batches:
        ids, groups, values = map(np.array, zip(*batch, strict=True))
        labels = pd.Categorical(groups)
        part = UnitSums.of(ids, {"y": values * 1.0}, labels.codes, labels.categories)
        total = part if total is None else total + part
    cells, rows = total.cells, pd.DataFrame([row for batch in batches for row in batch])
    found = dict(
        zip(zip(cells.ids, cells.groups[cells.codes], strict=True), cells.sums["y"], strict=True)
    )
    assert found == rows.groupby([0, 1])[2].sum().to_dict()
    assert set(cells.shared) == {unit for unit, own in rows.groupby(0)[1] if own.nunique() > 1}


def test_what_is_held_does_not_grow_with_the_rows():
    rng, sizes = np.random.default_rng(0), []
    total = UnitSums.of(np.arange(500), {"y": np.ones(500)})
    for _ in range(200):
        total += UnitSums.of(rng.integers(500, size=300), {"y": np.ones(300)})
        sizes.append(len(pickle.dumps(total)))
    assert max(sizes[100:]) <= 1.1 * max(sizes[:10]) and total.cells.rows.sum() == 60_500


@pytest.mark.parametrize("level", [0.5, 0.99, 0.999, 1])
def test_a_quantile_of_batches_is_exact_in_bounded_memory(level, monkeypatch):
    monkeypatch.setattr(quantiles, "_MOST_BINS", 300)
    rng = np.random.default_rng(0)
    values = np.concatenate([rng.standard_cauchy(9000), np.zeros(2000), [np.nan, -0.0]])
    batches = np.array_split(rng.permutation(values), 7)

    def over_batches(count):
        total = sum(map(count, batches[1:]), count(batches[0]))
        assert len(total.keys) <= 300
        return total

    found = quantiles.quantile(level, over_batches(quantiles.Histogram.of), over_batches)
    assert found == pytest.approx(np.nanquantile(values, level), rel=1e-14)


def test_after_no_success_the_interval_reaches_the_exact_limit():
    successes = np.r_[np.zeros(100), np.arange(2000) < 50]
    fit = cj.RatioOfSums().fit(successes, np.ones(2100), np.repeat(["none", "some"], [100, 2000]))
    upper = cj.interval(fit.metric())["ratio"].sel(group="none").values[1]
    assert upper == pytest.approx(stats.binomtest(0, 100).proportion_ci().high, rel=0.05)
