"""What a stored draw stands for: the cell of all values that round to it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from conjugacy.core.arrays import Array, diagonal
from conjugacy.models.distributions.supports import (
    Covariance,
    Interval,
    Positive,
    Real,
    Simplex,
    Unit,
)

_MOST_FIGURES, _LEAST_BITS, _LEAST_DISTINCT, _SAMPLE = 12, 7, 4, 20_000
_SINGLE_BITS, _DOUBLE_BITS = 23, 52


@dataclass(frozen=True)
class Precision:
    """The bits of a binary fraction, and any significant figures and decimals of a text."""

    bits: int = _DOUBLE_BITS
    figures: int | None = None
    decimals: int | None = None
    fixed_point: bool = field(default=False, compare=False)

    @property
    def is_coarse(self) -> bool:
        """Whether the draws hold less than double precision."""
        return self != Precision()

    def __str__(self) -> str:
        if self.figures is not None:
            return f"{self.decimals} decimals" if self.fixed_point else f"{self.figures} figures"
        names = {_DOUBLE_BITS: "double precision", _SINGLE_BITS: "single precision"}
        return names.get(self.bits, "half precision")

    def width(self, sizes: Array) -> Array:
        """The gap between neighbouring stored values of these magnitudes."""
        # Half precision has few exponents too, so its small values are evenly spaced.
        least = {_DOUBLE_BITS: 1e-323, 10: 2.0**-24}.get(self.bits, 2.0**-149)
        width = np.maximum(np.spacing(sizes) * 2.0 ** (_DOUBLE_BITS - self.bits), least)
        if self.figures is None or self.decimals is None:
            return np.asarray(width)
        digit = 10.0 ** (_exponents(sizes) + 1 - self.figures)
        return np.asarray(np.maximum(np.maximum(width, digit), 10.0**-self.decimals))


type Precisions = Mapping[str, Precision]


def precision_of(values: Array) -> Precision:
    """Read from the values, since a float64 array may hold what a file or a GPU rounded."""
    bits = _SINGLE_BITS if values.dtype == np.float32 else _DOUBLE_BITS
    sizes = _distinct_sizes(values.ravel())
    if len(sizes) < _LEAST_DISTINCT:
        return Precision(bits)
    figures = _figures(sizes, 4 * 2.0**-_DOUBLE_BITS, _MOST_FIGURES)
    if figures is None:
        bits = _bits(sizes)
        figures = _figures(sizes, 2.0**-bits, 5) if bits == _SINGLE_BITS else None
    if figures is None:
        return Precision(bits)
    places = figures - 1 - _exponents(sizes)
    if figures.max() > 7 and sizes.max() < 1e38:
        # Single-precision values written out in full.
        gaps = np.abs(sizes - sizes.astype(np.float32))
        bits = _SINGLE_BITS if (gaps <= 0.501 * 10.0**-places).all() else bits
    fixed_point = (places == places.max()).sum() > (figures == figures.max()).sum()
    return Precision(bits, int(figures.max()), int(places.max()), bool(fixed_point))


def _distinct_sizes(flat: Array) -> Array:
    """The magnitudes in a sample of the values, but for those that are 0, tiny or not finite."""
    if flat.size > _SAMPLE:
        flat = flat[np.random.default_rng(0).integers(flat.size, size=_SAMPLE)]
    sizes = np.abs(flat)
    return np.unique(sizes[np.isfinite(sizes) & (sizes > 1e-290)]).astype(float)


def _bits(sizes: Array) -> int:
    """The narrowest usual binary fraction that holds them all, from the lowest bit ever set."""
    used = int(np.bitwise_or.reduce(sizes.view(np.uint64))) | 1 << _DOUBLE_BITS
    needed = _DOUBLE_BITS + 1 - (used & -used).bit_length()
    return next(b for b in (_LEAST_BITS, 10, _SINGLE_BITS, _DOUBLE_BITS) if b >= needed)


def _exponents(sizes: Array) -> Array:
    return np.asarray(np.floor(np.log10(np.maximum(sizes, 1e-300))))


def _figures(sizes: Array, tolerance: float, most: int) -> Array | None:
    """The significant figures that each value has, or None if one has more than `most`."""
    leading, figures = sizes / 10.0 ** _exponents(sizes), np.zeros(len(sizes))
    for count in range(most, 0, -1):
        scaled = leading * 10.0 ** (count - 1)
        figures[np.abs(scaled - np.round(scaled)) <= tolerance * scaled] = count
        if not figures.all():
            return None
    return figures


@dataclass(frozen=True)
class Cells:
    """For draws of one variable, of shape (n, ...): each true value lay from `low` to `high`."""

    low: Array
    high: Array
    at_edge: Array
    support: Real

    def spread(self, rng: np.random.Generator) -> Array:
        """A value at random within each cell."""
        values = self.low + (self.high - self.low) * rng.random(self.low.shape)
        if isinstance(self.support, Covariance):
            return np.asarray(np.tril(values) + np.tril(values, -1).mT)
        return np.asarray(values)


def cells_of(values: Array, precision: Precision, support: Real) -> Cells:
    """Next to a bound, samplers clip and their arithmetic saturates, so the last cell is wider."""
    values = np.asarray(values, dtype=float)
    # At a power of ten or of two, the cell is narrower on the side of zero.
    inner, outer = (precision.width(np.abs(values) * (1 + tilt)) / 2 for tilt in (-1e-13, 1e-13))
    low = values - np.where(values > 0, inner, outer)
    high = values + np.where(values < 0, inner, outer)
    at_edge, double = np.zeros(values.shape, dtype=bool), precision.bits == _DOUBLE_BITS
    if isinstance(support, Positive | Unit):
        floor = 1e4 * float(np.finfo(float if double else np.float32).tiny)
        at_edge |= low < floor
        low, high = np.where(low < floor, 0, low), np.maximum(high, floor)
    if isinstance(support, Simplex | Unit):
        ceiling = 1 - (64 * 2.0**-_DOUBLE_BITS if double else 8.25 * 2.0**-_SINGLE_BITS)
        at_top = (values > ceiling) | (high > 1)
        at_edge |= at_top
        low, high = np.where(at_top, np.minimum(low, ceiling), low), np.where(at_top, 1, high)
    if isinstance(support, Interval):
        low, high = (np.clip(end, support.low, support.high) for end in (low, high))
    return Cells(low, high, at_edge, support)


def possible(values: Array, precision: Precision, support: Real) -> Array:
    """For each entry, whether it is in the support or could have been before rounding."""
    allowed = support.contains(values)
    if allowed.all():
        return allowed
    with np.errstate(all="ignore"):
        values = values.astype(float)
        width = precision.width(np.abs(values))
        if isinstance(support, Simplex):
            total = values.sum(axis=-1, keepdims=True)
            near = np.abs(total - 1) <= width.sum(axis=-1, keepdims=True) / 2
            return np.asarray(allowed | (near & (values >= 0)))
        if isinstance(support, Covariance):
            size = values.shape[-1]
            width = np.eye(size) * size * diagonal(width)[..., None]
        return np.asarray(
            allowed | support.contains(values + width / 2) | support.contains(values - width / 2)
        )
