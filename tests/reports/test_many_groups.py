"""Every command's report, from one group to more than a table shows."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from command_line import run

pytestmark = pytest.mark.usefixtures("workdir")

COMMANDS = [
    "rates --by g --outcome won",
    "means --by g --value v",
    "counts --by g --events k",
    "amounts --by g --value v",
    "shares --by g --category won",
    "shares --category g",
    "regress --target v --features g k",
    "classify --label g --features v k",
    "experiment --by won --control 0 --metrics v --segments g",
]


def save(groups, sizes=12):
    rng, g = np.random.default_rng(0), np.repeat([f"g{i}" for i in range(groups)], sizes)
    columns = {
        "won": np.arange(len(g)) % 2,
        "v": rng.gamma(30, 1, len(g)),
        "k": rng.poisson(3, len(g)),
    }
    pd.DataFrame({"g": g, **columns}).to_csv("t.csv", index=False)


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("groups", [1, 30])
def test_a_report_is_written_for_few_and_for_many_groups(command, groups):
    save(groups)
    done = run(f"{command} --report t.html --no-mcmc t.csv")
    assert done.code == 0 and "warning" not in done.err, done.err
    assert "data:image" in Path("t.html").read_text("utf-8")


def test_the_report_of_a_lone_category_skips_mcmc():
    save(1)
    done = run("shares t.csv --category g --report t.html")
    assert done.code == 0 and "MCMC is skipped" in done.err


def test_groups_are_listed_in_the_stated_order_and_a_tiny_one_is_set_aside():
    save(7, [20] * 6 + [2])
    lines = run("means t.csv --by g --value v").out.split("highest first")[1].splitlines()[2:9]
    estimates = [float(line.split()[1]) for line in lines[:6]]
    assert estimates == sorted(estimates, reverse=True) and "unlimited" not in "".join(lines)
    assert lines[6].split()[0] == "g6" and "set aside" in lines[6]
