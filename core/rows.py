"""Tables of measurements as arrays, with their columns matched by name."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from conjugacy.core.arrays import Array
from conjugacy.core.inputs import warn_if_reordered
from conjugacy.core.labels import (
    as_floats,
    as_labels,
    as_pandas,
    is_named,
    is_reordering,
    positions,
)
from conjugacy.core.partitions import gathered
from conjugacy.core.types import Column, Label, Table
from conjugacy.core.wording import counted, listed, nearest, quoted


@dataclass(frozen=True)
class Rows:
    """Numbers of shape (N, d), with the names of their columns and rows."""

    values: Array
    features: pd.Index
    index: pd.Index

    def refuse_infinite(self, block: slice) -> None:
        """Name the first infinite cell of a block of rows, if there is one."""
        if (infinite := np.isinf(self.values[block])).any():
            row, column = np.argwhere(infinite)[0]
            raise ValueError(
                f"Row {quoted(self.index[block][row])} is infinite in column "
                f"{quoted(self.features[column])}. Correct it, or use NaN for a missing value."
            )


def read_rows(table: object, features: pd.Index | None = None) -> Rows:
    """Read X. Given a fit's `features`, return those columns, in that order."""
    cells, names = _matched(table, features)
    if isinstance(cells, pd.DataFrame):
        return Rows(_frame_values(cells), names, cells.index)
    return Rows(cells, names, pd.RangeIndex(len(cells)))


def read_frame(table: object, features: pd.Index | None = None) -> pd.DataFrame:
    """As `read_rows`, but each column keeps its type, so that it may hold text."""
    cells, names = _matched(table, features)
    return pd.DataFrame(cells, copy=False).set_axis(names, axis=1)


def _matched(data: object, features: pd.Index | None) -> tuple[pd.DataFrame | Array, pd.Index]:
    """A frame or an array whose columns are the features, and their names."""
    table = _as_table(as_pandas(data), one_row=features is not None and len(features) > 1)
    names = pd.RangeIndex(table.shape[1])
    if isinstance(table, pd.DataFrame):
        names = as_labels(table.columns, "features")
        if features is not None:
            table, names = _selected(table, names, features)
    if not len(names):
        raise ValueError("X has no columns. Give at least one feature.")
    if features is not None and len(features) != len(names):
        raise ValueError(
            f"X has {counted(len(names), 'column')}, but the fit has "
            f"{counted(len(features), 'feature')}: {listed(features)}. Give the same columns."
        )
    return table, names if features is None else features


def _selected(
    frame: pd.DataFrame, names: pd.Index, features: pd.Index
) -> tuple[pd.DataFrame, pd.Index]:
    """The fit's columns by name, if both have names."""
    if is_named(features) and is_named(names):
        same = names.equals(features)
        return frame if same else frame.iloc[:, _columns_of(features, names)], features
    if is_reordering(features, names):
        refuse_reordering(names, features)
    return frame, names


def as_pair(rows: object) -> tuple[Table, Column]:
    """The X and y of a classifier's `rows=` argument."""
    if not isinstance(rows, tuple | list) or len(rows) != 2:
        raise ValueError("The rows of a classifier are a pair: give rows=(X, y).")
    X, y = gathered(*rows)
    return X, y


def refuse_reordering(given: pd.Index, features: pd.Index) -> NoReturn:
    """Unnamed columns may be an array's positions or a frame's labels, and the two disagree."""
    raise ValueError(
        f"The columns are {listed(given)}, but the fit's are {listed(features)}, so matching by "
        "label and by position differ. Put them in the fit's order, or name them with text."
    )


def _as_table(table: object, one_row: bool) -> pd.DataFrame | Array:
    """A frame or a 2-D array. A flat sequence is one column, or else `one_row`."""
    if isinstance(table, Mapping):
        return _of_columns({name: as_pandas(column) for name, column in gathered(table)[0].items()})
    if isinstance(table, pd.Series):
        return table.to_frame().T if one_row else table.to_frame()
    if isinstance(table, pd.DataFrame):
        return table
    if isinstance(table, list) and table and all(isinstance(row, Mapping) for row in table):
        return pd.DataFrame(table)
    return _as_array(table, one_row)


def _of_columns(columns: Mapping[Label, pd.Series | Array]) -> pd.DataFrame:
    warn_if_reordered(**{f"X[{name!r}]": column for name, column in columns.items()})
    return pd.DataFrame({name: np.atleast_1d(column) for name, column in columns.items()})


def _as_array(table: Any, one_row: bool) -> pd.DataFrame | Array:
    if hasattr(table, "toarray"):
        raise ValueError("X is a sparse matrix. Gaussian features are dense: pass X.toarray().")
    try:
        values = (
            np.ma.filled(table.astype(float), np.nan) if np.ma.isMA(table) else np.asarray(table)
        )
    except ValueError:
        raise ValueError("The rows of X differ in length. Use NaN for a missing value.") from None
    if values.dtype.kind == "U":
        # NumPy has turned the numbers beside any text into text too.
        values = np.array(table, dtype=object)
    if values.ndim == 1:
        values = values[None, :] if one_row else values[:, None]
    if values.ndim != 2:
        raise ValueError(f"X must have shape (rows, features); got shape {values.shape}.")
    return values if values.dtype.kind in "biuf" else pd.DataFrame(values)


def _columns_of(features: pd.Index, names: pd.Index) -> Array:
    found = positions(features, names)
    if (found < 0).any():
        absent = features[found < 0]
        spare = names.difference(features, sort=False)
        hint = nearest(absent[0], spare) if len(spare) else "Add it, with NaN where it is unknown."
        raise ValueError(f"X lacks the fit's feature {listed(absent)}. {hint}")
    return found


def _frame_values(frame: pd.DataFrame) -> Array:
    if all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in frame.dtypes):
        return np.asarray(frame.to_numpy(dtype=float))
    return np.column_stack([_numbers(name, column) for name, column in frame.items()])


def _numbers(name: Label, column: pd.Series) -> Array:
    if column.dtype.kind in "mMc":
        raise ValueError(
            f"Column {quoted(name)} holds {column.dtype} values. Convert it to real numbers."
        )
    values, first = as_floats(column)
    if first is not None:
        raise ValueError(
            f"Column {quoted(name)} holds {quoted(column.iloc[first])} in row "
            f"{quoted(column.index[first])}, which is not a number. Leave the column out of X, "
            "or use NaN for a missing value. TableClassifier takes text."
        )
    return values
