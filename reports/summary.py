"""What any fit says. It is asked what it can do, and never which family it is."""

from collections.abc import Mapping
from dataclasses import replace

from conjugacy.core.audience import worded
from conjugacy.core.caution import Caution, Gravity, as_caution
from conjugacy.core.wording import counted, named
from conjugacy.inference.decisions.narration import leaving_out
from conjugacy.inference.decisions.recommendation import default_tolerance
from conjugacy.models.base import ExactFit, Fitted, row_arguments
from conjugacy.models.classification.classifier import Classifier, Labeller
from conjugacy.models.metrics.metric import Metric
from conjugacy.reports.answer import Answer, Plot, Question
from conjugacy.reports.contest import contest
from conjugacy.reports.families import classifier
from conjugacy.reports.league import LeagueTable
from conjugacy.reports.overview import overview_of_fit
from conjugacy.reports.single import single_value
from conjugacy.reports.standings import Standings
from conjugacy.reports.wording import reservation

_NEGLIGIBLE_LOSS = 0.01
_CAPTIONS = {
    "choices": "An answer may name several choices.",
    "clusters": "Each row has the colour of its likeliest cluster. Contours hold 50% and 95% of a "
    "Normal component.",
    "coefficients": "Each is for the step beside its name. A line across 0 could go either way.",
    "crosstab": "How each group's answers are shared out.",
    "funnel": "Small groups stray further by chance. Those that are marked differ from the average "
    "even after allowing for that.",
    "shrinkage": "The fewer data a group has, the further it is drawn towards the others.",
    "simplex": "Each point is one way to split 100%.",
}


def summarise(fit: Fitted, question: Question) -> Answer:
    """The answer to the question that this fit is made for."""
    shown, cautions = _surviving(fit)
    question = replace(question, cautions=[*cautions, *question.cautions])
    if isinstance(fit, Classifier):
        answer = classifier.answer(fit, question)
    elif question.loss is not None:
        raise ValueError("A loss matrix is for a classifier. For groups, give a tolerance.")
    else:
        answer = _of_parameters(shown, _in_units_of(shown, fit, question))
        by = fit.columns.get("by", "group")
        answer.set_aside += [named(label, by) for label in fit.set_aside]
        ending = [leaving_out(answer.set_aside)] if answer.set_aside else []
        answer.answer[0] = " ".join(
            [answer.answer[0], *ending, reservation(question.cautions)]
        ).strip()
    answer.question = question.title or answer.question
    answer.cautions = list(dict.fromkeys([*question.cautions, *answer.cautions]))
    answer.model_fit = answer.model_fit or shown.goodness_of_fit()
    if shown is not fit:
        _add_fallback(answer, shown, fit, question)
    if fit.dropped:
        answer.data.append(f"Left out for missing values: {counted(fit.dropped, 'row')}.")
    return answer


def _surviving(fit: Fitted) -> tuple[Fitted, list[str]]:
    """The fit that the headline is from, and its cautions."""
    fallback = fit.fallback() if isinstance(fit, ExactFit) else None
    if not isinstance(fallback, Fitted):
        return fit, fit.cautions()
    both = map(as_caution, [*fit.cautions(), *fallback.cautions()])
    return fallback, [
        Caution(each.mended, Gravity.MENDED) if each.mended else each for each in both
    ]


def _in_units_of(shown: Fitted, fit: Fitted, question: Question) -> Question:
    """A tolerance on the logarithm is a share of the leading value, for a metric that has none."""
    if shown is fit or question.tolerance is None:
        return question
    assert isinstance(fit, ExactFit) and isinstance(shown, ExactFit)
    before, now = fit.metric(), shown.metric()
    if before is None or now is None or before.mean_log is None or len(now.labels) < 2:
        return question
    size = 100 * question.tolerance * default_tolerance(now, question.better)
    return replace(question, tolerance=float(f"{size:.10g}"))


def _add_fallback(answer: Answer, shown: Fitted, fit: Fitted, question: Question) -> None:
    if all(as_caution(each).gravity != Gravity.MENDED for each in answer.cautions):
        why = f"{fit.goodness_of_fit() or ''} So this answer is from a model that assumes less."
        answer.cautions.append(Caution(why.strip(), Gravity.MENDED))
    own = shown.as_panel()
    note = "The other figures for the statistician are those of the model that does not suit."
    title = f"The fit behind the answer. {own.title}"
    answer.technical.insert(0, replace(own, title=title, notes=[*own.notes, note]))
    answer.decision += [] if shown.tables(question.prob) else fit.tables(question.prob)
    answer.results["fallback"] = answer.table and answer.table()


def _of_parameters(fit: Fitted, question: Question) -> Answer:
    metric = fit.metric() if isinstance(fit, ExactFit) else None
    _check_question(question, 0 if metric is None else len(metric.labels))
    own = [_own_plot(name, fit, question) for name in fit.plot_names]
    findings = fit.findings(question.prob)
    if isinstance(fit, ExactFit):
        answer = _of_posterior(fit, metric, question, own, has_findings=bool(findings))
    else:
        answer = Answer(_open_question(fit.columns), [], plots=own)
    if question.threshold is None:
        answer.question = fit.question() or answer.question
    answer.cautions += _lost_rows(fit.dropped, metric)
    answer.answer += findings
    if (table := fit.whole_table(question.prob)) is not None:
        answer.table, answer.results["table"] = table.copy, table
    # Beside a league, the population's own numbers are for the statistician.
    tables = answer.technical if "league" in answer.results else answer.decision
    tables += fit.tables(question.prob)
    if isinstance(fit, Labeller):
        answer.data += fit.notes()
        answer.technical += fit.technical_tables()
        answer.results["features"] = fit.features.tolist()
    return answer


def _check_question(question: Question, values: int) -> None:
    if question.threshold is not None and values != 1:
        raise ValueError("A threshold is for a single rate or mean. For groups, give a tolerance.")
    if question.control is not None and values < 2:
        raise ValueError("A control is one of several groups to compare. This fit has no others.")


def _of_posterior(
    fit: ExactFit, metric: Metric | None, question: Question, own: list[Plot], *, has_findings: bool
) -> Answer:
    """About the metric, or else the parameters, unless the fit's own words and plots say it all."""
    if metric is not None and _is_asked_of(metric, fit, question):
        answer = (single_value if len(metric.labels) == 1 else contest)(fit, metric, question)
        answer.plots[1:1] = own
        if (league := fit.league()) is not None:
            _add_league(answer, fit, LeagueTable(Standings(metric, fit.columns, question), league))
        return answer
    if has_findings and own:
        return Answer(_open_question(fit.columns), [], plots=own)
    answer = overview_of_fit(fit, question.prob)
    answer.answer = [] if has_findings else answer.answer
    answer.plots[:0] = own
    return answer


def _add_league(answer: Answer, fit: ExactFit, league: LeagueTable) -> None:
    """It takes the place of a contest's table, and of its words unless those were asked for."""
    question, every_group = league.groups.question, answer.table
    assert every_group is not None
    if question.tolerance is None and question.control is None:
        answer.question, answer.answer = league.question, league.lines
    elif question.tolerance is None:
        answer.answer = [*answer.answer[:2], *league.lines]
    else:
        answer.answer += league.lines[:-1]
    answer.decision[0] = league.panel
    answer.results["league"] = table = league.whole(every_group())
    answer.table = table.copy
    answer.plots.insert(0, _own_plot("funnel", fit, question))


def _lost_rows(dropped: int, metric: Metric | None) -> list[str]:
    """A few rows lost among very many are only noted with the data."""
    size = 0 if metric is None or metric.sizes is None else metric.sizes.max()
    if dropped <= _NEGLIGIBLE_LOSS * size:
        return []
    lost = (
        f"The answer leaves out {counted(dropped, 'row')} with a missing value. Fill them in, or "
        "check that they are like the rest."
    )
    # A command's reader of tables cautions of them itself, and names the first.
    return list(filter(None, [worded(python=lost, command="")]))


def _own_plot(name: str, fit: Fitted, question: Question) -> Plot:
    options = (
        {"prob": question.prob}
        if name in ("choices", "coefficients", "funnel", "intervals")
        else {}
    )
    rows = row_arguments(question.rows)[:1] if name == "clusters" else ()
    path = "groups.choices" if name == "choices" else name
    return Plot.of(_CAPTIONS.get(name, ""), path, fit, *rows, **options)


def _open_question(columns: Mapping[str, str]) -> str:
    if "outcome" not in columns:
        return "What do the data say?"
    if "by" in columns:
        return f"How does {columns['outcome']} differ by {columns['by']}?"
    return f"What do the data say of {columns['outcome']}?"


def _is_asked_of(metric: Metric, fit: ExactFit, question: Question) -> bool:
    """In a model that names no quantity, the first variable need not be what it is about."""
    asked = (question.tolerance, question.threshold, question.control)
    if metric.quantity.noun != metric.variable or any(given is not None for given in asked):
        return True
    if metric.dim:
        return not metric.dim.startswith(f"{metric.variable}_dim_")
    return len(fit.posterior.variables) == 1
