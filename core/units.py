"""The sums of each unit's rows, where a unit is a user, a school or a patient.

A unit's rows may lie in any batch, so all units are held until the last one. Memory grows with the
units, and not with the rows.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Self

import numpy as np
import pandas as pd

from conjugacy.core.arrays import Array
from conjugacy.core.grouped import count_of, require_length
from conjugacy.core.labels import align, as_column, positions
from conjugacy.core.threads import in_threads

# Whole numbers are their own codes if they leave at most so many places empty for each row.
_SPARSE = 2
_LEAST_FOR_THREADS = 200_000


@dataclass(frozen=True, eq=False)
class Cells:
    """One entry for each unit in each group where it has rows: every array has shape (M,).

    `codes` are indices of the `groups`, and `rows` counts the rows behind the `sums`.
    """

    ids: pd.Index
    codes: Array
    groups: pd.Index | None
    rows: Array
    sums: Mapping[str, Array]

    def __len__(self) -> int:
        return len(self.codes)

    def where(self, kept: Array) -> "Cells":
        sums = {name: values[kept] for name, values in self.sums.items()}
        return Cells(self.ids[kept], self.codes[kept], self.groups, self.rows[kept], sums)

    @cached_property
    def _further(self) -> pd.Index:
        """The ID of each cell that is not its unit's first. A unit's cells are neighbours."""
        return self.ids[1:][np.asarray(self.ids[1:] == self.ids[:-1], dtype=bool)]

    @property
    def units(self) -> int:
        return len(self) - len(self._further)

    @cached_property
    def shared(self) -> pd.Index:
        """The IDs that are in several groups."""
        return self._further.unique()


@dataclass(frozen=True, eq=False)
class UnitSums:
    """Batches add up with `+`, and `cells` has their total. `dropped` counts the rows with no ID.

    A term that a batch lacks is 0 there.

    >>> first = UnitSums.of(["u", "v", "u"], {"spend": np.array([1.0, 2.0, 4.0])})
    >>> total = (first + UnitSums.of(["v", None], {"spend": np.array([8.0, 16.0])})).cells
    >>> total.ids.tolist(), total.sums["spend"], total.rows
    (['u', 'v'], array([ 5., 10.]), array([2., 2.]))
    """

    parts: Sequence[Cells]
    dropped: int = 0

    @classmethod
    def of(
        cls,
        ids: object,
        terms: Mapping[str, Array],
        codes: Array | None = None,
        groups: pd.Index | None = None,
    ) -> Self:
        """From rows' `ids` and `terms` of shape (N,). A row whose code is −1 is passed over."""
        units, names = _numbered(as_column(ids, "unit"))
        for values in (*terms.values(), *(() if codes is None else (codes,))):
            require_length(len(units), "unit", len(values), "The table")
        codes = np.zeros(len(units), np.int8) if codes is None else codes
        dropped = 0
        if min(units.min(initial=0), codes.min(initial=0)) < 0:
            kept, dropped = (units >= 0) & (codes >= 0), int(((units < 0) & (codes >= 0)).sum())
            units, codes, terms = units[kept], codes[kept], {k: v[kept] for k, v in terms.items()}
        return cls([_summed(units, names, codes, groups, None, terms)], dropped)

    def __add__(self, other: Self) -> Self:
        parts = sorted([*self.parts, *other.parts], key=len, reverse=True)
        # Merging only once the rest outgrow the largest part keeps the work linear in the rows.
        is_due = sum(map(len, parts[1:])) >= len(parts[0])
        return type(self)([_merged(parts)] if is_due else parts, self.dropped + other.dropped)

    @cached_property
    def cells(self) -> Cells:
        return _merged(self.parts)


def _numbered(ids: pd.Series | pd.Categorical | pd.Index | Array) -> tuple[Array, pd.Index]:
    """Each row's index among some IDs, which include all that occur, or −1 where it has none."""
    if isinstance(ids.dtype, np.dtype) and ids.dtype.kind == "i" and len(ids):
        values = np.asarray(ids, dtype=np.intp)
        low, high = int(values.min()), int(values.max())
        for start in (min(low, 0), low):
            if high - start < _SPARSE * len(values):
                return values - start if start else values, pd.RangeIndex(start, high + 1)
    units, found = pd.factorize(ids)
    names = pd.Index(found)
    if isinstance(names, pd.CategoricalIndex):
        names = names.astype(names.categories.dtype)
    if names.dtype.kind == "f" and len(names) and abs(names).max() > 2**53:
        raise ValueError(
            "The units are floats too long to keep every digit, so different IDs may have merged. "
            "Read the column as text or as dtype 'Int64'."
        )
    if names.dtype == object and len(names) > names.astype(str).nunique():
        raise ValueError(
            "Some units are given both as a number and as text, such as 5 and '5'. Give the column "
            "one type, as with .astype(str)."
        )
    if names.dtype.kind == "O" and (is_empty := np.asarray(names == "", dtype=bool)).any():
        units = np.where(units == is_empty.argmax(), -1, units)
    return units, names


def _summed(
    units: Array,
    names: pd.Index,
    codes: Array,
    groups: pd.Index | None,
    rows: Array | None,
    terms: Mapping[str, Array],
) -> Cells:
    """Each entry stands for so many `rows`, or for one."""
    width = max(count_of(groups), 1)
    keys, size, known = units * width, len(names) * width, None
    keys += codes
    if size > 2 * _SPARSE * len(keys):
        keys, known = pd.factorize(keys, sort=True)
        size = len(known)

    def total(values: Array | None) -> Array:
        return np.bincount(keys, values, size)

    columns = [rows, *terms.values()]
    counts, *sums = (in_threads if len(keys) > _LEAST_FOR_THREADS else map)(total, columns)
    filled = np.flatnonzero(counts)
    unit, code = np.divmod(filled if known is None else known[filled], width)
    by_name = {name: values[filled] for name, values in zip(terms, sums, strict=True)}
    return Cells(names.take(unit), code.astype(np.int32), groups, counts[filled] * 1.0, by_name)


def _merged(parts: Sequence[Cells]) -> Cells:
    first, *others = parts
    if not others:
        return first
    groups = reduce(lambda so_far, part: align(so_far, part.groups, "group"), others, first.groups)

    def codes_of(part: Cells) -> Array:
        if groups is None or part.groups is None:
            return part.codes
        return np.asarray(positions(part.groups, groups)[part.codes])

    filled = [part for part in parts if len(part)] or [first]
    ids = filled[0].ids.append([part.ids for part in filled[1:]])
    codes, rows = (np.concatenate(list(map(f, filled))) for f in (codes_of, lambda p: p.rows))
    terms = {
        name: np.concatenate([part.sums.get(name, np.zeros(len(part))) for part in filled])
        for name in {name: None for part in parts for name in part.sums}
    }
    return _summed(*_numbered(ids), codes, groups, rows, terms)
