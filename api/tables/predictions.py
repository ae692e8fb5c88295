"""Classifies a table batch by batch, and writes it back with the predictions beside it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from conjugacy.core.arrays import Array
from conjugacy.core.labels import is_named
from conjugacy.core.types import FilePath
from conjugacy.inference.decisions.actions import least_loss
from conjugacy.models.classification.classifier import Classifier
from conjugacy.tables.batches import Batch, ReadOptions, Table
from conjugacy.tables.numbers import NumberReader
from conjugacy.tables.units import unit_changed
from conjugacy.tables.words import LabelReader
from conjugacy.tables.writing import as_arrow, write_batches

_MOST_PROBABILITIES = 4_000_000


@dataclass(frozen=True)
class Classified:
    """A batch, its features X, and for each row the position of the option that is `chosen`.

    `numbers` has the features that were parsed as such, by their position in the table.
    """

    batch: Batch
    X: pd.DataFrame
    numbers: dict[int, Array]
    log_probabilities: Array
    chosen: Array
    unusual: pd.DataFrame


def classified(
    fit: Classifier,
    table: Table,
    batches: Iterable[Batch],
    options: ReadOptions,
    loss: pd.DataFrame | None,
) -> Iterator[Classified]:
    """The options are the classes or, with a `loss`, its actions."""
    columns, reader = _feature_columns(fit, table), NumberReader(table, options)
    numeric = np.array(columns)[~fit.features.isin(fit.text_features)].tolist()
    for whole in batches:
        # The whole batch first, since any row may be the one that shows the decimal mark.
        block = reader.read(whole, numeric) if numeric else np.empty((len(whole.rows), 0))
        for j in numeric:
            if changed := unit_changed(table.names[j], fit.columns, reader.unit(j)):
                table.caution(changed)
        pieces = np.arange(len(block)) // max(1, _MOST_PROBABILITIES // len(fit.classes))
        for piece in range(pieces.max(initial=-1) + 1):
            batch = whole.where(pieces == piece) if pieces[-1] else whole
            numbers = dict(zip(numeric, block[pieces == piece].T, strict=True))
            cells = (
                numbers[j] if j in numbers else read_labels(table, batch, j, options)
                for j in columns
            )
            X = pd.DataFrame(dict(enumerate(cells)), batch.rows).set_axis(fit.features, axis=1)
            try:
                logs, unusual = fit.predict_log_proba(X).to_numpy(), fit.unusual(X)
            except ValueError as error:
                raise table.error(None, None, str(error)) from None
            if loss is None:
                chosen = logs.argmax(axis=1)
            else:
                chosen = least_loss(np.exp(logs), loss.to_numpy())[0]
            yield Classified(batch, X, numbers, logs, chosen, unusual)


def read_labels(
    table: Table, batch: Batch, j: int, options: ReadOptions, known: pd.Index | None = None
) -> pd.Categorical:
    """One batch's cells as labels. None are remembered, so there may be any number of them."""
    most = len(batch.rows)
    reader = LabelReader(table, j, options, plural="values", most=most, known=known, numbered=False)
    return reader.read(batch)


def _feature_columns(fit: Classifier, table: Table) -> list[int]:
    if is_named(fit.features):
        return [table.find(name) for name in fit.features]
    named = [j for j, name in enumerate(table.names) if name]
    if len(named) != len(fit.features):
        raise ValueError(
            f"{table.path}: the fit's {len(fit.features)} features have no names, so the file "
            f"must have just those columns, but it has {len(named)}. Fit on a named table."
        )
    table.caution("the fit's features have no names, so columns are matched by position.")
    return named


def write_predictions(
    table: Table,
    parts: Iterable[Classified],
    out: FilePath,
    classes: pd.Index,
    actions: pd.Index | None,
) -> None:
    """Add `predicted`, `action` if there are actions, each `p_<class>`, and `unusual`."""
    class_names = as_arrow(classes)

    def batches() -> Iterator[list[pa.Array]]:
        part = None
        for part in parts:
            yield _output_columns(part, class_names, actions)
        if part is None:
            raise table.no_rows()

    write_batches(_output_names(table, classes, actions), batches(), out)


def _output_names(table: Table, classes: pd.Index, actions: pd.Index | None) -> list[str]:
    added = ["predicted", *([] if actions is None else ["action"]), *(f"p_{c}" for c in classes)]
    return [*table.names, *_free(added, table.names), *_free(["unusual"], table.names)]


def _output_columns(
    part: Classified, classes: pa.Array, actions: pd.Index | None
) -> list[pa.Array]:
    parsed = {j: pa.array(values, from_pandas=True) for j, values in part.numbers.items()}
    arrays = [parsed.get(j, column) for j, column in enumerate(part.batch.columns)]
    arrays.append(classes.take(part.log_probabilities.argmax(axis=1)))
    arrays += [] if actions is None else [as_arrow(actions).take(part.chosen)]
    arrays += map(pa.array, [*np.exp(part.log_probabilities).T, part.unusual["unusual"]])
    return arrays


def _free(names: list[str], taken: list[str]) -> list[str]:
    while set(names) & set(taken):
        names = [f"new_{name}" for name in names]
    return names
