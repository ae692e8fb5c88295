"""Statistics of Dask collections, reduced where the partitions are."""

from collections.abc import Callable, Sequence
from itertools import combinations, pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from conjugacy.core.arrays import Array
from conjugacy.core.labels import as_column, as_pandas

if TYPE_CHECKING:
    from dask.array import Array as DaskArray
    from dask.dataframe import DataFrame as DaskFrame
    from dask.delayed import Delayed

type Block = pd.DataFrame | pd.Series | Array
type Partitions = list[Delayed | Block]
"""One argument's rows. That of an argument left out is empty."""
type Sums = tuple[Any, ...]
"""Any things that add up with `+`."""


class _UnevenError(Exception):
    """The arguments' partitions are cut at different rows."""


def is_dask(data: object) -> bool:
    """Whether this is a Dask array, frame or series."""
    return hasattr(data, "to_delayed") and hasattr(data, "__dask_graph__")


def is_dask_array(data: object) -> bool:
    return is_dask(data) and hasattr(data, "numblocks")


def reduce_partitions(summarise: Callable[..., Sums], *columns: object) -> Sums:
    """Sum the tuples summarise(*partition), term by term. Only the total travels back."""
    if any(isinstance(c, dict) and any(map(is_dask, c.values())) for c in columns):
        return summarise(*gathered(*columns))
    parts = _partitions(columns)
    # Counting the rows costs a pass over the data, so first hope that the cuts agree.
    if len({len(each) for each in parts if each}) == 1:
        try:
            return _total(summarise, parts)
        except _UnevenError:
            pass
    leader = next(i for i, column in enumerate(columns) if is_dask(column))
    return _total(summarise, _cut_alike(parts, leader))


def gathered(*columns: Any) -> list[Any]:
    """The arguments with all that is Dask's brought into memory at once, so that rows stay paired.

    An argument may be a dict of columns.
    """
    tables = [column if isinstance(column, dict) else {None: column} for column in columns]
    lazy = {id(each): each for table in tables for each in table.values() if is_dask(each)}
    if not lazy:
        return list(columns)
    import dask

    parts = dask.compute(*_partitions(list(lazy.values())))
    whole = dict(zip(lazy, map(_joined, parts), strict=True))
    return [
        {name: whole.get(id(each), each) for name, each in column.items()}
        if isinstance(column, dict)
        else whole.get(id(column), column)
        for column in columns
    ]


def _partitions(columns: Sequence[object]) -> list[Partitions]:
    arrays = {i: _blocks_of_rows(c) for i, c in enumerate(columns) if is_dask_array(c)}
    frames = {i: c for i, c in enumerate(columns) if is_dask(c) and i not in arrays}
    planned = _planned_together(list(frames.values()))
    if arrays:
        _refuse_separate_shuffles([*arrays.values(), *planned[:1]])
    lazy = arrays | dict(zip(frames, planned, strict=True))
    return [lazy[i] if i in lazy else _in_memory(column) for i, column in enumerate(columns)]


def _blocks_of_rows(array: "DaskArray") -> Partitions:
    return list(array.rechunk(dict.fromkeys(range(1, array.ndim), -1)).to_delayed().ravel())


def _planned_together(frames: Sequence["DaskFrame"]) -> list[Partitions]:
    """A shuffle, as in a merge, leaves rows in their order of arrival, which differs each time.

    Planned apart, each column would get a shuffle of its own, and meet other rows' values.
    """
    if not frames:
        return []
    from dask.base import collections_to_expr
    from dask.delayed import Delayed
    from dask.highlevelgraph import HighLevelGraph

    plan = collections_to_expr(frames).optimize()
    layer = f"columns-{plan.deterministic_token}"
    graph = HighLevelGraph.from_collections(layer, plan.__dask_graph__())
    return [[Delayed(key, graph, layer=layer) for key in keys] for keys in plan.__dask_keys__()]


def _refuse_separate_shuffles(arguments: Sequence[Sequence["Delayed"]]) -> None:
    """The array of a column was planned when it was made, so it cannot share a shuffle later."""
    # Every shuffle of a frame waits at a task of this name.
    shuffles = [{key for key in each[0].dask if "barrier-" in str(key)} for each in arguments]
    if any(first.isdisjoint(second) for first, second in combinations(filter(None, shuffles), 2)):
        raise ValueError(
            "These Dask arguments are each shuffled on their own, as after a merge, so their rows "
            "have no common order. Pass the frame's columns and not their arrays, or call "
            "persist() on the frame first."
        )


def _in_memory(column: object) -> Partitions:
    if column is None:
        return []
    whole = as_pandas(column)
    if isinstance(whole, dict):
        return [pd.DataFrame(whole)]
    if hasattr(whole, "shape"):
        return [whole]
    return [np.asarray(whole) if np.ndim(whole) > 1 else as_column(whole, "Each argument")]


def _total(summarise: Callable[..., Sums], parts: Sequence[Partitions]) -> Sums:
    import dask

    count = max(map(len, parts))
    rows = zip(*(each or [None] * count for each in parts), strict=True)
    pieces = [dask.delayed(_of_even)(summarise, *row) for row in rows]
    while len(pieces) > 1:
        pairs = zip(pieces[::2], pieces[1::2], strict=False)
        odd_one = pieces[-1:] if len(pieces) % 2 else []
        pieces = [dask.delayed(_added)(*pair) for pair in pairs] + odd_one
    total: Sums | None = pieces[0].compute()
    if total is None:
        raise _UnevenError
    return total


def _of_even(summarise: Callable[..., Sums], *parts: Block | None) -> Sums | None:
    even = len({len(part) for part in parts if part is not None}) == 1
    return summarise(*parts) if even else None


def _added(first: Sums | None, second: Sums | None) -> Sums | None:
    if first is None or second is None:
        return None
    return tuple(a + b for a, b in zip(first, second, strict=True))


def _cut_alike(parts: Sequence[Partitions], leader: int) -> list[Partitions]:
    """Each argument's partitions, cut at the rows where the leader's are."""
    import dask

    sizes = dask.compute(*([_lazily(len, part) for part in each] for each in parts))
    ends = [np.cumsum([0, *lengths]) for lengths in sizes]
    for each, own in zip(parts, ends, strict=True):
        if each and own[-1] != ends[leader][-1]:
            raise ValueError(
                f"The arguments have {ends[leader][-1]:,} and {own[-1]:,} rows. "
                "Give one value per row."
            )
    spans = list(pairwise(ends[leader].tolist()))
    return [
        [_between(each, own, *span) for span in spans] if each else []
        for each, own in zip(parts, ends, strict=True)
    ]


def _between(parts: Partitions, ends: Array, start: int, stop: int) -> "Delayed":
    """The rows from `start` to `stop` of partitions that are cut at `ends`."""
    import dask

    touched = np.flatnonzero((ends[1:] > start) & (ends[:-1] < stop)).tolist() or [0]
    cuts = [(parts[i], max(start - ends[i], 0), max(stop - ends[i], 0)) for i in touched]
    return dask.delayed(_joined)([_lazily(_rows, *cut) for cut in cuts])


def _lazily(function: Callable[..., object], part: "Delayed | Block", *more: int) -> object:
    import dask

    return (dask.delayed(function) if dask.is_dask_collection(part) else function)(part, *more)


def _rows(part: Block, start: int, stop: int) -> Block:
    return getattr(part, "iloc", part)[start:stop]


def _joined(parts: list[Block]) -> Block:
    if len(parts) == 1:
        return parts[0]
    if not hasattr(parts[0], "iloc"):
        return np.concatenate(parts)
    # Unlike pandas' own, this keeps a column categorical when partitions differ in categories.
    from dask.dataframe.dispatch import concat

    return concat(parts, uniform=True)
