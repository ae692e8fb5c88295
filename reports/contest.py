"""The answer about several groups: which is best, by how much, and any decision."""

from functools import partial

import numpy as np

from conjugacy.core.arrays import Array
from conjugacy.core.results import Result
from conjugacy.core.wording import joined, number, percent, rounded_percent
from conjugacy.inference.decisions.choice import CLEARLY_BEST, Choice, Ranking
from conjugacy.inference.decisions.narration import Narrator
from conjugacy.inference.decisions.ranking import MOST_GROUPS, rank_groups
from conjugacy.inference.decisions.recommendation import (
    Recommendation,
    default_tolerance,
    ranking_of,
    recommend,
)
from conjugacy.inference.decisions.sensitivity import prior_sensitivity
from conjugacy.inference.experiments.split import check_split
from conjugacy.models.base import ExactFit
from conjugacy.models.metrics.metric import Metric
from conjugacy.reports import wording
from conjugacy.reports.answer import Answer, Plot, Question
from conjugacy.reports.description import NO_CAUSE, description
from conjugacy.reports.sensitivity import add_sensitivity
from conjugacy.reports.standings import LISTED, Standings

_MOST_ARMS, _NEARLY_EQUAL = 5, 1.15
_STILL_LIKELY = 0.9


def contest(fit: ExactFit | None, metric: Metric, question: Question) -> Answer:
    """The ranking, the leader against its nearest rival or the control, and the finding.

    Only a tolerance asks for a decision. With no `fit`, the metric is one of draws.
    """
    groups = Standings(metric, {} if fit is None else fit.columns, question)
    source, better, prob = fit or metric, question.better, question.prob
    caption = wording.forest_caption(prob)
    answer = Answer(f"Which {groups.kind} has the {groups.extreme} {groups.what}?", [])
    answer.plots.append(Plot.of(caption, "intervals", source, prob, most=LISTED, better=better))
    answer.table = groups.whole_table
    if len(metric.labels) > MOST_GROUPS:
        return _unranked(answer, groups)
    advice = _advice(metric, question)
    if advice is None:
        figures, tolerance = rank_groups(metric, better), None
        ranking = ranking_of(figures, metric, better)
    else:
        figures, tolerance, ranking = advice.ranking, advice.tolerance, advice.outcome.ranking
    first = int(ranking.order[0])
    answer.table = partial(groups.whole_table, figures)
    limit = None if advice is None else question.tolerance
    answer.decision.append(groups.ranking(ranking.lacking, figures, limit))
    second = _add_control(answer, groups, ranking.order)
    pair, sides = groups.contrast(first, second), (groups.labels[first], groups.labels[second])
    answer.results |= {"ranking": figures, "contrast": pair.assign(first=sides[0], second=sides[1])}
    if advice is not None and question.tolerance is None:
        answer.answer = [*description(groups, ranking, pair, second), NO_CAUSE]
    else:
        answer.answer = [_headline(groups, advice, ranking, second)]
        answer.answer += (
            [] if ranking.lacking[second] else [_difference(groups, pair, first, second)]
        )
    if not ranking.lacking[second]:
        caption = f"How far {groups.name(first)} is from {groups.name(second)}."
        answer.plots.append(Plot.of(caption, "lift", source, *sides, prob))
    if advice is not None:
        _add_advice(answer, groups, advice)
        is_trial = question.tolerance is not None or question.control is not None
        answer.cautions += _uneven_split(metric) if is_trial and not question.option else []
    if fit is not None and fit.reference_fits():
        sensitivity = prior_sensitivity(fit, tolerance, better).isel({metric.dim: [first]})
        shown = ["mean", "p_best", "expected_loss"]
        is_moot = question.tolerance is None and not _sureness_changes(sensitivity)
        add_sensitivity(answer, sensitivity, shown, is_moot or bool(ranking.lacking.any()))
    return answer


def _sureness_changes(sensitivity: Result) -> bool:
    """Whether a leader that is clear under one prior is materially less so under another."""
    odds = sensitivity["p_best"].to_numpy()
    return bool(odds.max() >= CLEARLY_BEST and odds.min() < _STILL_LIKELY)


def _advice(metric: Metric, question: Question) -> Recommendation | None:
    if not metric.is_choice:
        return None
    given, better = question.tolerance, question.better
    return recommend(metric, default_tolerance(metric, better) if given is None else given, better)


def _add_control(answer: Answer, groups: Standings, order: Array) -> int:
    """Set each group against any control. Returns the group that the leader is compared with."""
    if groups.question.control is None:
        return int(order[1])
    control = groups.metric.position(groups.question.control, groups.kind)
    panel, pairs = groups.against(control, order)
    answer.decision.append(panel)
    answer.results |= {"control": groups.labels[control], "against_control": pairs}
    return int(order[1]) if control == order[0] else control


def _headline(
    groups: Standings, advice: Recommendation | None, ranking: Ranking, second: int
) -> str:
    first = int(ranking.order[0])
    values, odds = groups.value(first), ranking.p_best[first]
    if not ranking.lacking[second]:
        values += f", against {groups.value(second, False)} for {groups.name(second)}"
    if advice is not None:
        narrator = Narrator(
            advice.outcome, groups.metric, groups.kind, bool(groups.question.option)
        )
        return f"{narrator.headline(groups.what, values)}."
    finding = f"{groups.name(first)} has the {groups.extreme} {groups.what}: about {values}."
    if groups.question.option:
        return finding
    return (
        f"{'' if odds >= CLEARLY_BEST else 'It is too close to call. '}{finding} The chance that "
        f"it is really the {groups.extreme} is {groups.chance(odds)}."
    )


def _difference(groups: Standings, pair: Result, first: int, second: int) -> str:
    quantity, both = groups.metric.quantity, groups.metric.pair(first, second)
    low, high = pair["difference_interval"].to_numpy()
    digits = wording.digits_for(low, high, 2)
    middle = wording.gap(quantity, both.difference_bound(0.5, False), digits, signed=True)
    text = (
        f"It is {'above' if groups.question.sign > 0 else 'below'} {groups.name(second)} with "
        f"probability {groups.chance_better(pair)}. The difference is about "
        + f"{middle} {wording.gap_unit(quantity)}".rstrip()
        + f" ({wording.level(groups.question.prob)} interval "
        f"{wording.gap_span(quantity, low, high)})"
    )
    if both.has_lift and abs(lift := both.lift_bound(0.5, False)) < 100:
        text += f", or {rounded_percent(lift, 2, signed=True)} in relative terms"
    return text + "."


def _add_advice(answer: Answer, groups: Standings, advice: Recommendation) -> None:
    ranking = advice.outcome.ranking
    doubtful = ranking.lacking & ~ranking.is_out
    # A group with no data makes every risk large, and that is then the one thing to say.
    is_blocked = doubtful.any() and advice.choice is None
    if not (is_blocked or groups.question.tolerance is None or groups.question.option):
        answer.answer.append(_risk(groups, advice.outcome))
    if aside := np.flatnonzero(ranking.is_out).tolist():
        answer.set_aside += map(groups.name, aside)
        answer.cautions.append(_of_groups_aside(groups, ranking.is_out))
    if doubtful.any():
        each = groups.with_sizes(doubtful)
        answer.cautions.append(
            f"There are too few data to judge {each}: an estimate there rests on the prior."
            + " Collect more, or leave that out to judge the rest."
        )
    answer.results["recommendation"] = {
        name: getattr(advice, name)
        for name in ("choice", "leader", "tolerance", "decision", "equals", "lacking")
    }


def _of_groups_aside(groups: Standings, aside: Array) -> str:
    top = int(groups.order[0])
    lead = (
        f" On those few, {groups.name(top)} has the {groups.extreme} estimate, {groups.value(top)}."
    )
    return (
        f"Set aside, with too few data to be judged: {groups.with_sizes(aside)}."
        f"{lead if aside[top] else ''} Collect more or, if a label is mistyped, correct it."
    )


def _risk(groups: Standings, outcome: Choice) -> str:
    metric, question, tolerance = groups.metric, groups.question, outcome.tolerance
    odds = groups.chance(outcome.ranking.p_best[outcome.first])
    count = (~outcome.ranking.is_out).sum()
    place = f"It is the {groups.extreme} of {count:,} with probability {odds}. "
    relative = metric.mean_log is not None
    limit = percent(tolerance) if relative else metric.quantity.difference(tolerance, 10)
    risk = Narrator(outcome, metric, groups.kind).risk(limit)
    return f"{place if count > 2 else ''}Taking {question.better} as better, {risk}"


def _uneven_split(metric: Metric) -> list[str]:
    """A few groups of nearly one size were probably meant to be equal."""
    sizes = metric.sizes
    if sizes is None or not metric.count_units or len(sizes) > _MOST_ARMS:
        return []
    if not 0 < sizes.max() < _NEARLY_EQUAL * sizes.min():
        return []
    if not check_split(metric.labels, np.round(sizes), None).is_suspect:
        return []
    return [
        f"The groups have {joined(map(number, sizes), _MOST_ARMS)} {metric.size_noun}s. If "
        "they were meant to be equal, chance hardly explains that: check how they were assigned."
    ]


def _unranked(answer: Answer, groups: Standings) -> Answer:
    order = groups.order
    answer.answer.append(
        f"The {groups.extreme} estimate is {groups.value(order[0])}, for {groups.name(order[0])}."
    )
    answer.cautions.append(
        f"There are {len(order):,} to compare, and chances of being best are worked out for up to "
        f"{MOST_GROUPS:,}. Among so many, the first may lead by luck: read its interval."
    )
    answer.decision.append(groups.ranking(np.zeros(len(order), dtype=bool), None, None))
    if (control := groups.question.control) is not None:
        at = groups.metric.position(control, groups.kind)
        answer.decision.append(groups.against(at, order)[0])
    return answer
