"""CSV and TSV files, parsed by Arrow. Every cell arrives as text, so none is retyped unseen."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import chardet
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from conjugacy.tables.batches import Batch, ReadOptions, Table
from conjugacy.tables.layout import (
    PREVIEW_ROWS,
    column_names,
    data_rows,
    find_header,
    first_true,
    header_index,
    names_found,
)

_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
_SAMPLE_BYTES, _BLOCK_BYTES = 1 << 22, 1 << 20


@dataclass(frozen=True)
class _Preview:
    """The first rows under one delimiter, and the line on which each ends."""

    delimiter: str
    grid: list[list[str]]
    last_lines: list[int]

    def merit(self, wanted: Sequence[str]) -> tuple[Any, ...]:
        """Best is the delimiter that shows the wanted names and gives rows of one width."""
        if not any(cell.strip() for row in self.grid for cell in row):
            return (-1,)
        header = find_header(self.grid, wanted)
        widths = Counter(len(row) for row in self.grid[header:] if any(row))
        names = self.grid[header]
        regular = widths[len(names)] + (widths[len(names) + 1] if len(names) > 1 else 0)
        return names_found(names, wanted), len(names) > 1, regular, len(names)


def _encoding(path: Path) -> str:
    with path.open("rb") as file:
        # The spaces keep an accent at the very end from passing as a UTF-8 character cut short.
        sample = file.read(_SAMPLE_BYTES) + b"    "
    found = chardet.detect(sample, max_bytes=_SAMPLE_BYTES, include_encodings=_ENCODINGS)[
        "encoding"
    ]
    return "utf-8" if found in (None, "ascii", "UTF-8-SIG") else str(found)


def _preview(lines: list[str], delimiter: str) -> _Preview:
    reader, grid, last_lines = (
        csv.reader(lines, delimiter=delimiter, skipinitialspace=delimiter != " "),
        [],
        [],
    )
    try:
        for row in reader:
            grid.append(row or [""])
            last_lines.append(reader.line_num)
    except csv.Error:
        pass  # an overlong cell ends the preview; Arrow reads the file itself
    return _Preview(delimiter, grid, last_lines)


def open_delimited(path: Path, wanted: Sequence[str], options: ReadOptions) -> Table:
    """Find the delimiter and the header from the first lines."""
    encoding = options.encoding or _encoding(path)
    undecodable = ValueError(
        f"{path}: this is not text in {encoding}. Save it as CSV in UTF-8, or name its encoding, "
        "as in --encoding cp1252."
    )
    try:
        with path.open(encoding=encoding, newline="") as file:
            lines = list(islice(file, PREVIEW_ROWS + (options.header_row or 0)))
    except (UnicodeError, LookupError):
        raise undecodable from None
    if any("\0" in line for line in lines):
        raise undecodable
    lines[:1] = [line.removeprefix("\ufeff") for line in lines[:1]]
    previews = (_preview(lines, delimiter) for delimiter in options.delimiter or ",;\t|")
    preview = max(previews, key=lambda each: each.merit(wanted))
    header = header_index(path, preview.grid, wanted, options.header_row)
    names = column_names(preview.grid, header)
    width = max(map(len, preview.grid[header:]))

    def chunks() -> Iterator[list[Any]]:
        keys = [str(i) for i in range(width)]
        skipped = preview.last_lines[header - 1] if header else 0
        with pa.csv.open_csv(
            pa.OSFile(str(path)),
            pa.csv.ReadOptions(
                use_threads=False,
                block_size=_BLOCK_BYTES,
                skip_rows=skipped,
                column_names=keys,
                encoding=encoding,
            ),
            pa.csv.ParseOptions(
                delimiter=preview.delimiter,
                newlines_in_values=True,
                ignore_empty_lines=False,
                pad_short_rows=True,
            ),
            pa.csv.ConvertOptions(column_types=dict.fromkeys(keys, pa.string())),
        ) as reader:
            for number, batch in enumerate(reader):
                yield batch.slice(number == 0).columns

    def batches() -> Iterator[Batch]:
        try:
            for batch in data_rows(path, names, chunks(), header + 2):
                _refuse_open_quote(table, batch, preview.delimiter)
                yield batch
        except UnicodeError:
            raise undecodable from None
        except pa.ArrowInvalid as error:
            if "UTF8" in str(error):
                raise undecodable from None
            row = re.search(r"Row #(\d+)", str(error))
            raise ValueError(
                f"{path}{f', row {row[1]}' if row else ''}: the cells do not fit the header's "
                f"{len(names)} columns. Quote cells that hold the separator, and close every quote."
            ) from None

    size = path.stat().st_size * len(lines) / max(1, sum(map(len, lines)))
    table = Table(path, names, batches, size, point_is_unsure=preview.delimiter == ";")
    return table


def _refuse_open_quote(table: Table, batch: Batch, delimiter: str) -> None:
    """A quote that is never closed swallows whole rows into one cell."""
    others = len(table.names) - 1
    swallowed = rf"[\r\n]([^\r\n]*{re.escape(delimiter)}){{{min(others, 20)}}}[^\r\n]*[\r\n]"
    for j, column in enumerate(batch.columns):
        text = column.buffers()[2].to_pybytes()
        if b"\n" not in text and b"\r" not in text:
            continue
        if (at := first_true(pc.match_substring_regex(column, swallowed))) >= 0:
            problem = "a quote opens here and runs over whole rows. Close it, or remove it."
            raise table.error(batch.rows[at], j, problem)
