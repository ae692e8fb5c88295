"""The pieces from which a new model family is built. See docs/extending.md."""

from conjugacy.models.distribution import Distribution, Scores, Summary, Variable
from conjugacy.models.fit import Fit, Observations, Twin
from conjugacy.models.marginals import marginal_scores
from conjugacy.models.supports import Covariance, Positive, Real, Simplex, Unit

__all__ = [
    "Covariance",
    "Distribution",
    "Fit",
    "Observations",
    "Positive",
    "Real",
    "Scores",
    "Simplex",
    "Summary",
    "Twin",
    "Unit",
    "Variable",
    "marginal_scores",
]
