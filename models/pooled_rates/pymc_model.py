"""Rates that share a Beta prior, whose mean and strength are learned too."""

import pymc as pm
from numpy.typing import ArrayLike
from pytensor.tensor import TensorVariable

from conjugacy.models.twin import Coords


def pooled_binomial(
    successes: ArrayLike, failures: ArrayLike, scale: float, coords: Coords
) -> pm.Model:
    """y ~ Binomial(successes + failures, theta), with coords {"group": labels}.

    Give the counts as floats: `pm.Data` holds integers in 32 bits.
    """
    with pm.Model(coords=coords, model=None) as model:
        s = pm.Data("successes", successes, dims="group")
        f = pm.Data("failures", failures, dims="group")

        theta = pooled_rates(scale)
        pm.Binomial("y", (s + f).astype("int64"), theta, observed=s, dims="group")
    return model


def pooled_bernoulli(flips: ArrayLike, groups: ArrayLike, scale: float, coords: Coords) -> pm.Model:
    """flips[i] ~ Bernoulli(theta[groups[i]]), where `groups` holds positions."""
    with pm.Model(coords=coords, model=None) as model:
        group = pm.Data("row_group", groups, dims="row")
        observed = pm.Data("observed_flips", flips, dims="row")

        theta = pooled_rates(scale)
        pm.Bernoulli("flips", theta[group], observed=observed, dims="row")
    return model


def pooled_rates(scale: float) -> TensorVariable:
    """theta ~ Beta(μκ, (1 − μ)κ), for a uniform mean μ and a strength p(κ) ∝ (scale + κ)^(−3/2)."""
    mean = pm.Beta("population_mean", 1, 1)
    if scale == 0:
        strength = pm.HalfFlat("strength")
        pm.Potential("strength_prior", -1.5 * pm.math.log(strength))
    else:
        least = pm.Data("strength_scale", scale)
        strength = pm.Deterministic("strength", pm.Pareto("shifted_strength", 0.5, least) - least)
    return pm.Beta("theta", mean * strength, (1 - mean) * strength, dims="group")
