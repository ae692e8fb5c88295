"""What a reader is told of pooled groups, whatever their values are."""

from abc import abstractmethod
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np
import pandas as pd

from conjugacy.core.arrays import Array
from conjugacy.core.display import Panel
from conjugacy.core.labels import coordinate
from conjugacy.core.results import Result, result
from conjugacy.core.sums import GroupSums
from conjugacy.core.wording import listed, one_of, percent, plain
from conjugacy.models.grouped import GroupedFit, GroupedModel
from conjugacy.models.metrics.league import League
from conjugacy.models.metrics.metric import Quantity
from conjugacy.models.pooling.checks import FEWEST_TO_JUDGE, Misfit
from conjugacy.models.pooling.new_group import NewGroup
from conjugacy.models.pooling.posterior import PooledPosterior

_RANK_DRAWS = 4000


class PooledPresentation[M: GroupedModel[Any], S: GroupSums](GroupedFit[M, S]):
    """A family gives its nouns, its `misfit` and its `funnel_limits`."""

    plot_names = ("shrinkage",)
    larger_groups: ClassVar[str]
    """Such as "Groups with more trials"."""

    if TYPE_CHECKING:

        @property
        def groups(self) -> pd.Index: ...
        @property
        def posterior(self) -> PooledPosterior: ...
        def new_group(self) -> NewGroup: ...

    @abstractmethod
    def misfit(self) -> Misfit:
        """The groups against a typical population."""

    @abstractmethod
    def funnel_limits(self, sizes: Array, tail: float) -> tuple[Array, Array]:
        """As `League.limits`."""

    @property
    def noun(self) -> str:
        """What each group has one of."""
        return self.quantity(self.posterior.variable).noun

    @property
    def size_name(self) -> str:
        return self.columns.get("size", f"{self.size_noun}s")

    @property
    def _shown_as(self) -> Quantity:
        return self.scaled(self.quantity(self.posterior.variable))

    def shown(self, value: float) -> str:
        """A value of a group or of the population, without its unit."""
        return plain(self._shown_as.factor * value, 3)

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

    def league(self) -> League:
        """The population's mean, and each group's chance of lying above it: shape (G,).

        >>> import conjugacy as cj
        >>> fit = cj.PooledRates().fit(successes=[5, 20, 35], trials=50)
        >>> fit.league().p_above.round(1)
        array([0. , 0.4, 0.9])
        """
        return League(
            centre=self.posterior.marginals()["population_mean"],
            new_group=self.new_group(),
            p_above=self.posterior.p_above_mean,
            sizes=self.sizes,
            size_name=self.size_name,
            limits=self.funnel_limits,
        )

    @property
    def _can_judge(self) -> bool:
        return int(np.count_nonzero(self.sizes)) >= FEWEST_TO_JUDGE

    @cached_property
    def _of_population(self) -> list[str]:
        if not self._can_judge:
            return []
        trend, far = self.misfit()
        found = [self.of_trend(trend)] if trend else []
        if far.any():
            found.append(
                f"Some {self.noun}s lie too far out to come from the same population as the rest: "
                f"{listed(self.groups[far])}. Pooling may pull them in too much, and the "
                "others too little. Check their data, or fit those groups separately."
            )
        return found

    def of_trend(self, sign: int) -> str:
        """The caution for values that rise with the groups' sizes, or that fall."""
        return (
            f"{self.larger_groups} have {'higher' if sign > 0 else 'lower'} {self.noun}s. The "
            "small ones are drawn towards the average of all, so their estimates may be too "
            f"{'high' if sign > 0 else 'low'}. To judge a small group, run this on groups of like "
            "size alone."
        )

    def cautions(self) -> list[str]:
        return super().cautions() + self._of_population

    def goodness_of_fit(self) -> str:
        if not self._can_judge:
            return (
                "So few groups say little of how much groups differ, or of whether they come from "
                "one population, so the amount of pooling leans on the prior."
            )
        if self._of_population:
            return "The groups do not look as if they came from one population."
        return (
            f"The groups look as if they came from one population, as pooling needs: no "
            f"{self.noun} is wildly apart from the others, and {self.noun}s do not follow size."
        )

    def findings(self, prob: float = 0.95) -> list[str]:
        low, high = map(self.shown, self.new_group().interval(prob))
        high = self._shown_as.with_unit(high)
        return [
            f"In one more group like these, the {self.noun} would lie between {low} and {high}, "
            f"with {percent(prob, 6)} probability.",
            "Quote the estimates. An observed figure from few data is partly luck, so each "
            "estimate is drawn from it towards the average.",
        ]

    def tables(self, prob: float = 0.95) -> list[Panel]:
        marginals, levels = self.posterior.marginals(), np.array([1, 1 - prob, 1 + prob]) / 2
        own = self._shown_as
        marginals[self.posterior.variable], rows = self.new_group(), []
        for name in dict.fromkeys(["population_mean", *marginals]):
            is_new, quantity = name == self.posterior.variable, self.quantity(name)
            is_value = is_new or name == "population_mean"
            noun = f"{own.noun} of a new group" if is_new else quantity.noun
            if unit := (own if is_value else quantity).unit:
                noun += f", {unit}" if unit.startswith("per ") else f", in {unit}"
            word = self.shown if is_value else partial(plain, digits=3)
            rows.append([noun, *map(word, marginals[name].ppf(levels))])
        table = pd.DataFrame(rows, columns=["quantity", "median", "from", "to"])
        return [Panel(f"The population of groups, with {percent(prob, 6)} intervals", [table])]
