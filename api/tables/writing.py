"""Tables written whole or not at all, with users' text kept as text."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from conjugacy.core.files import replacing, writable
from conjugacy.core.types import FilePath

_FORMULA = r"^[\s]*[=+\-@＝＋－＠]|^[\t\r]"
_NUMBER = r"^\s*[-+]?[\d.,]*\d([eE][-+]?\d+)?\s*$"


def writable_table(out: FilePath) -> Path:
    """As `writable`, and the name must say the format."""
    if Path(out).suffix.lower() not in (".csv", ".tsv", ".txt", ".parquet"):
        raise ValueError(f"{out}: a table is written as .csv, .tsv or .parquet. Rename --out.")
    return writable(out)


def write_batches(names: Sequence[str], batches: Iterable[list[pa.Array]], out: FilePath) -> None:
    """Each batch has an array for each of the `names`. An error leaves any earlier file alone."""
    kind, writer = writable_table(out).suffix.lower(), None
    if kind != ".parquet":
        names = _as_text(pa.array(names)).to_pylist()
    with replacing(out) as scratch, ExitStack() as stack:
        # Arrow's CSV writer does not close a file that it opened itself.
        file = stack.enter_context(pa.OSFile(str(scratch), "wb"))
        for arrays in batches:
            cells = arrays if kind == ".parquet" else list(map(_as_text, arrays))
            batch = pa.record_batch(cells, list(names))
            writer = writer or stack.enter_context(_writer(file, batch.schema, kind, out))
            writer.write(batch)


def write_frame(table: pd.DataFrame, out: FilePath) -> None:
    """What is undefined is blank."""
    write_batches(list(map(str, table.columns)), [[as_arrow(c) for _, c in table.items()]], out)


def as_arrow(cells: pd.Index | pd.Series) -> pa.Array:
    """Cells of mixed types become text."""
    plain = cells.map(str, na_action="ignore") if cells.dtype == object else cells
    array = pa.array(plain, from_pandas=True)
    array = array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
    return array.cast(pa.string()) if array.type == pa.large_string() else array


def _as_text(column: pa.Array) -> pa.Array:
    """An apostrophe makes a spreadsheet show what it would otherwise run as a formula."""
    if column.type != pa.string():
        return column
    risky = pc.match_substring_regex(column, _FORMULA)
    if not risky.true_count:
        return column
    risky = pc.and_not(risky, pc.match_substring_regex(column, _NUMBER))
    return pc.if_else(risky, pc.binary_join_element_wise("'", column, ""), column)


def _writer(
    file: pa.NativeFile, schema: pa.Schema, kind: str, out: FilePath
) -> pa.parquet.ParquetWriter | pa.csv.CSVWriter:
    if kind == ".parquet":
        return pa.parquet.ParquetWriter(file, schema)
    if any(pa.types.is_nested(field.type) for field in schema):
        raise ValueError(
            f"{out}: the input has nested columns, which text cannot hold. Write .parquet."
        )
    options = pa.csv.WriteOptions(delimiter="\t" if kind == ".tsv" else ",")
    return pa.csv.CSVWriter(file, schema, write_options=options)
