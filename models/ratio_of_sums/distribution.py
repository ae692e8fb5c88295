"""The joint distribution of each group's two means and their covariance."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from conjugacy.core.arrays import Array, Point
from conjugacy.models.distributions.distribution import Distribution, Scores, Summary, Variable
from conjugacy.models.distributions.gamma import InverseGammaMarginal
from conjugacy.models.distributions.marginals import Marginal
from conjugacy.models.distributions.normal_inverse_gamma import moments
from conjugacy.models.distributions.normal_inverse_wishart import scores
from conjugacy.models.distributions.normal_inverse_wishart.parameters import (
    NIWParameters,
    inverse_wishart_variance,
)
from conjugacy.models.distributions.student import StudentMarginal
from conjugacy.models.distributions.supports import Covariance, Real

PARTS = pd.Index(["numerator", "denominator"])


@dataclass(frozen=True, eq=False, repr=False)
class PairDistribution(Distribution):
    """(mu, Sigma) ~ Normal-inverse-Wishart, in independent groups."""

    parameters: NIWParameters
    groups: pd.Index | None

    def __repr__(self) -> str:
        return "Normal-inverse-Wishart, of a unit's numerator and denominator"

    @property
    def variables(self) -> dict[str, Variable]:
        dims = tuple(self.coords)
        return {"mu": Variable(dims[:-1], Real()), "Sigma": Variable(dims, Covariance())}

    @property
    def coords(self) -> dict[str, pd.Index]:
        groups = {} if self.groups is None else {"group": self.groups}
        return groups | {"part": PARTS, "part_2": PARTS}

    def in_blocks(self, point: Point, name: str) -> Array:
        """A variable as `NIWParameters` has it: (..., G, 1, 2), or (..., G, 1, 2, 2)."""
        values, layout = np.asarray(point[name], dtype=float), self._layout(name)
        return values.reshape(*values.shape[: -len(self.shape(name))], *layout)

    def _layout(self, name: str) -> tuple[int, ...]:
        return (self.parameters.mean if name == "mu" else self.parameters.scale).shape

    def named(self, **blocks: Array) -> dict[str, Array]:
        """The inverse of `in_blocks`."""
        return {
            name: values.reshape(*values.shape[: -len(self._layout(name))], *self.shape(name))
            for name, values in blocks.items()
        }

    def log_density(self, point: Point) -> Array:
        return self.parameters.log_density(*(self.in_blocks(point, k) for k in ("mu", "Sigma")))

    def sample(self, rng: np.random.Generator, size: tuple[int, ...]) -> dict[str, Array]:
        mu, factor = self.parameters.sample(rng, size)
        return self.named(mu=mu, Sigma=factor @ factor.mT)

    def _degrees(self, least: float) -> Array:
        """NaN where they are too few for a moment to exist. Shape (G, 1, 1, 1)."""
        return np.where(self.parameters.df > least, self.parameters.df, np.nan)[:, None, None, None]

    @property
    def _mu(self) -> StudentMarginal:
        niw = self.parameters
        df = np.broadcast_to(niw.df[:, None, None], niw.mean.shape)
        scale = np.linalg.norm(niw.factor, axis=-1) / np.sqrt(niw.kappa[:, None, None] * df)
        return StudentMarginal(*(self.named(mu=each)["mu"] for each in (df, niw.mean, scale)))

    def mean(self) -> Summary:
        sigma = self.named(Sigma=self.parameters.scale / (self._degrees(2) - 2))
        return moments("mean", {"mu": self._mu.mean()} | sigma)

    def variance(self) -> Summary:
        sigma = self.named(Sigma=inverse_wishart_variance(self._degrees(4), self.parameters.scale))
        return moments("variance", {"mu": self._mu.variance()} | sigma)

    def mode(self) -> Summary:
        return Summary(self.named(mu=self.parameters.mean, Sigma=self.parameters.modal_covariance))

    def marginals(self) -> dict[str, Marginal]:
        shape, scale = (
            self.named(Sigma=np.where(np.eye(2), values / 2, np.nan))["Sigma"]
            for values in (self._degrees(0), self.parameters.scale)
        )
        return {"mu": self._mu, "Sigma": InverseGammaMarginal(shape, scale)}

    def normal_scores(self, draws: Mapping[str, Array], rng: np.random.Generator) -> list[Scores]:
        blocks = {name: self.in_blocks(draws, name) for name in self.variables if name in draws}
        precision = draws["Sigma"].dtype if "Sigma" in draws else np.dtype(float)
        return scores.normal_scores(self.parameters, blocks, precision)
