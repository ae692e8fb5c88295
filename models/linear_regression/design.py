"""A table's columns as a design matrix: numbers as they are, and text as indicators."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from conjugacy.core.arrays import Array
from conjugacy.core.errors import warn
from conjugacy.core.grouped import real_column
from conjugacy.core.labels import as_labels, as_pandas, encode, is_named, is_reordering, positions
from conjugacy.core.rows import refuse_reordering
from conjugacy.core.threads import blocks
from conjugacy.core.types import Column, Label, Table
from conjugacy.core.wording import counted, listed, nearest, quoted

MOST_LEVELS = 1000
_FIGURE = r"\W{0,3}\d[\d., ]*[%$€£]?"


@dataclass(frozen=True, eq=False)
class DesignLayout:
    """X's columns and, for each one of text, its levels. Every level has an indicator here."""

    columns: pd.Index
    levels: tuple[pd.Index | None, ...]

    def __post_init__(self) -> None:
        for name, levels in zip(self.columns, self.levels, strict=True):
            if levels is not None and len(levels) > MOST_LEVELS:
                raise ValueError(
                    f"Column {quoted(name)} has over {MOST_LEVELS:,} different texts, such as "
                    f"{listed(levels, 3)}. Leave it out if it names the rows, or group its levels."
                )

    @property
    def has_text(self) -> bool:
        return any(levels is not None for levels in self.levels)

    @property
    def starts(self) -> Array:
        """Where each column's entries begin and, last, how many there are in all."""
        return np.cumsum([0, *(1 if levels is None else len(levels) for levels in self.levels)])

    def order_of(self, given: pd.Index, spare: bool = False) -> Array:
        """Where these columns stand among others: by name, or by position if either has none."""
        if is_named(self.columns) and is_named(given):
            found = positions(self.columns, given)
            unused = given[positions(given, self.columns) < 0]
            if (found < 0).any():
                absent = self.columns[found < 0]
                hint = nearest(absent[0], unused) if len(unused) else "Add it."
                raise ValueError(f"X lacks the fit's column {listed(absent)}. {hint}")
            if len(unused) and not spare:
                raise ValueError(f"The fit has no column {listed(unused)}. Give the same columns.")
            return found
        if is_reordering(self.columns, given):
            refuse_reordering(given, self.columns)
        if len(given) != len(self.columns):
            raise ValueError(
                f"X has {counted(len(given), 'column')}, but the fit has {len(self.columns)}: "
                f"{listed(self.columns)}. Give the same columns."
            )
        return np.arange(len(given))


@dataclass(frozen=True)
class Design:
    """Rows that are expanded a block at a time, so that memory stays flat.

    `cells` is a numeric matrix, or a list with each column's numbers or its levels' codes.
    """

    layout: DesignLayout
    cells: Array | list[Array]
    index: pd.Index

    def block(self, rows: slice, shift: Array, spare: int = 0) -> Array:
        """A column of ones, these rows less `shift`, and `spare` empty columns. Gaps are NaN."""
        starts, cells = self.layout.starts + 1, self.cells
        shape = (len(range(len(self.index))[rows]), starts[-1] + spare)
        by_row = isinstance(cells, np.ndarray) and not cells.flags.f_contiguous
        out = np.empty(shape, order="C" if by_row else "F")
        out[:, 0] = 1
        if isinstance(cells, np.ndarray):
            np.subtract(cells[rows], shift, out=out[:, 1 : starts[-1]])
            return out
        for start, levels, column in zip(starts, self.layout.levels, cells, strict=False):
            if levels is None:
                np.subtract(column[rows], shift[start - 1], out=out[:, start], dtype=float)
            else:
                out[:, start : start + len(levels)] = column[rows, None] == np.arange(len(levels))
                out[column[rows] < 0, 0] = np.nan
        return out

    def products(self, weights: Array, kept: Array | None) -> Array:
        """Σ weight × entry for each entry, over the rows that are `kept`. None keeps all."""
        if isinstance(cells := self.cells, np.ndarray):
            # In blocks, since cells that are not 64-bit floats are copied.
            parts = blocks(len(weights), 1 + 200_000 // cells.shape[1])
            at = None if kept is None else np.flatnonzero(kept)
            sums = [weights[rows] @ cells[rows if at is None else at[rows]] for rows in parts]
            return np.asarray(np.sum(sums, axis=0))
        columns = (column if kept is None else column[kept] for column in cells)
        return np.hstack(
            [
                weights @ column if levels is None else np.bincount(column, weights, len(levels))
                for levels, column in zip(self.layout.levels, columns, strict=True)
            ]
        )

    def numbers(self) -> dict[Label, Array]:
        """The numeric columns, by name."""
        columns = self.cells.T if isinstance(self.cells, np.ndarray) else self.cells
        each = zip(self.layout.columns, self.layout.levels, columns, strict=True)
        return {name: column for name, levels, column in each if levels is None}

    def gaps(self) -> Array:
        """The mask of the rows that lack a cell."""
        if isinstance(self.cells, np.ndarray):
            return np.asarray(np.isnan(self.cells).any(axis=1))
        each = zip(self.layout.levels, self.cells, strict=True)
        return np.any([np.isnan(c) if levels is None else c < 0 for levels, c in each], axis=0)

    def complete(self, block: Array, rows: slice) -> Array:
        """Which rows of a block have no gap. An infinite cell is refused."""
        if (infinite := np.isinf(block[:, 1 : self.layout.starts[-1] + 1])).any():
            row, entry = np.argwhere(infinite)[0]
            column = self.layout.columns[np.searchsorted(self.layout.starts, entry, "right") - 1]
            raise ValueError(
                f"Row {quoted(self.index[rows][row])} is infinite in column {quoted(column)}. "
                "Correct it, or use NaN for a missing value."
            )
        return np.asarray(~np.isnan(block).any(axis=1))


def read_design(
    X: Table | Column, fitted: DesignLayout | None = None, unknown_is_gap: bool = False
) -> Design:
    """Read X. Given a fit's layout, read its columns and its levels."""
    table = _as_table(X, one_row=fitted is not None and len(fitted.columns) > 1)
    if isinstance(table, np.ndarray) and not (fitted and fitted.has_text):
        names = pd.RangeIndex(table.shape[1])
        if fitted is not None:
            fitted.order_of(names)
        layout = fitted or DesignLayout(names, (None,) * len(names))
        return Design(layout, table, pd.RangeIndex(len(table)))
    frame = pd.DataFrame(table)
    return _new_design(frame) if fitted is None else _design_under(fitted, frame, unknown_is_gap)


def _new_design(frame: pd.DataFrame) -> Design:
    """The frame under the layout that its own columns give."""
    names = as_labels(frame.columns, "columns")
    read = [_first_reading(column) for _, column in frame.items()]
    layout = DesignLayout(names, tuple(levels for _, levels in read))
    return Design(layout, [cells for cells, _ in read], frame.index)


def _design_under(layout: DesignLayout, frame: pd.DataFrame, unknown_is_gap: bool) -> Design:
    order = layout.order_of(as_labels(frame.columns, "columns"), spare=True)
    columns = [column for _, column in frame.items()]
    cells = [
        _numbers(columns[i]) if levels is None else _codes(columns[i], levels, unknown_is_gap)
        for i, levels in zip(order, layout.levels, strict=True)
    ]
    return Design(layout, cells, frame.index)


def _as_table(X: Table | Column, one_row: bool) -> pd.DataFrame | Array:
    """A frame, or a numeric matrix. A flat sequence is one column, or one row of a wider fit."""
    table = as_pandas(X)
    if isinstance(table, Mapping):
        single = all(map(np.isscalar, table.values()))
        table = pd.DataFrame({k: as_pandas(v) for k, v in table.items()}, [0] if single else None)
    elif isinstance(table, pd.Series):
        table = table.to_frame().T if one_row else table.to_frame()
    elif not isinstance(table, pd.DataFrame):
        matrix = _as_matrix(table, one_row)
        table = matrix if matrix.dtype.kind in "biuf" else pd.DataFrame(matrix)
    if not table.shape[1]:
        raise ValueError("X has no columns. Give at least one; for a mean alone, use NormalMeans.")
    return table


def _as_matrix(rows: object, one_row: bool) -> Array:
    """Lists and masked arrays become objects, so that each cell keeps its type, or its gap."""
    if hasattr(rows, "toarray"):
        raise ValueError("X is a sparse matrix. Pass X.toarray().")
    if isinstance(rows, np.ma.MaskedArray):
        rows = rows.tolist()
    matrix = np.asarray(rows) if hasattr(rows, "shape") else np.array(rows, dtype=object)
    if matrix.ndim == 1 and not (len(matrix) and np.ndim(matrix[0])):
        matrix = matrix[None, :] if one_row else matrix[:, None]
    if matrix.ndim != 2:
        raise ValueError(
            f"X must have shape (rows, columns), with rows of one length; got {matrix.shape}."
        )
    return matrix


def _numbers(column: pd.Series) -> Array:
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        return np.asarray(column)
    return real_column(column, f"Column {quoted(column.name)}")


def _first_reading(column: pd.Series) -> tuple[Array, pd.Index | None]:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.cat.codes.to_numpy(), as_labels(list(column.cat.categories), "levels")
    kind = pd.api.types.infer_dtype(column)
    if kind in ("date", "time", "period", "interval"):
        raise ValueError(f"Column {quoted(column.name)} holds a {kind}. Make it numbers or text.")
    if kind != "string":
        return _numbers(column), None
    codes, levels = encode(column, f"levels of {quoted(column.name)}")
    if not len(levels):
        return codes, levels
    numeric = pd.to_numeric(levels, errors="coerce").notna()
    figures = numeric | levels.str.fullmatch(_FIGURE)
    if figures.sum() > 2 and figures.mean() > 0.5:
        odd = "" if numeric.all() else f", because of {listed(levels[~numeric], 3)}"
        problem = f"Column {quoted(column.name)} holds numbers as text{odd}"
        remedy = (
            "Convert it with pd.to_numeric, once it has only digits and points, or, for an "
            "indicator of each value, with astype('category')."
        )
        if len(levels) > 20 and numeric.mean() > 0.8:
            raise ValueError(f"{problem}. {remedy}")
        warn(f"{problem}, so it gets no single slope. {remedy}")
    return codes, levels


def _codes(column: pd.Series, levels: pd.Index, unknown_is_gap: bool) -> Array:
    codes, found = pd.factorize(column)
    indices = positions(found, levels)
    if (indices < 0).any() and not unknown_is_gap:
        unknown = found[int(np.argmin(indices))]
        raise ValueError(
            f"Column {quoted(column.name)} holds {quoted(unknown)}, which the fit has not seen. "
            f"{nearest(unknown, levels)}"
        )
    return np.asarray(np.append(indices, -1)[codes])
