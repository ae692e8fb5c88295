"""Sampling in rounds. The two error rates are measured in benchmarks/verify.py."""

import numpy as np
import pymc as pm
import pytest
import xarray as xr
from scipy import optimize, stats

import conjugacy as cj
from conjugacy.inference.verdict import verify as module

FIT = cj.BetaBernoulli().fit(successes=437, trials=980)
SD = stats.beta(438, 544).std()


class Recorded:
    """Exact draws moved by some sds, which remembers what it was asked for."""

    def __init__(self, shift=0.0):
        self.shift, self.calls = shift, []

    def __call__(self, n, seed):
        self.calls.append((n, seed))
        return FIT.draw(n, seed=seed) + self.shift * SD


def verified(sampler, *args, **kwargs):
    return cj.verify(FIT, *args, sampler=sampler, progress=False, **kwargs)


def test_a_pass_has_the_power_that_was_asked_for():
    sampler = Recorded()
    result = verified(sampler)
    assert result.verdict == "pass" and result.false_alarm == 0.01
    assert result.detectable_shift < 0.05 / 1.15
    assert len({seed for _, seed in sampler.calls}) == len(sampler.calls) == 2
    assert "2 rounds" in str(result)


def test_a_pass_promises_a_shift_that_is_missed_under_once_in_100_runs():
    z = stats.zscore(np.random.default_rng(0).standard_normal((4, 1000)), axis=None)

    def verdict(error, shift):
        options = {"sampler": lambda draws, seed: {"x": z + error}, "max_draws": 1000}
        return cj.verify({"x": stats.norm()}, shift, progress=False, **options).verdict

    def least(holds):
        return optimize.bisect(lambda size: holds(size) - 0.5, 0.01, 0.5, xtol=1e-4)

    promised = least(lambda shift: verdict(0, shift) == "pass")
    failing_mean = least(lambda error: verdict(error, 1) == "fail")
    # The mean of independent draws is normal about the sampler's own.
    missed = stats.norm(promised, z.size**-0.5).cdf(failing_mean)
    # Far under 1%, verify would ask for draws that it does not need.
    assert 0.001 < missed < 0.01


def test_a_shift_that_one_run_misses_is_caught():
    results = [verified(Recorded(0.05), seed=seed) for seed in range(12)]
    assert {result.verdict for result in results} == {"fail"}
    assert sum(result.draws.size[1] > 1000 for result in results) > 6


def test_a_large_error_fails_in_the_first_round():
    sampler = Recorded(0.5)
    assert verified(sampler, shift=0.001).verdict == "fail"
    assert len(sampler.calls) == 1


def test_the_rounds_share_one_false_alarm_rate(monkeypatch):
    spent = []

    def verdict_on(draws, given, target, false_alarm, names):
        spent.append(false_alarm)
        return cj.compare(draws, given, false_alarm=false_alarm, names=names)

    monkeypatch.setattr(module, "verdict_on", verdict_on)
    result = verified(lambda draws, seed: FIT.draw(seed=seed), false_alarm=0.02, max_draws=10**9)
    assert len(spent) > 2 and sum(spent) <= 0.02 + 1e-12
    assert result.verdict == "inconclusive"


def test_too_few_draws_are_no_pass():
    sampler = Recorded()
    result = verified(sampler, max_draws=1500)
    assert result.verdict == "inconclusive" and "max_draws" in result.reasons[-1]
    assert [n for n, _ in sampler.calls] == [1000, 1500]


def test_a_divergence_in_any_round_prevents_a_pass():
    def sampler(draws, seed):
        diverging = np.zeros((4, draws), bool)
        diverging[0, 0] = draws == 1000
        statistics = xr.Dataset({"diverging": (("chain", "draw"), diverging)})
        return xr.DataTree.from_dict(
            {"posterior": FIT.draw(draws, seed=seed), "sample_stats": statistics}
        )

    result = verified(sampler)
    assert result.verdict == "inconclusive" and "earlier round" in result.reasons[-1]


def test_a_sampler_is_called_by_name_and_runs_repeat():
    first, second = verified(FIT.draw), verified(lambda seed, draws: FIT.draw(draws, seed=seed))
    np.testing.assert_array_equal(first.draws.values["theta"], second.draws.values["theta"])


def test_a_fit_is_sampled_by_default():
    assert cj.verify(FIT, 0.1, progress=False).verdict == "pass"


@pytest.mark.usefixtures("without_quadrature")
def test_a_model_with_no_closed_form_is_sampled_by_pymc():
    with pm.Model() as model:
        pm.Bernoulli("y", logit_p=pm.Normal("x"), observed=[1, 0, 1])
    result = cj.verify(model, 0.15, progress=False)
    assert (result.verdict, result.method, result.model) == ("pass", "conditional scores", model)


@pytest.mark.parametrize(
    ("given", "options", "message"),
    [
        (FIT, {"shift": 0}, "positive number of sds"),
        (FIT, {"false_alarm": 5}, "for 1%"),
        (FIT, {"sampler": lambda: None}, r"\(draws, seed\)"),
        (FIT, {"sampler": {"theta": [0.5]}}, "use compare"),
        ({"x": stats.norm()}, {}, "your own sampler"),
    ],
)
def test_bad_arguments(given, options, message):
    with pytest.raises(ValueError, match=message):
        cj.verify(given, **options)
