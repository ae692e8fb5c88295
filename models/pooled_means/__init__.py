"""Pooled means: many groups, or the studies of a meta-analysis, which borrow strength."""

import numpy as np

from conjugacy.models.family import Example, Family
from conjugacy.models.pooled_means.closed_form import PooledMeans
from conjugacy.models.pooled_means.command import COMMAND

__all__ = ["FAMILY", "PooledMeans"]


def _examples() -> dict[str, Example]:
    # The groups differ plainly, so that the textbook coordinates have no funnel to speak of.
    values = np.tile([2.0, 4, 5, 7, 8, 11], 6) + (np.arange(36) * 7 % 11 - 5) / 4
    data, wrong = (values, np.tile(list("abcdef"), 6)), PooledMeans(0.1)
    return {
        "default prior": Example(PooledMeans(), wrong, data),
        "given scale": Example(PooledMeans(5), wrong, data),
    }


FAMILY = Family.by_group("pooled-means", PooledMeans, _examples, COMMAND)
