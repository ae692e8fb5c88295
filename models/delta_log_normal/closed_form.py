"""Zeros and positive amounts, such as revenue per visitor (Aitchison 1955).

The likelihood is a product, of flips for which rows are positive and of Normal rows for their
logarithms. So is the prior, and so the posterior is that of two independent fits.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd

from conjugacy.core.arrays import Array, Point
from conjugacy.core.counts import finite_numbers
from conjugacy.core.grouped import GroupedRows, shaped
from conjugacy.core.priors import with_defaults
from conjugacy.core.saving import restored_numbers, saved_numbers
from conjugacy.core.types import ByLabel, Column, Json, Label, Numbers
from conjugacy.models.beta_bernoulli.closed_form import BetaBernoulli, BetaBernoulliFit
from conjugacy.models.delta_log_normal.diagnostics import needs_plain_mean
from conjugacy.models.delta_log_normal.distribution import NextAmount, ShareAndLogs, together
from conjugacy.models.delta_log_normal.mean_amount import log_mean_table, mean_of_log
from conjugacy.models.delta_log_normal.presentation import AmountPresentation
from conjugacy.models.delta_log_normal.rescaled import RESOLUTION, MeanAmounts
from conjugacy.models.delta_log_normal.statistics import Amounts, read_amounts, sum_amounts
from conjugacy.models.distributions.distribution import Summary
from conjugacy.models.distributions.improper import ImproperPrior
from conjugacy.models.distributions.normal_inverse_gamma import MeansAndVariances
from conjugacy.models.distributions.supports import Positive
from conjugacy.models.grouped import GroupedModel
from conjugacy.models.metrics.independent import IndependentMetric
from conjugacy.models.normal_means.closed_form import NormalMeans, NormalMeansFit, reference_priors
from conjugacy.models.normal_means.prior import NormalInverseGamma, read_prior
from conjugacy.models.twin import Observations, Twin

if TYPE_CHECKING:
    import pymc as pm


class DeltaLogNormalFit(AmountPresentation["DeltaLogNormal"]):
    """The exact posterior of `theta`, `mu` and `sigma2`: shape (), or (group,)."""

    @property
    def sizes(self) -> Array:
        return shaped(self.statistics.rows, self.groups)

    def observed_figures(self) -> Array:
        return self.statistics.average

    @cached_property
    def share(self) -> BetaBernoulliFit:
        """The fit of being positive."""
        given = (self.parameter(name) for name in ("alpha", "beta"))
        is_shared = isinstance(self.model.alpha, float) and isinstance(self.model.beta, float)
        model = BetaBernoulli(*((self.model.alpha, self.model.beta) if is_shared else given))
        return BetaBernoulliFit(model, self.statistics.flips)

    @cached_property
    def logs(self) -> NormalMeansFit:
        """The fit of the logarithms of the positive amounts."""
        return NormalMeansFit(NormalMeans(self.model.prior), self.statistics.logs)

    @cached_property
    def prior(self) -> ShareAndLogs | ImproperPrior:
        both = ShareAndLogs(self.share.prior, self.logs.prior)
        return both if self.logs.prior.is_proper else self.improper_prior(both.log_density)

    @cached_property
    def posterior(self) -> ShareAndLogs:
        return ShareAndLogs(self.share.posterior, self.logs.posterior)

    @property
    def _log_jacobian(self) -> float:
        """From a density of the logarithms to one of the amounts."""
        return -float(self.statistics.logs.count @ self.statistics.logs.mean)

    @property
    def log_evidence(self) -> float:
        return self.share.log_evidence + self.logs.log_evidence + self._log_jacobian

    @property
    def log_orderings(self) -> float:
        return self.share.log_orderings + self.logs.log_orderings - self._log_jacobian

    def log_likelihood(self, point: Point) -> Array:
        share, logs = self.share.log_likelihood(point), self.logs.log_likelihood(point)
        return np.asarray(share + logs + self._log_jacobian)

    def maximum_likelihood(self) -> Summary:
        return together(self.share.maximum_likelihood(), self.logs.maximum_likelihood())

    def predictive(self) -> NextAmount:
        """One new row of each group, with `cdf`, `sf`, `ppf`, `interval` and `rvs`.

        It is positive with probability E[θ], and its logarithm is then Student's.

        >>> float(DeltaLogNormal().fit([0, 5, 9, 0]).predictive().cdf(0))
        0.5
        """
        a, b = self.share.posterior.alpha, self.share.posterior.beta
        return NextAmount(a / (a + b), b / (a + b), self.logs.next_row)

    @property
    def _log_normals(self) -> MeansAndVariances:
        assert isinstance(self.logs.posterior, MeansAndVariances)
        return self.logs.posterior

    @cached_property
    def mean_log(self) -> Array:
        return mean_of_log(self.share.posterior, self._log_normals)

    def metric(self) -> IndependentMetric:
        """The mean amount θ exp(μ + σ²/2), zeros included: for `interval` and `probability`."""
        return self._metric

    @cached_property
    def _metric(self) -> IndependentMetric:
        table = log_mean_table(self.share.posterior, self._log_normals)
        return IndependentMetric(
            **self.describe_mean_amount(),
            marginal=MeanAmounts(table, np.arange(len(self.mean_log)), Positive()),
            mean_log=self.mean_log,
            observed=self.statistics.average,
            sizes=self.statistics.rows,
            notes=self.metric_notes(),
            aside=tuple(self.set_aside),
            resolution=RESOLUTION,
        )

    def fallback(self) -> NormalMeansFit | None:
        """The plain mean, which needs no shape, if the amounts are not log-normal."""
        if not needs_plain_mean(self.statistics):
            return None
        fit = NormalMeansFit(NormalMeans(), self.statistics.plain)
        return None if fit.too_few()[0].any() else fit.with_columns(**self.columns)

    def draw_rows(self, point: Point, rng: np.random.Generator) -> Array:
        positive = rng.random(point["theta"].shape) < point["theta"]
        return np.where(positive, rng.lognormal(point["mu"], np.sqrt(point["sigma2"])), 0.0)

    def log_likelihood_of_rows(self, point: Point, values: Array) -> Array:
        positive = values > 0
        log_y = np.log(np.where(positive, values, 1))
        amounts = np.where(positive, self.logs.log_likelihood_of_rows(point, log_y) - log_y, 0)
        return np.asarray(self.share.log_likelihood_of_rows(point, positive * 1.0) + amounts)

    def observed_sums(self) -> Observations:
        share, logs = self.share.observed_sums(), self.logs.observed_sums()
        return Observations(
            share.observed.assign(logs.observed),
            lambda point, rng: share.replicate(point, rng) | logs.replicate(point, rng),
        )

    def reference_models(self) -> dict[str, "DeltaLogNormal"]:
        priors = reference_priors(self.statistics.logs)
        return {name: DeltaLogNormal(prior) for name, prior in priors.items()}

    def model_of_sums(self) -> "pm.Model":
        from conjugacy.models.delta_log_normal.pymc_model import amount_summaries

        priors = self.share.prior, self.logs.prior_parameters
        return amount_summaries(self.share.trials, self.logs.summaries, *priors, self.coords)

    def model_of_rows(self, columns: tuple[Array, ...], groups: Array | None) -> "pm.Model":
        from conjugacy.models.delta_log_normal.pymc_model import amount_rows

        priors = self.share.prior, self.logs.prior_parameters
        return amount_rows(columns[0], groups, *priors, self.coords)

    def twin(self) -> Twin:
        from conjugacy.models.delta_log_normal.reparameterised import amounts_twin

        return amounts_twin(self.share.twin(), self.logs.twin(), self._log_jacobian)


@dataclass(frozen=True, init=False)
class DeltaLogNormal(GroupedModel[DeltaLogNormalFit]):
    """A row is positive with probability θ, and then its logarithm is N(μ, σ²). Else it is 0.

    θ ~ Beta(alpha, beta), and `prior` is that of μ and σ²: by default, the reference prior. Groups
    are independent. They are compared by the mean amount θ exp(μ + σ²/2), which is `fit.metric()`.

    >>> import conjugacy as cj
    >>> fit = DeltaLogNormal().fit([0, 0, 12.5, 0, 30, 8, 0, 21, 0, 15])
    >>> cj.interval(fit.metric())["mean_amount"].values.round(1)
    array([ 3.8, 31. ])
    """

    prior: NormalInverseGamma
    alpha: ByLabel
    beta: ByLabel

    fit_type, sums_type = DeltaLogNormalFit, Amounts

    def __init__(
        self, prior: NormalInverseGamma | None = None, *, alpha: Numbers = 1.0, beta: Numbers = 1.0
    ) -> None:
        object.__setattr__(self, "prior", read_prior(prior))
        object.__setattr__(self, "alpha", finite_numbers(alpha, "alpha", positive=True))
        object.__setattr__(self, "beta", finite_numbers(beta, "beta", positive=True))

    def read(self, values: Column, groups: Column | None = None) -> GroupedRows:
        return read_amounts(values, groups)

    def summed(self, rows: GroupedRows) -> Amounts:
        return sum_amounts(rows)

    def measurements(self, rows: GroupedRows) -> Mapping[Label, Array]:
        (amounts,) = rows.columns
        return {"outcome": amounts[amounts > 0]}

    def covering(self, groups: pd.Index | None) -> Self:
        alpha, beta = (
            with_defaults({name: value}, {name: 1.0}, groups)[name]
            for name, value in (("alpha", self.alpha), ("beta", self.beta))
        )
        return type(self)(self.prior.covering(groups), alpha=alpha, beta=beta)

    def saved(self) -> dict[str, Json]:
        share = {"alpha": saved_numbers(self.alpha), "beta": saved_numbers(self.beta)}
        return share | {"logs": self.prior.saved()}

    @classmethod
    def restored(cls, saved: Mapping[str, Json]) -> Self:
        share = {name: restored_numbers(saved[name]) for name in ("alpha", "beta")}
        return cls(NormalInverseGamma.restored(saved["logs"]), **share)
