"""The Beta-Bernoulli family: one rate, or one for each group.

See Gelman and others (2013), sections 2.1 and 2.4.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd

from conjugacy.core.arrays import Array, read_only
from conjugacy.core.counts import Labelled, matched, read_pseudo_counts
from conjugacy.core.labels import widened
from conjugacy.core.priors import prior_over
from conjugacy.core.sums import GroupSums
from conjugacy.core.types import ByLabel, Numbers
from conjugacy.models.beta_bernoulli.flips import FlipModel
from conjugacy.models.beta_bernoulli.presentation import RatePresentation, read_mean_and_strength
from conjugacy.models.distributions.beta import Beta
from conjugacy.models.distributions.count_predictives import read_trials
from conjugacy.models.distributions.special import log_sequence_probability, sum_of_others
from conjugacy.models.twin import Twin

if TYPE_CHECKING:
    import pymc as pm
    from scipy.stats.distributions import rv_frozen


class BetaBernoulliFit(RatePresentation["BetaBernoulli"]):
    """The exact posterior of `theta`: shape () for one rate, or (group,)."""

    @cached_property
    def prior(self) -> Beta:
        return Beta(self.parameter("alpha"), self.parameter("beta"), self.groups)

    @cached_property
    def posterior(self) -> Beta:
        alpha, beta = self.prior.alpha + self.successes, self.prior.beta + self.failures
        return Beta(read_only(alpha), read_only(beta), self.groups)

    @property
    def log_evidence(self) -> float:
        # B(alpha + successes, beta + failures) / B(alpha, beta).
        prior = np.stack([self.prior.alpha, self.prior.beta], axis=-1)
        return float(log_sequence_probability(prior, self.counts).sum())

    def predictive(self, trials: int = 1) -> "rv_frozen":
        """The successes in future trials, as a frozen SciPy Beta-binomial.

        P(k) = C(n, k) B(a + k, b + n − k) / B(a, b), for the posterior Beta(a, b) of each group.

        >>> round(float(BetaBernoulli().fit([1, 1, 1]).predictive(trials=1).pmf(1)), 3)
        0.8
        """
        from conjugacy.models.distributions.scipy_predictives import betabinom

        return betabinom(read_trials(trials), self.posterior.alpha, self.posterior.beta)

    def reference_models(self) -> dict[str, "BetaBernoulli"]:
        models = {"uniform": BetaBernoulli(1, 1), "Jeffreys": BetaBernoulli(0.5, 0.5)}
        if self.successes.size > 1:
            # As weak as a prior at the other groups' rate can be without a pole.
            won, lost = (sum_of_others(counts) + 0.5 for counts in (self.successes, self.failures))
            least = np.minimum(won, lost)
            models["centred on the others"] = BetaBernoulli(won / least, lost / least)
        return models

    def model_of_sums(self) -> "pm.Model":
        from conjugacy.models.beta_bernoulli.pymc_model import beta_binomial

        prior = self.prior
        return beta_binomial(self.successes, self.failures, prior.alpha, prior.beta, self.coords)

    def model_of_rows(self, columns: tuple[Array, ...], groups: Array | None) -> "pm.Model":
        from conjugacy.models.beta_bernoulli.pymc_model import beta_bernoulli

        flips = columns[0].astype(np.int8)
        return beta_bernoulli(flips, groups, self.prior.alpha, self.prior.beta, self.coords)

    def twin(self) -> Twin:
        from conjugacy.models.beta_bernoulli.reparameterised import rates_twin

        return rates_twin(self.prior, self.successes, self.failures)


@dataclass(frozen=True, init=False)
class BetaBernoulli(FlipModel[BetaBernoulliFit]):
    """θ ~ Beta(alpha, beta), and each flip is 1 with probability θ.

    After s successes and f failures, θ ~ Beta(alpha + s, beta + f). Groups are independent.
    `alpha` and `beta` are numbers, or a list, dict or Series with one number per group. A group
    that only the prior names is kept.

    >>> print(BetaBernoulli(alpha=1, beta=1).fit(successes=437, trials=980).posterior)
    Beta(438, 544)
    """

    alpha: ByLabel
    beta: ByLabel

    fit_type = BetaBernoulliFit

    def __init__(self, alpha: Numbers = 1.0, beta: Numbers = 1.0) -> None:
        first = read_pseudo_counts(alpha, "alpha", "group")
        second = matched(read_pseudo_counts(beta, "beta", "group"), first, "beta", "alpha")
        object.__setattr__(self, "alpha", first.plain())
        object.__setattr__(self, "beta", second.plain())

    @classmethod
    def from_mean(cls, mean: float, strength: float) -> Self:
        """The prior with this mean that weighs as much as `strength` trials.

        alpha = mean × strength, and beta = (1 − mean) × strength.

        >>> BetaBernoulli.from_mean(0.05, strength=200)
        BetaBernoulli(alpha=10.0, beta=190.0)
        """
        mean, strength = read_mean_and_strength(mean, strength)
        return cls(mean * strength, (1 - mean) * strength)

    def _by_group(self) -> dict[str, Labelled]:
        """The parameters that are not one number."""
        given = {name: value for name, value in vars(self).items() if not isinstance(value, float)}
        return {name: read_pseudo_counts(value, name, "group") for name, value in given.items()}

    def from_statistics(self, statistics: GroupSums) -> BetaBernoulliFit:
        for prior in reversed(self._by_group().values()):
            statistics = statistics.over(widened(prior.labels, statistics.groups, "group"))
        return super().from_statistics(statistics)

    def covering(self, groups: pd.Index | None) -> Self:
        own = {name: prior_over(p, groups, name).plain() for name, p in self._by_group().items()}
        return type(self)(**vars(self) | own) if own else self
