"""Each group's chance of lying above the mean u of its population, under their joint posterior.

Given the strength, that chance falls from 1 to 0 as u passes the group's observed value. For a
group with much data the fall is a step, which no fixed rule in u could follow. So a Normal CDF of
the same place and width is integrated exactly, and Gauss–Hermite covers what is left, with nodes
that follow the step as in Liu and Pierce (1994).
"""

import numpy as np
from scipy import special

from conjugacy.core.arrays import Array
from conjugacy.core.threads import blocks, in_threads
from conjugacy.models.distributions.marginals import LARGEST_SCORE, Marginal
from conjugacy.models.hierarchical.conditional import Outer
from conjugacy.models.hierarchical.mixture import ORDERS, Levels, refined
from conjugacy.models.hierarchical.population import Population
from conjugacy.models.pooling.distinct import DistinctGroups

# A step this many sds of u wide is no step.
_LEVEL = 1e3
_LEAST_WEIGHT = 1e-10


def chances_above_mean(population: Population[Marginal], counts: DistinctGroups) -> Array:
    """For each distinct pair of counts."""

    def average(levels: Levels) -> Array:
        scores, weights = special.roots_hermitenorm(ORDERS[levels[1]])
        kept = weights > _LEAST_WEIGHT
        v = np.minimum(population.spread_at(scores[kept]), counts.most_log_strength)[:, None]

        def summed(part: slice) -> Array:
            pairs = counts.first[part], counts.second[part]
            return np.asarray(weights[kept] @ _given(population, counts, v, *pairs, levels[0]))

        parts = blocks(len(counts.first), 1 + 50_000 // (len(v) * ORDERS[levels[0]]))
        return np.asarray(np.hstack(list(in_threads(summed, parts))) / weights[kept].sum())

    return np.asarray(np.clip(refined(average).value, 0, 1))


def _given(
    population: Population[Marginal],
    counts: DistinctGroups,
    v: Array,
    first: Array,
    second: Array,
    level: int,
) -> Array:
    """Shape (V, D), for log strengths (V, 1) and D pairs of counts."""
    place, width = _steps(population, counts, v, first, second)
    nodes, weights = special.roots_hermitenorm(ORDERS[level])
    z, weights = (each[weights > 1e-100, None, None] for each in (nodes, weights))
    # The product of u's density and the step's slope is about Normal in the score of u.
    sd = width / np.hypot(1, width)
    scores = place / (1 + width**2) + sd * z
    u = population.location_at(v, np.clip(scores, -LARGEST_SCORE, LARGEST_SCORE))
    alpha, beta = counts.shapes(Outer(v, u))
    _, above = counts.kind(alpha + first, beta + second).log_tails(u)
    left = np.exp(above) - special.ndtr((place - scores) / width)
    weights = weights * sd * np.exp((z**2 - scores**2) / 2) / np.sqrt(2 * np.pi)
    return np.asarray(special.ndtr(place / np.hypot(1, width)) + (weights * left).sum(axis=0))


def _steps(
    population: Population[Marginal], counts: DistinctGroups, v: Array, first: Array, second: Array
) -> tuple[Array, Array]:
    """Where each chance falls and over what width, in the normal score of u given v."""
    has_step = (first > 0) & (second > 0)
    own = counts.kind(np.where(has_step, first, 1), np.where(has_step, second, 1))
    alpha, beta = counts.shapes(Outer(v, own.peak))
    # The group follows u in part, which makes the step wider than its posterior.
    width = np.sqrt(counts.kind(alpha + first, beta + second).curvature) / own.curvature
    centre, slope = (population.location_at(v, 0.0, derivative) for derivative in (0, 1))
    place, width = (own.peak - centre) / slope, width / slope
    # Only a narrow step has to be placed well, by Newton's method.
    narrow = has_step & (width < 3)
    at, peaks = (np.broadcast_to(each, narrow.shape)[narrow] for each in (v, own.peak))
    found, widths = place[narrow], (width * slope)[narrow]
    for _ in range(8):
        score = np.clip(found, 1 - LARGEST_SCORE, LARGEST_SCORE - 1)
        u, slope = (population.location_at(at, score, derivative) for derivative in (0, 1))
        found = score + (peaks - u) / slope
    place[narrow], width[narrow] = found, widths / slope
    return np.where(has_step, place, 0), np.where(has_step, width, _LEVEL)
