"""Opens a table by the format of its file."""

from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa

from conjugacy.core.progress import progress
from conjugacy.core.threads import blocks
from conjugacy.core.types import FilePath
from conjugacy.core.wording import listed, nearest, quoted
from conjugacy.tables.batches import Batch, ReadOptions, Table
from conjugacy.tables.body import data_rows, text_columns
from conjugacy.tables.delimited import open_delimited
from conjugacy.tables.layout import PREVIEW_ROWS, Grid, find_layout, names_found

_CELLS_PER_BATCH, _LONG_TABLE = 400_000, 300_000

type _Sheet = Sequence[Sequence[object]]


@contextmanager
def reading(
    file: FilePath, wanted: Sequence[str], options: ReadOptions
) -> Iterator[tuple[Table, Iterator[Batch]]]:
    """A table and its batches, with progress. Once all are read, its warnings follow."""
    table, is_read = open_table(file, wanted, options), False

    def batches() -> Generator[Batch]:
        nonlocal is_read
        for batch in table.batches():
            if len(batch.rows):
                yield batch
                done(min(batch.rows[-1] / table.size, 1))
        is_read = True

    try:
        with (
            progress(f"Reading {table.path.name}", table.size > _LONG_TABLE) as done,
            closing(batches()) as unread,
        ):
            yield table, unread
    except ValueError:
        # Rows that were left out may be why there are too few.
        if is_read:
            table.announce()
        raise
    table.announce()


def open_table(file: FilePath, wanted: Sequence[str], options: ReadOptions) -> Table:
    """The `wanted` column names help to tell the header from a title above it."""
    path = Path(file)
    if not path.is_file():
        what = "this is a folder or a stream" if path.exists() else "there is no such file"
        raise ValueError(f"{path}: {what}. Give the path of a CSV, TSV, Parquet or xlsx file.")
    if path.suffix.lower() in (".parquet", ".pq"):
        return _open_parquet(path)
    if path.suffix.lower() in (".xlsx", ".xlsm", ".xls", ".ods"):
        return _open_workbook(path, wanted, options)
    if path.suffix.lower() in (".zip", ".7z", ".rar", ".tar", ".xz"):
        raise ValueError(f"{path}: this is an archive. Unpack it, and give the table inside.")
    return open_delimited(path, wanted, options)


def _open_parquet(path: Path) -> Table:
    # Registers the types in which pandas stores periods and intervals.
    import pandas.core.arrays.arrow.extension_types  # noqa: F401
    import pyarrow.parquet as pq

    damaged = ValueError(f"{path}: this is not a whole Parquet file. Export it again.")
    try:
        with pq.ParquetFile(path) as file:
            stored, metadata = file.schema_arrow.names, file.metadata
    except (pa.ArrowException, OSError):
        raise damaged from None
    # pandas stores an index that has no name under this one.
    names = ["" if name.startswith("__index_level_") else name.strip() for name in stored]

    def batches(table: Table) -> Iterator[Batch]:
        first = 1
        try:
            with pq.ParquetFile(path, buffer_size=1 << 20, pre_buffer=False) as file:
                for batch in file.iter_batches(1 + _CELLS_PER_BATCH // max(len(names), 4)):
                    yield Batch(list(map(_decoded, batch.columns)), np.arange(len(batch)) + first)
                    first += len(batch)
        except (pa.ArrowException, OSError):
            raise damaged from None

    return Table(path, names, batches, metadata.num_rows)


def _decoded(column: pa.Array) -> pa.Array:
    """Whatever is text, or can be shown as nothing else, as plain Arrow text."""
    column = column.dictionary_decode() if pa.types.is_dictionary(column.type) else column
    kind = column.type
    if kind in (pa.large_string(), pa.string_view()):
        return column.cast(pa.string())
    if isinstance(kind, pa.BaseExtensionType):
        values = (
            column.to_pandas() if kind.extension_name.startswith("pandas.") else column.tolist()
        )
        pairs = zip(values, column.is_valid().tolist(), strict=True)
        return pa.array([str(value) if valid else None for value, valid in pairs], pa.string())
    if "binary" in str(kind) and not pa.types.is_nested(kind):
        return pa.array([_bytes_text(value) for value in column.tolist()], pa.string())
    return column


def _bytes_text(value: bytes | None) -> str | None:
    if value is None:
        return None
    text = value.decode(errors="replace")
    return text if text.isprintable() and "\ufffd" not in text else value.hex()


def _cell_text(value: object) -> str:
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)


def _read_sheets(path: Path, options: ReadOptions) -> Mapping[str, _Sheet]:
    """The sheet that the user named, or else all."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with CalamineWorkbook.from_path(path) as book:
            if options.sheet is not None and options.sheet not in book.sheet_names:
                hint = nearest(options.sheet, book.sheet_names)
                raise ValueError(f"{path}: there is no sheet {quoted(options.sheet)}. {hint}")
            names = [options.sheet] if options.sheet else book.sheet_names
            sheets = (book.get_sheet_by_name(name, load_merged_cells=False) for name in names)
            return {sheet.name: sheet.to_python(skip_empty_area=False) for sheet in sheets}
    except CalamineError:
        raise ValueError(
            f"{path}: this is not a readable workbook. Save it again, without a password."
        ) from None


def _preview(sheet: _Sheet, options: ReadOptions) -> Grid:
    rows = sheet[: PREVIEW_ROWS + (options.header_row or 0)]
    return [[_cell_text(cell) for cell in row] for row in rows]


def _best_sheet(path: Path, previews: Mapping[str, Grid], wanted: Sequence[str]) -> str:
    """The one with most of the wanted names in a row."""
    merits = {
        name: max((names_found(row, wanted) for row in grid), default=-1)
        for name, grid in previews.items()
    }
    best = [name for name, merit in merits.items() if merit == max(merits.values())]
    if len(best) > 1 and merits[best[0]] >= len(wanted):
        raise ValueError(
            f"{path}: the sheets {listed(best)} could each be meant. Choose one with --sheet."
        )
    return best[0]


def _open_workbook(path: Path, wanted: Sequence[str], options: ReadOptions) -> Table:
    sheets = _read_sheets(path, options)
    previews = {name: _preview(sheet, options) for name, sheet in sheets.items()}
    best = _best_sheet(path, previews, wanted)
    layout = find_layout(path, previews[best], wanted, options)
    names, body = layout.names, sheets[best][layout.start :]

    def batches(table: Table) -> Iterator[Batch]:
        # In a sheet, cells cannot slip between columns, so notes beside the table do no harm.
        chunks = (
            text_columns([[_cell_text(cell) for cell in row[: len(names)]] for row in body[block]])
            for block in blocks(len(body), 1 + _CELLS_PER_BATCH // len(names))
        )
        return data_rows(table, layout, chunks, options)

    fractions = any(
        isinstance(cell, float) and not cell.is_integer() for row in body for cell in row
    )
    return Table(path, names, batches, len(body), decimal="." if fractions else None)
