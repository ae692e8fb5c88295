"""Users' rows or totals, as numeric columns with a group for each row."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
import xarray as xr

from conjugacy.core.arrays import Array
from conjugacy.core.counts import Labelled, matched, read_counts, read_numbers
from conjugacy.core.labels import (
    as_column,
    as_floats,
    as_labels,
    as_pandas,
    encode,
    is_named,
    is_reordering,
    positions,
)
from conjugacy.core.types import Numbers
from conjugacy.core.wording import quoted

type ColumnReader = Callable[[object, str], Array]
"""From a user's column and its name to floats of shape (N,), with NaN where one is missing."""


@dataclass(frozen=True)
class GroupedRows:
    """The complete rows: their `columns`, their groups' indices, and a mask of them among all.

    If they `are_totals`, there is one row for each group.
    """

    columns: tuple[Array, ...]
    codes: Array
    groups: pd.Index | None
    kept: Array
    are_totals: bool = False

    @property
    def dropped(self) -> int:
        return len(self.kept) - len(self.codes)

    def sums(self, values: Array | None = None) -> Array:
        """The total of each group, or its number of rows: shape (G,), and (1,) with no groups."""
        if self._runs is not None:
            terms = np.ones(len(self.codes)) if values is None else values
            return np.asarray(np.add.reduceat(terms, self._runs, dtype=float))
        return np.bincount(self.codes, values, count_of(self.groups)).astype(float)

    @cached_property
    def _runs(self) -> Array | None:
        """Where each group starts, if they come in turn: sums are then quicker, and pairwise."""
        if (np.diff(self.codes[:1000]) < 0).any():
            return None
        starts = np.append(0, np.flatnonzero(self.codes[1:] != self.codes[:-1]) + 1)
        in_turn = len(self.codes) and len(starts) == count_of(self.groups)
        return starts if in_turn and (self.codes[starts] == np.arange(len(starts))).all() else None

    def place(self, row: int) -> str:
        """Such as ' at position 7', to put in a message."""
        if self.are_totals:
            return "" if self.groups is None else f" for group {quoted(self.groups[row])}"
        return f" at position {np.flatnonzero(self.kept)[row]}"

    def refuse(self, bad: Array, values: Array, name: str, remedy: str) -> None:
        """Name the first bad value, if there is one."""
        if bad.any():
            first = int(np.argmax(bad))
            raise ValueError(f"{name} is {values[first]:.16g}{self.place(first)}. {remedy}")

    def over(self, groups: pd.Index | None) -> "GroupedRows":
        """The rows of a fit's groups, with codes that are indices of those."""
        if groups is None or self.groups is None:
            return self
        codes, kept = positions(self.groups, groups)[self.codes], self.kept.copy()
        kept[self.kept] = inside = codes >= 0
        columns = tuple(column[inside] for column in self.columns)
        return replace(self, columns=columns, codes=codes[inside], groups=groups, kept=kept)

    def labelled(self, name: str, values: Array) -> xr.Dataset:
        """One value per row, as ArviZ's observed data."""
        observed = xr.Dataset({name: ("row", values)}, {"row": np.flatnonzero(self.kept)})
        if self.groups is not None:
            observed.coords["row_group"] = ("row", self.groups.to_numpy()[self.codes])
        return observed

    def of_each(self, values: Array) -> Array:
        """A parameter's value for each row, from shape (..., G), or (...) with no groups."""
        values = np.asarray(values)
        return np.asarray((values[..., None] if self.groups is None else values)[..., self.codes])


def read_grouped(
    groups: object, reader: ColumnReader | None = None, /, **columns: object
) -> GroupedRows:
    """Read columns by the user's names for them. A row that lacks any value is left out.

    The first column is read by `reader`, or as real numbers. With no `groups`, it may be a dict or
    frame with a column for each group. A later one may be a single number for all rows.
    """
    (name, first), *others = columns.items()
    reader, table = reader or real_column, as_pandas(first)
    if groups is None and _has_column_per_group(table):
        leading, codes, labels = _stacked(table, name, reader, [column for _, column in others])
    else:
        leading = reader(table, name)
        codes, labels = _read_groups(groups, len(leading), name)
    values = [leading, *(_beside(column, other, len(codes), name) for other, column in others)]
    kept = codes >= 0
    for column in values:
        kept &= ~np.isnan(column)
    if not kept.all():
        values, codes = [column[kept] for column in values], codes[kept]
    return GroupedRows(tuple(values), codes, labels, kept)


def _has_column_per_group(data: object) -> bool:
    return isinstance(data, Mapping) or (isinstance(data, pd.DataFrame) and data.shape[1] > 1)


def _stacked(
    table: pd.DataFrame, name: str, reader: ColumnReader, others: list[object]
) -> tuple[Array, Array, pd.Index]:
    """The groups' columns end to end, each row's code, and the groups."""
    if not all(map(np.isscalar, others)):
        raise ValueError(
            f"With a column of {name} for each group, no other column lines up. "
            "Give one value per row in each, and name the rows' groups."
        )
    labels = as_labels(table.keys(), "groups")
    parts = [reader(column, f"{name} of group {quoted(key)}") for key, column in table.items()]
    codes = np.repeat(np.arange(len(labels)), [len(part) for part in parts])
    return np.concatenate([np.empty(0), *parts]), codes, labels


def _read_groups(groups: object, rows: int, beside: str) -> tuple[Array, pd.Index | None]:
    if groups is None:
        return np.zeros(rows, dtype=np.int8), None
    codes, labels = encode(as_column(groups, "groups"), "groups")
    require_length(len(codes), "groups", rows, beside)
    return codes, labels


def _beside(column: object, name: str, rows: int, first: str) -> Array:
    if np.isscalar(column):
        return real_column(np.array([column]), name).repeat(rows)
    values = real_column(column, name)
    require_length(len(values), name, rows, first)
    return values


def read_totals(whole: Collection[str], /, **given: Numbers) -> GroupedRows:
    """One row for each group, from numbers by the user's names for them. Some must be `whole`.

    They are matched by label. After the first, one number may serve all groups.
    """
    read = {
        name: read_counts(data, name, "group")
        if name in whole
        else read_numbers(data, name, "group")[0]
        for name, data in given.items()
    }
    keyed = [name for name, data in given.items() if isinstance(data, Mapping | pd.Series)]
    if any(is_reordering(read[a].labels, read[b].labels) for a in keyed for b in keyed):
        # One Series was sorted, so the default index of another names its groups too.
        read |= {name: _named_by_number(read[name]) for name in keyed}
    columns, groups = _in_one_order(read)
    # Both are kept small: with a million groups, allocation is most of a fit's time.
    codes = np.arange(len(columns[0]), dtype=np.int32)
    return GroupedRows(columns, codes, groups, np.broadcast_to(True, len(codes)), are_totals=True)


def _named_by_number(numbers: Labelled) -> Labelled:
    return replace(numbers, labels=pd.Index(np.asarray(numbers.labels)))


def _in_one_order(read: Mapping[str, Labelled]) -> tuple[tuple[Array, ...], pd.Index | None]:
    (name, first), *others = read.items()
    columns = [np.ravel(first.values)]
    for other, numbers in others:
        numbers = matched(numbers, first, other, name)
        if first.labels is None and numbers.labels is not None:
            raise ValueError(f"{other} has groups but {name} is one number. Give both per group.")
        if numbers.labels is not None and is_named(numbers.labels):
            first = replace(first, labels=numbers.labels)
        columns.append(np.broadcast_to(numbers.values, columns[0].shape))
    return tuple(columns), first.labels


def require_length(length: int, name: str, wanted: int, other: str) -> None:
    if length != wanted:
        raise ValueError(
            f"{other} has {wanted:,} rows but {name} has {length:,}. Give one of each per row."
        )


def real_column(data: object, name: str) -> Array:
    """Finite floats of shape (N,), with NaN where a value is missing."""
    column = as_column(data, name)
    if column.dtype.kind in "mMc":
        raise ValueError(
            f"{name} holds {column.dtype} values. Convert them to real numbers, such as days."
        )
    values, text = as_floats(column)
    if text is not None:
        raise ValueError(
            f"{name} holds {quoted(np.asarray(column)[text])} at position {text}, which is not a "
            "number. Correct it, or use NaN for a missing value."
        )
    if column.dtype.kind not in "biu" and (infinite := np.isinf(values)).any():
        raise ValueError(
            f"{name} is infinite at position {np.argmax(infinite)}. "
            "Correct it, or use NaN for a missing value."
        )
    return values


def count_of(groups: pd.Index | None) -> int:
    """Data with no groups are kept as one group."""
    return 1 if groups is None else len(groups)


def shaped(values: Array, groups: pd.Index | None) -> Array:
    """Shape (G,) as a fit shows it: () if there are no groups."""
    return np.reshape(values, () if groups is None else (len(groups),))
