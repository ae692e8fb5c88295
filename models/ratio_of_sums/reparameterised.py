"""The same model, in coordinates that sample well in any units and at any correlation.

Pairs are whitened by a fixed matrix C. There the precision is T Tᵀ, for a lower triangular T, and
the mean is T⁻ᵀ z/√κ for a free z: see Anderson (2003), section 7.2.
"""

from collections.abc import Mapping

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from conjugacy.core.arrays import Array, inverse_factor, log_determinant
from conjugacy.models.distributions.normal_inverse_wishart.parameters import NIWParameters
from conjugacy.models.distributions.special import HALF_LOG_2PI
from conjugacy.models.distributions.stretched import flat_stretched, stretch_for
from conjugacy.models.normal_means.reparameterised import as_data
from conjugacy.models.ratio_of_sums.distribution import PairDistribution
from conjugacy.models.ratio_of_sums.statistics import PairSums
from conjugacy.models.twin import Twin


def _build(arrays: Mapping[str, Array]) -> None:
    data, dims = as_data(arrays), ("group",) if arrays["count"].ndim else ()
    x = flat_stretched("T_diagonal_raw", data["stretch"], (*dims, "part"))
    below, z = pm.Flat("T_below", dims=dims or None), pm.Flat("mu_raw", dims=(*dims, "part"))
    first, second = pt.exp(x[..., 0] / 2), pt.exp(x[..., 1] / 2)
    step = z / pt.sqrt(data["kappa"])[..., None]

    # The two columns of C T⁻ᵀ, which is a square root of Sigma.
    left = data["C"][..., 0] / first[..., None]
    right = (data["C"][..., 1] - left * below[..., None]) / second[..., None]
    mu = data["centre"] + left * step[..., 0, None] + right * step[..., 1, None]
    pm.Deterministic("mu", mu, dims=(*dims, "part"))
    Sigma = sum(column[..., :, None] * column[..., None, :] for column in (left, right))
    pm.Deterministic("Sigma", Sigma, dims=(*dims, "part", "part_2"))
    pm.Potential("jacobian", (data["log_volume"] - 2 * x[..., 0] - 2.5 * x[..., 1]).sum())

    def squares(vector: TensorVariable, about: TensorVariable) -> TensorVariable:
        """|Tᵀ vector − about|²."""
        upper = first * vector[..., 0] + below * vector[..., 1] - about[..., 0]
        return upper**2 + (second * vector[..., 1] - about[..., 1]) ** 2

    # Prior and likelihood both are |Sigma|^(−power/2) exp(−½ [tr(S Sigma⁻¹) + n |mean − mu|²]).
    for name in ("prior", "likelihood"):
        root, mean, weight, power, constant = (
            data[f"{name}_{part}"] for part in ("root", "mean", "weight", "power", "constant")
        )
        trace = squares(root[..., 0], 0 * step) + squares(root[..., 1], 0 * step)
        exponent = power * x.sum(axis=-1) - trace - weight * squares(mean, step)
        pm.Potential(name, (constant + exponent / 2).sum())


def pairs_twin(seen: PairSums, prior: NIWParameters, posterior: PairDistribution) -> Twin:
    """The posterior only chooses the coordinates: any others would give the same answer."""
    after, count = posterior.parameters, seen["count"]
    C, centre = after.factor[:, 0], after.mean[:, 0]
    whiten, log_size = inverse_factor(C), log_determinant(C)
    stretch = stretch_for((after.nu[:, None] - np.arange(2)) / 2)
    stretch[0] += np.log(2)
    data = {
        "count": count,
        "C": C,
        "centre": centre,
        "kappa": after.kappa,
        "log_volume": 2 * log_size - np.log(after.kappa),
        "prior_root": whiten @ prior.factor[:, 0],
        "prior_mean": np.matvec(whiten, prior.mean[:, 0] - centre) * (prior.kappa > 0)[:, None],
        "prior_weight": prior.kappa,
        "prior_power": prior.nu + 4,
        "prior_constant": _log_constant(prior) - (prior.nu + 4) / 2 * log_size,
        "likelihood_root": whiten @ seen["root"].mT,
        "likelihood_mean": np.matvec(whiten, seen["mean"] - centre) * (count > 0)[:, None],
        "likelihood_weight": count,
        "likelihood_power": count,
        "likelihood_constant": -count * (2 * HALF_LOG_2PI + log_size / 2),
    }
    each = slice(None) if posterior.groups is not None else 0
    arrays = {name: np.array(values[each], dtype=float) for name, values in data.items()}
    return Twin(_build, arrays | {"stretch": stretch[:, each]}, posterior.coords)


def _log_constant(prior: NIWParameters) -> Array:
    """What makes each group's prior integrate to 1, or 0 if it is improper."""
    from scipy.special import gammaln

    if not prior.kappa.all():
        return np.zeros(len(prior.kappa))
    log_gamma = gammaln(prior.nu / 2) + gammaln((prior.nu - 1) / 2) + np.log(np.pi) / 2
    of_sigma = prior.nu / 2 * (log_determinant(prior.factor[:, 0]) - 2 * np.log(2)) - log_gamma
    return np.asarray(of_sigma + np.log(prior.kappa) - 2 * HALF_LOG_2PI)
