"""The verdict on a model with no closed form. Exact draws come from SciPy, never from the model."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from examples import RARE, assert_passes
from numpy.testing import assert_allclose
from pytensor.compile.ops import wrap_py
from scipy import special, stats

import conjugacy as cj
from conjugacy.inference.graphs.model_density import ModelDensity
from conjugacy.inference.verdict.checks import conditional_dependence
from conjugacy.inference.verdict.conditional_scores import line_masses, step_along
from conjugacy.inference.verdict.panel import Column, ConditionalPanel, ScorePanel

pytestmark = pytest.mark.usefixtures("without_quadrature")

SIZE = (4, 1000)
CORRELATION = np.array([[1, 0.95, 0], [0.95, 1, 0], [0, 0, 1]])


def density_of(build, **options):
    with pm.Model(**options) as model:
        build()
    return ModelDensity(model)


def ridge_model():
    pm.MvStudentT("b", nu=8, mu=np.zeros(3), scale=CORRELATION, dims="term")
    pm.Weibull("scale", 1.5, 2)


RIDGE = density_of(ridge_model, coords={"term": ["age", "tenure", "size"]})


def ridge(seed=0):
    rng = np.random.default_rng(seed)
    b = stats.multivariate_t(shape=CORRELATION, df=8).rvs(SIZE, rng)
    return {"b": b, "scale": 2 * rng.weibull(1.5, SIZE)}


def judged(draws, density):
    return cj.compare(draws, density, false_alarm=RARE)


@pytest.mark.parametrize("step", [0.05, 0.8, 6])
@pytest.mark.parametrize("law", [stats.norm(), stats.cauchy(), stats.expon(), stats.dweibull(2)])
def test_scores_are_normal_whatever_the_step(law, step):
    rng = np.random.default_rng(0)
    x = law.rvs((5000, 1), rng)
    with np.errstate(divide="ignore"):
        masses = line_masses(
            lambda at: law.logpdf(at[:, 0]), x, law.logpdf(x[:, 0]), np.full(x.shape, step), rng
        )
    assert stats.kstest(masses.scores(rng), "norm").pvalue > RARE


@pytest.mark.parametrize("guess", [1e-6, 1, 1e6])
def test_a_score_is_near_the_true_one_whatever_the_guess(guess):
    rng, law = np.random.default_rng(0), stats.gumbel_r(5, 3)
    x = law.rvs((2000, 1), rng)
    arguments = (lambda at: law.logpdf(at[:, 0]), x, law.logpdf(x[:, 0]))
    with np.errstate(over="ignore"):
        step = step_along(*arguments, np.full(x.shape, guess))
    scores = line_masses(*arguments, step, rng).scores(rng)
    assert 0.2 < np.std(scores - special.ndtri(law.cdf(x[:, 0]))) < 0.33


def test_false_alarms_keep_to_the_chosen_rate():
    runs = [{n: v[:, :250] for n, v in ridge(seed).items()} for seed in range(40)]
    passes = sum(bool(cj.compare(draws, RIDGE, false_alarm=0.1)) for draws in runs)
    assert stats.binomtest(40 - passes, 40, 0.1, "greater").pvalue > 0.01


def test_all_pairs_together_keep_to_their_share_of_the_false_alarms():
    rng, count, runs = np.random.default_rng(0), 10, 300
    columns = [Column("x", j, "") for j in range(count)]

    def raises_an_alarm():
        scores, ranks = rng.standard_normal((2, count, 4, 250))
        panel = ConditionalPanel(
            scores,
            2 * columns,
            0,
            {},
            coordinates=ScorePanel(ranks, columns, count, {}),
            moved=np.arange(count),
            directions=count,
            stride=1,
        )
        return any(conditional_dependence(panel, 0.5))

    alarms = sum(raises_an_alarm() for _ in range(runs))
    # docs/verdict.md gives dependence 9% of the rate.
    assert alarms > 0 and stats.binomtest(alarms, runs, 0.09 * 0.5, "greater").pvalue > 0.01


def test_a_pass_says_how_it_was_judged_and_what_it_cannot_see():
    result = assert_passes(ridge(), RIDGE.model)
    assert (result.method, result.fit, result.tested) == ("conditional scores", None, 4)
    assert "funnel's neck" in str(result) and "b[tenure]" in str(result)
    assert result.table["exact_mean"].isna().all() and "exact mean" not in result.brief(3)
    assert 0.1 < result.detectable_shift < 0.15 and 0.07 < result.detectable_scale < 0.12


def changed(name, change):
    draws = ridge()
    return draws | {name: change(draws[name])}


@pytest.mark.parametrize(
    ("draws", "parameter", "problem"),
    [
        (changed("b", lambda b: b + np.array([0, 0.23, 0])), "b[tenure]", "too high"),
        (changed("b", lambda b: b * [1, 1, 0.85]), "b[size]", "too narrow"),
        (changed("b", lambda b: b * 1e-3), "b[", "too narrow"),
        (changed("b", lambda b: b - np.array([0, 0, 1e3])), "b[size]", "too low"),
        # Along the ridge, where neither coordinate looks wrong given the other.
        (changed("b", lambda b: b - np.array([0.23, 0.23, 0])), "b[", "too low"),
        (changed("scale", lambda s: s**1.15), "scale", "too wide"),
        (changed("scale", lambda s: np.where(s > 4.8, s / 3, s)), "scale", "tail missing"),
        (changed("scale", np.log), "scale", "outside the support"),
    ],
)
def test_findings_name_the_users_variables(draws, parameter, problem):
    result = judged(draws, RIDGE)
    assert result.verdict == "fail"
    assert result.findings[0].parameter.startswith(parameter)
    assert result.findings[0].problem == problem


def test_a_mean_field_approximation_has_the_wrong_dependence():
    density = density_of(lambda: pm.MvNormal("b", np.zeros(3), CORRELATION))
    # Each coordinate has its exact conditional variance, so its scores alone are not far off.
    spreads = np.diag(np.linalg.inv(CORRELATION)) ** -0.5
    result = judged({"b": np.random.default_rng(0).normal(0, spreads, (*SIZE, 3))}, density)
    pair = next(f for f in result.findings if f.problem == "wrong dependence")
    assert set(pair.parameter.split(" and ")) == {"b[0]", "b[1]"} and pair.size < -0.5


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("spread", [0.3, 3])
def test_draws_far_out_in_a_steep_tail_fail_without_a_warning(spread):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 2))
    y = rng.poisson(np.exp(X @ [1, 0.5]))
    density = density_of(
        lambda: pm.Poisson("y", pt.exp(X @ pm.Normal("b", 0, 2, shape=2)), observed=y)
    )
    assert judged({"b": rng.normal(1, spread, (*SIZE, 2))}, density).verdict == "fail"


def test_small_errors_that_agree_add_up():
    density = density_of(lambda: pm.Normal("x", shape=25))
    x = np.random.default_rng(0).standard_normal((4, 1000, 25))
    assert_passes({"x": x}, density)
    for wrong, problem in ((x + 0.025, "too high"), (x * 0.975, "too narrow")):
        (finding,) = judged({"x": wrong}, density).findings
        assert (finding.parameter, finding.problem) == ("The entries of x", problem)


def transformed_model():
    top = pm.Gamma("top", 3, 1)
    pm.Uniform("inside", 0, top)
    pm.Truncated("below", pm.Normal.dist(), upper=0.5)
    pm.Dirichlet("shares", [2, 3, 4])
    pm.ZeroSumNormal("effects", shape=3)
    pm.VonMises("angle", 3, 1)
    pm.Uniform("raw", 0, 1, default_transform=None)


TRANSFORMED = density_of(transformed_model)


def transformed():
    rng = np.random.default_rng(0)
    top, effects = rng.gamma(3, size=SIZE), rng.standard_normal((*SIZE, 3))
    return {
        "top": top,
        "inside": top * rng.random(SIZE),
        "below": stats.truncnorm(-np.inf, 0.5).rvs(SIZE, rng),
        "shares": rng.dirichlet([2, 3, 4], SIZE),
        "effects": effects - effects.mean(axis=-1, keepdims=True),
        "angle": rng.vonmises(3, 1, SIZE),
        "raw": rng.random(SIZE),
    }


@pytest.mark.parametrize("kind", [np.float64, np.float32])
def test_transforms_and_hard_edges_raise_no_alarm(kind):
    assert_passes({name: v.astype(kind) for name, v in transformed().items()}, TRANSFORMED)


@pytest.mark.parametrize(
    ("name", "change", "problem"),
    [
        ("below", lambda x: x - 0.2, "too low"),
        ("shares", lambda x: 0.99 * x, "outside the support"),
        ("effects", lambda x: x + 0.1, "outside the support"),
        ("raw", lambda x: 1.01 * x, "outside the support"),
    ],
)
def test_faults_are_found_through_transforms(name, change, problem):
    draws = transformed()
    findings = judged(draws | {name: change(draws[name])}, TRANSFORMED).findings
    assert findings[0].parameter == name and problem in [f.problem for f in findings]


def test_rounding_that_the_density_cannot_score_is_inconclusive():
    density = density_of(lambda: pm.Beta("p", 0.3, 5))
    draws = {"p": np.random.default_rng(0).beta(0.3, 5, SIZE)}
    assert_passes(draws, density)
    result = judged({"p": draws["p"].round(4)}, density)
    assert result.verdict == "inconclusive" and "Rounding has put" in result.reasons[0]
    result = judged(changed("b", np.round), RIDGE)
    assert result.verdict == "inconclusive" and "Rounding blurs" in result.reasons[0]


def test_divergences_and_chains_in_different_modes_bar_a_pass():
    result = judged(ridge() | {"diverging": np.arange(4000).reshape(SIZE) == 9}, RIDGE)
    assert result.verdict == "inconclusive" and "1 divergence" in result.reasons[0]
    density = density_of(lambda: pm.NormalMixture("x", [0.9, 0.1], [-50, 50], 1))
    x = np.random.default_rng(0).normal([[-50], [-50], [50], [50]], 1, SIZE)
    result = judged({"x": x}, density)
    assert "disagree on x" in " ".join(result.reasons) and "different modes" in str(result)
    assert not result


def test_a_density_that_never_falls_off_cannot_pass():
    density = density_of(lambda: pm.Flat("x"))
    result = judged({"x": np.random.default_rng(0).standard_normal(SIZE)}, density)
    assert result.verdict == "inconclusive" and "proper" in result.reasons[0]


def test_discrete_variables_never_pass_but_the_rest_can_fail():
    density = density_of(lambda: pm.Laplace("x", pt.constant([0, 3])[pm.Bernoulli("k", 0.5)], 1))
    rng = np.random.default_rng(0)
    k = rng.integers(2, size=SIZE)
    draws = {"k": k, "x": rng.laplace(3 * k)}
    result = judged(draws, density)
    assert result.verdict == "inconclusive" and "discrete variables, 'k'" in result.reasons[0]
    assert judged(draws | {"x": draws["x"] + 0.4}, density).verdict == "fail"
    assert "discrete" in judged(draws, density_of(lambda: pm.Bernoulli("k", 0.5))).reasons[0]


def test_every_free_variable_is_needed():
    with pytest.raises(ValueError, match="lack some or all of 'scale'"):
        cj.compare({"b": ridge()["b"]}, RIDGE)
    assert_passes({"b": ridge()["b"], "s": ridge()["scale"]}, RIDGE, names={"scale": "s"})


def test_a_costly_model_is_screened_and_says_so():
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((3000, 40)), rng.standard_normal(3000)
    density = density_of(lambda: pm.Normal("y", X @ pm.Normal("b", shape=40), observed=y))
    covariance = np.linalg.inv(X.T @ X + np.eye(40))
    b = rng.multivariate_normal(covariance @ X.T @ y, covariance, SIZE)
    limits = assert_passes({"b": b}, density).limits
    assert "screened 40 directions" in limits[1] and limits[1].endswith(",000 of the draws.")
    centred, one = b - b.mean(axis=(0, 1)), np.arange(40) == 17
    for off, problem in ((0.2 * b.std(axis=(0, 1)), "too high"), (-0.15 * centred, "too narrow")):
        finding = cj.compare({"b": b + off * one}, density).findings[0]
        assert (finding.parameter, finding.problem) == ("b[17]", problem)


def test_a_density_with_no_gradient_is_differenced():
    black_box = wrap_py([pt.dvector], [pt.dscalar])(lambda x: np.array(-(x**4).sum()))
    density = density_of(lambda: pm.Potential("box", black_box(pm.Flat("x", shape=2))))
    x = np.random.default_rng(0).standard_normal((20, 2))
    assert_allclose(density.gradient(x), -4 * x**3, atol=1e-4)


def test_batches_agree_with_pymcs_own_density():
    rng = np.random.default_rng(0)
    with pm.Model() as model:
        factor = pm.LKJCholeskyCov("c", n=2, eta=2, sd_dist=pm.Exponential.dist(1))[0]
        pm.MvNormal("y", pm.Normal("mu", shape=2), chol=factor, observed=rng.normal(size=(5, 2)))
        logit = pm.Data("X", rng.normal(size=(9, 2))) @ model["mu"]
        pm.Bernoulli("z", logit_p=logit, observed=rng.integers(2, size=9))
    density, points = ModelDensity(model), rng.standard_normal((3, 5))
    own = model.compile_logp(mode="FAST_COMPILE")
    names = [value.name for value in model.value_vars]
    expected = [own(dict(zip(names, np.split(point, [3]), strict=True))) for point in points]
    assert_allclose(density.log_density(points), expected, rtol=1e-10)
    assert_allclose(density.positions(density.values(points)), points)


def test_named_tensors_are_judged_too():
    import pymc.dims as pmd

    def build():
        pmd.Laplace("a", 0, pmd.HalfNormal("s") + 1, dims="g")

    rng = np.random.default_rng(0)
    s = np.abs(rng.standard_normal(SIZE))
    draws = {"s": s, "a": rng.laplace(0, s[..., None] + 1, (*SIZE, 2))}
    density = density_of(build, coords={"g": ["x", "y"]})
    assert_passes(draws, density)
    assert judged(draws | {"a": draws["a"] + [0, 1]}, density).findings[0].parameter == "a[y]"


def test_a_conjugate_model_is_judged_by_its_closed_form():
    with pm.Model() as model:
        pm.Poisson("calls", pm.Gamma("rate", 2, 1), observed=[3, 5, 4])
    rate = np.random.default_rng(0).gamma(14, 1 / 4, SIZE)
    for posterior in (model, {"rate": stats.gamma(14, scale=1 / 4)}):
        result = assert_passes({"rate": rate}, posterior)
        assert result.method == "closed form" and ("closed form" in str(result)) == (
            posterior is model
        )
        assert_allclose(result.table.loc["rate", ["exact_map", "sampled_map"]], 13 / 4, rtol=1e-4)
        assert judged({"rate": 1.1 * rate}, posterior).findings[0].problem == "too high"


def test_draws_without_a_solved_deterministic_get_conditional_scores():
    with pm.Model() as model:
        variance = pm.InverseGamma("variance", 3, 2)
        pm.Normal(
            "y",
            pm.Deterministic("m", variance**0.5 * pm.Normal("z")),
            variance**0.5,
            observed=[1.0],
        )
    rng = np.random.default_rng(0)
    variances = stats.invgamma(3.5, scale=2.25).rvs(SIZE, rng)
    m = rng.normal(0.5, np.sqrt(variances / 2))
    free = {"variance": variances, "z": m / np.sqrt(variances)}
    assert assert_passes(free | {"m": m}, model).method == "closed form"
    assert assert_passes(free, model).method == "conditional scores"


@pytest.mark.parametrize("given", [ridge(), cj.BetaBernoulli(), None])
def test_what_is_no_posterior_is_refused(given):
    with pytest.raises(ValueError, match="order of the arguments"):
        cj.compare(ridge(), given)


@pytest.mark.parametrize("prior", [pm.Normal, pm.Logistic])
def test_a_variable_with_no_entries_is_passed_over(prior):
    with pm.Model(coords={"level": []}) as model:
        prior("a", 0, 1)
        pm.HalfNormal("effects", dims="level")
    law = stats.norm if prior is pm.Normal else stats.logistic
    a, effects = law.rvs(size=(4, 1000), random_state=0), np.zeros((4, 1000, 0))
    result = cj.compare({"a": a, "effects": effects}, model, false_alarm=RARE)
    assert result and result.table.index.tolist() == ["a"]
    assert cj.compare({"a": a + 0.5, "effects": effects}, model).findings[0].parameter == "a"
