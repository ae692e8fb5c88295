"""The summed statistics of a stream of batches, and its rows if they are few."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from conjugacy.core.arrays import Array
from conjugacy.core.sums import Additive
from conjugacy.models.command import Rows

MOST_KEPT_ROWS, MOST_KEPT_CELLS = 100_000, 2_000_000


@dataclass(frozen=True)
class Sum[S]:
    """`rows` is None if they were not asked for, or are too many to keep."""

    statistics: S
    rows: Rows | None


def summed[S: Additive](
    batches: Iterable[Rows],
    statistics: Callable[[Rows], S],
    *,
    repeats: str | None = None,
    keep_rows: bool = False,
) -> Sum[S]:
    """Add up `statistics(rows)`. The column `repeats`, if any, says how often each row occurred."""
    total: S | None = None
    kept = _KeptRows(keep_rows)
    for batch in batches:
        rows = {key: values for key, values in batch.items() if key != repeats}
        counts = (
            batch[repeats].fillna(0).to_numpy(np.int64) if repeats and repeats in batch else None
        )
        part = statistics(rows) if counts is None else _repeated(statistics, rows, counts)
        total = _plus(total, part)
        kept.add(rows, counts)
    if total is None:
        raise ValueError("Every count is 0, so there are no data. Choose another --count.")
    return Sum(total, kept.stacked())


class _KeptRows:
    """Every row, as often as it occurred, until there are too many."""

    def __init__(self, wanted: bool) -> None:
        self._parts: list[Rows] | None = [] if wanted else None
        self._size = 0.0

    def add(self, rows: Rows, counts: Array | None) -> None:
        self._size += len(next(iter(rows.values()))) if counts is None else counts.sum(dtype=float)
        width = max(values.shape[1] if values.ndim > 1 else 1 for values in rows.values())
        if self._size > min(MOST_KEPT_ROWS, MOST_KEPT_CELLS // width):
            self._parts = None
        if self._parts is not None:
            each = slice(None) if counts is None else np.repeat(np.arange(len(counts)), counts)
            self._parts.append({key: values.iloc[each] for key, values in rows.items()})

    def stacked(self) -> Rows | None:
        if self._parts is None:
            return None
        return {key: stacked([rows[key] for rows in self._parts]) for key in self._parts[0]}


def every_row(batches: Iterable[Rows], most_cells: int, refusal: str) -> Rows:
    """For a model that has no sums. A row comes as often as any column "count" says.

    Each keeps its number in the file as its index.
    """
    parts, cells = [], 0.0
    for batch in batches:
        counts = batch["count"].fillna(0) if "count" in batch else np.ones(len(batch["X"]))
        if (cells := cells + counts.sum() * batch["X"].shape[1]) > most_cells:
            raise ValueError(refusal)
        each = np.repeat(np.arange(len(counts)), np.asarray(counts, dtype=np.int64))
        parts.append({key: values.iloc[each] for key, values in batch.items() if key != "count"})
    index = np.concatenate([rows["X"].index for rows in parts])
    return {key: stacked([rows[key] for rows in parts]).set_axis(index) for key in parts[0]}


def _plus[S: Additive](total: S | None, part: S | None) -> S | None:
    return part if total is None else total if part is None else total + part


def _repeated[S: Additive](statistics: Callable[[Rows], S], rows: Rows, counts: Array) -> S | None:
    """By doubling, one binary digit of the counts at a time, so a billion costs 30 steps."""
    total: S | None = None
    for digit in reversed(range(int(counts.max()).bit_length())):
        total = _plus(total, total)
        if (chosen := (counts >> digit) & 1 == 1).any():
            total = _plus(total, statistics({key: values[chosen] for key, values in rows.items()}))
    return total


def stacked(parts: list[pd.Series] | list[pd.DataFrame]) -> pd.Series | pd.DataFrame:
    """One Series or frame from those of several batches."""
    if isinstance(parts[0], pd.DataFrame):
        return pd.DataFrame({name: stacked([part[name] for part in parts]) for name in parts[0]})
    if isinstance(parts[0].dtype, pd.CategoricalDtype):
        # The last batch knows every label.
        parts = [part.cat.set_categories(parts[-1].cat.categories) for part in parts]
    return pd.concat(parts, ignore_index=True)
