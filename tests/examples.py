"""Data and helpers that several test files share."""

import numpy as np
from sklearn.datasets import load_iris

import conjugacy as cj

IRIS_X, IRIS_Y = load_iris(return_X_y=True)
KINDS = ("full", "shared", "diagonal")
# Tests of right draws run at this rate, so that the whole suite holds for almost any seed.
RARE = 1e-4


def iris_prior(nu=6.5, kappa=0.1):
    scale = 0.3 * np.eye(4) + 0.05
    return cj.NormalInverseWishart(mean=[5, 3, 4, 1], kappa=kappa, nu=nu, scale=scale)


def assert_passes(draws, fit, **options):
    return cj.testing.assert_matches(draws, fit, false_alarm=RARE, **options)
