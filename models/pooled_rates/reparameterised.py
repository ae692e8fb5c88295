"""The same model, in coordinates without a funnel.

Where the groups may be alike, the strength κ has a long tail in which the rates are squeezed
together. So each rate is measured from where its counts and the population would put it, in units
of its width there, and the population's mean likewise for each κ.
"""

from collections.abc import Mapping

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from conjugacy.core.arrays import Array
from conjugacy.models.distributions.special import HALF_LOG_2PI
from conjugacy.models.distributions.stretched import flat_stretched
from conjugacy.models.pooled_rates.posterior import RatesPosterior
from conjugacy.models.pooling.stirling import stirling_error
from conjugacy.models.pooling.strength import log_constant
from conjugacy.models.twin import Twin


def _build(data: Mapping[str, Array], vast: bool = False) -> None:
    s, f = (pm.Data(name, data[name], dims="group") for name in ("successes", "failures"))
    scale, constant = (pm.Data(name, data[name]) for name in ("strength_scale", "log_constant"))

    # Prior: p(strength) ∝ (scale + strength)^(−3/2).
    v = flat_stretched("strength_raw", pm.Data("stretch", data["stretch"]), None)
    strength = pm.Deterministic("strength", pt.exp(v))
    pm.Potential("strength_prior", constant + v - 1.5 * pt.log(scale + strength))

    # Prior: population_mean ~ Uniform(0, 1).
    weights = (strength + 1) / (strength + pt.maximum(s + f, 1))
    u = _logit("population_mean_raw", (weights * s).sum() + 1, (weights * f).sum() + 1, None)
    log_mean, log_rest = -pt.softplus(-u), -pt.softplus(u)
    pm.Deterministic("population_mean", pt.sigmoid(u))
    pm.Potential("population_mean_prior", log_mean + log_rest)

    # Prior: theta ~ Beta(alpha, beta), by Stirling's formula so that a vast strength cancels.
    alpha, beta = pt.exp(v + log_mean), pt.exp(v + log_rest)
    x = _logit("theta_raw", alpha + s, beta + f, "group")
    log_theta, log_miss = -pt.softplus(-x), -pt.softplus(x)
    pm.Deterministic("theta", pt.sigmoid(x), dims="group")
    errors = stirling_error(strength) - stirling_error(alpha) - stirling_error(beta)
    height = (v + log_mean + log_rest) / 2 - HALF_LOG_2PI + errors
    drop = alpha * (log_mean - log_theta) + beta * (log_rest - log_miss)
    if vast:
        gap = pt.clip(x - u, -1, 1)
        near = strength * pt.log1p(pt.sigmoid(u) * pt.expm1(gap)) - alpha * gap
        drop = pt.switch(abs(x - u) < 0.01, near, drop)
    pm.Potential("theta_prior", height - drop, dims="group")

    # Likelihood: theta^successes (1 − theta)^failures.
    pm.Potential("likelihood", s * log_theta + f * log_miss, dims="group")


def _build_for_vast_strength(data: Mapping[str, Array]) -> None:
    """This keeps its digits at any strength, but has to be compiled."""
    _build(data, vast=True)


def _logit(name: str, a: TensorVariable, b: TensorVariable, dims: str | None) -> TensorVariable:
    """A flat variable, in coordinates in which the logit of Beta(a, b) is about standard."""
    width = pt.sqrt(1 / (a + 1) + 1 / (b + 1))
    return flat_stretched(name, (pt.log((a + 1) / (b + 1)), width + 1 / a, width + 1 / b), dims)


def pooled_twin(posterior: RatesPosterior) -> Twin:
    """The posterior only chooses the strength's coordinates, which cannot change the answer."""
    low, centre, high = posterior.population.spread_at(np.array([-2.0, 0.0, 2.0]))
    counts = posterior.counts
    data = {
        "successes": counts.successes[counts.which],
        "failures": counts.failures[counts.which],
        "strength_scale": np.array(posterior.scale),
        "log_constant": np.array(log_constant(posterior.scale)),
        "stretch": np.array([centre, (centre - low) / 2, (high - centre) / 2]),
    }
    vast = posterior.population.spread_at(np.array(4.5)) > np.log(1e18)
    return Twin(_build_for_vast_strength if vast else _build, data, posterior.coords)
