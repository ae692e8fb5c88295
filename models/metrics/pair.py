"""The distributions of the difference and of the relative lift between two groups."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial

import numpy as np

from conjugacy.core.arrays import Array
from conjugacy.core.roots import find_one_root

type Guesses = tuple[tuple[float, float], tuple[float, float]]

SURELY = 1e-4
"""A value that is this unlikely to be negative has a ratio worth reporting."""


class Pair(ABC):
    """θ₁ − θ₂ and θ₁/θ₂ − 1. `upper` asks for the tail above a value, and else for that below."""

    @property
    def largest_difference(self) -> float:
        return 1e300

    @property
    @abstractmethod
    def means(self) -> tuple[float, float]:
        """The mean difference and the mean lift: infinite or NaN where they do not exist."""

    @abstractmethod
    def difference_tail(self, value: float, upper: bool) -> float:
        """P(θ₁ − θ₂ > value), or its complement."""

    @abstractmethod
    def log_ratio_tail(self, value: float, upper: bool) -> float:
        """P(θ₁ > exp(value) θ₂), or its complement."""

    @abstractmethod
    def guesses(self) -> Guesses:
        """A rough centre and width of the difference, and of the log ratio."""

    @property
    def has_lift(self) -> bool:
        """A ratio means nothing unless both values are surely positive."""
        return True

    def p_above(self, upper: bool = True) -> float:
        """P(θ₁ > θ₂), or its complement."""
        return self.log_ratio_tail(0.0, upper)

    def lift_tail(self, value: float, upper: bool) -> float:
        """P(θ₁/θ₂ − 1 > value), or its complement."""
        return self.log_ratio_tail(float(np.log1p(value)), upper) if self.has_lift else np.nan

    def difference_bound(self, tail: float, upper: bool) -> float:
        """The difference beyond which lies a given probability."""
        excess = partial(_excess, self.difference_tail, tail, upper)
        return find_one_root(excess, *self.guesses()[0], self.largest_difference)

    def lift_bound(self, tail: float, upper: bool) -> float:
        """The lift beyond which lies a given probability."""
        if not self.has_lift:
            return np.nan
        excess = partial(_excess, self.log_ratio_tail, tail, upper)
        with np.errstate(over="ignore"):
            return float(np.expm1(find_one_root(excess, *self.guesses()[1], 1e9)))

    def difference_interval(self, prob: float) -> Array:
        """With equal tails."""
        return np.array([self.difference_bound((1 - prob) / 2, upper) for upper in (False, True)])

    def lift_interval(self, prob: float) -> Array:
        """With equal tails."""
        return np.array([self.lift_bound((1 - prob) / 2, upper) for upper in (False, True)])


def _excess(mass: Callable[[float, bool], float], tail: float, upper: bool, value: float) -> float:
    """How far the CDF at a value is above that at the bound."""
    return (tail - mass(value, upper)) * (1 if upper else -1)


def guesses_from(centres: Array, widths: Array) -> Guesses:
    """Those of two independent values, by the delta method. Both arrays have shape (2,)."""
    with np.errstate(all="ignore"):
        log_ratio = np.log(centres[0] / centres[1]), min(np.hypot(*(widths / centres)), 10.0)
    return (centres[0] - centres[1], np.hypot(*widths)), log_ratio
