"""What to do about an A/B/n test: choose one, take either, or keep collecting."""

from dataclasses import dataclass

import numpy as np

from conjugacy.core.display import Displayed, Panel
from conjugacy.core.results import Result
from conjugacy.core.types import Label, Names
from conjugacy.inference.decisions.choice import (
    Choice,
    Decision,
    Ranking,
    choose,
    lacking_data,
    set_aside,
)
from conjugacy.inference.decisions.narration import Narrator
from conjugacy.inference.decisions.ranking import Better, Groups, contenders, ranked, sign_of
from conjugacy.inference.decisions.sampled import disagreement_of
from conjugacy.models.metrics.metric import Metric


@dataclass(frozen=True, eq=False, repr=False)
class Recommendation(Displayed):
    """`choice` is the group to choose, or None to keep collecting. `leader` is the best so far.

    `decision` is "choose", "either" or "keep collecting". For "either", `equals` are all the
    groups that will do, `choice` first. Groups that are `lacking` data are never chosen.
    """

    choice: Label
    leader: Label
    message: str
    ranking: Result
    decision: Decision
    equals: tuple[Label, ...]
    lacking: tuple[Label, ...]
    tolerance: float
    outcome: Choice

    def as_panel(self) -> Panel:
        panel = self.ranking.as_panel()
        return Panel(self.message, panel.tables, panel.notes)


def default_tolerance(fit: Groups, better: Better) -> float:
    """A hundredth of the leading value; for a rate, of its complement if that is smaller."""
    metric, sign = contenders(fit), sign_of(better)
    if metric.mean_log is not None:
        return 0.01
    values, supported = metric.centres, ~lacking_data(metric, sign)
    leading = metric.baseline(int(np.lexsort((sign * values, supported))[-1]))
    size = min(leading, 1 - leading) if metric.quantity.is_fraction else leading
    return float(f"{(size or np.abs(values).max() or 1) / 100:.2g}")


def require_tolerance(tolerance: object, metric: Metric) -> None:
    """Check the expected loss that a user accepts."""
    fraction = metric.quantity.is_fraction
    most = 1 if fraction else np.inf
    if isinstance(tolerance, int | float | np.number) and 0 < tolerance < most:
        return
    if fraction:
        wanted = "a rate between 0 and 1: for 0.1 percentage points, give 0.001"
    elif metric.mean_log is not None:
        wanted = "a positive relative loss: for 1%, give 0.01"
    else:
        wanted = f"a positive number, in the units of the {metric.quantity.noun}"
    raise ValueError(f"tolerance must be {wanted}. Got {tolerance!r}.")


def recommend(
    fit: Groups, tolerance: float, better: Better = "higher", *, var_names: Names | None = None
) -> Recommendation:
    """Choose the group of least expected loss if that loss is within `tolerance`, or else wait.

    `tolerance` is what you accept to give up on average, in the metric's units: for a rate, 0.001
    is 0.1 percentage points. Where others are as good, either will do. A group that leads only
    through the prior is never chosen, and one with hardly any rows is set aside. `fit` may also be
    draws, as for `rank_groups`.

    >>> import conjugacy as cj
    >>> fit = cj.BetaBernoulli().fit(successes={"A": 80, "B": 120}, trials=1500)
    >>> cj.recommend(fit, tolerance=0.001).choice
    'B'
    """
    metric = contenders(fit, var_names)
    require_tolerance(tolerance, metric)
    figures, labels = ranked(metric, better, ~set_aside(metric)), metric.labels.tolist()
    doubt = disagreement_of(metric)
    outcome = choose(ranking_of(figures, metric, better), tolerance, safety=0.0 if doubt else 1.0)
    errors = figures.get("expected_loss_mcse")
    error = None if errors is None else float(errors[outcome.first])
    return Recommendation(
        labels[outcome.first] if outcome.acceptable else None,
        labels[outcome.leader],
        f"Do not choose yet. {doubt}"
        if doubt
        else Narrator(outcome, metric, metric.dim).advice(error),
        figures,
        outcome.decision,
        tuple(labels[i] for i in outcome.acceptable) if outcome.decision == "either" else (),
        (*(labels[i] for i in np.flatnonzero(outcome.ranking.lacking)), *metric.aside),
        outcome.tolerance,
        outcome,
    )


def ranking_of(figures: Result, metric: Metric, better: Better) -> Ranking:
    """From the result of `rank_groups`."""
    p_best, losses = figures["p_best"].to_numpy(), figures["expected_loss"].to_numpy()
    return Ranking(p_best, losses, lacking_data(metric, sign_of(better)))
