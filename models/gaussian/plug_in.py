"""Point estimates used as if they were the truth: the LDA and QDA of the textbooks."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from conjugacy.models.arrays import Array, diagonal, outer
from conjugacy.models.display import Displayed, Panel
from conjugacy.models.errors import UndefinedError
from conjugacy.models.gaussian.densities import Densities
from conjugacy.models.gaussian.kernel import inverse_factor, log_determinant
from conjugacy.models.gaussian.rows import read_rows
from conjugacy.models.gaussian.statistics import GaussianStatistics
from conjugacy.models.wording import listed, number, quoted


def sample_covariance(
    statistics: GaussianStatistics, shared: bool, unbiased: bool
) -> tuple[Array, Array]:
    """The scatter over n, or over n less the number of means; and which of the B are singular."""
    counts, scatter = statistics.counts, statistics.scatter
    divisor = counts - unbiased * (counts > 0)
    magnitude = np.abs(statistics.means)
    if shared:
        divisor, scatter = divisor.sum(keepdims=True), scatter.sum(axis=0, keepdims=True)
        magnitude = magnitude.max(axis=0, keepdims=True)
    epsilon = np.finfo(float).eps
    with np.errstate(all="ignore"):
        covariance = scatter / divisor[:, None, None, None]
        spreads = np.sqrt(diagonal(covariance))
        varying = ((spreads > 8 * epsilon * magnitude) & np.isfinite(spreads)).all(axis=(1, 2))
        correlation = (covariance / outer(spreads))[varying]
    singular = ~varying | (divisor <= 0)
    smallest = np.linalg.eigvalsh(correlation)[..., 0].min(axis=-1)
    singular[varying] |= smallest < 100 * epsilon * scatter.shape[-1]
    return covariance, singular


def singular_note(statistics: GaussianStatistics, shared: bool, singular: Array) -> str:
    """Which sample covariances have no inverse."""
    whose = "shared by the classes " if shared else "of class "
    classes = statistics.classes if shared else statistics.classes[singular]
    return (
        f"The sample covariance {whose}{listed(classes)} is singular: "
        "there are too few rows, or a column is constant or collinear."
    )


def sample_densities(statistics: GaussianStatistics, shared: bool, unbiased: bool) -> Densities:
    """Gaussians at the sample means and covariances."""
    covariance, singular = sample_covariance(statistics, shared, unbiased)
    if singular.any():
        raise UndefinedError(
            f"{singular_note(statistics, shared, singular)} "
            "Use the Bayesian default, predictive='bayes', which needs no inverse of it."
        )
    return Densities(statistics.means, covariance, np.ones(len(statistics.counts)), None)


@dataclass(frozen=True, eq=False, repr=False)
class Boundary(Displayed):
    """J(x) = xᵀ quadratic x + linear · x + constant: the log odds of `first` against `second`.

    `quadratic` has shape (d, d) and is 0 under a shared covariance. `linear` has shape (d,).
    """

    first: Any
    second: Any
    features: pd.Index
    quadratic: Array
    linear: Array
    constant: float

    def __call__(self, X: Any) -> Array:
        """J at each row of X, shape (N,)."""
        x = read_rows(X, self.features).values
        return np.asarray(np.vecdot(x @ self.quadratic + self.linear, x) + self.constant)

    def _panel(self) -> Panel:
        table = pd.DataFrame({"feature": self.features, "linear": self.linear})
        if self.quadratic.any():
            names = [f"× {feature}" for feature in self.features]
            table = pd.concat([table, pd.DataFrame(self.quadratic, columns=names)], axis=1)
        title = f"Log odds of {quoted(self.first)} against {quoted(self.second)}"
        return Panel(title, [table], [f"Constant: {number(self.constant)}"])


def boundary_coefficients(
    means: Array, covariances: Array, log_shares: Array
) -> tuple[Array, Array, float]:
    """The coefficients of J, from two classes' means (2, d), covariances (2, d, d) and shares."""
    factors = np.linalg.cholesky(covariances)
    whiten = inverse_factor(factors)
    precisions, white = whiten.mT @ whiten, np.matvec(whiten, means)
    pulls = np.matvec(precisions, means)
    constants = log_shares - (np.vecdot(white, white) + log_determinant(factors)) / 2
    quadratic = (precisions[1] - precisions[0]) / 2
    return quadratic, pulls[0] - pulls[1], float(constants[0] - constants[1])
