"""What a reader is told of pooled rates."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from conjugacy.core.arrays import Array
from conjugacy.core.wording import percent
from conjugacy.models.beta_bernoulli.flips import FlipFit
from conjugacy.models.beta_bernoulli.statistics import Flips
from conjugacy.models.grouped import GroupedModel, ratio
from conjugacy.models.metrics.metric import Quantity
from conjugacy.models.pooling.fit import PooledFit


class RatesPresentation[M: GroupedModel[Any]](PooledFit[M, Flips], FlipFit[M]):
    title = "Pooled rates"
    larger_groups = "Groups with more trials"

    def quantity(self, variable: str) -> Quantity:
        if variable == "strength":
            return Quantity("strength of the pooling", unit="trials")
        return Quantity("rate" if variable == "theta" else "mean rate of the population", True)

    def shown(self, value: float) -> str:
        """A U-shaped population puts the ends of an interval within rounding of 0 and of 1."""
        value = round(value) if min(value, 1 - value) < 1e-12 else value
        return percent(value) if self._shown_as.is_percent else super().shown(value)

    def table_columns(self) -> Mapping[str, Array]:
        return {
            "successes": self.successes,
            "trials": self.trials,
            "observed": ratio(self.successes, self.trials),
            "mean": self.posterior.mean().values["theta"],
            "sd": np.sqrt(self.posterior.variance().values["theta"]),
        }
