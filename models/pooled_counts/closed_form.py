"""Pooled counts: groups share a Gamma prior, which is learned from them too.

    prior        log μ ~ N(log centre, log 10), p(α) ∝ (scale + α)^(−3/2), each θ ~ Gamma(α, α/μ)
    given μ, α   each group is a Gamma-Poisson, with its own posterior and evidence
    posterior    that, averaged over p(μ, α | counts) by quadrature

See Gelman and others (2013), sections 2.7 and 5.3.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import gammaincc

from conjugacy.core.arrays import Array
from conjugacy.core.sums import GroupSums
from conjugacy.core.types import Numbers
from conjugacy.models.gamma_poisson.dispersion import inflation
from conjugacy.models.gamma_poisson.quasi import QuasiPoisson
from conjugacy.models.gamma_poisson.statistics import EventModel, Events
from conjugacy.models.pooled_counts import notes
from conjugacy.models.pooled_counts.conditional import DistinctEvents
from conjugacy.models.pooled_counts.model_fit import misfit_of_counts
from conjugacy.models.pooled_counts.posterior import CountsPosterior, CountsPrior
from conjugacy.models.pooled_counts.predictive import CountsPredictive
from conjugacy.models.pooled_counts.presentation import CountsPresentation
from conjugacy.models.pooling.checks import Misfit
from conjugacy.models.pooling.funnel import count_limits
from conjugacy.models.pooling.metric import PooledMetric
from conjugacy.models.pooling.notes import read_setting
from conjugacy.models.pooling.strength import log_constant
from conjugacy.models.twin import Twin

if TYPE_CHECKING:
    import pymc as pm


class PooledCountsFit(CountsPresentation["PooledCounts"]):
    """The posterior of `theta` (group,), `population_mean` and `strength`, to within 1e-6."""

    @property
    def prior_is_tuned(self) -> bool:
        return self.model.prior_mean is None

    @cached_property
    def _centre(self) -> float:
        return self.model.prior_mean or float(self.events.sum() / self.exposure.sum())

    @cached_property
    def prior(self) -> CountsPrior:
        none = DistinctEvents.of(*np.zeros((2, len(self.groups))))
        return CountsPrior(self.groups, none, self.model.strength_scale, self._centre)

    @cached_property
    def posterior(self) -> CountsPosterior:
        counts = DistinctEvents.of(self.events, self.exposure * self._centre)
        return CountsPosterior(self.groups, counts, self.model.strength_scale, self._centre)

    @property
    def log_evidence(self) -> float:
        of_units = float(self.events.sum() * np.log(self._centre))
        constants = log_constant(self.model.strength_scale) + self.log_constant
        return self.posterior.population.log_evidence + of_units + constants

    def predictive(self, exposure: Numbers = 1.0) -> CountsPredictive:
        """Each group's events in a future exposure, one or one per group, with SciPy's names.

        It is the negative binomial given μ and α, averaged over their posterior.

        >>> fit = PooledCounts().fit(events=[1, 9, 30], exposure=[10, 30, 40])
        >>> fit.predictive(exposure=20).sf(5).shape
        (3,)
        """
        return CountsPredictive(self.posterior, self.future(exposure))

    def metric(self) -> PooledMetric:
        return replace(super().metric(), rows=self.statistics.total("rows"))

    def misfit(self) -> Misfit:
        return misfit_of_counts(self.posterior)

    def funnel_limits(self, sizes: Array, tail: float) -> tuple[Array, Array]:
        mean = self.posterior.marginals()["population_mean"].ppf(0.5)
        most = mean * sizes + 40 * np.sqrt(mean * sizes) + 100
        return count_limits(lambda k, t: gammaincc(k + 1, mean * t), sizes, most, tail)

    def fallback(self) -> "PooledCountsFit | None":
        """Where the rows within groups vary more than a Poisson allows, a quasi-Poisson fit.

        Each group's events and exposure are divided by that excess. None if there is none.

        >>> PooledCounts().fit(events=[1, 9, 30], exposure=[10, 30, 40]).fallback() is None
        True
        """
        return self._fallback if self._overdispersed else None

    @cached_property
    def _fallback(self) -> "PooledCountsFit":
        factors = inflation(self.statistics)
        assert factors is not None
        return _QuasiPooledFit(self.model, self.statistics, factors).with_columns(**self.columns)

    def reference_models(self) -> dict[str, "PooledCounts"]:
        typical = float(np.clip(np.median(self.events), 10, 1e12))
        scales = {"weak pooling": 0.1, "strong pooling": typical}
        return {name: replace(self.model, strength_scale=each) for name, each in scales.items()}

    def model_of_sums(self) -> "pm.Model":
        from conjugacy.models.pooled_counts.pymc_model import pooled_poisson

        prior = self._centre, self.model.strength_scale
        return pooled_poisson(self.events, self.exposure, *prior, self.coords)

    def model_of_rows(self, columns: tuple[Array, ...], groups: Array | None) -> "pm.Model":
        from conjugacy.models.pooled_counts.pymc_model import pooled_count_rows, pooled_waits

        assert groups is not None
        (events, exposure), build = columns, pooled_waits if self.is_of_waits else pooled_count_rows
        return build(events, exposure, groups, self._centre, self.model.strength_scale, self.coords)

    def twin(self) -> Twin:
        from conjugacy.models.pooled_counts.reparameterised import counts_twin

        return counts_twin(self.posterior, self.log_constant)


@dataclass(frozen=True, eq=False, repr=False)
class _QuasiPooledFit(QuasiPoisson, PooledCountsFit):
    factors: Array

    def funnel_limits(self, sizes: Array, tail: float) -> tuple[Array, Array]:
        return super().funnel_limits(sizes / np.median(self.factors), tail)


@dataclass(frozen=True)
class PooledCounts(EventModel[PooledCountsFit]):
    """θ_j ~ Gamma(α, α/μ) for each group, whose events come at the rate θ_j per unit of exposure.

    The `strength` α, which is how many events the population is worth, has the proper prior
    p(α) ∝ (strength_scale + α)^(−3/2). The `population_mean` has log μ ~ N(log prior_mean, log 10).
    With no `prior_mean` it is centred on the rate of all groups together, so it has no units.

    >>> fit = PooledCounts().fit(events=[0, 9, 12, 30, 22], exposure=[3, 60, 50, 200, 70])
    >>> fit.posterior.mean().values["theta"].round(2)
    array([0.19, 0.17, 0.22, 0.16, 0.26])
    """

    strength_scale: float = 1.0
    prior_mean: float | None = None

    fit_type = PooledCountsFit

    def __post_init__(self) -> None:
        rule = "a number of events from a thousandth to a trillion"
        scale = read_setting(self.strength_scale, "strength_scale", 1e-3, 1e12, rule)
        object.__setattr__(self, "strength_scale", scale)
        if self.prior_mean is not None:
            rule = "a positive number of events per unit of exposure"
            centre = read_setting(self.prior_mean, "prior_mean", 1e-100, 1e100, rule)
            object.__setattr__(self, "prior_mean", centre)

    def from_statistics(self, statistics: GroupSums) -> PooledCountsFit:
        assert isinstance(statistics, Events)
        events, exposure = statistics.total("events"), statistics.total("exposure")
        notes.require_poolable(events, exposure, self.prior_mean is not None)
        return super().from_statistics(statistics)
