"""The parameter at fault, and the usual causes, on the output of real samplers."""

import numpy as np
import nutpie
import pymc as pm
import pytest
from examples import RARE, assert_passes
from multilevel import schools
from scipy import signal, special, stats

import conjugacy as cj
from conjugacy.inference.graphs.model_density import ModelDensity

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

CENTRED = schools()
RNG = np.random.default_rng(0)
LENGTHS = np.concatenate([RNG.normal(2, 0.3, 30), RNG.normal(4, 0.3, 30)])


@pytest.fixture(scope="module")
def exact():
    return cj.solve(CENTRED, integrate=True)


def sampled(model, starts=None, seed=0, **settings):
    """With `starts`, one chain from each."""
    if starts is None:
        return nutpie.sample(
            nutpie.compile_pymc_model(model), chains=4, seed=seed, progress_bar=False, **settings
        )
    return pm.sample(
        model=model,
        initvals=starts,
        chains=len(starts),
        cores=1,
        random_seed=seed,
        nuts_sampler="pymc",
        init="adapt_diag",
        quiet=True,
        **settings,
    )


def causes(result):
    return [diagnosis.cause for diagnosis in result.diagnoses]


def test_nuts_in_the_funnel_fails_with_the_part_of_tau_that_it_missed(exact):
    compiled, bad = nutpie.compile_pymc_model(CENTRED), []
    for seed in range(8):
        draws = nutpie.sample(compiled, chains=4, seed=seed, progress_bar=False)
        result, least = cj.compare(draws, CENTRED), draws.posterior["tau"].min().item()
        assert not result and causes(result)[0] == "funnel" and "non-centred" in str(result)
        if (missed := cj.probability(exact, below=least, var_names="tau")["tau"].item()) > 0.05:
            bad.append((result, missed))
    failed = [(result, missed) for result, missed in bad if result.verdict == "fail"]
    assert len(failed) >= len(bad) / 2 > 0
    for result, missed in failed:
        first = result.findings[0]
        assert (first.parameter, first.size) == ("tau", pytest.approx(missed, abs=1e-5))
        assert result.explanation[0].startswith("tau is missing the lowest")
        assert "integrated over tau" in str(result)


def test_the_remedy_passes_with_no_diagnosis():
    model = schools(centred=False)
    result = cj.verify(model, 0.2, target_accept=0.99, tune=1500, false_alarm=1e-4, progress=False)
    assert result.verdict == "pass" and not result.diagnoses
    assert (
        result.draws.sample_stats[
            "acceptance_rate"
            if "acceptance_rate" in result.draws.sample_stats
            else "mean_tree_accept"
        ].mean()
        > 0.97
    )


@pytest.mark.parametrize("correlation", [0.9, 0.98, 0.995])
def test_slow_chains_that_are_right_do_not_fail_for_a_gap(correlation):
    rng, failures = np.random.default_rng(0), 0
    for _ in range(100):
        noise = rng.normal(size=(4, 2000)) * np.sqrt(1 - correlation**2)
        draws = signal.lfilter([1], [1, -correlation], noise)[:, 1500:]
        failures += cj.compare({"x": draws}, {"x": stats.norm()}).verdict == "fail"
    assert stats.binomtest(failures, 100, 0.01, "greater").pvalue > 0.01


def test_interleaved_chains_do_not_pass_for_many_trips():
    chains = 0.2 * np.random.default_rng(0).normal(size=(4, 1000)) + [[-0.8], [0.9], [-0.4], [1]]
    assert cj.compare({"x": chains.T.reshape(1, -1)}, {"x": stats.norm()}).verdict == "inconclusive"


@pytest.mark.parametrize("by_quadrature", [True, False])
@pytest.mark.parametrize(
    ("name", "change", "parameter", "problem", "size"),
    [
        ("mu", lambda mu: mu + 0.5 * mu.std(), "mu", "too high", 0.5),
        ("mu", lambda mu: 0.7 * mu + 0.3 * mu.mean(), "mu", "too narrow", 0.7),
        ("tau", lambda tau: tau * np.exp(-0.4 * np.log(tau).std()), "tau", "too low", -0.4),
        ("theta", lambda t: t - 0.5 * t[..., 2].std() * np.eye(8)[2], "theta[C]", "too low", -0.5),
    ],
)
def test_the_parameter_that_was_moved_comes_first(
    exact, by_quadrature, name, change, parameter, problem, size
):
    draws = {each: values.to_numpy() for each, values in exact.draw().items()}
    result = cj.compare(
        draws | {name: change(draws[name])}, exact if by_quadrature else ModelDensity(CENTRED)
    )
    first = result.findings[0]
    assert (first.parameter, first.problem) == (parameter, problem)
    assert first.size == pytest.approx(size, abs=0.1)
    assert "funnel" not in causes(result)


def test_parameters_that_explain_it_equally_are_named_together():
    covariance = np.array([[1, 0.995], [0.995, 1]])
    with pm.Model(coords={"term": ["a", "b"]}) as model:
        pm.MvNormal("x", np.zeros(2), covariance, dims="term")
    draws = {"x": np.random.default_rng(0).multivariate_normal([0.05, 0], covariance, (4, 1000))}
    for target in (model, ModelDensity(model)):
        message = cj.compare(draws, target).findings[0].message
        assert "x[a]" in message and "x[b]" in message and "about as well" in message


def test_a_stuck_chain_is_named():
    with pm.Model() as model:
        pm.Normal("x", shape=2)
        runs = [
            pm.sample(
                1000,
                tune=0,
                chains=1,
                step=pm.Metropolis(scaling=scaling, tune=False),
                random_seed=seed,
                quiet=True,
            )
            for seed, scaling in enumerate([2.0, 2.0, 2.0, 1e-3, 500.0])
        ]
    chains = np.concatenate([run.posterior["x"] for run in runs])
    for last in (3, 4):
        result = cj.compare({"x": chains[[0, 1, last, 2]]}, model)
        assert causes(result) == ["stuck chain"] and "Chain 2 is stuck" in str(result)
    assert not cj.compare({"x": chains[:3]}, model).diagnoses


@pytest.fixture(scope="module")
def two_roots():
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("root", 0.5, 2) ** 2, 0.3, observed=[3.8, 4.2, 4.1])
    return model, sampled(model, [{"root": x} for x in (2.0, 2.0, -2.0)], tune=300)


def test_chains_in_different_modes(two_roots):
    model, draws = two_roots
    for target in (model, ModelDensity(model)):
        result = cj.compare(draws, target)
        assert causes(result) == ["separate modes"] and "sample_smc" in str(result)


def test_a_mode_that_no_chain_found(two_roots):
    model, draws = two_roots
    result = cj.compare(draws.posterior.to_dataset().isel(chain=[0, 1]), model)
    assert (result.verdict, causes(result)) == ("fail", ["missed mode"])
    # The two roots differ only in their prior.
    assert result.findings[0].size == pytest.approx(special.expit(-0.5), abs=0.01)


def test_switched_labels():
    with pm.Model() as model:
        pm.NormalMixture("y", [0.5, 0.5], pm.Normal("mu", 3, 2, shape=2), 0.3, observed=LENGTHS)
    draws = sampled(model, [{"mu": np.array(x)} for x in ([2.0, 4], [2.0, 4], [4.0, 2])], tune=300)
    for target in (model, ModelDensity(model)):
        result = cj.compare(draws, target)
        assert causes(result) == ["switched labels"] and "ordered" in str(result)
    one_order = cj.compare(draws.posterior.to_dataset().isel(chain=[0, 1]), model)
    assert causes(one_order) == ["switched labels"] and "one order" in str(one_order)


def scale_model(by_hand=False):
    with pm.Model() as model:
        if by_hand:
            sigma = pm.Deterministic("sigma", pm.math.exp(pm.Flat("log_sigma")))
            pm.Potential("prior", pm.logp(pm.HalfNormal.dist(2), sigma))
        else:
            sigma = pm.HalfNormal("sigma", 2)
        pm.Normal("y", pm.Normal("mu", 0, 5), sigma, observed=LENGTHS[26:34])
    return model


def test_a_missing_jacobian():
    model, draws = scale_model(), sampled(scale_model(by_hand=True), target_accept=0.95)
    for target in (model, ModelDensity(model)):
        result = cj.compare(draws, target)
        assert (result.findings[0].parameter, causes(result)) == ("sigma", ["missing Jacobian"])
    right = cj.solve(model, integrate=True).draw()
    assert not cj.compare(right.assign(sigma=0.8 * right["sigma"]), model).diagnoses


def test_a_variational_fit_that_is_too_narrow():
    x = np.linspace(1, 3, 20)
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("a", 0, 3) + pm.Normal("b", 0, 3) * x, 1, observed=x)
        fitted = pm.fit(
            8000, random_seed=0, progressbar=False, obj_optimizer=pm.adam(learning_rate=0.005)
        )
    draws = fitted.sample(4000, random_seed=0)
    ratio = (
        draws.posterior["a"].std().item() / cj.solve(model).posterior.variance().values["a"] ** 0.5
    )
    for target in (model, ModelDensity(model)):
        result = cj.compare(draws, target)
        narrow = next(
            f for f in result.findings if f.parameter == "a" and f.problem == "too narrow"
        )
        assert causes(result) == ["narrow fit"] and result.findings[0].problem == "too narrow"
        assert narrow.size == pytest.approx(ratio, abs=0.02)


def test_right_draws_that_are_too_few_get_no_diagnosis():
    exact = cj.solve(schools(centred=False), integrate=True)
    for seed in range(10):
        result = cj.compare(exact.draw(60, seed=seed), exact, false_alarm=RARE)
        assert result.verdict == "inconclusive" and not result.diagnoses


def test_draws_need_not_hold_the_deterministics_and_those_that_they_hold_are_judged():
    exact = cj.solve(schools(centred=False), integrate=True)
    draws = exact.draw()
    assert not assert_passes(draws.drop_vars("theta"), exact).unchecked
    wrong = cj.compare(draws.assign(theta=draws["theta"] + 2), exact)
    assert wrong.findings[0].parameter.startswith("theta[")
    assert_passes(draws.drop_vars("theta_z"), exact.to_pymc())
    assert assert_passes(draws, exact, names=["tau"]).tested == 1
    assert assert_passes(draws, exact).tested == 10
    for names, count in ((["theta"], 8), (["tau", "theta"], 9)):
        result = assert_passes(draws, exact, names=names)
        assert result.tested == count and "one by one" in str(result)
        assert "jointly" not in str(result)


@pytest.mark.parametrize(
    ("shift", "ratio", "problem"), [(1, 1, "too high"), (3, 1, "too high"), (0, 0.4, "too narrow")]
)
def test_a_skewed_parameter_that_is_only_moved_has_one_finding(shift, ratio, problem):
    fit = cj.solve(schools(centred=False), integrate=True)
    draws = fit.draw().drop_vars("theta")
    tau = draws["tau"]
    moved = tau.mean() + shift * tau.std() + ratio * (tau - tau.mean())
    (finding,) = cj.compare(draws.assign(tau=moved), fit).findings
    assert (finding.parameter, finding.problem) == ("tau", problem)
    assert finding.size == pytest.approx(shift or ratio, rel=0.1)


def test_a_wrong_dependence_beside_a_wrong_marginal_is_kept():
    fit = cj.solve(schools(centred=False), integrate=True)
    draws = fit.draw().drop_vars("theta")
    apart = (draws["tau"] + 3).roll(draw=1)
    first, *rest = cj.compare(draws.assign(tau=apart), fit).findings
    assert first.problem == "too high" and "wrong dependence" in {each.problem for each in rest}


def test_the_edge_of_a_gap_keeps_the_digits_that_place_it():
    values = 1e6 + 1e-3 * stats.truncnorm(-9, 1).rvs((4, 1000), random_state=0)
    message = cj.compare({"a": values}, {"a": stats.norm(1e6, 1e-3)}).findings[0].message
    assert float(message.split("above ")[1].rstrip(".").replace(",", "")) == pytest.approx(
        values.max(), rel=0, abs=1e-5
    )


def test_what_was_done_to_save_time_is_in_the_details():
    with pm.Model() as model:
        pm.Logistic("x", shape=300)
    result = assert_passes({"x": np.random.default_rng(0).logistic(size=(4, 300, 300))}, model)
    assert "gradient screened" in result.details[0] and result.details[0] in result.limits
    assert "gradient" not in str(result)


def test_options_reach_the_users_own_sampler(exact):
    def sampler(draws, seed, bias=0.0):
        return (found := exact.draw(draws, seed=seed)).assign(mu=found["mu"] + bias)

    assert cj.verify(CENTRED, 0.3, sampler=sampler, bias=2, progress=False).verdict == "fail"
    with pytest.raises(ValueError, match="takes 'tune'"):
        cj.verify(exact, sampler=sampler, tune=5)
    with pytest.raises(ValueError, match="max_draws"):
        cj.verify(exact, draws=5)


def test_a_chain_that_rests_as_metropolis_does_is_not_called_stuck():
    rng = np.random.default_rng(0)
    moves = (rng.random((4, 5000)) < 0.08).cumsum(axis=1)
    result = cj.compare(
        {"x": np.take_along_axis(rng.normal(size=(4, 5000)), moves, 1)}, {"x": stats.norm()}
    )
    assert result.verdict == "inconclusive" and not result.diagnoses
