"""Each unit's (numerator, denominator) ~ N(mu, Sigma), and the ratio is mu[0] / mu[1]."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable
from pytensor.tensor.linalg import cholesky, solve_triangular

from conjugacy.core.arrays import Array
from conjugacy.models.distributions.inverse_wishart import (
    FlatCovariance,
    InverseWishart,
    half_log_det,
)
from conjugacy.models.distributions.normal_inverse_wishart.parameters import NIWParameters
from conjugacy.models.distributions.scatter import Scatter
from conjugacy.models.twin import Coords


def pair_rows(pairs: Array, groups: Array | None, prior: NIWParameters, coords: Coords) -> pm.Model:
    """pairs[i] ~ N(mu[groups[i]], Sigma[groups[i]]). `groups` holds positions, or is None."""
    with pm.Model(coords=coords, model=None) as model:
        observed = pm.Data("observed_y", pairs, dims=("row", "part"))
        group = ... if groups is None else pm.Data("row_group", groups, dims="row")
        mu, L = pair_prior(prior, ("group",) if "group" in coords else ())
        pm.MvNormal("y", mu[group], chol=L[group], observed=observed, dims=("row", "part"))
    return model


def pair_summaries(
    count: Array, mean: Array, scatter: Array, prior: NIWParameters, coords: Coords
) -> pm.Model:
    """The mean of n pairs is N(mu, Sigma / n), and their scatter is Wishart(n − 1, Sigma)."""
    dims = ("group",) if "group" in coords else ()
    seen = np.flatnonzero(count) if dims else 0
    with pm.Model(coords=coords, model=None) as model:
        n, sample_mean = pm.Data("count", count[seen]), pm.Data("observed_mean", mean[seen])
        mu, L = pair_prior(prior, dims)
        mu, L = (mu[seen], L[seen]) if dims else (mu, L)
        pm.MvNormal("sample_mean", mu, chol=L / pt.sqrt(n)[..., None, None], observed=sample_mean)
        Scatter("scatter", n, L, observed=pm.Data("observed_scatter", scatter[seen]))
    return model


def pair_prior(prior: NIWParameters, dims: tuple[str, ...]) -> tuple[TensorVariable, ...]:
    """mu, and the Cholesky factor of Sigma: Normal-inverse-Wishart, or the reference prior."""
    each = slice(None) if dims else 0
    vector, matrix = (*dims, "part"), (*dims, "part", "part_2")
    if prior.kappa.all():
        Sigma = InverseWishart("Sigma", prior.nu[each], prior.scale[each, 0], dims=matrix)
        L = cholesky(Sigma)
        error = L / np.sqrt(prior.kappa)[each, None, None]
        mu = pm.MvNormal("mu", prior.mean[each, 0], chol=error, dims=vector)
    else:
        L = cholesky(FlatCovariance("Sigma", 2, dims=matrix))
        mu = pm.Flat("mu", dims=vector)
        pm.Potential("reference_prior", -4 * half_log_det(L))
        if prior.scale.any():
            least = solve_triangular(L, prior.factor[each, 0], lower=True)
            pm.Potential("least_spread", -(least**2).sum() / 2)
    pm.Deterministic("ratio", mu[..., 0] / mu[..., 1], dims=dims or None)
    return mu, L
