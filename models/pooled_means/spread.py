"""The posterior of v = log strength, the one parameter that has to be integrated numerically."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special

from conjugacy.core.arrays import Array
from conjugacy.models.distributions.tabulated import Axis, Table
from conjugacy.models.hierarchical.grid import Grid, even
from conjugacy.models.hierarchical.hyperposterior import Hyperposterior
from conjugacy.models.hierarchical.mixture import Refined, refined
from conjugacy.models.hierarchical.population import spread_axis
from conjugacy.models.pooled_means.conditional import Given, GroupMeans
from conjugacy.models.pooled_means.students import StudentComponents
from conjugacy.models.pooling.strength import log_strength_prior

type OfGiven = Callable[[Given], StudentComponents]

_TOLERANCE, _MOST_NODES = 2e-7, 1e5
_LEAST_WEIGHT = 1e-13
_PROBES = np.sinh(np.linspace(-4, 4, 17))[:, None]


class Rule(NamedTuple):
    """The trapezoid rule: V strengths, and weights that sum to 1."""

    given: Given
    weights: Array

    def heavy(self) -> "Rule":
        """Without the nodes that are too light to matter to a probability."""
        kept = self.weights > _LEAST_WEIGHT
        return Rule(Given(*(each[kept] for each in self.given)), self.weights[kept])


class Spread(Hyperposterior):
    """p(v | y), under the prior p(κ) ∝ (scale + κ)^(−3/2).

    With m integrated out, a group's distribution stays smooth however large κ grows. So the
    trapezoid rule along the axis of v serves for every average.
    """

    def __init__(self, data: GroupMeans, scale: float) -> None:
        self.data, self.scale, self._rules = data, scale, dict[int, Rule]()
        low, high = np.log([min(scale, data.total_sd**-2, 1), data.sizes.sum() + scale])
        self.axis = spread_axis(self._unnormalised, low, high)
        grid = Grid.of(self._at_nodes, self._chart, (33,))
        super().__init__(grid.refined(_TOLERANCE, _MOST_NODES))

    def _log_joint(self, given: Given) -> Array:
        prior = np.log(given.strength) + log_strength_prior(given.strength, self.scale)
        return np.asarray(prior + self.data.log_evidence(given))

    def _unnormalised(self, v: Array) -> Array:
        return self._log_joint(self.data.given(v))

    def _at_nodes(self, outer: Array) -> Array:
        return self._unnormalised(outer[0])

    def _chart(self, earlier: Sequence[Array]) -> Axis:
        return self.axis

    def along(self, shares: Array) -> tuple[Given, Array]:
        """At shares of the axis, with the log density of the share but for a constant."""
        given = self.data.given(self.axis.at(shares))
        return given, self._log_joint(given) + np.log(self.axis.derivative(shares))

    def rule(self, level: int) -> Rule:
        """Each level halves the step. At level 2 the nodes are those of the grid."""
        if level not in self._rules:
            given, heights = self.along(even((len(self.grid.heights) - 1) * 2**level // 4 + 1))
            self._rules[level] = Rule(given, special.softmax(heights))
        return self._rules[level]

    def average(self, function: Callable[[Given], Array], start: int = 1) -> Refined:
        """Of a function with the strengths along its last axis, from the rule of level `start`."""

        def at(level: int) -> Array:
            given, weights = self.rule(level).heavy()
            return np.asarray(function(given) @ weights)

        found = refined(lambda levels: at(start + levels[0]), dimensions=1)
        return found._replace(levels=(start + found.levels[0],))

    def mixed(self, components: OfGiven, probes: OfGiven | None = None) -> Table:
        """Their table, in the user's units. The rule is refined on a few `probes`, or on all."""
        few, (given, weights) = probes or components, self.rule(1)
        centre, scale = few(given).parameters[..., weights.argmax()]
        x = (centre + scale * _PROBES)[..., None]
        (level,) = self.average(lambda given: few(given).cdf(x), start=0).levels
        given, weights = self.rule(level).heavy()
        table, data = components(given).mixed(weights), self.data
        centres, widths = data.origin + data.unit * table.axis.centre, data.unit * table.axis.width
        return replace(table, axis=replace(table.axis, centre=centres, width=widths))

    def moments(self, components: OfGiven) -> tuple[Array, Array]:
        """The mean and the variance of each, in the user's units."""
        (given, weights), data = self.rule(2), self.data
        means, variances = components(given).moments()
        mean = means @ weights
        variance = (variances + (means - mean[:, None]) ** 2) @ weights
        return data.origin + data.unit * mean, data.unit**2 * variance

    @cached_property
    def typical(self) -> Given:
        """At the median."""
        return self.data.given(self.from_normal([0.0])[0])
