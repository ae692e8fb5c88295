"""Gamma and inverse-Gamma distributions: of rates of events, and of variances."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import special

from conjugacy.core.arrays import Array, Floats
from conjugacy.core.wording import numbers
from conjugacy.models.distributions.distribution import Summary, which
from conjugacy.models.distributions.independent import IndependentEntries
from conjugacy.models.distributions.log_scale import LogGamma
from conjugacy.models.distributions.notes import POLE_AT_ZERO
from conjugacy.models.distributions.supports import Positive

# From this shape on, `LogGamma` does not rely on SciPy's tails, and nor do the quantiles.
_LARGE_SHAPE = 2e5


@dataclass(frozen=True)
class GammaMarginal:
    """Gamma(shape, rate) distributions, with a density and tails that hold at any count."""

    shape: Array
    rate: Array

    def logpdf(self, x: ArrayLike, /) -> Array:
        x = np.asarray(x, dtype=float)
        with np.errstate(all="ignore"):
            # From the peak, as the logarithm of a vast shape would round away the distance to it.
            standard, over = self._standard, np.minimum(x * self.rate / self.shape, 1e300)
            drop = self.shape * (over - 1 - np.log(over))
            inside = standard.log_density(standard.peak) - drop - np.log(x)
            at_zero = special.xlogy(self.shape - 1, 0.0) + np.log(self.rate)
        return np.where((x < 0) | (x == np.inf), -np.inf, np.where(x == 0, at_zero, inside))

    def cdf(self, x: ArrayLike, /) -> Array:
        return self._tail(x, upper=False)

    def sf(self, x: ArrayLike, /) -> Array:
        return self._tail(x, upper=True)

    def ppf(self, q: ArrayLike, /) -> Array:
        return self._refined(special.gammaincinv(self.shape, q), special.ndtri(q))

    def isf(self, q: ArrayLike, /) -> Array:
        return self._refined(special.gammainccinv(self.shape, q), -special.ndtri(q))

    def entry(self, index: int | Array) -> "GammaMarginal":
        both = np.broadcast_arrays(self.shape, self.rate)
        return GammaMarginal(*(np.ravel(values)[index] for values in both))

    def sample(self, rng: np.random.Generator, size: tuple[int, ...]) -> Array:
        """Draws with `size` as leading axes. One too small for a float is the smallest float."""
        shape = (*size, *np.broadcast(self.shape, self.rate).shape)
        values = rng.standard_gamma(self.shape, shape) / self.rate
        return np.asarray(np.maximum(values, np.finfo(float).tiny))

    @property
    def _standard(self) -> LogGamma:
        return LogGamma(np.asarray(self.shape, dtype=float))

    def _tail(self, x: ArrayLike, upper: bool) -> Array:
        with np.errstate(all="ignore"):
            logs = np.log(np.maximum(x, 0) * self.rate)
            tail = np.exp(self._standard.log_tails(np.atleast_1d(logs))[upper])
        return tail.reshape(np.broadcast(logs, self.shape).shape)

    def _refined(self, standard: Array, score: Array) -> Array:
        large = (self.shape >= _LARGE_SHAPE) & np.isfinite(score)
        if large.any():
            with np.errstate(all="ignore"):
                standard = np.where(large, np.exp(self._standard.at_z_score(score)), standard)
        return np.asarray(standard / self.rate)


@dataclass(frozen=True)
class InverseGammaMarginal:
    """The distributions of 1/G for G ~ Gamma(shape, rate=scale)."""

    shape: Array
    scale: Array

    def logpdf(self, x: ArrayLike, /) -> Array:
        with np.errstate(all="ignore"):
            density = self._precision.logpdf(_reciprocal(x)) - 2 * np.log(x)
        return np.where(np.less_equal(x, 0) | np.isinf(x), -np.inf, density)

    def cdf(self, x: ArrayLike, /) -> Array:
        return self._precision.sf(_reciprocal(x))

    def sf(self, x: ArrayLike, /) -> Array:
        return self._precision.cdf(_reciprocal(x))

    def ppf(self, q: ArrayLike, /) -> Array:
        return _reciprocal(self._precision.isf(q))

    def isf(self, q: ArrayLike, /) -> Array:
        return _reciprocal(self._precision.ppf(q))

    def entry(self, index: int | Array) -> "InverseGammaMarginal":
        one = self._precision.entry(index)
        return InverseGammaMarginal(one.shape, one.rate)

    def sample(self, rng: np.random.Generator, size: tuple[int, ...]) -> Array:
        return _reciprocal(self._precision.sample(rng, size))

    def mean(self) -> Array:
        """NaN unless shape > 1."""
        return np.asarray(self.scale / np.where(self.shape > 1, self.shape - 1, np.nan))

    def variance(self) -> Array:
        """NaN unless shape > 2."""
        return np.asarray(self.mean() ** 2 / np.where(self.shape > 2, self.shape - 2, np.nan))

    @property
    def _precision(self) -> GammaMarginal:
        return GammaMarginal(self.shape, self.scale)


def _reciprocal(x: ArrayLike) -> Array:
    with np.errstate(divide="ignore", over="ignore"):
        return np.asarray(1 / np.abs(np.maximum(x, 0.0)))


@dataclass(frozen=True, eq=False, repr=False)
class Gamma(IndependentEntries):
    """p(θ) ∝ θ^(alpha − 1) exp(−beta θ). Both have shape (), or (G,) with `groups`."""

    alpha: Array
    beta: Array
    groups: pd.Index | None = None

    name, support = "theta", Positive()

    def __repr__(self) -> str:
        return f"Gamma({numbers(self.alpha)}, {numbers(self.beta)})"

    @property
    def marginal(self) -> GammaMarginal:
        return GammaMarginal(self.alpha, self.beta)

    def sample(self, rng: np.random.Generator, size: tuple[int, ...]) -> dict[str, Array]:
        return {"theta": self.marginal.sample(rng, size)}

    def mean(self) -> Summary:
        return Summary({"theta": np.asarray(self.alpha / self.beta)})

    def variance(self) -> Summary:
        return Summary({"theta": np.asarray(self.alpha / self.beta**2)})

    def mode(self) -> Summary:
        pole = self.alpha < 1
        note = POLE_AT_ZERO.format(groups=which(pole, self.groups))
        mode = np.asarray(np.maximum(self.alpha - 1, 0) / self.beta)
        return Summary({"theta": mode}, (note,) if pole.any() else ())


def log_gamma_constant(alpha: Floats, beta: Floats) -> Array:
    """log(beta^alpha / Γ(alpha)), taken as 0 for an improper prior, whose beta is 0."""
    alpha, beta = (np.where(np.greater(beta, 0), value, 1.0) for value in (alpha, beta))
    return np.asarray(alpha * np.log(beta) - special.gammaln(alpha))
