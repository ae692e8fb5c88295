"""The distribution of a ratio of two means that are jointly Student's, by Fieller (1954).

The ratio is at most r if the mean of s − r d is at most 0, and that mean is Student's for every r.
The argument needs the mean of d to keep its sign, so the chance that it does not lies at ±∞.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from conjugacy.core.arrays import Array
from conjugacy.models.distributions.student import StudentMarginal
from conjugacy.models.metrics.exact_scales import TamedStudents, tamed
from conjugacy.models.metrics.independent import IndependentMetric, IndependentPair
from conjugacy.models.metrics.pair import Pair
from conjugacy.models.metrics.rescaled import Rescaled, rescaled

MAY_BE_ZERO = 0.01
"""With this chance that the denominator's mean has the other sign, a ratio has no mean."""
_REACH = 0.9
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(64)


@dataclass(frozen=True)
class Fieller(StudentMarginal):
    """With z = (r − loc)/scale, t = z / √(1 − 2 lean z + (width z)²) is Student's.

    `width` is the standard error of the denominator's mean over that mean, and `lean` that times
    its correlation with the residual. With both 0, this is Student's distribution.

    Quadrature needs all of the mass at finite values. So one that `is_continued` leaves the curve
    by its tangent, at nine tenths of the t at which the ratio would be infinite.
    """

    lean: Array
    width: Array
    is_non_negative: bool = False
    is_continued: bool = False

    @classmethod
    def of(cls, df: Array, means: Array, factor: Array, is_non_negative: bool) -> Self:
        """The two means (G, 2) are `means` + factor @ t, for a standard bivariate t."""
        loc = means[:, 0] / means[:, 1]
        of_numerator, of_denominator = np.moveaxis(factor / means[:, 1, None, None], 1, 0)
        residual = of_numerator - loc[:, None] * of_denominator
        scale, width = (np.linalg.norm(each, axis=1) for each in (residual, of_denominator))
        lean = np.vecdot(residual, of_denominator) / scale
        return cls(df, loc, scale, lean, width, is_non_negative)

    @property
    def unbounded(self) -> Array:
        """The mass at each of ±∞."""
        return np.asarray(special.stdtr(self.df, -self._last))

    @property
    def _last(self) -> Array:
        """The size of t at which the curve ends."""
        return np.asarray((_REACH if self.is_continued else 1) / np.maximum(self.width, 1e-100))

    def _curve(self, z: Array) -> tuple[Array, Array]:
        """t, and its derivative."""
        length = np.hypot(1 - self.lean * z, self._across * z)
        return z / length, (1 - self.lean * z) / length**3

    @property
    def _across(self) -> Array:
        return np.asarray(np.sqrt(np.maximum(self.width**2 - self.lean**2, 0)))

    def _inverse(self, t: Array) -> Array:
        return np.asarray(t / (np.sqrt(np.maximum(1 - (self._across * t) ** 2, 0)) + self.lean * t))

    @np.errstate(all="ignore")
    def _with_slope(self, x: ArrayLike) -> tuple[Array, Array]:
        z, last = super().standardised(x), self._last
        if self.is_continued:
            inside = np.clip(z, self._inverse(-last), self._inverse(last))
            t, slope = self._curve(inside)
            return t + slope * (z - inside), slope
        t, slope = self._curve(z)
        return np.where(np.isinf(z), z, np.clip(t, -last, last)), np.where(abs(t) < last, slope, 0)

    def standardised(self, x: ArrayLike) -> Array:
        return self._with_slope(x)[0]

    @np.errstate(all="ignore")
    def at(self, t: ArrayLike) -> Array:
        z = self._inverse(inside := np.clip(t, -self._last, self._last))
        beyond = (t - inside) / self._curve(z)[1] if self.is_continued else np.copysign(np.inf, t)
        return super().at(np.where(inside == t, z, self.is_continued * np.nan_to_num(z) + beyond))

    @np.errstate(all="ignore")
    def logpdf(self, x: ArrayLike, /) -> Array:
        t, slope = self._with_slope(x)
        return np.asarray(StudentMarginal(self.df, 0, 1).logpdf(t) + np.log(slope / self.scale))

    @np.errstate(all="ignore")
    def mean(self) -> Array:
        """Of the continued distribution: strictly, any ratio of Student's means has none."""
        last = _REACH / np.maximum(self.width, 1e-6)
        standard, top = StudentMarginal(self.df, 0, 1), np.arcsinh(last)
        t = np.sinh(np.multiply.outer((1 + _NODES) / 2, top))
        # The odd part of z(t) averages 0, and its even part is −lean t²/(1 − width² t²).
        even = t**2 / (1 - (self.width * t) ** 2)
        inner = top * (_WEIGHTS @ (even * np.exp(standard.logpdf(t)) * np.hypot(1, t)))
        room, beyond = 1 - (self.width * last) ** 2, standard.sf(last)
        excess = (self.df + last**2) / (self.df - 1) * np.exp(standard.logpdf(last)) - last * beyond
        outer = 2 * (last**2 / room * beyond + 2 * last / room**2 * excess)
        exists = (self.df > 1) & (self.unbounded < MAY_BE_ZERO)
        return np.where(exists, self.loc - self.scale * self.lean * (inner + outer), np.nan)

    def entry(self, index: int | Array) -> Self:
        arrays = self.df, self.loc, self.scale, self.lean, self.width
        df, loc, scale, lean, width = (np.ravel(values)[index] for values in arrays)
        return replace(self, df=df, loc=loc, scale=scale, lean=lean, width=width)


@dataclass(frozen=True)
class _TamedRatios(TamedStudents):
    centred: Fieller

    @property
    def is_positive(self) -> bool:
        """Where no unit is negative, a little mass below 0 is only the bell curve's."""
        is_clear = self.centred.is_non_negative and self.centred.cdf(-self.origin) < MAY_BE_ZERO
        return bool(is_clear) or super().is_positive

    def spans(self) -> None:
        """The tangents leave a kink, on which the trapezoid rule is not to be trusted."""


@rescaled.register
def _(marginal: Fieller, relative: bool = False) -> Rescaled:
    flat = marginal.entry(np.arange(np.size(marginal.loc)))
    return tamed(replace(flat, is_continued=True), _TamedRatios)


@dataclass(frozen=True, eq=False)
class _RatioPair(IndependentPair):
    """The two have the mass `unbounded` at either infinity."""

    unbounded: float

    def difference_bound(self, tail: float, upper: bool) -> float:
        if tail <= self.unbounded and tail < 0.5:
            return np.inf if upper else -np.inf
        return Pair.difference_bound(self, tail, upper)

    def lift_bound(self, tail: float, upper: bool) -> float:
        if self.has_lift and tail <= self.unbounded:
            return np.inf if upper else -1.0
        return super().lift_bound(tail, upper)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class RatioMetric(IndependentMetric):
    marginal: Fieller

    @property
    def centres(self) -> Array:
        """The medians, which are the ratios that a reader would work out by hand."""
        return np.asarray(self.marginal.loc)

    @property
    def spreads(self) -> Array:
        low, high = replace(self.marginal, is_continued=True).ppf([[0.158655], [0.841345]])
        return np.asarray((high - low) / 2)

    @property
    def bounds(self) -> tuple[float, float]:
        low = 0.0 if self.marginal.is_non_negative else -np.inf
        return low, 1.0 if self.quantity.is_fraction else np.inf

    @np.errstate(all="ignore")
    def pair(self, first: int, second: int) -> Pair:
        both, (one, other) = [first, second], (self.marginal.entry(i) for i in (first, second))
        unbounded = float(self.marginal.unbounded[both].sum())
        return _RatioPair(rescaled(one), rescaled(other), self.mean[both], unbounded)
