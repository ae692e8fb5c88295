"""The trapezoid rule on a grid of one to three dimensions, refined until it vouches for itself.

On a smooth density that falls away at both ends, the rule's error shrinks geometrically with the
step: see Trefethen and Weideman (2014). So what changes when every other node is left out is a
generous bound on the error of the whole grid.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import special

from conjugacy.core.arrays import Array
from conjugacy.models.distributions.tabulated import SPLINE_DEGREE, Axis, QuadratureError

type LogDensity = Callable[[Array], Array]
"""From points (d, ...) to their log densities (...). NaN is a density that cannot be computed."""
type Chart = Callable[[Sequence[Array]], Axis]
"""From values of the first k coordinates to the axis of the next, which moves smoothly with them."""

# Where the nodes run out first. Even at a kink, the error is then under a third of this.
_PASSABLE = 2e-4
# Halving the step of a spline cuts its error 256 times if the density is smooth, and 4 at a kink.
_SPLINE_GAIN = 8
_FAITHFUL_DEPTH = 100.0


class CutOffError(QuadratureError):
    """The density ends, or cannot be computed, where it still has mass."""


def even(count: int) -> Array:
    """Shares along an axis."""
    return np.linspace(0, 1, count)


def nodes_at(chart: Chart, shares: Sequence[Array]) -> tuple[Array, Array]:
    """The points (d, n₁, ..., n_d) at all combinations of shares, and the chart's log Jacobian."""
    coordinates, log_jacobian = list[Array](), np.zeros(())
    for share in np.ix_(*shares):
        axis = chart(coordinates)
        coordinates.append(axis.at(share))
        log_jacobian = log_jacobian + np.log(axis.derivative(share))
    return np.array(np.broadcast_arrays(*coordinates)), log_jacobian


def _heights(log_density: LogDensity, chart: Chart, shares: Sequence[Array]) -> Array:
    nodes, log_jacobian = nodes_at(chart, shares)
    heights = log_density(nodes) + log_jacobian
    return np.where(np.isfinite(heights), heights, -np.inf)


@dataclass(frozen=True, eq=False)
class Grid:
    """`heights` are the log densities of the shares, at even shares along a chart's axes."""

    log_density: LogDensity
    chart: Chart
    heights: Array

    @classmethod
    def of(cls, log_density: LogDensity, chart: Chart, points: Sequence[int]) -> Self:
        return cls(log_density, chart, _heights(log_density, chart, list(map(even, points))))

    def refined(self, tolerance: float, most_nodes: float) -> Self:
        """Halve the step of the worst axis until each is within the tolerance."""
        grid = self
        while grid.errors.max() > tolerance and 2 * grid.heights.size <= most_nodes:
            grid = grid._doubled(int(grid.errors.argmax()))
        if grid.errors.max() <= max(tolerance, _PASSABLE / len(grid.errors)):
            return grid
        raise (CutOffError if grid._at_cliffs().max() > _PASSABLE else QuadratureError)(
            "The quadrature cannot vouch for this posterior: it is too narrow or too rough for "
            "floats. Check the counts."
        )

    def _doubled(self, axis: int) -> Self:
        shares, count = list(map(even, self.heights.shape)), self.heights.shape[axis]
        shares[axis] = even(2 * count - 1)[1::2]
        between = _heights(self.log_density, self.chart, shares)
        return replace(self, heights=np.insert(self.heights, np.arange(1, count), between, axis))

    @cached_property
    def nodes(self) -> Array:
        return nodes_at(self.chart, list(map(even, self.heights.shape)))[0]

    @cached_property
    def weights(self) -> Array:
        """They sum to 1."""
        return np.asarray(special.softmax(self.heights))

    @cached_property
    def log_mass(self) -> float:
        steps = np.subtract(self.heights.shape, 1)
        return float(special.logsumexp(self.heights) - np.log(steps).sum())

    @cached_property
    def rim(self) -> Array:
        """A mask of the nodes at either end of any axis."""
        return np.pad(np.zeros(np.subtract(self.heights.shape, 2), bool), 1, constant_values=True)

    @cached_property
    def margins(self) -> list[Array]:
        """For k = 1, ..., d, the log density of the first k shares, fit for a spline."""
        with np.errstate(divide="ignore"):
            return [
                _softened(special.logsumexp(self.heights, tuple(range(k + 1, self.heights.ndim))))
                for k in range(self.heights.ndim)
            ]

    @cached_property
    def errors(self) -> Array:
        """For each axis, the share of the mass that its rule or its spline may misplace."""
        if not np.isfinite(self.heights).any():
            return np.full(self.heights.ndim, np.inf)
        found = self._at_cliffs()
        for k in range(self.heights.ndim):
            along = np.moveaxis(self.weights, k, 0)
            of_rule = np.abs(along[::2].sum(axis=0) - along[1::2].sum(axis=0)).sum()
            of_splines = max(_misplaced(np.moveaxis(each, k, 0)) for each in self.margins[k:])
            found[k] += max(of_rule, of_splines / _SPLINE_GAIN)
        return found

    def _at_cliffs(self) -> Array:
        """For each axis, the highest density, relative to the peak, that stands beside a hole."""
        found = np.zeros(self.heights.ndim)
        for k in range(self.heights.ndim if np.isinf(self.heights).any() else 0):
            along = np.moveaxis(self.heights, k, 0)
            beside = np.maximum(along[1:], along[:-1])[np.isinf(along[1:]) != np.isinf(along[:-1])]
            found[k] = np.exp(beside.max(initial=-np.inf) - self.heights.max())
        return found


def _softened(heights: Array) -> Array:
    """Relative to the peak, without the plunges and holes at which a spline would ring."""
    from scipy.ndimage import distance_transform_edt

    depths = heights.max() - heights
    if np.isinf(depths).any():
        distances, nearest = distance_transform_edt(np.isinf(depths), return_indices=True)
        depths = depths[tuple(nearest)] + 5 * distances
    beyond = np.clip(depths / _FAITHFUL_DEPTH - 1, 0, 200)
    return np.asarray(-np.minimum(depths, _FAITHFUL_DEPTH) - _FAITHFUL_DEPTH * np.arcsinh(beyond))


def _misplaced(heights: Array) -> float:
    """The share of the mass that a spline through every other row gets wrong."""
    from scipy.interpolate import make_interp_spline

    shares = even(len(heights))
    guessed = make_interp_spline(shares[::2], heights[::2], SPLINE_DEGREE)(shares[1::2])
    gaps = np.abs(np.exp(np.minimum(guessed, 50)) - np.exp(heights[1::2]))
    return float(2 * gaps.sum() / np.exp(heights).sum())
