"""Averages over the outer parameters, as weighted sums over nodes, and how far to refine them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple, Self

import numpy as np
from scipy import special

from conjugacy.core.arrays import Array
from conjugacy.models.distributions.tabulated import QuadratureError

type Levels = tuple[int, ...]
"""How fine a rule is in each outer parameter, from 0."""

ORDERS = (3, 5, 8, 13, 22, 40, 75, 150, 300, 600, 1200, 2400)
"""Of a Gauss rule, at each level."""
_LEAST_WEIGHT = 1e-10
_TOLERANCE = 2e-7


@dataclass(frozen=True)
class QuadratureMixture:
    """`nodes` of shape (d, M), with `weights` (M,) that sum to 1."""

    nodes: Array
    weights: Array

    @classmethod
    def of(cls, nodes: Array, weights: Array) -> Self:
        """From nodes (d, ...) and weights (...), without those that are too light to matter."""
        kept = _are_heavy(weights)
        return cls(nodes[:, kept], weights[kept] / weights[kept].sum())

    def expect(self, function: Callable[[Array], Array]) -> Array:
        """Σ weight × function(node), for a function whose values have the nodes' axis first."""
        return np.tensordot(self.weights, function(self.nodes), 1)

    def slopes(self, values: Array) -> Array:
        """How far values (..., M) move for a unit of the nodes' normal scores, or 0 if unknown."""
        return np.zeros(values.shape)


@dataclass(frozen=True)
class GaussMixture(QuadratureMixture):
    """`scores` (d, M) lie on a lattice. `neighbours` (d, 2, M) has a node itself at an edge."""

    scores: Array
    neighbours: Array

    @classmethod
    def at(cls, levels: Levels, from_normal: Callable[[Sequence[Array]], Array]) -> Self:
        """Gauss–Hermite in the scores, which `from_normal` maps to the nodes."""
        scores, weights = zip(*(special.roots_hermitenorm(ORDERS[i]) for i in levels), strict=True)
        products = np.prod(np.broadcast_arrays(*np.ix_(*weights)), axis=0)
        kept = _are_heavy(products)
        own, numbers = np.arange(kept.sum()), np.full(np.add(kept.shape, 2), -1)
        places = np.argwhere(kept) + 1
        numbers[*places.T] = own
        steps = np.eye(len(levels), dtype=int)
        beside = np.array([[numbers[*(places + s * step).T] for s in (-1, 1)] for step in steps])
        return cls(
            from_normal(np.ix_(*scores))[:, kept],
            products[kept] / products[kept].sum(),
            np.array(np.broadcast_arrays(*np.ix_(*scores)))[:, kept],
            np.where(beside < 0, own, beside),
        )

    def slopes(self, values: Array) -> Array:
        """Along each score from the gentler side, as the other may leap to another peak."""
        squares = np.zeros(values.shape)
        for along, sides in zip(self.scores, self.neighbours, strict=True):
            with np.errstate(invalid="ignore"):
                each = (((values[..., at] - values) / (along[at] - along)) ** 2 for at in sides)
                squares += np.nan_to_num(np.fmin(*each))
        return np.sqrt(squares)


def _are_heavy(weights: Array) -> Array:
    return np.asarray(weights > _LEAST_WEIGHT * weights.sum())


class Refined(NamedTuple):
    """An average, the `levels` at which it settled, and the most that a finer rule moved it."""

    value: Array
    levels: Levels
    error: float


def refined(
    average: Callable[[Levels], Array],
    slack: Callable[[Array], float] = lambda found: 0.0,
    dimensions: int = 2,
) -> Refined:
    """Raise each level in turn until none changes an average (Gerstner and Griebel 2003).

    `slack` gives any error that can be allowed beyond the tolerance, from the average so far.
    """

    @cache
    def at(levels: Levels) -> Array:
        if max(levels) == len(ORDERS):
            raise QuadratureError(
                "The quadrature over the population cannot vouch for this answer."
            )
        return average(levels)

    levels, changes = (0,) * dimensions, list[Array]()
    while len(changes) < dimensions:
        finer = tuple(level + (k == len(changes)) for k, level in enumerate(levels))
        changes.append(at(finer) - at(levels))
        if np.abs(changes[-1]).max() > _TOLERANCE + slack(at(levels)):
            levels, changes = finer, []
    # Each finer rule's correction is kept.
    return Refined(at(levels) + sum(changes), levels, float(np.abs(changes).max()))
