"""What a Gaussian mixture finds, and what it says of that."""

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate
from sklearn.datasets import load_iris, load_wine
from sklearn.metrics import adjusted_rand_score, log_loss
from sklearn.mixture import GaussianMixture

import conjugacy as cj
from conjugacy.core import progress
from conjugacy.models.gaussian_classes.model import COVARIANCES
from conjugacy.models.gaussian_mixture import sample

X, SPECIES = cj.datasets.penguins()
THREE_EACH = SPECIES.where(SPECIES.groupby(SPECIES).cumcount() < 3)


def fitted(X, y=None, **options):
    return cj.GaussianMixture(**options).fit(X, y, progress=False)


def blobs(centres, sizes):
    centres = np.array(centres, dtype=float)
    y = np.repeat(np.arange(len(centres)), sizes)
    return centres[y] + np.random.default_rng(0).standard_normal((len(y), centres.shape[1])), y


@pytest.fixture(scope="module")
def penguins():
    return fitted(X)


def test_penguins_fall_into_their_species(penguins):
    assert adjusted_rand_score(SPECIES, penguins.predict(X)) > 0.95
    assert "3 clusters. That is clear" in penguins.findings()[0] in repr(penguins)
    assert (np.diff(penguins.counts) < 0).all() and penguins.cautions() == []
    assert_allclose(penguins.predict_proba(X).sum(axis=1), 1)


def test_a_cluster_is_described_in_the_columns_own_units(penguins):
    gentoo, words = X[SPECIES == "Gentoo"], penguins.describe()[1]
    assert f"about {len(gentoo)} rows (36%)" in words
    assert f"the highest 'flipper_length_mm' ({gentoo['flipper_length_mm'].mean():.1f} " in words
    assert_allclose(penguins.means[1], gentoo.mean(), rtol=1e-4)


def test_clusters_with_one_centre_are_described_by_their_spread():
    rows = (
        np.random.default_rng(0).standard_normal((600, 4)) * np.repeat([1, 10], [400, 200])[:, None]
    )
    assert "lower standard deviation of column" in fitted(rows).describe()[0]


def test_iris_has_setosa_apart_with_the_doubt_stated_or_its_species_if_asked():
    rows, species = load_iris(return_X_y=True)
    fit = fitted(rows)
    assert_array_equal(fit.predict(rows), species == 0)
    assert "not settled" in fit.findings()[0]
    for covariance in (None, "full", "shared"):
        three = fitted(rows, components=3, covariance=covariance)
        assert adjusted_rand_score(species, three.predict(rows)) > 0.88


@pytest.mark.parametrize(
    ("centres", "sizes"),
    [
        ([[0], [3]], 1000),
        ([[0] * 10, [3] + [0] * 9], 1000),
        ([[0, 0, 0], [8, 0, 0], [0, 9, 0], [0, 0, 9]], [800, 500, 40, 15]),
        ([[0, 0], [6, 0], [0, 6], [2000, 2000]], [100, 100, 100, 10]),
        (7 * np.indices((4, 3)).reshape(2, -1).T, 50),
        ([[0, 0], [7, 0], [0, 7]], 12),
        (np.random.default_rng(1).normal(size=(3, 200)), 15),
        (np.random.default_rng(1).normal(size=(2, 1000)), 15),
    ],
)
def test_the_number_of_normals_is_found(centres, sizes):
    rows, truth = blobs(centres, sizes)
    fit = fitted(rows)
    assert fit.components == len(fit.classes) == len(centres)
    nearest = ((rows[:, None] - np.array(centres)) ** 2).sum(axis=-1).argmin(axis=1)
    assert (
        adjusted_rand_score(truth, fit.predict(rows)) > adjusted_rand_score(truth, nearest) - 0.03
    )


def test_more_clusters_than_are_tried_is_not_called_clear():
    rows, _ = blobs(np.random.default_rng(1).normal(0, 6, (34, 12)), 40)
    assert "30 clusters. That number is not settled" in fitted(rows).findings()[0]


ONE_GROUP = {
    "40 x 10": lambda rng: rng.standard_normal((40, 10)),
    "2,000 x 5": lambda rng: rng.standard_normal((2000, 5)),
    "wide": lambda rng: (
        rng.standard_normal((30, 3)) @ rng.standard_normal((3, 80)) + rng.standard_normal((30, 80))
    ),
    "skewed": lambda rng: rng.exponential(size=2000),
    "three skewed columns": lambda rng: rng.lognormal(size=(1000, 3)),
    "heavy tails": lambda rng: rng.standard_t(5, (800, 2)),
    "ratings": lambda rng: np.clip(np.round(3 + 0.8 * rng.standard_normal((1000, 4))), 1, 5),
    "yes and no": lambda rng: rng.random((500, 3)) < 0.4,
    "one point": lambda rng: np.ones((20, 3)),
    "one row": lambda rng: [[1.0, 2.0]],
}


@pytest.mark.parametrize("kind", ONE_GROUP)
def test_one_group_is_said_to_be_one_cluster(kind):
    rows = ONE_GROUP[kind](np.random.default_rng(0))
    fit = fitted(rows)
    assert fit.findings()[0].startswith("There is only one cluster")
    assert_allclose(fit.predict_proba(rows), np.ones((len(rows), 1)))


@pytest.mark.parametrize(
    "rows", [blobs([[0], [3]], 1000)[0], np.random.default_rng(0).random((1000, 2))]
)
def test_clusters_with_no_gap_between_them_are_doubted(rows):
    assert "slices of one group" in fitted(rows).findings()[0]


@pytest.mark.parametrize(
    "points",
    [np.float32([[9999] * 3, [0] * 3]), [[1, 2], [3, 5]], [1, 2], [[0, 0], [9, 0], [0, 9]]],
)
def test_repeated_points_are_clusters(points):
    rows = np.repeat(points, 500, axis=0)
    assert_allclose(fitted(rows).counts, [500] * len(points))


def test_copies_of_rows_get_a_caution():
    with pytest.warns(cj.DataWarning, match="67% of the rows repeat another"):
        fitted(np.repeat(X.to_numpy()[:60], 3, axis=0), components=2)


@pytest.mark.parametrize(
    "changed",
    [
        X,
        X * [1e-9, 1e12, 25.4, 1] + [0, 0, 1e6, 0],
        X.assign(site=7.0, blank=np.nan),
        X.iloc[::-1, ::-1],
    ],
)
def test_units_order_and_constant_columns_change_nothing(penguins, changed):
    ours = fitted(changed).predict_proba(changed).loc[X.index]
    assert_allclose(ours, penguins.predict_proba(X), atol=1e-6)


def test_the_density_moves_with_the_units(penguins):
    in_kg = X * [1, 1, 1, 1e-3]
    assert_allclose(fitted(in_kg).log_density(in_kg), penguins.log_density(X) + np.log(1e3))


@pytest.mark.parametrize("covariance", COVARIANCES)
@pytest.mark.parametrize("column", ["bill_length_mm", "body_mass_g"])
def test_the_density_integrates_to_one(covariance, column):
    fit, z = fitted(X[column], components=3, covariance=covariance), np.linspace(-12, 12, 20_001)
    grid = X[column].mean() + X[column].std() * np.sinh(z)
    assert integrate.simpson(np.exp(fit.log_density(grid)), x=grid) == pytest.approx(1, abs=1e-6)


@pytest.mark.parametrize("covariance", COVARIANCES)
def test_with_many_rows_it_is_scikit_learns_maximum_likelihood(covariance):
    rows, _ = blobs([[0, 0], [4, 1], [0, 5]], [9000, 6000, 3000])
    kind = {"shared": "tied", "diagonal": "diag"}.get(covariance, covariance)
    peer = GaussianMixture(3, covariance_type=kind, tol=1e-8, random_state=0).fit(rows)
    fit = fitted(rows, components=3, covariance=covariance)
    assert_allclose(fit.means, peer.means_[np.argsort(-peer.weights_)], atol=0.02)
    assert fit.log_density(rows).mean() == pytest.approx(peer.score(rows), abs=1e-4)


def test_rows_with_gaps_are_used_and_not_filled_with_the_mean():
    rows, kinds = load_wine(return_X_y=True)
    gappy = np.where(np.random.default_rng(0).random(rows.shape) < 0.15, np.nan, rows)
    fit = fitted(gappy)
    assert (
        fit.counts.sum() == pytest.approx(len(rows)) and fit.missing.sum() == np.isnan(gappy).sum()
    )
    assert adjusted_rand_score(kinds, fit.predict(gappy)) > 0.85


def test_gaps_that_depend_on_another_column_leave_no_bias():
    rows = np.random.default_rng(0).multivariate_normal([0, 0], [[1, 0.9], [0.9, 1]], 3000)
    rows[rows[:, 0] > 0, 1] = np.nan
    assert_allclose(fitted(rows, components=1).means, [[0, 0]], atol=0.08)


def test_a_mistyped_value_is_left_out_named_and_unusual(penguins):
    mistyped = X.copy()
    mistyped.iloc[5, 3] = 4e7
    with pytest.warns(
        cj.DataWarning, match="1 row lies so far.* 40,000,000 in column 'body_mass_g'"
    ):
        fit = fitted(mistyped)
    assert adjusted_rand_score(penguins.predict(X), fit.predict(X)) > 0.98
    assert fit.unusual(mistyped).query("unusual")["column"].tolist() == ["body_mass_g"]


def test_a_code_for_no_value_and_a_row_number_get_cautions():
    coded = X.assign(
        id=np.arange(len(X)), bill_length_mm=X["bill_length_mm"].mask(X.index % 9 == 0, -99)
    )
    with pytest.warns(cj.DataWarning) as caught:
        fitted(coded, components=2)
    said = " ".join(str(each.message) for each in caught)
    assert "'bill_length_mm' holds -99" in said and "'id' looks like a row number" in said


def test_simulated_rows_are_like_their_clusters():
    fit = fitted(X.assign(site=7.0))
    rows, clusters = fit.simulate(5000)
    assert (rows["site"] == 7).all() and (fit.predict(rows) == clusters).mean() > 0.97
    assert_allclose(rows.groupby(clusters).mean(), fit.means, rtol=0.05)


def test_a_few_labels_name_the_clusters_and_the_other_rows_help():
    fit, known = fitted(X, THREE_EACH), THREE_EACH.notna()
    alone = cj.GaussianClasses().fit(X[known], SPECIES[known])
    assert list(fit.predict_proba(X)) == ["Adelie", "Chinstrap", "Gentoo"]
    ours, theirs = (log_loss(SPECIES, each.predict_proba(X)) for each in (fit, alone))
    assert ours < 0.9 * theirs and fit.cautions() == []
    assert set(fit.simulate(100)[1]) == set(SPECIES)


def test_with_every_label_it_is_gaussian_classes_and_with_none_it_clusters(penguins):
    classes = cj.GaussianClasses().fit(X, SPECIES)
    assert_allclose(fitted(X, SPECIES).predict_proba(X), classes.predict_proba(X), atol=1e-9)
    assert_array_equal(fitted(X, [None] * len(X)).predict(X), penguins.predict(X))


def test_a_group_that_no_label_names_gets_a_caution():
    with pytest.warns(cj.DataWarning, match=r"3\d% of the unlabelled rows lie apart"):
        fitted(X, THREE_EACH.mask(SPECIES == "Gentoo"))


@pytest.mark.parametrize("labels", [pd.factorize(THREE_EACH)[0], THREE_EACH.fillna("Unknown")])
def test_a_word_or_code_for_no_label_gets_a_caution(labels):
    with pytest.warns(cj.DataWarning, match="is taken as a class"):
        fitted(X, labels)


def test_a_label_that_the_columns_dispute_gets_a_caution():
    with pytest.warns(cj.DataWarning, match="1 labelled row looks like another class"):
        fitted(X, SPECIES.where(X.index % 5 == 0).mask(X.index == 1, "Gentoo"))


def test_a_code_that_decides_the_clusters_is_named():
    postcodes = np.random.default_rng(0).choice([10001, 10002, 60601, 94110, 94111], len(X))
    coded = X.assign(postcode=postcodes, order=np.where(X.index % 3, 0, X["bill_depth_mm"]))
    with pytest.warns(cj.DataWarning, match="share one value of column .*'order'"):
        fitted(coded)


def test_skew_that_may_be_all_there_is_stands_in_the_headline():
    rng = np.random.default_rng(0)
    rows = np.exp(rng.standard_normal((500, 1)) + 0.5 * rng.standard_normal((500, 5)))
    with pytest.warns(cj.DataWarning, match="Take logarithms"):
        assert "one skewed group fits" in fitted(rows).findings()[0]
    assert len(fitted(np.log(rows)).classes) == 1


def test_components_that_stay_empty_are_told():
    with pytest.warns(cj.DataWarning, match="Only 2 of the 3 components"):
        fit = fitted(np.repeat([1, 5], 50), components=3)
    assert fit.describe()[2] == "Cluster 2 is empty." and fit.means[2].isnull().all()


@pytest.mark.parametrize("labels", [None, THREE_EACH])
def test_dask_gives_the_same_fit(labels):
    lazy = [None if each is None else dd.from_pandas(each, npartitions=3) for each in (X, labels)]
    assert_allclose(fitted(*lazy).predict_proba(X), fitted(X, labels).predict_proba(X), atol=1e-9)


def test_dask_reduces_each_step_and_gathers_only_a_sample(monkeypatch):
    monkeypatch.setattr(sample, "MOST_ROWS", 300)
    rows, truth = blobs([[0, 0], [6, 0], [0, 6]], [3000, 2000, 1000])
    rows[::10, 0] = np.nan
    labels = np.where(np.arange(len(rows)) % 500 == 1, truth, np.nan)
    for y in (None, labels):
        fit = fitted(da.from_array(rows, chunks=(1000, 1)), y)
        assert len(fit.rows_to_show(None)[0]) <= 312 and "then fitted to all" in repr(fit)
        assert_allclose(fit.counts, fitted(rows, y).counts, rtol=2e-3)
        assert_allclose(fit.counts, [3000, 2000, 1000], rtol=0.02)
    with pytest.raises(cj.UndefinedError, match="pass rows="):
        fit.to_pymc()


@pytest.mark.parametrize("labels", [None, THREE_EACH])
def test_a_saved_fit_has_no_rows_and_predicts_the_same(tmp_path, labels):
    table = X.assign(site=1.0, blank=np.nan, flag=X.index == 3)
    cj.save(fit := fitted(table, labels), tmp_path / "fit.json")
    loaded = cj.load(tmp_path / "fit.json")
    assert loaded.predict_proba(table).equals(fit.predict_proba(table))
    assert_array_equal(loaded.log_density(table), fit.log_density(table))
    assert loaded.findings() == fit.findings() and loaded.candidates.equals(fit.candidates)
    assert loaded.rows_to_show(None)[0].empty
    with pytest.raises(ValueError, match="not the data of this fit"):
        loaded.to_pymc(rows=table[:10])


def test_only_a_slow_fit_shows_progress(monkeypatch, capsys):
    for patience, shown, expected in ((1e9, True, ""), (0, False, ""), (0, True, "Fitting")):
        monkeypatch.setattr(progress, "_PATIENT_SECONDS", patience)
        cj.GaussianMixture().fit(X[:40], progress=shown)
        assert capsys.readouterr().err[:7] == expected


@pytest.mark.parametrize(
    ("options", "data", "message"),
    [
        ({"components": 0}, (X,), "components"),
        ({"covariance": "tied"}, (X,), "'shared'"),
        ({"components": 5}, ([1, 2, 3],), "3 rows cannot fill 5"),
        ({"components": 2}, (X, THREE_EACH), "name 3 classes"),
        ({}, (np.full((4, 2), np.nan),), "no rows"),
        ({}, ([1, 2, np.inf],), "Row 2 is infinite"),
        ({}, (X, SPECIES[:5].tolist()), "one label per row"),
        ({}, (X * 1e200,), "other units"),
        ({}, (X.assign(species=SPECIES),), "'species' holds 'Adelie'"),
    ],
)
def test_bad_input_names_its_cause(options, data, message):
    with pytest.raises(ValueError, match=message):
        fitted(*data, **options)
