"""The same model, in coordinates without a funnel.

Where the groups may be alike, τ has a long tail towards 0 in which the means are squeezed together.
So each variable is measured from where the data and those before it would put it, in units of its
width there. All values are standardised, which keeps the digits of those far from 0.
"""

from collections.abc import Mapping

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from conjugacy.core.arrays import Array
from conjugacy.models.distributions.stretched import flat_stretched, stretch_for
from conjugacy.models.pooled_means.posterior import MeansPosterior
from conjugacy.models.twin import Twin


def _build(data: Mapping[str, Array]) -> None:
    given = {name: pm.Data(name, values) for name, values in data.items()}
    y, n, origin, unit = (given[name] for name in ("means", "sizes", "origin", "unit"))

    # Prior: p(strength) ∝ (scale + strength)^(−3/2), for the strength sigma2 / tau².
    v = flat_stretched("tau_raw", given["stretch"], None)
    strength = pt.exp(v)
    pm.Potential("tau_prior", v - 1.5 * pt.log(given["strength_scale"] + strength))
    own, pull = n / (n + strength), strength / (n + strength)
    precision = (n * pull).sum()
    centre = (n * pull * y).sum() / precision

    # Prior: x = −log sigma2 is flat. For estimates it is 0.
    x = 0.0
    if "scatter" in data:
        squares = given["scatter"] + (n * pull * (y - centre) ** 2).sum()
        x = flat_stretched("sigma2_raw", given["variance_stretch"], None) - pt.log(squares / 2)
        pm.Deterministic("sigma2", unit**2 * pt.exp(-x))
        pm.Potential("scatter_of_rows", n.sum() * x / 2 - pt.exp(x) * given["scatter"] / 2)
    pm.Deterministic("tau", unit * pt.exp(-(x + v) / 2))

    # Prior: population_mean is flat. A step's Jacobian is its width.
    log_width = -(x + pt.log(precision)) / 2
    mean = centre + pt.exp(log_width) * pm.Flat("population_mean_raw")
    pm.Deterministic("population_mean", origin + unit * mean)
    pm.Potential("population_mean_prior", log_width)

    # Prior: mu ~ N(population_mean, tau²).
    log_widths = -(x + pt.log(n + strength)) / 2
    step = pt.exp(log_widths) * pm.Flat("mu_raw", dims="group")
    deviation = own * (y - mean) + step
    pm.Deterministic("mu", origin + unit * (mean + deviation), dims="group")
    prior = (x + v) / 2 - pt.exp(x + v) * deviation**2 / 2
    pm.Potential("mu_prior", prior + log_widths, dims="group")

    # Likelihood: each observed mean is N(mu, sigma2 / n).
    pm.Potential("likelihood", -pt.exp(x) * n * (pull * (y - mean) - step) ** 2 / 2, dims="group")


def _build_for_estimates(data: Mapping[str, Array]) -> None:
    """A function of its own, as one compilation serves all fits that share a function."""
    _build(data)


def means_twin(posterior: MeansPosterior) -> Twin:
    """The posterior only chooses the strength's coordinates, which cannot change the answer."""
    seen, (low, centre, high) = posterior.data, posterior.spread.from_normal([np.r_[-2.0, 0, 2]])[0]
    data = {
        "means": seen.means,
        "sizes": seen.sizes,
        "origin": np.array(seen.origin),
        "unit": np.array(seen.unit),
        "strength_scale": np.array(posterior.scale),
        "stretch": np.array([centre, (centre - low) / 2, (high - centre) / 2]),
    }
    if seen.is_known:
        return Twin(_build_for_estimates, data, posterior.coords)
    data["scatter"] = np.array(seen.scatter)
    data["variance_stretch"] = stretch_for(np.array(seen.degrees / 2))
    return Twin(_build, data, posterior.coords)
