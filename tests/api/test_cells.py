"""Cells as instruments, spreadsheets and databases write them."""

import re
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from command_line import mistake, run
from numpy.testing import assert_allclose

from conjugacy.tables.cells import is_blank

pytestmark = pytest.mark.usefixtures("workdir")


def save(*cells, separator=","):
    table = pd.DataFrame({"n": range(len(cells)), "v": cells})
    table.to_csv("t.csv", index=False, sep=separator)


def mean(options="", file="t.csv"):
    return run(f"means {file} --value v --json {options}").json["data"][0]["sample mean"]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["US$1,210.00", "US$990.00", "US$800.00"], 1000),
        (["R$ 1.210,00", "R$ 990,00", "R$ 800,00"], 1000),
        (["1 210,00 zł", "990,00 zł", "800,00 zł"], 1000),
        (["USD 1,210.00", "990", "USD 800"], 1000),
        ([" $-   ", " $1,200.00 ", " $300.00 "], 500),
        ([" $-   ", " $(50.00)", " $350.00 "], 100),
        ([" -   € ", "-50,00 €", "350,00 €"], 100),
        (["$ -", "($50.00)", "$350.00"], 100),
        (["4.1%", "3.9%", "4.0%", "n/a"], 4),
        (["-4,5 %", "0", "16,5 %"], 4),
        (["₹1,20,000", "₹3,00,000", "₹60,000"], 160_000),
        (["39 mm", "41mm", "4e1 mm"], 40),
        (["-3.5°C", "+5.5 °C", "1 °C"], 1),
    ],
)
def test_one_unit_in_a_column_is_taken_off(cells, expected):
    save(*cells)
    assert_allclose(mean(), expected)


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["US$5", "C$6", "US$7"], "row 3.*another currency"),
        (["4.1%", "0.039", "4%"], "row 3.*not in '%'"),
        (["800", "5k", "900"], "row 3.*'5k' is not a number"),
        (["5 kg", "800 g", "2 kg"], "row 3.*not in 'kg'"),
    ],
)
def test_two_units_are_refused(cells, cause):
    save(*cells)
    assert re.search(cause, mistake("means t.csv --value v"))


def test_a_second_unit_is_refused_in_a_later_batch():
    save(*["4.5%", "5.5%"] * 100_000, *["0.045", "0.055"] * 100_000)
    assert "row 200002" in run("means t.csv --value v").err


def test_percentages_are_shown_and_compared_as_such():
    save("4.1%", "3.9%", "4.0%")
    assert "about 4.00%" in run("means t.csv --value v").out
    for threshold in ("4%", "4"):
        found = run(f"means t.csv --value v --threshold {threshold} --json").json
        assert_allclose(found["probability"]["above"], 0.5)
    assert "percentage" in mistake("counts t.csv --events v")


def test_a_padded_dash_with_no_currency_gets_a_caution():
    save(" -   ", " 1,200.00 ", " 300.00 ")
    assert "show 0, write 0" in run("means t.csv --value v").err


LEVELS = ["2,3", "2,4", "-200", "2,0", "3,4", "-200,0", "2,6", "2,5", "-200,00"]


def test_a_sentinel_is_named_with_the_option_that_mends_it():
    save(*LEVELS, separator=";")
    found = run("regress t.csv --target v --json").json
    (option,) = re.findall(r"add (--missing \S+)\.$", found["cautions"][0])
    assert option in found["answer"][0]
    assert_allclose(mean(option), 15.2 / 6)


@pytest.mark.parametrize("typed", ["-200", "-200,0", "-200.0", "-2e2", "−200"])
def test_a_missing_number_matches_by_value(typed):
    save(*LEVELS, separator=";")
    assert_allclose(mean(f"--missing {typed}"), 15.2 / 6)


def test_a_missing_number_matches_in_floats_labels_and_outcomes():
    pq.write_table(pa.table({"v": pa.array([1, 3, -999.9], pa.float32())}), "t.parquet")
    assert mean("--missing -999.9", "t.parquet") == 2
    Path("t.csv").write_text("g,y\n1,1\n1,-1.0\n2,0\n-1.0,1\n")
    assert run("rates t.csv --by g --outcome y --missing -1 --json").json["rows_left_out"] == 2


def test_a_label_that_loses_all_or_most_rows_is_named():
    rng, team = np.random.default_rng(0), np.tile(["cutting", "packing", "sewing"], 20)
    table = pd.DataFrame({"team": team, "x": rng.normal(size=60), "y": rng.normal(size=60)})
    table.assign(x=table.x.mask(team == "packing")).to_csv("t.csv", index=False)
    for command in ("regress --target y", "means --by team --value x", "classify --label team"):
        assert "all of team 'packing'" in run(f"{command} t.csv").err
    table.assign(x=table.x.mask((team == "packing") & (table.index > 9))).to_csv(
        "t.csv", index=False
    )
    assert "17 of the 20 rows of team 'packing'" in run("regress t.csv --target y").err


def test_decimals_in_parquet_are_outcomes_and_labels():
    kind = pa.decimal128(38, 10)
    columns = {"y": [0, 1, 1, 0, 1], "g": [0, 0, 100, 100, 100]}
    pq.write_table(
        pa.table({k: pa.array(map(Decimal, v), kind) for k, v in columns.items()}), "t.parquet"
    )
    pd.DataFrame(columns).to_csv("t.csv", index=False)
    found, clean = (
        run(f"rates {f} --by g --outcome y --json").json for f in ("t.parquet", "t.csv")
    )
    assert found == clean


def test_a_huge_cell_is_refused_with_the_limit():
    pd.DataFrame({"v": [1, 2, 3], "note": ["a", "b, " * 1_000_000, "c"]}).to_csv("t.csv")
    assert "longer than 1 MB" in mistake("means t.csv --value v")


def test_a_missing_number_may_be_meant_for_one_column():
    Path("t.csv").write_text(
        "store,v\n" + "".join(f"{s},{v}\n" for s in (98, 99, 100) for v in (1, 3, 99))
    )
    assert "--missing COL=99" in run("means t.csv --by store --value v --missing 99").err
    found = run("means t.csv --by store --value v --missing V=99 --json").json["data"]
    assert [(row["group"], row["sample mean"]) for row in found] == [(98, 2), (99, 2), (100, 2)]


def test_a_frequency_table_says_how_many_its_lost_rows_stand_for():
    Path("t.csv").write_text("g,v,n\na,1,50\na,0,50\nc,,990\nc,1,9\nc,0,1\n")
    said = run("rates t.csv --by g --outcome v --count n").err
    assert "standing for 990" in said and "990 of the 1,000 rows of g 'c'" in said


@pytest.mark.parametrize(("first", "second"), [("{} kg", "{} lb"), ("${}", "¥{}"), ("{}%", "{}")])
def test_a_later_file_in_another_unit_gets_a_caution(first, second):
    for name, form in (("t.csv", first), ("u.csv", second)):
        cells = {"v": [form.format(i * i % 41) for i in range(20)], "y": np.arange(20) % 2}
        pd.DataFrame(cells).to_csv(name, index=False)
    for command in (
        "means --value v",
        "regress --target y --features v",
        "classify --label y --features v",
    ):
        assert run(f"{command} --save fit.json t.csv").code == 0
        assert "unit" not in run(f"{command} --update fit.json t.csv").err
        assert "give both one unit" in run(f"{command} --update fit.json u.csv").err
    assert "give both one unit" in run("predict fit.json u.csv --out out.csv").err


@pytest.mark.parametrize("cell", ["", " ", "\t", "\u00a0", "\u2003\u3000", "!", "é", " 1"])
def test_a_cell_of_any_spaces_is_blank(cell):
    assert is_blank(pa.array(["1", cell, None])).tolist() == [False, not cell.strip(), True]
