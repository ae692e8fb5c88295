"""Sparse elimination, against NumPy's dense algebra."""

import mpmath as mp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from conjugacy.inference.solve.integration.compression import compressed
from conjugacy.inference.solve.integration.least_squares import Combinations, Elimination, Pattern

RNG = np.random.default_rng(0)
ROWS = 400
GROUP, OTHER = RNG.integers(40, size=ROWS), RNG.integers(7, size=ROWS)
X = RNG.normal(size=(ROWS, 2))
DESIGNS = {
    "intercepts": [np.eye(40)[GROUP], X],
    "slopes": [np.eye(40)[GROUP], np.eye(40)[GROUP] * X[:, :1], X],
    "crossed": [np.eye(7)[OTHER], np.eye(40)[GROUP], np.ones((ROWS, 1))],
    "nested": [np.eye(40)[GROUP], np.eye(10)[GROUP // 4], X],
    "walk": [np.eye(ROWS) - np.eye(ROWS, k=1)],
    "dense": [RNG.normal(size=(ROWS, 12))],
}


def with_prior(design):
    matrix = np.hstack([*design, X[:, :1] + 3])
    return np.vstack([matrix, np.eye(matrix.shape[1] - 1, matrix.shape[1])])


def factored(matrix):
    pattern = Pattern(*np.nonzero(matrix))
    return Elimination(pattern, matrix.shape[1] - 1).factored(matrix[matrix != 0, None])


@pytest.mark.parametrize("name", DESIGNS)
def test_compressed_rows_say_the_same(name):
    matrix = with_prior(DESIGNS[name])
    short = compressed(sparse.csr_array(matrix)).toarray()
    assert len(short) <= matrix.shape[1] or name == "walk"
    assert_allclose(short.T @ short, matrix.T @ matrix, atol=1e-10)


@pytest.mark.parametrize("name", DESIGNS)
def test_the_normal_is_that_of_the_dense_precision(name):
    matrix = with_prior(DESIGNS[name])
    found, a, b = factored(matrix), matrix[:, :-1], matrix[:, -1]
    assert bool(found.elimination.rounds) == (name != "dense")
    (mean, (squares,), *_), covariance = np.linalg.lstsq(a, -b), np.linalg.inv(a.T @ a)
    volume = np.linalg.slogdet(2 * np.pi * covariance)[1]
    assert found.log_mass == pytest.approx((volume - squares) / 2, rel=1e-12)
    sums = np.vstack([np.eye(len(mean), len(mean) + 1), RNG.normal(size=(2, len(mean) + 1))])
    combinations = Combinations(found.elimination, Pattern(*np.nonzero(sums)), len(sums))
    means, variances = found.moments(combinations, sums[sums != 0, None])
    assert_allclose(means[:, 0], sums @ np.append(mean, 1), atol=1e-10)
    assert_allclose(variances[:, 0], np.diag(sums[:, :-1] @ covariance @ sums[:, :-1].T))
    scores = RNG.normal(size=(len(mean), 1))
    theta = found.from_normal(scores)
    assert np.sum((a @ (theta[:, 0] - mean)) ** 2) == pytest.approx(np.sum(scores**2))
    assert_allclose(found.to_normal(theta), scores, atol=1e-10)


def test_a_tiny_group_sd_keeps_what_the_data_say():
    y, tau = RNG.normal(size=10), 1e-11
    data = np.column_stack([np.eye(10), np.zeros(10), -y])
    prior = np.column_stack([np.eye(10), -np.ones(10), np.zeros(10)]) / tau
    with mp.workdps(60):
        matrix = mp.matrix(np.vstack([data, prior]).tolist())
        gram = matrix.T * matrix
        squares = mp.det(gram) / mp.det(gram[:11, :11])
        expected = (11 * mp.log(2 * mp.pi) - mp.log(mp.det(gram[:11, :11])) - squares) / 2
    assert factored(np.vstack([data, prior])).log_mass == pytest.approx(float(expected), abs=1e-7)
