"""Pooled means: groups share a Normal prior, which is learned from them too.

    prior        m flat, p(σ²) ∝ 1/σ², τ/σ ~ half-Student(2), and each μ ~ N(m, τ²)
    likelihood   rows ~ N(μ, σ²); or estimates ~ N(μ, error²), where σ is 1
    given τ/σ    (m, σ²) is Normal-inverse-Gamma, and each μ is Student's
    posterior    that, averaged over p(τ/σ | data) by quadrature

See Gelman and others (2013), section 5.4.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import stdtrit

from conjugacy.core.arrays import Array
from conjugacy.core.counts import at_least_one
from conjugacy.core.sums import GroupSums
from conjugacy.models.distributions.improper import ImproperPrior
from conjugacy.models.pooled_means import notes
from conjugacy.models.pooled_means.conditional import GroupMeans
from conjugacy.models.pooled_means.model_fit import misfit_of_means, moderated_sds
from conjugacy.models.pooled_means.posterior import MeansPosterior
from conjugacy.models.pooled_means.presentation import MeansPresentation
from conjugacy.models.pooled_means.statistics import MeanSums, MeanSumsModel, with_errors
from conjugacy.models.pooling.checks import Misfit
from conjugacy.models.pooling.metric import PooledMetric
from conjugacy.models.pooling.new_group import Predictive
from conjugacy.models.pooling.notes import read_setting
from conjugacy.models.twin import Twin

if TYPE_CHECKING:
    import pymc as pm

# The default scale of τ, in sds of the observed means: the prior falls by 5% up to that sd.
_WIDE = 4.0


class PooledMeansFit(MeansPresentation["PooledMeans"]):
    """The posterior of `mu` (group,), `population_mean`, `tau` and, for rows, `sigma2`."""

    @cached_property
    def _data(self) -> GroupMeans:
        return GroupMeans.of(self.statistics)

    @property
    def _sigma(self) -> float:
        """What the user's `tau_scale` is a multiple of, in the standardised units."""
        return 1 / self._data.unit if self.is_of_estimates else 1.0

    @property
    def tau_scale(self) -> float:
        """That of the prior, whether it was given or came from the data."""
        return self.model.tau_scale or _WIDE * self._data.total_sd / self._sigma

    @property
    def prior_is_tuned(self) -> bool:
        return self.model.tau_scale is None

    @cached_property
    def prior(self) -> ImproperPrior:
        posterior = self.posterior
        return ImproperPrior(
            posterior, self.prior_description, posterior.log_prior, notes.PROPER_PRIOR
        )

    @cached_property
    def posterior(self) -> MeansPosterior:
        # (1 + t²/2A²)^(−3/2) dt is (1/2A² + κ)^(−3/2) dκ, for t = κ^(−½).
        return MeansPosterior(self.groups, self._data, (self.tau_scale * self._sigma) ** -2 / 2)

    @property
    def log_evidence(self) -> float:
        self.prior.refuse("The evidence")

    def predictive(self, rows: int = 1) -> Predictive[Array]:
        """The mean of so many new rows of each group, with SciPy's method names: shape (G,).

        It is a Student's given τ/σ, averaged over that. In a fit of estimates, a row is a new
        estimate with the same standard error.

        >>> fit = PooledMeans().fit({"A": [4.1, 5.2, 6.3], "B": [6.3, 7.9, 7.4]})
        >>> fit.predictive().sf(7).shape
        (2,)
        """
        sizes = at_least_one(rows, "rows") * self.row_sizes / self._sigma**2
        value, moments = self.posterior.values(1 / sizes)
        return Predictive(value.table, value.columns, value.support, moments)

    def metric(self) -> PooledMetric:
        metric, seen = super().metric(), self.statistics
        if not self.is_of_estimates:
            signed_sd = seen.signed_sd or self._sd_about_zero
            return replace(metric, signed_sd=signed_sd, size_noun=self.row_noun)
        return replace(
            metric,
            size_noun="precision unit",
            count_units=False,
            rows=seen["estimates/count"],
            signed_sd=self._sd_about_zero,
        )

    @property
    def _sd_about_zero(self) -> float | None:
        """A scale for percentages, if the groups' means may lie on either side of 0."""
        data, observed = self._data, self.statistics.centres[self.sizes > 0]
        sd = data.unit * data.total_sd
        return sd if observed.min() - sd < 0 < observed.max() + sd else None

    def misfit(self) -> Misfit:
        return misfit_of_means(self.posterior.spread)

    def funnel_limits(self, sizes: Array, tail: float) -> tuple[Array, Array]:
        data, centre = self._data, self.posterior.marginals()["population_mean"].ppf(0.5)
        variance = data.noise(self.posterior.spread.typical) * (data.unit * self._sigma) ** 2
        half_width = -stdtrit(data.degrees, tail) * np.sqrt(variance / sizes)
        return centre - half_width, centre + half_width

    def fallback(self) -> "PooledMeansFit | None":
        """Where the groups' spreads differ, a fit of their means, each with its own error.

        That is its moderated sd over √rows. None if one spread suits them all.

        >>> PooledMeans().fit({"A": [4.1, 5.2, 6.3], "B": [6.3, 7.9, 7.4]}).fallback() is None
        True
        """
        return self._fallback if self.spreads_differ else None

    @cached_property
    def _fallback(self) -> "PooledMeansFit":
        seen, scale = self.statistics, self.model.tau_scale
        errors = moderated_sds(seen) / np.sqrt(np.maximum(seen.count, 1))
        model = PooledMeans(None if scale is None else scale * self._data.unit)
        fit = _OwnErrorsFit(model, with_errors(seen, errors), seen.count)
        return fit.with_columns(**self.columns)

    def reference_models(self) -> dict[str, "PooledMeans"]:
        sd = self._data.total_sd / self._sigma
        return {"weak pooling": PooledMeans(25 * sd), "strong pooling": PooledMeans(sd / 4)}

    def model_of_sums(self) -> "pm.Model":
        from conjugacy.models.pooled_means.pymc_model import pooled_estimates, pooled_summaries

        seen, prior = self.statistics, (self.tau_scale, self.coords)
        if self.is_of_estimates:
            has = np.flatnonzero(self.sizes)
            groups = None if self.sizes.all() else has
            return pooled_estimates(seen.centres[has], self.sizes[has] ** -0.5, groups, *prior)
        return pooled_summaries(seen.count, seen.mean, float(seen.scatter.sum()), *prior)

    def model_of_rows(self, columns: tuple[Array, ...], groups: Array | None) -> "pm.Model":
        from conjugacy.models.pooled_means.pymc_model import pooled_estimates, pooled_rows

        assert groups is not None
        if self.is_of_estimates:
            return pooled_estimates(columns[0], columns[1], groups, self.tau_scale, self.coords)
        return pooled_rows(columns[0], groups, self.tau_scale, self.coords)

    def twin(self) -> Twin:
        from conjugacy.models.pooled_means.reparameterised import means_twin

        return means_twin(self.posterior)


@dataclass(frozen=True, eq=False, repr=False)
class _OwnErrorsFit(PooledMeansFit):
    """Its estimates are the means of so many `rows`, and not studies of one effect."""

    rows: Array

    def metric(self) -> PooledMetric:
        return replace(super().metric(), sizes=self.rows, size_noun=self.row_noun, rows=self.rows)

    @property
    def is_meta_analysis(self) -> bool:
        return False


@dataclass(frozen=True)
class PooledMeans(MeanSumsModel[PooledMeansFit]):
    """μ_j ~ N(m, τ²) for each group, whose rows are N(μ_j, σ²), or whose estimate is N(μ_j, se²).

    The `population_mean` m is flat, and p(σ²) ∝ 1/σ². `tau` is half a Student with 2 degrees of
    freedom, whose scale is `tau_scale`: in the units of estimates, but for rows a multiple of σ.
    By default it is 4 sds of the observed means, so the prior is nearly flat, and has no units.

    >>> effects, errors = [28, 8, -3, 7, -1, 1, 18, 12], [15, 10, 16, 11, 9, 11, 10, 18]
    >>> fit = PooledMeans().fit(estimates=effects, errors=errors)
    >>> fit.posterior.mean().values["mu"].round()
    array([11.,  8.,  6.,  8.,  5.,  6., 11.,  8.])
    """

    tau_scale: float | None = None

    fit_type = PooledMeansFit

    def __post_init__(self) -> None:
        if self.tau_scale is not None:
            scale = read_setting(self.tau_scale, "tau_scale", 1e-100, 1e100, "a positive number")
            object.__setattr__(self, "tau_scale", scale)

    def from_statistics(self, statistics: GroupSums) -> PooledMeansFit:
        assert isinstance(statistics, MeanSums)
        notes.require_poolable(statistics)
        return super().from_statistics(statistics)
