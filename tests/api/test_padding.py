"""Rows of any width come back in their places, as Python's own reader finds them."""

import csv
import io

import pyarrow as pa
import pyarrow.csv
import pytest
from command_line import mistake
from hypothesis import given
from hypothesis import strategies as st

from conjugacy.tables.padding import Padding

CELLS = st.sampled_from(["a", " ", '"x,y"', '"p\nq"', '""', "é", 'a"b'])
ROWS = st.lists(st.lists(CELLS, min_size=1, max_size=4).map(",".join), min_size=1, max_size=60)


@pytest.mark.parametrize("usual", [1, 3, 4])
@given(rows=ROWS, end=st.sampled_from(["\n", "\r\n"]), skipped=st.integers(0, 2))
def test_rows_keep_their_places_and_their_cells(usual, rows, end, skipped):
    text = end.join(["title"] * skipped + rows)
    padding = Padding([["a"] * usual, ["a"] * usual, ["a"] * 4], ",")
    reader = pa.csv.open_csv(
        pa.BufferReader(text.encode()),
        pa.csv.ReadOptions(
            use_threads=False, block_size=64, skip_rows=skipped, column_names=padding.keys
        ),
        pa.csv.ParseOptions(newlines_in_values=True, invalid_row_handler=padding.set_aside),
        pa.csv.ConvertOptions(column_types=dict.fromkeys(padding.keys, pa.string())),
    )
    found = [row for batch in padding.restored(reader, skipped) for row in batch.to_pylist()]
    expected = list(csv.reader(io.StringIO(text, newline="")))[skipped:]
    assert [list(row.values()) for row in found] == [(row + [None] * 3)[:4] for row in expected]


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_a_short_row_in_another_encoding_is_named_as_that(workdir):
    (workdir / "t.csv").write_bytes(b"arm,won\n" + b"a,1\nb,0\n" * 5000 + b"\xa9 Shop\n")
    assert "not text in utf-8" in mistake("rates t.csv --outcome won --by arm --encoding utf-8")
