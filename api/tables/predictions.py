"""Reads a saved fit's features batch by batch, and writes them back with its predictions."""

import sys
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import pandas as pd
import pyarrow as pa

from conjugacy.core.arrays import Array
from conjugacy.core.labels import is_named
from conjugacy.core.types import FilePath, Label
from conjugacy.tables.batches import Batch, ReadOptions, Table
from conjugacy.tables.numbers import NumberReader
from conjugacy.tables.units import unit_changed
from conjugacy.tables.words import LabelReader
from conjugacy.tables.writing import write_batches


@dataclass(frozen=True)
class NewRows:
    """A batch and its features X. `numbers` has those parsed as such, by position in the table."""

    batch: Batch
    X: pd.DataFrame
    numbers: dict[int, Array]


class Predicted(Protocol):
    """Rows, and the columns to write beside them."""

    @property
    def rows(self) -> NewRows: ...
    def added(self) -> list[pa.Array]: ...


class FeatureReader:
    """Reads the `features` of a fit whose `columns` have the units that its own file had.

    `text` has a key for each feature that is no number, with any labels to be spelled like.
    """

    def __init__(
        self,
        table: Table,
        options: ReadOptions,
        features: pd.Index,
        text: Mapping[Label, pd.Index | None],
        columns: Mapping[str, str],
    ) -> None:
        self._table, self._options, self._features = table, options, features
        self._fitted, self._numbers = columns, NumberReader(table, options)
        self._columns = _feature_columns(features, table)
        named = zip(self._columns, features, strict=True)
        self._text = {j: text[name] for j, name in named if name in text}

    def numbers(self, batch: Batch, columns: list[int]) -> Array:
        """Any columns of the table, with one decimal mark for all: shape (rows, columns)."""
        block = self._numbers.read(batch, columns) if columns else np.empty((len(batch.rows), 0))
        for j in columns:
            if changed := unit_changed(self._table.names[j], self._fitted, self._numbers.unit(j)):
                self._table.caution(changed)
        return block

    def read(self, batches: Iterable[Batch], most: int = sys.maxsize) -> Iterator[NewRows]:
        """In pieces of at `most` so many rows."""
        numeric = [j for j in self._columns if j not in self._text]
        for whole in batches:
            # The whole batch first, since any row may be the one that shows the decimal mark.
            block = self.numbers(whole, numeric)
            pieces = np.arange(len(block)) // most
            for piece in range(pieces.max(initial=-1) + 1):
                batch = whole.where(pieces == piece) if pieces[-1] else whole
                numbers = dict(zip(numeric, block[pieces == piece].T, strict=True))
                cells = (
                    numbers[j]
                    if j in numbers
                    else read_labels(self._table, batch, j, self._options, self._text[j])
                    for j in self._columns
                )
                X = pd.DataFrame(dict(enumerate(cells)), batch.rows)
                yield NewRows(batch, X.set_axis(self._features, axis=1), numbers)


def read_labels(
    table: Table, batch: Batch, j: int, options: ReadOptions, known: pd.Index | None = None
) -> pd.Categorical:
    """One batch's cells as labels. None are remembered, so there may be any number of them."""
    most = len(batch.rows)
    reader = LabelReader(table, j, options, plural="values", most=most, known=known, numbered=False)
    return reader.read(batch)


def _feature_columns(features: pd.Index, table: Table) -> list[int]:
    if is_named(features):
        return [table.find(name) for name in features]
    named = [j for j, name in enumerate(table.names) if name]
    if len(named) != len(features):
        raise ValueError(
            f"{table.path}: the fit's {len(features)} features have no names, so the file "
            f"must have just those columns, but it has {len(named)}. Fit on a named table."
        )
    table.caution("the fit's features have no names, so columns are matched by position.")
    return named


def write_predictions(
    table: Table, parts: Iterable[Predicted], out: FilePath, *added: list[str]
) -> None:
    """The table, then the names `added`. A list with a name that is taken gets a prefix."""

    def batches() -> Iterator[list[pa.Array]]:
        part = None
        for part in parts:
            rows = part.rows
            parsed = {j: pa.array(values, from_pandas=True) for j, values in rows.numbers.items()}
            yield [
                parsed.get(j, cells) for j, cells in enumerate(rows.batch.columns)
            ] + part.added()
        if part is None:
            raise table.no_rows()

    new = [name for names in added for name in _free(names, table.names)]
    write_batches([*table.names, *new], batches(), out)


def _free(names: list[str], taken: list[str]) -> list[str]:
    while set(names) & set(taken):
        names = [f"new_{name}" for name in names]
    return names
