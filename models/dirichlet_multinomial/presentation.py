"""What a cross-tab, or a weighted survey, says in plain words."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from conjugacy.core.arrays import Array
from conjugacy.core.audience import worded
from conjugacy.core.caution import Caution, Gravity
from conjugacy.core.counts import Labelled, read_pseudo_counts
from conjugacy.core.display import Panel
from conjugacy.core.results import Result, result
from conjugacy.core.types import Numbers
from conjugacy.core.wording import listed, number, percent, plain, quoted
from conjugacy.models.dirichlet_multinomial.likelihood import AnswerFit
from conjugacy.models.dirichlet_multinomial.several_choices import with_several_choices
from conjugacy.models.dirichlet_multinomial.statistics import Answers
from conjugacy.models.distributions.dirichlet import Dirichlet
from conjugacy.models.grouped import GroupedModel
from conjugacy.models.metrics.metric import Metric, Quantity

_MOST_COLUMNS = 8


def read_mean_and_strength(mean: Numbers, strength: float) -> tuple[Labelled, float]:
    """Check a prior that is given as shares and a number of rows."""
    shares = read_pseudo_counts(mean, "mean", "category")
    weight = read_pseudo_counts(strength, "strength", "category")
    if shares.labels is None or abs(shares.values.sum() - 1) > 1e-6 or weight.values.ndim:
        raise ValueError(
            "mean must give one share per category, summing to 1, and strength one number; "
            f"the shares sum to {shares.values.sum():g}."
        )
    return shares, float(weight.values)


class SharePresentation[M: GroupedModel[Any]](AnswerFit[M]):
    without_mle = "with no data all shares fit alike"
    metric_hint = (
        "Groups of shares are compared by one number each: pass fit.share(category), "
        "fit.top_share(2) or fit.mean_score()."
    )

    parts_choices = False
    _metric_of: Callable[[Any], Metric] | None = None

    if TYPE_CHECKING:

        @property
        def posterior(self) -> Dirichlet: ...
        @property
        def log_factor_of_groups(self) -> float: ...

    @property
    def plot_names(self) -> tuple[str, ...]:  # type: ignore[override]
        if self.groups is not None:
            return ("crosstab",)
        return ("simplex",) if len(self.categories) == 3 else ()

    def require_enough(self) -> None:
        if not len(self.categories):
            raise ValueError("There are no categories. Give data, or name them in the prior.")

    def groups_differ(self) -> Result:
        """The `bayes_factor` for each group having its own shares, against all having the same.

        It is Π_g B(alpha + n_g)/B(alpha) over B(alpha + Σ n_g)/B(alpha): both have the fit's prior.

        >>> import conjugacy as cj
        >>> fit = cj.DirichletMultinomial().fit(counts={"x": [30, 10], "y": [15, 25]})
        >>> round(float(fit.groups_differ()["bayes_factor"]), 1)
        81.8
        """
        if self.groups is None or len(self.groups) < 2:
            raise ValueError("This needs two or more groups, as from fit(labels, groups).")
        log_factor = self.log_factor_of_groups
        notes = [f"{_verdict(log_factor)}. {_odds(log_factor)}"]
        if abs(log_factor) > 700:
            notes.append(f"The factor is 10^{number(log_factor / np.log(10), 6)}: use its log.")
        with np.errstate(over="ignore"):
            values = {"bayes_factor": np.exp(log_factor), "log_bayes_factor": log_factor}
        return result(values, "Bayes factor for: the groups differ", self.prior_description, notes)

    def quantity(self, variable: str) -> Quantity:
        return Quantity("share", is_fraction=True)

    def cautions(self) -> list[str]:
        if self.parts_choices or not (lists := with_several_choices(self.categories)):
            return super().cautions()
        remedy = worded(python="use fit.each_choice()", command="add --each-choice")
        text = (
            "Several choices seem to stand together in one answer, "
            f"as in {listed(lists, 3)}. Each combination counts as a category of its own, so these "
            f"are not the shares of the choices. For those, {remedy}."
        )
        option = (
            "Do not quote that yet: cells hold several choices, and it counts each combination "
            f"apart. For each choice's own share, {remedy}."
        )
        return [*super().cautions(), Caution(text, Gravity.WRONG, option=option)]

    def goodness_of_fit(self) -> str:
        if self.weighted:
            return (
                f"With their weights, the {self.statistics['rows'].sum():,.0f} answers count as "
                f"{self.counts.sum():,.0f} (Kish's effective sample size). That allows for unequal "
                "weights, but not for clusters or strata."
            )
        return (
            "Counts alone cannot test the model, which takes every answer to be independent. "
            "Repeated or clustered answers would make the intervals too narrow."
        )

    def findings(self, prob: float = 0.95) -> list[str]:
        if self.groups is None or len(self.groups) < 2:
            return []
        if self._metric_of is not None:
            return [f"Over all categories: {_odds(self.log_factor_of_groups).lower()}"]
        return _of_groups(self.posterior, self.counts, self.log_factor_of_groups)

    def tables(self, prob: float = 0.95) -> list[Panel]:
        by = self.columns.get("by", "group")
        return [] if self.groups is None else [_cross_tab(self.posterior, self.statistics, by)]

    def as_panel(self) -> Panel:
        shares = self.posterior
        columns = {
            "effective count" if self.weighted else "count": self.counts,
            "posterior alpha": shares.alpha,
            "mean": shares.mean().values["theta"],
            "sd": np.sqrt(shares.variance().values["theta"]),
        }
        cells = pd.MultiIndex.from_product(shares.coords.values(), names=list(shares.coords))
        table = cells.to_frame(False).assign(**{k: values.ravel() for k, values in columns.items()})
        return self.panel_of("Dirichlet-multinomial fit", table)


def _verdict(log_factor: float) -> str:
    """What a Bayes factor for a difference says. From 3 it is a hint, and from 20 an answer."""
    if abs(log_factor) < np.log(3):
        return "The data cannot tell whether the groups differ"
    if log_factor < 0:
        return "There is no sign of large differences between the groups"
    return "The groups differ" if log_factor >= np.log(20) else "The groups may differ"


def _odds(log_factor: float) -> str:
    """The same Bayes factor as a sentence."""
    factor = np.exp(min(abs(log_factor), 20))
    times = "over a million" if factor > 1e6 else plain(float(f"{factor:.2g}"), 2)
    if log_factor > 0:
        rivals = "each group has its own shares as if all have the same"
    else:
        rivals = "all groups have the same shares as if each has its own, but small gaps may remain"
    return f"The data are {times} times as likely if {rivals}."


def _of_groups(shares: Dirichlet, counts: Array, log_factor: float) -> list[str]:
    """The verdict, with the category and the two groups that lie most surely apart, if any do."""
    assert shares.groups is not None
    mean, sd = shares.mean().values["theta"], np.sqrt(shares.variance().values["theta"])
    unknown = np.where(counts.any(axis=1, keepdims=True), 2 * sd, np.inf)
    least, most = mean - unknown, mean + unknown
    # Of two categories both gaps are equal, and the last is more often the "yes".
    gaps = np.round(least.max(axis=0) - most.min(axis=0), 12)
    if gaps[k := len(gaps) - 1 - int(gaps[::-1].argmax())] <= 0:
        return [f"{_verdict(log_factor)}.", _odds(log_factor)]
    high, low = int(least[:, k].argmax()), int(most[:, k].argmin())
    gap = (
        f"the share of {quoted(shares.categories[k])} is {percent(mean[high, k])} for "
        f"{quoted(shares.groups[high])}, against {percent(mean[low, k])} for "
        f"{quoted(shares.groups[low])}"
    )
    if log_factor >= np.log(3):
        return [f"{_verdict(log_factor)}: {gap}.", _odds(log_factor)]
    return [f"{_verdict(log_factor)} overall.", f"Still, {gap}.", _odds(log_factor)]


def _cross_tab(shares: Dirichlet, statistics: Answers, by: str) -> Panel:
    """Each group's posterior mean shares. Of many categories, the largest."""
    mean = shares.mean().values["theta"]
    shown = np.sort(np.argsort(-mean.sum(axis=0), kind="stable")[:_MOST_COLUMNS])
    columns = [(by, shares.groups), ("answers", statistics["rows"])]
    if statistics.is_weighted:
        columns.append(("effective", statistics.counts.sum(axis=1).round()))
    columns += [(str(shares.categories[k]), list(map(percent, mean[:, k]))) for k in shown]
    table = pd.concat([pd.Series(values, name=name) for name, values in columns], axis=1)
    cut = f"These are the {len(shown)} largest of {len(shares.categories):,} categories."
    notes = [cut] if len(shown) < len(shares.categories) else []
    return Panel("Estimated shares in each group", [table], notes)
