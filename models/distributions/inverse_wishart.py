"""The inverse-Wishart distribution for PyMC, whose own Wishart rounds nu down to an integer."""

from collections.abc import Sequence

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pymc.distributions.shape_utils import rv_size_is_none
from pymc.logprob.transforms import Transform
from pytensor.tensor import TensorLike, TensorVariable
from pytensor.tensor.linalg import cholesky, solve_triangular


def InverseWishart(
    name: str, nu: TensorLike, scale: TensorLike, **kwargs: object
) -> TensorVariable:
    """p(Σ) ∝ |Σ|^(−(nu + d + 1)/2) exp(−tr(scale Σ⁻¹)/2), normalised, for any real nu > d − 1.

    `scale` has shape (..., d, d) and `nu` shape (...). Keywords, such as `dims`, go to PyMC.

    >>> with pm.Model() as model:
    ...     Sigma = InverseWishart("Sigma", nu=3.5, scale=np.eye(2))
    >>> Sigma.ndim, [variable.name for variable in model.free_RVs]
    (2, ['Sigma'])
    """
    nu, scale = (pt.as_tensor(value).astype(pytensor.config.floatX) for value in (nu, scale))
    return pm.CustomDist(
        name,
        nu,
        scale,
        logp=_logp,
        dist=_draw,
        support_point=_mode,
        signature="(),(d,d)->(d,d)",
        class_name="InverseWishart",
        default_transform=_RelativeFactor(int(scale.shape[-1].eval(mode="FAST_COMPILE"))),
        **kwargs,
    )


def FlatCovariance(name: str, d: int, **kwargs: object) -> TensorVariable:
    """p(Σ) ∝ 1 over d × d covariances, as `pm.HalfFlat` is over a variance. It has no draws."""
    return pm.CustomDist(
        name,
        pt.eye(d),
        logp=lambda Sigma, identity: pt.zeros_like(Sigma[..., 0, 0]),
        support_point=lambda Sigma, size, identity: (
            identity if rv_size_is_none(size) else pt.full((*size, d, d), identity)
        ),
        signature="(d,d)->(d,d)",
        class_name="FlatCovariance",
        default_transform=_PlainFactor(d),
        **kwargs,
    )


def half_log_det(factor: TensorVariable) -> TensorVariable:
    """log |Σ| / 2, from Σ's Cholesky factor."""
    return pt.log(pt.diagonal(factor, axis1=-2, axis2=-1)).sum(axis=-1)


def _logp(Sigma: TensorVariable, nu: TensorVariable, scale: TensorVariable) -> TensorVariable:
    d, L, C = scale.shape[-1], cholesky(Sigma), cholesky(scale)
    log_gamma = pt.gammaln((nu[..., None] - pt.arange(d)) / 2).sum(axis=-1)
    constant = nu * d / 2 * np.log(2) + d * (d - 1) / 4 * np.log(np.pi) + log_gamma
    trace = (solve_triangular(L, C, lower=True) ** 2).sum(axis=(-2, -1))
    return nu * half_log_det(C) - (nu + d + 1) * half_log_det(L) - trace / 2 - constant


def bartlett(df: TensorVariable, like: TensorVariable, size: TensorVariable) -> TensorVariable:
    """Random lower triangular A, as wide as the matrix `like`, with A Aᵀ ~ Wishart(df, I).

    It is the decomposition of Bartlett (1933).
    """
    d = like.shape[-1]
    batch = (df * like[..., 0, 0]).shape if rv_size_is_none(size) else size
    shape, left = (*batch, d, d), df[..., None] - pt.arange(d)
    # A whole df below d gives a singular matrix, whose last columns are 0.
    squares = pm.ChiSquared.dist(pt.where(left > 0, left, 1), size=shape[:-1])
    A = pt.tril(pm.Normal.dist(size=shape), -1) + pt.eye(d) * pt.sqrt(squares)[..., None]
    return A * (left > 0)[..., None, :]


def _draw(nu: TensorVariable, scale: TensorVariable, size: TensorVariable) -> TensorVariable:
    root = solve_triangular(bartlett(nu, scale, size), cholesky(scale).mT, lower=True)
    return root.mT @ root


def _mode(
    Sigma: TensorVariable, size: TensorVariable, nu: TensorVariable, scale: TensorVariable
) -> TensorVariable:
    return pt.full_like(Sigma, scale / (nu[..., None, None] + scale.shape[-1] + 1))


class _RelativeFactor(Transform):  # type: ignore[misc]
    """Σ = (C A)(C A)ᵀ, where C Cᵀ is the mode, so that the free entries of A have no units."""

    name, ndim_supp = "factor", 1

    def __init__(self, d: int) -> None:
        self.d, self.eye, self.lower = d, np.eye(d, dtype="int8"), np.tril_indices(d)
        self.layout = np.zeros((d, d), dtype=int)
        self.layout[self.lower] = np.arange(d * (d + 1) // 2)

    def _unit(self, inputs: Sequence[TensorVariable]) -> TensorVariable:
        _, nu, scale, *_ = inputs
        return cholesky(scale) / pt.sqrt(nu + self.d + 1)[..., None, None]

    def forward(self, Sigma: TensorVariable, *inputs: TensorVariable) -> TensorVariable:
        A = solve_triangular(self._unit(inputs), cholesky(Sigma), lower=True)
        return pt.where(self.eye, pt.log(A), A)[..., self.lower[0], self.lower[1]]

    def backward(self, value: TensorVariable, *inputs: TensorVariable) -> TensorVariable:
        free = value[..., self.layout]
        A = free * np.tri(self.d, k=-1, dtype="int8") + pt.exp(free * self.eye) * self.eye
        L = self._unit(inputs) @ A
        L.tag.lower_triangular = True  # PyTensor then skips the factorisation of L Lᵀ
        return L @ L.mT

    def log_jac_det(self, value: TensorVariable, *inputs: TensorVariable) -> TensorVariable:
        powers = np.diag(np.arange(self.d + 1, 1, -1))[self.lower]
        units = (self.d + 1) * half_log_det(self._unit(inputs))
        return self.d * np.log(2) + (value * powers).sum(axis=-1) + units


class _PlainFactor(_RelativeFactor):
    """Σ = A Aᵀ, where there is no mode."""

    def _unit(self, inputs: Sequence[TensorVariable]) -> TensorVariable:
        return pt.eye(self.d)
