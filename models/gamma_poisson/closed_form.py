"""Events per unit of exposure: one rate, or one for each group.

    prior        θ ~ Gamma(α, β)
    likelihood   y ~ Poisson(θ t), for y events in the exposure t
    posterior    θ ~ Gamma(α + y, β + t)

See Gelman and others (2013), section 2.6.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import xlogy

from conjugacy.core.arrays import Array, Point
from conjugacy.core.counts import finite_numbers
from conjugacy.core.types import ByLabel, Numbers
from conjugacy.models.base import ExactFit
from conjugacy.models.distributions.gamma import Gamma, log_gamma_constant
from conjugacy.models.distributions.improper import ImproperPrior
from conjugacy.models.distributions.special import log_rising, sum_of_others
from conjugacy.models.gamma_poisson.dispersion import inflation
from conjugacy.models.gamma_poisson.presentation import EventPresentation
from conjugacy.models.gamma_poisson.quasi import QuasiPoisson
from conjugacy.models.gamma_poisson.statistics import EventModel
from conjugacy.models.ratio_of_sums.closed_form import RatioOfSums, RatioOfSumsFit
from conjugacy.models.ratio_of_sums.statistics import PairSums
from conjugacy.models.twin import Twin

if TYPE_CHECKING:
    import pymc as pm
    from scipy.stats.distributions import rv_frozen

_LEAST_FOR_OWN_SPREAD = 15


class GammaPoissonFit(EventPresentation["GammaPoisson"]):
    """The exact posterior of `theta`, the events per unit of exposure: shape (), or (group,)."""

    @cached_property
    def _alpha_beta(self) -> tuple[Array, Array]:
        return self.parameter("alpha"), self.parameter("beta")

    @cached_property
    def prior(self) -> Gamma | ImproperPrior:
        alpha, beta = self._alpha_beta
        if beta.all():
            return Gamma(alpha, beta, self.groups)
        return self.improper_prior(self._log_prior)

    def _log_prior(self, point: Point) -> Array:
        """θ^(α − 1) exp(−β θ), with its constant wherever β > 0."""
        (alpha, beta), theta = self._alpha_beta, np.asarray(point["theta"], dtype=float)
        each = log_gamma_constant(alpha, beta) + xlogy(alpha - 1, theta) - beta * theta
        return self.over_groups(np.where(theta < 0, -np.inf, each))

    @cached_property
    def posterior(self) -> Gamma:
        alpha, beta = self._alpha_beta
        return Gamma(np.asarray(alpha + self.events), np.asarray(beta + self.exposure), self.groups)

    @property
    def log_evidence(self) -> float:
        self.require_proper_prior()
        (alpha, beta), y, t = self._alpha_beta, self.events, self.exposure
        # Γ(α + y)/Γ(α) × (β/(β + t))^α × (β + t)^−y.
        each = log_rising(alpha, y) - alpha * np.log1p(t / beta) - y * np.log(beta + t)
        return float(each.sum()) + self.log_constant

    def predictive(self, exposure: Numbers = 1.0) -> "rv_frozen":
        """The events in a future exposure, as a frozen SciPy negative binomial.

        P(k) = C(a + k − 1, k) p^a (1 − p)^k, with p = b / (b + exposure), for the posterior
        Gamma(a, b) of each group.

        >>> float(GammaPoisson(1, 1).fit([0]).predictive(exposure=2).pmf(0).round(6))
        0.5
        """
        from conjugacy.models.distributions.scipy_predictives import nbinom

        a, b, t = self.posterior.alpha, self.posterior.beta, self.future(exposure)
        return nbinom(a, b / (b + t), odds=t / b)

    def predictive_wait(self) -> "rv_frozen":
        """The wait for the next event, P(T > t) = (1 + t/b)^−a, as a frozen SciPy Lomax.

        >>> float(GammaPoisson(1, 1).fit(times=[3.0]).predictive_wait().sf(4))
        0.25
        """
        from conjugacy.models.distributions.scipy_predictives import lomax

        return lomax(self.posterior.alpha, scale=self.posterior.beta)

    def fallback(self) -> ExactFit | None:
        """Each row as a unit of `RatioOfSums` or, with too few rows for that, a quasi-Poisson."""
        if (factors := inflation(self.statistics)) is None:
            return None
        quasi = QuasiPoissonFit(self.model, self.statistics, factors)
        wider = _by_rows(quasi) or quasi
        return wider.with_columns(**{**self.columns, "measure": "counts", "unit": self.rate_unit})

    def reference_models(self) -> dict[str, "GammaPoisson"]:
        models = {"uniform": GammaPoisson(1, 0), "Jeffreys": GammaPoisson()}
        models = models if self.exposure.all() else {}
        if np.count_nonzero(self.exposure) > 1:
            # Worth one event, at the rate of the other groups.
            beta = sum_of_others(self.exposure) / (sum_of_others(self.events) + 0.5)
            models["centred on the others"] = GammaPoisson(1, beta)
        return models

    def model_of_sums(self) -> "pm.Model":
        from conjugacy.models.gamma_poisson.pymc_model import gamma_poisson

        return gamma_poisson(self.events, self.exposure, *self._alpha_beta, self.coords)

    def model_of_rows(self, columns: tuple[Array, ...], groups: Array | None) -> "pm.Model":
        from conjugacy.models.gamma_poisson.pymc_model import count_rows, waiting_times

        (events, exposure), build = columns, waiting_times if self.is_of_waits else count_rows
        return build(events, exposure, groups, *self._alpha_beta, self.coords)

    def twin(self) -> Twin:
        from conjugacy.models.gamma_poisson.reparameterised import events_twin

        (alpha, beta), coords = self._alpha_beta, self.posterior.coords
        return events_twin(alpha, beta, self.events, self.exposure, self.log_constant, coords)


@dataclass(frozen=True, eq=False, repr=False)
class QuasiPoissonFit(QuasiPoisson, GammaPoissonFit):
    factors: Array


@dataclass(frozen=True, eq=False, repr=False)
class _RowsAsUnits(RatioOfSumsFit):
    """It has no Gamma prior, so the priors to try are those of the `quasi` fit."""

    quasi: QuasiPoissonFit

    def reference_fits(self) -> dict[str, QuasiPoissonFit]:  # type: ignore[override]
        return self.quasi.reference_fits()


def _by_rows(quasi: QuasiPoissonFit) -> RatioOfSumsFit | None:
    """None unless every group has the rows and the events to show its own spread, and no prior."""
    seen = quasi.statistics
    rows, events, exposure = (seen.total(name) for name in ("rows", "events", "exposure"))
    products = [seen[name] for name in seen.optional]
    if min(rows.min(), events.min()) < _LEAST_FOR_OWN_SPREAD or not np.isfinite(products).all():
        return None
    if quasi.parameter("beta").any():
        return None
    pairs = PairSums.of_products(seen.groups, rows, events, exposure, *products)
    fit = _RowsAsUnits(RatioOfSums(), pairs, quasi)
    is_sound = not (fit.too_few().any() or fit.borrowed_spread.any() or fit.cautions())
    return fit if is_sound else None


@dataclass(frozen=True, init=False)
class GammaPoisson(EventModel[GammaPoissonFit]):
    """θ ~ Gamma(alpha, beta), and events come at the constant rate θ per unit of exposure.

    After y events in the exposure t, θ ~ Gamma(alpha + y, beta + t). Groups are independent.
    The default, alpha = 0.5 and beta = 0, is Jeffreys' prior, which is improper and so has no
    units. Both are numbers, or a list, dict or Series with one number per group.

    >>> print(GammaPoisson().fit(events=42, exposure=9489).posterior)
    Gamma(42.5, 9,489)
    """

    alpha: ByLabel = 0.5
    beta: ByLabel = 0.0

    fit_type = GammaPoissonFit

    def __init__(self, alpha: Numbers = 0.5, beta: Numbers = 0.0) -> None:
        object.__setattr__(self, "alpha", finite_numbers(alpha, "alpha", positive=True))
        object.__setattr__(self, "beta", finite_numbers(beta, "beta"))
