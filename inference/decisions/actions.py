"""From class probabilities and a loss matrix to actions, and what those actions cost.

The action is the Bayes rule: see Berger (1985), section 4.4.
"""

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from conjugacy.core.arrays import Array
from conjugacy.core.inputs import warn_if_reordered
from conjugacy.core.labels import (
    as_column,
    as_labels,
    as_pandas,
    coordinate,
    encode,
    is_named,
    is_reordering,
    label_order,
    positions,
    united,
)
from conjugacy.core.partitions import gathered
from conjugacy.core.results import Result, result
from conjugacy.core.types import Column, Label, Table
from conjugacy.core.wording import counted, listed, quoted


def read_probabilities(probabilities: Table) -> tuple[pd.DataFrame, bool]:
    """A checked table of rows by classes, and whether a single row was given."""
    given = as_pandas(probabilities)
    try:
        if isinstance(given, Mapping):
            given = pd.DataFrame(given) if any(map(np.ndim, given.values())) else pd.Series(given)
        single = np.ndim(given) == 1
        table = pd.Series(given).to_frame().T if single else pd.DataFrame(given)
        values = table.to_numpy(dtype=float)
    except (TypeError, ValueError):
        raise ValueError(
            "probabilities must be numbers of shape (rows, classes), or (classes,) for one case."
        ) from None
    good = (values >= 0).all(axis=1) & (np.abs(values.sum(axis=1) - 1) < 1e-5)
    if not good.all():
        row = int(good.argmin())
        raise ValueError(
            f"The probabilities of row {quoted(table.index[row])} are {listed(values[row])}, but "
            "must be at least 0 and sum to 1. Give one column per class: for two, [1 - p, p]."
        )
    classes = as_labels(table.columns, "classes")
    return pd.DataFrame(values, table.index, classes, copy=False), single


def read_loss(loss: Table, classes: pd.Index) -> pd.DataFrame:
    """A loss matrix with a row for each class, in their order, and a named column per action."""
    values, truths, actions = _loss_as_given(loss, classes)
    order = _row_order(truths, actions, classes)
    if order is None and is_named(classes):
        truths = classes
    if not is_named(actions) and len(actions) == len(classes):
        actions = truths
    if order is not None:
        values, truths = values[order], classes
    if is_named(actions):
        actions = _spelled_as(actions, truths)
    return pd.DataFrame(values, truths, actions)


def _loss_as_given(loss: Table, classes: pd.Index) -> tuple[Array, pd.Index, pd.Index]:
    """A loss's finite numbers, and the labels of its rows and of its columns."""
    given = as_pandas(loss)
    try:
        by_truth = isinstance(given, Mapping)
        table = pd.DataFrame.from_dict(given, "index") if by_truth else pd.DataFrame(given)
        values = table.to_numpy(dtype=float)
    except (TypeError, ValueError):
        raise ValueError(
            "loss must be a matrix of numbers, with a row per truth and a column per action. "
            "In a frame, the truths go in the index."
        ) from None
    truths, actions = as_labels(table.index, "truths"), as_labels(table.columns, "actions")
    if isinstance(given, pd.DataFrame):
        # Beside the same numbers in another order, a frame's default axis holds labels.
        if is_reordering(truths, actions):
            actions = pd.Index(list(actions))
        if is_reordering(classes, truths):
            truths = pd.Index(list(truths))
    if not np.isfinite(values).all():
        row, column = np.argwhere(~np.isfinite(values))[0]
        raise ValueError(
            f"The loss of action {quoted(actions[column])} when the truth is {quoted(truths[row])} "
            f"is {values[row, column]}. Give a finite number; a large one forbids the action."
        )
    return values, truths, actions


def _row_order(truths: pd.Index, actions: pd.Index, classes: pd.Index) -> Array | None:
    """The loss's row for each class, or None if they are matched by position."""
    order = label_order(classes, truths) if is_named(truths) else None
    if order is None and is_named(truths) and is_named(classes):
        swapped = label_order(classes, actions) is not None
        raise ValueError(
            f"The loss has rows for {listed(truths)}, but the classes are {listed(classes)}. "
            + ("Transpose it: rows are the truth." if swapped else "Give one row per class.")
        )
    if len(truths) != len(classes) or not len(actions):
        raise ValueError(
            f"The loss has shape {(len(truths), len(actions))}, but there are "
            f"{counted(len(classes), 'class', 'classes')}. "
            "Rows are the truth, and columns the action."
        )
    return order


def _spelled_as(names: Iterable[Label], classes: pd.Index) -> pd.Index:
    """A name that is a class's, perhaps read from a file as text, is that class."""
    spelled = {str(label): label for label in classes}
    return pd.Index([spelled.get(str(name), name) for name in names])


def least_loss(probabilities: Array, loss: Array) -> tuple[Array, Array]:
    """The index of the best action, and all expected losses. A tie goes to the first action."""
    expected = probabilities @ loss
    rounding = 4 * np.finfo(float).eps * (probabilities @ np.abs(loss))
    ceiling = (expected + rounding).min(axis=1, keepdims=True)
    return (expected - rounding <= ceiling).argmax(axis=1), expected


def decide(probabilities: Table, loss: Table) -> Result:
    """The `action` of least `expected_loss`, Σ_k p(k | x) loss[k, a], for each row.

    `probabilities` has shape (N, K), or (K,) for one case. `loss` has shape (K, A): rows are the
    truth and columns the action, matched by label if it is a frame or a dict by truth. The result
    has dimensions (row, option). With two classes this chooses 1 exactly when
    p(1 | x)/p(0 | x) > η = L_FP/L_FN, since a tie goes to the first action.

    >>> import conjugacy as cj
    >>> loss = {"ill": {"treat": 0, "wait": 20}, "well": {"treat": 1, "wait": 0}}
    >>> cj.decide({"ill": 0.1, "well": 0.9}, loss)["action"].item()
    'treat'
    """
    table, single = read_probabilities(probabilities)
    costs = read_loss(loss, table.columns)
    best, expected = least_loss(table.to_numpy(), costs.to_numpy())
    values = {
        "action": ("row", costs.columns.to_numpy()[best]),
        "expected_loss": (("row", "option"), expected),
    }
    coords = {"row": coordinate(table.index.to_flat_index()), "option": coordinate(costs.columns)}
    decision = result(values, "Actions of least expected loss", coords=coords)
    return decision.isel(row=0, drop=True) if single else decision


def read_truth(truth: Column, rows: int, what: str) -> tuple[Array, pd.Index]:
    """Codes and labels of the true classes, which must all be known."""
    codes, labels = encode(as_column(truth, "truth"), "classes")
    if len(codes) != rows or not rows:
        raise ValueError(
            f"There are {len(codes):,} true labels and {rows:,} {what}. Give one each per row."
        )
    if (codes < 0).any():
        raise ValueError(
            f"The true label of row {int((codes < 0).argmax())} is missing. Leave that row out."
        )
    return codes, labels


def confusion(truth: Column, actions: Column, loss: Table | None = None) -> Result:
    """The `count` of rows by (truth, option), and with a `loss` their `total_cost` and `mean_cost`.

    `truth` and `actions` have shape (N,). `actions` may be the result of `decide`.

    >>> import conjugacy as cj
    >>> table = cj.confusion([0, 0, 1, 1], [0, 1, 1, 0], loss=[[0, 1], [5, 0]])
    >>> table["count"].values.tolist(), float(table["total_cost"])
    ([[1, 1], [1, 1]], 6.0)
    """
    truth, actions = gathered(truth, actions)
    offered, truth = None, as_pandas(truth)
    if isinstance(actions, Result) and "action" in actions:
        warn_if_reordered(actions=actions["action"], truth=truth)
        offered, actions = actions.get_index("option"), np.atleast_1d(actions["action"])
    else:
        warn_if_reordered(actions=actions, truth=truth)
    column = np.asarray(as_column(actions, "actions"), dtype=object)
    chosen, taken = pd.factorize(column, use_na_sentinel=False)
    codes, truths = read_truth(truth, len(chosen), "actions")
    classes, options, costs = _confusion_axes(truths, taken, offered, loss)
    rows, columns = positions(truths, classes), positions(taken, options)
    if (columns < 0).any() or (costs is not None and len(options) != costs.shape[1]):
        raise ValueError(
            f"The actions are {listed(taken)}, but the loss has columns for {listed(options)}. "
            "Name its columns after the actions."
        )
    counts = np.zeros((len(classes), len(options)), dtype=np.int64)
    np.add.at(counts, (rows[codes], columns[chosen]), 1)
    values: dict[str, object] = {"count": (("truth", "option"), counts)}
    if costs is not None:
        total = float((counts * costs.to_numpy()).sum())
        values |= {"total_cost": total, "mean_cost": total / len(codes)}
    coords = {"truth": coordinate(classes), "option": coordinate(options)}
    return result(values, "Rows by truth and action", coords=coords)


def _confusion_axes(
    truths: pd.Index, taken: Array, offered: pd.Index | None, loss: Table | None
) -> tuple[pd.Index, pd.Index, pd.DataFrame | None]:
    """Its classes, options and costs, from the actions `taken` and those `offered` by `decide`."""
    if loss is None:
        options = dict.fromkeys([*truths, *taken]) if offered is None else offered
        return truths, pd.Index(options), None
    actions = as_labels(list(taken), "actions") if offered is None else offered
    classes = _classes_of(loss, truths, actions)
    costs = read_loss(loss, classes)
    keep_offered = offered is not None and not is_named(costs.columns)
    return classes, offered if keep_offered else costs.columns, costs


def _classes_of(loss: Table, truths: pd.Index, actions: pd.Index) -> pd.Index:
    """The classes of a loss matrix, of which the rows at hand may show only some."""
    given = as_pandas(loss)
    named = list(given) if isinstance(given, Mapping) else getattr(given, "index", None)
    if isinstance(named, list) or (isinstance(named, pd.Index) and is_named(named)):
        classes = _spelled_as(named, truths)
        return classes if truths.isin(classes).all() else truths
    if len(truths) < len(given) and truths.isin(range(len(given))).all():
        return pd.RangeIndex(len(given))
    return truths if len(truths) >= len(given) else united(truths, actions.sort_values(), "classes")
