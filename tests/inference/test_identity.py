"""Users' own PyMC models, checked without sampling."""

import numpy as np
import pymc as pm
import pytest

import conjugacy as cj

RATE = cj.BetaBernoulli(2, 3).fit(successes=6, trials=20)
POLL = cj.DirichletMultinomial().fit(counts=cj.datasets.poll_1988())


def no_jacobian():
    theta = pm.Deterministic("theta", pm.math.sigmoid(pm.Flat("logit")))
    pm.Potential("prior", pm.logp(pm.Beta.dist(2, 3), theta))
    return theta


def cut_off():
    theta = pm.Beta("theta", 2, 3)
    pm.Potential("cut", pm.math.switch(theta > 0.8, -np.inf, 0))
    return theta


def unnormalised():
    theta = pm.Uniform("theta")
    pm.Potential("prior", pm.math.log(theta) + 2 * pm.math.log(1 - theta))
    return theta


@pytest.mark.parametrize(
    ("prior", "verdict"),
    [
        (lambda: pm.Beta("theta", 2, 3), "pass"),
        (lambda: pm.Beta("theta", 2.00001, 3), "fail"),
        (no_jacobian, "fail"),
        (cut_off, "fail"),
        (unnormalised, "inconclusive"),
    ],
)
def test_a_binomial_model(prior, verdict):
    with pm.Model() as model:
        pm.Binomial("y", 20, prior(), observed=6)
    assert cj.check_model(model, RATE).verdict == verdict


def test_categories_are_matched_by_label():
    with pm.Model(coords={"answer": ["other", "Bush", "Dukakis"]}) as model:
        pm.Multinomial(
            "y", 1447, pm.Dirichlet("p", np.ones(3), dims="answer"), observed=[137, 727, 583]
        )
    assert cj.check_model(model, POLL, names={"theta": "p"}).verdict == "pass"


def test_spare_dimensions_are_inconclusive_and_not_wrong():
    with pm.Model() as model:
        weights = pm.Gamma("weights", np.ones(3), 1)
        pm.Multinomial(
            "y", 1447, pm.Deterministic("theta", weights / weights.sum()), observed=POLL.counts
        )
    assert cj.check_model(model, POLL).verdict == "inconclusive"
