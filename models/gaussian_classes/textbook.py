"""Hands a fit's prior and data to the functions of `pymc_model.py`, as plain arrays."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.logprob.transforms import Transform
from pymc.model.transform.conditioning import change_value_transforms
from pymc.model.transform.optimization import freeze_dims_and_data
from pymc.pytensorf import floatX
from pytensor.tensor import TensorVariable

from conjugacy.core.arrays import Array, diagonal
from conjugacy.models.gaussian_classes import pymc_model
from conjugacy.models.gaussian_classes.distribution import ClassesDistribution
from conjugacy.models.gaussian_classes.statistics import GaussianStatistics
from conjugacy.models.twin import Coords, model_coords


def of_rows(prior: ClassesDistribution, values: Array, codes: Array) -> pm.Model:
    """The model of rows and their class codes."""
    independent = prior.covariance == "diagonal"
    build = pymc_model.naive_bayes if independent else pymc_model.gaussian_classes
    return free_of_units(build(values, codes, *arguments(prior)), prior)


def of_statistics(prior: ClassesDistribution, statistics: GaussianStatistics) -> pm.Model:
    """The model of each class's count, mean and scatter."""
    if prior.covariance == "diagonal":
        build, scatter = pymc_model.naive_bayes_of_statistics, statistics.scatter[..., 0, 0]
    else:
        build, scatter = pymc_model.gaussian_classes_of_statistics, statistics.scatter[:, 0]
    observed = (statistics.counts, prior.means_of(statistics.means), scatter)
    return free_of_units(build(*observed, *arguments(prior)), prior)


def arguments(prior: ClassesDistribution) -> tuple[pymc_model.Prior, Coords]:
    niw = prior.parameters
    m, Psi = prior.means_of(niw.mean), prior.matrices_of(niw.scale)
    nu = niw.nu[0] if prior.covariance == "shared" else niw.nu
    return pymc_model.Prior(prior.shares.alpha, m, niw.kappa, nu, Psi), model_coords(prior.coords)


def free_of_units(model: pm.Model, prior: ClassesDistribution) -> pm.Model:
    """The same model. `find_MAP` and ADVI stop early on grams beside millimetres."""
    spreads = prior.means_of(np.sqrt(diagonal(prior.parameters.modal_covariance)))
    scaled = change_value_transforms(model, {model["mu"]: _Scaled(spreads)})
    # Fixed sizes halve the graph, and the time to compile it.
    scaled = freeze_dims_and_data(scaled, dims=list(prior.coords), data=[])
    # The copy would print its variables in another order than they were written.
    for variables in (scaled.data_vars, scaled.free_RVs, scaled.observed_RVs):
        variables.sort(key=lambda variable: list(model.named_vars).index(variable.name))
    return scaled


class _Scaled(Transform):  # type: ignore[misc]
    """Algorithms move mu / spread, as they move the logarithm of a variance."""

    name, ndim_supp = "scaled", 1

    def __init__(self, spread: Array) -> None:
        self.spread = floatX(spread)

    def forward(self, value: TensorVariable, *inputs: TensorVariable) -> TensorVariable:
        return value / self.spread

    def backward(self, value: TensorVariable, *inputs: TensorVariable) -> TensorVariable:
        return value * self.spread

    def log_jac_det(self, value: TensorVariable, *inputs: TensorVariable) -> TensorVariable:
        return (pt.zeros_like(value) + np.log(self.spread)).sum(axis=-1)
