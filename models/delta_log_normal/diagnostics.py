"""Whether the amounts are log-normal enough for the mean that the model infers from their logs."""

import numpy as np

from conjugacy.core.arrays import Array
from conjugacy.models.delta_log_normal.statistics import Amounts
from conjugacy.models.normal_means.diagnostics import departs_from_normal

# A bias of this many standard errors takes a 95% interval down to 92%.
_HARMLESS = 0.5
_ENOUGH_FOR_PLAIN_MEAN = 200


def log_bias(seen: Amounts) -> tuple[Array, Array]:
    """log(the log-normal's mean / the plain average), and whether it is real and material."""
    logs = seen.logs
    with np.errstate(all="ignore"):
        variance = logs.scatter / logs.count
        bias = logs.mean + variance / 2 - np.log(seen["total"] / logs.count)
        # The standard error of the log of the mean amount, by the delta method.
        error = np.sqrt((seen["zeros"] / seen.rows + variance + variance**2 / 2) / logs.count)
    return bias, departs_from_normal(logs) & (np.abs(bias) > _HARMLESS * error)


def needs_plain_mean(seen: Amounts) -> bool:
    """The bias is itself known only roughly, so with rows to spare any other shape is enough."""
    departs = departs_from_normal(seen.logs) & (seen.logs.count >= _ENOUGH_FOR_PLAIN_MEAN)
    return bool((departs | log_bias(seen)[1]).any())
