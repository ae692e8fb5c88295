"""The joint distribution of the positive share and of the log-normal, and that of a new row."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from conjugacy.core.arrays import Array, Floats, Point
from conjugacy.core.errors import UndefinedError
from conjugacy.core.types import Seed
from conjugacy.models.distributions.distribution import Distribution, Scores, Summary, Variable
from conjugacy.models.distributions.marginals import Marginal
from conjugacy.models.distributions.student import StudentMarginal


@dataclass(frozen=True, eq=False, repr=False)
class ShareAndLogs(Distribution):
    """`theta` follows `share`, and independently `mu` and `sigma2` follow `logs`."""

    share: Distribution
    logs: Distribution

    def __repr__(self) -> str:
        return f"{self.share} × {self.logs}"

    @property
    def variables(self) -> dict[str, Variable]:
        return self.share.variables | self.logs.variables

    @property
    def coords(self) -> dict[str, pd.Index]:
        return self.logs.coords

    def log_density(self, point: Point) -> Array:
        return np.asarray(self.share.log_density(point) + self.logs.log_density(point))

    def sample(self, rng: np.random.Generator, size: tuple[int, ...]) -> dict[str, Array]:
        return self.share.sample(rng, size) | self.logs.sample(rng, size)

    def mean(self) -> Summary:
        return together(self.share.mean(), self.logs.mean())

    def variance(self) -> Summary:
        return together(self.share.variance(), self.logs.variance())

    def mode(self) -> Summary:
        return together(self.share.mode(), self.logs.mode())

    def marginals(self) -> dict[str, Marginal]:
        return self.share.marginals() | self.logs.marginals()

    def normal_scores(self, draws: Mapping[str, Array], rng: np.random.Generator) -> list[Scores]:
        found = []
        for part in (self.share, self.logs):
            if own := {name: draws[name] for name in part.variables if name in draws}:
                found += part.normal_scores(own, rng)
        return found


def together(first: Summary, second: Summary) -> Summary:
    return Summary(first.values | second.values, first.notes + second.notes)


@dataclass(frozen=True, eq=False)
class NextAmount:
    """0, or with probability `share` the exponential of a Student's t. Methods are as SciPy's.

    `zeros` is 1 − share, with its own digits.
    """

    share: Array
    zeros: Array
    logs: StudentMarginal

    def sf(self, x: Floats) -> Array:
        with np.errstate(divide="ignore"):
            above = self.share * self.logs.sf(np.log(np.maximum(x, 0.0)))
        return np.where(np.less(x, 0), 1.0, above)

    def cdf(self, x: Floats) -> Array:
        with np.errstate(divide="ignore"):
            below = self.zeros + self.share * self.logs.cdf(np.log(np.maximum(x, 0.0)))
        return np.where(np.less(x, 0), 0.0, np.minimum(below, 1))

    def isf(self, q: Floats) -> Array:
        within = np.where(np.less_equal(q, 1), np.minimum(q / self.share, 1), np.nan)
        with np.errstate(over="ignore"):
            return np.asarray(np.exp(self.logs.isf(within)))

    def ppf(self, q: Floats) -> Array:
        within = np.where(np.less(q, 0), np.nan, np.clip((q - self.zeros) / self.share, 0, 1))
        with np.errstate(over="ignore"):
            lower = np.exp(self.logs.ppf(within))
        return np.where(np.less(q, 0.5), lower, self.isf(np.subtract(1, q)))

    def median(self) -> Array:
        return self.isf(0.5)

    def interval(self, confidence: float) -> tuple[Array, Array]:
        return self.ppf((1 - confidence) / 2), self.isf((1 - confidence) / 2)

    def rvs(self, size: int | tuple[int, ...] | None = None, random_state: Seed = None) -> Array:
        shape = np.shape(self.share) if size is None else size
        return self.ppf(np.random.default_rng(random_state).random(shape))

    def mean(self) -> Array:
        raise UndefinedError(
            "A new amount has no mean: its logarithm is Student's, whose tail is too heavy. "
            "Use its quantiles, or those of the mean amount, as in interval(fit.metric())."
        )
