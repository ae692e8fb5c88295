"""The same model, in coordinates without a funnel.

Where the groups may be alike, the strength α has a long tail in which the rates are squeezed
together. So each rate is measured from where its counts and the population would put it, in units
of its width there, and the population's mean likewise for each α.
"""

from collections.abc import Mapping

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from conjugacy.core.arrays import Array
from conjugacy.models.distributions.special import HALF_LOG_2PI
from conjugacy.models.distributions.stretched import flat_stretched
from conjugacy.models.pooled_counts.conditional import LOG_MEAN_SD
from conjugacy.models.pooled_counts.posterior import CountsPosterior
from conjugacy.models.pooling.stirling import stirling_error
from conjugacy.models.pooling.strength import log_constant
from conjugacy.models.twin import Twin


def _build(data: Mapping[str, Array], vast: bool = False) -> None:
    given = {name: pm.Data(name, values) for name, values in data.items()}
    # Rates are multiples of the prior's centre, and t is in the units that go with that.
    y, t, centre = given["events"], given["exposure"], given["centre"]

    # Prior: p(strength) ∝ (scale + strength)^(−3/2).
    v = flat_stretched("strength_raw", given["stretch"], None)
    strength = pm.Deterministic("strength", pt.exp(v))
    pm.Potential("strength_prior", v - 1.5 * pt.log(given["strength_scale"] + strength))

    # Prior: log population_mean ~ N(log centre, log 10).
    own = (y + strength) / (t + strength / given["overall"])
    weights = strength / (strength + given["overall"] * t)
    worth = (weights * given["overall"] * t).sum() + LOG_MEAN_SD**-2
    seen = (weights * given["overall"] * t * own).sum() + LOG_MEAN_SD**-2
    raw = pm.Flat("population_mean_raw")
    u = pt.log(seen / worth) + raw / pt.sqrt(worth)
    pm.Deterministic("population_mean", centre * pt.exp(u))
    pm.Potential("population_mean_prior", -((u / LOG_MEAN_SD) ** 2) / 2 - pt.log(worth) / 2)

    # Prior: theta ~ Gamma(strength, strength / population_mean), by Stirling's formula so that a
    # vast strength cancels. `gap` is log(theta / population_mean).
    shape, expected = strength + y, t * pt.exp(u)
    width = 1 / pt.sqrt(shape + 1)
    stretch = pt.log((shape + 1) / (strength + expected)), width + 1 / shape, width
    gap = flat_stretched("theta_raw", stretch, "group")
    pm.Deterministic("theta", centre * pt.exp(u + gap), dims="group")
    height = v / 2 - HALF_LOG_2PI - stirling_error(strength)
    pm.Potential("theta_prior", height - strength * _excess(gap, vast), dims="group")

    # Likelihood: theta^events exp(−theta × exposure), from its peak where there are events.
    of_events = -y * _excess(u + gap - given["log_observed"], vast)
    each = pt.switch(y > 0, of_events, -expected * pt.exp(gap))
    pm.Potential("likelihood", each.sum() + given["constant"])


def _build_for_vast_strength(data: Mapping[str, Array]) -> None:
    """This keeps its digits at any strength, but has to be compiled."""
    _build(data, vast=True)


def _excess(x: TensorVariable, vast: bool) -> TensorVariable:
    """exp(x) − 1 − x, with all its digits if it is to have a `vast` factor."""
    plain = pt.exp(x) - 1 - x
    series = x**2 * (1 / 2 + x * (1 / 6 + x * (1 / 24 + x * (1 / 120 + x / 720))))
    return pt.switch(x**2 < 1e-4, series, plain) if vast else plain


def counts_twin(posterior: CountsPosterior, of_rows: float) -> Twin:
    """The posterior only chooses the strength's coordinates, which cannot change the answer.

    `of_rows` is the constant of the likelihood.
    """
    counts, (low, centre, high) = (
        posterior.counts,
        posterior.population.spread_at(np.r_[-2.0, 0, 2]),
    )
    y, t = counts.events[counts.which], counts.sizes[counts.which]
    of_prior = log_constant(posterior.scale) - HALF_LOG_2PI - np.log(LOG_MEAN_SD)
    constant = of_prior + of_rows + counts.offset + counts.total * np.log(posterior.unit)
    data = {
        "events": y,
        "exposure": t,
        "log_observed": np.log(np.where(y > 0, y, 1) / np.where(y > 0, t, 1)),
        "overall": np.array(counts.overall),
        "centre": np.array(posterior.unit),
        "strength_scale": np.array(posterior.scale),
        "constant": np.array(constant),
        "stretch": np.array([centre, (centre - low) / 2, (high - centre) / 2]),
    }
    vast = max(np.exp(posterior.population.spread_at(4.5)) / 1e3, y.max()) > 1e13
    return Twin(_build_for_vast_strength if vast else _build, data, posterior.coords)
