"""Which data or priors of rates cannot be pooled."""

import numpy as np

from conjugacy.core.arrays import Array
from conjugacy.core.audience import worded
from conjugacy.models.pooling.notes import read_setting, require_groups


def proper_prior_example() -> str:
    return worded(python="PooledRates(strength_scale=10)", command="--strength-scale 10")


def read_strength_scale(scale: object) -> float:
    if isinstance(scale, int | float | np.number) and scale == 0:
        return 0.0
    rule = "0, or a number of trials from a millionth to a trillion"
    return read_setting(scale, "strength_scale", 1e-6, 1e12, rule)


def require_poolable(successes: Array, failures: Array, is_proper: bool) -> None:
    other = worded(python="BetaBernoulli", command="conjugacy rates")
    require_groups(successes.size, f"For separate rates, use {other}.")
    if not (is_proper or ((successes > 0) & (failures > 0)).any()):
        raise ValueError(
            "No group has both a success and a failure, so the data cannot tell how much the "
            "groups differ, and the posterior is improper. Collect more trials, or give a "
            f"proper prior, as with {proper_prior_example()}."
        )
