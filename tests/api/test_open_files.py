"""Windows refuses to rename or delete a file that is open."""

import gc
import os
import threading
from pathlib import Path

import psutil
import pytest
from command_line import mistake, run

import conjugacy as cj

X, Y = cj.datasets.penguins()


@pytest.fixture
def touched(workdir, monkeypatch):
    """For each rename and deletion, which of its files were open."""
    X.assign(species=Y).to_csv("rows.csv", index=False)
    cj.save(cj.GaussianClasses().fit(X, Y), "fit.json")
    found = []

    def watched(action):
        def act(*paths, **options):
            held = {Path(file.path) for file in psutil.Process().open_files()}
            found.append(held & {Path(path).resolve() for path in paths})
            return action(*paths, **options)

        return act

    for name in ("replace", "unlink"):
        monkeypatch.setattr(os, name, watched(getattr(os, name)))
    return found


@pytest.mark.parametrize(
    "command",
    [
        *(f"predict fit.json rows.csv --out out.{kind}" for kind in ("csv", "tsv", "parquet")),
        "classify rows.csv --label species --save fit.json",
        "shares rows.csv --category species --report out.html --no-mcmc",
    ],
)
def test_a_file_is_closed_before_it_is_renamed(touched, command):
    assert run(command).code == 0
    assert touched and not any(touched)


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_a_half_written_file_is_closed_before_it_is_deleted(touched, kind):
    header, *rows = Path("rows.csv").read_text().splitlines(keepends=True)
    Path("rows.csv").write_text("".join([header, *rows * 120, "1,2,3,heavy,Adelie\n"]))
    assert "heavy" in mistake(f"predict fit.json rows.csv --out out.{kind}")
    assert touched and not any(touched)
    assert sorted(os.listdir()) == ["fit.json", "rows.csv"]


@pytest.mark.parametrize("bad_row", ["a,maybe", "arm,won"])
def test_a_mistake_stops_the_thread_that_reads_ahead(workdir, bad_row):
    Path("t.csv").write_text("arm,won\n" + "a,1\nb,0\n" * 500 + f"{bad_row}\na,1\n")
    before = set(threading.enumerate())
    gc.disable()
    try:
        assert "row 1002" in mistake("rates t.csv --outcome won --by arm")
        assert set(threading.enumerate()) <= before
    finally:
        gc.enable()
