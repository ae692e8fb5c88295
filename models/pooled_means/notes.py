"""Why a quantity of pooled means does not exist, and which data cannot be pooled."""

from collections.abc import Sequence

import numpy as np

from conjugacy.core.audience import worded
from conjugacy.core.wording import joined
from conjugacy.models.pooled_means.statistics import MeanSums
from conjugacy.models.pooling.notes import require_groups

PROPER_PRIOR = (
    "Write the model with proper priors in PyMC, and give it to solve(model, integrate=True)."
)


def no_moment(moment: str, names: Sequence[str]) -> str:
    return (
        f"With so few rows, the tails of {joined(names)} are too heavy for a {moment}. "
        "Use the median or an interval."
    )


def require_poolable(seen: MeanSums) -> None:
    if seen.are_estimates and seen.count.any():
        raise ValueError(
            "Rows and estimates cannot be pooled in one fit. Give the rows as estimates too: "
            "each group's mean, with its standard error."
        )
    other = worded(python="NormalMeans", command="conjugacy means")
    require_groups(seen.count.size, f"For separate means, use {other}.")
    if np.count_nonzero(seen.weights) < 2:
        raise ValueError(
            "Fewer than two groups have data, so nothing tells how much groups differ. "
            f"Add data, or use {other}."
        )
    if not (seen.are_estimates or seen.scatter.any()):
        how = worded(python="fit(estimates=..., errors=...)", command="--error COL")
        raise ValueError(
            "No group has two rows that differ, so noise cannot be told from real differences "
            f"between groups. Add rows, or give each value's standard error, with {how}."
        )
