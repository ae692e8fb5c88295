"""An experiment as the terminal, the JSON and the page receive it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from conjugacy.core.display import Panel
from conjugacy.core.progress import progress as show_progress
from conjugacy.core.types import FilePath
from conjugacy.core.wording import chance, counted, joined, number
from conjugacy.inference.decisions.choice import CLEARED, FAILED
from conjugacy.inference.experiments.analysis import EVEN, Analysis
from conjugacy.inference.experiments.measures import Measure, kind_of
from conjugacy.inference.mcmc.sampling import sample
from conjugacy.inference.verdict.compare import compare
from conjugacy.inference.verdict.comparison import Comparison
from conjugacy.reports import wording
from conjugacy.reports.answer import Answer, Plot, Question
from conjugacy.reports.experiment.doubts import add_doubts
from conjugacy.reports.experiment.words import Words
from conjugacy.reports.page import Page, Section, write_page
from conjugacy.reports.statistician import sections_for

_SEGMENT_ROWS = 24


def experiment_answer(analysis: Analysis, title: str | None = None) -> Answer:
    """The check of the split, the decision, and the tables behind it."""
    words, design = Words(analysis), analysis.design
    lines = [
        f"{words.headline} {words.reservation}".strip(),
        " ".join([*words.next_step, words.evidence]),
        *words.guards,
    ]
    answer = Answer(title or words.question, list(filter(None, lines)))
    if any(each.is_grave for each in analysis.repeats.values()):
        answer.data.append("As an ID repeats, the arms' sizes in rows cannot show a faulty split.")
    elif analysis.split.is_suspect:
        answer.alarm = words.split
    else:
        answer.data.append(words.split)
    add_doubts(answer, words)
    answer.data.append(_kinds(analysis))
    if (fit_line := analysis.measures[0].fit.goodness_of_fit()) and not design.unit:
        answer.model_fit = f"{design.metrics[0]}: {fit_line}"
    answer.decision.append(_effects(analysis, words))
    if len(analysis.arms) > 2:
        answer.decision.append(_ranking(analysis, words))
    if design.segments:
        answer.decision += _segments(analysis, words)
        if analysis.segments["stands_out"].any():
            answer.cautions.append(words.segment_finding)
    caption = (
        f"A dot is the estimated change, and its line the {wording.level(design.prob)} interval."
        + (" A bar marks the most harm allowed." if len(analysis.measures) > 1 else "")
    )
    answer.plots.append(Plot.of(caption, "experiment.effects", analysis))
    answer.results, answer.table = _results(analysis), partial(_whole_table, analysis)
    return answer


def _kinds(analysis: Analysis) -> str:
    each = (
        f"{m.name} as a {m.kind}, where {'higher' if m.sign > 0 else 'lower'} is better"
        for m in analysis.measures
    )
    units, grouping = "Each row is taken to be one independent unit.", analysis.tally.grouping
    if grouping is not None:
        in_each = " in each arm" if grouping.crossing else ""
        units = (
            f"Rows with the same {analysis.design.unit} count as one unit{in_each}: "
            f"{counted(grouping.rows.sum(), 'row')} make {counted(analysis.units.sum(), 'unit')}."
        )
    return f"Read {'; '.join(each)}. {units}"


def _whole_table(analysis: Analysis) -> pd.DataFrame:
    """A row for each metric and arm, and below them those within each segment."""
    effects = analysis.effects
    single = [name for name, values in effects.items() if "ci_bound" not in values.dims]
    table = effects[single].to_dataframe(["metric", "arm"])
    for name, prefix in (("difference", ""), ("lift", "lift_")):
        ends = effects[f"{name}_interval"].to_numpy().reshape(-1, 2)
        for place, end in ((1, "lower"), (2, "upper")):
            table.insert(table.columns.get_loc(name) + place, prefix + end, ends[:, place - 1])
    whole = table.reset_index()
    return (
        pd.concat([whole, analysis.segments], ignore_index=True)
        if analysis.design.segments
        else whole
    )


def _effects(analysis: Analysis, words: Words) -> Panel:
    by = analysis.design.by
    rows = [
        {
            "metric": f"{words.metric_name(index)} ({measure.kind})",
            f"{by} ": str(analysis.arms[arm]),
            "value": words.value(index, arm),
            "control": words.value(index, 0),
            "difference": words.difference(index, arm),
            "lift": words.lift(index, arm),
            "better": chance(words.figure(index, arm, "p_better")),
            "no worse": "both 0" if measure.saw_no_harm[arm] else chance(measure.p_no_worse[arm]),
        }
        for index, measure in enumerate(analysis.measures)
        for arm in 1 + np.argsort(-measure.sign * measure.values[1:], kind="stable")
    ]
    margins = (f"{words.gap(i, m.margin)} for {m.name}" for i, m in enumerate(analysis.measures))
    notes = [
        f"Brackets hold {wording.level(analysis.design.prob)} intervals. 'Better' is the chance of "
        "beating the control, and 'no worse' that of falling short by less than the margin: "
        f"{joined(margins, 12)}."
    ]
    if len(analysis.measures) > 1:
        notes.append(
            "The first metric decides. The others are guards, each cleared once 'no worse' "
            f"reaches {wording.level(CLEARED)} and failed below {wording.level(FAILED)}."
        )
    table, subject = pd.DataFrame(rows), "Each arm"
    if len(analysis.arms) == 2:
        table, subject = table.drop(columns=f"{by} "), f"Each metric for {words.arm(1)}"
    return Panel(f"{subject} against the control, {words.arm(0)}", [table], notes)


def _ranking(analysis: Analysis, words: Words) -> Panel:
    outcome, ranking, primary = analysis.outcome, analysis.outcome.ranking, analysis.measures[0]
    states = np.where(outcome.failed, "failed", np.where(outcome.cleared, "cleared", "not yet"))
    rows = [
        {
            f"{analysis.design.by} ": str(analysis.arms[arm]),
            "value": words.value(0, arm),
            "chance of best": "" if ranking.is_out[arm] else chance(ranking.p_best[arm]),
        }
        | ({"guards": states[arm] if arm else "control"} if len(analysis.measures) > 1 else {})
        for arm in np.argsort(-primary.sign * primary.values, kind="stable")
    ]
    return Panel(f"The arms by {primary.name}, best first", [pd.DataFrame(rows)])


def _segments(analysis: Analysis, words: Words) -> list[Panel]:
    panels, of_name = [], {measure.name: measure for measure in analysis.measures}
    by_metric = analysis.segments.groupby(["column", "metric"], sort=False)
    for (column, name), table in by_metric:
        measure = of_name[name]
        ranked = table.sort_values("difference", ascending=measure.sign < 0, kind="stable")
        head, tail = wording.ends(np.arange(len(ranked)), _SEGMENT_ROWS)
        rows = [_segment_row(analysis, measure, ranked.iloc[i]) for i in (*head, *tail)]
        shown = wording.with_gap(rows, len(head), len(ranked) - len(rows))
        notes = [] if measure.regressions is None else ["Segments are not adjusted."]
        panels.append(Panel(f"{name} by {column}, best first", [shown], notes))
    return [Panel("Segments", lead=[words.segment_caution]), *panels]


def _segment_row(analysis: Analysis, measure: Measure, row: pd.Series) -> dict[str, str]:
    quantity, known = measure.metric.quantity, not np.isnan(row["difference"])
    figures = {
        "units": number(row["units"]),
        "value": wording.figure(quantity, row["value"]),
        "control": wording.figure(quantity, row["control_value"]),
        "difference": wording.gap_with_span(quantity, *row[["difference", "lower", "upper"]]),
        "better": chance(row["p_better"]) if known else "",
        "stands out": "yes" if row["stands_out"] else "",
    }
    if not known:
        figures = dict.fromkeys(figures, "") | {"difference": "too few data"}
    return {"segment": str(row["segment"]), f"{analysis.design.by} ": str(row["arm"])} | figures


def _results(analysis: Analysis) -> dict[str, object]:
    split, outcome, effects = analysis.split, analysis.outcome, analysis.effects
    design, adjusted = analysis.design, {m.name for m in analysis.measures if m.regressions}
    limits, capped = analysis.tally.limits, analysis.tally.capped
    metrics = {
        name: {
            "kind": kind_of(name, analysis.tally, design),
            "better": design.better_of(name),
            "adjusted_for": design.before_of(name) if name in adjusted else None,
            "units_left_out": analysis.tally.metrics[name].statistics["mean"].dropped,
            "arms": {
                arm: effects.isel(metric=index, arm=place)
                for place, arm in enumerate(analysis.arms[1:].tolist())
            },
        }
        | ({"cap": limits[name], "rows_capped": capped[name]} if name in limits else {})
        for index, name in enumerate(design.metrics)
    }
    return {
        "split": {
            "units": dict(zip(split.arms.tolist(), split.units.astype(int).tolist(), strict=True)),
            "intended": dict(zip(split.arms.tolist(), split.intended.tolist(), strict=True)),
            "p_value": split.p_value,
            "is_suspect": split.is_suspect,
        },
        "decision": analysis.decision,
        "choice": analysis.choice,
        "will_do": analysis.arms[outcome.acceptable].tolist(),
        "control": analysis.arms.tolist()[0],
        "tolerance": analysis.tolerance,
        "more_units": analysis.more_units,
        "more_units_even_chance": analysis.forecast.get(EVEN, 0.0),
        "metrics": metrics,
        "segments": analysis.segments,
    }


def checked(analysis: Analysis, seed: int | None, progress: bool = True) -> list[Comparison]:
    """The verdict on NUTS draws of each metric's PyMC model."""
    return [compare(sample(fit, seed, progress=progress), fit) for fit in analysis.fits.values()]


def write_experiment(
    analysis: Analysis,
    path: FilePath,
    answer: Answer,
    checks: Sequence[Comparison],
    seed: int | None,
    progress: bool = True,
) -> None:
    """The page, with each metric's model for the statistician."""
    sections: list[Section] = []
    with show_progress("Writing the report", progress):
        for index, measure in enumerate(analysis.measures):
            better, prob = analysis.design.better_of(measure.name), analysis.design.prob
            comparison = checks[index] if checks else None
            # The first metric's diagnostics stand for the rest, unless one of those did not pass.
            shown = comparison if index == 0 or not comparison else None
            own = sections_for(measure.fit, Question(better=better, prob=prob), shown, seed)
            lines = [
                replace(fit.as_panel(), title=f"{analysis.design.by} {arm}")
                for arm, fit in (measure.regressions or {}).items()
            ]
            own += [Section("The adjusting regressions", lines)] if lines else []
            sections += [replace(s, title=f"{measure.name}: {s.title}") for s in own]
        write_page(path, Page(answer, sections, checks, seed))
