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
from scipy import ndimage, special

from conjugacy.core.arrays import Array
from conjugacy.core.interpolation import WIDTH, Stencil
from conjugacy.models.distributions.tabulated import Axis, QuadratureError

type LogDensity = Callable[[Array], Array]
"""From points (d, ...) to their log densities (...). NaN is a density that cannot be computed."""
type Chart = Callable[[Sequence[Array]], Axis]
"""From values of the first k coordinates to the axis of the next, which is smooth in them."""

# The error that is allowed where the nodes run out first.
_PASSABLE = 8e-5
_LOW_CLIFF, _LONG = 1e-5, 350
_SKIPPED_DEPTH, _FAITHFUL_DEPTH = 30.0, 100.0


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
    *coordinates, log_jacobian = np.broadcast_arrays(*coordinates, log_jacobian)
    return np.array(coordinates), log_jacobian


def _finite(heights: Array) -> Array:
    return np.where(np.isfinite(heights), heights, -np.inf)


@dataclass(frozen=True, eq=False)
class Grid:
    """`heights` are the log densities of the shares, at even shares along a chart's axes."""

    log_density: LogDensity
    chart: Chart
    heights: Array

    @classmethod
    def of(cls, log_density: LogDensity, chart: Chart, points: Sequence[int]) -> Self:
        nodes, log_jacobian = nodes_at(chart, list(map(even, points)))
        return cls(log_density, chart, _finite(log_density(nodes) + log_jacobian))

    def refined(self, tolerance: float, most_nodes: float) -> Self:
        """Halve the step of the worst axis until the errors are within the tolerance."""
        grid = self
        while 2 * grid.heights.size <= most_nodes:
            # A low cliff stays as it is, however fine the grid.
            errors = grid.errors + grid.cliffs * (grid.cliffs > _LOW_CLIFF)
            # A long axis is most likely held back by a kink, where each halving gains little.
            errors[(np.array(grid.heights.shape) > _LONG) & (errors < _LOW_CLIFF)] = 0
            if errors.sum() <= tolerance:
                return grid
            grid = grid._doubled(int(errors.argmax()))
        if grid.errors.sum() <= _PASSABLE and grid.cliffs.max() <= _LOW_CLIFF:
            return grid
        raise (CutOffError if grid.cliffs.max() > _LOW_CLIFF else QuadratureError)(
            "The quadrature cannot vouch for this posterior: it is too narrow or too rough for "
            "floats. Check the counts."
        )

    def halved(self) -> Self:
        return replace(self, heights=self.heights[(slice(None, None, 2),) * self.heights.ndim])

    def _doubled(self, axis: int) -> Self:
        shares, count = list(map(even, self.heights.shape)), self.heights.shape[axis]
        shares[axis] = even(2 * count - 1)[1::2]
        nodes, log_jacobian = nodes_at(self.chart, shares)
        # Most of a grid is corners, too far from any mass for even interpolation to read them.
        along = np.moveaxis(self.heights, axis, 0)
        between = np.moveaxis((along[1:] + along[:-1]) / 2, 0, axis)
        highest = ndimage.maximum_filter(self.heights, 3)
        highest = np.maximum(*(highest.take(np.arange(count - 1) + side, axis) for side in (0, 1)))
        matters = highest > self.heights.max() - _SKIPPED_DEPTH
        between[matters] = _finite(self.log_density(nodes[:, matters]) + log_jacobian[matters])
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

    @property
    def brink(self) -> Array:
        """A mask of the nodes on the rim, or beside a hole."""
        return np.asarray(self.rim | ndimage.binary_dilation(np.isinf(self.heights)))

    @cached_property
    def margins(self) -> list[Array]:
        """For k = 1, ..., d, the log density of the first k shares, fit to be interpolated."""
        with np.errstate(divide="ignore"):
            return [
                _softened(special.logsumexp(self.heights, tuple(range(k + 1, self.heights.ndim))))
                for k in range(self.heights.ndim)
            ]

    @cached_property
    def errors(self) -> Array:
        """For each axis, the share of the mass that its rule or interpolation may misplace."""
        if not np.isfinite(self.heights).any():
            return np.full(self.heights.ndim, np.inf)
        found = np.zeros(self.heights.ndim)
        for k in range(self.heights.ndim):
            along = np.moveaxis(self.weights, k, 0)
            of_rule = np.abs(along[::2].sum(axis=0) - along[1::2].sum(axis=0)).sum()
            between = max(
                _interpolation_error(np.moveaxis(each, k, 0)) for each in self.margins[k:]
            )
            found[k] = max(of_rule, between)
        return found

    @cached_property
    def cliffs(self) -> Array:
        """For each axis, the relative density beside a hole or, if more, the mass behind it."""
        found = np.zeros(self.heights.ndim)
        for k in range(self.heights.ndim if np.isinf(self.heights).any() else 0):
            along = np.moveaxis(self.heights, k, 0) - self.heights.max()
            for rows in (along, along[::-1]):
                at_brink = np.isfinite(rows[1:-1]) & np.isinf(rows[2:])
                brink, before = rows[1:-1][at_brink], rows[:-2][at_brink]
                # A tail that has not begun to fall may go on for any distance.
                falls = np.maximum(np.where(np.isfinite(before), before - brink, 1), 1e-5)
                hidden = self.weights.max() * (np.exp(brink) / falls).sum()
                found[k] = max(found[k], np.exp(brink.max(initial=-np.inf)), hidden)
        return found


def _softened(heights: Array) -> Array:
    """Relative to the peak, without the plunges and holes that no polynomial could follow."""
    depths = heights.max() - heights
    if np.isinf(depths).any():
        distances, nearest = ndimage.distance_transform_edt(np.isinf(depths), return_indices=True)
        depths = depths[tuple(nearest)] + 5 * distances
    beyond = np.clip(depths / _FAITHFUL_DEPTH - 1, 0, 200)
    return np.asarray(-np.minimum(depths, _FAITHFUL_DEPTH) - _FAITHFUL_DEPTH * np.arcsinh(beyond))


def _between(heights: Array) -> Array:
    """Interpolated half way from each row to the next."""
    stencil = Stencil.at(heights.shape[:1], even(2 * len(heights) - 1)[None, 1::2])
    return stencil(heights.reshape(len(heights), -1)).reshape(-1, *heights.shape[1:])


def _misplaced(heights: Array) -> float:
    """The share of the mass that interpolating every other row gets wrong."""
    gaps = np.abs(np.exp(np.minimum(_between(heights[::2]), 50)) - np.exp(heights[1::2]))
    return float(2 * gaps.sum() / np.exp(heights).sum())


def _interpolation_error(heights: Array) -> float:
    """In a probability, by interpolating all rows. It goes by how the last halving helped.

    That is about 100 times if the density is smooth, but 4 at a kink, where the trapezoid rule can
    also agree with itself by chance.
    """
    halved = _misplaced(heights)
    can_quarter = len(heights) % 4 == 1 and len(heights) > 4 * WIDTH
    gain = _misplaced(heights[::2]) / max(halved, 1e-300) if can_quarter else 0
    return halved / max(4 * gain, 8)
