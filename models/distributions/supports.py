"""The sets that parameters live in: membership, free entries and unconstrained coordinates.

The methods take values whose first axis counts the points.
"""

import math
from dataclasses import dataclass
from types import ModuleType

import numpy as np
from scipy.special import expit, log_expit, logit, softmax

from conjugacy.core.arrays import Array, diagonal, outer


def _rounding(values: Array) -> float:
    """The slack that draws need when they were stored as float32, or as text."""
    return max(1e-5, 100 * float(np.finfo(values.dtype).eps))


class Real:
    """Any finite number."""

    requirement = "finite"

    def contains(self, values: Array) -> Array:
        """For each entry, whether it is allowed."""
        return np.isfinite(values)

    def free_entries(self, value: Array) -> Array:
        """A mask of the entries of one point that fix all others: a density's coordinates."""
        return np.ones(value.shape, dtype=bool)

    def unconstrain(self, values: Array) -> Array:
        """Coordinates of the same shape in which any value is allowed."""
        return values

    def constrain(self, coordinates: Array) -> Array:
        """The inverse of `unconstrain`."""
        return coordinates

    def log_derivative(self, coordinates: Array) -> Array:
        """log d constrain / d coordinate, for a support that takes each entry on its own."""
        return np.zeros(np.shape(coordinates))

    @property
    def bounds(self) -> tuple[float, float]:
        """The ends of such a support."""
        low, high = self.constrain(np.array([-np.inf, np.inf]))
        return float(low), float(high)


class Positive(Real):
    """A variance or a rate of events."""

    requirement = "positive"

    def contains(self, values: Array) -> Array:
        return np.asarray(np.isfinite(values) & (values > 0))

    def unconstrain(self, values: Array) -> Array:
        return np.asarray(np.log(np.maximum(values, 1e-300)))

    def constrain(self, coordinates: Array) -> Array:
        return np.asarray(np.exp(coordinates))

    def log_derivative(self, coordinates: Array) -> Array:
        return coordinates


class Unit(Real):
    """A probability."""

    requirement = "between 0 and 1"

    def contains(self, values: Array) -> Array:
        return np.asarray((values >= 0) & (values <= 1))

    def unconstrain(self, values: Array) -> Array:
        return np.asarray(logit(np.clip(values, 1e-300, 1 - 1e-16)))

    def constrain(self, coordinates: Array) -> Array:
        return np.asarray(expit(coordinates))

    def log_derivative(self, coordinates: Array) -> Array:
        return np.asarray(log_expit(coordinates) + log_expit(-coordinates))


@dataclass(frozen=True)
class Interval(Real):
    """A number between other bounds than those above. One of them may be infinite."""

    low: float
    high: float

    @property
    def requirement(self) -> str:  # type: ignore[override]
        return f"between {self.low:g} and {self.high:g}"

    @property
    def _standard(self) -> tuple[Real, float, float, int]:
        """The support, origin, scale and sign that give this one, rising with its coordinate."""
        if math.isinf(self.high):
            return Positive(), self.low, 1.0, 1
        if math.isinf(self.low):
            return Positive(), self.high, 1.0, -1
        return Unit(), self.low, self.high - self.low, 1

    def contains(self, values: Array) -> Array:
        return np.asarray(np.isfinite(values) & (values >= self.low) & (values <= self.high))

    def unconstrain(self, values: Array) -> Array:
        standard, origin, scale, sign = self._standard
        return sign * standard.unconstrain(sign * (values - origin) / scale)

    def constrain(self, coordinates: Array) -> Array:
        standard, origin, scale, sign = self._standard
        return origin + sign * scale * standard.constrain(sign * coordinates)

    def log_derivative(self, coordinates: Array) -> Array:
        standard, _, scale, sign = self._standard
        return math.log(scale) + standard.log_derivative(sign * coordinates)


class Simplex(Positive):
    """Shares along the last axis."""

    requirement = "shares that are at least 0 and sum to 1"

    def contains(self, values: Array) -> Array:
        sums_to_one = np.abs(values.sum(axis=-1, keepdims=True) - 1) <= _rounding(values)
        return np.asarray((values >= 0) & sums_to_one)

    def free_entries(self, value: Array) -> Array:
        return np.asarray(np.arange(value.shape[-1]) != value.argmax(axis=-1, keepdims=True))

    def constrain(self, coordinates: Array) -> Array:
        return np.asarray(softmax(coordinates, axis=-1))


class Covariance(Real):
    """Matrices on the last two axes."""

    requirement = "a symmetric positive definite matrix"

    def contains(self, values: Array) -> Array:
        with np.errstate(all="ignore"):
            correlation = values / outer(np.sqrt(diagonal(values)))
            symmetric = np.abs(correlation - correlation.mT) <= _rounding(values)
        good = symmetric.all(axis=(-2, -1))
        try:
            np.linalg.cholesky(correlation[good])
        except np.linalg.LinAlgError:
            # Singular within rounding is not the sampler's fault, so it counts as allowed.
            slack = 100 * values.shape[-1] * np.finfo(values.dtype).eps
            good[good] = np.linalg.eigvalsh(correlation[good])[..., 0] > -slack
        return np.broadcast_to(good[..., None, None], values.shape)

    def free_entries(self, value: Array) -> Array:
        return np.broadcast_to(np.tri(value.shape[-1], dtype=bool), value.shape)

    def unconstrain(self, values: Array) -> Array:
        factor = np.linalg.cholesky(values)
        below = np.tril(factor / diagonal(factor)[..., None, :], -1)
        return np.asarray(below + np.log(diagonal(factor))[..., None] * np.eye(values.shape[-1]))

    def constrain(self, coordinates: Array) -> Array:
        unit = np.tril(coordinates, -1) + np.eye(coordinates.shape[-1])
        factor = unit * np.exp(diagonal(coordinates))[..., None, :]
        return np.asarray(factor @ factor.mT)


@dataclass(frozen=True)
class ZeroSum(Real):
    """Along each of `axes`, counted from the end, the last entry is minus the sum of the others."""

    axes: tuple[int, ...]

    requirement = "finite, and sum to 0"

    def contains(self, values: Array) -> Array:
        good = np.isfinite(values)
        for axis in self.axes:
            total, size = (x.sum(axis, keepdims=True) for x in (values, np.abs(values)))
            good = good & (np.abs(total) <= 1e-2 * size)
        return np.asarray(good)

    def free_entries(self, value: Array) -> Array:
        free = np.ones(value.shape, bool)
        for axis in self.axes:
            np.moveaxis(free, axis, 0)[-1] = False
        return free

    def constrain(self, coordinates: Array, library: ModuleType = np) -> Array:
        """`library` is NumPy, or `pytensor.tensor` for a graph."""
        for axis in self.axes:
            others = coordinates[(slice(None),) * (coordinates.ndim + axis) + (slice(-1),)]
            coordinates = library.concatenate([others, -others.sum(axis, keepdims=True)], axis)
        return coordinates

    def log_jacobian(self, shape: tuple[int, ...]) -> float:
        """From the free entries to PyMC's coordinates, which keep lengths."""
        free = int(self.free_entries(np.empty(shape)).sum())
        return sum(free / max(shape[axis] - 1, 1) * math.log(shape[axis]) for axis in self.axes) / 2
