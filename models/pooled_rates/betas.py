"""Beta rates on the logit scale, as the pooling reads them."""

from typing import ClassVar, Self

import numpy as np
from scipy.special import expit, log_expit

from conjugacy.core.arrays import Array, Floats
from conjugacy.models.distributions.log_scale import LogitBeta
from conjugacy.models.distributions.special import sample_log_gamma
from conjugacy.models.distributions.supports import Real, Unit
from conjugacy.models.hierarchical.components import outer_logit
from conjugacy.models.metrics.exact_scales import multiplied_logit, shifted_logit


class Betas(LogitBeta):
    """x = logit θ, for θ ~ Beta(a, b). The methods are those of `Conjugates`."""

    support: ClassVar[Real] = Unit()

    def take(self, indices: Array) -> Self:
        return type(self)(self.a[..., indices], self.b[..., indices])

    def at_score(self, score: Floats) -> Array:
        return outer_logit(self.a, self.b, score)

    def value(self, x: Array) -> Array:
        return np.asarray(expit(x))

    @property
    def mean(self) -> Array:
        return np.asarray(self.a / (self.a + self.b))

    @property
    def mode(self) -> Array:
        return np.asarray((self.a - 1) / (self.a + self.b - 2))

    @property
    def cliff(self) -> Array:
        a, b = self.a, self.b
        return np.asarray(np.log((a + np.minimum(b, 1) / 2) / (b + np.minimum(a, 1) / 2)))

    def sample(self, rng: np.random.Generator) -> Array:
        return np.asarray(sample_log_gamma(self.a, rng) - sample_log_gamma(self.b, rng))

    @staticmethod
    def log_terms(x: Array, start: Array) -> tuple[Array, Array]:
        return _log_ratio(x, start), _log_ratio(-x, -start)

    @staticmethod
    def shifted(x: Array, step: float) -> Array:
        return shifted_logit(x, step)

    @staticmethod
    def multiplied(x: Array, log_ratio: float) -> Array:
        return multiplied_logit(x, log_ratio)


def _log_ratio(x: Array, start: Array) -> Array:
    """log θ(x) − log θ(start), with its relative precision however close the two are."""
    near = -np.log1p(expit(-start) * np.expm1(np.clip(start - x, -1, 1)))
    return np.asarray(np.where(np.abs(x - start) < 1, near, log_expit(x) - log_expit(start)))
