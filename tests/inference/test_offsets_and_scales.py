"""Answers follow the data to any origin and any unit."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import conjugacy as cj
from conjugacy.core.roots import find_one_root
from conjugacy.inference.estimation.risk import Risk

# In sixteenths, which a float holds exactly even beside 1e12.
VALUES = np.tile([0] + [-2, 2] * 10, 3) / 16 + np.repeat([8, 6, 9], 21) / 16
GROUPS = np.repeat(list("abc"), 21)


def differences(fit, unit):
    pair, ranking = cj.contrast(fit, "a", "b"), cj.rank_groups(fit)
    sizes = np.hstack([pair["difference"], pair["difference_interval"], ranking["expected_loss"]])
    return np.hstack([pair["p_less"], ranking["p_best"], sizes / unit])


@pytest.mark.parametrize(("origin", "unit"), [(1e12, 1), (-1e12, 1), (0, 1e-30), (0, 1e30)])
def test_means(origin, unit):
    moved, plain = (cj.NormalMeans().fit(y, GROUPS) for y in (origin + unit * VALUES, VALUES))
    assert_allclose(differences(moved, unit), differences(plain, 1), rtol=1e-7)
    assert cj.recommend(moved, 0.01 * unit).choice == "c"
    for kind in ("eti", "hdi"):
        ends = [cj.interval(fit, kind=kind)["mu"] for fit in (moved, plain)]
        assert_allclose((ends[0] - origin) / unit, ends[1], atol=np.spacing(abs(origin)))


@pytest.mark.parametrize("unit", [1e-30, 1e30])
def test_counts(unit):
    moved, plain = (
        cj.GammaPoisson().fit(events={"a": 30, "b": 20}, exposure=1 / each) for each in (unit, 1)
    )
    assert_allclose(differences(moved, unit), differences(plain, 1), rtol=1e-7)


def test_two_means_of_nists_size_against_the_normal():
    means = {"a": 1000000000000.4, "b": 1000000000000.3}
    fit = cj.NormalMeans(variance=0.01).fit(np.repeat([*means.values()], 21), GROUPS[:42])
    exact = stats.norm(means["a"] - means["b"], 0.1 * np.sqrt(2 / 21))
    found = cj.contrast(fit, "a", "b")
    assert_allclose(found["difference_interval"], exact.interval(0.95), rtol=1e-8)
    assert_allclose(found["lift_interval"] * 1e12, exact.interval(0.95), rtol=1e-8)
    assert_allclose(found["p_less"], exact.cdf(0), rtol=1e-8)


def test_an_expected_loss_does_not_chase_the_rounding_of_a_large_mean():
    points = []

    def loss(theta, action):
        points.append(theta.size)
        return np.abs(theta - action)

    found = Risk(stats.norm(1e12, 0.03), loss)(np.array(1e12))
    assert found == pytest.approx(0.03 * np.sqrt(2 / np.pi), rel=1e-4)
    assert sum(points) < 20_000


@pytest.mark.parametrize(("centre", "width"), [(0, 0), (1e12, 0), (np.nan, np.nan), (np.inf, 1)])
def test_a_search_ends_from_any_guess(centre, width):
    assert find_one_root(lambda x: x - 3, centre, width, 1e15) == pytest.approx(3)
    with pytest.raises(ValueError, match="rescale"):
        find_one_root(lambda x: np.nan, 0, 1, 1e15)
