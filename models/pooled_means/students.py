"""Student's distributions as the components of a mixture."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from conjugacy.core.arrays import Array, Floats
from conjugacy.models.distributions.student import StudentMarginal
from conjugacy.models.distributions.supports import Real
from conjugacy.models.hierarchical.components import NormalComponents


@dataclass(frozen=True)
class StudentComponents(NormalComponents):
    """(centre, scale), with the same `degrees` of freedom in all. Those may be infinite."""

    degrees: float

    @classmethod
    def of(cls, centres: Array, scales: Array, degrees: float) -> Self:
        return cls(np.array(np.broadcast_arrays(centres, scales)), Real(), degrees)

    @property
    def marginal(self) -> StudentMarginal:
        return StudentMarginal(np.array(self.degrees), *self.parameters)

    def moments(self) -> tuple[Array, Array]:
        return self.marginal.mean(), self.marginal.variance()

    def at_score(self, score: Floats) -> Array:
        # The tail beyond t is under (1 + t²/ν)^(−ν/2).
        degrees = min(self.degrees, 1e25)
        return super().at_score(np.sign(score) * np.sqrt(degrees * np.expm1(score**2 / degrees)))

    def log_density(self, x: Array) -> Array:
        return super().log_density(x) if self.degrees == np.inf else self.marginal.logpdf(x)

    def cdf(self, x: Array) -> Array:
        return super().cdf(x) if self.degrees == np.inf else self.marginal.cdf(x)
