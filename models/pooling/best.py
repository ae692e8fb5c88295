"""Which of many independent values is best, for each population of a mixture.

`metrics.maximum` keeps the digits of a chance of 1e-300. A mixture needs hundreds of rankings to an
absolute error only, so this one integrates each density once, and never evaluates a CDF.
"""

from collections.abc import Callable
from typing import Protocol, Self

import numpy as np
from numpy.polynomial import legendre

from conjugacy.core.arrays import Array, Floats
from conjugacy.core.threads import in_threads
from conjugacy.models.distributions.tabulated import QuadratureError

_NODES, _WEIGHTS = legendre.leggauss(20)
_COEFFICIENTS = np.linalg.inv(legendre.legvander(_NODES, len(_NODES) - 1))
# From values at the nodes to the integral from each node up to 1.
_UPWARDS = -legendre.legval(_NODES, legendre.legint(_COEFFICIENTS, lbnd=1)).T
_LAST = _COEFFICIENTS[-2:]
_SCORES = np.array([-6.5, -3, 0, 3, 6.5])[:, None, None]
# Below this curvature, one side of a density is a cliff that a wide panel could hide.
_FLAT = 0.1
_FEW = 1000


class Independent(Protocol):
    """D values under each of K populations, on a scale x on which their densities are smooth.

    Parameters have shape (K, D), and points broadcast with them.
    """

    @property
    def curvature(self) -> Array:
        """Of each log density at its peak."""

    def take(self, indices: Array) -> Self:
        """Some of the D values."""

    def log_density(self, x: Array) -> Array: ...

    def at_score(self, score: Floats) -> Array:
        """A point at least as far out as this normal score."""

    def value(self, x: Array) -> Array:
        """On the scale of the losses."""


def tolerance_at(weight: float) -> float:
    """For the ranking under populations that have this weight in their mixture."""
    return float(min(1e-8 / np.sqrt(weight), 1e-3))


def summed_rankings(rank: Callable[[int], Array], populations: int, values: int) -> Array:
    """Σ rank(k) over the populations, on threads if there are enough values to repay them."""
    each = range(populations)
    return np.asarray(sum(in_threads(rank, each) if values > _FEW else map(rank, each)))


def chances_of_best(
    values: Independent, multiplicities: Array, sign: int, tolerance: float
) -> tuple[Array, Array]:
    """The chance (K, D) that sign × value is the highest, and the mean (K,) of that highest."""
    breakpoints = sign * values.at_score(sign * _SCORES)
    floors = breakpoints[0].max(axis=1, keepdims=True)
    live = (breakpoints[-1] > floors).any(axis=0)
    values, multiplicities = values.take(live), multiplicities[live]
    edges = _edges(breakpoints[..., live], values.curvature, floors.min())
    todo = np.column_stack([edges[:-1], edges[1:]]).tolist()
    (chances, above), best = np.zeros((2, *values.curvature.shape)), np.zeros(len(floors))
    # From the top down, since each CDF is 1 less the mass above.
    for _ in range(100_000):
        if not todo or (chances @ multiplicities).min() > 1 - 1e-3 * tolerance:
            break
        low, high = todo.pop()
        radius = (high - low) / 2
        x = sign * (low + radius * (1 + _NODES))
        # The axes are those of the populations, the panel's nodes and the values.
        density = radius * _exp(values.log_density(x[:, None, None]).swapaxes(0, 1))
        log_cdf = (1 - above)[:, None] - _UPWARDS @ density
        np.log(np.maximum(log_cdf, 1e-100, out=log_cdf), out=log_cdf)
        wins = _exp((log_cdf @ multiplicities)[..., None] - log_cdf)
        wins *= density
        of_any = wins @ multiplicities
        rough = max(np.abs(_LAST @ density).max(), np.abs(of_any @ _LAST.T).max())
        if rough > 30 * tolerance and radius > 1e-12 * abs(low):
            todo += [[low, low + radius], [low + radius, high]]
            continue
        above += _WEIGHTS @ density
        chances += _WEIGHTS @ wins
        best += of_any @ (sign * _WEIGHTS * values.value(x))
    total = chances @ multiplicities
    if not np.abs(total - 1).max() < 1e-7 + 30 * tolerance:
        raise QuadratureError(
            "The quadrature cannot vouch for this ranking: a posterior is too narrow. "
            "Rank draws instead, as in rank_groups(fit.draw())."
        )
    every = np.zeros((len(floors), len(live)))
    every[:, live] = chances / total[:, None]
    return every, best / total


def _exp(logs: Array) -> Array:
    """In place, and never so small as to be slow."""
    return np.asarray(np.exp(np.maximum(logs, -300, out=logs), out=logs))


def _edges(breakpoints: Array, curvature: Array, floor: float) -> Array:
    """Each density asks for edges on a lattice of its own width, so that like ones share them."""
    steps, top = 2.0 ** np.ceil(np.log2(3 / np.sqrt(curvature))), breakpoints.max()
    marks = breakpoints / steps
    # Outwards at the ends, so that no tail is left to a panel that is far wider than it.
    marks[0], marks[1:-1], marks[-1] = np.floor(marks[0]), np.round(marks[1:-1]), np.ceil(marks[-1])
    edges = np.append(marks * steps, [floor, top])
    if curvature.min() < _FLAT:
        edges = np.append(edges, np.outer([-1, 1], 4.0 ** np.arange(1, 25)))
    return np.unique(np.clip(edges, floor, top))
