"""The rows of the data, read once: a tall sparse matrix M gives way to a short R with RᵀR = MᵀM."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
from scipy import sparse

from conjugacy.core.arrays import Array

_NUMBERS_AT_ONCE = 2_000_000


class _Block(NamedTuple):
    """Dense rows, over some rising columns."""

    columns: Array
    rows: Array


def compressed(matrix: sparse.csr_array) -> sparse.csr_array:
    """Rows that have a column to themselves stay as they are, and so do all that are few."""
    counts = np.bincount(matrix.indices, minlength=matrix.shape[1])
    matrix = matrix[np.diff(matrix.indptr) > 0]
    is_alone = np.minimum.reduceat(counts[matrix.indices], matrix.indptr[:-1]) == 1
    tall = matrix[~is_alone]
    if tall.shape[0] <= 1.5 * len(np.unique(tall.indices)):
        return matrix
    # The rarest columns first, such as a group's own, so that R stays sparse.
    order = np.argsort(counts, kind="stable")
    triangle = _triangle(tall[:, order].sorted_indices())
    return sparse.vstack([matrix[is_alone], triangle[:, np.argsort(order)]], "csr")


def _triangle(matrix: sparse.csr_array) -> sparse.csr_array:
    """Multifrontal QR (George and Heath 1980; Davis 2011).

    The rows that start at one column are factored together. One row of R is left there, and the
    others wait at the column where they now start.
    """
    leads = matrix.indices[matrix.indptr[:-1]]
    matrix, ends = matrix[np.argsort(leads, kind="stable")], np.bincount(leads).cumsum()
    waiting, done = defaultdict[int, list[_Block]](list), list[_Block]()
    step = 1 + _NUMBERS_AT_ONCE // min(matrix.shape[1], 1000)
    for column in range(matrix.shape[1]):
        first, last = (ends[min(j, len(ends) - 1)] if j >= 0 else 0 for j in (column - 1, column))
        for start in range(first, last, step):
            _queue(waiting[column], _dense(matrix, start, min(start + step, last)))
        if blocks := waiting.pop(column, None):
            columns, rows = _factored(blocks)
            done.append(_Block(columns, rows[0]))
            if len(rows) > 1:
                _queue(waiting[int(columns[1])], _Block(columns[1:], rows[1:, 1:]))
    columns, values = (np.concatenate(each) for each in zip(*done, strict=True))
    starts = np.cumsum([0, *(len(block.columns) for block in done)])
    return sparse.csr_array((values, columns, starts), (len(done), matrix.shape[1]))


def _dense(matrix: sparse.csr_array, start: int, stop: int) -> _Block:
    entries = slice(matrix.indptr[start], matrix.indptr[stop])
    columns, positions = np.unique(matrix.indices[entries], return_inverse=True)
    rows = np.zeros((stop - start, len(columns)))
    numbers = np.repeat(np.arange(len(rows)), np.diff(matrix.indptr[start : stop + 1]))
    rows[numbers, positions] = matrix.data[entries]
    return _Block(columns, rows)


def _queue(blocks: list[_Block], block: _Block) -> None:
    """A queue that has grown long is factored early, to bound the memory."""
    blocks.append(block)
    if len(blocks) > 64 or sum(len(each.rows) for each in blocks) > 4000:
        blocks[:] = [_factored(blocks)]


def _factored(blocks: list[_Block]) -> _Block:
    if len(blocks) == 1 and not np.tril(blocks[0].rows, -1).any():
        return _Block(blocks[0].columns, blocks[0].rows[: len(blocks[0].columns)])
    columns = np.unique(np.concatenate([block.columns for block in blocks]))
    stacked, start = np.zeros((sum(len(block.rows) for block in blocks), len(columns))), 0
    for own, rows in blocks:
        stacked[start : (start := start + len(rows)), np.searchsorted(columns, own)] = rows
    return _Block(columns, np.linalg.qr(stacked, "r"))
