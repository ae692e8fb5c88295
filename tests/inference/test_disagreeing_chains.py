"""Every answer from draws says when the chains disagree, and right draws get no such caution."""

import numpy as np
import pymc as pm
import pytest
from scipy.signal import lfilter

import conjugacy as cj

pytestmark = pytest.mark.filterwarnings("error::conjugacy.DataWarning")
DISAGREE = "chains disagree"
ANSWERS = {
    "estimate": cj.estimate,
    "median": lambda draws: cj.estimate(draws, "median"),
    "best action": lambda draws: cj.estimate(draws, loss=cj.losses.Pinball(0.9)),
    "expected loss": lambda draws: cj.expected_loss(draws, cj.losses.Absolute(), 0),
    "interval": cj.interval,
    "probability": lambda draws: cj.probability(draws, above=0),
    "ranking": cj.rank_groups,
    "contrast": lambda draws: cj.contrast(draws, 0, 1),
}


def chains(shape=(4, 1000, 2), correlation=0.5, seed=0):
    """Stationary and standard normal."""
    noise, scale = np.random.default_rng(seed).normal(size=shape), np.sqrt(1 - correlation**2)
    noise[:, 0] /= scale
    return lfilter([scale], [1, -correlation], noise, axis=1)


def one_apart(shift=30.0, scale=1.0, shape=(4, 1000, 2)):
    values = chains(shape)
    values[0, :, -1] = values[0, :, -1] * scale + shift
    return values


@pytest.mark.parametrize("name", ANSWERS)
def test_every_answer_says_so_once(name):
    assert DISAGREE not in ANSWERS[name]({"mu": chains()}).attrs["notes"]
    with pytest.warns(cj.DataWarning, match="disagree on mu") as caught:
        assert DISAGREE in str(ANSWERS[name]({"mu": one_apart()}))
    assert len(caught) == 1


def test_the_map_says_so():
    fit = cj.BetaBernoulli().fit(successes=40, trials=100)
    draws = fit.draw()["theta"].to_numpy() + np.array([[0.1], [0], [0], [0]])
    with pytest.warns(cj.DataWarning):
        assert DISAGREE in cj.estimate({"theta": draws}, "map", fit=fit).attrs["notes"]


@pytest.mark.parametrize(
    "values",
    [
        one_apart(),
        one_apart(1),
        one_apart(0, 5),
        one_apart(0, 0),
        one_apart(shape=(4, 20, 2)),
        one_apart(shape=(64, 100, 2)),
        one_apart(shape=(4, 100, 500)),
        one_apart().reshape(1, -1, 2),
        one_apart(1) + 100 * chains((4, 1000, 1), seed=1),
    ],
    ids=["far", "near", "wide", "stuck", "short", "64 chains", "500 groups", "joined", "in gaps"],
)
def test_nothing_is_chosen(values):
    with pytest.warns(cj.DataWarning):
        advice = cj.recommend({"mu": values}, tolerance=100)
    assert (advice.choice, advice.decision, advice.equals) == (None, "keep collecting", ())
    assert "disagree" in advice.message and "Choose" not in advice.message


def test_only_the_variables_asked_for_matter():
    draws = {"mu": chains() + np.array([0, 9]), "other": one_apart()}
    assert cj.recommend(draws, 0.1, var_names="mu").choice == 1


@pytest.mark.parametrize(
    ("shape", "correlation"),
    [((4, 1000, 2), 0.9), ((4, 100, 300), 0.2), ((4, 10, 20), 0), ((2, 3, 2), 0), ((1, 99, 5), 0)],
)
def test_right_draws_get_no_caution(shape, correlation):
    for seed in range(5):
        values = chains(shape, correlation, seed)
        cj.estimate({"plain": values, "skewed": np.exp(5 * values), "rare": values > 1.5})


def test_constant_and_sorted_draws_get_no_caution():
    cj.estimate({"fixed": np.ones((4, 100)), "lp__": one_apart()[:, :100, 1]})
    cj.estimate({"sorted": np.sort(chains((1, 1000)))})


@pytest.mark.usefixtures("without_quadrature")
def test_a_report_chooses_nothing(workdir):
    with pm.Model(coords={"arm": ["a", "b"]}) as model:
        pm.Logistic("mu", 0, 0.6, dims="arm")
    page = cj.report(model, "r.html", draws={"mu": one_apart()}, tolerance=1, progress=False)
    text = page.read_text("utf-8")
    assert "There is no answer yet" in text and DISAGREE in text and "Choose" not in text
