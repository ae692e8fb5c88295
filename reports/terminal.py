"""An answer for the terminal, and the same for programs."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from conjugacy.core.display import Panel
from conjugacy.core.errors import UndefinedError
from conjugacy.core.wording import counted
from conjugacy.inference.verdict.comparison import Comparison
from conjugacy.models.base import ExactFit, Fitted
from conjugacy.reports.answer import Answer, Question
from conjugacy.reports.checks import computation_check
from conjugacy.reports.estimates import estimates_panel, estimates_table
from conjugacy.reports.wording import without_exponents

_ESTIMATES = 12


def answer_panels(
    answer: Answer,
    checks: Sequence[Comparison] = (),
    *,
    title: str | None = None,
    details: bool = False,
    technical: Sequence[Panel] = (),
) -> list[Panel]:
    """The finding, its cautions and its tables. With `details`, the statistician's part too.

    A check of the computation that did not pass comes before all else.
    """
    check, hidden = computation_check(checks), [] if details else answer.more_cautions
    cautions = [*answer.first_cautions, *(answer.more_cautions if details else [])]
    lead = [f"Check this first: {answer.alarm}"] if answer.alarm else []
    lead += [*answer.answer, *(f"Caution: {caution}" for caution in cautions)]
    if hidden:
        more = counted(len(hidden), "lesser caution is", "lesser cautions are")
        lead.append(f"{more} shown with --details.")
    lead += [check.line] if check.verdict == "pass" else []
    panels = [Panel(title or "", lead=lead), *map(_written_out, answer.decision)]
    notes = list(dict.fromkeys(answer.data))
    notes += [f"Fit to the data: {answer.model_fit}"] if answer.model_fit else []
    panels += [Panel("The data", lead=notes)] if notes else []
    panels += map(_written_out, technical if details else [])
    verdict = Panel(check.headline, lead=check.lines)
    if check.is_alarm:
        return [verdict, *panels]
    return [*panels, verdict] if checks and details else panels


def terminal_panels(
    fit: Fitted,
    question: Question,
    answer: Answer,
    comparison: Comparison | None = None,
    *,
    details: bool = False,
) -> list[Panel]:
    """`answer_panels` of a fit, whose estimates are part of the `details`."""
    heading, technical = Panel("For the statistician"), list(answer.technical)
    if details and isinstance(fit, ExactFit):
        heading = replace(heading, lead=[f"Prior: {fit.prior_description}"])
        technical.insert(0, _estimates(fit, question))
    checks, more = [] if comparison is None else [comparison], [heading, *technical]
    return answer_panels(
        answer, checks, title=question.title, details=details, technical=more if technical else []
    )


def json_facts(
    fit: Fitted, answer: Answer, data_notes: Sequence[str] = (), prob: float = 0.95
) -> dict[str, Any]:
    """The answer as data. What does not exist, such as an improper prior's evidence, is None."""
    facts: dict[str, Any] = {
        "question": answer.question,
        "answer": answer.answer,
        "cautions": answer.every_caution,
        "model_fit": answer.model_fit,
        "data": next(iter(fit.as_panel().tables), []),
        "rows_left_out": fit.dropped,
        "notes": list(data_notes),
    }
    if isinstance(fit, ExactFit):
        estimates = estimates_table(fit, prob)
        facts["notes"] += estimates_panel(fit, estimates, len(estimates)).notes
        try:
            log_evidence = fit.log_evidence
        except UndefinedError as error:
            log_evidence = None
            facts["notes"].append(str(error))
        facts |= {
            "prior": fit.prior_description,
            "estimates": estimates,
            "log_evidence": log_evidence,
            "prior_is_tuned": fit.prior_is_tuned,
        }
    return facts | answer.results


def _estimates(fit: ExactFit, question: Question) -> Panel:
    """The terminal does not show the model, so its variables' names would mean nothing."""
    table = estimates_table(fit, question.prob)
    panel = estimates_panel(fit, table, _ESTIMATES, question.sign, question.prob)
    (shown,) = panel.tables
    return replace(panel, tables=[shown.assign(parameter=[p.words(fit) for p in shown.index])])


def _written_out(panel: Panel) -> Panel:
    return replace(panel, tables=[without_exponents(table) for table in panel.tables])
