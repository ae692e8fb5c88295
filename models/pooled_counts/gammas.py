"""Gamma rates on the log scale, as the pooling reads them."""

from typing import ClassVar, Self

import numpy as np

from conjugacy.core.arrays import Array, Floats
from conjugacy.models.distributions.log_scale import LogGamma
from conjugacy.models.distributions.special import sample_log_gamma
from conjugacy.models.distributions.supports import Positive, Real
from conjugacy.models.metrics.exact_scales import shifted_log

_FAR = 300.0


class Gammas(LogGamma):
    """x = log θ, for θ ~ Gamma(a, rate). The methods are those of `Conjugates`."""

    support: ClassVar[Real] = Positive()

    def __init__(self, a: Array, rate: Array) -> None:
        super().__init__(np.asarray(a))
        self.rate, self.peak = rate, np.log(a / rate)

    def take(self, indices: Array) -> Self:
        return type(self)(self.a[..., indices], self.rate[..., indices])

    def log_tails(self, x: Array) -> tuple[Array, Array]:
        return LogGamma(self.a).log_tails(x + np.log(self.rate))

    def at_score(self, score: Floats) -> Array:
        # By Chernoff's bound, with a side that is exponential below the peak.
        reach = np.abs(score) / np.sqrt(self.a) + score**2 / self.a / 2
        return np.asarray(self.peak + np.where(np.less(score, 0), -reach, np.log1p(reach)))

    def value(self, x: Array) -> Array:
        return np.asarray(np.exp(x))

    @property
    def mean(self) -> Array:
        return np.asarray(self.a / self.rate)

    @property
    def mode(self) -> Array:
        return np.asarray((self.a - 1) / self.rate)

    @property
    def cliff(self) -> Array:
        return np.asarray(np.log((self.a + 0.5) / self.rate))

    def sample(self, rng: np.random.Generator) -> Array:
        return np.asarray(sample_log_gamma(self.a, rng) - np.log(self.rate))

    @staticmethod
    def log_terms(x: Array, start: Array) -> tuple[Array, Array]:
        return x - start, -np.exp(start) * np.expm1(np.minimum(x - start, _FAR))

    @staticmethod
    def shifted(x: Array, step: float) -> Array:
        return shifted_log(x, step)

    @staticmethod
    def multiplied(x: Array, log_ratio: float) -> Array:
        return x + log_ratio
