"""The posterior of one to three outer parameters, as p(φ₁) p(φ₂ | φ₁) p(φ₃ | φ₁, φ₂).

Interpolating a grid's log densities gives each factor's table at any values of the earlier
parameters. Their quantiles map independent normal scores to φ, as in Rosenblatt (1952). That one
map gives exact draws, the scores of draws and the Gauss rules, none of which sit on the grid.
"""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
from scipy import special

from conjugacy.core.arrays import Array, Floats
from conjugacy.core.interpolation import Stencil
from conjugacy.core.threads import blocks, in_threads
from conjugacy.models.distributions.marginals import LARGEST_SCORE
from conjugacy.models.distributions.tabulated import Table
from conjugacy.models.hierarchical.functions import table_of_function
from conjugacy.models.hierarchical.grid import Grid
from conjugacy.models.hierarchical.mixture import GaussMixture, Levels, QuadratureMixture

ONLY = np.array(0)
"""The one column of the table of an outer parameter."""
_NUMBERS_A_BLOCK = 40_000


def odds_of(score: Floats) -> Array:
    """The log odds of lying below a normal score."""
    return np.asarray(special.log_ndtr(score) - special.log_ndtr(-score))


class Hyperposterior:
    """The density that a grid has tabulated, in its unconstrained coordinates."""

    def __init__(self, grid: Grid) -> None:
        self.grid, self.dimensions = grid, grid.heights.ndim

    @property
    def error(self) -> float:
        """A bound on the error of the log evidence, and about that of any probability."""
        grid = self.grid
        return float(grid.errors.sum() + grid.cliffs.sum() + grid.weights[grid.rim].sum())

    def log_density(self, outer: Array) -> Array:
        return np.asarray(self.grid.log_density(outer) - self.grid.log_mass)

    def from_normal(self, scores: Sequence[Floats]) -> Array:
        """φ (d, ...), from one score for each parameter given those before it. They broadcast."""
        outer = list[Array]()
        for score in scores:
            odds = odds_of(np.clip(score, -LARGEST_SCORE, LARGEST_SCORE))
            outer.append(self._given(outer, Table.quantile, odds))
        return np.array(np.broadcast_arrays(*outer))

    def to_normal(self, outer: Sequence[Array] | Array) -> Array:
        """The inverse of `from_normal`. Exact draws give independent standard normals."""
        odds = np.array(
            [
                self._given(list(outer[:k]), lambda table, x, at: table.odds_at(x, at)[0], outer[k])
                for k in range(len(outer))
            ]
        )
        scores = np.sign(odds) * -special.ndtri(special.expit(-np.abs(odds)))
        return np.asarray(np.clip(scores, -LARGEST_SCORE, LARGEST_SCORE))

    def gauss_mixture(self, levels: Levels) -> QuadratureMixture:
        """Gauss–Hermite in the scores. It suits smooth and bounded functions, such as a CDF."""
        return GaussMixture.at(levels, self.from_normal)

    def marginal(self, k: int) -> Table:
        """The table of one parameter, whatever the others."""
        if k == 0:
            return self._first
        along = np.moveaxis(self.grid.nodes[k], k, -1).reshape(-1, self.grid.heights.shape[k])
        if (along != along[0]).any():
            return self.table_of(lambda outer: outer[k])
        # The axis stands still, so the other parameters can be summed out.
        heights = special.logsumexp(self.grid.margins[k], tuple(range(k)))
        axis = self.grid.chart([np.ravel(x)[:1] for x in self.grid.nodes[:k]])
        return Table.through(axis.spread((1,)), heights[:, None])

    def table_of(self, function: Callable[[Array], Array]) -> Table:
        """The table of a number that is a continuous function of φ."""
        return table_of_function(lambda scores: function(self.from_normal(scores)), self.dimensions)

    @cached_property
    def _first(self) -> Table:
        return Table.through(self.grid.chart([]).spread((1,)), self.grid.margins[0][:, None])

    def _conditional(self, earlier: list[Array]) -> Table:
        """One column for each of some flat values of the earlier parameters."""
        chart = self.grid.chart
        shares = [chart(earlier[:k]).share(x) for k, x in enumerate(earlier)]
        known = self.grid.margins[len(earlier)]
        heights = Stencil.at(known.shape[:-1], np.array(shares))(known.reshape(-1, known.shape[-1]))
        knots_a_point = int(np.clip(400 // known.shape[-1], 1, 4))
        return Table.through(chart(earlier).spread((len(heights),)), heights.T, knots_a_point)

    def _given(
        self, earlier: list[Array], ask: Callable[[Table, Array, Array], Array], values: Array
    ) -> Array:
        """ask(table, values, columns) of the next parameter, with a column for each `earlier`."""
        if not earlier:
            return ask(self._first, values, ONLY)
        spread = np.array(np.broadcast_arrays(*earlier))
        flat, numbers = spread.reshape(len(earlier), -1), np.arange(spread[0].size)
        columns, values = np.broadcast_arrays(numbers.reshape(spread.shape[1:]), values)
        order = np.argsort(columns, axis=None, kind="stable").reshape(len(numbers), -1)
        asked, answers = values.ravel()[order], np.empty(values.size)

        def answer(part: slice) -> Array:
            table = self._conditional(list(flat[:, part]))
            return ask(table, asked[part], numbers[part, None] - part.start)

        parts = blocks(len(numbers), 1 + _NUMBERS_A_BLOCK // self.grid.heights.shape[len(earlier)])
        answers[order] = np.concatenate(list(in_threads(answer, parts)))
        return answers.reshape(values.shape)
