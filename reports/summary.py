"""What any fit says. It is asked what it can do, and never which family it is."""

from collections.abc import Mapping

from conjugacy.core.audience import worded
from conjugacy.core.wording import counted, named
from conjugacy.inference.decisions.narration import leaving_out
from conjugacy.models.base import ExactFit, Fitted
from conjugacy.models.classification.classifier import Classifier
from conjugacy.models.metrics.metric import Metric
from conjugacy.reports.answer import Answer, Plot, Question
from conjugacy.reports.contest import contest
from conjugacy.reports.families import classifier
from conjugacy.reports.overview import overview_of_fit
from conjugacy.reports.single import single_value
from conjugacy.reports.wording import RESERVATION

_NEGLIGIBLE_LOSS = 0.01
_CAPTIONS = {
    "coefficients": "Each is for the step beside its name. A line across 0 could go either way.",
    "crosstab": "How each group's answers are shared out.",
    "shrinkage": "The fewer data a group has, the further it is drawn towards the others.",
    "simplex": "Each point is one way to split 100%.",
}


def summarise(fit: Fitted, question: Question) -> Answer:
    """The answer to the question that this fit is made for."""
    if isinstance(fit, Classifier):
        answer = classifier.answer(fit, question)
    elif question.loss is not None:
        raise ValueError("A loss matrix is for a classifier. For groups, give a tolerance.")
    else:
        answer = _of_parameters(fit, question)
        answer.set_aside += [
            named(label, fit.columns.get("by", "group")) for label in fit.set_aside
        ]
        if answer.set_aside:
            answer.answer[0] += f" {leaving_out(answer.set_aside)}"
        if fit.cautions():
            answer.answer[0] += f" {RESERVATION}"
    answer.question = question.title or answer.question
    answer.cautions = list(dict.fromkeys([*fit.cautions(), *answer.cautions]))
    answer.model_fit = answer.model_fit or fit.goodness_of_fit()
    if fit.dropped:
        answer.data.append(f"Left out for missing values: {counted(fit.dropped, 'row')}.")
    return answer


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
    answer.decision += fit.tables(question.prob)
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
        return answer
    if has_findings and own:
        return Answer(_open_question(fit.columns), [], plots=own)
    answer = overview_of_fit(fit, question.prob)
    answer.answer = [] if has_findings else answer.answer
    answer.plots[:0] = own
    return answer


def _lost_rows(dropped: int, metric: Metric | None) -> list[str]:
    """A few rows lost among very many are only noted with the data."""
    size = 0 if metric is None or metric.sizes is None else metric.sizes.max()
    if dropped <= _NEGLIGIBLE_LOSS * size:
        return []
    lost = f"The answer leaves out {counted(dropped, 'row')} with a missing value."
    # A command's reader of tables cautions of them itself, and names the first.
    return list(filter(None, [worded(python=lost, command="")]))


def _own_plot(name: str, fit: Fitted, question: Question) -> Plot:
    options = {"prob": question.prob} if name in ("coefficients", "intervals") else {}
    return Plot.of(_CAPTIONS.get(name, ""), name, fit, **options)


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
