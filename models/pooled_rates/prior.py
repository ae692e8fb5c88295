"""The prior: a uniform mean μ, p(κ) ∝ (scale + κ)^(−3/2), and each rate from Beta(μκ, (1 − μ)κ)."""

import numpy as np
import pandas as pd

from conjugacy.core.arrays import Array, Point
from conjugacy.core.wording import plain
from conjugacy.models.distributions.distribution import Distribution
from conjugacy.models.distributions.improper import ImproperPrior
from conjugacy.models.pooled_rates.conditional import DistinctCounts
from conjugacy.models.pooled_rates.notes import proper_prior_example
from conjugacy.models.pooled_rates.posterior import RatesPosterior


class RatesPrior(RatesPosterior):
    """The posterior given no counts, but its density needs no quadrature."""

    def __repr__(self) -> str:
        return f"pooled: a uniform mean, and p(strength) ∝ ({plain(self.scale)} + strength)^(−3/2)"

    def log_density(self, point: Point) -> Array:
        return self.log_prior(point)


def pooled_prior(groups: pd.Index, scale: float) -> Distribution:
    """Improper if `scale` is 0."""
    prior = RatesPrior(groups, DistinctCounts.of(*np.zeros((2, len(groups)))), scale)
    if scale:
        return prior
    description = "pooled: a uniform mean, and p(strength) ∝ strength^(−3/2)"
    remedy = f"Give a proper prior, as with {proper_prior_example()}."
    return ImproperPrior(prior, description, prior.log_prior, remedy)
