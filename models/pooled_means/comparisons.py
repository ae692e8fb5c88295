"""Means compared with each other: the answers given the strength, averaged over it."""

from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np
from scipy import special

from conjugacy.core.arrays import Array, Floats
from conjugacy.core.threads import blocks
from conjugacy.models.distributions.gamma import GammaMarginal
from conjugacy.models.distributions.special import HALF_LOG_2PI
from conjugacy.models.hierarchical.mixture import ORDERS, Levels, refined
from conjugacy.models.metrics.pair import Guesses, Pair, guesses_from
from conjugacy.models.pooled_means.conditional import Given, GroupMeans
from conjugacy.models.pooled_means.spread import Spread
from conjugacy.models.pooling.best import chances_of_best, summed_rankings, tolerance_at
from conjugacy.models.pooling.posterior import RESOLUTION

# With many rows or many groups, σ and m hardly move a ranking, and one node is enough.
_ORDERS = (1, 2, *ORDERS)
_LEAST_WEIGHT = 1e-11
_CELLS = 10_000
_LARGEST_LOG_RATIO = 100.0


class Normals:
    """Centres of shape (K, D), and sds of shape (D,). The methods are those of `Independent`."""

    def __init__(self, centres: Array, sds: Array) -> None:
        self.centres, self.sds = centres, sds
        self.curvature: Array = np.broadcast_to(sds**-2.0, centres.shape)
        self._log_height = -np.log(sds) - HALF_LOG_2PI

    def take(self, indices: Array) -> Self:
        return type(self)(self.centres[:, indices], self.sds[indices])

    def log_density(self, x: Array) -> Array:
        return np.asarray(self._log_height - np.square((x - self.centres) * (0.5**0.5 / self.sds)))

    def at_score(self, score: Floats) -> Array:
        return np.asarray(self.centres + score * self.sds)

    def value(self, x: Array) -> Array:
        return x


@cache
def _inner_rule(degrees: float, levels: Levels) -> tuple[Array, Array, Array]:
    """σ over its typical value, the normal score of m, and weights: Gauss–Hermite in both."""
    (z, of_z), (score, of_score) = (special.roots_hermitenorm(_ORDERS[k]) for k in levels)
    z, sigma = np.clip(z, -30, 30), np.ones(len(z))
    if degrees < np.inf:
        precision = GammaMarginal(np.array(degrees / 2), np.array(degrees / 2))
        tail = special.ndtr(-np.abs(z))
        sigma = np.where(z > 0, precision.ppf(tail), precision.isf(tail)) ** -0.5
    sigma, score, weights = np.broadcast_arrays(
        sigma[:, None], score, np.outer(of_z, of_score) / (2 * np.pi)
    )
    # A loss grows with σ, so a light node may still matter.
    kept = weights * np.maximum(sigma, 1) > _LEAST_WEIGHT
    return sigma[kept], score[kept], weights[kept]


def _best_given(
    data: GroupMeans, given: Given, levels: Levels, sign: int, leader: int, weight: float
) -> Array:
    """At one strength, which has this `weight`: each chance, and last the leader's regret."""
    total, noise = data.sizes + given.strength, np.sqrt(data.noise(given))
    own, ones = data.sizes / total, np.ones(len(total))
    gaps = own * (data.means - given.centre)
    # Values are measured from the group that leads here, in its sds, so that all nodes overlap.
    first = int(np.argmax(sign * gaps))
    sd = total[first] ** -0.5
    ahead, slopes = (gaps - gaps[first]) / sd, (own[first] - own) / np.sqrt(given.precision) / sd
    sigma, scores, weights = _inner_rule(data.degrees, levels)
    found = np.append(0 * ones, sign * (gaps[first] - gaps[leader]))
    for part in blocks(len(weights), 1 + _CELLS // len(total)):
        centres = ahead / (noise * sigma[part, None]) + slopes * scores[part, None]
        tolerance = tolerance_at(weight * weights[part].sum())
        chances, best = chances_of_best(Normals(centres, total**-0.5 / sd), ones, sign, tolerance)
        found += weights[part] @ np.column_stack([chances, best * sd * noise * sigma[part]])
    return weight * found


def best_of_means(spread: Spread, sign: int, leader: int) -> tuple[Array, float]:
    """Each group's chance of being best, and the leader's expected loss in the user's units."""
    data = spread.data
    # Losses are refined in units of the largest sd or, where there is none, of a typical scale.
    _, variances = spread.moments(lambda given: data.values(given, data.means, data.sizes))
    scales = data.values(spread.typical, data.means, data.sizes).widths
    typical = 4 * float(np.fmax(np.sqrt(variances.max()) / data.unit, scales.max()))

    def average(levels: Levels) -> Array:
        mixture = spread.gauss_mixture(levels[2:])
        given = data.given(mixture.nodes[0])

        def at(k: int) -> Array:
            one = Given(*(each[k] for each in given))
            return _best_given(data, one, levels[:2], sign, leader, mixture.weights[k])

        total = summed_rankings(at, len(mixture.weights), len(data.sizes))
        return np.append(total[:-1], total[-1] / typical)

    found = refined(average, dimensions=3).value
    return found[:-1], data.unit * typical * found[-1] if found[-1] > RESOLUTION else 0.0


@dataclass(frozen=True, eq=False)
class MeansPair(Pair):
    """The two groups at these `positions`. Any μ₁ − r μ₂ is a mixture of Student's.

    `centres` are their posterior means. A ratio means something if both `are_positive`.
    """

    spread: Spread
    positions: Array
    centres: Array
    are_positive: bool

    def _tail(self, ratio: float, value: float, upper: bool) -> float:
        """P(μ₁ − ratio × μ₂ > value) for the standardised means, or its complement."""

        def tails(given: Given) -> Array:
            each = self.spread.data.contrast(given, self.positions, ratio).marginal
            return each.sf(value) if upper else each.cdf(value)

        tail = float(self.spread.average(tails, start=2).value[0])
        return float(round(tail)) if min(tail, 1 - tail) < RESOLUTION else tail

    def difference_tail(self, value: float, upper: bool) -> float:
        return self._tail(1.0, value / self.spread.data.unit, upper)

    def log_ratio_tail(self, value: float, upper: bool) -> float:
        data, value = self.spread.data, np.clip(value, -_LARGEST_LOG_RATIO, _LARGEST_LOG_RATIO)
        return self._tail(np.exp(value), np.expm1(value) * data.origin / data.unit, upper)

    @property
    def has_lift(self) -> bool:
        return self.are_positive

    @property
    def means(self) -> tuple[float, float]:
        """A Student's density is positive at 0, so the lift has no mean."""
        return float(self.centres[0] - self.centres[1]), np.nan

    def guesses(self) -> Guesses:
        data, at = self.spread.data, self.positions
        widths = data.values(self.spread.typical, data.means[at], data.sizes[at]).widths[:, 0]
        return guesses_from(self.centres, data.unit * widths)
