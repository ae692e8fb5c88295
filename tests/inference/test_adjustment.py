"""An adjustment for an earlier column: its intervals, and the columns that must not be used."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import conjugacy as cj
from conjugacy.inference.experiments.analysis import Analysis
from conjugacy.inference.experiments.design import Design
from conjugacy.inference.experiments.rows import read_rows
from conjugacy.inference.experiments.tally import Tally

pytestmark = pytest.mark.filterwarnings("ignore::conjugacy.DataWarning")


def units(rng, slopes, shifts, rows=400, blank=0.0):
    """Arm i has the mean 50 + shifts[i] among known x. Units with a blank x lie 40 lower."""
    arm, x = rng.integers(len(slopes), size=rows), rng.normal(50, 10, rows)
    y = 50 + np.take(shifts, arm) + np.take(slopes, arm) * (x - 50) + rng.normal(0, 3, rows)
    is_blank = rng.random(rows) < blank
    y = np.where(is_blank, 10 + np.take(shifts, arm) + rng.normal(0, 3, rows), y)
    return pd.DataFrame({"arm": arm, "y": y, "x": np.where(is_blank, np.nan, x)})


def adjusted(table):
    return cj.experiment(table, by="arm", control=0, metrics="y", before="x")


@pytest.mark.parametrize(
    ("slopes", "shifts", "blank"),
    [
        ([1, -1], [0, 0], 0),
        ([1, 1], [0, 40], 0),
        ([0, 2, -1], [0, 3, 0], 0),
        ([1, 1], [0, 0], 0.004),
    ],
)
def test_intervals_cover_the_true_difference_and_lift(slopes, shifts, blank):
    rng, design = np.random.default_rng(0), Design(by="arm", control=0, metrics=["y"], before="x")
    truth, covered = 50 - 40 * blank + np.array(shifts), []
    for _ in range(200):
        table = units(rng, slopes, shifts, blank=blank)
        tally = Tally.of(design, read_rows(design, {}, dict(table)))
        pair = Analysis(design, tally).measures[0].metric.pair(1, 0)
        tails = pair.difference_tail(shifts[1], True), pair.lift_tail(truth[1] / truth[0] - 1, True)
        covered.append([0.1 < tail < 0.9 for tail in tails])
    for count in np.sum(covered, axis=0):
        assert stats.binomtest(int(count), 200, 0.8).pvalue > 0.002


def test_the_width_of_a_difference_is_that_of_the_bootstrap():
    rng = np.random.default_rng(1)
    table = units(rng, [1, -1], [0, 0], rows=2000)

    def difference(rows):
        lines = [
            np.polyfit(rows[rows[:, 0] == arm, 2], rows[rows[:, 0] == arm, 1], 1) for arm in (0, 1)
        ]
        return np.polyval(lines[1] - lines[0], rows[:, 2].mean())

    again = [difference(table.to_numpy()[rng.integers(2000, size=2000)]) for _ in range(1000)]
    width = np.ptp(adjusted(table).effects["difference_interval"].to_numpy())
    assert_allclose(width, 2 * 1.96 * np.std(again), rtol=0.07)


@pytest.mark.parametrize("filler", [np.nan, 0, -1, 999])
def test_a_column_that_one_arm_lost_makes_no_effect(filler):
    table = units(np.random.default_rng(2), [1, 1], [0, 0], rows=4000)
    table.loc[(table.arm == 1) & (table.index % 2 == 0), "x"] = filler
    found = adjusted(table)
    assert abs(found.effects["difference"].item()) < 1
    assert any("is not adjusted" in caution for caution in found.cautions)


def test_arms_that_began_apart_are_adjusted_with_a_caution():
    table = units(np.random.default_rng(3), [1, 1], [0, 0], rows=4000)
    table.loc[table.arm == 1, ["x", "y"]] += 5
    found = adjusted(table)
    assert abs(found.effects["difference"].item()) < 0.4
    assert "adjusted all the same" in found.cautions[0] and "caution" in found.message


def test_a_constant_column_costs_only_the_adjustment():
    table = units(np.random.default_rng(4), [1, 1], [0, 0]).assign(x=7.0)
    plain = cj.experiment(table, by="arm", control=0, metrics="y")
    assert adjusted(table).effects.equals(plain.effects)
    assert "cannot be adjusted" in adjusted(table).cautions[0]


@pytest.mark.parametrize("wild", [1, 5, 300])
@pytest.mark.parametrize("effect", [0, 2])
def test_wild_values_in_one_arm_neither_make_nor_hide_an_effect(wild, effect):
    table = units(np.random.default_rng(5), [1, 1], [0, effect], rows=4000)
    table.loc[table.index[table.arm == 1][:wild], "x"] *= 1000
    found = adjusted(table)
    assert abs(found.effects["difference"].item() - effect) < 1
    assert any("is not adjusted" in caution for caution in found.cautions)
