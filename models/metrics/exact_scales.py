"""The scales on which Beta, Gamma and Student distributions keep their digits at any count."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import log_expit, stdtr

from conjugacy.core.arrays import Array
from conjugacy.models.distributions.gamma import GammaMarginal
from conjugacy.models.distributions.log_scale import LogGamma, LogitBeta
from conjugacy.models.distributions.marginals import BetaMarginal
from conjugacy.models.distributions.student import StudentMarginal
from conjugacy.models.metrics.pair import SURELY
from conjugacy.models.metrics.rescaled import Rescaled, rescaled

_SCORES = np.array([[-38.0], [-16], [-8], [-4], [0], [4], [8], [16], [38]])
# The square of a distance must stay a float.
_FARTHEST = 300.0


def shifted_log(log_value: Array, step: float) -> Array:
    """log(value + step), or −∞ where that is not positive."""
    if step >= 0:
        return np.asarray(np.logaddexp(log_value, np.log(step)))
    return np.asarray(log_value + np.log(-np.expm1(np.minimum(np.log(-step) - log_value, 0))))


def shifted_logit(x: Array, step: float) -> Array:
    """logit(θ + step), from logit θ."""
    return np.asarray(shifted_log(log_expit(x), step) - shifted_log(log_expit(-x), -step))


def multiplied_logit(x: Array, log_ratio: float) -> Array:
    """logit(θ × ratio), from logit θ."""
    if log_ratio == 0:
        return x
    log_theta = np.minimum(log_expit(x) + log_ratio, 0)
    return np.asarray(log_theta - np.log(-np.expm1(log_theta)))


def odds_tail(a: Array | float, b: Array | float, log_odds: float, upper: bool) -> float:
    """P(G_a / G_b > odds), or its complement. That ratio of Gammas is the odds of a Beta(a, b)."""
    tails = LogitBeta(np.atleast_1d(a), np.atleast_1d(b)).log_tails(np.full((1, 1), log_odds))
    return float(np.exp(tails[upper][0, 0]))


class LogitRates(LogitBeta, Rescaled):
    """x = logit θ, for θ ~ Beta(a, b). Means are cross-multiplied, so two near 1 stay apart."""

    tolerances = (1e-10, 1e-290)

    def shifted(self, x: Array, step: float, other: Self) -> Array:
        return shifted_logit(x, step)

    def multiplied(self, x: Array, log_ratio: float, other: Self) -> Array:
        return multiplied_logit(x, log_ratio)

    def centre_and_width(self) -> tuple[Array, Array]:
        total = self.a + self.b
        return self.a / total, np.sqrt(self.a * self.b / (total + 1)) / total

    def keys(self) -> Array:
        return np.asarray(self.a + 1j * self.b)

    @property
    def largest_difference(self) -> float:
        return 1.0

    def leader_and_gaps(self, means: Array, sign: int) -> tuple[int, Array]:
        a, b = self.a, self.b
        leader = int(np.argmax(sign * a / b))
        gaps = sign * (a[leader] * b - a * b[leader]) / ((a + b) * (a + b)[leader])
        return leader, np.maximum(gaps, 0)

    def mean_difference_and_lift(self, other: Self, means: Array) -> tuple[float, float]:
        a, b, c, d = self.a[0], self.b[0], other.a[0], other.b[0]
        # E[1/θ₂] = (c + d − 1) / (c − 1).
        lift = (a * d - b * (c - 1)) / ((a + b) * (c - 1)) if c > 1 else np.inf
        return (a * d - b * c) / ((a + b) * (c + d)), lift


@dataclass(frozen=True)
class LogRates(Rescaled):
    """x = log θ, where θ × rate follows a `standard` Gamma."""

    standard: LogGamma
    log_rate: Array

    def take(self, indices: Array) -> Self:
        return type(self)(self.standard.take(indices), self.log_rate[indices])

    def log_density(self, x: Array) -> Array:
        return self.standard.log_density(x + self.log_rate)

    def log_tails(self, x: Array) -> tuple[Array, Array]:
        return self.standard.log_tails(x + self.log_rate)

    def log_derivative(self, x: Array) -> Array:
        return x

    def breakpoints(self) -> Array:
        return np.asarray(self.standard.breakpoints() - self.log_rate)

    def shifted(self, x: Array, step: float, other: Self) -> Array:
        return shifted_log(x, step)

    def multiplied(self, x: Array, log_ratio: float, other: Self) -> Array:
        return x + log_ratio

    def centre_and_width(self) -> tuple[Array, Array]:
        mean = np.exp(self.standard.peak - self.log_rate)
        return mean, mean / np.sqrt(self.standard.a)

    def spans(self) -> tuple[Array, Array, Array]:
        peak, width = self.standard.peak - self.log_rate, self.standard.a**-0.5
        return peak - width * (9 + 27 * width), peak + 9 * width, width / (1 + width)

    def mean_reciprocal(self) -> float:
        shape = self.standard.a[0]
        return float(np.exp(self.log_rate[0]) / (shape - 1)) if shape > 1 else np.inf

    def ratio_tail(self, other: Self, log_ratio: float, upper: bool) -> float:
        log_odds = log_ratio + (self.log_rate[0] - other.log_rate[0])
        return odds_tail(self.standard.a, other.standard.a, log_odds, upper)


@dataclass(frozen=True)
class TamedStudents(Rescaled):
    """x = asinh((θ − origin) / width), where θ − origin is `centred`.

    The origin is that of the narrowest, so that a large offset costs no digits.
    """

    centred: StudentMarginal
    origin: float
    width: float

    def _offset(self, x: Array) -> Array:
        return np.asarray(self.width * np.sinh(np.clip(x, -_FARTHEST, _FARTHEST)))

    def _near_quantiles(self, scores: Array) -> Array:
        """Near those of these normal scores, which is all that a grid needs."""
        df = np.minimum(self.centred.df, 1e25)
        t = np.sign(scores) * np.sqrt(df * np.expm1(np.minimum(scores**2 / df, 700)))
        x = np.arcsinh(self.centred.at(t) / self.width)
        return np.asarray(np.clip(x, -_FARTHEST, _FARTHEST))

    def take(self, indices: Array) -> Self:
        return replace(self, centred=self.centred.entry(indices))

    def log_density(self, x: Array) -> Array:
        return np.asarray(self.centred.logpdf(self._offset(x)) + self.log_derivative(x))

    def log_tails(self, x: Array) -> tuple[Array, Array]:
        t = self.centred.standardised(self._offset(x))
        tail = stdtr(self.centred.df, -np.abs(t))
        near, far = np.log(tail), np.log1p(-tail)
        return np.where(t > 0, far, near), np.where(t > 0, near, far)

    def log_derivative(self, x: Array) -> Array:
        return np.asarray(np.log(self.width * np.cosh(np.clip(x, -_FARTHEST, _FARTHEST))))

    def breakpoints(self) -> Array:
        return self._near_quantiles(_SCORES)

    def shifted(self, x: Array, step: float, other: Self) -> Array:
        offset = self._offset(x) + (self.origin - other.origin + step)
        return np.asarray(np.arcsinh(offset / other.width))

    def multiplied(self, x: Array, log_ratio: float, other: Self) -> Array:
        log_ratio = np.clip(log_ratio, -_FARTHEST, _FARTHEST)
        # Near 1, the ratio itself would round away its effect on a large origin.
        gap = self.origin - other.origin + np.expm1(log_ratio) * self.origin
        gap = gap if abs(log_ratio) < 1 else np.exp(log_ratio) * self.origin - other.origin
        return np.asarray(np.arcsinh((np.exp(log_ratio) * self._offset(x) + gap) / other.width))

    def centre_and_width(self) -> tuple[Array, Array]:
        return np.asarray(self.origin + self.centred.loc), np.asarray(self.centred.scale)

    def spans(self) -> tuple[Array, Array, Array] | None:
        low, below, above, high = self._near_quantiles(np.array([[-9], [-0.5], [0.5], [9]]))
        return low, high, above - below

    @property
    def is_positive(self) -> bool:
        return bool(self.centred.cdf(-self.origin) < SURELY)


@rescaled.register
def _(marginal: BetaMarginal, relative: bool = False) -> Rescaled:
    return LogitRates(np.ravel(marginal.a), np.ravel(marginal.b))


@rescaled.register
def _(marginal: GammaMarginal, relative: bool = False) -> Rescaled:
    return LogRates(LogGamma(np.ravel(marginal.shape)), np.log(np.ravel(marginal.rate)))


@rescaled.register
def _(marginal: StudentMarginal, relative: bool = False) -> Rescaled:
    df, loc, scale = map(np.ravel, np.broadcast_arrays(marginal.df, marginal.loc, marginal.scale))
    return tamed(StudentMarginal(df, loc, scale), TamedStudents)


def tamed(flat: StudentMarginal, kind: type[TamedStudents]) -> Rescaled:
    """Of distributions whose parameters all have the shape (G,)."""
    narrowest = np.argmin(flat.scale)
    origin = flat.loc[narrowest]
    return kind(replace(flat, loc=flat.loc - origin), origin, 8 * flat.scale[narrowest])
