"""Pooled rates: groups share a Beta prior, which is learned from them too.

    prior        μ ~ Uniform, p(κ) ∝ (scale + κ)^(−3/2), and each θ ~ Beta(μκ, (1 − μ)κ)
    given μ, κ   each group is a Beta-Bernoulli, with its own posterior and evidence
    posterior    that, averaged over p(μ, κ | counts) by quadrature

See Gelman and others (2013), section 5.3.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import betaincc

from conjugacy.core.arrays import Array
from conjugacy.core.sums import GroupSums
from conjugacy.models.beta_bernoulli.flips import FlipModel
from conjugacy.models.distributions.count_predictives import read_trials
from conjugacy.models.distributions.distribution import Distribution
from conjugacy.models.pooled_rates import notes
from conjugacy.models.pooled_rates.conditional import DistinctCounts
from conjugacy.models.pooled_rates.model_fit import misfit_of_rates
from conjugacy.models.pooled_rates.posterior import RatesPosterior
from conjugacy.models.pooled_rates.predictive import PooledPredictive
from conjugacy.models.pooled_rates.presentation import RatesPresentation
from conjugacy.models.pooled_rates.prior import pooled_prior
from conjugacy.models.pooling.checks import Misfit
from conjugacy.models.pooling.funnel import count_limits
from conjugacy.models.pooling.strength import log_constant
from conjugacy.models.twin import Twin

if TYPE_CHECKING:
    import pymc as pm


class PooledRatesFit(RatesPresentation["PooledRates"]):
    """The posterior of `theta` (group,), `population_mean` and `strength`, to within 1e-6."""

    @cached_property
    def prior(self) -> Distribution:
        return pooled_prior(self.groups, self.model.strength_scale)

    @cached_property
    def posterior(self) -> RatesPosterior:
        counts = DistinctCounts.of(self.successes, self.failures)
        return RatesPosterior(self.groups, counts, self.model.strength_scale)

    @property
    def log_evidence(self) -> float:
        self.require_proper_prior()
        return self.posterior.population.log_evidence + log_constant(self.model.strength_scale)

    def predictive(self, trials: int = 1) -> PooledPredictive:
        """Each group's successes in future trials, with SciPy's method names.

        It is the Beta-binomial given μ and κ, averaged over their posterior.

        >>> PooledRates().fit(successes=[1, 9], trials=[10, 30]).predictive(20).sf(5).shape
        (2,)
        """
        return PooledPredictive(self.posterior, read_trials(trials))

    def misfit(self) -> Misfit:
        return misfit_of_rates(self.posterior)

    def funnel_limits(self, sizes: Array, tail: float) -> tuple[Array, Array]:
        mean = self.posterior.marginals()["population_mean"].ppf(0.5)
        return count_limits(lambda k, n: betaincc(k + 1, n - k, mean), sizes, sizes, tail)

    def reference_models(self) -> dict[str, "PooledRates"]:
        typical = float(np.clip(np.median(self.trials), 10, 1e12))
        return {"weak pooling": PooledRates(0.1), "strong pooling": PooledRates(typical)}

    def model_of_sums(self) -> "pm.Model":
        from conjugacy.models.pooled_rates.pymc_model import pooled_binomial

        scale = self.model.strength_scale
        return pooled_binomial(self.successes, self.failures, scale, self.coords)

    def model_of_rows(self, columns: tuple[Array, ...], groups: Array | None) -> "pm.Model":
        from conjugacy.models.pooled_rates.pymc_model import pooled_bernoulli

        assert groups is not None
        flips = columns[0].astype(np.int8)
        return pooled_bernoulli(flips, groups, self.model.strength_scale, self.coords)

    def twin(self) -> Twin:
        from conjugacy.models.pooled_rates.reparameterised import pooled_twin

        return pooled_twin(self.posterior)


@dataclass(frozen=True)
class PooledRates(FlipModel[PooledRatesFit]):
    """θ_j ~ Beta(μκ, (1 − μ)κ) for each group, and each of its flips is 1 with probability θ_j.

    The `population_mean` μ is uniform, and the `strength` κ, which is how many trials the
    population is worth, has p(κ) ∝ (strength_scale + κ)^(−3/2). The default is the improper
    p(α, β) ∝ (α + β)^(−5/2). Any positive `strength_scale` is proper, with a median of 3 times it.

    >>> fit = PooledRates().fit(successes=[0, 9, 12, 30, 22], trials=[3, 60, 50, 200, 70])
    >>> fit.posterior.mean().values["theta"].round(3)
    array([0.18 , 0.169, 0.229, 0.159, 0.283])
    """

    strength_scale: float = 0.0

    fit_type = PooledRatesFit

    def __post_init__(self) -> None:
        object.__setattr__(self, "strength_scale", notes.read_strength_scale(self.strength_scale))

    def from_statistics(self, statistics: GroupSums) -> PooledRatesFit:
        is_proper = self.strength_scale > 0
        notes.require_poolable(statistics["successes"], statistics["failures"], is_proper)
        return super().from_statistics(statistics)
