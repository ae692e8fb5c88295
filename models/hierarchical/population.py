"""The posterior of a population's spread v and location u, for the pooled families.

Given v, the width of u may change by many orders of magnitude. So its axis follows its peak.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy import special

from conjugacy.core.arrays import Array, Floats
from conjugacy.core.roots import newton_root
from conjugacy.models.distributions.marginals import LARGEST_SCORE
from conjugacy.models.distributions.tabulated import DEPTH, Axis, LogDensity, Table
from conjugacy.models.hierarchical.conditional import Conditional, Outer
from conjugacy.models.hierarchical.grid import Grid, even
from conjugacy.models.hierarchical.hyperposterior import ONLY, Hyperposterior, odds_of
from conjugacy.models.hierarchical.mixture import Levels, Refined, refined

if TYPE_CHECKING:
    from scipy.interpolate import RectBivariateSpline

_SCORES = np.linspace(-LARGEST_SCORE, LARGEST_SCORE, 65)
_TOLERANCE, _MOST_NODES = 2e-7, 1e6
_PILOTS = 33


class Moments(NamedTuple):
    """Spreads (V, 1) and locations (V, U), with weights (V,) and (U,).

    It suits moments, whose tails may be too heavy for a Gauss rule.
    """

    nodes: Outer
    spread_weights: Array
    location_weights: Array

    def expect(self, values: Array) -> float:
        """The mean of a function's values at the nodes."""
        shaped = np.broadcast_to(values, self.nodes.location.shape)
        return float(self.spread_weights @ shaped @ self.location_weights)


def spread_axis(log_density: LogDensity, low: float, high: float) -> Axis:
    """For a density of v that falls at least as fast as exp(−|v|/2) beyond `low` and `high`."""
    margin = 2 * DEPTH + 8
    axis = Axis.between(low - margin, high + margin, high / 2, 2 + abs(high) / 2)
    axis, shares = axis.trimmed(log_density, 49), np.linspace(0, 1, 25)
    v, masses = axis.at(shares), special.softmax(axis.log_masses(log_density, shares)[:, 0])
    centre = masses @ v
    sd = max(np.sqrt(masses @ (v - centre) ** 2), np.diff(v).min() / 2)
    return Axis.between(v[0], v[-1], centre, 4 * sd / np.sqrt(1 + sd))


class Population[P](Hyperposterior):
    """p(v, u | y) ∝ prior × the conditional's evidence. `spread` is the table of v.

    `log_prior` is a density in (v, u). Beyond `spread_range`, the posterior of v must fall at least
    as fast as exp(−|v|/2).
    """

    def __init__(
        self,
        conditional: Conditional[P],
        log_prior: Callable[[Outer], Array],
        spread_range: tuple[float, float],
    ) -> None:
        self.conditional, self._log_prior = conditional, log_prior
        chart = self._chart(self._spread_axis(*spread_range))
        grid = Grid.of(self._at_nodes, chart, (33, 33))
        super().__init__(grid.refined(_TOLERANCE, _MOST_NODES))
        self.spread = self.marginal(0)

    @property
    def log_evidence(self) -> float:
        """log ∫ prior × likelihood, over the outer and the inner parameters."""
        return self.grid.log_mass + self.conditional.offset

    def from_normal(self, scores: Sequence[Floats]) -> Array:
        spread = self.spread_at(np.clip(scores[0], -LARGEST_SCORE, LARGEST_SCORE))
        return np.array(np.broadcast_arrays(spread, self.location_at(spread, scores[1])))

    def spread_at(self, score: Floats) -> Array:
        """v, from its normal score."""
        return self.spread.quantile(odds_of(score), ONLY)

    def location_at(self, spread: Array, score: Floats, derivative: int = 0) -> Array:
        """u from its normal score given v, or the derivative with respect to that score."""
        shares, scores = np.broadcast_arrays(self.spread.axis.take(ONLY).share(spread), score)
        return np.reshape(self._transport.ev(shares, scores, dy=derivative), shares.shape)

    def expect(self, function: Callable[[P], Array]) -> Refined:
        """The mean of a function of the conditional posterior, with its quadrature error."""

        def average(levels: Levels) -> Array:
            mixture = self.gauss_mixture(levels)
            return mixture.expect(lambda nodes: function(self.conditional.posterior(Outer(*nodes))))

        return refined(average)

    @cached_property
    def moments(self) -> Moments:
        v, scores = self.grid.nodes[0, :, :1], _SCORES[::2]
        weights = self.grid.weights.sum(axis=1), special.softmax(-(scores**2) / 2)
        return Moments(Outer(v, self.location_at(v, scores)), *weights)

    @cached_property
    def location(self) -> Table:
        """The marginal table of u, whose density is that of u given v, averaged over v."""
        v, weights = self.grid.nodes[0, :, 0], special.log_softmax(self.grid.margins[0])
        given_spread, columns = self._conditional([v]), np.arange(len(v))

        def mixed(u: Array) -> Array:
            each = given_spread.log_density(u, columns) + weights
            return np.asarray(special.logsumexp(each, axis=1, keepdims=True))

        ends = self.from_normal((_SCORES, _SCORES[[0, -1], None]))[1]
        # The narrowest part needs the finest steps, and that is at one end of the spread.
        sides = self.from_normal((np.array([[2.0], [-2]]), np.array([-1.0, 0, 1])))[1]
        low, centre, high = sides[np.ptp(sides, axis=1).argmin()]
        whole = Axis.between(ends.min(), ends.max(), centre, high - low)
        return Table.of(mixed, whole.trimmed(mixed, 33), 33)

    @cached_property
    def _transport(self) -> "RectBivariateSpline":
        """u, as a spline in the share along the axis of v and in the normal score of u given v.

        With one peak, the quantiles are smooth. Millions of draws then need no table each.
        """
        from scipy.interpolate import RectBivariateSpline

        v = self.grid.nodes[0, :, :1]
        quantiles = self._given([v], Table.quantile, odds_of(_SCORES))
        return RectBivariateSpline(even(len(v)), _SCORES, quantiles, kx=5, ky=5)

    def _at_nodes(self, outer: Array) -> Array:
        return self._unnormalised(*outer)

    def _unnormalised(self, v: Array, u: Array) -> Array:
        outer = Outer(v, u)
        return np.asarray(self._log_prior(outer) + self.conditional.log_evidence(outer))

    def _peak(self, v: Array, gap: float) -> tuple[Array, Array, Array]:
        """The mode of u given each v to within `gap` widths, its width and its height."""
        start, width = self.conditional.guess_location(v)
        height = np.empty(v.shape)

        def step_at(u: Array, entries: Array) -> tuple[Array, Array]:
            h = width[entries] / 2
            before, here, after = self._unnormalised(v[entries], u + np.outer([-1, 0, 1], h))
            gradient = (after - before) / (2 * h)
            # In terms of g(u), where it is positive, the curvature has the term f′ g″/g′ more.
            curvature = (2 * here - before - after) / h**2 + gradient * self.conditional.bend(u)
            curvature = np.maximum(curvature, np.maximum(np.abs(gradient), 1 / (64 * h**2)))
            width[entries] = np.minimum(curvature**-0.5, 1.5)
            height[entries] = here + gradient**2 / curvature / 2
            return -gradient / curvature, gradient**2 <= gap**2 * curvature

        return newton_root(step_at, start), width, height

    def _spread_axis(self, low: float, high: float) -> Axis:
        """Find the mass of v, with Laplace's approximation for the integral over u."""

        def rough(v: Array) -> Array:
            _, width, height = self._peak(v[:, 0], 0.3)
            return np.asarray(height + np.log(width))[:, None]

        return spread_axis(rough, low, high)

    def _location_axis(self, v: Array) -> Axis:
        """One column for each spread."""
        (peak, width, _), given_spread = self._peak(v, 0.01), partial(self._unnormalised, v)
        half_width = width * (10 + 60 * width)
        while True:
            # The tails are exponential at worst, but may start far from a sharp peak.
            heights = given_spread(peak + np.outer([-1, 0, 1], half_width))
            short = (heights[::2].max(axis=0) > heights[1] - DEPTH) & (half_width < 100)
            if not short.any():
                break
            half_width[short] *= 2
        axis = Axis.between(peak - half_width, peak + half_width, peak, 6 * width / (1 + 2 * width))
        return axis.trimmed(given_spread) if half_width.max() > 1 else axis

    def _chart(self, spreads: Axis) -> "_Following":
        from scipy.interpolate import make_interp_spline

        pilots = self._location_axis(spreads.at(even(_PILOTS)))
        along = make_interp_spline(
            even(_PILOTS), np.transpose([pilots.centre, np.log(pilots.width)]), 5
        )
        return _Following(spreads, along, pilots.start.min(), pilots.end.max())


@dataclass(frozen=True)
class _Following:
    """A chart in which the centre and the log width of u are a spline `along` the axis of v."""

    spreads: Axis
    along: Callable[[Array], Array]
    start: Array
    end: Array

    def __call__(self, earlier: Sequence[Array]) -> Axis:
        if not len(earlier):
            return self.spreads
        found = self.along(np.clip(self.spreads.share(earlier[0]), 0, 1))
        return Axis(found[..., 0], np.exp(found[..., 1]), self.start, self.end)
