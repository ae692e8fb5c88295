"""Means that share a Normal prior, whose own mean and sd are learned too."""

import numpy as np
import pymc as pm
from pytensor.tensor import TensorVariable

from conjugacy.core.arrays import Array
from conjugacy.models.normal_means.pymc_model import observe_mean, observe_scatter
from conjugacy.models.twin import Coords


def pooled_rows(values: Array, groups: Array, tau_scale: float, coords: Coords) -> pm.Model:
    """values[i] ~ N(mu[groups[i]], sigma2), where `groups` holds positions."""
    with pm.Model(coords=coords, model=None) as model:
        observed = pm.Data("observed_y", values, dims="row")
        group = pm.Data("row_group", groups, dims="row")

        sigma = pm.math.sqrt(reference_variance())
        mu = pooled_means(pm.Data("tau_scale", tau_scale) * sigma)
        pm.Normal("y", mu[group], sigma, observed=observed, dims="row")
    return model


def pooled_summaries(
    count: Array, sample_mean: Array, scatter: float, tau_scale: float, coords: Coords
) -> pm.Model:
    """The mean of n rows is N(mu, sigma2 / n), and the scatter within all groups sigma2 × χ²."""
    with pm.Model(coords=coords, model=None) as model:
        sigma2 = reference_variance()
        mu = pooled_means(pm.Data("tau_scale", tau_scale) * pm.math.sqrt(sigma2))

        observe_mean(sample_mean, count, mu, sigma2 * np.ones(len(count)), "group")
        observe_scatter(scatter, np.maximum(count - 1, 0).sum(), sigma2)
    return model


def pooled_estimates(
    estimates: Array, errors: Array, groups: Array | None, tau_scale: float, coords: Coords
) -> pm.Model:
    """estimates[i] ~ N(mu[groups[i]], errors[i]²). With no `groups`, there is one for each."""
    dims = "group" if groups is None else "row"
    with pm.Model(coords=coords, model=None) as model:
        y, se = pm.Data("estimates", estimates, dims=dims), pm.Data("errors", errors, dims=dims)
        group = ... if groups is None else pm.Data("row_group", groups, dims="row")

        mu = pooled_means(pm.Data("tau_scale", tau_scale))
        pm.Normal("y", mu[group], se, observed=y, dims=dims)
    return model


def reference_variance() -> TensorVariable:
    """p(sigma2) ∝ 1 / sigma2."""
    sigma2 = pm.HalfFlat("sigma2")
    pm.Potential("reference_prior", -pm.math.log(sigma2))
    return sigma2


def pooled_means(scale: TensorVariable) -> TensorVariable:
    """mu ~ N(m, tau²), for a flat mean m, and half a Student for tau."""
    mean = pm.Flat("population_mean")
    tau = pm.HalfStudentT("tau", nu=2, sigma=scale)
    return pm.Normal("mu", mean, tau, dims="group")
