"""The classifier's predictions."""

import numpy as np
import pytest
from examples import IRIS_X, IRIS_Y, KINDS, iris_prior
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.datasets import load_digits, load_wine
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.metrics import log_loss
from sklearn.naive_bayes import GaussianNB

import conjugacy as cj
from conjugacy.models.gaussian_classes import default_prior

kinds = pytest.mark.parametrize("kind", KINDS)
PEERS = {
    "full": QuadraticDiscriminantAnalysis(),
    "shared": LinearDiscriminantAnalysis(),
    "diagonal": GaussianNB(var_smoothing=0),
}


def probabilities(kind, X, y, new=None):
    return cj.GaussianClasses(kind).fit(X, y).predict_proba(X if new is None else new).to_numpy()


@kinds
def test_the_mle_plug_in_is_scikit_learns(kind):
    X, y = load_wine(return_X_y=True)
    ours = cj.GaussianClasses(kind).fit(X, y).predict_proba(X, "mle")
    assert_allclose(ours, PEERS[kind].fit(X, y).predict_proba(X), atol=1e-8)


@kinds
def test_blocks_and_threads_change_nothing(kind):
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=120_000)
    X = rng.standard_normal((len(y), 12)) * (1 + y[:, None] / 9) + y[:, None] / 4
    ours = cj.GaussianClasses(kind).fit(X, y).predict_proba(X, "mle")
    assert_allclose(ours, PEERS[kind].fit(X, y).predict_proba(X), atol=1e-10)


def test_a_singular_plug_in_names_the_class_and_the_remedy():
    fit = cj.GaussianClasses().fit(IRIS_X[:53], np.array(["many", "few"])[IRIS_Y[:53]])
    with pytest.raises(cj.UndefinedError, match=r"class 'few' is singular.*predictive='bayes'"):
        fit.predict(IRIS_X, "unbiased")


@kinds
@pytest.mark.parametrize("predictive", ["map", "mle", "unbiased"])
def test_the_boundary_gives_the_log_odds(kind, predictive):
    fit = cj.GaussianClasses(kind).fit(IRIS_X[:130], IRIS_Y[:130])
    boundary = fit.boundary(2, 1, predictive)
    assert_allclose(boundary(IRIS_X), fit.log_odds(IRIS_X, 2, 1, predictive), atol=1e-9)
    assert boundary.quadratic.any() == (kind != "shared")


@kinds
def test_missing_cells_are_integrated_out(kind):
    fit = cj.GaussianClasses(kind).fit(IRIS_X[::7], IRIS_Y[::7])
    angles = np.linspace(-np.pi / 2, np.pi / 2, 4001)[1:-1]
    rows = np.tile([6.0, 2.9, np.nan, 1.6], (len(angles), 1))
    marginal = fit.predict_proba(rows[:1]).iloc[0] * np.exp(fit.log_density(rows[:1]))
    rows[:, 2] = 4.5 + np.tan(angles)
    joint = fit.predict_proba(rows).to_numpy() * np.exp(fit.log_density(rows))[:, None]
    assert_allclose(
        marginal, np.trapezoid(joint / np.cos(angles)[:, None] ** 2, angles, axis=0), rtol=1e-8
    )
    assert_allclose(fit.predict_proba([[np.nan] * 4]).iloc[0], np.array([9, 8, 8]) / 25)


@kinds
@pytest.mark.parametrize("predictive", ["bayes", "mle"])
def test_a_far_row_has_finite_log_probabilities(kind, predictive):
    fit = cj.GaussianClasses(kind).fit(IRIS_X, IRIS_Y)
    logs = fit.predict_log_proba([[1e6, -1e6, 1e6, 1e6]], predictive).to_numpy()
    assert np.isfinite(logs).all() and np.exp(logs).sum() == pytest.approx(1)
    assert fit.log_density([[9, 1, 1, 5]], predictive) < fit.log_density(IRIS_X, predictive).min()


@kinds
@pytest.mark.parametrize(
    "change",
    [lambda X: X / 100, lambda X: X * [1, 1e6, 1, 1], lambda X: X + 1e8, lambda X: X * 1e-100],
)
def test_units_do_not_matter(kind, change):
    # A shift of 1e8 rounds the data themselves by 1e-8.
    assert_allclose(
        probabilities(kind, change(IRIS_X), IRIS_Y), probabilities(kind, IRIS_X, IRIS_Y), atol=1e-6
    )


@kinds
@pytest.mark.parametrize("constant", [0, 0.1, -3e9])
def test_a_constant_column_changes_nothing(kind, constant):
    X, y = IRIS_X[:110], IRIS_Y[:110]
    wider = np.insert(X, 2, constant, axis=1)
    assert_allclose(probabilities(kind, wider, y), probabilities(kind, X, y), atol=1e-10)


@kinds
@pytest.mark.parametrize(
    ("X", "y"),
    [
        (np.c_[IRIS_X, IRIS_X @ [1, 2, 0, 0], IRIS_X], IRIS_Y),
        (np.random.default_rng(0).normal(size=(6, 40)), [0, 0, 0, 1, 1, 1]),
        (IRIS_X[:101], IRIS_Y[:101]),
        (IRIS_X[[0, 60]], [0, 1]),
        (IRIS_X[:1], [0]),
        (np.c_[IRIS_X, IRIS_Y], IRIS_Y),
        (np.ones((4, 2)), [0, 0, 0, 1]),
    ],
    ids=[
        "collinear",
        "wide",
        "class of one",
        "two rows",
        "one row",
        "label as column",
        "all equal",
    ],
)
@pytest.mark.filterwarnings("ignore:The prior's tuned settings have seen")
def test_degenerate_data_give_finite_probabilities(kind, X, y):
    fit = cj.GaussianClasses(kind).fit(X, y)
    assert_allclose(fit.predict_proba(X + 0.01).sum(axis=1, skipna=False), 1)
    assert_allclose(fit.leave_one_out(X, y).sum(axis=1, skipna=False), 1)
    assert np.isfinite(fit.log_evidence) and np.isfinite(fit.transform(X)).all(axis=None)


@given(st.integers(0, 2**32 - 1), st.sampled_from(KINDS), st.integers(1, 6), st.integers(4, 30))
def test_units_order_names_and_batches_do_not_matter(seed, kind, width, rows):
    rng = np.random.default_rng(seed)
    y = np.arange(rows) % 3
    X, new = rng.normal(size=(rows, width)) + y[:, None], rng.normal(size=(5, width))
    scale, shift = (
        rng.choice([-1, 1], width) * 10 ** rng.uniform(-6, 6, width),
        rng.normal(size=width),
    )
    moved, names = (X + 100 * shift) * scale, np.array(["z", "m", "a"])[y]
    first, second = np.split(rng.permutation(rows), [rng.integers(1, rows)])
    fit = (
        cj.GaussianClasses(kind)
        .fit(moved[first], names[first])
        .update(moved[second], names[second])
    )
    after = fit.predict_proba((new + 100 * shift) * scale)[["z", "m", "a"]]
    assert_allclose(after, probabilities(kind, X, y, new), atol=1e-9)


@kinds
def test_leave_one_out_equals_refitting(kind):
    X, y = IRIS_X[:101:5], IRIS_Y[:101:5]
    model = cj.GaussianClasses(kind, iris_prior(), alpha={0: 1, 1: 1, 2: 1})
    refits = [
        model.fit(np.delete(X, i, 0), np.delete(y, i)).predict_proba(X[i]).iloc[0]
        for i in range(len(X))
    ]
    held_out = model.fit(X, y).leave_one_out(X, y)
    assert_allclose(held_out, refits, atol=1e-10)
    assert "held fixed" in held_out.attrs["note"]
    with pytest.raises(ValueError, match="not the data of this fit"):
        model.fit(X, y).leave_one_out(X + 0.1, y)


def test_leave_one_out_is_honest_with_more_features_than_rows():
    """Labels that mean nothing must score as chance: neither memorised nor shunned."""
    rng, y = np.random.default_rng(0), np.arange(30) % 2
    tables = rng.normal(size=(40, 30, 50))
    accuracy = [
        (cj.GaussianClasses().fit(X, y).leave_one_out(X, y).idxmax(axis=1) == y).mean()
        for X in tables
    ]
    assert 0.35 < np.mean(accuracy) < 0.6


def test_class_priors_shift_the_log_odds():
    fit = cj.GaussianClasses().fit(IRIS_X, IRIS_Y)
    shifted = fit.log_odds(IRIS_X, 1, 2, class_priors={2: 0.1, 0: 0.1, 1: 0.8})
    assert_allclose(shifted - fit.log_odds(IRIS_X, 1, 2), np.log(8))


@pytest.mark.parametrize("load", [load_wine, load_digits])
def test_the_default_beats_shrinkage_lda_on_five_rows_a_class(load):
    X, y = load(return_X_y=True)
    train = np.concatenate([np.flatnonzero(y == k)[:5] for k in np.unique(y)])
    test = np.setdiff1d(np.arange(len(y)), train)
    peer = LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto").fit(X[train], y[train])
    ours = probabilities("full", X[train], y[train], X[test])
    assert log_loss(y[test], ours) < log_loss(y[test], peer.predict_proba(X[test]))


@kinds
@pytest.mark.parametrize(("sizes", "width"), [((3, 5), 50), ((8, 10), 300)])
def test_unequal_classes_are_told_apart_with_far_more_features_than_rows(kind, sizes, width):
    rng, y, truth = np.random.default_rng(0), np.repeat([0, 1], sizes), np.repeat([0, 1], 200)
    X, new = (rng.normal(size=(len(k), width)) + 2 * k[:, None] for k in (y, truth))
    assert log_loss(truth, cj.GaussianClasses(kind).fit(X, y).predict_proba(new)) < 0.01


@pytest.mark.parametrize("rows", [12, 600])
@pytest.mark.parametrize("distance", [0, 10, 1e8])
def test_the_determinant_lemma_tunes_the_same_prior(rows, distance, monkeypatch):
    y = np.arange(rows) % 3
    X = np.random.default_rng(0).normal(size=(rows, 70)) + distance * (y == 0)[:, None]

    def settings():
        tuning = cj.GaussianClasses("shared").fit(X, y).tuning
        return tuning.prior.kappa[0], tuning.shrinkage

    by_lemma = settings()
    monkeypatch.setattr(default_prior, "_LEAST_SIZE", np.inf)
    assert_allclose(by_lemma, settings(), rtol=1e-8)


def test_two_rows_a_class_beat_guessing():
    X, species = cj.datasets.penguins()
    X, y = X[species != "Gentoo"].iloc[:, :2].to_numpy(), species[species != "Gentoo"].to_numpy()
    rng, losses = np.random.default_rng(0), []
    for _ in range(100):
        train = np.concatenate([rng.choice(np.flatnonzero(y == k), 2, False) for k in np.unique(y)])
        losses.append(log_loss(y, cj.GaussianClasses().fit(X[train], y[train]).predict_proba(X)))
    assert np.mean(losses) < np.log(2)


def test_leave_one_out_warns_where_the_tuned_prior_remembers_a_row_and_can_retune():
    rng, y = np.random.default_rng(0), np.repeat([0, 1], 3)
    tables, model = rng.normal(size=(40, 6, 30)), cj.GaussianClasses()
    with pytest.warns(UserWarning, match="retune=True"):
        model.fit(tables[0], y).leave_one_out(tables[0], y)
    honest = np.array([model.fit(X, y).leave_one_out(X, y, retune=True) for X in tables])
    assert (honest.argmax(axis=-1) == y).mean() < 0.55
    refit = model.fit(tables[0, 1:], y[1:]).predict_proba(tables[0, 0])
    assert_allclose(honest[0, :1], refit, atol=1e-12)


def test_retuning_keeps_a_class_whose_only_row_is_left_out():
    X, y = IRIS_X[:101:10], IRIS_Y[:101:10]
    held_out = cj.GaussianClasses().fit(X, y).leave_one_out(X, y, retune=True)
    assert list(held_out) == [0, 1, 2] and (held_out > 0).all(axis=None)
