"""`conjugacy cluster`, its report, and the mixture as a scikit-learn estimator."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from command_line import mistake, run
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import parametrize_with_checks

import conjugacy as cj
from conjugacy.sklearn import GaussianMixture

pytestmark = pytest.mark.usefixtures("workdir")
X, SPECIES = cj.datasets.penguins()


@pytest.fixture
def birds():
    table = X.assign(species=SPECIES).reset_index(drop=True)
    table.loc[7, "body_mass_g"] = np.nan
    table.to_csv("birds.csv", index=False)
    return table


def test_out_holds_every_row_with_its_cluster_and_predict_repeats_it(birds):
    shown = run("cluster birds.csv --out out.csv --save fit.json").out
    assert shown.startswith("The 342 rows fall into 3 clusters.") and "'species'" in shown
    out = pd.read_csv("out.csv")
    assert list(out) == [*birds, "cluster", "p_0", "p_1", "p_2", "unusual"]
    pd.testing.assert_frame_equal(out[list(birds)], birds, check_dtype=False)
    assert adjusted_rand_score(out["species"], out["cluster"]) > 0.95
    run("predict fit.json birds.csv --out again.csv")
    assert Path("again.csv").read_text() == Path("out.csv").read_text()


def test_a_file_as_a_spreadsheet_saves_it_gives_the_same_clusters(birds):
    Path("saved.csv").write_text(
        "Birds of 2009\n\n" + birds.to_csv(sep=";", decimal=",", index=False)
    )
    clean, saved = (json.loads(run(f"cluster {f}.csv --json").out) for f in ("birds", "saved"))
    assert clean["answer"] == saved["answer"] and clean["table"] == saved["table"]
    assert [row["cluster"] for row in clean["table"]] == [0, 1, 2]


def test_a_row_of_totals_is_not_written_with_a_cluster(birds):
    totals = birds.sum(numeric_only=True).round(1).to_frame().T.assign(species="Total")
    pd.concat([birds, totals]).to_csv("totals.csv", index=False)
    run("cluster totals.csv --out out.csv")
    assert pd.read_csv("out.csv")["species"].tolist() == birds["species"].tolist()


def test_blank_labels_are_filled_in(birds):
    few = birds["species"].where(birds.groupby("species").cumcount() < 3)
    birds.assign(species=few).to_csv("few.csv", index=False)
    assert "9 had a label" in run("cluster few.csv --label species --out out.csv").out
    assert (pd.read_csv("out.csv")["predicted"] == birds["species"]).mean() > 0.97


def test_the_report_has_the_words_a_picture_and_the_candidates(birds):
    birds.rename(columns={"flipper_length_mm": "<b>$x$"}).to_csv("odd.csv", index=False)
    shown = run("cluster odd.csv --components 2 --covariance full --report r.html --details").out
    page = Path("r.html").read_text()
    assert "make 2 clusters" in page and "data:image" in page and "<b>$x$" not in page
    assert all("The mixtures that were tried" in text for text in (shown, page))


def test_mistakes_name_their_remedy(birds):
    assert "Leave out --components" in mistake("cluster birds.csv --label species --components 2")
    assert "would overwrite" in mistake("cluster birds.csv --out birds.csv")
    birds[["species"]].to_csv("words.csv", index=False)
    assert "--features" in mistake("cluster words.csv")
    run("cluster birds.csv --save fit.json")
    assert "fit of cluster" in mistake("classify birds.csv --label species --update fit.json")


@pytest.mark.parametrize("features", [None, "body_mass_g", ["bill_depth_mm", "body_mass_g"]])
def test_the_picture_shows_every_row_in_its_cluster(features):
    fit = cj.GaussianMixture().fit(X)
    ax = cj.plots.clusters(fit, features=features)
    assert [text.get_text()[:9] for text in ax.get_legend().texts] == [
        f"cluster {k}" for k in range(3)
    ]
    if features == "body_mass_g":
        assert sum(bar.get_height() * bar.get_width() for bar in ax.patches) == pytest.approx(1)
    else:
        points = [len(line.get_xdata()) for line in ax.lines if line.get_linestyle() == "None"]
        assert points == np.bincount(fit.predict(X)).tolist()


@pytest.mark.parametrize("count", [2, 3])
def test_clusters_that_no_two_columns_show_are_drawn_along_their_best_combination(count):
    rng = np.random.default_rng(0)
    rows = (
        rng.standard_normal((600, 20))
        + rng.choice([-0.7, 0.7], (count, 20))[np.arange(600) % count]
    )
    rows[0, 0] = np.nan
    ax = cj.plots.clusters(cj.GaussianMixture().fit(rows))
    assert ax.get_xlabel() == "best combination of the columns"
    assert all(np.isfinite(line.get_xydata()).all() for line in ax.lines)


@parametrize_with_checks([GaussianMixture(), GaussianMixture(2, "diagonal")])
@pytest.mark.filterwarnings("ignore::conjugacy.core.errors.DataWarning")
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_the_estimator_is_the_librarys_fit_and_can_be_searched():
    estimator, fit = GaussianMixture().fit(X, SPECIES), cj.GaussianMixture().fit(X)
    assert estimator.fit_.describe() == fit.describe() and estimator.n_clusters_ == 3
    assert estimator.score(X) == fit.log_density(X).mean() and estimator.sample(5)[0].shape == (
        5,
        4,
    )
    shuffled = X.sample(frac=1, random_state=0)
    search = GridSearchCV(GaussianMixture(), {"components": [1, 3]}, cv=2).fit(shuffled)
    assert search.best_params_ == {"components": 3}
