"""Groups that come from one population, each set against that population's mean."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from conjugacy.core.arrays import Array
from conjugacy.models.distributions.marginals import Marginal


@dataclass(frozen=True, eq=False, kw_only=True)
class League:
    """Arrays have shape (G,), in the order of the fit's metric.

    `centre` is the posterior of the population's mean, `new_group` that of a group not yet seen,
    and `p_above` each group's chance of lying above that mean, under their joint posterior.

    A funnel plot (Spiegelhalter 2005) sets the observed values against `sizes`, which `size_name`
    words. `limits(sizes, tail)` gives the two values that a group at the centre would pass by
    chance alone, each with the probability `tail`. Where the groups are estimates of one effect,
    as in a meta-analysis, the `centre_is_finding`.
    """

    centre: Marginal
    new_group: Marginal
    p_above: Array
    sizes: Array
    size_name: str
    limits: Callable[[Array, float], tuple[Array, Array]]
    centre_is_finding: bool = False

    def sides(self, prob: float) -> Array:
        """1 or −1 where the `prob` interval of a group's gap to the centre is above or below 0."""
        return np.where(
            np.abs(self.p_above - 0.5) > prob / 2, np.where(self.p_above > 0.5, 1, -1), 0
        )
