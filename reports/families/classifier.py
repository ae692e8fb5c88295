"""The words and pictures of anything that predicts class probabilities."""

import math
from contextlib import suppress

import numpy as np
import pandas as pd

from conjugacy.core.audience import worded
from conjugacy.core.display import Panel
from conjugacy.core.rows import as_pair
from conjugacy.core.types import Column
from conjugacy.core.wording import counted, joined, listed, quoted, rounded
from conjugacy.inference.decisions.actions import confusion, decide, read_loss
from conjugacy.inference.decisions.roc import roc
from conjugacy.models.classification.classifier import Classifier
from conjugacy.models.classification.held_out import HeldOut
from conjugacy.reports.answer import Answer, Plot, Question

_MOST_RANKED_COLUMNS, _COLUMNS_SHOWN, _MOST_CONFUSION_CELLS = 100, 12, 400
_MOST_RANKING_WORK = 1e7


def answer(fit: Classifier, question: Question) -> Answer:
    """How well the classes can be told apart, from which columns, and what acting on that costs."""
    subject = fit.columns.get("outcome", "a row's class")
    summary = Answer(f"How well can {subject} be predicted?", [], data=_data_notes(fit))
    summary.results["features"] = fit.features.tolist()
    if "decision_regions" in fit.plot_names:
        summary.plots.append(_regions(fit, question))
    loss = None if question.loss is None else read_loss(question.loss, fit.classes)
    if loss is not None:
        table = loss.add_prefix("loss of ").rename_axis("truth").reset_index()
        summary.decision.append(Panel("The cost of each action", [table]))
    sizes = f"{counted(len(fit.classes), 'class', 'classes')} ({listed(fit.classes)})"
    learned = f"The model learned {sizes} from {counted(fit.counts.sum(), 'row')}."
    if question.rows is None:
        remedy = worded(python=": pass rows=(X, y)", command="")
        summary.answer = [
            learned,
            f"Its accuracy was not measured, as that needs the rows{remedy}.",
        ]
        return summary
    held_out = fit.held_out(*as_pair(question.rows))
    summary.data.insert(0, learned)
    _judge(summary, fit, held_out)
    if len(fit.classes) > 1:
        _rank_columns(summary, held_out)
    _count_mistakes(summary, held_out, loss)
    if len(set(held_out.codes)) > 1:
        _trace_probabilities(summary, held_out, loss)
    return summary


def _data_notes(fit: Classifier) -> list[str]:
    notes = [f"{counted(len(fit.features), 'feature')}: {listed(fit.features, 40)}."]
    if fit.missing.any():
        notes.append(f"Columns with missing values: {listed(fit.features[fit.missing > 0], 40)}.")
    return notes + fit.notes()


def _judge(summary: Answer, fit: Classifier, held_out: HeldOut) -> None:
    """The headline. Poor probabilities come before any accuracy."""
    score = held_out.score
    summary.answer.append(f"On rows that it has not seen, it gets {score.accuracy_in_words()}.")
    summary.model_fit = (
        f"{_grade(held_out)} Held out, it has {score.log_loss_in_words()}; lower is better."
    )
    poor = len(fit.classes) > 1 and (not held_out.beats_base_rate or held_out.is_overconfident)
    summary.results["probabilities_are_poor"] = poor
    if not poor:
        return
    if held_out.beats_base_rate:
        problem = "Its probabilities are too confident, and so is any cost worked out from them."
    else:
        summary.answer.insert(0, "Do not rely on this model: it does not beat the base rate.")
        problem = "Its held-out log loss is no better than that of quoting the classes' shares."
    summary.cautions.append(f"{problem} {fit.better_model()}".strip())


def _grade(held_out: HeldOut) -> str:
    if not held_out.beats_base_rate:
        return "No better than the base rate."
    if held_out.is_overconfident:
        return "Too confident."
    gain = 1 - held_out.score.log_loss / held_out.score.base_log_loss
    word = "Weak" if gain < 0.1 else "Modest" if gain < 0.4 else "Good"
    return f"{word}: the columns remove {math.floor(100 * gain) or 'under 1'}% of the uncertainty."


def _rank_columns(summary: Answer, held_out: HeldOut) -> None:
    width = len(held_out.features)
    if width > _MOST_RANKED_COLUMNS or len(held_out.learned) * width**3 > _MOST_RANKING_WORK:
        summary.data.append("With so many columns and classes, the columns were not ranked.")
        return
    table = held_out.importance
    summary.results["importance"] = table.reset_index()
    clear = table.index[table["rise_in_log_loss"] > np.maximum(table["standard_error"], 0.001)]
    if len(clear) and len(table) > 1 and held_out.beats_base_rate:
        summary.answer.append(f"It relies most on {joined(map(quoted, clear[:3]))}.")
    shown = (table.head(_COLUMNS_SHOWN).round(4) + 0.0).reset_index()
    shown.columns = ["column", "rise in log loss without it", "standard error"]
    note = "Columns that stand in for each other all get little. Below 0, a column does harm."
    summary.decision.append(Panel("Which columns matter", [shown], [note]))
    caption = "How much worse the held-out predictions get without each column."
    place = 0 if len(table) > 2 else len(summary.plots)
    summary.plots.insert(place, Plot.of(caption, "columns.ranked_columns", table))


def _count_mistakes(summary: Answer, held_out: HeldOut, loss: pd.DataFrame | None) -> None:
    logs, truth = held_out.log_probabilities, held_out.truth
    if loss is None:
        # Asking `decide` for the same would take classes² steps for each row.
        actions: Column = logs.columns.to_numpy()[logs.to_numpy().argmax(axis=1)]
    else:
        actions = decide(held_out.probabilities, loss)
    counts = confusion(truth, actions, loss)
    summary.results["leave_one_out"] = counts.assign(held_out.score.figures())
    summary.results["leave_one_out_method"] = held_out.method
    if loss is not None:
        fixed = held_out.score.seen @ loss / len(truth)
        summary.answer.append(
            f"Taking the action of least expected loss costs {rounded(counts['mean_cost'].item())} "
            f"per row, where always choosing {quoted(fixed.idxmin())} costs {rounded(fixed.min())}."
        )

    def table() -> pd.DataFrame:
        cells = counts["count"].to_pandas().add_prefix("→ ").rename_axis(None, axis=1)
        return cells.rename_axis("truth").reset_index()

    summary.table = table
    if counts["count"].size <= _MOST_CONFUSION_CELLS:
        summary.decision.append(Panel("Held-out confusion matrix", [table()], [held_out.method]))
    else:
        summary.data.append(held_out.method)
    if len(set(held_out.codes)) > 1:
        caption = "Each row is predicted from other rows."
        summary.plots.append(Plot.of(caption, "confusion", truth, actions, loss))


def _trace_probabilities(summary: Answer, held_out: HeldOut, loss: pd.DataFrame | None) -> None:
    truth, probabilities = held_out.truth, held_out.probabilities
    caption = "Do stated probabilities come true that often?"
    summary.plots.append(Plot.of(caption, "calibration", truth, probabilities))
    if probabilities.shape[1] != 2:
        return
    auc = summary.results["leave_one_out"]["auc"] = roc(truth, probabilities)["auc"].item()
    summary.answer.append(f"The area under the ROC curve is {auc:.3f}, where guessing gets 0.5.")
    costs = None
    # A loss with a third action has no single operating point.
    with suppress(ValueError):
        roc(truth, probabilities, loss)
        costs = loss
    caption = "The trade between the two errors, as the cost ratio η varies."
    summary.plots.append(Plot.of(caption, "roc", truth, probabilities, costs))


def _regions(fit: Classifier, question: Question) -> Plot:
    against, boundary = question.loss, "allows for the costs"
    if against is None:
        against, boundary = "map", "ignores the uncertainty of the estimates"
    caption = f"Contours hold 50% and 95% of each class. The dashed boundary {boundary}."
    rows = () if question.rows is None else as_pair(question.rows)
    return Plot.of(caption, "decision_regions", fit, *rows, against=against)
