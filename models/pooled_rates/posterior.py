"""The joint posterior of the groups' rates and of their population's mean and strength."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np
import pandas as pd
from scipy import special

from conjugacy.core.arrays import Array, Point, frozen, read_only
from conjugacy.core.threads import blocks
from conjugacy.models.distributions.distribution import (
    ON_ITS_OWN,
    Distribution,
    ParameterSpace,
    Scores,
    Summary,
    Variable,
)
from conjugacy.models.distributions.marginals import (
    BetaMarginal,
    Marginal,
    beta_scores,
    marginal_scores,
)
from conjugacy.models.distributions.special import sample_log_gamma
from conjugacy.models.distributions.supports import Positive, Unit
from conjugacy.models.distributions.tabulated import TabulatedMarginal
from conjugacy.models.hierarchical.conditional import Outer
from conjugacy.models.hierarchical.hyperposterior import ONLY
from conjugacy.models.hierarchical.mixture import QuadratureMixture
from conjugacy.models.hierarchical.population import Population
from conjugacy.models.pooled_rates import notes
from conjugacy.models.pooled_rates.conditional import DistinctCounts
from conjugacy.models.pooled_rates.mixtures import BetaMixtures, RatePopulation, settled_mixture


@dataclass(frozen=True, eq=False, repr=False)
class PooledSpace(ParameterSpace):
    """`theta` of shape (group,), and the numbers `population_mean` and `strength`."""

    groups: pd.Index

    @property
    def variables(self) -> dict[str, Variable]:
        return {
            "theta": Variable(("group",), Unit()),
            "population_mean": Variable((), Unit()),
            "strength": Variable((), Positive()),
        }

    @property
    def coords(self) -> dict[str, pd.Index]:
        return {"group": self.groups}


def _population_at(outer: Outer) -> dict[str, Array]:
    mean, strength = special.expit(outer.location), np.exp(outer.spread)
    return {"population_mean": np.asarray(mean), "strength": np.asarray(strength)}


def _log_hyperprior(scale: float, outer: Outer) -> Array:
    """A uniform μ and p(κ) ∝ (scale + κ)^(−3/2), with the Jacobian μ (1 − μ) κ."""
    v, u = outer
    jacobian = special.log_expit(u) + special.log_expit(-u) + v
    return np.asarray(jacobian - 1.5 * np.log(scale + np.exp(v)))


def _moment(moment: str, of_rates: Array, of_population: float) -> Summary:
    values = {"theta": of_rates, "population_mean": frozen(of_population)}
    return Summary(values | {"strength": frozen(np.nan)}, (notes.no_moment(moment),))


def shapes_at(point: Point) -> tuple[Array, Array]:
    """α and β, with a last axis of length 1 that broadcasts over the groups."""
    mean, strength = (np.asarray(point[k], float) for k in ("population_mean", "strength"))
    return (mean * strength)[..., None], ((1 - mean) * strength)[..., None]


@dataclass(frozen=True, eq=False, repr=False)
class PooledDistribution(PooledSpace, Distribution):
    """p(μ, κ | counts) Π Beta(θ_j; μκ + s_j, (1 − μ)κ + f_j). With no counts, it is the prior."""

    successes: Array
    failures: Array
    scale: float
    rankings: dict[int, tuple[Array, Array]] = field(default_factory=dict, init=False)
    """The metric's answers by direction, kept because a report asks for them several times."""

    def __repr__(self) -> str:
        return f"Beta rates of {len(self.groups):,} groups, mixed over their population"

    @cached_property
    def counts(self) -> DistinctCounts:
        return DistinctCounts.of(self.successes, self.failures)

    @cached_property
    def population(self) -> RatePopulation:
        # The strength is learned only between those of the prior and of all the data.
        low, high = np.log([min(self.scale or 1, 1), self.counts.total + self.scale + 1])
        return Population(self.counts, partial(_log_hyperprior, self.scale), (low, high))

    @cached_property
    def mixture(self) -> QuadratureMixture:
        """The populations that any one rate is a mixture over."""
        return settled_mixture(self.population, self.counts)

    def _given(self, point: Point) -> BetaMarginal:
        alpha, beta = shapes_at(point)
        return BetaMarginal(alpha + self.successes, beta + self.failures)

    def log_density(self, point: Point) -> Array:
        mean, strength = (np.asarray(point[k], float) for k in ("population_mean", "strength"))
        inside = (mean > 0) & (mean < 1) & (strength > 0) & (strength < np.inf)
        mean, strength = np.where(inside, mean, 0.5), np.where(inside, strength, 1.0)
        density = self.population.log_density(np.array([np.log(strength), special.logit(mean)]))
        rates = self._given({"population_mean": mean, "strength": strength}).logpdf(point["theta"])
        jacobian = np.log(mean * (1 - mean) * strength)
        return np.where(inside, density - jacobian + rates.sum(axis=-1), -np.inf)

    def sample(self, rng: np.random.Generator, size: tuple[int, ...]) -> dict[str, Array]:
        logits, population = self.sample_logits(rng, size)
        return {"theta": special.expit(logits), **population}

    def sample_logits(
        self, rng: np.random.Generator, size: tuple[int, ...]
    ) -> tuple[Array, dict[str, Array]]:
        """Draws of the rates as logits, which never round to a tie, and of the population."""
        scores = rng.standard_normal(size), rng.standard_normal(size)
        point = _population_at(Outer(*self.population.from_normal(scores)))
        given = self._given(point)
        return sample_log_gamma(given.a, rng) - sample_log_gamma(given.b, rng), point

    def sample_ranks(self, seed: int | None, draws: int, highest_first: bool) -> Array:
        """Each group's rank in exact draws, from 1: shape (draws, G)."""
        rng, count = np.random.default_rng(seed), len(self.groups)
        ranks = np.empty((draws, count), np.min_scalar_type(count))
        for part in blocks(draws, 1 + 500_000 // count):
            logits, _ = self.sample_logits(rng, (part.stop - part.start,))
            order = np.argsort(-logits if highest_first else logits, axis=1)
            np.put_along_axis(ranks[part], order, np.arange(1, count + 1), axis=1)
        return ranks

    def moments(self, successes: Array, failures: Array) -> tuple[Array, Array]:
        """The mean and the variance of the rate of groups with these counts."""
        (v, u), weights, inner = self.population.moments
        # Given κ, a rate's mean is linear in μ, so only the mean and the variance of μ matter.
        kappa, mu, rest = np.exp(v[:, 0]), special.expit(u) @ inner, special.expit(-u) @ inner
        spread = (special.expit(u) - mu[:, None]) ** 2 @ inner
        means, variances = np.empty((2, len(successes)))
        for part in blocks(len(successes), 1000):
            s, f = successes[part, None], failures[part, None]
            total = kappa + s + f
            p, q = (kappa * mu + s) / total, (kappa * rest + f) / total
            between = (kappa / total) ** 2 * spread
            means[part] = p @ weights
            within = (p * q - between) / (total + 1)
            variances[part] = (within + between + (p - means[part, None]) ** 2) @ weights
        return means, variances

    @cached_property
    def rate_moments(self) -> tuple[Array, Array]:
        """The mean and the variance of each group's rate."""
        means, variances = self.moments(self.counts.successes, self.counts.failures)
        return read_only(means[self.counts.which]), read_only(variances[self.counts.which])

    @cached_property
    def _population_moments(self) -> tuple[float, float]:
        rule = self.population.moments
        mu = special.expit(rule.nodes.location)
        return rule.expect(mu), rule.expect((mu - rule.expect(mu)) ** 2)

    def mean(self) -> Summary:
        return _moment("mean", self.rate_moments[0], self._population_moments[0])

    def variance(self) -> Summary:
        return _moment("variance", self.rate_moments[1], self._population_moments[1])

    def mode(self) -> Summary:
        """As κ grows with every θ at μ, the density goes as κ^((G − 3)/2)."""
        is_inside = bool(self.successes.all() and self.failures.all())
        if is_inside and len(self.groups) <= 3 and (found := self._highest_point()):
            return Summary(found)
        nothing = {name: np.full(self.shape(name), np.nan) for name in self.variables}
        return Summary(nothing, (notes.no_map(is_inside),))

    def _highest_point(self) -> dict[str, Array] | None:
        from scipy.optimize import minimize

        def point(u: Array, v: Array) -> dict[str, Array]:
            top = _population_at(Outer(v, u))
            given = self._given(top)
            return {"theta": (given.a - 1) / (given.a + given.b - 2), **top}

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

    def rates_of(self, successes: Array, failures: Array, columns: Array) -> TabulatedMarginal:
        """The rates of groups with these counts, arranged as `columns`."""
        table = BetaMixtures(self.mixture, successes, failures).table()
        return TabulatedMarginal(table, columns, Unit())

    @cached_property
    def _marginals(self) -> dict[str, Marginal]:
        counts = self.counts
        return {
            "theta": self.rates_of(counts.successes, counts.failures, counts.which),
            "population_mean": TabulatedMarginal(self.population.location, ONLY, Unit()),
            "strength": TabulatedMarginal(self.population.spread, ONLY, Positive()),
        }

    def marginals(self) -> dict[str, Marginal]:
        return dict(self._marginals)

    def normal_scores(self, draws: Mapping[str, Array], rng: np.random.Generator) -> list[Scores]:
        """κ; then μ given κ; then each θ given both, where the groups are independent."""
        both = "strength" in draws and "population_mean" in draws
        name = next(name for name in ("strength", "population_mean", "theta") if name in draws)
        own = marginal_scores(self._marginals[name], draws[name], rng).reshape(len(draws[name]), -1)
        scores = [Scores(name, own[:, :1], np.arange(1))]
        if not both:
            # Without both, the rates are dependent. A `given` has each of them tested on its own.
            if name == "theta":
                return [replace(scores[0], given=ON_ITS_OWN)]
            none = Scores("theta", own[:, :0], np.arange(0), ON_ITS_OWN)
            return [*scores, none] if "theta" in draws else scores
        mean = np.clip(draws["population_mean"].astype(float), 1e-300, 1 - 1e-16)
        strength = draws["strength"].astype(float)
        _, of_mean = self.population.to_normal(Outer(np.log(strength), special.logit(mean)))
        scores.append(
            Scores("population_mean", of_mean[:, None], np.arange(1), "given the strength")
        )
        if "theta" in draws:
            given = self._given({"population_mean": mean, "strength": strength})
            flat = BetaMarginal(given.a.ravel(), given.b.ravel())
            values = beta_scores(flat, draws["theta"].reshape(1, -1), rng).reshape(given.a.shape)
            entries = np.arange(len(self.groups))
            scores.append(Scores("theta", values, entries, "given the population"))
        return scores
