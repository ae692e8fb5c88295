"""The joint distribution of class shares, means and covariances, as prior or as posterior."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from conjugacy.core.arrays import Array, Point, diagonal
from conjugacy.core.audience import worded
from conjugacy.core.labels import is_named
from conjugacy.models.distributions.dirichlet import Dirichlet
from conjugacy.models.distributions.distribution import (
    Distribution,
    Scores,
    Summary,
    Variable,
    which,
)
from conjugacy.models.distributions.marginals import Marginal
from conjugacy.models.distributions.normal_inverse_wishart import scores
from conjugacy.models.distributions.normal_inverse_wishart.parameters import (
    NIWParameters,
    inverse_wishart_variance,
)
from conjugacy.models.distributions.normal_inverse_wishart.prior import NormalInverseWishart
from conjugacy.models.distributions.supports import Covariance, Positive, Real

_SIGMA = {
    "full": Variable(("class", "feature", "feature_2"), Covariance()),
    "shared": Variable(("feature", "feature_2"), Covariance()),
    "diagonal": Variable(("class", "feature"), Positive()),
}


@dataclass(frozen=True, eq=False, repr=False)
class ClassesDistribution(Distribution):
    """pi ~ Dirichlet and, independently, (mu, Sigma) ~ Normal-inverse-Wishart."""

    shares: Dirichlet
    parameters: NIWParameters
    features: pd.Index
    covariance: str

    def __repr__(self) -> str:
        return f"{self.shares} × {self.gaussians}"

    @property
    def gaussians(self) -> NormalInverseWishart:
        """The distribution of (mu, Sigma), with a leading axis of classes. It serves as a prior."""
        parameters = self.parameters
        nu, scale = parameters.df + (len(self.features) - 1), self.dense(parameters.scale)
        if self.covariance == "shared":
            nu, scale = nu[0], scale[0]
        niw = NormalInverseWishart(self.means_of(parameters.mean), parameters.kappa, nu, scale)
        features = self.features if is_named(self.features) else None
        return niw.with_names(features, self.coords["class"])

    @property
    def variables(self) -> dict[str, Variable]:
        mu = Variable(("class", "feature"), Real())
        return self.shares.variables | {"mu": mu, "Sigma": _SIGMA[self.covariance]}

    @property
    def coords(self) -> dict[str, pd.Index]:
        features = [dim for dim in _SIGMA[self.covariance].dims if dim != "class"]
        return self.shares.coords | dict.fromkeys(features, self.features)

    def means_of(self, blocks: Array) -> Array:
        """(..., K, F, p) as `mu`."""
        return blocks.reshape(*blocks.shape[:-2], len(self.features))

    def matrices_of(self, blocks: Array) -> Array:
        """(..., B, F, p, p) as `Sigma`."""
        return blocks.reshape(*blocks.shape[:-4], *self.shape("Sigma"))

    def dense(self, blocks: Array) -> Array:
        """(B, F, p, p) as whole matrices, (B, d, d)."""
        if self.covariance == "diagonal":
            return np.asarray(blocks[..., 0] * np.eye(len(self.features)))
        return blocks[:, 0]

    def blocks_of(self, point: Point, name: str) -> Array:
        """A point's `mu` or `Sigma` in the block layout."""
        values = np.asarray(point[name], dtype=float)
        layout = (self.parameters.mean if name == "mu" else self.parameters.scale).shape
        return values.reshape(*values.shape[: -len(self.shape(name))], *layout)

    def log_density(self, point: Point) -> Array:
        mu, sigma = self.blocks_of(point, "mu"), self.blocks_of(point, "Sigma")
        return np.asarray(self.shares.log_density(point) + self.parameters.log_density(mu, sigma))

    def sample(self, rng: np.random.Generator, size: tuple[int, ...]) -> dict[str, Array]:
        shares = self.shares.sample(rng, size)
        mu, factor = self.parameters.sample(rng, size)
        return shares | {"mu": self.means_of(mu), "Sigma": self.matrices_of(factor @ factor.mT)}

    def summary(self, shares: Summary, mu: Array, sigma: Array, *notes: str) -> Summary:
        """A value of each variable, from those of the shares and of the blocks."""
        values = {"mu": self.means_of(mu), "Sigma": self.matrices_of(sigma)}
        return Summary(shares.values | values, (*shares.notes, *notes))

    def _moment(self, what: str, least_df: float) -> tuple[Array, list[str]]:
        """The degrees of freedom, as NaN where they are too few for a moment to exist."""
        df, lacking = self.parameters.df, self.parameters.df <= least_df
        classes = None if self.covariance == "shared" else self.shares.categories
        nouns = what.replace("mu", "a class's centre").replace("Sigma", "the covariance")
        what = worded(python=what, command=nouns)
        note = (
            f"The {what} does not exist{which(lacking, classes)}: the tails are too heavy with so "
            "few rows. The median and intervals do exist."
        )
        return np.where(lacking, np.nan, df)[:, None, None], [note] if lacking.any() else []

    def mean(self) -> Summary:
        first, of_mu = self._moment("mean of mu", 1)
        second, of_sigma = self._moment("mean of Sigma", 2)
        mu = np.where(np.isnan(first), np.nan, self.parameters.mean)
        sigma = self.parameters.scale / (second[..., None] - 2)
        return self.summary(self.shares.mean(), mu, sigma, *of_mu, *of_sigma)

    def variance(self) -> Summary:
        first, of_mu = self._moment("variance of mu", 2)
        second, of_sigma = self._moment("variance of Sigma", 4)
        niw = self.parameters
        # With df = nu − p + 1, these are the Student-t's and the inverse-Wishart's variances.
        mu = diagonal(niw.scale) / (niw.kappa[:, None, None] * (first - 2))
        sigma = inverse_wishart_variance(second[..., None], niw.scale)
        return self.summary(self.shares.variance(), mu, sigma, *of_mu, *of_sigma)

    def mode(self) -> Summary:
        niw = self.parameters
        return self.summary(self.shares.mode(), niw.mean, niw.modal_covariance)

    def marginals(self) -> dict[str, Marginal]:
        from scipy import stats

        parameters = self.parameters
        df = np.broadcast_to(parameters.df[:, None, None], parameters.mean.shape)
        width = np.sqrt(diagonal(parameters.scale) / (parameters.kappa[:, None, None] * df))
        on_diagonal = np.broadcast_to(np.eye(parameters.size, dtype=bool), parameters.scale.shape)
        shape, scale = (
            self.matrices_of(np.where(on_diagonal, values / 2, np.nan))
            for values in (parameters.df[:, None, None, None], parameters.scale)
        )
        return self.shares.marginals() | {
            "mu": stats.t(*map(self.means_of, (df, parameters.mean, width))),
            "Sigma": stats.invgamma(shape, scale=scale),
        }

    def normal_scores(self, draws: Mapping[str, Array], rng: np.random.Generator) -> list[Scores]:
        blocks = {name: self.blocks_of(draws, name) for name in ("mu", "Sigma") if name in draws}
        precision = draws["Sigma"].dtype if "Sigma" in draws else np.dtype(float)
        of_gaussians = scores.normal_scores(self.parameters, blocks, precision)
        return self.shares.normal_scores(draws, rng) + of_gaussians
