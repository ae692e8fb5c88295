"""The compiled loops give what NumPy's do."""

import subprocess
import sys

import numba
import numpy as np
import pytest

import conjugacy as cj
from conjugacy.models.gaussian_classes import fused
from conjugacy.models.gaussian_classes.fused import densities, elementary
from conjugacy.models.gaussian_classes.model import COVARIANCES
from conjugacy.models.gaussian_classes.moments import class_moments


def data(width, offset=0.0, rows=1003):
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=rows)
    X = rng.normal(size=(rows, width)) @ (np.eye(width) + 0.2) + rng.normal(size=(3, width))[y]
    return X + offset, y


def both_ways(monkeypatch, work):
    monkeypatch.setattr(fused, "LEAST_CELLS", np.inf)
    plain = work()
    monkeypatch.setattr(fused, "LEAST_CELLS", 0)
    return work(), plain


@pytest.mark.parametrize("covariance", COVARIANCES)
@pytest.mark.parametrize(("width", "offset"), [(1, 0), (5, 1e9), (16, 0), (19, 0)])
def test_statistics_agree(monkeypatch, covariance, width, offset):
    X, y = data(width, offset, rows=120_000 if width == 19 else 1003)
    X[7, 0] = np.nan
    model = cj.GaussianClasses(covariance)
    ours, plain = both_ways(monkeypatch, lambda: model.statistics(np.asfortranarray(X), y))
    assert (ours.counts.tolist(), ours.dropped) == (plain.counts.tolist(), 1)
    np.testing.assert_allclose(ours.means, plain.means, rtol=1e-15, atol=1e-12)
    np.testing.assert_allclose(ours.scatter, plain.scatter, rtol=1e-10)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("independent", [False, True])
@pytest.mark.parametrize(("width", "rows"), [(1, 1003), (8, 1003), (19, 120_000), (126, 9000)])
def test_weighted_moments_are_numpys(monkeypatch, order, independent, width, rows):
    X, y = data(width, rows=rows)
    # They add up to less than 1. The first rows are light and far out, or count for nothing.
    weights = np.random.default_rng(1).random(rows) / rows
    X[:20], weights[:20] = 1e9, 1e-30
    X[20:30], weights[20:25], y[25:30] = np.nan, 0, -1
    monkeypatch.setattr(fused, "LEAST_CELLS", 0)
    shape = (4, width, 1) if independent else (4, 1, width)
    counts, means, scatter = class_moments(np.asarray(X, order=order), y, weights, shape)
    for k in range(3):
        x, w = (values[(y == k) & (weights > 0)] for values in (X, weights))
        expected = w.sum() * np.atleast_2d(np.cov(x.T, aweights=w, ddof=0))
        expected = np.diag(expected) if independent else expected.ravel()
        np.testing.assert_allclose(counts[k], w.sum(), rtol=1e-12)
        np.testing.assert_allclose(means[k].ravel(), np.average(x, 0, w), atol=1e-12)
        np.testing.assert_allclose(scatter[k].ravel(), expected, rtol=1e-10)
    assert not (counts[3] or means[3].any() or scatter[3].any())


@pytest.mark.parametrize("covariance", COVARIANCES)
@pytest.mark.parametrize("predictive", ["bayes", "mle"])
@pytest.mark.parametrize(("width", "offset"), [(1, 0), (5, 1e9), (16, 0), (101, 0)])
def test_predictions_agree(monkeypatch, covariance, predictive, width, offset):
    X, y = data(width, offset)
    fit, gappy = cj.GaussianClasses(covariance).fit(X, y), np.where(offset + 3 < X, np.nan, X)

    def predictions():
        return (
            fit.predict_proba(X, predictive, [0.7, 0, 0.3]),
            fit.predict_proba(gappy, predictive),
            fit.log_density(X.astype(np.float32) * 50, predictive),
        )

    for ours, plain in zip(*both_ways(monkeypatch, predictions), strict=True):
        np.testing.assert_allclose(ours, plain, rtol=1e-10)


def unaligned(X):
    records = np.zeros(len(X), [("flag", "i1"), ("x", "f8", X.shape[1:])])
    records["x"] = X
    return records["x"]


LAYOUTS = {
    "read-only": lambda X: np.broadcast_to(X, X.shape),
    "strided": lambda X: np.repeat(X, 2, axis=1)[::-1, ::-2],
    "float32": lambda X: X.astype(np.float32),
    "integers": lambda X: (9 * X).astype(np.int16),
    "big-endian": lambda X: X.astype(">f8"),
    "unaligned": unaligned,
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout_in_memory_agrees(monkeypatch, layout):
    X, y = data(5)
    X = LAYOUTS[layout](X)
    ours, plain = both_ways(monkeypatch, lambda: cj.GaussianClasses().fit(X, y).predict_proba(X))
    np.testing.assert_allclose(ours, plain, rtol=1e-9)


def test_the_loop_runs_and_leaves_bad_rows_to_be_named(monkeypatch):
    X, y = data(4)
    fit, loop, finished = cj.GaussianClasses().fit(X, y), densities.evaluate, []
    monkeypatch.setattr(fused, "LEAST_CELLS", 0)
    monkeypatch.setattr(densities, "evaluate", lambda *a: finished.append(loop(*a)) or finished[-1])
    fit.predict(X)
    X[900, 2] = np.inf
    with pytest.raises(ValueError, match="Row 900 is infinite"):
        fit.predict_proba(X)
    assert finished == [True, False]


def test_log1p_and_exp_are_right_to_the_last_places():
    pair = numba.njit(lambda x: (elementary.log1p(x), elementary.exp(-x)))
    x = np.concatenate([[0], np.geomspace(1e-300, 1e300, 3000), np.linspace(0.01, 750, 3000)])
    logs, powers = np.transpose([pair(value) for value in x])
    np.testing.assert_allclose(logs, np.log1p(x), rtol=6e-16)
    np.testing.assert_allclose(powers, np.exp(-x), rtol=6e-16, atol=1e-323)


def test_small_inputs_do_not_load_numba():
    code = (
        "import sys, conjugacy as cj; X, y = cj.datasets.penguins()\n"
        "for model in cj.GaussianClasses(), cj.TableClassifier(): model.fit(X, y).predict(X)\n"
        "sys.exit('numba' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
