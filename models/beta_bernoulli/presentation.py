"""What a reader is told of rates."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from conjugacy.core.arrays import Array
from conjugacy.core.counts import read_numbers, read_pseudo_counts
from conjugacy.models.beta_bernoulli.flips import FlipFit
from conjugacy.models.distributions.beta import Beta
from conjugacy.models.grouped import GroupedModel
from conjugacy.models.metrics.metric import Quantity


def read_mean_and_strength(mean: float, strength: float) -> tuple[float, float]:
    """Check a prior that is given as a rate and a number of trials."""
    rate, _ = read_numbers(mean, "mean", "group")
    weight = read_pseudo_counts(strength, "strength", "group")
    if rate.labels is not None or weight.labels is not None:
        raise ValueError("mean and strength are single numbers. Per group, use alpha and beta.")
    inside = (rate.values > 0) & (rate.values < 1)
    rate.refuse_where(~inside, "mean", "It must lie between 0 and 1: for 5%, give 0.05.")
    return float(rate.values), float(weight.values)


class RatePresentation[M: GroupedModel[Any]](FlipFit[M]):
    title = "Beta-Bernoulli fit"

    if TYPE_CHECKING:

        @property
        def posterior(self) -> Beta: ...

    @property
    def prior_description(self) -> str:
        given = vars(self.model).values()
        # The same line, without comparing a million equal entries.
        is_shared = all(isinstance(value, float) for value in given)
        return str(Beta(*map(np.array, given)) if is_shared else self.prior)

    def quantity(self, variable: str) -> Quantity:
        return Quantity("rate", is_fraction=True)

    def goodness_of_fit(self) -> str:
        return (
            "The intervals hold if the trials are independent, which counts alone cannot test. "
            "Several from one person, or a drift over time, would make them too narrow."
        )

    def table_columns(self) -> Mapping[str, Array]:
        return {
            "successes": self.successes,
            "trials": self.trials,
            "posterior alpha": self.posterior.alpha,
            "posterior beta": self.posterior.beta,
            "mean": self.posterior.mean().values["theta"],
            "sd": np.sqrt(self.posterior.variance().values["theta"]),
        }
