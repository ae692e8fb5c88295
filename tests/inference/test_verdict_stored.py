"""Right draws pass however they were stored, and however their posterior is stated."""

import json

import numpy as np
import pandas as pd
import pymc as pm
import pymc.dims as pmd
import pytensor.tensor as pt
import pytest
import xarray as xr
from examples import RARE, assert_passes
from numpy.testing import assert_allclose
from pytensor.compile.ops import wrap_py
from scipy import special, stats

import conjugacy as cj
from conjugacy.cli.main import main
from conjugacy.models.distributions.independent import Independent

SIZE = (4, 500)


def judged(draws, target, **options):
    return cj.compare(draws, target, false_alarm=RARE, **options)


def multilevel():
    rng = np.random.default_rng(0)
    return rng.normal(size=(*SIZE, 1)), rng.weibull(3, (*SIZE, 1)), rng.normal(size=(*SIZE, 3))


TRIANGLE = np.array([[1, 0, 0], [0.5, 2, 0], [-1, 0.3, 1]])
FORMULAS = {
    "non-centred": lambda xp, mu, tau, z: mu + tau * z,
    "log link": lambda xp, mu, tau, z: xp.exp(mu - z / tau),
    "logit link": lambda xp, mu, tau, z: 1 / (1 + xp.exp(-mu - z)),
    "random walk": lambda xp, mu, tau, z: mu + xp.cumsum(tau * z, axis=-1),
    "correlated": lambda xp, mu, tau, z: tau * (z @ TRIANGLE.T),
    "transposed": lambda xp, mu, tau, z: (TRIANGLE @ z[..., None]).mT,
}


def model_of(formula):
    with pm.Model() as model:
        mu, tau, z = pm.Normal("mu"), pm.Weibull("tau", 3, 1), pm.Normal("z", shape=3)
        pm.Deterministic("theta", formula(pt, mu, tau, z))
    return model


@pytest.mark.parametrize("name", FORMULAS)
def test_a_missing_variable_is_rebuilt_from_a_deterministic(name):
    mu, tau, z = multilevel()
    draws = {"mu": mu, "tau_log__": np.log(tau), "theta": FORMULAS[name](np, mu, tau, z)}
    result = judged(draws, model_of(FORMULAS[name]))
    assert result, result
    assert_allclose(result.draws.values["z"], z, atol=1e-9)


def test_rebuilt_draws_can_fail_but_not_through_rounding():
    (mu, tau, z), model = multilevel(), model_of(FORMULAS["non-centred"])
    draws = {"mu": mu, "tau": tau, "theta": mu + tau * z}
    assert_passes({name: x.astype("float32") for name, x in draws.items()}, model)
    assert judged(draws | {"theta": mu + 1.3 * tau * z}, model).verdict == "fail"
    model = model_of(lambda xp, mu, tau, z: 1e8 + z)
    result = judged(draws | {"theta": (1e8 + z).astype("float32")}, model)
    assert result.verdict == "inconclusive" and "Store z too" in result.reasons[0]


@pytest.mark.parametrize("formula", [lambda *a: a[3] ** 2, lambda *a: a[3].sum(axis=-1)])
def test_a_formula_that_loses_a_variable_is_not_inverted(formula, request):
    mu, tau, z = multilevel()
    draws = {"mu": mu, "tau": tau, "theta": formula(np, mu, tau, z)}
    # An exact posterior can judge the rest. Conditional scores cannot.
    with pytest.warns(cj.DataWarning, match="lack 'z'"):
        assert judged(draws, model_of(formula)).unchecked == ("z",)
    request.getfixturevalue("without_quadrature")
    with pytest.raises(ValueError, match="lack some or all of 'z'"):
        judged(draws, model_of(formula))


def test_unconstrained_values_in_the_columns_of_a_frame():
    with pm.Model(coords={"g": ["a", "b"]}) as model:
        pm.Uniform("u", 0, pm.Gamma("top", 3, 1), dims="g")
        pm.Dirichlet("w", [2, 3, 4])
    rng = np.random.default_rng(0)
    u, w = special.logit(rng.random((2000, 2))), np.log(rng.dirichlet([2, 3, 4], 2000))
    w -= w.mean(axis=1, keepdims=True)
    columns = {"top_log__": np.log(rng.gamma(3, size=2000)), "chain": np.arange(2000) // 500}
    columns |= {"u_interval__[a]": u[:, 0], "u_interval__[b]": u[:, 1], "extra": u[:, 0] * np.nan}
    columns |= {"w_simplex__[0]": w[:, 0], "w_simplex__[1]": w[:, 1]}
    assert_passes(pd.DataFrame(columns), model)


def test_unconstrained_values_of_a_conjugate_model():
    with pm.Model() as model:
        pm.Poisson("y", pm.Gamma("rate", 2, 1), observed=[3, 5, 4])
    result = judged({"rate_log__": np.log(np.random.default_rng(0).gamma(14, 1 / 4, SIZE))}, model)
    assert (result.verdict, result.method) == ("pass", "closed form")


def test_named_tensors_are_rebuilt_too():
    with pm.Model(coords={"g": list("abc")}) as model:
        pmd.Deterministic("theta", pmd.HalfCauchy("tau", 1) * pmd.Normal("z", dims="g"))
    tau, z = stats.halfcauchy.rvs(size=(*SIZE, 1), random_state=1), multilevel()[2]
    assert_passes({"tau_log__": np.log(tau), "theta": tau * z}, model)


@pytest.mark.parametrize("shape", [1, 2])
def test_repeated_labels_are_positions(shape):
    labels, scales = ["a", "a", "b"], np.array([1, 2, 3])
    with pm.Model(coords={"g": labels}) as model:
        pm.Weibull("x", shape, scales, dims="g")
    values = scales * np.random.default_rng(0).weibull(shape, (*SIZE, 3))
    draws = xr.DataArray(values, {"g": labels}, ("chain", "draw", "g"), "x")
    assert "PASS" in str(judged(draws, model))
    assert judged(draws.isel(g=[1, 0, 2]), model).verdict == "fail"


NEW_AND_OLD = {
    "standard": (stats.Normal(), stats.norm()),
    "arrays": (stats.Normal(mu=[[0, 1], [2, 3]], sigma=2), stats.norm([[0, 1], [2, 3]], 2)),
    "made": (stats.make_distribution(stats.gamma)(a=3), stats.gamma(3)),
    "truncated": (stats.truncate(stats.Normal(), 0.5, 2), stats.truncnorm(0.5, 2)),
    "shifted": (3 * stats.Logistic() + 5, stats.logistic(5, 3)),
    "exp": (stats.exp(stats.Normal()), stats.lognorm(1)),
    "mixture": (
        stats.Mixture([stats.Uniform(a=0, b=1), stats.Uniform(a=1, b=4)], weights=[0.25, 0.75]),
        stats.uniform(0, 4),
    ),
}


@pytest.mark.parametrize("name", NEW_AND_OLD)
def test_scipys_random_variables(name):
    new, old = NEW_AND_OLD[name]
    draws = old.rvs((*SIZE, *np.shape(old.mean())), random_state=0)
    result = judged({"a": draws}, {"a": new})
    assert result, result
    assert_allclose(result.table["exact_sd"], np.ravel(old.std()), rtol=1e-4)
    assert judged({"a": draws + 0.3 * old.std()}, {"a": new}).verdict == "fail"


def test_a_random_variable_as_a_distribution():
    groups = Independent("a", stats.Normal(mu=[1, 2]), ["x", "y"])
    assert repr(groups).startswith("Normal(")
    assert_allclose(groups.mode().values["a"], [1, 2])


@pytest.mark.parametrize("counts", [stats.Binomial(n=5, p=0.5), stats.binom(5, 0.5)])
def test_discrete_distributions_of_both_kinds_are_refused_alike(counts):
    with pytest.raises(ValueError, match="continuous SciPy distribution"):
        cj.compare({"k": np.ones(SIZE)}, {"k": counts})


def test_verify_samples_a_model_with_no_gradient():
    @wrap_py(itypes=[pt.dscalar], otypes=[pt.dscalar])
    def black_box(x):
        return np.asarray(-(x**2))

    with pm.Model() as model:
        pm.Potential("likelihood", black_box(pm.Normal("x")))
    result = cj.verify(model, shift=0.5, false_alarm=1e-4, progress=False)
    assert result, result
    assert abs(result.table.loc["x", "sampled_sd"] - 3**-0.5) < 0.05


FIT = cj.BetaBernoulli().fit(successes={"A": 30, "B": 60}, trials=100)


def stan_file(path, seed, warm_up=0, adapted=True, divergent=0, draws=500):
    """As CmdStan lays it out, with six figures."""
    theta = np.random.default_rng(seed).beta([31, 61], [71, 41], (draws, 2))
    lines = ["# model = rates_model", "# method = sample (Default)"]
    lines += [f"#     num_warmup = {2 * warm_up or 1000}", "#     thin = 2"]
    lines += [f"#     save_warmup = {'true' if warm_up else 'false (Default)'}"]
    lines += ["lp__,stepsize__,divergent__,theta.1,theta.2,odd.1.1,odd.1.2"]
    lines += ["-9,1,1,0.99,0.01,0,0"] * warm_up
    lines += ["# Adaptation terminated", "# Step size = 0.9", "# 0.2, 0.3"] * adapted
    lines += [
        f"-7.1,0.{seed + 1},{int(i < divergent)},{a:.6g},{b:.6g},-inf,nan"
        for i, (a, b) in enumerate(theta)
    ]
    path.write_text("\n".join([*lines, "# ", "#  Elapsed Time: 0.01 seconds (Warm-up)", "# ", ""]))
    return path


@pytest.mark.parametrize(("warm_up", "adapted"), [(0, True), (100, True), (100, False)])
def test_stan_files_are_a_chain_each(tmp_path, warm_up, adapted):
    paths = [stan_file(tmp_path / f"{i}.csv", i, warm_up, adapted) for i in range(4)]
    result = judged(paths, FIT)
    assert (result.verdict, result.draws.size, result.divergences) == ("pass", SIZE, 0)
    assert judged(str(paths[0]), FIT).draws.size == (1, 500)
    assert cj.recommend(paths, 0.01, var_names=["theta.1", "theta.2"]).choice == "theta.2"


def test_a_stopped_chain_and_divergences(tmp_path):
    paths = [stan_file(tmp_path / f"{i}.csv", i, divergent=i) for i in range(3)]
    paths[0].write_text(paths[0].read_text().partition("# \n")[0] + "-7.1,0.1,0,0.3")
    result = judged(paths, FIT)
    assert (result.verdict, result.draws.size, result.divergences) == ("inconclusive", (3, 500), 3)


@pytest.mark.parametrize("delimiter", [",", ";", "\t", "|", ", "])
def test_a_file_of_draws_survives_a_spreadsheet(tmp_path, delimiter):
    values = np.random.default_rng(0).normal(size=(1000, 1, 2))
    rows = [['"m[0,0]"', '"m[0,1]"'], *values[:, 0].astype(str)]
    rows[400:400] = [["", ""]] * 2
    (tmp_path / "m.csv").write_text("\n".join(map(delimiter.join, [*rows, ["", ""]])))
    with pytest.warns(cj.DataWarning, match="3 empty rows"):
        result = cj.compare(tmp_path / "m.csv", {"m": stats.norm([[0, 0]])}, false_alarm=RARE)
    assert result and np.allclose(result.draws.values["m"][0], values)


def test_a_stan_matrix_is_read_by_its_indices(tmp_path):
    means = np.array([[0, 10, 20], [30, 40, 50]])
    values = np.random.default_rng(0).normal(means, size=(2000, 2, 3))
    columns = {f"m.{i + 1}.{j + 1}": values[:, i, j] for j in range(3) for i in range(2)}
    pd.DataFrame(columns).to_csv(tmp_path / "m.csv", index=False)
    assert_passes(tmp_path / "m.csv", {"m": stats.norm(means)})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "not a readable CSV"),
        ("# method = sample\nlp__,theta.1,theta.2\n", "no draws after the warm-up"),
        ("lp__,other\n1,2\n", "chains of one run"),
    ],
)
def test_bad_stan_files_are_named(tmp_path, text, message):
    (tmp_path / "bad.csv").write_text(text)
    with pytest.raises(ValueError, match=f"bad.csv.*{message}"):
        cj.compare([stan_file(tmp_path / "good.csv", 0), tmp_path / "bad.csv"], FIT)


def test_the_command_takes_stan_files(workdir, capsys):
    cj.save(FIT, "fit.json")
    files = [stan_file(workdir / f"{i}.csv", i, warm_up=50).name for i in range(4)]
    options = ["--false-alarm", "1e-4", "--json"]
    assert main(["check", "fit.json", *files, *options]) == 0
    assert json.loads(capsys.readouterr().out)["verdict"] == "pass"
    assert main(["check", "fit.json", *files, "--report", files[2]]) != 0
    assert "error: 2.csv" in capsys.readouterr().err


@pytest.mark.parametrize("size", [1e200, 1e308, 1e-200])
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_extreme_draws_fail_quietly(size):
    with pm.Model() as model:
        pm.Logistic("a", 0, 1, shape=2)
    draws = {"a": size * np.random.default_rng(0).uniform(-1, 1, (*SIZE, 2))}
    for target in (model, {"a": stats.norm([0, 0])}):
        result = cj.compare(draws, target)
        assert result.verdict != "pass" and str(result)
    if size < 1e300:
        assert_allclose(result.table["sampled_sd"] / size, 3**-0.5, rtol=0.05)
        assert_allclose(cj.estimate(draws)["a_mcse"] / size, 6000**-0.5, rtol=0.6)


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_right_draws_may_be_huge():
    with pm.Model() as model:
        pm.LogNormal("a", 460, 1)
        pm.Logistic("b", 0, 1e200)
    rng = np.random.default_rng(0)
    draws = {"a": rng.lognormal(460, 1, SIZE), "b": rng.logistic(0, 1e200, SIZE)}
    assert_passes(draws, model)
    assert judged(draws | {"b": 1.3 * draws["b"]}, model).verdict == "fail"
    assert np.isfinite(cj.interval(draws)["a_mcse"]).all()
    assert np.isfinite(cj.contrast(draws, "a", "b", var_names=["a", "b"])["difference_mcse"])
