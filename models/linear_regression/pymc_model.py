"""Linear regression: y ~ N(intercept + X beta, sigma2), with a Normal-inverse-Gamma prior."""

import numpy as np
import pymc as pm
from pytensor.tensor import TensorVariable

from conjugacy.core.arrays import Array
from conjugacy.models.normal_means.prior import NIGParameters
from conjugacy.models.normal_means.pymc_model import mean_prior, observe_scatter, variance_prior
from conjugacy.models.twin import Coords


def regression_rows(
    X: Array, y: Array, prior: NIGParameters, coords: Coords, log: bool = False
) -> pm.Model:
    """y[i], or its `log`, ~ N(intercept + X[i] · beta, sigma2). `coords` names each "feature"."""
    with pm.Model(coords=coords, model=None) as model:
        x, observed = pm.Data("X", X, dims=("row", "feature")), pm.Data("observed_y", y, dims="row")

        sigma2 = variance_prior(prior)
        intercept, beta = coefficient_prior(prior.mean, prior.kappa, sigma2)
        likelihood = pm.LogNormal if log else pm.Normal
        likelihood("y", intercept + x @ beta, pm.math.sqrt(sigma2), observed=observed, dims="row")
    return model


def regression_summaries(
    R: Array, projection: Array, scatter: float, degrees: int, prior: NIGParameters, coords: Coords
) -> pm.Model:
    """With [1 X] = QR, the projection Qᵀy is a regression on R, and the rest of y is noise."""
    with pm.Model(coords=coords, model=None) as model:
        r, observed = pm.Data("R", R), pm.Data("observed_projection", projection, dims="direction")

        sigma2 = variance_prior(prior)
        intercept, beta = coefficient_prior(prior.mean, prior.kappa, sigma2)
        line = r[:, 0] * intercept + r[:, 1:] @ beta
        pm.Normal("projection", line, pm.math.sqrt(sigma2), observed=observed, dims="direction")
        observe_scatter(scatter, float(degrees), sigma2)
    return model


def coefficient_prior(
    mean: Array, kappa: Array, sigma2: TensorVariable
) -> tuple[TensorVariable, TensorVariable]:
    """(intercept, beta) ~ N(mean, sigma2 × kappa⁻¹), which is flat where kappa is 0."""
    diagonal = np.diag(kappa)
    if np.any(kappa != np.diag(diagonal)):
        chol = pm.math.sqrt(sigma2) * pm.Data("chol", np.linalg.cholesky(np.linalg.inv(kappa)))
        both = pm.MvNormal("coefficients", pm.Data("mean", mean), chol=chol)
        intercept = pm.Deterministic("intercept", both[0])
        return intercept, pm.Deterministic("beta", both[1:], dims="feature")
    intercept = mean_prior(mean[0], diagonal[0], sigma2, name="intercept")
    return intercept, mean_prior(mean[1:], diagonal[1:], sigma2, "feature", name="beta")
