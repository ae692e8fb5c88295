"""Hands a fit's prior and rows to `pymc_model.py`, as plain arrays."""

import pymc as pm

from conjugacy.core.arrays import Array
from conjugacy.models.gaussian_classes.distribution import ClassesDistribution
from conjugacy.models.gaussian_classes.textbook import arguments, free_of_units
from conjugacy.models.gaussian_mixture.pymc_model import gaussian_mixture


def of_rows(prior: ClassesDistribution, cells: Array, codes: Array) -> pm.Model:
    return free_of_units(gaussian_mixture(cells, codes, *arguments(prior), prior.covariance), prior)
