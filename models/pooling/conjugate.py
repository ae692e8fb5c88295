"""The joint posterior of Beta or Gamma values, and of their population's mean and strength."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from conjugacy.core.arrays import Array, Point, frozen, read_only
from conjugacy.models.distributions.distribution import Scores, Summary, Variable
from conjugacy.models.distributions.marginals import Marginal, marginal_scores
from conjugacy.models.distributions.supports import Positive, Real
from conjugacy.models.distributions.tabulated import Table, TabulatedMarginal
from conjugacy.models.hierarchical.conditional import Outer
from conjugacy.models.hierarchical.hyperposterior import ONLY
from conjugacy.models.hierarchical.mixture import Levels, QuadratureMixture, refined
from conjugacy.models.hierarchical.population import Population
from conjugacy.models.pooling import notes
from conjugacy.models.pooling.above import chances_above_mean
from conjugacy.models.pooling.best import chances_of_best, summed_rankings, tolerance_at
from conjugacy.models.pooling.distinct import DistinctGroups
from conjugacy.models.pooling.mixtures import GroupMixtures, gauss_populations, settled_mixture
from conjugacy.models.pooling.pair import PooledPair
from conjugacy.models.pooling.posterior import RESOLUTION, PooledPosterior
from conjugacy.models.pooling.strength import log_constant, log_strength_prior


@dataclass(frozen=True, eq=False, repr=False)
class ConjugatePosterior[C: DistinctGroups](PooledPosterior):
    """p(μ, κ | counts) Π p(θ_j | μ, κ, counts). With no counts, it is the prior.

    `scale` is that of the strength's prior. `counts` see θ and μ as multiples of `unit`, so that
    no answer depends on the user's units.
    """

    counts: C
    scale: float
    unit: float = 1.0

    variable = "theta"
    edge: ClassVar[str]
    """Where the joint density is unbounded, unless the counts are `is_inside`."""

    @abstractmethod
    def log_location_prior(self, location: Array) -> Array:
        """The density of the population's mean, on the scale x."""

    @abstractmethod
    def moments(self, first: Array, second: Array) -> tuple[Array, Array]:
        """The mean and the variance of θ for groups with these counts."""

    @abstractmethod
    def mean_ratio(self, pairs: Array) -> float:
        """E[θ₁/θ₂] for two of the distinct pairs of counts, which may be infinite."""

    @property
    @abstractmethod
    def is_inside(self) -> bool:
        """Whether every group's density vanishes or is finite at the edges of its support."""

    @property
    def support(self) -> Real:
        return self.counts.kind.support

    @property
    def variables(self) -> dict[str, Variable]:
        return {
            "theta": Variable(("group",), self.support),
            "population_mean": Variable((), self.support),
            "strength": Variable((), Positive()),
        }

    @cached_property
    def population(self) -> Population[Marginal]:
        # The strength is learned only between those of the prior and of all the data.
        low, high = np.log([min(self.scale or 1, 1), self.counts.total + self.scale + 1])
        return Population(self.counts, self._log_hyperprior, (low, high))

    @cached_property
    def mixture(self) -> QuadratureMixture:
        """The populations that any one group's value is a mixture over."""
        return settled_mixture(self.population, self.counts)

    def _log_hyperprior(self, outer: Outer) -> Array:
        """Without the strength's constant, and with its Jacobian."""
        v, u = outer
        of_spread = v + log_strength_prior(np.exp(v), self.scale)
        return np.asarray(self.log_location_prior(u) + of_spread)

    def _population_at(self, outer: Outer) -> dict[str, Array]:
        mean, strength = self.unit * self.support.constrain(outer.location), np.exp(outer.spread)
        return {"population_mean": np.asarray(mean), "strength": np.asarray(strength)}

    def _outer_at(self, point: Point) -> tuple[Outer, Array]:
        """And a mask of the points that lie within the support. The others are moved there."""
        mean, strength = (np.asarray(point[k], float) for k in ("population_mean", "strength"))
        inside = (mean > 0) & (mean < self.support.bounds[1]) & (strength > 0) & (strength < np.inf)
        mean, strength = np.where(inside, mean / self.unit, 0.5), np.where(inside, strength, 1.0)
        return Outer(np.log(strength), self.support.unconstrain(mean)), inside

    def _given(self, outer: Outer) -> tuple[Array, Array]:
        """a and b of every group."""
        (alpha, beta), counts = self.counts.shapes(outer), self.counts
        first, second = counts.first[counts.which], counts.second[counts.which]
        return alpha[..., None] + first, beta[..., None] + second

    def _log_joint(self, outer: Outer, density: Array, groups: Marginal, theta: Array) -> Array:
        """In the natural parameters, from the `density` of the outer ones."""
        jacobian = outer.spread + self.support.log_derivative(outer.location)
        each = groups.logpdf(np.asarray(theta) / self.unit).sum(axis=-1)
        return np.asarray(density - jacobian + each - (len(self.groups) + 1) * np.log(self.unit))

    def log_density(self, point: Point) -> Array:
        outer, inside = self._outer_at(point)
        density = self.population.log_density(np.array(outer))
        groups = self.counts.marginal(*self._given(outer))
        return np.where(inside, self._log_joint(outer, density, groups, point["theta"]), -np.inf)

    def log_prior(self, point: Point) -> Array:
        """It needs no quadrature, and lacks a constant if `scale` is 0."""
        outer, inside = self._outer_at(point)
        density = self._log_hyperprior(outer) + log_constant(self.scale)
        groups = self.counts.marginal(*(each[..., None] for each in self.counts.shapes(outer)))
        return np.where(inside, self._log_joint(outer, density, groups, point["theta"]), -np.inf)

    def _sample(self, rng: np.random.Generator, size: tuple[int, ...]) -> tuple[Array, Outer]:
        scores = rng.standard_normal(size), rng.standard_normal(size)
        outer = Outer(*self.population.from_normal(scores))
        return self.counts.kind(*self._given(outer)).sample(rng), outer

    def sample(self, rng: np.random.Generator, size: tuple[int, ...]) -> dict[str, Array]:
        x, outer = self._sample(rng, size)
        # One too small for a float is the smallest float, which is still within the support.
        theta = np.maximum(self.unit * self.support.constrain(x), np.finfo(float).tiny)
        return {"theta": theta, **self._population_at(outer)}

    def sample_positions(self, rng: np.random.Generator, size: tuple[int, ...]) -> Array:
        return self._sample(rng, size)[0]

    @cached_property
    def group_moments(self) -> tuple[Array, Array]:
        """The mean and the variance of each group's θ."""
        means, variances = self.moments(self.counts.first, self.counts.second)
        return read_only(means[self.counts.which]), read_only(variances[self.counts.which])

    @cached_property
    def _population_moments(self) -> tuple[float, float]:
        rule = self.population.moments
        mu = self._population_at(rule.nodes)["population_mean"]
        return rule.expect(mu), rule.expect((mu - rule.expect(mu)) ** 2)

    def _moment(self, moment: str, k: int) -> Summary:
        of_population = frozen(self._population_moments[k])
        values = {"theta": self.group_moments[k], "population_mean": of_population}
        return Summary(values | {"strength": frozen(np.nan)}, (notes.no_moment(moment),))

    def mean(self) -> Summary:
        return self._moment("mean", 0)

    def variance(self) -> Summary:
        return self._moment("variance", 1)

    def mode(self) -> Summary:
        """As κ grows with every θ at μ, the density goes as κ^((G − 3)/2)."""
        if self.is_inside and len(self.groups) <= 3 and (found := self._highest_point()):
            return Summary(found)
        nothing = {name: np.full(self.shape(name), np.nan) for name in self.variables}
        return Summary(nothing, (notes.no_map(notes.DRAWING_IN if self.is_inside else self.edge),))

    def _highest_point(self) -> dict[str, Array] | None:
        from scipy.optimize import minimize

        def point(u: Array, v: Array) -> dict[str, Array]:
            modes = self.counts.kind(*self._given(Outer(v, u))).mode
            return {"theta": self.unit * modes, **self._population_at(Outer(v, u))}

        v = np.arange(-4, np.log(self.counts.total + self.scale) + 14, 0.25)
        u = self.population.location_at(v, 0.0)
        best = int(self.log_density(point(u, v)).argmax())
        found = minimize(
            lambda x: -self.log_density(point(*x)),
            [u[best], v[best]],
            method="Nelder-Mead",
            bounds=[(None, None), (v[0], v[-1])],
            options={"xatol": 1e-9, "fatol": 1e-12},
        )
        return point(*found.x) if found.x[1] < v[-1] - 4 else None

    def _in_units(self, table: Table, columns: Array) -> TabulatedMarginal:
        axis = replace(table.axis, centre=table.axis.centre + np.log(self.unit))
        return TabulatedMarginal(replace(table, axis=axis), columns, self.support)

    def _values_of(self, first: Array, second: Array, columns: Array) -> TabulatedMarginal:
        """θ for groups with these counts, arranged as `columns`."""
        mixtures = GroupMixtures(self.counts, self.mixture, first, second)
        return self._in_units(mixtures.table(), columns)

    @cached_property
    def _marginals(self) -> dict[str, Marginal]:
        counts = self.counts
        return {
            "theta": self._values_of(counts.first, counts.second, counts.which),
            "population_mean": self._in_units(self.population.location, ONLY),
            "strength": TabulatedMarginal(self.population.spread, ONLY, Positive()),
        }

    def marginals(self) -> dict[str, Marginal]:
        return dict(self._marginals)

    def unseen(self) -> tuple[TabulatedMarginal, tuple[float, float]]:
        none = np.zeros(1)
        mean, variance = self.moments(none, none)
        return self._values_of(none, none, ONLY), (float(mean[0]), float(variance[0]))

    def scores_in_turn(self, draws: Mapping[str, Array], rng: np.random.Generator) -> list[Scores]:
        mean, strength = (draws[name].astype(float) for name in ("population_mean", "strength"))
        outer, one = (
            Outer(np.log(strength), self.support.unconstrain(mean / self.unit)),
            np.arange(1),
        )
        of_strength, of_mean = self.population.to_normal(outer)[..., None]
        scores = [
            Scores("strength", of_strength, one),
            Scores("population_mean", of_mean, one, "given the strength"),
        ]
        if "theta" in draws:
            a, b = self._given(outer)
            theta = draws["theta"].reshape(1, -1) / self.unit
            values = marginal_scores(self.counts.marginal(a.ravel(), b.ravel()), theta, rng)
            entries = np.arange(len(self.groups))
            scores.append(Scores("theta", values.reshape(a.shape), entries, "given the population"))
        return scores

    def best(self, sign: int, leader: int) -> tuple[Array, float]:
        counts, (means, variances) = self.counts, self.group_moments
        # Losses are refined in units of a typical sd, so that rare events keep their digits.
        typical = 4 * float(np.sqrt(np.where(np.isinf(variances), means**2, variances).max()))

        def average(levels: Levels) -> Array:
            mixture = gauss_populations(self.population, counts, levels)

            # One population at a time, since each has a density for every distinct pair of counts.
            def at(k: int) -> Array:
                each, weight = (
                    counts.kind(*counts.updated(mixture.nodes[:, [k]])),
                    mixture.weights[k],
                )
                tolerance = tolerance_at(weight)
                chances, best = chances_of_best(each, counts.multiplicities, sign, tolerance)
                regret = best - sign * each.mean[:, counts.which[leader]]
                return np.asarray(weight * np.append(chances, regret * self.unit / typical))

            return summed_rankings(at, len(mixture.weights), len(counts.first))

        found = refined(average).value
        return found[counts.which], typical * found[-1] if found[-1] > RESOLUTION else 0.0

    def pair(self, first: int, second: int) -> PooledPair:
        both, (mean, variance) = [first, second], self.group_moments
        pairs, moments = self.counts.which[both], (mean[both], np.sqrt(variance[both]))
        ratio = self.mean_ratio(pairs)
        return PooledPair(self.population, self.counts, pairs, self.unit, *moments, ratio)

    @cached_property
    def p_above_mean(self) -> Array:
        return read_only(chances_above_mean(self.population, self.counts)[self.counts.which])
