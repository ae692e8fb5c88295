"""The models as scikit-learn estimators. Needs the `sklearn` extra."""

from importlib.util import find_spec

if find_spec("sklearn") is None:
    raise ImportError(
        "conjugacy.sklearn needs scikit-learn. Install it, or conjugacy with its sklearn extra."
    )

from conjugacy.sklearn.discriminant import BayesianDiscriminant
from conjugacy.sklearn.mixture import GaussianMixture
from conjugacy.sklearn.regression import BayesianRegression
from conjugacy.sklearn.table import TableClassifier

__all__ = ["BayesianDiscriminant", "BayesianRegression", "GaussianMixture", "TableClassifier"]
