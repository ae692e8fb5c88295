"""Whether the groups look as if they came from one population, as pooling assumes."""

from typing import NamedTuple

import numpy as np
from scipy import special

from conjugacy.core.arrays import Array

FEWEST_TO_JUDGE = 8
FALSE_ALARM = 0.001
"""Of fits whose model is right, at most about this share get each caution."""


class Misfit(NamedTuple):
    """`trend` is 1 if larger groups plainly have higher values, −1 if lower ones, and else 0.

    `outliers` is a mask of the groups that are too far out for the population.
    """

    trend: int
    outliers: Array


def tail_of_outliers(groups: int) -> float:
    """A group is too far out if it lies within a tail as small as this."""
    return FALSE_ALARM / 2 / groups


def size_trend(residuals: Array, precisions: Array, sizes: Array) -> int:
    """By a weighted regression of the residuals on log size, as in Armitage (1955)."""
    logs = np.log(np.where(precisions > 0, sizes, 1))
    logs = logs - np.average(logs, weights=precisions)
    if np.average(logs**2, weights=precisions) < 1e-12:
        return 0
    score = precisions @ (logs * residuals) / np.sqrt(precisions @ logs**2)
    return int(np.sign(score)) if abs(score) > -special.ndtri(FALSE_ALARM / 2) else 0
