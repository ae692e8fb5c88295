"""What a reader is told of pooled means."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from conjugacy.core.arrays import Array
from conjugacy.core.audience import worded
from conjugacy.core.caution import Caution, Gravity
from conjugacy.core.wording import plain
from conjugacy.models.grouped import GroupedModel, ratio
from conjugacy.models.metrics.league import League
from conjugacy.models.metrics.metric import Quantity
from conjugacy.models.pooled_means.likelihood import MeansFit
from conjugacy.models.pooled_means.model_fit import (
    estimates_disagree,
    moderated_sds,
    spreads_differ,
)
from conjugacy.models.pooled_means.posterior import MeansPosterior
from conjugacy.models.pooled_means.statistics import MeanSums
from conjugacy.models.pooling.fit import PooledFit


class MeansPresentation[M: GroupedModel[Any]](PooledFit[M, MeanSums], MeansFit[M]):
    title = "Pooled means"
    larger_groups = "Groups with more data"

    if TYPE_CHECKING:

        @property
        def posterior(self) -> MeansPosterior: ...
        @property
        def tau_scale(self) -> float: ...

    @property
    def is_meta_analysis(self) -> bool:
        """Whether the user gave estimates, which are then of one effect."""
        return self.is_of_estimates

    @property
    def size_name(self) -> str:
        return "precision, 1 / standard error²" if self.is_of_estimates else f"{self.row_noun}s"

    @property
    def row_noun(self) -> str:
        return "unit" if "cluster" in self.columns else "row"

    def findings(self, prob: float = 0.95) -> list[str]:
        unit = self.columns.get("cluster")
        once = [f"Each {unit} counts once, with the average of its rows."] if unit else []
        return [*once, *super().findings(prob)]

    @property
    def prior_description(self) -> str:
        scale = plain(self.tau_scale, 3) + ("" if self.is_of_estimates else " sigma")
        tuned = ", from the data" if self.prior_is_tuned else ""
        noise = "" if self.is_of_estimates else ", p(sigma2) ∝ 1/sigma2"
        return (
            f"pooled: a flat mean{noise}, and tau ~ half-Student(2) with the scale {scale}{tuned}"
        )

    def quantity(self, variable: str) -> Quantity:
        unit, noun = self.columns.get("unit", ""), "effect" if self.is_meta_analysis else "mean"
        unit = f"per unit of {self.columns['size']}" if "size" in self.columns else unit
        if variable == "sigma2":
            return Quantity("variance of the rows within a group")
        if variable == "tau":
            return Quantity("sd between groups", unit=unit)
        if variable == "population_mean":
            return Quantity(f"overall {noun}", unit=unit)
        return Quantity(noun, unit=unit, adjective="estimated" if self.is_meta_analysis else "mean")

    def shown(self, value: float) -> str:
        """With enough digits to tell the groups apart, however far from 0 they lie."""
        data = self.posterior.data
        offset = max(abs(data.origin) / (data.unit * data.total_sd), 1)
        return plain(self._shown_as.factor * value, min(3 + int(np.log10(offset)), 15))

    def league(self) -> League:
        return replace(super().league(), centre_is_finding=self.is_meta_analysis)

    @cached_property
    def spreads_differ(self) -> bool:
        """Whether the rows plainly and materially vary more in some groups than in others."""
        return spreads_differ(self.statistics)

    def cautions(self) -> list[str]:
        found: list[str] = [self._of_spreads()] if self.spreads_differ else []
        if estimates_disagree(self.statistics):
            found.append(
                "Estimates that share a group differ by more than their standard errors allow, "
                "so that group's interval is too narrow. Give each estimate a label of its own."
            )
        return found + super().cautions()

    def _of_spreads(self) -> Caution:
        sds = moderated_sds(self.statistics)[self.sizes > 1]
        fact = (
            "The rows vary more in some groups than in others, with standard deviations from "
            f"about {plain(sds.min(), 2)} to {plain(sds.max(), 2)}"
        )
        remedy = worded(
            python="Use fit.fallback(), which gives each group its own standard error.",
            command="Give each group's mean and standard error, with --value COL --error COL.",
        )
        return Caution(
            f"{fact}. The model gives them all one, so the noisy groups look surer than they are. "
            f"{remedy}",
            Gravity.WRONG,
            mended=f"{fact}, so each group was given its own standard error. Check the noisiest "
            "groups for wrong values.",
        )

    def of_trend(self, sign: int) -> str:
        if not self.is_meta_analysis:
            return super().of_trend(sign)
        return (
            f"The less precise estimates are {'lower' if sign > 0 else 'higher'} than the more "
            "precise ones, as when small studies are published only if they find something. See "
            "whether the overall effect holds among the most precise alone."
        )

    def goodness_of_fit(self) -> str:
        if self.spreads_differ:
            return "One spread for all groups does not fit: the rows of some vary far more."
        return super().goodness_of_fit()

    def table_columns(self) -> Mapping[str, Array]:
        errors = np.sqrt(ratio(np.ones(len(self.sizes)), self.sizes))
        return {
            **({"error": errors} if self.is_of_estimates else {"rows": self.sizes}),
            "observed": self.observed_figures(),
            "mean": self.posterior.mean().values["mu"],
            "sd": np.sqrt(self.posterior.variance().values["mu"]),
        }
