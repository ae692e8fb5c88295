"""Groups whose two counts add to the two parameters (α, β) of their population."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Protocol, Self

import numpy as np

from conjugacy.core.arrays import Array
from conjugacy.models.distributions.marginals import Marginal
from conjugacy.models.distributions.supports import Real
from conjugacy.models.hierarchical.conditional import Conditional, Outer
from conjugacy.models.pooling.best import Independent


class Conjugates(Independent, Protocol):
    """Betas or Gammas with the parameters (a, b), on the unconstrained scale x of their support."""

    support: ClassVar[Real]

    def __init__(self, a: Array, b: Array, /) -> None: ...

    @property
    def peak(self) -> Array:
        """Of each density of x."""

    @property
    def mean(self) -> Array:
        """Of the value itself."""

    @property
    def mode(self) -> Array:
        """Of the value itself, where it is not at an edge."""

    @property
    def cliff(self) -> Array:
        """Near the peak or, where one side falls far more slowly, where the other drops."""

    def log_tails(self, x: Array) -> tuple[Array, Array]:
        """log P(X ≤ x) and log P(X > x)."""

    def sample(self, rng: np.random.Generator) -> Array:
        """One x for each."""

    @staticmethod
    def log_terms(x: Array, start: Array) -> tuple[Array, Array]:
        """The p and q for which the log density rises by a p + b q, from `start` to x."""

    @staticmethod
    def shifted(x: Array, step: float) -> Array:
        """The x of value + step."""

    @staticmethod
    def multiplied(x: Array, log_ratio: float) -> Array:
        """The x of value × ratio."""


@dataclass(frozen=True)
class DistinctGroups(Conditional[Marginal]):
    """Each distinct pair of counts, how many groups have it, and `which` pair each group has.

    The outer parameters are the log strength, and the population's mean on the scale x.
    """

    first: Array
    second: Array
    multiplicities: Array
    which: Array

    kind: ClassVar[type[Conjugates]]

    @classmethod
    def of(cls, first: Array, second: Array) -> Self:
        pairs, which, counts = np.unique(first + 1j * second, False, True, True)
        return cls(pairs.real.copy(), pairs.imag.copy(), counts.astype(float), which)

    @staticmethod
    @abstractmethod
    def shapes(outer: Outer | Array) -> tuple[Array, Array]:
        """α and β of each population."""

    @staticmethod
    @abstractmethod
    def marginal(a: Array, b: Array) -> Marginal:
        """The distribution of the value itself."""

    @property
    @abstractmethod
    def sizes(self) -> Array:
        """How much data each pair is."""

    @property
    @abstractmethod
    def total(self) -> float:
        """The strength that all of the data together are worth."""

    @abstractmethod
    def residuals(self, outer: Outer) -> tuple[Array, Array]:
        """Each observed value less one population's mean, and its precision under that one."""

    @property
    def most_log_strength(self) -> float:
        """Beyond this, floats cannot tell apart the values of a population."""
        return float(np.log(1e24))

    def updated(self, outer: Outer | Array) -> tuple[Array, Array]:
        """a and b, with the axes of the batch first, and then that of the pairs."""
        alpha, beta = self.shapes(outer)
        return alpha[..., None] + self.first, beta[..., None] + self.second

    def posterior(self, outer: Outer) -> Marginal:
        return self.marginal(*self.updated(outer))
