"""What a reader is told of zeros and positive amounts."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from conjugacy.core.arrays import Array
from conjugacy.core.audience import worded
from conjugacy.core.caution import Caution, Gravity
from conjugacy.core.display import Panel
from conjugacy.core.wording import numbers, percent, plain, quoted
from conjugacy.models.beta_bernoulli.closed_form import BetaBernoulliFit
from conjugacy.models.delta_log_normal.diagnostics import log_bias, needs_plain_mean
from conjugacy.models.delta_log_normal.statistics import Amounts
from conjugacy.models.distributions.distribution import which
from conjugacy.models.grouped import GroupedFit, GroupedModel, ratio
from conjugacy.models.metrics.metric import Metric, MetricFields, Quantity
from conjugacy.models.normal_means.closed_form import NormalMeansFit
from conjugacy.models.normal_means.diagnostics import departs_from_normal

# Showing a fit of more groups than this does not wait for their quadrature.
_MOST_SHOWN = 30
_NO_MEAN = (
    "The mean amount has no posterior mean, because a log-normal's upper tail is too heavy. "
    "Use its median and its interval. Losses are on its logarithm, where 0.01 is about 1%."
)


class AmountPresentation[M: GroupedModel[Any]](GroupedFit[M, Amounts]):
    if TYPE_CHECKING:

        @property
        def share(self) -> BetaBernoulliFit: ...
        @property
        def logs(self) -> NormalMeansFit: ...
        @property
        def mean_log(self) -> Array: ...
        def metric(self) -> Metric: ...

    @property
    def proper_prior(self) -> str:
        return f"their logarithms {self.logs.proper_prior}"

    def shortage(self) -> tuple[Array, str]:
        return self.logs.shortage("positive amount")

    @property
    def prior_description(self) -> str:
        share = f"Beta({numbers(self.share.prior.alpha)}, {numbers(self.share.prior.beta)})"
        return f"{share} for the positive share; for the logarithms, {self.logs.prior_description}"

    def quantity(self, variable: str) -> Quantity:
        if variable == "theta":
            return Quantity("positive share", is_fraction=True)
        return Quantity(f"{self.logs.quantity(variable).noun} of the logarithms")

    def describe_mean_amount(self) -> MetricFields:
        fields, unit = self.share.describe_metric("theta"), self.columns.get("unit", "")
        fields["quantity"] = self.scaled(Quantity("mean amount", unit=unit, adjective="mean"))
        fields["variable"], fields["prior"] = "mean_amount", self.prior_description
        fields["mean"] = np.full(len(self.mean_log), np.nan)
        return fields

    def metric_notes(self) -> tuple[str, ...]:
        if not (heavy := np.isnan(self.mean_log)).any():
            return (_NO_MEAN,)
        return _NO_MEAN, (
            f"With so few positive amounts{which(heavy, self.groups)}, even the "
            "logarithm has no mean, so no expected loss is finite."
        )

    def cautions(self) -> list[str]:
        return super().cautions() + _misfit(self.statistics)

    def goodness_of_fit(self) -> str | None:
        return _shape_of_amounts(self.statistics)

    def tables(self, prob: float = 0.95) -> list[Panel]:
        seen = self.statistics
        columns = {
            "rows": seen.rows,
            "positive": [percent(share) for share in ratio(seen.logs.count, seen.rows)],
            "average if positive": ratio(seen["total"], seen.logs.count),
            "plain average": seen.average,
        }
        names = {} if self.groups is None else {self.columns.get("by", "group"): self.groups}
        table = pd.DataFrame(names | columns).iloc[np.argsort(-seen.average, kind="stable")]
        return [Panel("How often, and how much", [table])]

    def as_panel(self) -> Panel:
        seen = self.statistics
        columns = {"rows": seen.rows, "positive": seen.logs.count, "plain average": seen.average}
        title = "Zeros and positive amounts"
        if len(seen.rows) <= _MOST_SHOWN:
            low, median, high = self.metric().marginal.ppf(np.array([[0.025], [0.5], [0.975]]))
            columns |= {"median": median, "lower": low, "upper": high}
            title = "The mean amount: its posterior median, with 95% intervals"
        return self.panel_of(title, pd.DataFrame(self.posterior.coords | columns))


def _misfit(seen: Amounts) -> list[str]:
    """A caution that names the groups, with the figures of the worst."""
    bias, biased = log_bias(seen)
    if not biased.any():
        return []
    worst = int(np.argmax(np.where(biased, np.abs(bias), 0)))
    average, several = seen.average[worst], seen.groups is not None and biased.sum() > 1
    place = f" for {quoted(seen.groups[worst])}" if several and seen.groups is not None else ""
    with np.errstate(over="ignore"):
        fitted, gap = average * np.exp(bias[worst]), np.expm1(bias[worst])
    side = f"{percent(abs(gap), 2)} {'above' if gap > 0 else 'below'}"
    option = f"Use {worded(python='NormalMeans', command='the command means')}"
    text = (
        f"The amounts{which(biased, seen.groups)} are not log-normal enough for this model's mean "
        f"to be trusted: it implies {plain(fitted, 4)}{place}, which is {side} the plain average "
        f"of {plain(average, 4)}. More rows will not mend that bias. {option}, which needs no "
        "shape when rows are many."
    )
    mended = (
        f"The amounts{which(biased, seen.groups)} are not log-normal, so this answer is about the "
        "plain mean, which needs no shape."
    )
    return [
        Caution(text, Gravity.WRONG, option=f"{option}: these are not log-normal.", mended=mended)
    ]


def _shape_of_amounts(seen: Amounts) -> str | None:
    """One line on the fit, whether it is good or not."""
    if seen.logs.count.max() < 8:
        return None
    if needs_plain_mean(seen):
        return "A log-normal does not fit the positive amounts."
    if departs_from_normal(seen.logs).any():
        return "The positive amounts are not quite log-normal, but that hardly moves their mean."
    return "The positive amounts look log-normal, as far as their skew and their tails can tell."
