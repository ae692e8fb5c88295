"""The ROC curve that the cost ratio η traces: see Fawcett (2006)."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy.special import expit

from conjugacy.core.arrays import Array
from conjugacy.core.errors import UndefinedError
from conjugacy.core.inputs import warn_if_reordered
from conjugacy.core.labels import as_pandas, is_named, label_order, position
from conjugacy.core.partitions import gathered
from conjugacy.core.results import Result, result
from conjugacy.core.types import Column, Label, Table
from conjugacy.core.wording import listed, quoted
from conjugacy.inference.decisions.actions import (
    least_loss,
    read_loss,
    read_probabilities,
    read_truth,
)


def two_classes(
    truth: Column, probabilities: Table, positive: Label | None
) -> tuple[Array, Array, pd.Index, int]:
    """Which rows are positive, their (negative, positive) probabilities, and the classes."""
    truth, given = map(as_pandas, gathered(truth, probabilities))
    if isinstance(given, Mapping):
        given = pd.DataFrame(given)
    warn_if_reordered(probabilities=given, truth=truth)
    codes, labels = read_truth(truth, len(given), "probabilities")
    if len(labels) < 2:
        raise UndefinedError(f"Every row is {quoted(labels[0])}. This needs rows of both classes.")
    if positive is None and len(labels) > 2:
        raise ValueError(
            f"The classes are {listed(labels)}. Name one with positive=, against the rest."
        )
    chosen = 1 if positive is None else position(positive, labels, "class")
    if np.ndim(given) == 1:
        p = np.asarray(given, dtype=float)
        pair = read_probabilities(np.column_stack([1 - p, p]))[0].to_numpy()
        return codes == chosen, pair, labels, chosen
    table, _ = read_probabilities(given)
    column = chosen
    if is_named(table.columns):
        column = position(labels[chosen], table.columns, "column of probabilities for")
    elif table.shape[1] != len(labels):
        raise ValueError(
            f"There are {table.shape[1]} columns for the classes {listed(labels)}. Name them."
        )
    values = table.to_numpy()
    pair = np.column_stack([np.delete(values, column, axis=1).sum(axis=1), values[:, column]])
    return codes == chosen, pair, labels, chosen


def roc(
    truth: Column, probabilities: Table, loss: Table | None = None, *, positive: Label | None = None
) -> Result:
    """The rates `fpr` and `tpr` of choosing the positive class when its odds exceed `eta`.

    `probabilities` has a column per class, or is that of the positive class, which by default is
    the second in sorted order. Tied rows move together, and count half in the `auc`. A 2 × 2 `loss`
    (by default 1 for each error) sets `operating_eta` = L_FP/L_FN, and with it `operating_fpr`,
    `operating_tpr` and the realised `mean_cost`.

    >>> import conjugacy as cj
    >>> curve = cj.roc([0, 0, 1, 1], [0.1, 0.4, 0.4, 0.8], loss=[[0, 1], [4, 0]])
    >>> float(curve["auc"]), float(curve["operating_eta"]), float(curve["operating_fpr"])
    (0.875, 0.25, 0.5)
    """
    is_positive, pair, labels, chosen = two_classes(truth, probabilities, positive)
    # Odds keep apart rows whose probabilities have all rounded to 1.
    with np.errstate(divide="ignore", over="ignore"):
        log_odds, level = np.unique(np.log(pair[:, 1]) - np.log(pair[:, 0]), return_inverse=True)
        cuts = np.append(log_odds[::-1], -np.inf)
        eta = np.exp(cuts)
    fpr, tpr = (
        np.append(0, np.cumsum(np.bincount(level[rows], minlength=len(log_odds))[::-1]))
        / rows.sum()
        for rows in (~is_positive, is_positive)
    )
    costs = 1 - np.eye(2) if loss is None else _two_by_two(loss, labels, chosen)
    acts = least_loss(pair, costs)[0]
    values = {
        "auc": np.trapezoid(tpr, fpr),
        "operating_eta": (costs[0, 1] - costs[0, 0]) / (costs[1, 0] - costs[1, 1]),
        "operating_fpr": acts[~is_positive].mean(),
        "operating_tpr": acts[is_positive].mean(),
        "mean_cost": costs[is_positive.astype(int), acts].mean(),
        "fpr": ("point", fpr),
        "tpr": ("point", tpr),
        "eta": ("point", eta),
        "threshold": ("point", expit(cuts)),
    }
    curve = result(values, f"ROC curve for {quoted(labels[chosen])}")
    curve.attrs["positive"] = str(labels[chosen])
    return curve


def _two_by_two(loss: Table, labels: pd.Index, chosen: int) -> Array:
    """The loss in the order (negative, positive) on both axes."""
    order = [1 - chosen, chosen] if len(labels) == 2 else [0, 1]
    table = read_loss(loss, labels if len(labels) == 2 else pd.RangeIndex(2))
    if table.shape[1] != 2:
        raise ValueError("A ROC curve has two actions. For more, use decide and confusion.")
    costs = table.to_numpy()[order]
    named = label_order(table.index, table.columns)
    # Actions with names of their own: the positive one is the cheaper for a positive row.
    costs = costs[:, np.argsort(-costs[1]) if named is None else named[order]]
    if costs[0, 1] <= costs[0, 0] or costs[1, 0] <= costs[1, 1]:
        raise ValueError("Each error must cost more than the right action. Rows are the truth.")
    return np.asarray(costs)
