"""The part of a report that lets a statistician check the rest."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from conjugacy.core.display import Panel, as_text
from conjugacy.core.errors import UndefinedError
from conjugacy.core.wording import number
from conjugacy.inference.verdict.comparison import Comparison
from conjugacy.models.base import ExactFit, Fit, Fitted
from conjugacy.reports.answer import Plot, Question
from conjugacy.reports.estimates import estimates_panel, estimates_table, losses_panel
from conjugacy.reports.page import Section
from conjugacy.reports.parameters import prominent
from conjugacy.reports.wording import ends, with_gap

if TYPE_CHECKING:
    import pymc as pm

_ROWS = 24


def sections_for(
    fit: Fitted, question: Question, comparison: Comparison | None, seed: int | None
) -> list[Section]:
    """The model and its prior, the estimates with their losses, and ArviZ's diagnostics."""
    overview = fit.as_panel()
    if not isinstance(fit, ExactFit):
        return [
            Section("The model", [overview]),
            *([_pymc_model(fit)] if isinstance(fit, Fit) else []),
        ]
    notes = [note for note in overview.notes if note != f"Prior: {fit.prior_description}"]
    tables = [_ranked(table, fit, question.sign) for table in overview.tables]
    sections = [
        Section("Prior and data", [Panel(overview.title, tables, notes, _prior(fit))]),
        _estimates(fit, question),
        _pymc_model(fit),
    ]
    return sections if comparison is None else [*sections, _diagnostics(comparison, question, seed)]


def sections_for_model(
    model: "pm.Model", question: Question, comparison: Comparison, seed: int | None
) -> list[Section]:
    """The same for a model with no closed form."""
    return [_printed(model), _diagnostics(comparison, question, seed)]


def _diagnostics(comparison: Comparison, question: Question, seed: int | None) -> Section:
    from conjugacy.reports.diagnostics import diagnostics

    return Section("MCMC diagnostics", *diagnostics(comparison, question.rows, seed))


def _ranked(table: pd.DataFrame, fit: ExactFit, sign: int) -> pd.DataFrame:
    """A table with a row for each entry of the first variable, best first and cut to its ends."""
    name, variable = next(iter(fit.space.variables.items()))
    labels = [list(fit.space.coords[dim]) for dim in variable.dims]
    if table.empty or labels != [list(table.iloc[:, 0])]:
        return table
    head, tail = ends(np.argsort(fit.prominence(sign)[name], kind="stable"), _ROWS)
    rows = as_text(table.iloc[[*head, *tail]]).to_dict("records")
    return with_gap(rows, len(head), len(table) - len(rows))


def _prior(fit: ExactFit) -> list[str]:
    try:
        evidence = f"The log evidence is {number(fit.log_evidence, 6)}."
    except UndefinedError as error:
        evidence = str(error)
    else:
        if fit.prior_is_tuned:
            evidence += " It is optimistic, because the prior was tuned on these data."
    return [f"Prior: {fit.prior_description}.", evidence]


def _estimates(fit: ExactFit, question: Question) -> Section:
    sign, prob = question.sign, question.prob
    table = estimates_panel(fit, estimates_table(fit, prob), sign=sign, prob=prob)
    name = prominent(fit, 1, sign)[0].name(fit.space)
    belief = "What was believed, what the data say, and the two together."
    cost = "Which estimate is best depends on what an error costs."
    plots = [
        Plot.of(belief, "posterior", fit, name),
        Plot.of(cost, "expected_loss", fit, None, name),
    ]
    return Section("Estimates", [table, losses_panel(fit, sign)], plots)


def _pymc_model(fit: Fit) -> Section:
    try:
        return _printed(fit.to_pymc())
    except (UndefinedError, NotImplementedError) as error:
        return Section("The PyMC model", [Panel("", lead=[str(error)])])


def _printed(model: "pm.Model") -> Section:
    from conjugacy.reports.model_text import model_text

    return Section("The PyMC model", code=model_text(model))
