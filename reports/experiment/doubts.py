"""What an experiment's table says of itself: cautions, and notes on how it was read."""

import numpy as np

from conjugacy.core.caution import Caution, Gravity, as_caution
from conjugacy.core.wording import counted, joined, listed, named, number, plain, quoted
from conjugacy.inference.experiments.adjustment import Adjustment
from conjugacy.inference.experiments.analysis import Analysis
from conjugacy.inference.experiments.assignments import Crossing
from conjugacy.inference.experiments.design import is_relative
from conjugacy.inference.experiments.measures import Measure
from conjugacy.inference.experiments.split import gaps_differ
from conjugacy.models.cautions import of_sentinels
from conjugacy.reports.answer import Answer
from conjugacy.reports.experiment.words import FEW_UNITS, Words

# A metric that lacks this share of its values may not speak for all units.
_MANY_GAPS = 0.02


def add_doubts(answer: Answer, words: Words) -> None:
    """Of the units, then of each metric, and then of what was left out."""
    analysis, by = words.analysis, words.analysis.design.by
    answer.cautions += words.repeats
    answer.cautions += [_crossed(name, found) for name, found in analysis.crossings.items()]
    for measure in analysis.measures:
        _add_of_metric(answer, measure, words)
    answer.cautions += _arms_left_out(analysis)
    answer.cautions += [_unjudged(analysis, name) for name in analysis.unjudged]
    if unassigned := analysis.tally.units.dropped:
        answer.cautions.append(_left_out(unassigned, by, analysis))
    if (grouping := analysis.tally.grouping) is not None and grouping.anonymous.any():
        lost = _left_out(int(grouping.anonymous.sum()), str(analysis.design.unit), analysis)
        uneven = words.lost_unevenly(grouping.anonymous, grouping.rows)
        answer.cautions.append(Caution(f"{lost} {uneven}", Gravity.WRONG) if uneven else lost)


def _left_out(rows: int, column: str, analysis: Analysis) -> Caution:
    grouping = analysis.tally.grouping
    kept = analysis.units.sum() if grouping is None else grouping.rows.sum()
    text = f"Left out {counted(rows, 'row')} with no {column}. Fill that in, if it is known."
    return Caution(text, Gravity.DOUBT if rows > _MANY_GAPS * kept else Gravity.SLIGHT)


def _crossed(column: str, found: Crossing) -> str:
    about = "" if found.exact else "about "
    verb = "occurs" if found.count == 1 else "occur"
    fact = (
        f"Of {about}{number(found.total)} values of {column}, {about}{number(found.count)} {verb} "
        f"in more than one arm: {listed(found.examples, 3)}."
    )
    advice = (
        "A unit that was in several arms blurs their difference, and its rows are not independent. "
        "Leave such units out, and check how they were assigned."
    )
    if found.count > found.total / 2:
        advice = (
            "So it seems that something smaller was assigned, such as the row. Check that this was "
            "meant: if each unit was to keep to one arm, the comparison is spoilt."
        )
    is_many = found.count > FEW_UNITS * found.total
    return Caution(f"{fact} {advice}", Gravity.WRONG if is_many else Gravity.DOUBT)


def _arms_left_out(analysis: Analysis) -> list[str]:
    by, units, found = analysis.design.by, analysis.units, []
    if len(strays := analysis.strays):
        each = joined(f"{named(arm, by)} ({counted(units.loc[arm], 'row')})" for arm in strays)
        found.append(
            f"Set aside, with too few rows to be an arm: {each}. If a label is mistyped, correct "
            "it. If it is an arm, name it in the split."
        )
    return found + [
        f"Set aside, with no values of {name}: {joined(named(arm, by) for arm in arms)}. If a "
        "blank means 0, fill it in."
        for name, arms in analysis.valueless.items()
        if len(arms) and name in analysis.comparable
    ]


def _unjudged(analysis: Analysis, name: str) -> str:
    if name not in analysis.comparable:
        arms = joined(named(arm, analysis.design.by) for arm in analysis.valueless[name])
        return (
            f"{name} has no values for {arms}, so harm to it could not be checked. If a blank "
            "means 0, fill it in."
        )
    return (
        f"{name} is the same in every row, so this guard saw no harm. With no spread, it gives no "
        "interval. Check that it was recorded."
    )


def _add_of_metric(answer: Answer, measure: Measure, words: Words) -> None:
    analysis, name = words.analysis, measure.name
    answer.cautions += [as_caution(caution).about(name) for caution in measure.fit.cautions()]
    _add_cap(answer, name, analysis)
    if measure.borrows_spread:
        answer.cautions.append(
            f"{name} never varies within some arm, so each arm has a prior that is worth one "
            "typical row of all. The interval of such an arm rests on that: check that it was "
            "recorded."
        )
    if measure.adjustment is not None:
        _add_adjustment(answer, measure, measure.adjustment, words)
    _add_gaps(answer, measure, words)
    _add_baseline(answer, measure, words)
    if odd := analysis.tally.metrics[name].likely_codes():
        answer.cautions.append(
            f"{name} holds only 0 and 1 but for {counted(odd, 'unit')}, so it is "
            "read as a mean. If those values are codes for no answer, make them blank."
        )


def _add_cap(answer: Answer, name: str, analysis: Analysis) -> None:
    """It changes what the answer is about, so it stands beside the answer."""
    if (limit := analysis.tally.limits.get(name)) is None:
        return
    cap = analysis.design.cap_of(name) or ""
    source = f", its {cap} quantile in all arms together" if is_relative(cap) else ""
    touched = counted(analysis.tally.capped[name], "row")
    answer.answer.append(f"{name} is capped at {plain(limit, 6)}{source}, which lowers {touched}.")


def _add_baseline(answer: Answer, measure: Measure, words: Words) -> None:
    """Says so where a percentage is not one of the control's value."""
    is_primary = measure is words.analysis.measures[0]
    amount = words.analysis.design.tolerance if is_primary else measure.allowed_harm
    what = "tolerance" if is_primary else "margin"
    if measure.saw_no_harm.all() and not is_primary:
        answer.cautions.append(
            f"{measure.name} is 0 in every row, so this guard saw no harm. To rule out harm of a "
            "stated size, give its margin as a number."
        )
    elif is_relative(amount) and measure.baseline != abs(measure.values[0]):
        source = "the largest value of any arm" if measure.raw.signed_sd is None else "a unit's sd"
        answer.cautions.append(
            f"The control's {measure.name} is at or near 0, so the {what} is {amount} of {source}, "
            f"{measure.metric.quantity.value(measure.baseline, 3)}. Better give it as a number."
        )


def _add_adjustment(answer: Answer, measure: Measure, adjustment: Adjustment, words: Words) -> None:
    before = words.analysis.design.before_of(measure.name)
    ends = adjustment.pooled.extremes.values()
    answer.cautions += of_sentinels({f"column {quoted(before)}": each for each in ends})
    if adjustment.obstacle or adjustment.is_imbalanced:
        answer.cautions.append(_doubt_of_adjustment(measure, adjustment, words))
    if adjustment.obstacle:
        return
    narrower = 1 - np.linalg.norm(measure.metric.spreads) / np.linalg.norm(measure.raw.spreads)
    gain = f"narrows its intervals by {narrower:.0%}" if narrower >= 0.005 else "gains nothing"
    answer.data.append(f"{measure.name} is adjusted for {before}, which {gain}.")
    if blank := adjustment.blank.sum():
        answer.data.append(f"{before} is unknown for {counted(blank, 'unit')}, which still count.")


def _doubt_of_adjustment(measure: Measure, adjustment: Adjustment, words: Words) -> str:
    name, before = measure.name, words.analysis.design.before_of(measure.name)
    if adjustment.obstacle == "blanks":
        shares = adjustment.blank / (adjustment.known + adjustment.blank)
        return (
            f"{before} is blank for {words.shares_by_arm(shares)}. Blanks that "
            f"differ between the arms could bias an adjustment, so {name} is not adjusted. "
            "Fill them in to narrow its intervals."
        )
    if adjustment.obstacle == "no slope":
        return (
            f"{name} cannot be adjusted for {before}, which in some arm is constant or has too few "
            "values, so it is not adjusted. Choose another column."
        )
    if adjustment.obstacle == "outliers":
        ends = plain(adjustment.pooled["lowest"][0, 0]), plain(adjustment.pooled["highest"][0, 0])
        return (
            f"{before} runs from {ends[0]} to {ends[1]}, and a few of its values would move {name} "
            "by more than chance can have, so it is not adjusted. Check the farthest values."
        )
    means, raw = (
        joined(f"{plain(value)} for {words.arm(i)}" for i, value in enumerate(values))
        for values in (adjustment.means, measure.raw.centres)
    )
    outcome = "is not adjusted" if adjustment.obstacle else f"is adjusted all the same, from {raw}"
    return (
        f"{before} averages {means}, which chance hardly explains. Either it was not recorded "
        f"alike in the arms before they began, or they were not assigned at random. {name} "
        f"{outcome}. Find the cause before you act."
    )


def _add_gaps(answer: Answer, measure: Measure, words: Words) -> None:
    """What is missing: a caution if that could change the answer, and else a note."""
    assert measure.metric.sizes is not None
    units = words.analysis.units.loc[words.analysis.arms].to_numpy()
    gaps, known = units - measure.metric.sizes, measure.metric.sizes
    grouping, name = words.analysis.tally.grouping, measure.name
    if grouping is not None and (blank := grouping.blank[name]).sum() > gaps.sum():
        advice = words.lost_unevenly(blank, grouping.rows - blank)
        is_many = advice or blank.sum() > _MANY_GAPS * grouping.rows.sum()
        (answer.cautions if is_many else answer.data).append(
            f"{name} leaves out {counted(blank.sum(), 'row')} with no value. "
            f"{advice or 'If a blank means 0, fill it in.'}"
        )
    if not gaps.any():
        return
    uneven = gaps_differ(gaps, known)
    advice = "That differs between the arms, and may bias it: find out why." if uneven else ""
    (answer.cautions if uneven or gaps.sum() > _MANY_GAPS * units.sum() else answer.data).append(
        f"{measure.name} leaves out {counted(gaps.sum(), 'unit')} with no value "
        f"({words.shares_by_arm(1 - known / units)}). {advice or 'If a blank means 0, fill it in.'}"
    )
