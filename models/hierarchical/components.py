"""Single entries given the outer parameters, and their mixtures over those.

Each kind is held on the unconstrained scale of its `support`, where its density is smooth.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import special

from conjugacy.core.arrays import Array
from conjugacy.core.threads import blocks, in_threads
from conjugacy.models.distributions.log_scale import LogGamma, LogitBeta
from conjugacy.models.distributions.special import log_rising
from conjugacy.models.distributions.supports import Positive, Real, Unit
from conjugacy.models.distributions.tabulated import Axis, QuadratureError, Table
from conjugacy.models.hierarchical.mixture import QuadratureMixture

# A table is given up on after about ten seconds' worth of terms, but within these limits.
_MOST_TERMS, _MOST_POINTS = 1e9, (193, 1537)
# A component that is lighter than this need not be resolved.
_FAINT = 1e-5
_BLEND, _LOST_MASS = 0.05, 1e-4
_ROOT_2_PI = np.sqrt(2 * np.pi)
_LOGISTIC_SCORES = np.linspace(-7, 7, 71)


@dataclass(frozen=True)
class Components(ABC):
    """`parameters` has shape (P, entries, nodes). Points x broadcast with (entries, nodes)."""

    parameters: Array
    support: Real

    def take(self, entries: Array | slice) -> Self:
        return replace(self, parameters=self.parameters[:, entries])

    @abstractmethod
    def moments(self) -> tuple[Array, Array]:
        """The mean and the variance, of the value itself."""

    @abstractmethod
    def at_score(self, score: Array | float) -> Array:
        """A point at least as far out as this normal score, and the peak at 0."""

    @property
    @abstractmethod
    def widths(self) -> Array:
        """From the curvature at the peak."""

    @abstractmethod
    def log_density(self, x: Array) -> Array: ...

    @abstractmethod
    def cdf(self, x: Array) -> Array: ...

    @abstractmethod
    def widened(self, least: Array) -> Self:
        """About the same peaks, with widths of at least these."""

    def blended(self, mixture: QuadratureMixture) -> Self:
        """As the groups grow alike, components narrow to spikes that no number of nodes could join.

        Each is widened to as far as its own peak moves in a twentieth of an sd of φ. That is like
        blurring φ by so much, which moves a probability by under 3e-4 times the spikes' share of
        the mass. A spike that stands still, such as an effect of 0, is real and stays as it is.
        """
        return self.widened(_BLEND * mixture.slopes(self.at_score(0.0)))

    def axis(self, weights: Array) -> Axis:
        """For each entry's mixture. The narrowest components need the finest steps."""
        widths = self.widths
        sharpness = weights * (widths.min(axis=1, keepdims=True) / widths) ** 2
        centre = np.vecdot(sharpness, self.at_score(0.0)) / sharpness.sum(axis=1)
        order = np.argsort(widths, axis=1)
        first = (weights[order].cumsum(axis=1) > _FAINT).argmax(axis=1)[:, None]
        width = np.take_along_axis(widths, np.take_along_axis(order, first, 1), 1)[:, 0]
        score = np.sqrt(2 * np.maximum(np.log(weights) + 32, 1))
        low, high = self.at_score(-score).min(axis=1), self.at_score(score).max(axis=1)
        return Axis.between(low, high, centre, 4 * width)

    def mixed(self, weights: Array) -> Table:
        """One column for each entry, mixed over the nodes."""

        def log_density(x: Array) -> Array:
            def summed(part: slice) -> Array:
                each = self.take(part).log_density(x[:, part, None])
                return np.asarray(np.exp(np.maximum(each, -600, out=each), out=each) @ weights)

            parts = blocks(x.shape[1], 1 + 100_000 // (len(x) * len(weights)))
            return np.asarray(np.log(np.hstack(list(in_threads(summed, parts)))))

        most = int(np.clip(_MOST_TERMS / self.parameters[0].size, *_MOST_POINTS))
        table = Table.of(log_density, self.axis(weights), 25, most_points=most)
        if not np.abs(table.log_mass).max() < _LOST_MASS:
            raise QuadratureError("A narrow part of the mixture lies between the table's points.")
        return table


class NormalComponents(Components):
    """(mean, sd), of the value itself or, with such a support, of its logarithm or logit."""

    def moments(self) -> tuple[Array, Array]:
        mean, sd = self.parameters
        if isinstance(self.support, Positive):
            return np.exp(mean + sd**2 / 2), np.exp(2 * mean + sd**2) * np.expm1(sd**2)
        if not isinstance(self.support, Unit):
            return mean, sd**2
        centre, first, second = special.expit(mean), *np.zeros((2, *mean.shape))
        weights = special.softmax(-(_LOGISTIC_SCORES**2) / 2)
        for score, weight in zip(_LOGISTIC_SCORES, weights, strict=True):
            offset = special.expit(mean + sd * score) - centre
            first, second = first + weight * offset, second + weight * offset**2
        return centre + first, second - first**2

    def at_score(self, score: Array | float) -> Array:
        return np.asarray(self.parameters[0] + score * self.parameters[1])

    @property
    def widths(self) -> Array:
        return np.asarray(self.parameters[1])

    def widened(self, least: Array) -> Self:
        return replace(
            self, parameters=np.array([self.parameters[0], np.maximum(self.widths, least)])
        )

    def log_density(self, x: Array) -> Array:
        mean, sd = self.parameters
        return np.asarray(-np.square((x - mean) * (0.5**0.5 / sd)) - np.log(sd * _ROOT_2_PI))

    def cdf(self, x: Array) -> Array:
        return np.asarray(special.ndtr((x - self.parameters[0]) / self.parameters[1]))


class GammaComponents(Components):
    """(shape, shift, power): the value is exp(shift) G^power, for G ~ Gamma(shape, 1)."""

    def moments(self) -> tuple[Array, Array]:
        shape, shift, power = self.parameters
        first, second = (
            np.where(shape + k * power > 0, log_rising(shape, k * power), np.inf) for k in (1, 2)
        )
        mean = np.exp(shift + first)
        return mean, mean**2 * np.expm1(second - 2 * first)

    def at_score(self, score: Array | float) -> Array:
        shape, shift, power = self.parameters
        score = score * np.sign(power)
        below = score / np.sqrt(shape) - score**2 / shape / 2
        above = np.log1p(np.abs(score) / np.sqrt(shape) + score**2 / shape / 2)
        return np.asarray(shift + power * (np.log(shape) + np.where(score < 0, below, above)))

    @property
    def widths(self) -> Array:
        shape, _, power = self.parameters
        return np.asarray(np.abs(power) / np.sqrt(1 + shape))

    def widened(self, least: Array) -> Self:
        shape, shift, power = self.parameters
        capped = np.minimum(shape, (power / least) ** 2)
        return replace(
            self, parameters=np.array([capped, shift + power * np.log(shape / capped), power])
        )

    def log_density(self, x: Array) -> Array:
        shape, shift, power = self.parameters
        return np.asarray(LogGamma(shape).log_density((x - shift) / power) - np.log(np.abs(power)))

    def cdf(self, x: Array) -> Array:
        shape, shift, power = self.parameters
        below, above = LogGamma(shape).log_tails((x - shift) / power)
        return np.asarray(np.exp(np.where(power > 0, below, above)))


class BetaComponents(Components):
    """(a, b)."""

    def moments(self) -> tuple[Array, Array]:
        a, b = self.parameters
        return a / (a + b), a / (a + b) * b / (a + b) / (a + b + 1)

    def at_score(self, score: Array | float) -> Array:
        return outer_logit(self.parameters[0], self.parameters[1], score)

    @property
    def widths(self) -> Array:
        return np.asarray(np.sqrt((1 / (1 + self.parameters)).sum(axis=0)))

    def widened(self, least: Array) -> Self:
        kept = np.minimum((1 / self.parameters).sum(axis=0) / least**2, 1)
        return replace(self, parameters=self.parameters * kept)

    def log_density(self, x: Array) -> Array:
        return LogitBeta(*self.parameters).log_density(x)

    def cdf(self, x: Array) -> Array:
        return np.asarray(np.exp(LogitBeta(*self.parameters).log_tails(x)[0]))


def outer_logit(a: Array, b: Array, score: Array | float) -> Array:
    """A logit of Beta(a, b) that lies at least as far out as this normal score."""
    slow_side = np.where(np.less(score, 0), -1 / a, 1 / b)
    return np.asarray(np.log(a / b) + score * np.sqrt(1 / a + 1 / b) + slow_side * score**2 / 2)
