"""Gamma and Wishart distributions and their inverses, as factors of a product."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from conjugacy.core.arrays import Array, diagonal, inverse_factor, log_determinant, outer
from conjugacy.core.wording import numbers
from conjugacy.models.distributions.gamma import GammaMarginal, InverseGammaMarginal
from conjugacy.models.distributions.marginals import Marginal, marginal_scores
from conjugacy.models.distributions.normal_inverse_wishart import scores
from conjugacy.models.distributions.normal_inverse_wishart.parameters import (
    NIWParameters,
    inverse_wishart_log_density,
    inverse_wishart_variance,
)
from conjugacy.models.distributions.product import Factor, FactorScores
from conjugacy.models.distributions.special import log_rising
from conjugacy.models.distributions.variable_layout import VariableLayout


@dataclass(frozen=True, eq=False)
class Scales(Factor):
    """Matrices S for which Σ = S^power is InverseWishart(nu, psi). A number is a 1 × 1 matrix.

    So `power` is 1 for a variance, −1 for a precision or a rate, and ±2 for their square roots.
    `indices` and `psi` have shape (B, d, d), and `nu` (B,). Each Σ is the covariance of `rows`
    normal vectors in a later factor, which moves the joint mode.
    """

    indices: Array
    nu: Array
    psi: Array
    power: int
    rows: int = 0

    @property
    def scales_others(self) -> bool:
        return self.rows > 0

    @property
    def size(self) -> int:
        """d."""
        return int(self.psi.shape[-1])

    @property
    def df(self) -> Array:
        """The degrees of freedom of a normal entry once Σ is integrated out, shape (B, 1, 1)."""
        return self.nu[:, None, None] - (self.size - 1)

    def covariances(self, flat: Array) -> Array:
        """Σ, of shape (..., B, d, d)."""
        return self.raised(flat[..., self.indices].astype(float), self.power)

    def typical(self) -> Array:
        """A value of S in the midst of its mass."""
        return self.raised(self.psi / self.nu[:, None, None], 1 / self.power)

    def raised(self, matrices: Array, power: float) -> Array:
        if self.size == 1 or power == 1:
            return np.asarray(matrices**power)
        whiten = inverse_factor(np.linalg.cholesky(matrices))
        return np.asarray(whiten.mT @ whiten)

    def mode(self) -> Array:
        inside = self._modal_divisor > 0
        mode = self.raised(self.psi / np.where(inside, self._modal_divisor, 1), 1 / self.power)
        return np.where(inside, mode, 0.0 if self.size == 1 and not self.rows else np.nan)

    def poles(self, mode: Array) -> Array:
        return np.broadcast_to(self._modal_divisor < 0, self.psi.shape)

    @property
    def _modal_divisor(self) -> Array:
        return np.asarray(self.nu[:, None, None] + self.rows + (self.size + 1) / self.power)


class Gammas(Scales):
    """d = 1: S^(−power) is Gamma(nu/2, rate=psi/2)."""

    def description(self, layout: VariableLayout) -> str:
        family = "InverseGamma" if self.power > 0 else "Gamma"
        text = f"{family}({numbers(self.nu / 2)}, {numbers(self.psi / 2)})"
        return text if abs(self.power) == 1 else f"√{text}"

    @property
    def _all(self) -> Marginal:
        return self.marginal(np.arange(len(self.nu)))

    def log_density(self, flat: Array) -> Array:
        return np.asarray(self._all.logpdf(flat[..., self.indices.ravel()]).sum(axis=-1))

    def sample(self, rng: np.random.Generator, flat: Array) -> Array:
        gammas = GammaMarginal(self.df / 2, self.psi / 2).sample(rng, flat.shape[:-1])
        with np.errstate(over="ignore"):
            return np.asarray(np.minimum(gammas ** (-1 / self.power), np.finfo(float).max))

    def _moment(self, order: int) -> Array:
        # E[G^k] = Γ(shape + k) / Γ(shape) / rate^k, for G ~ Gamma(shape, rate).
        exponent = -order / self.power
        shape = np.where(self.df / 2 + exponent > 0, self.df / 2, np.nan)
        return np.asarray(np.exp(log_rising(shape, exponent)) * (self.psi / 2) ** -exponent)

    def mean(self) -> Array:
        if self.power == 1:
            return InverseGammaMarginal(self.df / 2, self.psi / 2).mean()
        return self.df / self.psi if self.power == -1 else self._moment(1)

    def variance(self) -> Array:
        if self.power == 1:
            return InverseGammaMarginal(self.df / 2, self.psi / 2).variance()
        if self.power == -1:
            return np.asarray(2 * self.df / self.psi**2)
        return np.asarray(self._moment(2) - self._moment(1) ** 2)

    def marginal(self, entries: Array) -> Marginal:
        return _gamma_power(self.nu[entries] / 2, self.psi.ravel()[entries] / 2, self.power)

    def scores(self, flat: Array, present: Array, rng: np.random.Generator) -> FactorScores:
        indices = self.indices.ravel()
        yield indices, marginal_scores(self._all, flat[:, indices].astype(float), rng), ""


class Wisharts(Scales):
    """d > 1, where `power` is 1 or −1. The moments are in Gupta and Nagar (2000), chapter 3."""

    @cached_property
    def _niw(self) -> NIWParameters:
        count = len(self.nu)
        means = np.zeros((count, 1, self.size))
        return NIWParameters(means, np.ones(count), self.nu, self.psi[:, None])

    @cached_property
    def _scale(self) -> Array:
        """The scale matrix of S itself."""
        return self.raised(self.psi, self.power)

    def description(self, layout: VariableLayout) -> str:
        return f"{'Inverse' * (self.power > 0)}Wishart({numbers(self.nu)}, {numbers(self._scale)})"

    def log_density(self, flat: Array) -> Array:
        cholesky = np.linalg.cholesky(flat[..., self.indices])
        whiten = inverse_factor(cholesky) if self.power > 0 else cholesky.mT
        log_volume = self.power * log_determinant(cholesky)
        each = inverse_wishart_log_density(self.nu, self._niw.factor[:, 0], whiten, log_volume)
        if self.power < 0:
            each += (self.size + 1) * log_volume  # the Jacobian of Σ = S⁻¹ is |Σ|^(d + 1)
        return np.asarray(each.sum(axis=-1))

    def sample(self, rng: np.random.Generator, flat: Array) -> Array:
        cholesky = self._niw.sample(rng, flat.shape[:-1])[1][..., 0, :, :]
        cholesky = cholesky if self.power > 0 else inverse_factor(cholesky).mT
        return np.asarray(cholesky @ cholesky.mT)

    def mean(self) -> Array:
        if self.power < 0:
            return np.asarray(self.nu[:, None, None] * self._scale)
        return np.asarray(self.psi / np.where(self.df > 2, self.df - 2, np.nan))

    def variance(self) -> Array:
        if self.power > 0:
            return inverse_wishart_variance(np.where(self.df > 4, self.df, np.nan), self.psi)
        products = outer(diagonal(self._scale))
        return np.asarray(self.nu[:, None, None] * (self._scale**2 + products))

    def marginal(self, entries: Array) -> Marginal:
        # Only an entry on the diagonal has a distribution in closed form.
        on_diagonal = np.where(np.eye(self.size), np.ones(self.psi.shape), np.nan)
        shape = on_diagonal * (self.df if self.power > 0 else self.nu[:, None, None]) / 2
        rate = (on_diagonal * self._scale) ** self.power / 2
        return _gamma_power(shape.ravel()[entries], rate.ravel()[entries], self.power)

    def scores(self, flat: Array, present: Array, rng: np.random.Generator) -> FactorScores:
        cholesky = scores.reliable_factors(self.covariances(flat), flat.dtype)
        values = self.power * scores.covariance_scores(self._niw, cholesky[:, :, None])[:, :, 0]
        lower = np.tri(self.size, dtype=bool)
        given = "given the rows before it"
        yield self.indices[:, lower].ravel(), values[..., lower].reshape(len(flat), -1), given


def _gamma_power(shape: Array, rate: Array, power: int) -> Marginal:
    """The distribution of S, if S^(−power) is Gamma(shape, rate)."""
    if abs(power) == 1:
        return InverseGammaMarginal(shape, rate) if power > 0 else GammaMarginal(shape, rate)
    from scipy import stats

    marginal: Marginal = stats.gengamma(shape, -power, scale=rate ** (1 / power))
    return marginal
