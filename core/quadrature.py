"""Adaptive quadrature of many integrands at once.

SciPy's adaptive routines call the integrand once per panel or point, which here would cost more
than the arithmetic. This one evaluates all open panels in one call.
"""

from collections.abc import Callable

import numpy as np

from conjugacy.core.arrays import Array, Floats
from conjugacy.core.threads import blocks

# Chebyshev points include both ends, so that a jump near an end is seen. The error estimate is the
# size of the last Chebyshev coefficients, which is large unless the integrand is smooth there.
_DEGREE = 24
_NODES = -np.cos(np.pi * np.arange(_DEGREE + 1) / _DEGREE)
_COEFFICIENTS = np.linalg.inv(np.polynomial.chebyshev.chebvander(_NODES, _DEGREE))
_WEIGHTS = 2 / (1 - np.arange(0, _DEGREE + 1, 2) ** 2) @ _COEFFICIENTS[::2]
_RULES = np.vstack([_WEIGHTS, _COEFFICIENTS[-3:]])
_MOST_PANELS, _MOST_HALVINGS = 4000, 50


class RoughIntegrandError(ValueError):
    """Refining the panels does not bring the error down."""


def integrate(
    integrand: Callable[[Array], Array],
    edges: Array,
    relative: Floats = 1e-9,
    absolute: float = 1e-300,
    width: int = 1,
) -> Array:
    """∫ over sorted `edges` of a function from points (n,) to values (n, width).

    Each integral is refined to its own relative tolerance, so a tiny one keeps its digits. The
    estimate is cautious: for a smooth integrand the true error is a thousand times smaller.
    """
    low, high, settled, settled_size = edges[:-1], edges[1:], 0.0, 0.0
    for halvings in range(_MOST_HALVINGS + 1):
        middle, radius = (low + high) / 2, (high - low) / 2
        points = middle[:, None] + radius[:, None] * _NODES
        sums = radius[:, None, None] * np.concatenate(
            [
                _RULES @ integrand(points[block].ravel()).reshape(-1, len(_NODES), width)
                for block in blocks(len(points), 1 + 10_000 // width)
            ]
        )
        parts, errors = sums[:, 0], np.abs(sums[:, 1:]).max(axis=1)
        size = settled_size + np.abs(parts).sum(axis=0)
        # An integral that is already not finite has nothing left to refine.
        rough = (errors > relative * size + absolute).any(axis=1)
        if not rough.any() or halvings == _MOST_HALVINGS:
            break
        if rough.sum() > _MOST_PANELS:
            raise RoughIntegrandError("The integral does not settle: the function is too rough.")
        settled += parts[~rough].sum(axis=0)
        settled_size += np.abs(parts[~rough]).sum(axis=0)
        low = np.concatenate([low[rough], middle[rough]])
        high = np.concatenate([middle[rough], high[rough]])
    return np.asarray(settled + parts.sum(axis=0))
