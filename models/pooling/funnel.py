"""The limits of a funnel plot of counts (Spiegelhalter 2005)."""

from collections.abc import Callable

import numpy as np

from conjugacy.core.arrays import Array
from conjugacy.core.roots import find_root


def count_limits(
    cdf: Callable[[Array, Array], Array], sizes: Array, most: Array, tail: float
) -> tuple[Array, Array]:
    """The rates beyond which each `tail` lies, for counts up to `most` in each of the `sizes`.

    cdf(k, size) takes any real k from −1, so that the limits are smooth curves. Half a count is
    added to its roots, as for a mid-p value.
    """
    flat = np.ravel(sizes)

    def limit(level: float) -> Array:
        roots = find_root(lambda k, at: cdf(k, flat[at]) - level, -1 + 1e-9, most, 1e-9)
        return np.asarray(np.clip(roots + 0.5, 0, most) / sizes)

    return limit(tail), limit(1 - tail)
