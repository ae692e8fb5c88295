"""What a reader is told of rates of events."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from conjugacy.core.arrays import Array
from conjugacy.core.audience import worded
from conjugacy.core.caution import Caution, Gravity
from conjugacy.core.wording import numbers, plain
from conjugacy.models.distributions.distribution import which
from conjugacy.models.gamma_poisson.dispersion import dispersions
from conjugacy.models.gamma_poisson.likelihood import EventFit
from conjugacy.models.gamma_poisson.statistics import Events
from conjugacy.models.grouped import GroupedModel
from conjugacy.models.metrics.metric import Metric, Quantity


class EventPresentation[M: GroupedModel[Any]](EventFit[M]):
    title = "Events per unit of exposure, with 95% intervals"
    size_noun, count_units = "exposure unit", False
    without_mle = "there is no exposure"

    @property
    def proper_prior(self) -> str:
        return worded(
            python="a proper prior, as in GammaPoisson(alpha=1, beta=100) for 1 event per 100",
            command="a prior, such as --alpha 1 --beta 100 for 1 event per 100",
        )

    def shortage(self) -> tuple[Array, str]:
        return np.asarray(self.parameter("beta") + self.exposure == 0), "some exposure"

    @cached_property
    def prior_description(self) -> str:
        gamma = f"Gamma({numbers(self.parameter('alpha'))}, {numbers(self.parameter('beta'))})"
        return f"Jeffreys' prior, {gamma}" if self.model == type(self.model)() else gamma

    def quantity(self, variable: str) -> Quantity:
        return Quantity("rate", unit=self.rate_unit)

    def metric(self) -> Metric | None:
        metric = super().metric()
        return None if metric is None else replace(metric, rows=self.statistics.total("rows"))

    def cautions(self) -> list[str]:
        return super().cautions() + _overdispersion(self.statistics)

    def goodness_of_fit(self) -> str | None:
        return _spread_of_rows(self.statistics)

    def table_columns(self) -> Mapping[str, Array]:
        theta = self.posterior.marginals()["theta"]
        return {
            "events": self.events,
            "exposure": self.exposure,
            "mean": self.posterior.mean().values["theta"],
            "lower": theta.ppf(0.025),
            "upper": theta.isf(0.025),
        }


def _overdispersion(seen: Events) -> list[str]:
    """A caution, with how much wider the intervals should be."""
    cautions: list[str] = []
    for each in dispersions(seen):
        excessive = each.excessive()
        if not excessive.any():
            continue
        chosen = np.ones(len(each.squares), bool) if excessive[-1] else excessive[:-1]
        ratio = each.squares[chosen].sum() / each.expected[chosen].sum()
        place = "" if excessive[-1] else which(chosen, seen.groups)
        subject, model = ("waits", "a constant rate") if each.of_waits else ("counts", "a Poisson")
        fact = f"The {subject}{place} vary {plain(ratio, 2)} times as much as {model} allows"
        text = (
            f"{fact} (overdispersion), so the intervals are too narrow: they should be about "
            f"{plain(np.sqrt(ratio), 2)} times as wide, and the probabilities less sure. For "
            "intervals that allow for it, use fit.fallback(), as a report does."
        )
        mended = (
            f"The {subject}{place} vary {plain(ratio, 2)} times as much as chance alone would make "
            "them (overdispersion). This answer has wider intervals, which allow for that."
        )
        cautions.append(Caution(text, Gravity.WRONG, mended=mended))
    return cautions


def _spread_of_rows(seen: Events) -> str | None:
    """One line on the fit, whether it is good or not."""
    if not (found := dispersions(seen)):
        return None
    worst = max(found, key=lambda each: each.ratio)
    if any(each.excessive().any() for each in found):
        return "A constant rate does not fit: the rows vary more than it allows."
    spread = f"The rows vary {plain(worst.ratio, 2)} times as much as a constant rate implies"
    if (1 - worst.ratio) * worst.expected.sum() > 3 * np.sqrt(worst.variance.sum()):
        return f"{spread}. Events come more regularly, so the intervals err on the wide side."
    return f"{spread}, which gives no reason to widen the intervals."
