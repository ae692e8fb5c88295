"""Multilevel models that several test files use."""

import numpy as np
import pymc as pm

EFFECTS = np.array([28.0, 8, -3, 7, -1, 1, 18, 12])
ERRORS = np.array([15.0, 10, 16, 11, 9, 11, 10, 18])


def effects(name, mean, sd, centred, **shape):
    if centred:
        return pm.Normal(name, mean, sd, **shape)
    return pm.Deterministic(
        name, mean + sd * pm.Normal(f"{name}_z", **shape), dims=shape.get("dims")
    )


def schools(centred=True, tau=lambda: pm.HalfCauchy("tau", 5)):
    """Rubin (1981)."""
    with pm.Model(coords={"school": list("ABCDEFGH")}) as model:
        theta = effects("theta", pm.Normal("mu", 0, 5), tau(), centred, dims="school")
        pm.Normal("y", theta, ERRORS, observed=EFFECTS, dims="school")
    return model
