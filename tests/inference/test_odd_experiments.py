"""One odd arm, metric or segment costs only its own part of an experiment's answer."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from command_line import mistake, run
from numpy.testing import assert_allclose
from scipy import stats

import conjugacy as cj
from conjugacy.inference.experiments import assignments, planning

pytestmark = [
    pytest.mark.filterwarnings("ignore::conjugacy.DataWarning"),
    pytest.mark.usefixtures("workdir"),
]


def table_of(arms=("old", "new"), rows=3000):
    rng, arm = np.random.default_rng(0), np.resize(np.array(arms, dtype=object), rows)
    return pd.DataFrame({"arm": arm, "spend": rng.normal(20 + 2 * (arm == "new"), 5)})


def command(table, options="--metrics spend"):
    table.to_csv("t.csv", index=False)
    line = f"experiment t.csv --by arm --control old {options} --json --report t.html --no-mcmc"
    return run(line).json


def experiment(table, metrics="spend", **options):
    return cj.experiment(table, by="arm", control="old", metrics=metrics, **options)


@pytest.mark.parametrize(("label", "rows"), [("nwe", 1), ("test", 2), ("NEW", 9), ("neww", 5)])
@pytest.mark.parametrize("split", ["", "--split old=1 new=1"])
def test_a_mistyped_arm_is_set_aside(label, rows, split):
    table = table_of()
    clean = command(table)
    found = command(
        pd.concat([table, table.head(rows).assign(arm=label)]), f"--metrics spend {split}"
    )
    assert found["metrics"] == clean["metrics"] and found["choice"] == "new"
    assert not found["split"]["is_suspect"] and f"'{label}'" in " ".join(found["cautions"])


def test_a_small_arm_that_the_split_names_is_an_arm_but_holds_up_nothing():
    table = pd.concat([table_of(), pd.DataFrame({"arm": "pilot", "spend": [30.0, 40.0]})])
    found = experiment(table, split={"old": 1500, "new": 1500, "pilot": 2})
    assert found.choice == "new" and "leaves out 'pilot'" in found.message
    assert found.effects["arm"].values.tolist() == ["new", "pilot"]


@pytest.mark.parametrize("kind", ["mean", "rate"])
def test_a_guard_that_is_always_zero_saw_no_harm(kind):
    options = f"--metrics spend refund --kind refund={kind} --better refund=lower"
    found = command(table_of().assign(refund=0), options)
    assert found["choice"] == "new" and "saw no harm" in found["cautions"][0]
    assert found["metrics"]["refund"]["kind"] == kind


def test_no_harm_seen_does_not_clear_a_margin_that_is_a_number():
    options = {"better": {"refund": "lower"}, "margin": {"refund": 1e-5}}
    assert experiment(table_of().assign(refund=0), ["spend", "refund"], **options).choice is None


def test_harm_in_one_arm_counts_when_the_control_has_none():
    table = table_of()
    table["refund"] = np.where((table.arm == "new") & (table.index % 10 == 1), table.spend, 0)
    found = experiment(table, ["spend", "refund"], better={"refund": "lower"})
    student = stats.ttest_1samp(table.refund[table.arm == "new"], 0).confidence_interval()
    assert found.choice == "old"
    assert_allclose(found.effects["difference_interval"].sel(metric="refund")[0], student, 0.01)


def test_a_guard_with_no_values_is_said_to_be_unchecked():
    table = table_of()
    found = command(
        table.assign(wait=table.spend.where(table.arm == "old")), "--metrics spend wait"
    )
    assert "harm to wait could not be checked" in found["answer"][0]


def test_a_third_arm_with_no_values_costs_only_itself():
    table = table_of(("old", "new", "other"))
    table.loc[table.arm == "other", "spend"] = np.nan
    found = experiment(table)
    assert found.effects.equals(experiment(table.dropna()).effects)
    assert not found.split.is_suspect and "'other'" in found.cautions[0]


def test_a_first_metric_that_never_varies_is_refused_with_a_real_remedy():
    table_of().assign(spend=5).to_csv("t.csv", index=False)
    assert "Put another metric first" in mistake(
        "experiment t.csv --by arm --control old --metrics spend"
    )


def test_an_intended_arm_with_no_rows_raises_the_alarm():
    found = command(table_of(rows=1000), "--metrics spend --split old=1 new=1 third=1")
    assert found["split"]["units"] == {"old": 500, "new": 500, "third": 0}
    assert_allclose(found["split"]["p_value"], stats.chisquare([500, 500, 0]).pvalue)
    assert "No row has 'third': check its spelling" in found["cautions"][0]


def test_a_segment_that_lacks_one_arm_has_the_other_comparison():
    table = table_of(("old", "new", "other"))
    table["device"] = np.where((table.arm != "other") & (table.index % 2 == 0), "web", "app")
    web = experiment(table, segments="device").segments.query("segment == 'web'").set_index("arm")
    means = table.query("device == 'web'").groupby("arm").spend.mean()
    assert_allclose(web["difference"], [means["new"] - means["old"], np.nan])


def test_a_control_whose_mean_is_zero_takes_its_tolerance_from_the_spread():
    table = table_of()
    table["spend"] -= table.groupby("arm").spend.transform("mean")
    found = experiment(table)
    assert_allclose(found.tolerance, 0.01 * table.spend.std(), 1e-3)
    assert found.more_units < 1e5 and "near 0" in found.cautions[0]
    assert not experiment(table, tolerance=0.1).cautions
    table.to_csv("t.csv", index=False)
    advice = run("means t.csv --by arm --value spend --json").json["recommendation"]
    assert_allclose(advice["tolerance"], found.tolerance, 0.02)


def with_users(name="user_id", rows=3000):
    users = np.arange(rows)
    users[[1, 3, 5]] = [0, 2, 4]
    return table_of(rows=rows).assign(**{name: [f"u{i}" for i in users]})


@pytest.mark.parametrize("name", ["user_id", "id", "visitorId", "userid", "Customer"])
def test_an_id_in_both_arms_is_counted_and_named(name):
    table = with_users(name)
    (caution,) = command(table)["cautions"]
    assert f"values of {name}, 3 occur in more than one arm: 'u0', 'u2', 'u4'" in caution
    for container in (table, table.to_dict("list"), dd.from_pandas(table, npartitions=5)):
        assert experiment(container).cautions == [caution]


def test_ids_of_shops_and_blanks_are_no_units_in_both_arms():
    table = table_of().assign(shop_id=np.arange(3000) % 75, user_id=np.arange(3000.0))
    table.loc[:10, "user_id"] = np.nan
    assert experiment(table).cautions == command(table)["cautions"] == []


def test_ids_with_many_rows_each_are_units_if_they_mostly_stay():
    table = table_of().assign(user_id=np.arange(3000) % 100)
    table.loc[0, "user_id"] = 1
    repeats, crossed = experiment(table).cautions
    assert "unit='user_id'" in repeats and "1 occurs in more than one arm: 1." in crossed


def test_among_very_many_ids_a_sample_gives_the_count(monkeypatch):
    monkeypatch.setattr(assignments, "MOST_ROWS", 4000)
    users = np.arange(30_000)
    users[1:12_000:2] -= 1
    table = dd.from_pandas(table_of(rows=30_000).assign(user_id=users), npartitions=9)
    found = experiment(table)
    assert len(found.tally.assignments["user_id"].units.cells) <= 4000
    assert_allclose(found.crossings["user_id"].count, 6000, 0.12)


def test_a_plan_takes_percentages_as_text():
    assert cj.plan("19%", "5%", power="80%").equals(cj.plan(0.19, 0.05))
    assert (
        run("plan --baseline 19% --lift -5% --json").json["units"] == cj.plan(0.19, -0.05)["units"]
    )
    with pytest.raises(ValueError, match="must be numbers"):
        cj.plan(0.19, "five")


def test_a_plan_for_a_tiny_lift_has_the_size_of_a_one_sided_test():
    z = stats.norm.ppf(0.95) + stats.norm.ppf(0.8)
    size = 2 * 0.19 * 0.81 * (z / 0.19e-4) ** 2
    assert_allclose(cj.plan(0.19, 0.0001)["units_per_arm"], size, 0.02)


@pytest.mark.parametrize(("trials", "rate"), [(420, 0.5), (11_000, 0.01), (1e7, 0.19)])
def test_planned_successes_are_the_binomials_quantiles(trials, rate):
    scores = np.linspace(-3.5, 3.5, 1001)
    exact = stats.binom.ppf(stats.norm.cdf(scores), trials, rate)
    gaps = planning._successes(scores, trials, np.array([rate])) - exact
    assert abs(gaps).max() <= 1 and (gaps == 0).mean() > 0.97


def test_a_segment_in_which_one_arm_is_all_zero_stands_out():
    table = table_of().assign(device=np.where(np.arange(3000) % 7, "web", "app"))
    table.loc[(table.device == "app") & (table.arm == "new"), "spend"] = 0
    app = experiment(table, segments="device").segments.set_index("segment").loc["app"]
    assert app["stands_out"] and abs(app["difference"] + 20) < 1


def test_a_small_label_that_the_split_omits_is_set_aside():
    table = table_of()
    table.loc[:5, "arm"] = "test"
    assert command(table, "--metrics spend --split old=1 new=1")["choice"] == "new"


def test_guards_that_lack_different_arms_leave_the_first_metric():
    table = table_of(("old", "new", "other"))
    lacking = {
        name: table.spend.mask(table.arm == arm) for name, arm in (("g", "other"), ("h", "new"))
    }
    found = experiment(table.assign(**lacking), ["spend", "g", "h"])
    assert found.choice == "new" and "harm to h could not be checked" in found.message


@pytest.mark.parametrize(
    "cell", [lambda i: bytes([255, i % 251]), lambda i: [1] * (i % 3), lambda i: "NA"]
)
def test_a_column_that_only_has_the_name_of_an_id_is_passed_over(cell):
    table = table_of().to_dict("list") | {"user_id": list(map(cell, range(3000)))}
    assert experiment(table).cautions == experiment(pd.DataFrame(table)).cautions == []


def test_users_who_are_all_in_both_arms_are_named():
    assert "1,000 occur" in experiment(table_of().assign(user_id=np.arange(3000) // 3)).cautions[0]
