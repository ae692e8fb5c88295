"""Distributions known only by a smooth density, tabulated once so that their quantiles are quick.

A table holds the log odds of the CDF, which keeps the digits of both tails and is a straight line
where a tail is exponential. Each of G distributions is one column.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from scipy.special import expit, log_expit, logit, logsumexp

from conjugacy.core.arrays import Array, Floats
from conjugacy.core.interpolation import Stencil
from conjugacy.core.threads import blocks
from conjugacy.models.distributions.supports import Real

type LogDensity = Callable[[Array], Array]
"""From points of shape (n, G) to log densities of that shape, up to a constant for each column."""

DEPTH = 36.0
"""A table ends where its log density has fallen this far, and goes on as an exponential tail."""
# The most by which the CDF may change when half of the points are left out. Its error is
# then at least 16 times smaller.
_TOLERANCE = 3e-6
_MOST_POINTS = 8193
_NODES = np.polynomial.legendre.leggauss(2)[0]


class QuadratureError(ValueError):
    """A rule did not settle, so it has no answer to give."""


@dataclass(frozen=True)
class Axis:
    """x = centre + width × sinh(y), where y runs from `start` to `end` as a share runs from 0 to 1.

    Even steps in the share resolve a peak, and still reach far into the tails.
    """

    centre: Array
    width: Array
    start: Array
    end: Array

    @classmethod
    def between(cls, low: Floats, high: Floats, centre: Floats, width: Floats) -> "Axis":
        low, high, centre, width = np.broadcast_arrays(np.atleast_1d(low), high, centre, width)
        start, end = (np.arcsinh((x - centre) / width) for x in (low, high))
        return cls(centre, width, start, end)

    def take(self, columns: Array) -> "Axis":
        return Axis(*(v[columns] for v in (self.centre, self.width, self.start, self.end)))

    def spread(self, shape: tuple[int, ...]) -> "Axis":
        """One column for each entry of a shape to which the fields broadcast."""
        fields = self.centre, self.width, self.start, self.end
        return Axis(*(np.broadcast_to(field, shape).ravel() for field in fields))

    def _y(self, share: Array) -> Array:
        return np.asarray(self.start + share * (self.end - self.start))

    def at(self, share: Array) -> Array:
        return np.asarray(self.centre + self.width * np.sinh(self._y(share)))

    def derivative(self, share: Array) -> Array:
        return np.asarray(self.width * np.cosh(self._y(share)) * (self.end - self.start))

    def share(self, x: Array) -> Array:
        y = np.arcsinh((x - self.centre) / self.width)
        return np.asarray((y - self.start) / (self.end - self.start))

    def log_masses(self, log_density: LogDensity, shares: Array) -> Array:
        """The log density of the share, at shares of shape (n,)."""
        column = shares[:, None]
        return np.asarray(log_density(self.at(column)) + np.log(self.derivative(column)))

    def trimmed(self, log_density: LogDensity, points: int = 13) -> "Axis":
        """The part of the axis that holds the mass."""
        axis, shares = self, np.linspace(0, 1, points)
        for _ in range(20):
            heights = axis.log_masses(log_density, shares)
            inside = heights >= heights.max(axis=0) - DEPTH
            first = shares[np.maximum(inside.argmax(axis=0) - 1, 0)]
            last = shares[::-1][np.maximum(inside[::-1].argmax(axis=0) - 1, 0)]
            axis = replace(axis, start=axis._y(first), end=axis._y(last))
            if (last - first).min() > 0.4:
                break
        return axis


@dataclass(frozen=True)
class Table:
    """The CDF's log `odds` and their `derivatives` at even knots of an axis: (knots, G) each.

    `heights` are the log densities that it was made from, at even shares. Methods take values
    and their `columns`, which broadcast together.
    """

    axis: Axis
    heights: Array
    odds: Array
    derivatives: Array

    @classmethod
    def through(cls, axis: Axis, heights: Array, knots_a_point: int = 4) -> "Table":
        """From the log densities of the share, at even shares."""
        return cls(axis, heights, *_cumulated(heights, knots_a_point))

    @classmethod
    def of_odds(cls, axis: Axis, odds: Array) -> "Table":
        """From the log odds at even shares, so close together that differences give the density."""
        derivatives = _without_turns(np.gradient(odds, axis=0, edge_order=2), odds)
        heights = np.log(np.maximum(derivatives, 1e-300)) + log_expit(odds) + log_expit(-odds)
        return cls(axis, heights + np.log(len(odds) - 1), odds, derivatives)

    @classmethod
    def of(
        cls,
        log_density: LogDensity,
        axis: Axis,
        points: int = 17,
        weights: Array | float = 1.0,
        most_points: int = _MOST_POINTS,
    ) -> "Table":
        """Double the points until the CDFs have settled, each as far as its weight matters."""
        coarse = cls.through(axis, axis.log_masses(log_density, np.linspace(0, 1, points)))
        while (count := 2 * len(coarse.heights) - 1) <= most_points:
            heights = np.empty((count, coarse.heights.shape[1]))
            heights[::2] = coarse.heights
            heights[1::2] = axis.log_masses(log_density, np.linspace(0, 1, count)[1::2])
            fine = cls.through(axis, heights)
            changes = np.abs(expit(fine.odds[::2]) - expit(coarse.odds))
            if (weights * changes).max() < _TOLERANCE:
                return fine
            coarse = fine
        raise QuadratureError(
            "The quadrature cannot vouch for this posterior: it is too narrow or too rough for "
            "floats. Check the counts."
        )

    @property
    def log_mass(self) -> Array:
        """The log integral of each density. The trapezoid rule converges geometrically here."""
        return np.asarray(logsumexp(self.heights, axis=0) - np.log(len(self.heights) - 1))

    def odds_at(self, x: Array, columns: Array) -> tuple[Array, Array]:
        """The log odds of lying below x, and their derivative."""
        axis, last = self.axis.take(columns), len(self.odds) - 1
        share = axis.share(x)
        within = np.clip(np.nan_to_num(share), 0, 1)
        knot = np.minimum((within * last).astype(np.intp), last - 1)
        odds, derivative = self._cubic(knot, within * last - knot, columns)
        derivative = derivative * last / axis.derivative(within)
        return odds + np.where(share == within, 0, derivative * (x - axis.at(within))), derivative

    def quantile(self, odds: Array, columns: Array) -> Array:
        """The inverse of `odds_at`."""
        axis, last = self.axis.take(columns), len(self.odds) - 1
        inside = np.clip(odds, self.odds[0, columns], self.odds[-1, columns])
        knot, step = np.zeros(inside.shape, np.intp), last
        while step > 1:
            step = (step + 1) // 2
            tried = np.minimum(knot + step, last - 1)
            knot = np.where(self.odds[tried, columns] <= inside, tried, knot)
        low, high = self.odds[knot, columns], self.odds[knot + 1, columns]
        part = (inside - low) / np.maximum(high - low, 1e-300)
        # Between two knots the cubic is almost a line, so two of Newton's steps are enough.
        for _ in range(2):
            value, derivative = self._cubic(knot, part, columns)
            part = np.clip(part - (value - inside) / derivative, 0, 1)
        share = (knot + part) / last
        beyond = (odds - inside) * axis.derivative(share) / (derivative * last)
        return np.asarray(axis.at(share) + beyond)

    def log_density(self, x: Array, columns: Array) -> Array:
        odds, derivative = self.odds_at(x, columns)
        return np.asarray(np.log(derivative) + log_expit(odds) + log_expit(-odds))

    def _cubic(self, knot: Array, part: Array, columns: Array) -> tuple[Array, Array]:
        """Hermite's interpolation, and its derivative, at a part of the way to the next knot."""
        start = self.odds[knot, columns]
        first, second = self.derivatives[knot, columns], self.derivatives[knot + 1, columns]
        rise = self.odds[knot + 1, columns] - start
        square, cube = 3 * rise - 2 * first - second, first + second - 2 * rise
        value = start + part * (first + part * (square + part * cube))
        return value, np.maximum(first + part * (2 * square + 3 * part * cube), 1e-9)


@lru_cache(16)
def _stencil(points: int, knots_a_point: int) -> Stencil:
    """At the knots, then at each Gauss node between them."""
    knots = np.arange(knots_a_point * (points - 1) + 1.0)
    positions = np.concatenate([knots, *(knots[:-1] + (1 + node) / 2 for node in _NODES)])
    return Stencil.at((points,), positions[None] / knots[-1])


def _cumulated(heights: Array, knots_a_point: int) -> tuple[Array, Array]:
    """Log odds and derivatives, from polynomials through the log density."""
    points, steps = len(heights), knots_a_point * (len(heights) - 1)
    odds, derivatives = np.empty((2, steps + 1, heights.shape[1]))
    for block in blocks(heights.shape[1], 1 + 20_000 // steps):
        relative = np.maximum(heights[:, block] - heights[:, block].max(axis=0), -700)
        logs = _stencil(points, knots_a_point)(relative)
        density, *inner = np.split(np.exp(np.clip(logs, -300, 10)), [steps + 1, 2 * steps + 1])
        masses = (inner[0] + inner[1]) / 2
        beyond = density[[0, -1]] / np.maximum(np.log(density[[1, -2]] / density[[0, -1]]), 0.01)
        below = np.cumsum(np.vstack([beyond[0], masses]), axis=0)
        above = np.cumsum(np.vstack([beyond[1], masses[::-1]]), axis=0)[::-1]
        odds[:, block] = np.log(below / above)
        derivatives[:, block] = _without_turns(density / below + density / above, odds[:, block])
    return odds, derivatives


def _without_turns(derivatives: Array, odds: Array) -> Array:
    """Capped at a cliff, so that the cubics never turn back (Fritsch and Carlson 1980)."""
    rises = np.diff(odds, axis=0)
    rises = np.concatenate([rises[:1], rises, rises[-1:]])
    return np.asarray(np.minimum(derivatives, 2.5 * np.minimum(rises[1:], rises[:-1])))


@dataclass(frozen=True)
class TabulatedMarginal:
    """`columns`, in any shape, of a table of the logit, the logarithm or the value itself."""

    table: Table
    columns: Array
    support: Real

    def _position(self, x: Floats) -> Array:
        x, (low, high) = np.asarray(x, dtype=float), self.support.bounds
        with np.errstate(all="ignore"):
            inside = self.support.unconstrain(x)
        return np.where(x <= low, -np.inf, np.where(x >= high, np.inf, inside))

    def _odds(self, x: Floats) -> Array:
        return self.table.odds_at(self._position(x), self.columns)[0]

    def _value(self, odds: Array) -> Array:
        with np.errstate(over="ignore"):
            return self.support.constrain(self.table.quantile(odds, self.columns))

    def logpdf(self, x: Floats, /) -> Array:
        # At an edge, the limit from within.
        position = np.clip(self._position(x), -1e300, 1e300)
        with np.errstate(over="ignore"):
            density = self.table.log_density(position, self.columns)
            density = density - self.support.log_derivative(position)
        low, high = self.support.bounds
        density = np.where(np.abs(density) > 1e250, np.copysign(np.inf, density), density)
        return np.asarray(np.where(np.less(x, low) | np.greater(x, high), -np.inf, density))

    def cdf(self, x: Floats, /) -> Array:
        return np.asarray(expit(self._odds(x)))

    def sf(self, x: Floats, /) -> Array:
        return np.asarray(expit(-self._odds(x)))

    def ppf(self, q: Floats, /) -> Array:
        return self._value(logit(q))

    def isf(self, q: Floats, /) -> Array:
        return self._value(-logit(q))

    def entry(self, index: int) -> "TabulatedMarginal":
        return replace(self, columns=np.ravel(self.columns)[index])
