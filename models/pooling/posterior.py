"""What the posterior of any pooled family can tell of its groups."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import ClassVar

import numpy as np
import pandas as pd

from conjugacy.core.arrays import Array
from conjugacy.core.threads import blocks
from conjugacy.models.distributions.distribution import ON_ITS_OWN, Distribution, Scores
from conjugacy.models.distributions.marginals import marginal_scores
from conjugacy.models.distributions.tabulated import TabulatedMarginal
from conjugacy.models.metrics.pair import Pair

RESOLUTION = 1e-9
"""A probability under this is 0."""


@dataclass(frozen=True, eq=False, repr=False)
class PooledPosterior(Distribution):
    """The first variable has a value for each group. The others are numbers of the population."""

    groups: pd.Index
    rankings: dict[int, tuple[Array, Array]] = field(default_factory=dict, init=False)
    """The metric's answers by direction, kept because a report asks for them several times."""

    variable: ClassVar[str]
    """The name of the groups' values."""

    @property
    def coords(self) -> dict[str, pd.Index]:
        return {"group": self.groups}

    @abstractmethod
    def best(self, sign: int, leader: int) -> tuple[Array, float]:
        """Each group's chance of being best, and the expected loss of choosing the `leader`."""

    @abstractmethod
    def pair(self, first: int, second: int) -> Pair:
        """Two groups, by position."""

    @property
    @abstractmethod
    def p_above_mean(self) -> Array:
        """Each group's chance of lying above the population's mean."""

    @abstractmethod
    def unseen(self) -> tuple[TabulatedMarginal, tuple[float, float]]:
        """The value of a group with no data, and its mean and variance."""

    @abstractmethod
    def sample_positions(self, rng: np.random.Generator, size: tuple[int, ...]) -> Array:
        """Draws of the groups' values, on a rising scale on which they never round to a tie."""

    @abstractmethod
    def scores_in_turn(self, draws: Mapping[str, Array], rng: np.random.Generator) -> list[Scores]:
        """`normal_scores`, for draws that have all of the population's numbers."""

    def sample_ranks(self, seed: int | None, draws: int, highest_first: bool) -> Array:
        """Each group's rank in exact draws, from 1: shape (draws, G)."""
        rng, count = np.random.default_rng(seed), len(self.groups)
        ranks = np.empty((draws, count), np.min_scalar_type(count))
        for part in blocks(draws, 1 + 500_000 // count):
            positions = self.sample_positions(rng, (part.stop - part.start,))
            order = np.argsort(-positions if highest_first else positions, axis=1)
            np.put_along_axis(ranks[part], order, np.arange(1, count + 1), axis=1)
        return ranks

    def normal_scores(self, draws: Mapping[str, Array], rng: np.random.Generator) -> list[Scores]:
        """The population's numbers in turn; then the groups, which are independent given those."""
        if all(name in draws for name in self.variables if name != self.variable):
            return self.scores_in_turn(draws, rng)
        name = next(name for name in reversed(self.variables) if name in draws)
        own = marginal_scores(self.marginals()[name], draws[name], rng)
        own = own.reshape(len(own), -1)
        first = Scores(name, own[:, :1], np.arange(1))
        # Without all of them, the groups are dependent. A `given` has each tested on its own.
        if name == self.variable:
            return [replace(first, given=ON_ITS_OWN)]
        others = (other for other in self.variables if other in draws and other != name)
        return [first, *(Scores(other, own[:, :0], np.arange(0), ON_ITS_OWN) for other in others)]
