"""The twin of the Beta-Bernoulli family."""

from collections.abc import Mapping

import pymc as pm
import pytensor.tensor as pt

from conjugacy.models.arrays import Array
from conjugacy.models.beta import Beta
from conjugacy.models.fit import Twin
from conjugacy.models.twins.stretch import logit_of_beta, units


def _build(data: Mapping[str, Array]) -> None:
    dims = ("group",) if data["successes"].ndim else None
    alpha, beta, successes, failures = (
        pm.Data(name, data[name], dims=dims) for name in ("alpha", "beta", "successes", "failures")
    )
    # Prior: theta ~ Beta(alpha, beta).
    logit = logit_of_beta("theta_raw", alpha, beta, pm.Data("units", data["units"]), dims)
    pm.Deterministic("theta", pt.sigmoid(logit), dims=dims)
    # Likelihood: theta^successes (1 − theta)^failures.
    log_theta, log_rest = -pt.softplus(-logit), -pt.softplus(logit)
    pm.Potential("likelihood", successes * log_theta + failures * log_rest, dims=dims)


def rates_twin(prior: Beta, successes: Array, failures: Array) -> Twin:
    """A Beta prior and a Bernoulli likelihood for each group."""
    data = {
        "alpha": prior.alpha,
        "beta": prior.beta,
        "successes": successes,
        "failures": failures,
        "units": units(prior.alpha + successes, prior.beta + failures),
    }
    return Twin(_build, data, prior.coords)
