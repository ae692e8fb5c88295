"""Peak memory and time of the command line at 2 and at 20 million rows."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

WRITE = """
import sys, numpy as np, pyarrow as pa, pyarrow.csv, pyarrow.parquet
path, millions = sys.argv[1], int(sys.argv[2])
rng = np.random.default_rng(0)
k = rng.integers(3, size=1_000_000)
columns = {name: (rng.standard_normal(len(k)) + k).round(4) for name in "wxyz"}
table = pa.table(columns | {"label": np.array(["a", "b", "c"])[k]})
writer = pa.csv.CSVWriter if path.endswith(".csv") else pa.parquet.ParquetWriter
with writer(path, table.schema) as file:
    for _ in range(millions):
        file.write(table)
"""


def measure(*arguments):
    """Seconds and peak megabytes of one whole process."""
    started = time.perf_counter()
    command = [Path(sys.executable).with_name("conjugacy"), *arguments]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{command} failed")
    return time.perf_counter() - started, usage.ru_maxrss / 1024


if __name__ == "__main__":
    print(
        "| Command | 2 million rows | 20 million rows | Time ratio | Memory ratio "
        "|\n|---|---|---|---|---|"
    )
    for suffix in ("csv", "parquet"):
        found = {"classify": [], "predict": []}
        for millions in (2, 20):
            with tempfile.TemporaryDirectory() as folder:
                data, fit, out = (
                    f"{folder}/{name}" for name in (f"t.{suffix}", "fit.json", f"out.{suffix}")
                )
                # In another process, since a child's peak memory starts from its parent's.
                subprocess.run([sys.executable, "-c", WRITE, data, str(millions)], check=True)
                found["classify"].append(
                    measure("classify", data, "--label", "label", "--save", fit)
                )
                found["predict"].append(measure("predict", fit, data, "--out", out))
        for command, (few, many) in found.items():
            sizes = " | ".join(
                f"{seconds:.1f} s, {megabytes:.0f} MB" for seconds, megabytes in (few, many)
            )
            print(
                f"| {command}, {suffix} | {sizes} | {many[0] / few[0]:.1f} | "
                f"{many[1] / few[1]:.2f} |",
                flush=True,
            )
