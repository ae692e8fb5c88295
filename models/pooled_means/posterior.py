"""The joint posterior of the groups' means, of their population's mean and sd, and of σ²."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from conjugacy.core.arrays import Array, Point, frozen, read_only
from conjugacy.models.distributions.distribution import Scores, Summary, Variable
from conjugacy.models.distributions.gamma import InverseGammaMarginal
from conjugacy.models.distributions.marginals import LARGEST_SCORE, Marginal, marginal_scores
from conjugacy.models.distributions.student import normal_log_density
from conjugacy.models.distributions.supports import Positive, Real
from conjugacy.models.distributions.tabulated import TabulatedMarginal
from conjugacy.models.hierarchical.hyperposterior import ONLY
from conjugacy.models.metrics.pair import SURELY
from conjugacy.models.pooled_means import notes
from conjugacy.models.pooled_means.comparisons import MeansPair, best_of_means
from conjugacy.models.pooled_means.conditional import Given, GroupMeans
from conjugacy.models.pooled_means.scales import scale_moments, sigma2_marginal, tau_marginal
from conjugacy.models.pooled_means.spread import Spread
from conjugacy.models.pooled_means.students import StudentComponents
from conjugacy.models.pooling.notes import DRAWING_IN, no_map
from conjugacy.models.pooling.posterior import PooledPosterior
from conjugacy.models.pooling.strength import log_constant, log_strength_prior


@dataclass(frozen=True, eq=False, repr=False)
class MeansPosterior(PooledPosterior):
    """p(κ | y) p(σ² | κ, y) p(m | σ², κ, y) Π p(μ_j | m, σ², κ, y), where τ² = σ²/κ.

    `scale` is that of the prior of the strength κ.
    """

    data: GroupMeans
    scale: float

    variable = "mu"

    def __repr__(self) -> str:
        return f"Normal means of {len(self.groups):,} groups, mixed over their population"

    @property
    def variables(self) -> dict[str, Variable]:
        noise = {} if self.data.is_known else {"sigma2": Variable((), Positive())}
        return {
            "mu": Variable(("group",), Real()),
            "population_mean": Variable((), Real()),
            "tau": Variable((), Positive()),
            **noise,
        }

    @cached_property
    def spread(self) -> Spread:
        return Spread(self.data, self.scale)

    def _standardised(self, point: Point) -> tuple[Array, Array, Array, Array]:
        """v, σ² and m, and a mask of the points within the support. The others are moved there."""
        data = self.data
        tau = np.asarray(point["tau"], float) / data.unit
        sigma2 = 1.0 if data.is_known else np.asarray(point["sigma2"], float) / data.unit**2
        inside = (tau > 0) & (tau < np.inf) & (sigma2 > 0) & (sigma2 < np.inf)
        tau, sigma2 = np.where(inside, tau, 1.0), np.where(inside, sigma2, 1.0)
        mean = (np.asarray(point["population_mean"], float) - data.origin) / data.unit
        return np.log(sigma2) - 2 * np.log(tau), sigma2, mean, inside

    def _variance_given(self, given: Given) -> InverseGammaMarginal:
        half = np.array(self.data.degrees / 2)
        return InverseGammaMarginal(half, half * self.data.noise(given))

    def _deviations_given(self, v: Array, sigma2: Array, mean: Array) -> tuple[Array, Array]:
        """The mean and the variance of each μ_j − m."""
        sizes, total = self.data.sizes, self.data.sizes + np.exp(v)[..., None]
        return sizes / total * (self.data.means - mean[..., None]), sigma2[..., None] / total

    def _deviations_at(self, point: Point) -> Array:
        mu, mean = (np.asarray(point[name], float) for name in ("mu", "population_mean"))
        return np.asarray((mu - mean[..., None]) / self.data.unit)

    def _in_natural_parameters(self, density: Array, v: Array, sigma2: Array) -> Array:
        """From a density of v and the standardised others. |dv/dτ| is 2/τ."""
        lengths = len(self.groups) + (2 if self.data.is_known else 4)
        jacobian = np.log(2) + (v - np.log(sigma2)) / 2
        return np.asarray(density + jacobian - lengths * np.log(self.data.unit))

    def log_density(self, point: Point) -> Array:
        v, sigma2, mean, inside = self._standardised(point)
        given = self.data.given(v)
        each = normal_log_density(
            self._deviations_at(point), *self._deviations_given(v, sigma2, mean)
        )
        density = self.spread.log_density(v[None]) + each.sum(axis=-1)
        density = density + normal_log_density(mean, given.centre, sigma2 / given.precision)
        if not self.data.is_known:
            density = density + self._variance_given(given).logpdf(sigma2)
        return np.where(inside, self._in_natural_parameters(density, v, sigma2), -np.inf)

    def log_prior(self, point: Point) -> Array:
        """With the density 1 for m, and 1/σ² for σ², in the user's units."""
        v, sigma2, _, inside = self._standardised(point)
        each = normal_log_density(self._deviations_at(point), 0.0, (sigma2 * np.exp(-v))[..., None])
        of_spread = v + log_strength_prior(np.exp(v), self.scale) + log_constant(self.scale)
        density = of_spread + each.sum(axis=-1) + np.log(self.data.unit / sigma2)
        return np.where(inside, self._in_natural_parameters(density, v, sigma2), -np.inf)

    def _sample(
        self, rng: np.random.Generator, size: tuple[int, ...]
    ) -> tuple[Array, Array, Array, Array]:
        """v, σ², m and each μ_j − m."""
        v = self.spread.from_normal([rng.standard_normal(size)])[0]
        given, sigma2 = self.data.given(v), np.ones(size)
        if not self.data.is_known:
            sigma2 = self._variance_given(given).sample(rng, ())
        mean = np.asarray(rng.normal(given.centre, np.sqrt(sigma2 / given.precision)))
        centres, variances = self._deviations_given(v, sigma2, mean)
        return v, sigma2, mean, rng.normal(centres, np.sqrt(variances))

    def sample(self, rng: np.random.Generator, size: tuple[int, ...]) -> dict[str, Array]:
        (v, sigma2, mean, deviations), data = self._sample(rng, size), self.data
        every = {
            "mu": data.origin + data.unit * (mean[..., None] + deviations),
            "population_mean": data.origin + data.unit * mean,
            "tau": data.unit * np.sqrt(sigma2 * np.exp(-v)),
            "sigma2": data.unit**2 * sigma2,
        }
        return {name: np.asarray(every[name]) for name in self.variables}

    def sample_positions(self, rng: np.random.Generator, size: tuple[int, ...]) -> Array:
        return self._sample(rng, size)[-1]

    def scores_in_turn(self, draws: Mapping[str, Array], rng: np.random.Generator) -> list[Scores]:
        (v, sigma2, mean, _), is_known = self._standardised(draws), self.data.is_known
        given = self.data.given(v)

        def scores(name: str, values: Array, condition: str) -> Scores:
            columns = np.clip(values, -LARGEST_SCORE, LARGEST_SCORE).reshape(len(v), -1)
            return Scores(name, columns, np.arange(columns.shape[1]), condition)

        found = [scores("tau", -self.spread.to_normal([v])[0], "" if is_known else "over sigma")]
        if not is_known:
            own = marginal_scores(self._variance_given(given), sigma2[None], rng)
            found.append(scores("sigma2", own, "given tau over sigma"))
        of_mean = (mean - given.centre) * np.sqrt(given.precision / sigma2)
        found.append(scores("population_mean", of_mean, "given the spread"))
        if "mu" in draws:
            centres, variances = self._deviations_given(v, sigma2, mean)
            own = (self._deviations_at(draws) - centres) / np.sqrt(variances)
            found.append(scores("mu", own, "given the population"))
        return found

    @cached_property
    def _extremes(self) -> Array:
        """The groups whose distributions change most with the strength."""
        data, typical = self.data, self.spread.typical
        gaps = np.where(data.sizes > 0, data.means - typical.centre, 0)
        scores = gaps * np.sqrt(data.sizes / (data.sizes + typical.strength))
        ends = (end(each) for each in (gaps, scores, data.sizes) for end in (np.argmin, np.argmax))
        return np.unique(list(ends))

    def values(self, more: Array) -> tuple[TabulatedMarginal, tuple[Array, Array]]:
        """Each μ_j plus noise with `more` (G,) times the variance σ²; and its two moments."""
        table = self.spread.mixed(
            lambda given: self._of(slice(None), given, more),
            lambda given: self._of(self._extremes, given, more),
        )
        moments = self.spread.moments(lambda given: self._of(slice(None), given, more))
        return TabulatedMarginal(table, np.arange(len(more)), Real()), moments

    def _of(self, groups: Array | slice, given: Given, more: Array) -> StudentComponents:
        data = self.data
        return data.values(given, data.means[groups], data.sizes[groups], more[groups])

    @cached_property
    def _moments(self) -> dict[str, tuple[Array, Array]]:
        data, spread = self.data, self.spread
        mean, variance = spread.moments(data.population_mean)
        every = {
            "mu": spread.moments(lambda given: data.values(given, data.means, data.sizes)),
            "population_mean": (mean[0], variance[0]),
            **scale_moments(spread),
        }
        return {name: (frozen(mean), frozen(variance)) for name, (mean, variance) in every.items()}

    def _moment(self, moment: str, k: int) -> Summary:
        values = {name: both[k] for name, both in self._moments.items()}
        lacking = [name for name, each in values.items() if np.isnan(each).any()]
        return Summary(values, (notes.no_moment(moment, lacking),) if lacking else ())

    def mean(self) -> Summary:
        return self._moment("mean", 0)

    def variance(self) -> Summary:
        return self._moment("variance", 1)

    def mode(self) -> Summary:
        """As τ falls with every μ at m, the density goes as τ^(−G)."""
        nothing = {name: np.full(self.shape(name), np.nan) for name in self.variables}
        return Summary(nothing, (no_map(DRAWING_IN),))

    @cached_property
    def _marginals(self) -> dict[str, Marginal]:
        mean = self.spread.mixed(self.data.population_mean)
        return {
            "mu": self.values(np.zeros(len(self.groups)))[0],
            "population_mean": TabulatedMarginal(mean, ONLY, Real()),
            "tau": tau_marginal(self.spread),
            **({} if self.data.is_known else {"sigma2": sigma2_marginal(self.spread)}),
        }

    def marginals(self) -> dict[str, Marginal]:
        return dict(self._marginals)

    def unseen(self) -> tuple[TabulatedMarginal, tuple[float, float]]:
        def components(given: Given) -> StudentComponents:
            return self.data.values(given, np.zeros(1), np.zeros(1))

        (mean,), (variance,) = self.spread.moments(components)
        table = self.spread.mixed(components)
        return TabulatedMarginal(table, ONLY, Real()), (float(mean), float(variance))

    def best(self, sign: int, leader: int) -> tuple[Array, float]:
        return best_of_means(self.spread, sign, leader)

    def pair(self, first: int, second: int) -> MeansPair:
        both = np.array([first, second])
        are_positive = bool((self._marginals["mu"].cdf(0.0)[both] < SURELY).all())
        return MeansPair(self.spread, both, self._moments["mu"][0][both], are_positive)

    @cached_property
    def p_above_mean(self) -> Array:
        below = self.spread.average(lambda given: self.data.deviations(given).cdf(np.zeros(())))
        return read_only(np.clip(1 - below.value, 0, 1))
