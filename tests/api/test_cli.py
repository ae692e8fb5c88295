from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from command_line import mistake, run
from numpy.testing import assert_allclose

import conjugacy as cj

X, Y = cj.datasets.penguins()
ARMS = "rates arms.csv --by arm --successes won --trials tried"


@pytest.fixture(autouse=True)
def files(workdir):
    X.assign(species=Y).to_csv("penguins.csv", index=False)
    Path("arms.csv").write_text("arm,won,tried\nA,50,1000\nB,80,1200\nC,66,1000\nA,30,500\n")
    Path("loss.csv").write_text(
        "Costs\n;adelie;Chinstrap;Gentoo;refer\nGentoo;1;1;0;0,01\nADELIE;0;1;1;0,01\nChinstrap;1;0;1;0,01\n"
    )


def test_the_demo_passes_and_writes_three_reports():
    done = run("demo --out pages")
    assert done.code == 0 and done.out.count("MCMC check: PASS") == 3
    assert all(word in done.out for word in ("MLE", "MAP", "mean", "median", "0.4151", "Gorman"))
    pages = [path.read_text("utf-8") for path in Path("pages").iterdir()]
    assert len(pages) == 3
    assert sum("4 features: " in page for page in pages) == 1
    for page in pages:
        assert all(
            part in page
            for part in ("r_hat", "Trace plot", "Rank plot", "Energy plot", "exact curve")
        )
        assert "could not be drawn" not in page


def test_rates_reach_the_known_answer():
    found = run(f"{ARMS} --alpha 0.5 --beta 0.5 --tolerance 0.005 --json").json
    assert found["ranking"]["p_best"]["B"] == pytest.approx(0.51227390, abs=1e-8)
    assert found["recommendation"]["choice"] == "B" and found["prior"] == "Beta(0.5, 0.5)"
    assert "Keep collecting" in run(f"{ARMS} --tolerance 1%").out
    prior = "--prior-mean 0.05 --prior-strength 100"
    assert "Beta(5, 95)" in run(f"{ARMS} {prior} --better lower --details").out


def test_shares_take_counts_and_a_prior_by_name():
    found = run(
        "shares arms.csv --category arm --count won --prior-mean A=0.25 B=0.25 C=0.25 D=0.25 "
        "--prior-strength 4 --json"
    ).json
    assert found["ranking"]["mean"] == pytest.approx(
        {"A": 81 / 230, "B": 81 / 230, "C": 67 / 230, "D": 1 / 230}
    )


def test_json_is_strict_repeatable_and_free_of_paths():
    Path("none.csv").write_text("s,n\n0,0\n")
    command = "rates none.csv --successes s --trials n --verify --json --save fit.json"
    first, second = run(command), run(command)
    assert first.out == second.out and first.json["verdict"] == "pass" and first.code == 0
    assert first.json["estimates"][0]["MLE"] is None
    assert not any(word in first.out for word in ("NaN", ".csv", ".json"))


def test_classify_and_predict_with_costs():
    found = run(
        "classify penguins.csv --label species --loss loss.csv --save fit.json --report r.html "
        "--no-mcmc --json"
    ).json
    assert found["leave_one_out"]["count"]["Chinstrap"]["refer"] > 0 and "MCMC was skipped" in Path(
        "r.html"
    ).read_text("utf-8")
    new = X.iloc[::-1, ::-1].rename(columns=str.upper).assign(tag=range(len(X)))
    new.iloc[0, 0] = np.nan
    new.to_csv("new.csv", index=False, sep=";", decimal=",")
    assert (
        "1 row with missing cells"
        in run("predict fit.json new.csv --out out.csv --loss loss.csv").err
    )
    out, expected = (
        pd.read_csv("out.csv"),
        cj.GaussianClasses().fit(X, Y).predict_proba(new.rename(columns=str.lower)),
    )
    assert out["tag"].tolist() == list(range(len(X)))
    assert_allclose(out.filter(like="p_"), expected, atol=1e-12)
    assert ((out["action"] == "refer") == (expected.max(axis=1) < 0.99).to_numpy()).all()


def test_text_in_predictions_stays_text():
    Path("t.csv").write_text("x,@k,note\n-1,=1+1,-2.5\n-2,=1+1,-cmd\n5,+b, =A1\n6,+b,plain\n")
    run("classify t.csv --label @k --features x --save fit.json")
    assert run("predict fit.json t.csv --out out.csv").code == 0
    out = pd.read_csv("out.csv")
    assert out["predicted"].tolist() == out["'@k"].tolist() == ["'=1+1", "'=1+1", "'+b", "'+b"]
    assert out["note"].tolist() == ["-2.5", "'-cmd", "' =A1", "plain"] and out["x"].tolist() == [
        -1,
        -2,
        5,
        6,
    ]


def test_updating_a_saved_fit_equals_fitting_all_rows():
    table = X.assign(species=Y)
    table[:200].to_csv("monday.csv", index=False)
    table.iloc[200:, ::-1].to_csv("tuesday.csv", index=False)
    run("classify monday.csv --label species --covariance shared --save fit.json")
    assert run("classify tuesday.csv --label species --update fit.json --save fit.json").code == 0
    assert cj.load("fit.json").log_evidence == pytest.approx(
        cj.GaussianClasses("shared").fit(X, Y).log_evidence, rel=1e-10
    )


@pytest.mark.parametrize(
    ("draws", "shift", "verdict", "code"),
    [(1000, 0, "pass", 0), (1000, 0.003, "fail", 3), (60, 0, "inconclusive", 4)],
)
def test_check_exits_with_its_verdict(draws, shift, verdict, code):
    run(f"{ARMS} --save fit.json")
    (cj.load("fit.json").draw(draws) + shift).rename(theta="p").to_netcdf("draws.nc")
    done = run("check fit.json draws.nc --name theta=p --json")
    assert (done.json["verdict"], done.code) == (verdict, code)
    assert "--name" in mistake("check fit.json draws.nc")


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("rates absent.csv --outcome x", "absent.csv: there is no such file"),
        ("rates arms.csv --successes won", "--trials"),
        ("classify penguins.csv --label speceis", "Did you mean 'species'"),
        ("classify penguins.csv", "--label"),
        ("classify penguins.csv --label species --kappa 1", "needs all of"),
        ("classify penguins.csv --label species --loss arms.csv", "arms.csv"),
        (f"{ARMS} --alpha -1", "must be positive"),
        (f"{ARMS} --save arms.csv", "would overwrite"),
        (f"{ARMS} --report absent/r.html", "does not exist"),
        ("predict arms.csv arms.csv --out o.csv", "arms.csv: the saved fit is damaged"),
    ],
)
def test_a_mistake_gets_one_line(command, expected):
    assert expected in mistake(command)


def test_the_decimal_option_settles_a_loss_file_too():
    command = "classify penguins.csv --label species --json --loss costs.csv"
    costs = "truth;keep;refer\nAdelie;0;1\nChinstrap;{};1\nGentoo;0;1\n"
    Path("costs.csv").write_text(costs.format("2.5"))
    expected = run(command).json
    Path("costs.csv").write_text(costs.format("2.500"))
    assert "--decimal" in mistake(command)
    assert run(f"{command} --decimal .").json == expected


@pytest.mark.parametrize(
    ("costs", "expected"),
    [
        ("keep,truth\n0,Adelie\n1,Chinstrap\n1,Gentoo\n", "column 'truth': this column holds text"),
        ("truth,keep\nAdelie,0\nChinstrap,low\nGentoo,1\n", "change the loss file itself"),
        ("truth,keep\n", "no rows"),
    ],
)
def test_a_bad_loss_file_gets_a_remedy_that_applies_to_it(costs, expected):
    Path("costs.csv").write_text(costs)
    assert expected in mistake("classify penguins.csv --label species --loss costs.csv")


@pytest.mark.parametrize("command", ["demo", "rates", "shares", "classify", "predict", "check"])
def test_help_has_examples(command):
    assert f"examples:\n  conjugacy {command}" in run(f"{command} --help").out


def test_boolean_groups_of_a_saved_fit_are_updated_from_text():
    cj.save(cj.BetaBernoulli().fit([1, 0], groups=[True, False]), "fit.json")
    Path("t.csv").write_text("member,won\nTRUE,1\nfalse,0\nTRUE,1\n")
    data = run("rates t.csv --by member --outcome won --update fit.json --json").json["data"]
    assert [(row["successes"], row["trials"]) for row in data] == [(0, 2), (3, 3)]


def test_a_report_names_the_features_once_with_or_without_a_file():
    run("classify penguins.csv --label species --report file.html --no-mcmc --save fit.json")
    cj.report(cj.load("fit.json"), "fit.html", mcmc=False, progress=False)
    for page in ("file.html", "fit.html"):
        assert Path(page).read_text("utf-8").lower().count("features: &#39;bill_length_mm") == 1
