"""Polynomials through the nearest few of some evenly spaced values.

Unlike a spline, they let a cliff far out in a tail leave the rest of a log density alone.
"""

from typing import NamedTuple, Self

import numpy as np
from scipy import sparse, special

from conjugacy.core.arrays import Array

WIDTH = 8
_OFFSETS = np.arange(WIDTH)
_DENOMINATORS = (
    (-1.0) ** _OFFSETS[::-1] * special.factorial(_OFFSETS) * special.factorial(_OFFSETS[::-1])
)
# Beside a cliff, a polynomial can swing far above its points. A resolved peak rises by far less.
_MOST_RISE = 1.5


class Stencil(NamedTuple):
    """For each of m positions, a row of `weights`, and the `corners` (c, m) of its cell."""

    weights: sparse.csr_array
    corners: Array

    @classmethod
    def at(cls, shape: tuple[int, ...], shares: Array) -> Self:
        """Shares (k, m) run from 0 to 1 along the k axes of `shape`. The weights are Lagrange's."""
        count = shares.shape[1]
        weights, nodes = np.ones((count, 1)), np.zeros((count, 1), np.intp)
        corners = np.zeros((1, count), np.intp)
        for length, along in zip(shape, shares, strict=True):
            position = np.clip(np.nan_to_num(along), 0, 1) * (length - 1)
            below = np.minimum(position.astype(np.intp), length - 2)
            own = np.clip(below + 1 - WIDTH // 2, 0, length - WIDTH)[:, None] + _OFFSETS
            weights = (weights[..., None] * _lagrange(position[:, None] - own)[:, None]).reshape(
                count, -1
            )
            nodes = (nodes[..., None] * length + own[:, None]).reshape(count, -1)
            corners = np.vstack([corners * length + below, corners * length + below + 1])
        rows = weights.shape[1] * np.arange(count + 1)
        return cls(
            sparse.csr_array((weights.ravel(), nodes.ravel(), rows), (count, np.prod(shape))),
            corners,
        )

    def __call__(self, logs: Array) -> Array:
        """From log densities (entries of the shape, n) to those at the positions, (m, n)."""
        found = self.weights @ logs
        return np.asarray(np.minimum(found, logs[self.corners].max(axis=0) + _MOST_RISE, out=found))


def _lagrange(gaps: Array) -> Array:
    """For each column, the product of the other gaps."""
    before, after = np.ones((2, *gaps.shape))
    before[:, 1:] = gaps[:, :-1].cumprod(axis=1)
    after[:, :-1] = gaps[:, :0:-1].cumprod(axis=1)[:, ::-1]
    return np.asarray(before * after / _DENOMINATORS)
