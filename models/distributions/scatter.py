"""The distribution of the scatter Σᵢ (xᵢ − x̄)(xᵢ − x̄)ᵀ of n Normal rows: Wishart(n − 1, Σ).

Its density is taken with respect to the rows, so that it is finite for a singular scatter too, and
its product with the density of the sample mean x̄ is exactly the likelihood of the rows.
"""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable
from pytensor.tensor.linalg import solve_triangular

from conjugacy.models.distributions.inverse_wishart import bartlett, half_log_det
from conjugacy.models.distributions.special import HALF_LOG_2PI


def Scatter(name: str, n: TensorVariable, chol: TensorVariable, **kwargs: object) -> TensorVariable:
    """One matrix for each count in `n`. `chol` is the Cholesky factor of Σ, or of each Σ."""

    def logp(S: TensorVariable, n: TensorVariable, L: TensorVariable) -> TensorVariable:
        d = L.shape[-1]
        W = solve_triangular(L, pt.eye(d), lower=True)
        # With W = L⁻¹, tr(Σ⁻¹ S) = tr(W S Wᵀ).
        trace = ((W @ S) * W).sum(axis=(-2, -1))
        return -(n - 1) * (half_log_det(L) + d * HALF_LOG_2PI) - (trace + d * pt.log(n)) / 2

    def draw(n: TensorVariable, L: TensorVariable, size: TensorVariable) -> TensorVariable:
        root = L @ bartlett(n - 1, L, size)
        return root @ root.mT

    options = {"signature": "(),(d,d)->(d,d)", "class_name": "Scatter", **kwargs}
    return pm.CustomDist(name, n, chol, logp=logp, dist=draw, **options)


def SumOfSquares(
    name: str, n: TensorVariable, variance: TensorVariable, **kwargs: object
) -> TensorVariable:
    """The scatter of one feature: the variance times a χ² with n − 1 degrees of freedom."""

    def logp(S: TensorVariable, n: TensorVariable, variance: TensorVariable) -> TensorVariable:
        return -((n - 1) * pt.log(2 * np.pi * variance) + S / variance + pt.log(n)) / 2

    def draw(n: TensorVariable, variance: TensorVariable, size: TensorVariable) -> TensorVariable:
        df = pt.where(n > 1, n - 1, 1)
        return (n > 1) * pm.Gamma.dist(df / 2, 1 / (2 * variance), size=size)

    options = {"class_name": "SumOfSquares", **kwargs}
    return pm.CustomDist(name, n, variance, logp=logp, dist=draw, **options)
