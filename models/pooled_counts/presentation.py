"""What a reader is told of pooled rates of events."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from conjugacy.core.arrays import Array
from conjugacy.core.caution import Caution, Gravity
from conjugacy.core.wording import plain
from conjugacy.models.gamma_poisson.dispersion import Dispersion, dispersions
from conjugacy.models.gamma_poisson.likelihood import EventFit
from conjugacy.models.gamma_poisson.statistics import Events
from conjugacy.models.grouped import GroupedModel, ratio
from conjugacy.models.metrics.metric import Quantity
from conjugacy.models.pooling.fit import PooledFit


class CountsPresentation[M: GroupedModel[Any]](PooledFit[M, Events], EventFit[M]):
    title = "Pooled events per unit of exposure"
    size_noun, count_units = "exposure unit", False
    without_mle = "there is no exposure"
    larger_groups = "Groups with more exposure"

    @property
    def size_name(self) -> str:
        return self.columns.get("size", "exposure")

    @property
    def prior_description(self) -> str:
        return f"{self.prior}{', centred on the data' if self.prior_is_tuned else ''}"

    def quantity(self, variable: str) -> Quantity:
        if variable == "strength":
            return Quantity("strength of the pooling", unit="events")
        noun = "rate" if variable == "theta" else "mean rate of the population"
        return Quantity(noun, unit=self.rate_unit)

    @property
    def _overdispersed(self) -> list[Dispersion]:
        """Judged on all groups together: one odd group among many hardly moves the league."""
        return [each for each in dispersions(self.statistics) if each.excessive()[-1]]

    def cautions(self) -> list[str]:
        return [*map(_overdispersion, self._overdispersed), *super().cautions()]

    def goodness_of_fit(self) -> str:
        if self._overdispersed:
            return "A constant rate in each group does not fit: its rows vary more than it allows."
        return super().goodness_of_fit()

    def table_columns(self) -> Mapping[str, Array]:
        return {
            "events": self.events,
            "exposure": self.exposure,
            "observed": ratio(self.events, self.exposure),
            "mean": self.posterior.mean().values["theta"],
            "sd": np.sqrt(self.posterior.variance().values["theta"]),
        }


def _overdispersion(found: Dispersion) -> Caution:
    fact = (
        f"The {'waits' if found.of_waits else 'counts'} within a group vary "
        f"{plain(found.ratio, 2)} times as much as a constant rate allows (overdispersion)"
    )
    return Caution(
        f"{fact}, so the intervals are too narrow, and chance passes for a difference between "
        "groups. For intervals that allow for it, use fit.fallback(), as a report does.",
        Gravity.WRONG,
        mended=f"{fact}, so this answer has wider intervals, which allow for that.",
    )
