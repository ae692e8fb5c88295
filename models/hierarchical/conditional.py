"""What a pooled family states: its outer parameters, and its closed form given them."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from conjugacy.core.arrays import Array


class Outer(NamedTuple):
    """A batch of a population's parameters, as arrays that broadcast together.

    Both are unconstrained, and on a scale such as a logit's or a logarithm's: a step of 1 is a
    large one, and the tails fall at least exponentially.
    """

    spread: Array
    """How much the groups differ, or how little."""
    location: Array
    """Where they lie. Given the spread, its density has one peak."""


class Conditional[P](ABC):
    """The groups' data, whose parameters have the posterior P once the outer ones are fixed."""

    @abstractmethod
    def log_evidence(self, outer: Outer) -> Array:
        """log p(y | outer) less `offset`, in the shape of the batch."""

    @abstractmethod
    def posterior(self, outer: Outer) -> P:
        """With the axes of the batch first, and then that of the groups."""

    @abstractmethod
    def guess_location(self, spread: Array) -> tuple[Array, Array]:
        """Roughly the peak of the location's posterior at each spread, and its width."""

    @property
    def offset(self) -> float:
        """A constant that is kept apart where adding it would lose digits."""
        return 0.0

    def bend(self, location: Array) -> Array:
        """g″/g′, if the evidence is log-concave in some g(location) and not in the location."""
        return np.zeros(location.shape)
