"""The distribution of something not yet seen, such as the value of a new group."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from conjugacy.core.arrays import Array, Floats
from conjugacy.core.types import Seed
from conjugacy.models.distributions.tabulated import TabulatedMarginal


@dataclass(frozen=True, repr=False)
class NewGroup(TabulatedMarginal):
    """The distribution of one group's `noun`, with SciPy's method names. `shown` words a value."""

    moments: tuple[float, float]
    noun: str
    shown: Callable[[float], str]

    def __repr__(self) -> str:
        mean, low, high = map(self.shown, (self.mean(), *self.interval(0.95)))
        return f"A new group's {self.noun}: mean {mean}, 95% interval {low} to {high}"

    def mean(self) -> float:
        return self.moments[0]

    def var(self) -> float:
        return self.moments[1]

    def std(self) -> float:
        return float(np.sqrt(self.var()))

    def median(self) -> float:
        return float(self.ppf(0.5))

    def pdf(self, x: Floats) -> Array:
        return np.asarray(np.exp(self.logpdf(x)))

    def interval(self, confidence: float) -> tuple[float, float]:
        return float(self.ppf((1 - confidence) / 2)), float(self.isf((1 - confidence) / 2))

    def rvs(self, size: int | tuple[int, ...] | None = None, random_state: Seed = None) -> Array:
        return self.ppf(np.random.default_rng(random_state).random(size))
