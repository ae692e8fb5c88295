"""Whole commands on a long CSV file, beside a plain read by pandas. Imports are not counted."""

import io
import tempfile
from contextlib import redirect_stderr, redirect_stdout
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from timing import seconds

from conjugacy.cli.main import main

ROWS = 2_000_000
COMMANDS = (
    "rates --by arm --outcome won",
    "means --by arm --value a",
    "classify --label arm --features a b c d",
    "regress --target a --features b c d arm",
)


def write(path):
    rng = np.random.default_rng(0)
    columns = {
        "user": np.arange(ROWS),
        "arm": rng.choice(["control", "blue", "green"], ROWS),
        "won": rng.binomial(1, 0.1, ROWS),
    }
    columns |= {name: rng.standard_normal(ROWS).round(4) for name in "abcd"}
    pd.DataFrame(columns).to_csv(path, index=False)


def run(command, path):
    name, *options = command.split()
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
        if main([name, str(path), *options]):
            raise SystemExit(f"{command} failed")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        write(path := Path(folder) / "rows.csv")
        works = (partial(run, command, path) for command in COMMANDS)
        peer, *times = seconds(partial(pd.read_csv, path), *works)
        print(f"{ROWS:,} rows, {path.stat().st_size / 1e6:.0f} MB\n")
    print("| Command | conjugacy | `pandas.read_csv` | Ratio |\n|---|---|---|---|")
    for command, ours in zip(COMMANDS, times, strict=True):
        print(f"| `{command.split()[0]}` | {ours:.2f} s | {peer:.2f} s | {peer / ours:.2f} |")
