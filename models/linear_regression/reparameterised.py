"""A regression, reparameterised: raw coefficients can be of any size and any correlation."""

from collections.abc import Mapping

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from conjugacy.core.arrays import Array
from conjugacy.models.distributions.coefficients import Coefficients
from conjugacy.models.distributions.special import HALF_LOG_2PI
from conjugacy.models.linear_regression.prior import CoefficientPrior
from conjugacy.models.linear_regression.terms import Compressed
from conjugacy.models.normal_means.reparameterised import add_log_precision, as_data, precision_data
from conjugacy.models.twin import Twin


def _build(arrays: Mapping[str, Array]) -> None:
    data = as_data(arrays)
    x, centre, axes = add_log_precision(data, None), data["centre"], data["axes"]
    raw = pt.concatenate([pm.Flat("intercept_raw")[None], pm.Flat("beta_raw", dims=("feature",))])
    weights = centre + pt.exp(-x / 2) * pt.dot(axes, raw)
    pm.Deterministic("intercept", weights[0])
    pm.Deterministic("beta", weights[1:], dims=("feature",))
    pm.Potential("jacobian", data["log_volume"] - centre.shape[0] * x / 2)
    # Prior and likelihood both say: target ~ N(root @ weights, sigma2), in `count` dimensions.
    for name in ("prior", "likelihood"):
        root, target, count = (data[f"{name}_{part}"] for part in ("root", "target", "count"))
        errors = pt.exp(x / 2) * (pt.dot(root, centre) - target) + pt.dot(pt.dot(root, axes), raw)
        pm.Potential(name, count * (x / 2 - HALF_LOG_2PI) - (errors**2).sum() / 2)
    # PyMC cannot print a potential that is the data variable itself.
    pm.Potential("prior_constant", data["prior_log_determinant"].copy())
    pm.Potential("likelihood_constant", data["likelihood_log_jacobian"].copy())


def regression_twin(seen: Compressed, prior: CoefficientPrior, posterior: Coefficients) -> Twin:
    """The posterior only chooses the coordinates: any others would give the same distribution."""
    rows = seen.rows if seen.count else np.zeros((1, len(prior.mean) + 1))
    data = {
        "centre": posterior.centre,
        "axes": posterior.inverse_root,
        "log_volume": -np.log(np.abs(np.diag(posterior.root))).sum(),
        "prior_root": prior.root,
        "prior_target": prior.root @ prior.mean,
        "prior_count": (~prior.is_flat).sum(),
        "prior_log_determinant": prior.log_determinant,
        "likelihood_root": rows[:, :-1],
        "likelihood_target": rows[:, -1],
        "likelihood_count": seen.count,
        "likelihood_log_jacobian": seen.log_jacobian,
        **precision_data((prior.alpha, prior.beta), (posterior.alpha, posterior.scale)),
    }
    return Twin(_build, {k: np.array(v, dtype=float) for k, v in data.items()}, posterior.coords)
