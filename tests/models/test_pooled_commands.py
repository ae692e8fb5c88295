import numpy as np
import pandas as pd
import pytest
from command_line import run
from numpy.testing import assert_allclose

import conjugacy as cj

ROWS = pd.DataFrame(
    {
        "shop": np.repeat(list("abc"), 4),
        "day": np.tile([1, 1, 2, 2], 3),
        "sold": [3, 5, 4, 6, 9, 7, 8, 11, 5, 8, 6, 6],
        "hours": np.tile([2, 3, 2.5, 3], 3),
    }
)
PARTS = ROWS.groupby(["shop", "day"])["sold"].agg(["mean", "std", "size"]).reset_index()
SOLD, SHOP, HOURS = ROWS["sold"], ROWS["shop"], ROWS["hours"]


@pytest.mark.parametrize(
    ("table", "options", "fit"),
    [
        (ROWS, "--value sold", lambda: cj.PooledMeans().fit(SOLD, SHOP)),
        (PARTS, "--value mean --sd std --rows size", lambda: cj.PooledMeans().fit(SOLD, SHOP)),
        (
            ROWS,
            "--value sold --error hours --tau-scale 4",
            lambda: cj.PooledMeans(4).fit(groups=SHOP, estimates=SOLD, errors=HOURS),
        ),
        (ROWS, "--events sold", lambda: cj.PooledCounts().fit(SOLD, SHOP)),
        (
            ROWS,
            "--events sold --exposure hours --prior-mean 2 --strength-scale 5",
            lambda: cj.PooledCounts(5, 2).fit(SOLD, SHOP, HOURS),
        ),
    ],
)
def test_each_form_of_the_command_gives_the_fit_of_python(table, options, fit, tmp_path):
    table.to_csv(tmp_path / "data.csv", index=False)
    done = run(f"pool {tmp_path}/data.csv --by shop {options} --save {tmp_path}/fit.json")
    assert done.code == 0, done.err
    ours, theirs = cj.interval(cj.load(tmp_path / "fit.json")), cj.interval(fit())
    for name in theirs:
        assert_allclose(ours[name], theirs[name], rtol=1e-8)


def test_a_new_groups_range_follows_the_scale_of_the_league(tmp_path):
    ROWS.to_csv(tmp_path / "data.csv", index=False)
    done = run(f"pool {tmp_path}/data.csv --by shop --events sold --exposure hours --per 100")
    low, high = cj.PooledCounts().fit(SOLD, SHOP, HOURS).new_group().interval(0.95)
    assert f"between {100 * low:.3g} and {100 * high:.3g} per 100 hours" in " ".join(
        done.out.split()
    )


def test_an_error_of_zero_is_named_by_its_row(tmp_path):
    ROWS.assign(hours=HOURS.mask(HOURS.index == 4, 0)).to_csv(tmp_path / "data.csv", index=False)
    done = run(f"pool {tmp_path}/data.csv --by shop --value sold --error hours")
    assert done.code == 2 and "column 'hours': a standard error must be above 0" in done.err
