"""Two groups side by side: the answer for independent ones, averaged over populations."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
from scipy import special

from conjugacy.core.arrays import Array
from conjugacy.core.quadrature import integrate
from conjugacy.models.distributions.marginals import Marginal
from conjugacy.models.distributions.tabulated import Axis, Table
from conjugacy.models.hierarchical.mixture import Levels, refined
from conjugacy.models.hierarchical.population import Population
from conjugacy.models.metrics.pair import Guesses, Pair, guesses_from
from conjugacy.models.pooling.distinct import DistinctGroups
from conjugacy.models.pooling.mixtures import gauss_populations
from conjugacy.models.pooling.posterior import RESOLUTION

_SCORE_EDGES = np.array([-6.5, -2.0, 2.0, 6.5])


@dataclass(frozen=True, eq=False)
class PooledPair(Pair):
    """The groups with the pairs of counts at these two `positions`.

    Their posterior `centres` and `sds` are of the values, which are `unit` times those of `counts`.
    In the search for an interval's end, a tail far from the one `sought` is found only roughly.
    """

    population: Population[Marginal]
    counts: DistinctGroups
    positions: Array
    unit: float
    centres: Array
    sds: Array
    mean_ratio: float
    sought: float | None = None
    _tables: dict[Levels, tuple[Table, Array]] = field(default_factory=dict)

    @property
    def largest_difference(self) -> float:
        return min(self.counts.kind.support.bounds[1], super().largest_difference)

    def _tabulated(self, levels: Levels) -> tuple[Table, Array]:
        """The first group under each population, then the second; and the weights."""
        if levels not in self._tables:
            counts, mixture = self.counts, gauss_populations(self.population, self.counts, levels)
            alpha, beta = counts.shapes(mixture.nodes)
            each = counts.kind(
                np.add.outer(counts.first[self.positions], alpha).ravel(),
                np.add.outer(counts.second[self.positions], beta).ravel(),
            )
            width = 6 / (2 + np.sqrt(each.curvature))
            axis = Axis.between(each.at_score(-8.0), each.at_score(8.0), each.cliff, width)
            axis, weights = axis.trimmed(each.log_density), np.tile(np.sqrt(mixture.weights), 2)
            table = Table.of(each.log_density, axis, weights=weights)
            self._tables[levels] = table, mixture.weights
        return self._tables[levels]

    def _tail(
        self, bound: Callable[[Array, float], Array], value: float, upper: bool, widths: Array
    ) -> float:
        """P(X₁ > bound(X₂, value)) on the scale x, or its complement, over the narrower of them."""
        outer = int(widths[1] <= widths[0])
        value = value if outer else -value

        def average(levels: Levels) -> Array:
            table, weights = self._tabulated(levels)
            columns = np.arange(2 * len(weights)).reshape(2, -1)
            # Beyond these two corners the bound is at an edge, and the other's tail is known.
            corners = bound(np.array([[-np.inf], [np.inf]]), -value)
            start, end = special.expit(table.odds_at(corners, columns[outer])[0])

            def integrand(scores: Array) -> Array:
                shares = start + (end - start) * special.ndtr(scores)[:, None]
                x = table.quantile(special.logit(np.clip(shares, 1e-16, 1 - 1e-16)), columns[outer])
                beyond = special.expit(-table.odds_at(bound(x, value), columns[1 - outer])[0])
                density = np.exp(-(scores**2) / 2) / np.sqrt(2 * np.pi)
                return np.asarray(density * (beyond @ (weights * (end - start))))

            above = weights @ start + integrate(integrand, _SCORE_EDGES, 0, 1e-6)
            return np.asarray(above if upper == outer else 1 - above)

        def slack(found: Array) -> float:
            return 0.0 if self.sought is None else abs(found[0] - self.sought) / 50

        with np.errstate(all="ignore"):
            tail = float(refined(average, slack).value[0])
        if self.sought is not None and abs(tail - self.sought) < min(1e-7, 1e-4 * self.sought):
            return self.sought
        return float(round(tail)) if min(tail, 1 - tail) < RESOLUTION else tail

    def difference_bound(self, tail: float, upper: bool) -> float:
        return Pair.difference_bound(replace(self, sought=tail), tail, upper)

    def lift_bound(self, tail: float, upper: bool) -> float:
        return Pair.lift_bound(replace(self, sought=tail), tail, upper)

    def difference_tail(self, value: float, upper: bool) -> float:
        return self._tail(self.counts.kind.shifted, value / self.unit, upper, self.sds)

    def log_ratio_tail(self, value: float, upper: bool) -> float:
        return self._tail(self.counts.kind.multiplied, value, upper, self.sds / self.centres)

    @property
    def means(self) -> tuple[float, float]:
        return self.centres[0] - self.centres[1], self.mean_ratio - 1

    def guesses(self) -> Guesses:
        return guesses_from(self.centres, self.sds)
