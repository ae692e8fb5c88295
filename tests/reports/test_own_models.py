"""Reports on a user's PyMC model, and on frozen SciPy distributions."""

import html

import numpy as np
import pymc as pm
import pytest
import xarray as xr
from scipy import stats

import conjugacy as cj


def written(model, folder, **options):
    text = cj.report(model, folder / "r.html", progress=False, **options).read_text("utf-8")
    assert "could not be drawn" not in text
    return html.unescape(text)


def test_a_conjugate_model_is_answered_exactly_and_printed_with_its_datas_names(tmp_path):
    with pm.Model(coords={"shop": ["north", "south"]}) as model:
        days = pm.Data("days", [2.0, 2.0], dims="shop")
        rate = pm.Gamma("rate", 1, days / 2, dims="shop")
        pm.Poisson("calls", rate * 2, observed=[8, 20], dims="shop")
        pm.Normal("spare", days, 1, dims="shop")
    text = written(model, tmp_path, mcmc=False)
    assert "Which shop has the highest rate?" in text and "spare ~ Normal(days, 1)" in text
    assert f"than for 'north': {stats.gamma(21, scale=1 / 3).median():.2f}" in text


def test_distributions_need_no_sampler_and_judge_the_draws_given(tmp_path):
    law = stats.gamma(3)
    text = written({"lam": law}, tmp_path)
    assert f"about {law.median():.2f}" in text and "MCMC was skipped" in text
    wrong = {"lam": stats.gamma(4).rvs((2, 300), random_state=0)}
    assert "<title>FAIL" in written({"lam": law}, tmp_path, draws=wrong)


@pytest.mark.usefixtures("without_quadrature")
@pytest.mark.parametrize("shift", [0, 1])
def test_with_no_closed_form_the_answer_is_from_the_draws_and_falls_with_them(tmp_path, shift):
    with pm.Model(coords={"arm": ["a", "b"]}) as model:
        pm.Deterministic("score", 10 * pm.Logistic("z", [0, 9], 1, dims="arm"), dims="arm")
    z = np.random.default_rng(0).logistic([shift, 9], 1, (4, 500, 2))
    dims = ("chain", "draw", "arm")
    draws = xr.Dataset({"z": (dims, z), "score": (dims, 10 * z)}, {"arm": ["a", "b"]})
    text = written(model, tmp_path, draws=draws, tolerance=None if shift else 1)
    assert "conditional scores" in text and "z ~ Logistic" in text
    if shift:
        assert "<title>FAIL" in text and "made from them, so do not rely on it" in text
        assert f"z[b] is about {np.median(z[..., 1]):.2f}" in text
    else:
        assert f"Choose 'b': its score is {10 * np.median(z[..., 1]):.1f}" in text
    with pytest.raises(ValueError, match="needs draws"):
        cj.report(model, tmp_path / "r.html", mcmc=False)


def test_a_model_with_only_discrete_variables_is_sampled_and_cannot_pass(tmp_path):
    with pm.Model() as model:
        pm.Normal("y", pm.Poisson("k", 5), 1, observed=[4.0, 5.0])
    text = written(model, tmp_path)
    assert "<title>INCONCLUSIVE" in text and "The model has discrete variables" in text
