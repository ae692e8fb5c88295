"""The groups given their population Gamma(α, α/μ), where each is an ordinary Gamma-Poisson.

The outer parameters are log α and log μ. Exposures are in units in which the prior's centre is 1.
"""

from functools import cached_property

import numpy as np
from scipy.special import xlogy

from conjugacy.core.arrays import Array
from conjugacy.core.threads import blocks, in_threads
from conjugacy.models.distributions.gamma import GammaMarginal
from conjugacy.models.distributions.special import stirling_error
from conjugacy.models.grouped import ratio
from conjugacy.models.hierarchical.conditional import Outer
from conjugacy.models.pooled_counts.gammas import Gammas
from conjugacy.models.pooling.distinct import DistinctGroups

LOG_MEAN_SD = float(np.log(10))
"""Of the Normal prior on log μ."""


class DistinctEvents(DistinctGroups):
    """Events y and exposures t. Given the population, a rate is Gamma(α + y, α/μ + t)."""

    kind = Gammas

    @staticmethod
    def shapes(outer: Outer | Array) -> tuple[Array, Array]:
        spread, location = np.broadcast_arrays(outer[0], outer[1])
        return np.exp(spread), np.exp(spread - location)

    @staticmethod
    def marginal(a: Array, b: Array) -> GammaMarginal:
        return GammaMarginal(a, b)

    @property
    def events(self) -> Array:
        return self.first

    @property
    def sizes(self) -> Array:
        return self.second

    @cached_property
    def total(self) -> float:
        """The events of all groups."""
        return float(self.multiplicities @ self.events)

    @cached_property
    def overall(self) -> float:
        """About the rate of all groups together, and the prior's centre if there are no data."""
        return (self.total + 0.5) / (float(self.multiplicities @ self.sizes) + 0.5)

    @property
    def most_log_strength(self) -> float:
        # Beyond this the data move a group by under 1e-4 of its sd, with under 1e-4 of the mass.
        return min(float(np.log(1e8 * max(self.total, 1e6))), super().most_log_strength)

    def residuals(self, outer: Outer) -> tuple[Array, Array]:
        t, (alpha, mean) = self.sizes, np.exp(outer)
        gaps = np.nan_to_num(ratio(self.events, t) - mean)
        return gaps, t / (mean * (1 + t * mean / alpha))

    def effective(self, strength: Array) -> tuple[Array, Array]:
        """The events and the exposure that the groups are worth as evidence on their mean."""
        # Each is divided by its design effect, 1 + μt/α.
        weights = self.multiplicities / (1 + self.overall * self.sizes / strength[..., None])
        return weights @ self.events, weights @ self.sizes

    def guess_location(self, spread: Array) -> tuple[Array, Array]:
        events, exposure = (each + LOG_MEAN_SD**-2 for each in self.effective(np.exp(spread)))
        return np.log(events / exposure), np.minimum(events**-0.5, 1.5)

    def log_evidence(self, outer: Outer) -> Array:
        """Σ log Γ(α + y)/Γ(α) + α log β − (α + y) log(β + t), less `offset`."""
        alpha, beta = self.shapes(outer)
        a, b = alpha.reshape(-1, 1), beta.reshape(-1, 1)
        parts = blocks(len(a), 1 + 30_000 // len(self.events))
        deviances = np.concatenate(list(in_threads(lambda p: self._deviance(a[p], b[p]), parts)))
        strengths, which = np.unique(alpha.ravel(), return_inverse=True)
        return np.reshape(deviances + self._stirling_part(strengths[:, None])[which], alpha.shape)

    @property
    def offset(self) -> float:
        """The best likelihood of separate rates: adding it would lose digits."""
        y = self.events
        return float(self.multiplicities @ (xlogy(y, np.nan_to_num(ratio(y, self.sizes))) - y))

    def _deviance(self, alpha: Array, beta: Array) -> Array:
        """α log(mβ/α) + y log(mt/y), for the updated mean m = (α + y)/(β + t).

        The large terms cancel before they are rounded, as in Loader (2000).
        """
        y, t = self.events, self.sizes
        total = beta + t
        moved, mean = (y * beta - alpha * t) / total, (alpha + y) / total
        size = np.abs(moved)

        def term(count: Array, fitted: Array) -> Array:
            """count × |log(fitted / count)|."""
            smaller = np.maximum(np.minimum(count, fitted), 1e-250)
            return np.asarray(count * np.log1p(size / smaller))

        each = np.sign(moved) * (term(alpha, mean * beta) - term(y, mean * t))
        return np.asarray(each @ self.multiplicities)

    def _stirling_part(self, alpha: Array) -> Array:
        """The rest depends on neither the mean nor the exposure."""
        y, which = np.unique(self.events, return_inverse=True)
        each = stirling_error(alpha + y) - stirling_error(alpha) - np.log1p(y / alpha) / 2
        return np.asarray(each @ np.bincount(which, self.multiplicities))
