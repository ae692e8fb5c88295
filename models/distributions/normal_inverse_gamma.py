"""The Normal-inverse-Gamma distributions of a mean and a variance, one for each group."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from conjugacy.core.arrays import Array, Point
from conjugacy.core.audience import worded
from conjugacy.core.wording import numbers
from conjugacy.models.distributions.distribution import (
    Distribution,
    Scores,
    Summary,
    Variable,
    which,
)
from conjugacy.models.distributions.gamma import InverseGammaMarginal
from conjugacy.models.distributions.independent import (
    IndependentEntries,
    independent_scores,
    over_groups,
)
from conjugacy.models.distributions.marginals import Marginal
from conjugacy.models.distributions.student import StudentMarginal, normal_log_density
from conjugacy.models.distributions.supports import Positive, Real

_NOUNS = {
    "mu": "The mean",
    "sigma2": "The variance",
    "intercept": "The intercept",
    "beta": "A slope",
    "Sigma": "The covariance",
}
STANDARD_NORMAL = StudentMarginal(np.inf, 0.0, 1.0)


@dataclass(frozen=True, eq=False, repr=False)
class MeansAndVariances(Distribution):
    """σ² ~ InverseGamma(alpha, beta) and μ ~ N(centre, σ²/kappa). Shapes are (), or (G,)."""

    centre: Array
    kappa: Array
    alpha: Array
    beta: Array
    groups: pd.Index | None = None

    def __repr__(self) -> str:
        parameters = map(numbers, (self.centre, self.kappa, self.alpha, self.beta))
        return f"NormalInverseGamma({', '.join(parameters)})"

    @property
    def variables(self) -> dict[str, Variable]:
        dims = tuple(self.coords)
        return {"mu": Variable(dims, Real()), "sigma2": Variable(dims, Positive())}

    @property
    def coords(self) -> dict[str, pd.Index]:
        return {} if self.groups is None else {"group": self.groups}

    @property
    def mu(self) -> StudentMarginal:
        scale = np.sqrt(self.beta / self.alpha / self.kappa)
        return StudentMarginal(2 * self.alpha, self.centre, scale)

    @property
    def sigma2(self) -> InverseGammaMarginal:
        return InverseGammaMarginal(self.alpha, self.beta)

    def log_density(self, point: Point) -> Array:
        mu, sigma2 = (np.asarray(point[name], dtype=float) for name in ("mu", "sigma2"))
        of_mu = normal_log_density(mu, self.centre, sigma2 / self.kappa)
        return over_groups(self.sigma2.logpdf(sigma2) + of_mu, self.groups)

    def sample(self, rng: np.random.Generator, size: tuple[int, ...]) -> dict[str, Array]:
        sigma2 = self.sigma2.sample(rng, size)
        noise = np.sqrt(sigma2) / np.sqrt(self.kappa) * rng.standard_normal(sigma2.shape)
        return {"mu": np.asarray(self.centre + noise), "sigma2": sigma2}

    def mean(self) -> Summary:
        return moments("mean", {"mu": self.mu.mean(), "sigma2": self.sigma2.mean()}, self.groups)

    def variance(self) -> Summary:
        values = {"mu": self.mu.variance(), "sigma2": self.sigma2.variance()}
        return moments("variance", values, self.groups)

    def mode(self) -> Summary:
        return Summary({"mu": self.centre, "sigma2": np.asarray(self.beta / (self.alpha + 1.5))})

    def marginals(self) -> dict[str, Marginal]:
        return {"mu": self.mu, "sigma2": self.sigma2}

    def normal_scores(self, draws: Mapping[str, Array], rng: np.random.Generator) -> list[Scores]:
        if "sigma2" not in draws:
            return [independent_scores("mu", self.mu, draws["mu"], rng)]
        scores = [independent_scores("sigma2", self.sigma2, draws["sigma2"], rng)]
        if "mu" in draws:
            standard = (draws["mu"] - self.centre) * np.sqrt(self.kappa / draws["sigma2"])
            scores.insert(0, independent_scores("mu", STANDARD_NORMAL, standard, rng, "sigma2"))
        return scores


@dataclass(frozen=True, eq=False, repr=False)
class MeansOfKnownVariance(IndependentEntries):
    """μ ~ N(centre, sd²): what is left when the variance of the rows is known."""

    centre: Array
    sd: Array
    groups: pd.Index | None = None

    name, support = "mu", Real()

    def __repr__(self) -> str:
        return f"Normal({numbers(self.centre)}, sd {numbers(self.sd)})"

    @property
    def mu(self) -> StudentMarginal:
        return StudentMarginal(np.full(np.shape(self.centre), np.inf), self.centre, self.sd)

    marginal = mu

    def sample(self, rng: np.random.Generator, size: tuple[int, ...]) -> dict[str, Array]:
        return {"mu": rng.normal(self.centre, self.sd, (*size, *np.shape(self.centre)))}

    def mean(self) -> Summary:
        return Summary({"mu": self.centre})

    def variance(self) -> Summary:
        return Summary({"mu": np.asarray(self.sd**2)})

    def mode(self) -> Summary:
        return self.mean()


def moments(moment: str, values: dict[str, Array], groups: pd.Index | None = None) -> Summary:
    """Means or variances, with a note for each variable whose tails are too heavy to have one."""
    notes = (
        f"{worded(python=name, command=_NOUNS[name])} has no posterior {moment}"
        f"{which(np.isnan(value), groups)}: with so few rows its tail is too heavy. "
        "Use the median and an interval."
        for name, value in values.items()
        if np.isnan(value).any()
    )
    return Summary(values, tuple(notes))
