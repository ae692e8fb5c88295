"""Independent distributions on a scale that suits quadrature: all that comparing groups needs.

Any marginal can be rescaled by its quantiles. One that knows a quicker or more exact scale
registers it with `rescaled`, and every comparison of such groups then uses that.
"""

from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import partial, singledispatch
from typing import ClassVar, Self

import numpy as np
from scipy import special

from conjugacy.core.arrays import Array
from conjugacy.core.quadrature import integrate
from conjugacy.models.distributions.log_scale import Integrable, tail_of_pair
from conjugacy.models.distributions.marginals import Marginal
from conjugacy.models.metrics.pair import SURELY

_TAILS = special.ndtr(-np.array([[37.0], [26], [16], [8], [4.5], [2]]))
_FARTHEST = 690.0


class Rescaled(Integrable):
    """G independent values θ, as x = g(θ) for a rising g that leaves their densities smooth.

    Points have shape (n, G) or (n, 1). Methods that take an `other` are for one value each.
    """

    tolerances: ClassVar[tuple[float, float]] = (1e-9, 1e-290)
    """The relative and the absolute error of the tail of a pair."""

    @abstractmethod
    def shifted(self, x: Array, step: float, other: Self) -> Array:
        """Where θ + step lies on the other's scale."""

    @abstractmethod
    def multiplied(self, x: Array, log_ratio: float, other: Self) -> Array:
        """Where θ × ratio lies on the other's scale."""

    @abstractmethod
    def centre_and_width(self) -> tuple[Array, Array]:
        """Of θ, roughly."""

    def spans(self) -> tuple[Array, Array, Array] | None:
        """For smooth bumps: where each mass begins and ends, and its width at the peak."""
        return None

    def keys(self) -> Array:
        """An entry or a row for each value, equal where the distributions are."""
        return self.breakpoints().T

    def corners(self) -> Array:
        """The points at which the tails of one value bend."""
        return np.append(self.breakpoints(), [-np.inf, np.inf])

    @property
    def largest_difference(self) -> float:
        return 1e300

    @property
    def least_regret(self) -> float:
        """Below this, an expected regret is rounding error."""
        return 0.0

    @property
    def is_positive(self) -> bool:
        """Whether θ is surely above 0."""
        return True

    def leader_and_gaps(self, means: Array, sign: int) -> tuple[int, Array]:
        """Which mean is best, and how far each is behind it."""
        leader = int(np.argmax(sign * means))
        return leader, sign * (means[leader] - means)

    def mean_reciprocal(self) -> float:
        """E[1/θ]: infinite if the mass near 0 is too great, and NaN if θ can be negative."""
        return np.nan

    def mean_difference_and_lift(self, other: Self, means: Array) -> tuple[float, float]:
        # By independence, E[θ₁/θ₂] = E[θ₁] E[1/θ₂].
        return means[0] - means[1], means[0] * other.mean_reciprocal() - 1

    def difference_tail(self, other: Self, step: float, upper: bool) -> float:
        """P(θ > the other's θ + step), or its complement."""
        corners = self.shifted(self.corners(), -step, other)
        bound = partial(other.shifted, step=step, other=self)
        return tail_of_pair(self, other, bound, corners, upper, self.tolerances)

    def ratio_tail(self, other: Self, log_ratio: float, upper: bool) -> float:
        """P(θ > the other's θ × ratio), or its complement."""
        corners = self.multiplied(self.corners(), -log_ratio, other)
        bound = partial(other.multiplied, log_ratio=log_ratio, other=self)
        return tail_of_pair(self, other, bound, corners, upper, self.tolerances)


@dataclass(frozen=True)
class Scale:
    """A map from any real x to values between `low` and `high`, which tames poles and tails."""

    low: float
    high: float
    centre: float
    width: float

    def value(self, x: Array) -> Array:
        if np.isinf(self.low):
            return np.asarray(self.centre + self.width * np.sinh(x))
        if np.isinf(self.high):
            return np.asarray(self.low + self.width * np.exp(x))
        return np.asarray(self.low + (self.high - self.low) * special.expit(x))

    def position(self, value: Array) -> Array:
        if np.isinf(self.low):
            return np.asarray(np.arcsinh((value - self.centre) / self.width))
        if np.isinf(self.high):
            return np.asarray(np.log(np.maximum(value - self.low, 0) / self.width))
        return np.asarray(special.logit(np.clip((value - self.low) / (self.high - self.low), 0, 1)))

    def log_derivative(self, x: Array) -> Array:
        if np.isinf(self.low):
            return np.asarray(np.log(self.width / 2) + np.logaddexp(x, -x))
        if np.isinf(self.high):
            return np.asarray(np.log(self.width) + x)
        of_logit = special.log_expit(x) + special.log_expit(-x)
        return np.asarray(np.log(self.high - self.low) + of_logit)

    @property
    def ends(self) -> tuple[float, float]:
        """Of the x whose values floats can tell from the ends of the support."""
        is_bounded = np.isfinite(self.low) and np.isfinite(self.high)
        return -_FARTHEST, special.logit(1 - 1e-15) if is_bounded else _FARTHEST


@dataclass(frozen=True)
class ByQuantiles(Rescaled):
    """Some `entries` of any marginal, whose `quantiles` (n, G) step through their mass.

    If `relative`, losses are on the logarithm.
    """

    marginal: Marginal
    scale: Scale
    quantiles: Array
    entries: Array
    relative: bool

    def take(self, indices: Array) -> Self:
        return replace(self, entries=self.entries[indices])

    def log_density(self, x: Array) -> Array:
        density = self.marginal.logpdf(self.scale.value(x))[:, self.entries]
        # A pole is met only where the value has rounded to the edge.
        return np.where(density < np.inf, density + self.scale.log_derivative(x), -np.inf)

    def log_tails(self, x: Array) -> tuple[Array, Array]:
        values = self.scale.value(x)
        below, above = (f(values)[:, self.entries] for f in (self.marginal.cdf, self.marginal.sf))
        return (
            np.where(below < 0.5, np.log(below), np.log1p(-above)),
            np.where(below < 0.5, np.log1p(-below), np.log(above)),
        )

    def log_derivative(self, x: Array) -> Array:
        own = self.scale.log_derivative(x)
        return np.asarray(own - np.log(self.scale.value(x))) if self.relative else own

    def breakpoints(self) -> Array:
        positions = self.scale.position(self.quantiles[:, self.entries])
        return np.asarray(np.clip(positions, *self.scale.ends))

    def shifted(self, x: Array, step: float, other: Self) -> Array:
        return other.scale.position(self.scale.value(x) + step)

    def multiplied(self, x: Array, log_ratio: float, other: Self) -> Array:
        ratio = np.exp(np.clip(log_ratio, -_FARTHEST, _FARTHEST))
        return other.scale.position(self.scale.value(x) * ratio)

    def centre_and_width(self) -> tuple[Array, Array]:
        low, median, high = self.quantiles[len(_TAILS) - 1 : len(_TAILS) + 2]
        return median, (high - low) / 4

    @property
    def is_positive(self) -> bool:
        return bool(self.marginal.cdf(0.0) < SURELY)

    def mean_reciprocal(self) -> float:
        if self.scale.low < 0:
            return np.nan

        def integrand(x: Array) -> Array:
            return np.asarray(np.exp(self.log_density(x[:, None])) / self.scale.value(x[:, None]))

        edges = np.unique(self.breakpoints())
        if not integrand(edges[:1])[0, 0] * self.scale.centre < 1e-10:
            return np.inf
        return float(integrate(integrand, edges)[0])


@singledispatch
def rescaled(marginal: Marginal, relative: bool = False) -> Rescaled:
    """A marginal of shape (G,), or of one entry. If `relative`, losses are on the logarithm."""
    below = marginal.ppf(np.vstack([[0.0], _TAILS, [0.5]]))
    above = marginal.isf(np.vstack([_TAILS[::-1], [0.0]]))
    low, high, medians = below[0].min(), above[-1].max(), below[-1]
    width = (above[0] - below[-2]).min() / 4 if np.isinf(low) else np.median(medians) - low
    scale = Scale(low, high, float(np.median(medians)), max(float(width), 1e-300))
    # Far out, some quantile functions give up or turn back.
    lower = np.fmin.accumulate(np.where(below[:0:-1] < np.inf, below[:0:-1], np.nan))[::-1]
    quantiles = np.vstack([lower, np.fmax.accumulate(above[:-1])])
    return ByQuantiles(marginal, scale, quantiles, np.arange(len(medians)), relative)
