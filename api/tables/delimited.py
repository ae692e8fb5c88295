"""CSV and TSV files, parsed by Arrow. Every cell arrives as text, so none is retyped unseen."""

import csv
import io
import re
from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import chardet
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from conjugacy.tables.batches import Batch, ReadOptions, Table
from conjugacy.tables.body import data_rows
from conjugacy.tables.cells import first_true, raw_text
from conjugacy.tables.layout import PREVIEW_ROWS, find_header, find_layout, names_found
from conjugacy.tables.padding import Padding

_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
_SAMPLE_BYTES, _BLOCK_BYTES = 1 << 22, 1 << 20
_TOO_LONG = (
    f"a row is longer than {_BLOCK_BYTES >> 20} MB, which is the limit in a text file. Remove the "
    "column with the long cells, or save the table as Parquet. If no cell is so long, a quote is "
    "never closed: close it."
)


@dataclass(frozen=True)
class _Preview:
    """The first rows under one delimiter, and the line on which each ends."""

    delimiter: str
    grid: list[list[str]]
    last_lines: list[int]

    def merit(self, wanted: Sequence[str]) -> tuple[int, ...]:
        """Best is the delimiter that shows the wanted names and gives rows of one width."""
        if not any(cell.strip() for row in self.grid for cell in row):
            return (-1,)
        header = find_header(self.grid, wanted)
        widths = Counter(len(row) for row in self.grid[header:] if any(row))
        names = self.grid[header]
        regular = widths[len(names)] + (widths[len(names) + 1] if len(names) > 1 else 0)
        return names_found(names, wanted), len(names) > 1, regular, len(names)


def _bytes(path: Path) -> pa.NativeFile:
    """The file's content, decompressed if its name ends in .gz, .bz2 or .zst."""
    return pa.input_stream(str(path))


def _text(path: Path, encoding: str) -> io.TextIOWrapper:
    return io.TextIOWrapper(_bytes(path), encoding=encoding, newline="")


def _encoding(path: Path) -> str:
    with _bytes(path) as file:
        # The spaces keep an accent at the very end from passing as a UTF-8 character cut short.
        sample = file.read(_SAMPLE_BYTES) + b"    "
    found = chardet.detect(sample, max_bytes=_SAMPLE_BYTES, include_encodings=_ENCODINGS)
    return "utf-8" if found["encoding"] in (None, "ascii", "UTF-8-SIG") else str(found["encoding"])


@contextmanager
def _decoding(path: Path, encoding: str) -> Iterator[None]:
    try:
        yield
    except (UnicodeError, LookupError):
        raise ValueError(
            f"{path}: this is not text in {encoding}. Save it as CSV in UTF-8, or name its "
            "encoding, as in --encoding cp1252."
        ) from None
    except OSError as error:
        if error.errno:
            raise
        raise ValueError(f"{path}: the compressed file is damaged. Get it again.") from None


def _preview(lines: list[str], delimiter: str) -> _Preview:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=delimiter != " ")
    grid, last_lines = [], []
    try:
        for row in reader:
            grid.append(row or [""])
            last_lines.append(reader.line_num)
    except csv.Error:
        pass  # an overlong cell ends the preview; Arrow reads the file itself
    return _Preview(delimiter, grid, last_lines)


def _first_lines(path: Path, options: ReadOptions) -> tuple[str, list[str]]:
    """The file's encoding, and enough lines to find its header."""
    with _decoding(path, ""):
        encoding = options.encoding or _encoding(path)
    with _decoding(path, encoding), _text(path, encoding) as file:
        lines = list(islice(file, PREVIEW_ROWS + (options.header_row or 0)))
        if any("\0" in line for line in lines):
            raise UnicodeError
    lines[:1] = [line.removeprefix("\ufeff") for line in lines[:1]]
    return encoding, lines


def open_delimited(path: Path, wanted: Sequence[str], options: ReadOptions) -> Table:
    """Find the delimiter and the header from the first lines."""
    encoding, lines = _first_lines(path, options)
    previews = (_preview(lines, delimiter) for delimiter in options.delimiter or ",;\t|")
    preview = max(previews, key=lambda each: each.merit(wanted))
    layout = find_layout(path, preview.grid, wanted, options)
    header = max(layout.start - layout.extra_headers - 1, 0)

    def chunks() -> Generator[list[pa.Array]]:
        skipped = preview.last_lines[header - 1] if header else 0
        padding = Padding(preview.grid[header:], preview.delimiter)
        with (
            pa.csv.open_csv(
                _bytes(path),
                pa.csv.ReadOptions(
                    use_threads=False,
                    block_size=_BLOCK_BYTES,
                    skip_rows=skipped,
                    column_names=padding.keys,
                    encoding=encoding,
                ),
                pa.csv.ParseOptions(
                    delimiter=preview.delimiter,
                    newlines_in_values=True,
                    ignore_empty_lines=False,
                    invalid_row_handler=padding.set_aside,
                ),
                pa.csv.ConvertOptions(column_types=dict.fromkeys(padding.keys, pa.string())),
            ) as reader,
            ThreadPoolExecutor(1) as pool,
        ):
            padded = padding.restored(reader, skipped)
            # Arrow parses the next block while this one is being used.
            headers, ahead = layout.start - header, pool.submit(next, padded, None)
            while (batch := ahead.result()) is not None:
                ahead = pool.submit(next, padded, None)
                yield [_unquoted(column) for column in batch.slice(headers).columns]
                headers = 0

    def batches(table: Table) -> Iterator[Batch]:
        quotes = _Quotes(table, encoding, preview.delimiter, layout.start + 1)
        # Left to the garbage collector, the reader might be closed by its own thread.
        with _decoding(path, encoding), closing(chunks()) as unread:
            try:
                yield from data_rows(table, layout, map(quotes.checked, unread), options)
            except pa.ArrowInvalid as error:
                if "UTF8" in str(error) or "\ufffd" in str(error):
                    raise UnicodeError from None
                if "straddl" in str(error):
                    raise table.error(None, None, _TOO_LONG) from None
                row = re.search(r"Row #(\d+)", str(error))
                raise table.error(
                    int(row[1]) if row else None,
                    None,
                    f"the cells do not fit the header's {len(table.names)} columns. Quote cells "
                    "that hold the separator, and close every quote.",
                ) from None

    size = path.stat().st_size * len(lines) / max(1, sum(map(len, lines)))
    table = Table(path, layout.names, batches, size, point_is_unsure=preview.delimiter == ";")
    if options.encoding is None and not encoding.lower().startswith("utf"):
        table.assumption = (
            "The file is not in UTF-8, so it was read as Windows-1252, for Western languages. If "
            "its words look garbled, name its encoding, as in --encoding cp1251, cp1250 or gbk."
        )
    return table


def _unquoted(column: pa.Array) -> pa.Array:
    """Arrow takes a quote that follows a space, as in `1, "a"`, for part of the cell."""
    if b'"' not in raw_text(column):
        return column
    return pc.replace_substring_regex(column, r'^ +"([^"]*)" *$', r"\1")


class _Quotes:
    """A stray quote swallows rows into one cell, up to the next quote or the end of the file."""

    def __init__(self, table: Table, encoding: str, delimiter: str, first_row: int) -> None:
        self._table, self._encoding, self._delimiter = table, encoding, delimiter
        self._row, self._strictly_read, self._cautioned = first_row, False, False

    def checked(self, columns: list[pa.Array]) -> list[pa.Array]:
        for j, column in enumerate(columns[: len(self._table.names)]):
            if b"\n" in (text := raw_text(column)) or b"\r" in text:
                self._look_for_rows(column, j)
        self._row += len(columns[0])
        return columns

    def _look_for_rows(self, column: pa.Array, j: int) -> None:
        """Two stray quotes in one column are valid CSV: only the shape of the lines shows them."""
        mark, others = re.escape(self._delimiter), len(self._table.names) - 1

        def line(separators: int) -> str:
            count = f"{separators}" if separators <= 20 else "20,"
            return rf"([^{mark}\r\n]*{mark}){{{count}}}[^{mark}\r\n]*"

        def first_row(pattern: str) -> int | None:
            at = first_true(pc.match_substring_regex(column, pattern))
            return None if at < 0 else self._row + at

        whole = rf"[\r\n]+{line(others)}"
        if row := first_row(rf"^{line(others - j)}({whole}){{2,}}[\r\n]"):
            problem = "a quote opens here and runs over whole rows. Close it, or remove it."
            raise self._table.error(row, j, problem)
        if not self._strictly_read:
            self._read_strictly()
        joined = others and first_row(rf"^{line(others - j)}({whole})?[\r\n]+{line(j)}$")
        if joined and not self._cautioned:
            problem = "a quote joins lines that each look like a row. They count as one."
            self._table.caution(problem, joined, j)
            self._cautioned = True

    def _read_strictly(self) -> None:
        """A cell may hold a line break, but then it ends where its closing quote stands."""
        self._strictly_read = True
        with _text(self._table.path, self._encoding) as file:
            lines = (line.rstrip(" \r\n") + "\n" for line in file)
            reader, row = csv.reader(lines, delimiter=self._delimiter, strict=True), 0
            while True:
                before, row = reader.line_num, row + 1
                try:
                    if next(reader, None) is None:
                        return
                except csv.Error as error:
                    if reader.line_num > before + 1 and "limit" not in str(error):
                        problem = (
                            "a quote opens here and runs into the next row. Close it, or remove it."
                        )
                        raise self._table.error(row, None, problem) from None
