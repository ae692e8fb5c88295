"""The verdict on models with solvers, special functions and users' own operations."""

import math

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
import xarray as xr
from examples import assert_passes
from numpy.testing import assert_allclose
from pytensor.compile.ops import wrap_py
from pytensor.graph import graph_replace
from pytensor.tensor.optimize import root_scalar
from scipy import stats

import conjugacy as cj
from conjugacy.inference.graphs.model_density import ModelDensity

SIZE = (4, 250)


def gamma_by_math(x):
    return 4 * math.log(x) - float(x)


def gamma_in_place(x):
    x *= 2
    return stats.gamma.logpdf(x, 5, scale=2)


def gamma_or_error(x):
    if not 0 < x < 22:
        raise RuntimeError("The solver failed.")
    return np.asarray(4 * np.log(x) - x)


@pytest.mark.parametrize("logp", [gamma_by_math, gamma_in_place, gamma_or_error])
def test_a_black_box_may_refuse_points_return_floats_or_write_to_its_input(logp):
    with pm.Model() as model:
        pm.Potential("p", wrap_py([pt.dscalar], [pt.dscalar])(logp)(pm.Flat("x", initval=3.0)))
    assert_passes({"x": np.random.default_rng(0).gamma(5, size=SIZE)}, model)


def test_a_root_finder_is_run_and_not_read_as_its_equation():
    with pm.Model() as model:
        x = pt.dscalar()
        root, _ = root_scalar(x**3 + x - pm.Flat("a"), x)
        pm.Potential("p", graph_replace(root, {x: pt.as_tensor(np.float64(0))}))
    assert_allclose(ModelDensity(model).log_density(np.array([[2.0], [10.0]])), [1, 2], rtol=1e-6)


def test_the_gradient_of_censored_gammas_is_taken_by_differences():
    limits = np.linspace(0.5, 3, 20)
    with pm.Model() as model:
        pm.Potential("p", pm.logcdf(pm.Gamma.dist(pt.exp(pm.Flat("log_shape")), 1), limits))
    density, at = ModelDensity(model), np.linspace(0, 1, 5)[:, None]
    ahead, behind = (stats.gamma.logcdf(limits, np.exp(at + h)).sum(1) for h in (1e-5, -1e-5))
    assert density._gradient is None
    assert_allclose(density.gradient(at)[:, 0], (ahead - behind) / 2e-5, rtol=1e-5)


@pytest.mark.parametrize("name", ["1|group", "half", "a, b"])
def test_solve_takes_any_name(name):
    with pm.Model() as model:
        pm.Poisson("y", pm.Gamma(name, 2, 1), observed=[3, 5, 4])
    assert_allclose(cj.estimate(cj.solve(model))[name], 14 / 4)


def test_solve_follows_a_car_prior():
    neighbours = np.array([[0, 1, 0], [1, 0, 1], [0, 1, 0]])
    with pm.Model() as model:
        pm.Normal("y", pm.CAR("u", np.zeros(3), neighbours, 0.5, 2.0), 1, observed=[1, 2, 4])
    precision = 2 * (np.diag([1, 2, 1]) - 0.5 * neighbours) + np.eye(3)
    assert_allclose(cj.estimate(cj.solve(model))["u"], np.linalg.solve(precision, [1, 2, 4]))


def test_a_diagonal_matrix_needs_no_loop_over_the_draws():
    with pm.Model() as model:
        pm.Potential("p", pt.sin(pt.diag(pm.Normal("a", shape=3)) + 1).sum())
    assert ModelDensity(model).cost < 5000


@pytest.mark.filterwarnings("ignore:Duplicate dimension names")
def test_a_matrix_may_have_one_dimension_twice():
    means = np.array([[0, 5], [10, 15]])
    with pm.Model(coords={"k": ["a", "b"]}) as model:
        pm.Logistic("m", means, 1, dims=("k", "k"))
    values = np.random.default_rng(0).logistic(means, size=(*SIZE, 2, 2))
    assert_passes(
        xr.Dataset({"m": (("chain", "draw", "k", "k"), values)}, {"k": ["a", "b"]}), model
    )
