"""Which data of events cannot be pooled."""

import numpy as np

from conjugacy.core.arrays import Array
from conjugacy.core.audience import worded
from conjugacy.models.pooling.notes import require_groups


def centre_example() -> str:
    return worded(python="PooledCounts(prior_mean=0.01)", command="--prior-mean 0.01")


def require_poolable(events: Array, exposure: Array, has_centre: bool) -> None:
    other = worded(python="GammaPoisson", command="conjugacy counts")
    require_groups(events.size, f"For separate rates, use {other}.")
    if not np.any(exposure):
        raise ValueError("No group has any exposure, so there is no rate. Check the exposure.")
    if not (has_centre or events.any()):
        raise ValueError(
            "No group has an event, so the data cannot tell how rare events are. Collect more, "
            f"or give a guess of the events per unit of exposure, as with {centre_example()}."
        )
