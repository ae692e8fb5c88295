"""Finds the table in a grid of text: its header, and the rows that hold data."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from conjugacy.tables.batches import Batch, matches, plain_name

PREVIEW_ROWS = 200


def _filled(row: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def names_found(row: Sequence[str], wanted: Sequence[str]) -> int:
    """How many of the wanted names a row holds."""
    plain = {plain_name(cell) for cell in row}
    return sum(plain_name(name) in plain for name in wanted)


def find_header(grid: Sequence[Sequence[str]], wanted: Sequence[str]) -> int:
    """The index of the header: a title above it is narrower, or lacks the wanted names."""
    widths = [_filled(row) for row in grid]
    found = [names_found(row, wanted) for row in grid]
    if max(found):
        rows = [i for i, count in enumerate(found) if count == max(found)]
        usual = max(widths[i] for i in rows)
    else:
        rows = [i for i, width in enumerate(widths) if width]
        usual = max(Counter(widths[i] for i in rows).items(), key=lambda w: (w[1], w[0]))[0]
    # The corner above a column of row names is often blank.
    return next(i for i in rows if widths[i] + (not grid[i][0].strip()) >= usual)


def header_index(
    path: Path, grid: Sequence[Sequence[str]], wanted: Sequence[str], row: int | None
) -> int:
    """The header that the user named by its row number, or else the one found."""
    if not any(map(_filled, grid)):
        raise ValueError(f"{path}: the file is empty. Give a table with a header and rows.")
    if row is None:
        return find_header(grid, wanted)
    if not 1 <= row <= len(grid) or not _filled(grid[row - 1]):
        raise ValueError(f"{path}, row {row}: there is no header here. Correct --header-row.")
    return row - 1


def column_names(grid: Sequence[Sequence[str]], header: int) -> list[str]:
    """The header's names, without the blank that a trailing separator leaves."""
    names = [cell.strip() for cell in grid[header]]
    while not names[-1]:
        names.pop()
    return names


def data_rows(
    path: Path, names: list[str], chunks: Iterable[list[Any]], first_row: int
) -> Iterator[Batch]:
    """Number the rows, drop the empty ones, and refuse those that do not fit the header.

    Chunks are lists of text arrays, in which null marks a cell that the row did not have.
    """
    for columns in chunks:
        rows = np.arange(first_row, first_row + len(columns[0]))
        first_row += len(rows)
        if (empty := _all_blank(columns)) is not None:
            columns, rows = [column.filter(~empty) for column in columns], rows[~empty]
        if not len(rows):
            continue
        if columns[len(names) - 1].null_count:
            raise ValueError(
                f"{path}, row {rows[first_true(columns[len(names) - 1].is_null())]}: there are "
                f"fewer cells than the header's {len(names)}. Complete the row or remove it; if "
                "the separator was mistaken, set --delimiter."
            )
        for extra in columns[len(names) :]:
            if not (blank := _is_blank(extra)).all():
                raise ValueError(
                    f"{path}, row {rows[blank.argmin()]}: there are more cells than the header's "
                    f"{len(names)}. Name every column, and quote cells that hold the separator."
                )
        _refuse_second_header(path, names, columns, rows)
        yield Batch(columns[: len(names)], rows)


def first_true(mask: Any) -> int:
    """The first position at which an Arrow mask is true, or −1."""
    return int(pc.index(mask, True).as_py())


def _is_blank(column: Any) -> Any:
    blank = pc.or_(pc.equal(pc.binary_length(column), 0), pc.utf8_is_space(column))
    return blank.fill_null(True).to_numpy(zero_copy_only=False)


def _all_blank(columns: list[Any]) -> Any:
    empty = True
    for column in columns:
        empty = empty & _is_blank(column)
        if not np.any(empty):
            return None
    return empty


def _refuse_second_header(path: Path, names: list[str], columns: list[Any], rows: Any) -> None:
    """Files that were joined end to end would otherwise count their headers as data."""
    if len(names) < 2 or not pc.any(pc.equal(columns[len(names) - 1], names[-1])).as_py():
        return
    same = reduce(
        pc.and_, (pc.equal(c, name) for c, name in zip(columns[1:], names[1:], strict=False))
    )
    for at in np.flatnonzero(same.to_numpy(zero_copy_only=False)):
        if matches(columns[0][at].as_py(), names[:1]):
            raise ValueError(f"{path}, row {rows[at]}: the header occurs again. Remove that row.")


def text_columns(grid: Sequence[Sequence[str]]) -> list[Any]:
    """Rows of equal length as Arrow text arrays."""
    return [pa.array(column, pa.string()) for column in zip(*grid, strict=True)]
