"""A Gaussian mixture: x ~ Σ_k pi[k] N(mu[k], Sigma[k]). NUTS needs the labels summed out.

The prior and the shapes are those of Gaussian classes. y has −1 for a row with no label, and X has
NaN for a missing cell.
"""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.math import sqrt
from pytensor.tensor import TensorVariable
from pytensor.tensor.linalg import cholesky

from conjugacy.core.arrays import Array
from conjugacy.models.distributions.inverse_wishart import InverseWishart
from conjugacy.models.gaussian_classes.pymc_model import MATRIX, MEANS, ROWS, Prior
from conjugacy.models.twin import Coords


def gaussian_mixture(X: Array, y: Array, prior: Prior, coords: Coords, covariance: str) -> pm.Model:
    alpha, m, kappa, nu, Psi = prior
    with pm.Model(coords=coords, model=None) as model:
        pi = pm.Dirichlet("pi", alpha, dims="class")
        if covariance == "diagonal":
            Sigma = pm.InverseGamma("Sigma", nu[:, None] / 2, Psi / 2, dims=MEANS)
            L = sqrt(Sigma)[..., None] * np.eye(X.shape[1])
        else:
            dims = MATRIX if covariance == "shared" else ("class", *MATRIX)
            L = cholesky(InverseWishart("Sigma", nu, Psi, dims=dims))
        mu = pm.MvNormal("mu", m, chol=L / sqrt(kappa)[:, None, None], dims=MEANS)

        weights = pi if (y < 0).all() else _given_labels(pi, y)
        components = pm.MvNormal.dist(mu, chol=L)
        if np.isnan(X).any():
            pm.Potential("x", pm.logp(pm.Mixture.dist(weights, components), _completed(X)))
        else:
            pm.Mixture(
                "x", weights, components, observed=pm.Data("observed_x", X, dims=ROWS), dims=ROWS
            )
    return model


def _given_labels(pi: TensorVariable, y: Array) -> TensorVariable:
    """Each row's weights. A label is itself observed, and puts all weight on its class."""
    pm.Categorical("y", pi, observed=y[y >= 0])
    return pt.where((y < 0)[:, None], pi, pt.eye(pi.shape[0])[y])


def _completed(X: Array) -> TensorVariable:
    """Each missing cell is one more unknown, counted in sds from its column's mean."""
    rows, columns = np.nonzero(np.isnan(X))
    missing = pm.Flat("missing", shape=len(rows))
    cells = np.nanmean(X, axis=0)[columns] + np.nanstd(X, axis=0)[columns] * missing
    return pt.as_tensor(np.nan_to_num(X))[rows, columns].set(cells)
