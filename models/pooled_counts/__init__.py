"""Pooled counts: rates of events in many groups, which borrow strength from each other."""

import numpy as np

from conjugacy.models.family import Example, Family
from conjugacy.models.pooled_counts.closed_form import PooledCounts
from conjugacy.models.pooled_counts.command import COMMAND

__all__ = ["FAMILY", "PooledCounts"]


def _examples() -> dict[str, Example]:
    # The groups differ plainly, so that the textbook coordinates have no funnel to speak of.
    exposure = np.repeat([1.0, 2.0, 0.5, 1.5, 1.0, 2.0], 6)
    counts = np.round(np.tile([1.5, 3, 5, 8, 12, 19], 6) * exposure) + np.arange(36) * 7 % 5 // 2
    data = (counts.astype(int), np.tile(list("abcdef"), 6), exposure)
    wrong = PooledCounts(prior_mean=1e-4)
    return {
        "default prior": Example(PooledCounts(), wrong, data),
        "given centre": Example(PooledCounts(2, prior_mean=5), wrong, data),
    }


FAMILY = Family.by_group("pooled-counts", PooledCounts, _examples, COMMAND)
