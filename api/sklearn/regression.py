"""Linear regression as a scikit-learn estimator."""

from typing import Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from conjugacy.core.arrays import Array
from conjugacy.core.partitions import gathered
from conjugacy.core.types import Table
from conjugacy.inference.estimation.intervals import require_probability
from conjugacy.models.linear_regression import LinearRegression
from conjugacy.models.linear_regression.closed_form import LinearRegressionFit
from conjugacy.models.normal_means import NormalInverseGamma


class BayesianRegression(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """y ~ N(intercept + X coef, σ²), with an exact posterior and a Student-t predictive.

    X is numeric and complete, with shape (n_samples, n_features).

    Parameters
    ----------
    prior : "ridge", None or NormalInverseGamma
        The ridge is tuned by evidence, and suits any table, collinear or wide. None is the
        reference prior, which gives least squares.

    Attributes
    ----------
    fit_ : the conjugacy fit, for `interval`, `leave_one_out`, `report` and `save`
    coef_, intercept_, n_features_in_, feature_names_in_

    >>> model = BayesianRegression(prior=None).fit([[0], [1], [2], [3]], [1.1, 2.9, 5.1, 6.9])
    >>> model.predict([[4]]).round(2), model.predict_interval([[4]]).round(2)
    (array([8.9]), array([[8.04, 9.76]]))
    """

    def __init__(self, prior: NormalInverseGamma | Literal["ridge"] | None = "ridge") -> None:
        self.prior = prior

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "fit_")

    def fit(self, X: Table, y: ArrayLike) -> Self:
        """Fit afresh."""
        self.__dict__.pop("fit_", None)
        return self.partial_fit(X, y)

    def partial_fit(self, X: Table, y: ArrayLike) -> Self:
        """Add a batch: the result equals one fit of all batches."""
        model, first = LinearRegression(self.prior), not hasattr(self, "fit_")
        X, y = gathered(X, y)
        rows, outcomes = validate_data(
            self, X, y, reset=first, y_numeric=True, ensure_min_samples=2 if first else 1
        )
        if hasattr(self, "feature_names_in_"):
            rows = pd.DataFrame(rows, columns=self.feature_names_in_, copy=False)
        statistics = model.statistics(rows, outcomes)
        fit = model.from_statistics(statistics if first else self.fit_.statistics + statistics)
        self.fit_: LinearRegressionFit = fit
        self.intercept_ = float(fit.posterior.centre[0])
        self.coef_ = fit.posterior.centre[1:].copy()
        return self

    def predict(self, X: Table, return_std: bool = False) -> Array | tuple[Array, Array]:
        """Each row's predicted y, shape (n_samples,), and if asked its predictive sd.

        That sd is infinite with two degrees of freedom or fewer.
        """
        rows = self._checked(X)
        if not return_std:
            return self.fit_.predict(rows)
        predictive = self.fit_.predictive(rows)
        return predictive.median(), np.nan_to_num(predictive.std(), nan=np.inf, posinf=np.inf)

    def predict_interval(self, X: Table, prob: float = 0.95) -> Array:
        """The central interval that holds each row's y with this probability: (n_samples, 2)."""
        require_probability(prob)
        rows = self._checked(X)
        return np.column_stack(self.fit_.predictive(rows).interval(prob))

    def _checked(self, X: Table) -> Array:
        check_is_fitted(self)
        return np.asarray(validate_data(self, X, reset=False))
