"""Predictives and marginals at extreme counts, exposures and sizes, against mpmath."""

import pickle

import mpmath as mp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import conjugacy as cj


@pytest.fixture(autouse=True)
def many_digits():
    with mp.workdps(120):
        yield


def close(found, expected, tolerance=1e-9):
    assert_allclose(found, np.array(expected, dtype=float), rtol=tolerance)


def negative_binomial(a, b, t):
    a, b, t = map(mp.mpf, (a, b, t))
    return lambda k: mp.binomial(a + k - 1, k) * (b / (b + t)) ** a * (t / (b + t)) ** k


def beta_binomial(n, a, b):
    n, a, b = map(mp.mpf, (n, a, b))
    return lambda k: mp.binomial(n, k) * mp.beta(a + k, b + n - k) / mp.beta(a, b)


def agrees_by_summing(found, mass, counts):
    for k in counts:
        below = mp.fsum(mass(i) for i in range(k + 1))
        exact = {"pmf": mass(k), "cdf": below, "sf": 1 - below}
        for name, value in exact.items():
            close(getattr(found, name)(k), value)
            close(getattr(found, f"log{name}")(k), mp.log(value))
        quantile, tail = (found.ppf, below) if below < 0.5 else (found.isf, 1 - below)
        beside = quantile([float(tail) * (1 - 1e-7), float(tail) * (1 + 1e-7)])
        assert sorted(beside) == [k, k + 1]


def test_one_event_after_a_vast_exposure():
    close(cj.GammaPoisson().fit(events=5, exposure=1e15).predictive(1).sf(0), 5.5e-15, 1e-13)


@pytest.mark.parametrize(
    ("events", "exposure", "future"),
    [(5, 1e15, 1), (0, 1e20, 1), (1e15, 1e16, 1), (1e12, 1e12, 30), (5, 1e-15, 1), (40, 7, 3)],
)
def test_future_events(events, exposure, future):
    found = cj.GammaPoisson().fit(events=events, exposure=exposure).predictive(future)
    a, odds = events + 0.5, future / exposure
    agrees_by_summing(found, negative_binomial(a, exposure, future), [0, 1, 3])
    close(found.stats(), [a * odds, a * odds * (1 + odds)])
    assert found.rvs(4000, random_state=0).mean() == pytest.approx(a * odds, abs=found.std() / 10)


@pytest.mark.parametrize(
    ("successes", "trials", "future"),
    [
        (5, 1e15, 4),
        (5, 1e15, 1e6),
        (5, 1e15, 1e15),
        (0, 3, 1e12),
        (3, 10, 50_000),
        (4e11, 1e12, 40),
    ],
)
def test_future_successes(successes, trials, future):
    found = cj.BetaBernoulli().fit(successes=successes, trials=trials).predictive(future)
    agrees_by_summing(found, beta_binomial(future, successes + 1, trials - successes + 1), [0, 3])


@pytest.mark.parametrize("future", [10, 10**6, 10**12])
def test_future_failures_mirror_future_successes(future):
    rare, usual = (
        cj.BetaBernoulli().fit(successes=count, trials=10**15).predictive(future)
        for count in (5, 10**15 - 5)
    )
    close(usual.cdf(future - 1), rare.sf(0))
    close(usual.logpmf([future, future - 2]), rare.logpmf([0, 2]))
    close(usual.var(), rare.var())
    assert usual.ppf(1e-20) == future - rare.isf(1e-20)


@pytest.mark.parametrize("size", [1e6, 1e10, 1e15])
@pytest.mark.parametrize("family", ["events", "successes"])
def test_large_counts_after_large_counts(family, size):
    if family == "events":
        found = cj.GammaPoisson(1, 0).fit(events=size, exposure=3).predictive(2)
        mass = negative_binomial(size + 1, 3, 2)
    else:
        found = cj.BetaBernoulli().fit(successes=size, trials=3 * size).predictive(size)
        mass = beta_binomial(size, size + 1, 2 * size + 1)
    k, sd = found.isf(1e-9), found.std()
    close(found.pmf(k), mass(int(k)), 1e-6)
    # The midpoint rule, read backwards: a sum of masses is this integral, within 1e-5.
    close(
        found.sf(k),
        mp.quad(mass, k + 0.5 + sd * np.arange(5), method="gauss-legendre", maxdegree=2),
        1e-5,
    )
    assert found.sf(k) <= 1e-9 < found.sf(k - 1)


def test_predictives_are_still_scipys_at_ordinary_sizes():
    counts = cj.GammaPoisson().fit(events=[4, 90], exposure=[2, 7])
    rates = cj.BetaBernoulli().fit(successes=[0, 30], trials=[0, 70])
    pairs = [
        (counts.predictive([3, 0]), stats.nbinom),
        (rates.predictive(9), stats.betabinom),
        (rates.predictive(0), stats.betabinom),
    ]
    k, q = np.array([[-1], [0], [2.5], [9], [np.inf]]), np.array([[0], [0.03], [0.77], [1]])
    for ours, kind in pairs:
        ours, theirs = pickle.loads(pickle.dumps(ours)), kind(*ours.args)
        for name, at in {"pmf": k[:-1], "cdf": k, "sf": k, "ppf": q, "isf": q}.items():
            assert_allclose(getattr(ours, name)(at), getattr(theirs, name)(at), atol=1e-14)
    one = cj.GammaPoisson().fit(events=4, exposure=2)
    for ours, theirs in [
        (one.predictive(3), stats.nbinom(4.5, 0.4)),
        (one.predictive_wait(), stats.lomax(4.5, scale=2)),
        (cj.BetaBernoulli().fit([1, 0, 0]).predictive(7), stats.betabinom(7, 2, 3)),
    ]:
        close(ours.stats("mvsk"), theirs.stats("mvsk"))
        close([ours.entropy(), ours.expect()], [theirs.entropy(), theirs.mean()], 1e-7)
    assert cj.BetaBernoulli().fit(successes=0, trials=0).predictive(9).ppf(0.3) == 2


def test_a_wait_after_many_events():
    found = cj.GammaPoisson(1, 0).fit(events=1e15, exposure=1e15).predictive_wait()
    close([found.mean(), found.var(), found.pdf(2), found.isf(0.1)], [1, 1, np.exp(-2), np.log(10)])


@pytest.mark.parametrize("counts", [(3, 0, 0), (2, 1, 0), (10**12 - 7, 4, 3)])
def test_future_shares_when_one_is_nearly_all(counts):
    found = cj.DirichletMultinomial().fit(counts=[1e15, 4, 9]).predictive(sum(counts))
    alpha, n = [mp.mpf(a) for a in (1e15 + 1, 5, 10)], sum(counts)
    terms = (mp.rf(a, k) / mp.factorial(k) for a, k in zip(alpha, counts, strict=True))
    close(found.logpmf(counts), mp.log(mp.fprod(terms) * mp.factorial(n) / mp.rf(sum(alpha), n)))
    close(found.cov()[0, 0], found.cov()[1:, 1:].sum())


def test_the_next_amount_when_none_is_zero():
    fit = cj.DeltaLogNormal().fit([5.0, 9, 7, 6])
    for _ in range(45):
        fit = fit.model.from_statistics(fit.statistics + fit.statistics)
    found = fit.predictive()
    close(found.cdf(0), 1 / (4 * 2**45 + 2))
    close(found.cdf(found.ppf(1e-14)), 1e-14)


@pytest.mark.parametrize(("a", "b"), [(1e8, 1e8), (1e12, 1e12), (1e15, 1e15), (1e9, 1e15)])
@pytest.mark.parametrize("tail", [0.3, 1e-30])
def test_a_rate_after_vast_counts(a, b, tail):
    rate = cj.BetaBernoulli().fit(successes=a - 1, trials=a + b - 2).posterior.marginal
    sd, a, b = np.sqrt(a * b / (a + b) ** 3), mp.mpf(a), mp.mpf(b)
    constant = mp.log(mp.beta(a, b))

    def density(x):
        return mp.exp((a - 1) * mp.log(x) + (b - 1) * mp.log1p(-x) - constant)

    for quantile, beyond, sign in ((rate.ppf, rate.cdf, -1), (rate.isf, rate.sf, 1)):
        x = float(quantile(tail))
        edges = x + sign * sd * np.array([0, 0.3, 1, 2, 4, 8])
        mass = abs(mp.quad(density, edges, method="gauss-legendre", maxdegree=3))
        close([beyond(x), tail], [mass, mass], 1e-6)
    assert rate.ppf([0, 1]).tolist() == rate.cdf([0, 1]).tolist() == [0, 1]
