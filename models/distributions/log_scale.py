"""The Beta on the logit scale and the Gamma on the log scale, where quadrature is easy.

There every density is smooth and log-concave, with no pole at an edge. Parameters have shape (G,),
and the methods take points of shape (n, G) or (n, 1).
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Self

import numpy as np
from scipy import special

from conjugacy.core.arrays import Array
from conjugacy.core.quadrature import integrate
from conjugacy.models.distributions.special import HALF_LOG_2PI, stirling_error

# In sds. The last breakpoint is where a density has fallen below the smallest float.
_BREAKPOINTS = np.array([0, 2, 4.5, 8, 16, 26, 39])
_FAR = 600.0


class Integrable(ABC):
    """G independent distributions, on a common scale x on which their densities are smooth."""

    @abstractmethod
    def take(self, indices: Array) -> Self: ...

    @abstractmethod
    def log_density(self, x: Array) -> Array: ...

    @abstractmethod
    def log_tails(self, x: Array) -> tuple[Array, Array]:
        """log P(X ≤ x) and log P(X > x)."""

    @abstractmethod
    def log_derivative(self, x: Array) -> Array:
        """log dθ/dx for the natural value θ, or that of log θ if losses are on the logarithm."""

    @abstractmethod
    def breakpoints(self) -> Array:
        """Points of shape (n, G) that step through each mass, in rising order."""


class LogScale(Integrable):
    """log G_a − log G_b, for independent Gamma variables. `b` may be infinite."""

    def __init__(self, a: Array, b: Array, peak: Array, log_height: Array) -> None:
        self.a, self.b, self.peak = a, b, peak
        self.curvature = 1 / (1 / a + 1 / b)
        self._log_height = log_height + np.log(self.curvature) / 2 - HALF_LOG_2PI

    @abstractmethod
    def _drop(self, x: Array) -> Array:
        """How far the log density lies below its peak."""

    @abstractmethod
    def _tail(self, x: Array, upper: Array, a: Array, b: Array) -> Array:
        """The lower or upper tail, from SciPy. All arguments are flat and alike in shape."""

    def log_density(self, x: Array) -> Array:
        return np.asarray(self._log_height - self._drop(x))

    def z_score(self, x: Array) -> Array:
        """Φ⁻¹(CDF) by the signed root and two corrections. The error is O(curvature^−1.5).

        It is an expansion of the r* of Barndorff-Nielsen (1986) about the peak.
        """
        share = self.curvature / self.b
        skew = (1 - 2 * share) / np.sqrt(self.curvature)
        excess = (1 - 6 * share * (1 - share)) / self.curvature
        root = np.sign(x - self.peak) * np.sqrt(2 * np.clip(self._drop(x), 0, 1e4))
        return np.asarray(root + skew / 3 + (excess / 8 - 11 * skew**2 / 72) * root)

    def at_z_score(self, score: Array) -> Array:
        """The inverse of `z_score`, for a large curvature."""
        root = np.sqrt(self.curvature)
        x = self.peak + score / root
        # Newton's method. The derivative is so near to `root` that it needs no bracket.
        # `newton_root` keeps one, and takes 1.7 times as long.
        for _ in range(10):
            x = x - (self.z_score(x) - score) / root
        return np.asarray(x)

    def log_tails(self, x: Array) -> tuple[Array, Array]:
        """log P(X ≤ x) and log P(X > x), each with its relative precision."""
        upper = x > self.peak
        # SciPy is slow at large counts, and its incomplete gamma is wrong there in the tails.
        exact = np.broadcast_to(self.curvature < 2e5, upper.shape)
        tail = np.empty(upper.shape)
        if not exact.all():
            tail = special.ndtr(np.where(upper, -1, 1) * self.z_score(x))
        arguments = (np.broadcast_to(v, upper.shape)[exact] for v in (x, upper, self.a, self.b))
        tail[exact] = self._tail(*arguments)
        with np.errstate(divide="ignore"):
            near, far = np.log(tail), np.log1p(-tail)
        return np.where(upper, far, near), np.where(upper, near, far)

    def breakpoints(self) -> Array:
        """Breakpoints of shape (n, G) that step through the mass of each, in rising order."""
        sds = np.concatenate([-_BREAKPOINTS[:0:-1], _BREAKPOINTS])[:, None]
        slow_side = np.where(sds < 0, -1 / self.a, 1 / self.b)
        return np.asarray(self.peak + sds / np.sqrt(self.curvature) + slow_side * sds**2 / 2)


class LogitBeta(LogScale):
    """logit θ, for θ ~ Beta(a, b)."""

    def __init__(self, a: Array, b: Array) -> None:
        corrections = stirling_error(np.stack([a + b, a, b]))
        super().__init__(a, b, np.log(a / b), corrections[0] - corrections[1] - corrections[2])

    def take(self, indices: Array) -> Self:
        return type(self)(self.a[indices], self.b[indices])

    def _drop(self, x: Array) -> Array:
        # Seen from the side of the smaller count, no two large terms cancel.
        small, total = np.minimum(self.a, self.b), self.a + self.b
        t = np.where(self.a <= self.b, 1, -1) * (x - self.peak)
        bend = np.log1p(small / total * np.expm1(np.minimum(t, _FAR))) + np.maximum(t - _FAR, 0)
        return np.asarray(total * bend - small * t)

    def _tail(self, x: Array, upper: Array, a: Array, b: Array) -> Array:
        x, a, b = np.where(upper, -x, x), np.where(upper, b, a), np.where(upper, a, b)
        # Below where θ underflows, the tail is exactly proportional to θ^a.
        tail = special.betainc(a, b, special.expit(np.maximum(x, -_FAR)))
        tail *= np.exp(a * np.minimum(x + _FAR, 0))
        # Near 1, rounding θ would blur a narrow peak; the complement is precise but slower.
        blurred = (x > 0) & (special.expit(-x) < 1e-4 * np.sqrt(np.minimum(a, b)))
        tail[blurred] = special.betaincc(b[blurred], a[blurred], special.expit(-x[blurred]))
        return np.asarray(tail)

    def log_derivative(self, x: Array) -> Array:
        return np.asarray(special.log_expit(x) + special.log_expit(-x))


class LogGamma(LogScale):
    """log G, for G ~ Gamma(a, 1). Dirichlet shares are such variables over their sum."""

    def __init__(self, a: Array) -> None:
        super().__init__(a, np.full(a.shape, np.inf), np.log(a), -stirling_error(a))

    def take(self, indices: Array) -> Self:
        return type(self)(self.a[indices])

    def _drop(self, x: Array) -> Array:
        t = np.minimum(x - self.peak, _FAR)
        return np.asarray(self.a * (np.expm1(t) - t))

    def _tail(self, x: Array, upper: Array, a: Array, b: Array) -> Array:
        value, tail = np.exp(np.clip(x, -_FAR, _FAR)), np.empty(len(x))
        tail[upper] = special.gammaincc(a[upper], value[upper])
        tail[~upper] = special.gammainc(a[~upper], value[~upper])
        return np.asarray(tail * np.exp(a * np.minimum(x + _FAR, 0)))

    def log_derivative(self, x: Array) -> Array:
        return x


def tail_of_pair(
    inner: Integrable,
    outer: Integrable,
    bound: Callable[[Array], Array],
    corners: Array,
    upper: bool,
    tolerances: tuple[float, float],
) -> float:
    """P(X > bound(Y)) = ∫ f_Y(y) P(X > bound(y)) dy, or its complement, for independent X and Y.

    X is `inner` and Y `outer`, each one distribution. `corners` are the y at which the integrand
    may bend sharply, and `tolerances` are relative and absolute.
    """
    own = outer.breakpoints()[:, 0]
    edges = np.unique(np.clip(np.append(own, corners[~np.isnan(corners)]), own[0], own[-1]))

    def integrand(y: Array) -> Array:
        beyond = inner.log_tails(np.clip(bound(y), -1e12, 1e12)[:, None])[upper]
        return np.asarray(np.exp(outer.log_density(y[:, None]) + beyond))

    tail = float(integrate(integrand, edges, *tolerances)[0])
    return float(round(tail)) if min(tail, 1 - tail) < tolerances[1] else tail
