"""The Gaussian mixture as a scikit-learn estimator."""

from typing import Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, DensityMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from conjugacy.core.arrays import Array
from conjugacy.core.partitions import gathered
from conjugacy.core.types import Column, Table
from conjugacy.models import gaussian_mixture
from conjugacy.models.gaussian_classes.model import Covariance


class GaussianMixture(DensityMixin, BaseEstimator):  # type: ignore[misc]
    """`conjugacy.GaussianMixture`, which needs no imputer or scaler in front, and no seed.

    As in scikit-learn's mixtures, `y` is ignored. For partly labelled rows, use conjugacy's own.

    Parameters
    ----------
    components : int, optional
        By default it is chosen from the data, and components that overlap make one cluster.
    covariance : {"full", "shared", "diagonal"}, optional
        By default it is chosen from the data.

    Attributes
    ----------
    fit_ : the conjugacy fit, for `describe`, `unusual`, `report` and `save`
    weights_, means_ : of each cluster, the largest first
    n_clusters_, n_features_in_, feature_names_in_

    >>> GaussianMixture().fit_predict([[0], [1], [2], [3], [50], [51], [52]]).tolist()
    [0, 0, 0, 0, 1, 1, 1]
    """

    def __init__(self, components: int | None = None, covariance: Covariance | None = None) -> None:
        self.components, self.covariance = components, covariance

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "fit_")

    def _table(self, X: Table, reset: bool = False) -> pd.DataFrame:
        if not reset:
            check_is_fitted(self)
        least = self.components if reset and isinstance(self.components, int) else 1
        checks = {"ensure_all_finite": "allow-nan", "ensure_min_samples": least}
        values = validate_data(self, *gathered(X), reset=reset, **checks)
        return pd.DataFrame(values, columns=getattr(self, "feature_names_in_", None), copy=False)

    def fit(self, X: Table, y: Column | None = None) -> Self:
        """Fit afresh."""
        self.__dict__.pop("fit_", None)
        model = gaussian_mixture.GaussianMixture(self.components, self.covariance)
        self.fit_ = fit = model.fit(self._table(X, reset=True), progress=False)
        self.n_clusters_ = len(fit.classes)
        self.weights_, self.means_ = fit.counts / fit.counts.sum(), fit.means.to_numpy()
        return self

    def fit_predict(self, X: Table, y: Column | None = None) -> Array:
        """Fit, and give each row's cluster."""
        return self.fit(X).predict(X)

    def predict(self, X: Table) -> Array:
        """The most probable cluster, shape (n_samples,)."""
        table = self._table(X)
        return self.fit_.predict(table)

    def predict_proba(self, X: Table) -> Array:
        """p(k | x), shape (n_samples, n_clusters)."""
        table = self._table(X)
        return np.array(self.fit_.predict_proba(table))

    def score_samples(self, X: Table) -> Array:
        """The log of the Student-t predictive density, shape (n_samples,)."""
        table = self._table(X)
        return self.fit_.log_density(table)

    def score(self, X: Table, y: Column | None = None) -> float:
        """The mean of `score_samples`."""
        return float(self.score_samples(X).mean())

    def sample(self, n_samples: int = 1, seed: int | None = 0) -> tuple[Array, Array]:
        """New rows, and their clusters."""
        check_is_fitted(self)
        rows, clusters = self.fit_.simulate(n_samples, seed)
        return np.array(rows), clusters
