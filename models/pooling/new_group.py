"""The distribution of something not yet seen, such as the value of a new group."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import cast

import numpy as np

from conjugacy.core.arrays import Array, Floats
from conjugacy.core.types import Seed
from conjugacy.models.distributions.tabulated import TabulatedMarginal


@dataclass(frozen=True, repr=False)
class Predictive[T: Floats](TabulatedMarginal):
    """Of one number, or of one for each group, with SciPy's method names."""

    moments: tuple[T, T]

    def __repr__(self) -> str:
        return "The distribution of new data in each group"

    def _shaped(self, values: Floats) -> T:
        return cast(T, values if np.ndim(values) else float(values))

    def mean(self) -> T:
        return self.moments[0]

    def var(self) -> T:
        return self.moments[1]

    def std(self) -> T:
        return self._shaped(np.sqrt(self.var()))

    def median(self) -> T:
        return self._shaped(self.ppf(0.5))

    def pdf(self, x: Floats) -> Array:
        return np.asarray(np.exp(self.logpdf(x)))

    def interval(self, confidence: float) -> tuple[T, T]:
        tail = (1 - confidence) / 2
        return self._shaped(self.ppf(tail)), self._shaped(self.isf(tail))

    def rvs(self, size: int | tuple[int, ...] | None = None, random_state: Seed = None) -> Array:
        """Of each group on its own. A fit's `simulate` has the groups share a population."""
        shape = np.broadcast_shapes(() if size is None else size, self.columns.shape)
        return self.ppf(np.random.default_rng(random_state).random(shape))


@dataclass(frozen=True, repr=False)
class NewGroup(Predictive[float]):
    """The distribution of one group's `noun`. `shown` words a value."""

    noun: str
    shown: Callable[[float], str]

    def __repr__(self) -> str:
        mean, low, high = map(self.shown, (self.mean(), *self.interval(0.95)))
        return f"A new group's {self.noun}: mean {mean}, 95% interval {low} to {high}"
