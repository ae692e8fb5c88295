"""Groups compared with each other: the answers for independent Betas, averaged over populations."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy import special

from conjugacy.core.arrays import Array
from conjugacy.core.quadrature import integrate
from conjugacy.models.distributions.log_scale import LogitBeta
from conjugacy.models.distributions.tabulated import Axis, Table
from conjugacy.models.hierarchical.components import outer_logit
from conjugacy.models.hierarchical.conditional import Outer
from conjugacy.models.hierarchical.mixture import Levels, QuadratureMixture, refined
from conjugacy.models.metrics.exact_scales import multiplied_logit, shifted_logit
from conjugacy.models.metrics.metric import Metric
from conjugacy.models.metrics.pair import Guesses, Pair, guesses_from
from conjugacy.models.pooled_rates.best import chances_of_highest
from conjugacy.models.pooled_rates.conditional import beta_shapes
from conjugacy.models.pooled_rates.posterior import PooledDistribution

_RESOLUTION = 1e-9
# Beyond this strength, floats cannot tell apart the rates of a population.
_MOST_LOG_STRENGTH = np.log(1e24)
_SCORE_EDGES = np.array([-6.5, -2.0, 2.0, 6.5])


def _populations(posterior: PooledDistribution, levels: Levels) -> QuadratureMixture:
    mixture = posterior.population.gauss_mixture(levels)
    return replace(mixture, nodes=np.minimum(mixture.nodes, [[_MOST_LOG_STRENGTH], [np.inf]]))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PooledMetric(Metric):
    """Rates that depend on each other through the population that they share."""

    posterior: PooledDistribution

    resolution: float = _RESOLUTION

    def rank(self, sign: int) -> tuple[Array, Array]:
        known = self.posterior.rankings
        if sign not in known:
            known[sign] = self._rank(sign)
        p_best, losses = known[sign]
        return p_best.copy(), losses.copy()

    def _rank(self, sign: int) -> tuple[Array, Array]:
        counts, leader = self.posterior.counts, int(np.argmax(sign * self.mean))
        # Losses are refined in units of a typical sd, so that rare events keep their digits.
        unit = 4 * float(np.sqrt(self.posterior.rate_moments[1].max()))

        def average(levels: Levels) -> Array:
            mixture = _populations(self.posterior, levels)
            total = np.zeros(len(counts.multiplicities) + 1)
            # One population at a time, since each has a Beta for every distinct pair of counts.
            for *node, weight in zip(*mixture.nodes, mixture.weights, strict=True):
                given = counts.posterior(Outer(*node))
                a, b = (given.a, given.b)[::sign]
                tolerance = min(1e-8 / np.sqrt(weight), 1e-3)
                chances, highest = chances_of_highest(a, b, counts.multiplicities, tolerance)
                own = (a / (a + b))[counts.which[leader]]
                total += weight * np.append(chances, (highest - own) / unit)
            return total

        found = refined(average).value
        p_best = np.where(found[:-1] > self.resolution, np.minimum(found[:-1], 1), 0)[counts.which]
        regret = unit * found[-1] if found[-1] > self.resolution else 0
        return p_best / p_best.sum(), regret + sign * (self.mean[leader] - self.mean)

    def pair(self, first: int, second: int) -> Pair:
        return PooledPair(self.posterior, np.array([first, second]))


@dataclass(frozen=True, eq=False)
class PooledPair(Pair):
    """The two groups at these `positions`.

    In the search for an interval's end, a tail far from the one `sought` is found only roughly.
    """

    posterior: PooledDistribution
    positions: Array
    sought: float | None = None
    _tables: dict[Levels, tuple[Table, Array]] = field(default_factory=dict)

    largest_difference = 1.0

    def _tabulated(self, levels: Levels) -> tuple[Table, Array]:
        """The first group's Beta under each population, then the second's; and the weights."""
        if levels not in self._tables:
            mixture = _populations(self.posterior, levels)
            alpha, beta = beta_shapes(mixture.nodes)
            a = np.add.outer(self.posterior.successes[self.positions], alpha).ravel()
            b = np.add.outer(self.posterior.failures[self.positions], beta).ravel()
            betas = LogitBeta(a, b)
            width = 6 / (2 + np.sqrt(betas.curvature))
            # The axis is centred on the cliff, where one side falls far more slowly than the other.
            centre = np.log((a + np.minimum(b, 1) / 2) / (b + np.minimum(a, 1) / 2))
            axis = Axis.between(outer_logit(a, b, -8.0), outer_logit(a, b, 8.0), centre, width)
            axis, weights = axis.trimmed(betas.log_density), np.tile(np.sqrt(mixture.weights), 2)
            table = Table.of(betas.log_density, axis, weights=weights)
            self._tables[levels] = table, mixture.weights
        return self._tables[levels]

    def _tail(
        self, bound: Callable[[Array, float], Array], value: float, upper: bool, widths: Array
    ) -> float:
        """P(X₁ > bound(X₂, value)) for the logits, or its complement, over the narrower of them."""
        outer = int(widths[1] <= widths[0])
        value = value if outer else -value

        def average(levels: Levels) -> Array:
            table, weights = self._tabulated(levels)
            columns = np.arange(2 * len(weights)).reshape(2, -1)
            # Beyond these two corners the bound is 0 or 1, and the other's tail is known.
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
        return float(round(tail)) if min(tail, 1 - tail) < _RESOLUTION else tail

    def difference_bound(self, tail: float, upper: bool) -> float:
        return Pair.difference_bound(replace(self, sought=tail), tail, upper)

    def lift_bound(self, tail: float, upper: bool) -> float:
        return Pair.lift_bound(replace(self, sought=tail), tail, upper)

    @cached_property
    def _moments(self) -> tuple[Array, Array]:
        mean, variance = self.posterior.rate_moments
        return mean[self.positions], np.sqrt(variance[self.positions])

    def difference_tail(self, value: float, upper: bool) -> float:
        return self._tail(shifted_logit, value, upper, self._moments[1])

    def log_ratio_tail(self, value: float, upper: bool) -> float:
        mean, sd = self._moments
        return self._tail(multiplied_logit, value, upper, sd / mean)

    @property
    def means(self) -> tuple[float, float]:
        posterior, (first, second) = self.posterior, self._moments[0]
        (s, t), (f, g) = posterior.successes[self.positions], posterior.failures[self.positions]
        # E[1/θ₂] has the factor 1/(α + t − 1), and α may be near 0 if the data allow a small κ.
        lone = posterior.counts.mixed == 1 and not posterior.scale and (s > 0 or f == 0)
        if t == 0 or (t == 1 and g > 0 and lone):
            return first - second, np.inf
        rule = posterior.population.moments
        kappa, (alpha, _) = np.exp(rule.nodes.spread), beta_shapes(rule.nodes)
        ratios = (alpha + s) / (kappa + s + f) * (kappa + (t + g - 1)) / (alpha + (t - 1))
        return first - second, rule.expect(ratios) - 1

    def guesses(self) -> Guesses:
        return guesses_from(*self._moments)
