"""Normal rows: a mean and a variance, or one of each for every group.

    prior        σ² ~ InverseGamma(α, β), and μ ~ N(m, σ²/κ)
    likelihood   n rows of N(μ, σ²), with the mean ȳ and the scatter S = Σ (y − ȳ)²
    posterior    κ′ = κ + n,  m′ = (κ m + n ȳ)/κ′,  α′ = α + n/2,  β′ = β + (S + κ n (ȳ − m)²/κ′)/2

See Gelman and others (2013), sections 2.5, 3.2 and 3.3.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd

from conjugacy.core.arrays import Array, Point
from conjugacy.core.saving import restored_numbers, saved_numbers
from conjugacy.core.types import ByLabel, Json, Numbers
from conjugacy.models.distributions.distribution import Distribution, Summary
from conjugacy.models.distributions.normal_inverse_gamma import (
    MeansAndVariances,
    MeansOfKnownVariance,
)
from conjugacy.models.distributions.student import StudentMarginal, normal_log_density
from conjugacy.models.grouped import ratio
from conjugacy.models.metrics.metric import Metric
from conjugacy.models.normal_means.presentation import MeanPresentation
from conjugacy.models.normal_means.prior import (
    NIGParameters,
    NormalInverseGamma,
    read_prior,
    read_variance,
)
from conjugacy.models.normal_means.rows import (
    log_normal_rows,
    log_scatter_coefficient,
    log_student_rows,
    log_variance_prior,
)
from conjugacy.models.normal_means.statistics import MomentModel, Moments
from conjugacy.models.twin import Observations, Twin

if TYPE_CHECKING:
    import pymc as pm
    from scipy.stats.distributions import rv_frozen


class NormalMeansFit(MeanPresentation["NormalMeans"]):
    """The exact posterior of `mu` and, unless it is known, `sigma2`: shape (), or (group,)."""

    @property
    def given_prior(self) -> NormalInverseGamma:
        return self.model.prior

    @cached_property
    def prior_parameters(self) -> NIGParameters:
        """m, κ, α and β."""
        return self.given_prior.over(self.groups)

    @cached_property
    def summaries(self) -> tuple[Array, Array, Array]:
        """n, ȳ and S."""
        return self.total("count"), self.total("mean"), self.total("scatter")

    @property
    def sizes(self) -> Array:
        return self.total("count")

    @cached_property
    def known_variance(self) -> Array | None:
        return None if self.model.variance is None else self.parameter("variance")

    @cached_property
    def _update(self) -> tuple[Array, Array, Array]:
        """m′, κ′, and the squares 2 (β′ − β) that the mean leaves unexplained."""
        (count, mean, scatter), (centre, kappa, _, _) = self.summaries, self.prior_parameters
        weight, gap = ratio(kappa, kappa + count), centre - mean
        squares = scatter + count * weight * gap**2
        return np.asarray(mean + weight * gap), np.asarray(kappa + count), np.asarray(squares)

    def too_few(self) -> tuple[Array, bool]:
        """Where the posterior is improper, and whether the rows must also show a spread."""
        _, kappa, squares = self._update
        needs_spread = self.known_variance is None and not self.given_prior.alpha
        return np.asarray((kappa == 0) | (needs_spread & ~(squares > 0))), needs_spread

    def _distribution(
        self, centre: Array, kappa: Array, alpha: Array, beta: Array
    ) -> MeansAndVariances | MeansOfKnownVariance:
        if self.known_variance is None:
            return MeansAndVariances(centre, kappa, alpha, beta, self.groups)
        return MeansOfKnownVariance(centre, np.sqrt(self.known_variance / kappa), self.groups)

    @cached_property
    def posterior(self) -> MeansAndVariances | MeansOfKnownVariance:
        (centre, kappa, squares), (_, before, alpha, beta) = self._update, self.prior_parameters
        # Under a flat prior, one row is spent on the mean.
        degrees = self.sizes - (before == 0)
        return self._distribution(centre, kappa, alpha + degrees / 2, beta + squares / 2)

    @cached_property
    def prior(self) -> Distribution:
        centre, kappa, alpha, beta = self.prior_parameters
        if kappa.all() and (alpha.all() or self.known_variance is not None):
            return self._distribution(centre, kappa, alpha, beta)
        return self.improper_prior(self._log_prior)

    def _log_prior(self, point: Point) -> Array:
        (centre, kappa, alpha, beta), (mu, sigma2) = self.prior_parameters, self._values(point)
        each = np.where(kappa > 0, normal_log_density(mu, centre, ratio(sigma2, kappa)), 0 * mu)
        if self.known_variance is None:
            each = each + log_variance_prior(sigma2, alpha, beta)
        return self.over_groups(each)

    def _values(self, point: Point) -> list[Array]:
        """μ and σ², in one shape."""
        sigma2 = point["sigma2"] if self.known_variance is None else self.known_variance
        return [np.asarray(v, dtype=float) for v in np.broadcast_arrays(point["mu"], sigma2)]

    @property
    def log_evidence(self) -> float:
        self.require_proper_prior()
        (_, kappa, squares), (_, before, alpha, beta) = self._update, self.prior_parameters
        if self.known_variance is not None:
            rows = log_normal_rows(self.sizes, squares, self.known_variance)
        else:
            rows = log_student_rows(self.sizes, squares, alpha, beta)
        # Integrating out μ leaves the factor √(κ/κ′).
        return float(np.sum(rows + np.log(before / kappa) / 2))

    @property
    def log_orderings(self) -> float:
        count, _, scatter = self.summaries
        means = float(np.log(np.maximum(count, 1)).sum() / 2)
        return means + log_scatter_coefficient(scatter, count - 1)

    def log_likelihood(self, point: Point) -> Array:
        (count, mean, scatter), (mu, sigma2) = self.summaries, self._values(point)
        # Σ (y − μ)² = S + n (μ − ȳ)².
        return self.over_groups(log_normal_rows(count, scatter + count * (mu - mean) ** 2, sigma2))

    def maximum_likelihood(self) -> Summary:
        count, mean, scatter = self.summaries
        variance = {"sigma2": ratio(scatter, count)} if self.known_variance is None else {}
        return self.mle(mu=np.where(count > 0, mean, np.nan), **variance)

    def metric(self) -> Metric | None:
        metric = super().metric()
        return None if metric is None else replace(metric, signed_sd=self.statistics.signed_sd)

    @property
    def next_row(self) -> StudentMarginal:
        """The predictive, without loading SciPy's distributions."""
        mu = self.posterior.mu
        return StudentMarginal(mu.df, mu.loc, mu.scale * np.sqrt(1 + self._update[1]))

    def predictive(self) -> "rv_frozen":
        """One new row of each group, as a frozen SciPy distribution.

        It is t(2α) with the location m and the scale √(β (1 + 1/κ) / α) of the posterior, or
        Normal if the variance is known.

        >>> float(NormalMeans().fit([4.1, 5.2, 6.3]).predictive().ppf(0.975).round(2))
        10.67
        """
        return self.next_row.frozen()

    def row_parameters(self, point: Point) -> Point:
        return dict(zip(("mu", "sigma2"), self._values(point), strict=True))

    def draw_rows(self, point: Point, rng: np.random.Generator) -> Array:
        return np.asarray(rng.normal(point["mu"], np.sqrt(point["sigma2"])))

    def log_likelihood_of_rows(self, point: Point, values: Array) -> Array:
        return normal_log_density(values, point["mu"], point["sigma2"])

    def observed_sums(self) -> Observations:
        count = np.where(self.sizes > 0, self.sizes, np.nan)

        def sample_means(point: Point, rng: np.random.Generator) -> Array:
            mu, sigma2 = self._values(point)
            return np.asarray(mu + np.sqrt(sigma2 / count) * rng.standard_normal(mu.shape))

        return self.observed("sample_mean", self.total("mean") + 0 * count, sample_means)

    def reference_models(self) -> dict[str, "NormalMeans"]:
        priors = reference_priors(self.statistics, self.known_variance is None)
        return {name: NormalMeans(p, variance=self.model.variance) for name, p in priors.items()}

    def model_of_sums(self) -> "pm.Model":
        from conjugacy.models.normal_means.pymc_model import normal_summaries

        return normal_summaries(
            self.summaries, self.prior_parameters, self.known_variance, self.coords
        )

    def model_of_rows(self, columns: tuple[Array, ...], groups: Array | None) -> "pm.Model":
        from conjugacy.models.normal_means.pymc_model import normal_rows

        prior, variance = self.prior_parameters, self.known_variance
        return normal_rows(columns[0], groups, prior, variance, self.coords)

    def twin(self) -> Twin:
        from conjugacy.models.normal_means.reparameterised import means_twin

        return means_twin(
            self.summaries, self.prior_parameters, self.posterior, self.known_variance
        )


@dataclass(frozen=True, init=False)
class NormalMeans(MomentModel[NormalMeansFit]):
    """Each row is N(μ, σ²), with its group's μ and σ². Groups are independent.

    The default is the reference prior p(μ, σ²) ∝ 1/σ², under which μ is ȳ + s/√n × t(n − 1), so
    intervals are Student's. A known `variance` of the rows, one or one per group, leaves only μ.

    >>> import conjugacy as cj
    >>> cj.interval(NormalMeans().fit([4.1, 5.2, 6.3]))["mu"].values.round(3)
    array([2.467, 7.933])
    """

    prior: NormalInverseGamma
    variance: ByLabel | None

    fit_type = NormalMeansFit

    def __init__(
        self, prior: NormalInverseGamma | None = None, *, variance: Numbers | None = None
    ) -> None:
        object.__setattr__(self, "prior", read_prior(prior))
        object.__setattr__(self, "variance", read_variance(variance, self.prior))

    def covering(self, groups: pd.Index | None) -> Self:
        prior = self.prior.covering(groups)
        return self if prior is self.prior else type(self)(prior, variance=self.variance)

    def saved(self) -> dict[str, Json]:
        return self.prior.saved() | {"variance": saved_numbers(self.variance)}

    @classmethod
    def restored(cls, saved: Mapping[str, Json]) -> Self:
        prior = NormalInverseGamma.restored({k: v for k, v in saved.items() if k != "variance"})
        return cls(prior, variance=restored_numbers(saved["variance"]))


def reference_priors(seen: Moments, with_variance: bool = True) -> dict[str, NormalInverseGamma]:
    """Priors to try the answer under: the reference one, and one worth a typical row."""
    priors, rows = {}, seen.count.sum()
    if (seen.scatter if with_variance else seen.count).all():
        priors["reference"] = NormalInverseGamma()
    mean = seen.count @ seen.mean / max(rows, 1)
    variance = (seen.scatter.sum() + seen.count @ (seen.mean - mean) ** 2) / max(rows, 1)
    if variance > 0:
        spread = (0.5, variance / 2) if with_variance else (0, 0)
        priors["one typical row"] = NormalInverseGamma(mean, 1, *spread)
    return priors
