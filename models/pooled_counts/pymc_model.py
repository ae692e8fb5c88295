"""Rates of events that share a Gamma prior, whose mean and strength are learned too."""

import numpy as np
import pymc as pm
from pytensor.tensor import TensorVariable

from conjugacy.core.arrays import Array
from conjugacy.models.pooled_counts.conditional import LOG_MEAN_SD
from conjugacy.models.pooling.strength import log_constant
from conjugacy.models.twin import Coords


def pooled_poisson(
    events: Array, exposure: Array, centre: float, scale: float, coords: Coords
) -> pm.Model:
    """y ~ Poisson(theta × exposure), with coords {"group": labels}."""
    with pm.Model(coords=coords, model=None) as model:
        y, t = pm.Data("events", events, dims="group"), pm.Data("exposure", exposure, dims="group")

        theta = pooled_rates(centre, scale)
        pm.Poisson("y", theta * t, observed=y, dims="group")
    return model


def pooled_count_rows(
    counts: Array, exposure: Array, groups: Array, centre: float, scale: float, coords: Coords
) -> pm.Model:
    """counts[i] ~ Poisson(theta[groups[i]] × exposure[i]), where `groups` holds positions."""
    with pm.Model(coords=coords, model=None) as model:
        y = pm.Data("observed_counts", counts, dims="row")
        t = pm.Data("exposure", exposure, dims="row")
        group = pm.Data("row_group", groups, dims="row")

        theta = pooled_rates(centre, scale)
        pm.Poisson("counts", theta[group] * t, observed=y, dims="row")
    return model


def pooled_waits(
    ended: Array, times: Array, groups: Array, centre: float, scale: float, coords: Coords
) -> pm.Model:
    """times[i] ~ Exponential(theta[groups[i]]), censored there unless an event `ended` it."""
    with pm.Model(coords=coords, model=None) as model:
        t = pm.Data("observed_times", times, dims="row")
        limit = pm.Data("limit", np.where(ended, np.inf, times), dims="row")
        group = pm.Data("row_group", groups, dims="row")

        wait = pm.Exponential.dist(pooled_rates(centre, scale)[group])
        pm.Censored("times", wait, lower=None, upper=limit, observed=t, dims="row")
    return model


def pooled_rates(centre: float, scale: float) -> TensorVariable:
    """theta ~ Gamma(α, α/μ), for a log-normal mean μ and a strength p(α) ∝ (scale + α)^(−3/2)."""
    mean = pm.LogNormal("population_mean", pm.Data("log_centre", np.log(centre)), LOG_MEAN_SD)
    # PyMC has no Lomax distribution, and a shifted Pareto would leave `strength` out of its inputs.
    strength = pm.HalfFlat("strength")
    density = log_constant(scale) - 1.5 * pm.math.log(pm.Data("strength_scale", scale) + strength)
    pm.Potential("strength_prior", density)
    return pm.Gamma("theta", strength, strength / mean, dims="group")
