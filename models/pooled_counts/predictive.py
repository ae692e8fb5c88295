"""Each group's events in an exposure to come."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from conjugacy.core.arrays import Array, Floats
from conjugacy.core.threads import blocks, in_threads
from conjugacy.core.types import Seed
from conjugacy.models.distributions.special import stirling_error
from conjugacy.models.pooled_counts.posterior import CountsPosterior

type OfCount = Callable[[Array, Array, Array], Array]
"""From k, and the shape a and the odds t/b of a negative binomial."""


def _up_to(k: Array, a: Array, odds: Array) -> Array:
    return np.asarray(1 - _beyond(k, a, odds))


def _beyond(k: Array, a: Array, odds: Array) -> Array:
    return np.asarray(special.betainc(k + 1, a, odds / (1 + odds)))


def _mass(k: Array, a: Array, odds: Array) -> Array:
    """By Stirling's formula, which holds however large the shape."""
    n, some = a + k, np.maximum(k, 1)
    moved = (k - a * odds) / (1 + odds)
    with np.errstate(divide="ignore"):
        deviance = a * np.log1p(moved / a) + k * np.log1p(np.maximum(-moved / some, -1))
    errors = stirling_error(n) - stirling_error(a) - stirling_error(some)
    height = np.where(k > 0, errors + np.log(a / (n * 2 * np.pi * some)) / 2, 0)
    return np.asarray(np.exp(np.where(k > 0, deviance + height, -a * np.log1p(odds))))


@dataclass(frozen=True, eq=False, repr=False)
class CountsPredictive:
    """A mixture of negative binomials for each of G groups. Arguments broadcast with (G,)."""

    posterior: CountsPosterior
    exposure: Array

    def __repr__(self) -> str:
        return "The distribution of each group's events in an exposure to come"

    def _mixed(self, function: OfCount, k: Array, groups: Array) -> Array:
        """At whole numbers from 0, each for one of the `groups`. Both are flat."""
        counts, mixture = self.posterior.counts, self.posterior.mixture
        (alpha, beta), future = counts.shapes(mixture.nodes), self.exposure * self.posterior.unit

        def summed(part: slice) -> Array:
            own = groups[part, None]
            a, b = alpha + counts.first[counts.which[own]], beta + counts.second[counts.which[own]]
            return np.asarray(function(k[part, None], a, future[own] / b) @ mixture.weights)

        return np.concatenate([[], *in_threads(summed, blocks(len(k), 1 + 50_000 // len(alpha)))])

    def _at(self, function: OfCount, x: Floats, below: float, at_infinity: float) -> Array:
        k, groups = np.broadcast_arrays(np.floor(x), np.arange(len(self.exposure)))
        found = np.where(k < 0, below, np.where(k == np.inf, at_infinity, np.nan))
        inside = (k >= 0) & (k < np.inf)
        found[inside] = np.clip(self._mixed(function, k[inside], groups[inside]), 0, 1)
        return found

    def pmf(self, k: Floats) -> Array:
        return np.where(np.floor(k) < k, 0.0, self._at(_mass, k, 0, 0))

    def logpmf(self, k: Floats) -> Array:
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(self.pmf(k)))

    def cdf(self, k: Floats) -> Array:
        return self._at(_up_to, k, 0, 1)

    def sf(self, k: Floats) -> Array:
        return self._at(_beyond, k, 1, 0)

    def ppf(self, q: Floats) -> Array:
        """The least count whose CDF reaches q, by halving between Cantelli's bounds."""
        q, groups = np.broadcast_arrays(q, np.arange(len(self.exposure)))
        inside, mean, sd = (q > 0) & (q < 1), self.mean()[groups], self.std()[groups]
        level = np.where(inside, q, 0.5)
        reach = np.sqrt(level / (1 - level))
        low = np.maximum(np.ceil(mean - sd / reach) - 1, -1)
        high = np.ceil(np.minimum(mean + sd * reach, mean / (1 - level)))
        while True:
            middle = np.floor((low + high) / 2)
            if not (unsure := inside & (low < middle) & (middle < high)).any():
                break
            reached = np.zeros(q.shape, bool)
            reached[unsure] = self._mixed(_up_to, middle[unsure], groups[unsure]) >= q[unsure]
            low, high = np.where(unsure & ~reached, middle, low), np.where(reached, middle, high)
        return np.select([inside, q == 0, q == 1], [high, 0.0, np.inf], np.nan)

    def interval(self, confidence: float) -> tuple[Array, Array]:
        return self.ppf((1 - confidence) / 2), self.ppf((1 + confidence) / 2)

    def mean(self) -> Array:
        return np.asarray(self.exposure * self.posterior.group_moments[0])

    def var(self) -> Array:
        of_rate = np.where(self.exposure > 0, self.posterior.group_moments[1], 0)
        return np.asarray(self.mean() + self.exposure**2 * of_rate)

    def std(self) -> Array:
        return np.asarray(np.sqrt(self.var()))

    def rvs(self, size: int | tuple[int, ...] | None = None, random_state: Seed = None) -> Array:
        """Draws of shape `size`, which ends in G. The groups of one draw share a population."""
        rng = np.random.default_rng(random_state)
        shape = np.broadcast_shapes(size or (), self.exposure.shape)
        theta = self.posterior.sample(rng, shape[:-1])["theta"]
        return np.asarray(rng.poisson(self.exposure * theta))
