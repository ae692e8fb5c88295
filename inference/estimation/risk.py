"""The expected loss under an exact marginal, by quadrature that knows what it cannot vouch for."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from conjugacy.core.arrays import Array
from conjugacy.core.quadrature import RoughIntegrandError, integrate
from conjugacy.core.types import LossFunction
from conjugacy.models.distributions.marginals import Marginal

# Depths into a tail: at depth y, a share exp(−y) of it lies beyond.
_DEPTHS = np.array([1e-12, 0.5, 2, 5, 12, 30, 70, 100])
_DEEPER = np.array([150, 220, 300, 400, 500, 600, 680])
_ACCURACY = 1e-6


def loss_values(loss: LossFunction, theta: Array, action: Array) -> Array:
    """Call a loss on arrays, even if it was written for single numbers."""

    def of_numbers(theta: float, action: float) -> float:
        try:
            return float(loss(theta, action))
        except (OverflowError, ZeroDivisionError):
            return np.inf
        except ValueError:
            # The math module raises where NumPy gives NaN.
            return np.nan

    theta, action = np.broadcast_arrays(theta, action)
    with np.errstate(all="ignore"):
        try:
            values = np.asarray(loss(theta, action), dtype=float)
        except (TypeError, ValueError):
            values = np.vectorize(of_numbers, otypes=[float])(theta, action)
    if values.shape != theta.shape:
        raise ValueError(
            f"The loss returned shape {values.shape} for arrays of shape {theta.shape}. "
            "It must give one value for each (theta, action), without summing."
        )
    return values


@dataclass(frozen=True)
class Risk:
    """E loss(θ, action) for θ ~ marginal. Further `panels` make a narrow feature harder to miss."""

    marginal: Marginal
    loss: LossFunction
    panels: int = 0

    @cached_property
    def bounds(self) -> tuple[Array, Array]:
        """The furthest values that floats tell from the edges, where a loss may have a pole."""
        low = np.asarray(self.marginal.ppf(0.0), float)
        high = np.asarray(self.marginal.isf(0.0), float)
        with np.errstate(invalid="ignore"):
            steps = [np.maximum(4 * np.spacing(np.abs(edge)), 1e-300) for edge in (low, high)]
            return np.fmax(low + steps[0], -1e150), np.fmin(high - steps[1], 1e150)

    @cached_property
    def _tolerance(self) -> Array:
        """Far from 0, θ rounds to visible steps, which the quadrature must not try to resolve."""
        low, high = self.marginal.ppf(0.25), self.marginal.isf(0.25)
        step = np.spacing(np.abs(low)) / (high - low)
        return np.asarray(np.fmax(1e-9, 1e-3 * np.where(step < 1, step, 0)))

    def __call__(self, action: Array) -> Array:
        """Infinite where the tails plainly diverge, and NaN where the value is not sure."""
        extra = np.linspace(0, 1, self.panels // 2 + 2)[1:-1]
        depths = np.union1d(_DEPTHS, np.append(-np.log(extra), 16 * extra))
        with np.errstate(all="ignore"):
            try:
                total = self._to_depth(action, depths)
                if not np.isfinite(total).all():
                    deep = self._to_depth(action, np.append(depths, _DEEPER))
                    total = np.where(np.isfinite(total), total, deep)
            except RoughIntegrandError:
                return np.asarray(self.marginal.cdf(action) * np.nan)
        return total

    def _to_depth(self, action: Array, depths: Array) -> Array:
        """E L = ∫ L(quantile(u)) du. On each side of the action, u = its mass × exp(−depth)."""
        marginal, (low, high) = self.marginal, self.bounds
        below, above = np.asarray(marginal.cdf(action)), np.asarray(marginal.sf(action))
        closed = ~np.isnan(below)

        def integrand(depth: Array) -> Array:
            # Each side of the action is its own integral, since most losses have a kink there.
            share = np.exp(-depth).reshape(-1, *[1] * below.ndim)
            total = np.zeros((len(depth), *below.shape))
            for mass, inverse in ((below, marginal.ppf), (above, marginal.isf)):
                weight = mass * share
                theta = np.clip(inverse(np.maximum(weight, 1e-300)), low, high)
                values = loss_values(self.loss, theta, action)
                total += np.where(closed & (weight > 1e-300), weight * values, 0)
            return total.reshape(len(depth), -1)

        relative = np.broadcast_to(self._tolerance, below.shape).ravel()
        total = integrate(integrand, depths, relative, width=below.size).reshape(below.shape)
        size = np.abs(total) + np.abs(integrand(_DEPTHS[:5])).mean(axis=0).reshape(below.shape)
        unsure, diverges = np.zeros(below.shape, dtype=bool), np.zeros(below.shape)
        tails = (marginal.cdf(low), marginal.ppf), (marginal.sf(high), marginal.isf)
        for beyond, inverse in tails:
            # Three probes of the last stretch show whether what lies beyond can matter.
            last = np.broadcast_to(np.maximum(beyond, np.exp(-depths[-1])), below.shape)
            masses = np.stack([last**0.8, last**0.9, last])
            values = loss_values(self.loss, np.clip(inverse(masses), low, high), action)
            rises = np.diff(np.log(masses * np.abs(values)), axis=0)
            growing = (rises[1] > -0.02) & (np.abs(values[2]) > np.abs(values[1]))
            unsure |= growing | (last * np.abs(values[2] - values[1]) > _ACCURACY * size)
            steady = growing & (rises[1] > rises[0] - 0.02 - 0.01 * np.abs(rises[0]))
            diverges += np.where(steady, np.sign(values[2]) * np.inf, 0)
        settled = np.where(unsure & np.isfinite(total), np.nan, total)
        return np.where(closed, np.where(diverges != 0, diverges, settled), np.nan)
