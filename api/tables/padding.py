"""Rows of an unusual width, which Arrow will not parse, put back in their places with nulls."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.csv

from conjugacy.tables.layout import Grid


class Padding:
    """Arrow parses the columns `keys`, and hands any other row to `set_aside`, which is slow.

    So `keys` has the usual width of the first rows, and `restored` fills all up to their greatest.
    pyarrow 27 can pad rows itself, but MLflow and Streamlit do not install beside it.
    """

    def __init__(self, first_rows: Grid, delimiter: str) -> None:
        widths = Counter(len(row) for row in first_rows if any(row))
        names = [str(i) for i in range(max(map(len, first_rows)))]
        self.keys = names[: max(widths, key=widths.__getitem__, default=len(names))]
        self._schema = pa.schema(dict.fromkeys(names, pa.string()))
        self._options = pa.csv.ParseOptions(delimiter=delimiter, newlines_in_values=True)
        self._waiting: list[pa.csv.InvalidRow] = []

    def set_aside(self, row: pa.csv.InvalidRow) -> str:
        if row.actual_columns > len(self._schema):
            return "error"
        self._waiting.append(row)
        return "skip"

    def restored(self, reader: pa.RecordBatchReader, skipped: int) -> Iterator[pa.RecordBatch]:
        """The batches of a reader that works on one thread, and began after `skipped` rows."""
        first = skipped + 1
        for batch in chain(reader, [pa.RecordBatch.from_pylist([], reader.schema)]):
            places = np.array([row.number - first for row in self._waiting], dtype=int)
            # Arrow may have parsed further than this batch.
            places = places[places - np.arange(len(places)) <= len(batch)]
            first += len(batch) + len(places)
            if len(batch) or len(places):
                yield self._merged(batch, places.tolist()).combine_chunks().to_batches()[0]

    def _merged(self, batch: pa.RecordBatch, places: list[int]) -> pa.Table:
        by_width: dict[int, dict[int, str]] = defaultdict(dict)
        for place, row in zip(places, self._waiting, strict=False):
            by_width[row.actual_columns][place] = row.text
        del self._waiting[: len(places)]
        parts = [pa.Table.from_batches([], self._schema), pa.table(batch)]
        parts += [self._parsed("\n".join(each.values()), width) for width, each in by_width.items()]
        table = pa.concat_tables(parts, promote_options="default")
        if not places:
            return table
        usual = np.delete(np.arange(len(table)), places)
        return table.take(np.append(usual, list(chain(*by_width.values()))).argsort())

    def _parsed(self, text: str, width: int) -> pa.Table:
        data, names = f"\n{text}".encode(), self._schema.names[:width]
        return pa.csv.read_csv(
            pa.BufferReader(data),
            pa.csv.ReadOptions(use_threads=False, block_size=len(data), column_names=names),
            self._options,
            pa.csv.ConvertOptions(column_types=self._schema),
        )
