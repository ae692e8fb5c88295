"""The evaluator of PyTensor graphs, against PyTensor's own."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from examples import RARE, assert_passes
from numpy.testing import assert_allclose
from pytensor.compile.builders import OpFromGraph
from pytensor.compile.ops import wrap_py
from pytensor.raise_op import CheckAndRaise
from scipy import stats

import conjugacy as cj
from conjugacy.inference.graphs.batched import Batched
from conjugacy.inference.graphs.evaluation import Program, evaluate
from conjugacy.inference.graphs.model_density import ModelDensity

RNG = np.random.default_rng(0)
DESIGN, POINTS = RNG.normal(size=(5, 3)), RNG.normal(size=(7, 3))
X = pt.tensor("x", shape=(3,), dtype="float64")
MATRIX = pt.outer(X, X) + pt.diag(pt.exp(X))
SORTED = wrap_py([pt.dvector], [pt.dvector])(np.sort)


def innovations(phi, y):
    """y_t − phi y_(t−1), as a loop."""
    return pytensor.scan(
        lambda now, before, phi: now - phi * before,
        sequences=[y[1:], y[:-1]],
        non_sequences=[phi],
        return_updates=False,
    )


GRAPHS = {
    "arithmetic": (X + 1 + X[::-1]) * X / (X**2 + 2) - abs(X) ** 1.5,
    "links": pt.softplus(30 * X) + pt.sigmoid(X) + pt.log1mexp(-abs(X)),
    "special functions": pt.gammaln(abs(X)) + pt.erf(X) + pt.psi(abs(X)),
    "branches": pt.switch(X > 0, X, 2) + pt.switch(X > -99, 1, X) + pt.clip(X, -0.5, 0.5),
    "whole numbers": (X > 0).sum() ** 2 + pt.argmax(X),
    "shapes": pt.concatenate([X, pt.ones_like(X), [X.shape[0]]])[[0, 4, 6, 0]].cumsum(),
    "increments": pt.zeros(2)[[0, 1, 0]].inc(X),
    "products": (DESIGN @ X) @ DESIGN + MATRIX @ X,
    "factors": pt.linalg.cholesky(MATRIX) + pt.linalg.cholesky(MATRIX, lower=False),
    "solves": pt.linalg.solve_triangular(pt.triu(MATRIX), X) + pt.linalg.solve(MATRIX, X),
    "a constant": pt.exp(pytensor.shared(DESIGN)),
    "a wrapped graph": OpFromGraph([X], [pt.special.softmax(X)])(2 * X),
    "anyone's operation": SORTED(X),
    "ifelse": pytensor.ifelse(X[0] > 0, X[0], 2 * X[0]),
    "scan": innovations(X[0], pt.constant(DESIGN.ravel())),
}


@pytest.mark.parametrize("name", GRAPHS)
def test_one_point_and_many_agree_with_pytensor(name):
    graph = GRAPHS[name]
    theirs = pytensor.function([X], graph, mode="FAST_COMPILE", on_unused_input="ignore")
    expected, program = [theirs(point) for point in POINTS], Program([X], [graph])
    assert_allclose([program(point)[0] for point in POINTS], expected, rtol=1e-11)
    assert_allclose(Batched([X], [graph], [POINTS[0]])(POINTS)[0], expected, rtol=1e-11)


@pytest.mark.parametrize("name", ["anyone's operation", "ifelse", "scan"])
def test_threads_do_not_see_each_others_values(name):
    stacks = np.random.default_rng(1).normal(size=(16, 2000, 3))
    batched, program = Batched([X], [GRAPHS[name]], [POINTS[0]]), Program([X], [GRAPHS[name]])
    with ThreadPoolExecutor(4) as pool:
        for function, values in ((batched, stacks), (program, stacks[0])):
            assert_allclose(list(pool.map(function, values)), list(map(function, values)))


def test_a_shape_may_depend_on_the_values():
    program = Program([X], [X[X > 0].shape[0]])
    assert [program(point)[0] for point in POINTS] == list((POINTS > 0).sum(axis=1))


def test_a_point_that_raises_is_nan_alone():
    checked = CheckAndRaise(ValueError)(X.sum(), X[0] > 0)
    expected = np.where(POINTS[:, 0] > 0, POINTS.sum(axis=1), np.nan)
    assert_allclose(Batched([X], [checked], [np.ones(3)])(POINTS)[0], expected)


def test_a_program_that_has_run_can_be_pickled():
    program = Program([X], [GRAPHS["links"]])
    program(POINTS[0])
    copy = pickle.loads(pickle.dumps(program))
    assert_allclose(copy(POINTS[1]), evaluate([GRAPHS["links"]], {X: POINTS[1]}))


@pytest.mark.parametrize("by_quadrature", [False, True])
def test_right_draws_pass_for_a_model_written_with_scan(by_quadrature):
    y = np.random.default_rng(1).normal(size=20).cumsum()
    with pm.Model() as model:
        errors = innovations(pm.Normal("phi"), pt.constant(y))
        pm.Potential("likelihood", pm.logp(pm.Normal.dist(), errors))
    # An AR(1) with unit noise is a regression of each value on the one before.
    precision = 1 + y[:-1] @ y[:-1]
    exact = stats.norm(y[:-1] @ y[1:] / precision, precision**-0.5)
    phi = exact.rvs((4, 1000), random_state=0)
    model = model if by_quadrature else ModelDensity(model)
    assert (assert_passes({"phi": phi}, model).fit is not None) == by_quadrature
    assert cj.compare({"phi": phi + exact.std() / 2}, model, false_alarm=RARE).verdict == "fail"


@pytest.mark.parametrize("by_quadrature", [False, True])
def test_right_draws_pass_for_a_mean_written_with_ifelse(by_quadrature):
    y = np.array([0.3, -0.4, 0.2])
    with pm.Model() as model:
        a = pm.Normal("a")
        pm.Normal("y", pytensor.ifelse(a > 0, a, 2 * a), observed=y)
    grid = np.linspace(-5, 5, 100_001)
    means = np.where(grid > 0, grid, 2 * grid)
    cdf = np.cumsum(stats.norm.pdf(grid) * stats.norm.pdf(y[:, None], means).prod(axis=0))
    draws = np.interp(np.random.default_rng(0).random((4, 1000)), cdf / cdf[-1], grid)
    model = model if by_quadrature else ModelDensity(model)
    assert (assert_passes({"a": draws}, model).fit is not None) == by_quadrature
    assert cj.compare({"a": draws + 0.2}, model, false_alarm=RARE).verdict == "fail"


def test_functions_of_small_whole_numbers_are_taken_in_double_precision():
    two = pt.constant(np.int8(2))
    program = Program([X], [X.sum() + 3 * pt.log(two) - pt.gammaln(two + two) + pt.sigmoid(two)])
    assert_allclose(program(np.zeros(3))[0], np.log(8 / 6) + stats.logistic.cdf(2), rtol=1e-14)
