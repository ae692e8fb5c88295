"""Gaussian classes: a row is in class k with probability pi[k], and then x ~ N(mu[k], Sigma[k]).

With K classes, d features and N rows, alpha and kappa have shape (K,), m (K, d), X (N, d), and y
(N,), which holds positions among the classes. `coords` labels "class", "feature" and "feature_2".
"""

from typing import NamedTuple

import pymc as pm
from pymc.math import sqrt
from pytensor.tensor import TensorVariable
from pytensor.tensor.linalg import cholesky
from pytensor.tensor.sharedvar import TensorSharedVariable

from conjugacy.core.arrays import Array
from conjugacy.models.distributions.inverse_wishart import InverseWishart
from conjugacy.models.distributions.scatter import Scatter, SumOfSquares
from conjugacy.models.twin import Coords

MEANS, MATRIX, ROWS = ("class", "feature"), ("feature", "feature_2"), ("row", "feature")


class Prior(NamedTuple):
    """pi ~ Dirichlet(alpha), Sigma ~ InverseWishart(nu, Psi), and mu ~ N(m, Sigma/kappa)."""

    alpha: Array
    m: Array
    kappa: Array
    nu: Array
    Psi: Array


def gaussian_classes(X: Array, y: Array, prior: Prior, coords: Coords) -> pm.Model:
    """Each class has its own covariance if Psi has shape (K, d, d), and all share one if (d, d)."""
    alpha, m, kappa, nu, Psi = prior
    shared = Psi.ndim == 2
    with pm.Model(coords=coords, model=None) as model:
        a = pm.Data("alpha", alpha, dims="class")
        X, y = pm.Data("observed_x", X, dims=ROWS), pm.Data("observed_y", y, dims="row")

        pi = pm.Dirichlet("pi", a, dims="class")
        Sigma = InverseWishart("Sigma", nu, Psi, dims=MATRIX if shared else ("class", *MATRIX))
        L = cholesky(Sigma)
        mu = pm.MvNormal("mu", m, chol=L / sqrt(kappa)[:, None, None], dims=MEANS)

        pm.Categorical("y", pi, observed=y, dims="row")
        pm.MvNormal("x", mu[y], chol=L if shared else L[y], observed=X, dims=ROWS)
    return model


def naive_bayes(X: Array, y: Array, prior: Prior, coords: Coords) -> pm.Model:
    """Features are independent within a class. Sigma and Psi hold variances, in shape (K, d)."""
    alpha, m, kappa, nu, Psi = prior
    with pm.Model(coords=coords, model=None) as model:
        a = pm.Data("alpha", alpha, dims="class")
        X, y = pm.Data("observed_x", X, dims=ROWS), pm.Data("observed_y", y, dims="row")

        pi = pm.Dirichlet("pi", a, dims="class")
        Sigma = pm.InverseGamma("Sigma", nu[:, None] / 2, Psi / 2, dims=MEANS)
        mu = pm.Normal("mu", m, sqrt(Sigma / kappa[:, None]), dims=MEANS)

        pm.Categorical("y", pi, observed=y, dims="row")
        pm.Normal("x", mu[y], sqrt(Sigma)[y], observed=X, dims=ROWS)
    return model


def gaussian_classes_of_statistics(
    counts: Array, means: Array, scatter: Array, prior: Prior, coords: Coords
) -> pm.Model:
    """`gaussian_classes`, observed through each class's count, sample mean and scatter matrix."""
    alpha, m, kappa, nu, Psi = prior
    shared, (k, dim) = Psi.ndim == 2, _seen(counts)
    with pm.Model(coords=coords, model=None) as model:
        a, n = pm.Data("alpha", alpha, dims="class"), pm.Data("counts", counts, dims="class")
        mean = pm.Data("observed_mean", means[k], dims=(dim, "feature"))
        S = pm.Data("observed_scatter", scatter[k], dims=(dim, *MATRIX))

        pi = pm.Dirichlet("pi", a, dims="class")
        Sigma = InverseWishart("Sigma", nu, Psi, dims=MATRIX if shared else ("class", *MATRIX))
        L = cholesky(Sigma)
        mu = pm.MvNormal("mu", m, chol=L / sqrt(kappa)[:, None, None], dims=MEANS)

        _multinomial("y", pi, observed=n)
        n, mu, L = n[k], mu[k], L if shared else L[k]
        error = L / sqrt(n)[:, None, None]
        pm.MvNormal("class_mean", mu, chol=error, observed=mean, dims=(dim, "feature"))
        Scatter("scatter", n, L, observed=S, dims=(dim, *MATRIX))
    return model


def naive_bayes_of_statistics(
    counts: Array, means: Array, scatter: Array, prior: Prior, coords: Coords
) -> pm.Model:
    """`naive_bayes`, observed through each class's count, sample means and sums of squares."""
    alpha, m, kappa, nu, Psi = prior
    k, dim = _seen(counts)
    with pm.Model(coords=coords, model=None) as model:
        a, n = pm.Data("alpha", alpha, dims="class"), pm.Data("counts", counts, dims="class")
        mean = pm.Data("observed_mean", means[k], dims=(dim, "feature"))
        S = pm.Data("observed_scatter", scatter[k], dims=(dim, "feature"))

        pi = pm.Dirichlet("pi", a, dims="class")
        Sigma = pm.InverseGamma("Sigma", nu[:, None] / 2, Psi / 2, dims=MEANS)
        mu = pm.Normal("mu", m, sqrt(Sigma / kappa[:, None]), dims=MEANS)

        _multinomial("y", pi, observed=n)
        n, mu, Sigma = n[k][:, None], mu[k], Sigma[k]
        pm.Normal("class_mean", mu, sqrt(Sigma / n), observed=mean, dims=(dim, "feature"))
        SumOfSquares("scatter", n, Sigma, observed=S, dims=(dim, "feature"))
    return model


def _seen(counts: Array) -> tuple[slice | Array, str]:
    """The classes that have a sample mean, and the name of their dimension."""
    return (slice(None), "class") if counts.all() else (counts.nonzero()[0], "class_with_rows")


def _multinomial(name: str, pi: TensorVariable, observed: TensorSharedVariable) -> None:
    if (observed.get_value() % 1).any():  # weighted rows, whose counts PyMC would round
        pm.Potential(name, observed * pm.math.log(pi), dims="class")
    else:
        pm.Multinomial(name, observed.sum().astype("int64"), pi, observed=observed, dims="class")
