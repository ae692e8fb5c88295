"""The groups given the strength κ = σ²/τ², where (m, σ²) is Normal-inverse-Gamma.

With w_j = 1/(1/n_j + 1/κ), W = Σ w_j, m̂ = Σ w_j y_j / W and Q = Σ w_j (y_j − m̂)²:

    σ² ~ InverseGamma(ν/2, (S + Q)/2), for the scatter S within groups and ν = rows − 1
    m | σ² ~ N(m̂, σ²/W)
    μ_j | m, σ² ~ N((n_j y_j + κ m)/(n_j + κ), σ²/(n_j + κ))

Estimates with known errors are the case ν = ∞ and σ = 1, where n_j is a precision.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from conjugacy.core.arrays import Array
from conjugacy.core.threads import blocks
from conjugacy.models.pooled_means.statistics import MeanSums
from conjugacy.models.pooled_means.students import StudentComponents


class Given(NamedTuple):
    """For a batch of strengths κ: m̂, W, Q and Σ log w_j, all in one shape."""

    strength: Array
    centre: Array
    precision: Array
    squares: Array
    log_weights: Array


@dataclass(frozen=True, eq=False)
class GroupMeans:
    """The `means` y and `sizes` n of shape (G,), the `scatter` S and the `degrees` ν.

    A value x here is origin + unit × x to the user, so that no answer depends on the units.
    """

    means: Array
    sizes: Array
    scatter: float
    degrees: float
    origin: float
    unit: float

    @classmethod
    def of(cls, seen: MeanSums) -> Self:
        has = seen.weights > 0
        origin, scatter = float(np.median(seen.centres[has])), seen.degrees_within
        if seen.are_estimates:
            unit, degrees = float(np.median(seen.weights[has] ** -0.5)), np.inf
            sizes = seen.weights * unit**2
        else:
            unit, degrees = float(np.sqrt(seen.scatter.sum() / scatter)), seen.count.sum() - 1
            sizes = seen.count
        means = np.where(has, seen.centres - origin, 0) / unit
        return cls(means, sizes, scatter, float(degrees), origin, unit)

    @property
    def is_known(self) -> bool:
        """Whether σ is."""
        return self.degrees == np.inf

    @cached_property
    def total_sd(self) -> float:
        """The sd of the observed means and a typical standard error, together."""
        has = self.sizes > 0
        return float(np.sqrt(self.means[has].var(ddof=1) + np.median(1 / self.sizes[has])))

    @cached_property
    def _by_size(self) -> tuple[Array, Array, Array, Array]:
        """Each distinct size, and the number, the mean and the scatter of those groups' means."""
        y = self.means[self.sizes > 0]
        sizes, which, count = np.unique(self.sizes[self.sizes > 0], False, True, True)
        mean = np.bincount(which, y) / count
        return sizes, count.astype(float), mean, np.bincount(which, (y - mean[which]) ** 2)

    def given(self, spread: Array) -> Given:
        """At these log strengths, in any shape."""
        (sizes, count, mean, scatter), strength = self._by_size, np.exp(np.ravel(spread))
        found = np.empty((4, len(strength)))
        for part in blocks(len(strength), 1 + 50_000 // len(sizes)):
            weights = 1 / (1 / sizes + 1 / strength[part, None])
            precision = weights @ count
            centre = weights @ (count * mean) / precision
            squares = weights @ scatter + (weights * (mean - centre[:, None]) ** 2) @ count
            found[:, part] = centre, precision, squares, np.log(weights) @ count
        return Given(*(each.reshape(np.shape(spread)) for each in (strength, *found)))

    def log_evidence(self, given: Given) -> Array:
        """log p(y | κ) but for a constant, under a flat m and p(σ²) ∝ 1/σ²."""
        squares = given.squares
        misfit = squares if self.is_known else self.degrees * np.log1p(squares / self.scatter)
        return np.asarray((given.log_weights - np.log(given.precision) - misfit) / 2)

    def noise(self, given: Given) -> Array:
        """(S + Q)/ν, which is about σ²."""
        ones = np.ones(given.squares.shape)
        return ones if self.is_known else (self.scatter + given.squares) / self.degrees

    def students(self, given: Given, centres: Array, variances: Array) -> StudentComponents:
        """Of quantities that are N(centres, σ² variances), for strengths along the last axis."""
        scales = np.sqrt(variances * self.noise(given))
        return StudentComponents.of(*np.atleast_2d(centres, scales), self.degrees)

    def values(
        self, given: Given, means: Array, sizes: Array, more: Array | float = 0.0
    ) -> StudentComponents:
        """μ_j for groups with these data, plus noise with `more` times the variance σ²."""
        total = sizes[:, None] + given.strength
        pull = given.strength / total
        centres = pull * given.centre + (sizes * means)[:, None] / total
        variances = 1 / total + pull**2 / given.precision + np.reshape(more, (-1, 1))
        return self.students(given, centres, variances)

    def population_mean(self, given: Given) -> StudentComponents:
        return self.students(given, given.centre, 1 / given.precision)

    def deviations(self, given: Given) -> StudentComponents:
        """μ_j − m."""
        total = self.sizes[:, None] + given.strength
        own = self.sizes[:, None] / total
        centres = own * (self.means[:, None] - given.centre)
        return self.students(given, centres, 1 / total + own**2 / given.precision)

    def contrast(self, given: Given, pair: Array, ratio: float) -> StudentComponents:
        """μ₁ − ratio × μ₂, as (1 − ratio) m and the two deviations, which keep their digits."""
        signs, total = np.array([1, -ratio]), self.sizes[pair, None] + given.strength
        own = self.sizes[pair, None] / total
        gaps = own * (self.means[pair, None] - given.centre)
        variance = signs**2 @ (1 / total) + (1 - ratio - signs @ own) ** 2 / given.precision
        return self.students(given, (1 - ratio) * given.centre + signs @ gaps, variance)
