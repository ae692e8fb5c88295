"""Array types and small helpers that every layer shares."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

type Array = NDArray[Any]
type Floats = Array | float
"""One number, or an array of them."""
type Point = Mapping[Any, Any]
"""Parameter values by variable name. Leading axes, if any, index many points at once."""


def frozen(values: ArrayLike) -> Array:
    """A read-only float copy, so that later edits by the caller cannot change a fit."""
    return read_only(np.array(values, dtype=float))


def read_only(values: Array) -> Array:
    """Lock an array that nobody else holds."""
    values = np.asarray(values)
    values.setflags(write=False)
    return values


def unit_of(values: Array, axis: int | tuple[int, ...]) -> Array:
    """A power of 2 near the largest size on an axis, which is kept. Dividing by it is exact."""
    return np.asarray(np.ldexp(0.5, np.frexp(np.abs(values).max(axis, keepdims=True))[1]))


def sd(values: Array, ddof: int = 0) -> Array:
    """Along the first axis, even of values whose squares overflow or underflow."""
    unit = unit_of(values, 0)
    return np.asarray((values / unit).std(axis=0, ddof=ddof) * unit[0])


def diagonal(matrices: Array) -> Array:
    """The diagonals of a stack of matrices."""
    return np.asarray(matrices).diagonal(axis1=-2, axis2=-1)


def outer(vectors: Array) -> Array:
    """v vᵀ for each vector of a stack."""
    return np.asarray(vectors[..., :, None] * vectors[..., None, :])


def log_determinant(factors: Array) -> Array:
    """log |L Lᵀ| for a stack of Cholesky factors."""
    return np.asarray(2 * np.log(diagonal(factors)).sum(axis=-1))


def inverse_factor(factors: Array) -> Array:
    """L⁻¹, by way of Lᵀ. That needs no pivoting, so zeros stay exact and units do not matter."""
    return np.ascontiguousarray(np.linalg.inv(factors.mT).mT)
