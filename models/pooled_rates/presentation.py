"""What a reader is told of pooled rates."""

from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from conjugacy.core.arrays import Array
from conjugacy.core.display import Panel
from conjugacy.core.labels import coordinate
from conjugacy.core.results import Result, result
from conjugacy.core.wording import listed, one_of, percent, plain
from conjugacy.models.beta_bernoulli.flips import FlipFit
from conjugacy.models.grouped import GroupedModel, ratio
from conjugacy.models.metrics.metric import Quantity
from conjugacy.models.pooled_rates.model_fit import PopulationCheck
from conjugacy.models.pooled_rates.posterior import PooledDistribution
from conjugacy.models.pooled_rates.predictive import NewGroup

_RANK_DRAWS = 4000


def _rate(value: float, digits: int = 3) -> str:
    """A U-shaped population puts the ends of an interval within rounding of 0 and of 1."""
    return percent(round(value) if min(value, 1 - value) < 1e-12 else value, digits)


class PooledPresentation[M: GroupedModel[Any]](FlipFit[M]):
    title = "Pooled rates"
    plot_names = ("shrinkage",)

    if TYPE_CHECKING:

        @property
        def groups(self) -> pd.Index: ...
        @property
        def posterior(self) -> PooledDistribution: ...
        def new_group(self) -> NewGroup: ...

    def ranks(
        self,
        better: Literal["higher", "lower"] = "higher",
        prob: float = 0.95,
        seed: int | None = 0,
    ) -> Result:
        """Each group's `rank` (the posterior mean, where 1 is best) and its `interval`.

        These come from 4,000 exact draws, with the Monte Carlo error in `rank_mcse`.

        >>> import conjugacy as cj
        >>> fit = cj.PooledRates().fit(successes=[0, 9, 12, 30, 22], trials=[3, 60, 50, 200, 70])
        >>> fit.ranks()["interval"].values[0]
        array([1, 5])
        """
        one_of("better", better, ("higher", "lower"))
        if not 0 < prob < 1:
            raise ValueError(f"prob must lie between 0 and 1: for 95%, give 0.95. Got {prob!r}.")
        ranks = self.posterior.sample_ranks(seed, _RANK_DRAWS, better == "higher")
        count = len(self.groups)
        ends = np.quantile(ranks, [(1 - prob) / 2, (1 + prob) / 2], axis=0, method="inverted_cdf")
        values = {
            "rank": ("group", ranks.mean(axis=0)),
            "rank_mcse": ("group", ranks.std(axis=0, dtype=np.float32) / np.sqrt(_RANK_DRAWS)),
            "interval": (("group", "ci_bound"), ends.T.astype(np.int64)),
        }
        title = f"Rank of {count:,}, where {better} is better, with {percent(prob, 6)} intervals"
        coords = {"group": coordinate(self.groups), "ci_bound": ["lower", "upper"]}
        notes = [f"From {_RANK_DRAWS:,} exact draws."]
        return result(values, title, self.prior_description, notes, coords)

    def quantity(self, variable: str) -> Quantity:
        if variable == "strength":
            return Quantity("strength of the pooling", unit="trials")
        return Quantity("rate" if variable == "theta" else "mean rate of the population", True)

    @cached_property
    def _cautions(self) -> list[str]:
        check = PopulationCheck(self.posterior)
        if not check.can_judge:
            return []
        found = []
        if trend := check.signed_trend():
            found.append(
                f"Groups with more trials have {'higher' if trend > 0 else 'lower'} rates, but "
                "pooling pulls all groups towards one mean, so it pulls the small ones too "
                f"{'high' if trend > 0 else 'low'}. Pool groups of like size separately."
            )
        if (far := check.outliers()).any():
            found.append(
                f"Some rates lie too far out to come from the same population as the rest: "
                f"{listed(self.groups[far])}. Pooling may pull them in too much, and the "
                "others too little. Check those counts, or fit those groups separately."
            )
        return found

    def cautions(self) -> list[str]:
        return super().cautions() + self._cautions

    def goodness_of_fit(self) -> str:
        if not PopulationCheck(self.posterior).can_judge:
            return (
                "So few groups say little of how much groups differ, or of whether they come from "
                "one population, so the amount of pooling leans on the prior."
            )
        if self._cautions:
            return "The groups do not look as if they came from one population."
        return (
            "The groups look as if they came from one population: no rate is too far out, "
            "and rates do not follow size."
        )

    def findings(self, prob: float = 0.95) -> list[str]:
        marginals, new = self.posterior.marginals(), self.new_group()
        low, high = map(_rate, new.interval(prob))
        strength = float(f"{marginals['strength'].ppf(0.5):.2g}")
        return [
            self._standing_out(prob),
            f"A new group would have a rate of about {_rate(new.median())}, and between {low} and "
            f"{high} with {percent(prob, 6)} probability.",
            f"Each rate is pulled towards the population's mean, as if its group had about "
            f"{plain(strength)} more trials there, so small groups move most.",
        ]

    def _standing_out(self, prob: float) -> str:
        marginals = self.posterior.marginals()
        mean = float(marginals["population_mean"].ppf(0.5))
        below = marginals["theta"].cdf(mean)
        by, sides = self.columns.get("by", "group"), []
        for side, doubt in (("above", below), ("below", 1 - below)):
            surest = self.groups[np.argsort(doubt, kind="stable")[: (doubt < (1 - prob) / 2).sum()]]
            total = f" ({len(surest):,} in all)" if len(surest) > 3 else ""
            if len(surest):
                sides.append(f"{side} it: {by} {listed(surest, 3)}{total}")
        centre = f"the population's mean of {_rate(mean)}"
        if not sides:
            return f"No group stands out: every {percent(prob, 6)} interval holds {centre}."
        return (
            f"Some {percent(prob, 6)} intervals miss {centre}. Clearly {'. Clearly '.join(sides)}."
        )

    def tables(self, prob: float = 0.95) -> list[Panel]:
        marginals, rows = self.posterior.marginals(), []
        levels = np.array([1, 1 - prob, 1 + prob]) / 2
        for noun, marginal, word in (
            ("mean rate of the population", marginals["population_mean"], _rate),
            ("rate of a new group", self.new_group(), _rate),
            ("strength of the pooling, in trials", marginals["strength"], plain),
        ):
            rows.append([noun, *(word(x, 3) for x in marginal.ppf(levels))])
        table = pd.DataFrame(rows, columns=["quantity", "median", "from", "to"])
        return [Panel(f"The population of groups, with {percent(prob, 6)} intervals", [table])]

    def table_columns(self) -> Mapping[str, Array]:
        return {
            "successes": self.successes,
            "trials": self.trials,
            "observed": ratio(self.successes, self.trials),
            "mean": self.posterior.mean().values["theta"],
            "sd": np.sqrt(self.posterior.variance().values["theta"]),
        }
