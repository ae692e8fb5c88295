"""The Gaussian classifier as a scikit-learn estimator."""

from typing import Self

import numpy as np
import pandas as pd
from sklearn.base import (
    BaseEstimator,
    ClassifierMixin,
    ClassNamePrefixFeaturesOutMixin,
    TransformerMixin,
)
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data

from conjugacy.core.arrays import Array
from conjugacy.core.counts import at_least_one
from conjugacy.core.labels import encode
from conjugacy.core.partitions import gathered
from conjugacy.core.types import Column, Numbers, Table
from conjugacy.core.wording import counted, listed, one_of
from conjugacy.inference.decisions.actions import read_loss
from conjugacy.models import GaussianClasses, NormalInverseWishart
from conjugacy.models.base import warn_of_dropped
from conjugacy.models.gaussian_classes.model import Covariance
from conjugacy.models.gaussian_classes.prediction.predictions import (
    PREDICTIVES,
    GaussianClassesFit,
    Predictive,
)
from conjugacy.sklearn.actions import predictions


class BayesianDiscriminant(
    ClassNamePrefixFeaturesOutMixin,  # type: ignore[misc]
    ClassifierMixin,  # type: ignore[misc]
    TransformerMixin,  # type: ignore[misc]
    BaseEstimator,  # type: ignore[misc]
):
    """Bayesian QDA, LDA or naive Bayes: p(k | x) ∝ p(k) × a Student-t predictive of class k.

    X has shape (n_samples, n_features). NaN cells are marginalised in prediction; in training
    their rows are left out, with a warning.

    Parameters
    ----------
    covariance : "full", "shared" or "diagonal"
    predictive : "bayes", or a plug-in Gaussian: "map", "mle" (as scikit-learn) or "unbiased"
    loss : matrix of shape (n_classes, n_actions), optional
        Rows are the truth. `predict` then returns the action of least expected loss. A frame is
        matched by label, and names its actions.
    priors : class shares, as a sequence or a dict, optional
    parameter_prior : NormalInverseWishart, optional. The default is tuned by evidence.
    n_components : how many discriminant coordinates `transform` keeps, optional

    Attributes
    ----------
    fit_ : the conjugacy fit, for `estimate`, `sample`, `report` and `save`
    coef_, intercept_ : the linear rule, as LDA's. Only a shared covariance has one. It is exact for
        a plug-in `predictive`; for "bayes" it is the rule at the posterior mean of the precision.
    xbar_, scalings_ : `transform` is (X − xbar_) @ scalings_, cut to `n_components`
    explained_variance_ratio_ : each kept coordinate's share of the variance between classes
    classes_, means_, priors_, n_features_in_, feature_names_in_

    >>> X, y = [[0.0, 1.0], [0.2, 1.1], [3.0, 0.0], [3.1, 0.3]], [0, 0, 1, 1]
    >>> BayesianDiscriminant().fit(X, y).predict([[2.9, 0.1]])
    array([1])
    """

    def __init__(
        self,
        covariance: Covariance = "full",
        predictive: Predictive = "bayes",
        loss: Table | None = None,
        *,
        priors: Numbers | None = None,
        parameter_prior: NormalInverseWishart | None = None,
        n_components: int | None = None,
    ) -> None:
        self.covariance = covariance
        self.predictive = predictive
        self.loss = loss
        self.priors = priors
        self.parameter_prior = parameter_prior
        self.n_components = n_components

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "fit_")

    def fit(self, X: Table, y: Column, sample_weight: Column | None = None) -> Self:
        """Fit afresh. A `sample_weight` of 2 counts a row twice."""
        self.__dict__.pop("fit_", None)
        fit, classes = self._learn(X, y, sample_weight, None)
        # Refuse now what predict would refuse later.
        fit.densities(self.predictive)
        self._components(fit)
        if self.loss is not None:
            read_loss(self.loss, fit.classes)
        self._declared = False
        return self._keep(fit, classes)

    def partial_fit(
        self,
        X: Table,
        y: Column,
        classes: Column | None = None,
        sample_weight: Column | None = None,
    ) -> Self:
        """Add a batch: the result equals one fit of all batches. `classes` fixes the labels."""
        if hasattr(self, "fit_") and self._declared:
            given = self.classes_ if classes is None else np.unique(np.asarray(classes))
            if not np.array_equal(given, self.classes_):
                raise ValueError(f"classes differs from the first call's: {listed(self.classes_)}.")
            classes = self.classes_
        fit, known = self._learn(X, y, sample_weight, classes)
        self._declared = classes is not None
        return self._keep(fit, known)

    def _learn(
        self, X: Table, y: Column, weights: Column | None, declared: Column | None
    ) -> tuple[GaussianClassesFit, Array]:
        one_of("predictive", self.predictive, PREDICTIVES)
        model = GaussianClasses(self.covariance, self.parameter_prior)
        first = not hasattr(self, "fit_")
        X, y, weights = gathered(X, y, weights)
        rows, labels, sizes = self._training_rows(X, y, weights, first)
        new = model.statistics(rows, labels, sizes)
        total = new if first else self.fit_.statistics + new
        classes = total.classes.to_numpy().astype(labels.dtype if labels.dtype.kind != "U" else str)
        if declared is not None:
            if unknown := set(classes.tolist()) - set(np.asarray(declared).tolist()):
                raise ValueError(f"y holds {listed(unknown)}, which classes does not list.")
            classes = np.unique(np.asarray(declared))
            total = total.over(encode(classes, "classes")[1])
        fit = model.from_statistics(total)
        warn_of_dropped(new)
        return fit, classes

    def _training_rows(
        self, X: Table, y: Column, weights: Column | None, first: bool
    ) -> tuple[Table, Array, Array | None]:
        """X, y and the weights as scikit-learn checks them, without the rows of weight 0."""
        rows, labels = validate_data(self, X, y, reset=first, ensure_all_finite=False)
        if labels.dtype.kind not in "biuU":
            check_classification_targets(labels)
        sizes = None
        if weights is not None:
            sizes = _check_sample_weight(weights, rows, ensure_non_negative=True)
            if not sizes.all():
                rows, labels, sizes = rows[sizes > 0], labels[sizes > 0], sizes[sizes > 0]
        if hasattr(self, "feature_names_in_"):
            rows = pd.DataFrame(rows, columns=self.feature_names_in_, copy=False)
        return rows, labels, sizes

    def _keep(self, fit: GaussianClassesFit, classes: Array) -> Self:
        self.priors_ = np.exp(fit.log_shares(self.predictive, self.priors))
        plug_in = self.predictive in ("mle", "unbiased")
        self.means_ = fit.posterior.means_of(
            fit.statistics.means if plug_in else fit.posterior.parameters.mean
        )
        self.fit_: GaussianClassesFit = fit
        self.classes_ = classes
        return self

    def _components(self, fit: GaussianClassesFit) -> int:
        most = min(len(fit.classes) - 1, len(fit.features))
        if self.n_components is not None and at_least_one(self.n_components, "n_components") > most:
            raise ValueError(
                f"With {counted(len(fit.classes), 'class', 'classes')} and {len(fit.features)} "
                f"feature(s), n_components can be at most {most}."
            )
        return self.n_components or most

    @property
    def _n_features_out(self) -> int:
        return self._components(self.fit_)

    @property
    def xbar_(self) -> Array:
        check_is_fitted(self)
        return self.fit_.discriminants()[0]

    @property
    def scalings_(self) -> Array:
        check_is_fitted(self)
        return self.fit_.discriminants()[1]

    @property
    def explained_variance_ratio_(self) -> Array:
        centre, posterior = self.xbar_, self.fit_.posterior
        offsets = (posterior.means_of(posterior.parameters.mean) - centre) @ self.scalings_
        between = posterior.shares.alpha @ offsets**2
        return np.asarray(between / (between.sum() or 1))[: self._n_features_out]

    @property
    def coef_(self) -> Array:
        return self._linear_rule()[0]

    @property
    def intercept_(self) -> Array:
        return self._linear_rule()[1]

    def _linear_rule(self) -> tuple[Array, Array]:
        check_is_fitted(self)
        if self.fit_.model.covariance != "shared":
            raise AttributeError(
                "coef_ and intercept_ need covariance='shared'. Other boundaries are curved."
            )
        slopes, constants = self.fit_.linear_rule(self.predictive, self.priors)
        if len(self.classes_) == 2:
            return np.diff(slopes, axis=0), np.diff(constants)
        return slopes, constants

    def _rows(self, X: Table) -> Array:
        check_is_fitted(self)
        return np.asarray(validate_data(self, X, reset=False, ensure_all_finite=False))

    def predict_proba(self, X: Table) -> Array:
        """p(k | x), shape (n_samples, n_classes)."""
        rows = self._rows(X)
        return _own_array(self.fit_.predict_proba(rows, self.predictive, self.priors))

    def predict_log_proba(self, X: Table) -> Array:
        """log p(k | x), shape (n_samples, n_classes)."""
        rows = self._rows(X)
        return _own_array(self.fit_.predict_log_proba(rows, self.predictive, self.priors))

    def decision_function(self, X: Table) -> Array:
        """The log odds of the second of two classes, or else log p(k | x). Ignores `loss`."""
        logs = self.predict_log_proba(X)
        return logs[:, 1] - logs[:, 0] if len(self.classes_) == 2 else logs

    def predict(self, X: Table) -> Array:
        """The most probable class or, given a `loss`, the action of least expected loss."""
        return predictions(self.predict_proba(X), self.loss, self.fit_.classes, self.classes_)

    def score_samples(self, X: Table) -> Array:
        """The log density of each row under all classes together, shape (n_samples,)."""
        rows = self._rows(X)
        return self.fit_.log_density(rows, self.predictive)

    def transform(self, X: Table) -> Array:
        """Fisher's discriminant coordinates, shape (n_samples, n_components)."""
        rows = self._rows(X)
        return _own_array(self.fit_.transform(rows))[:, : self._n_features_out]


def _own_array(table: pd.DataFrame) -> Array:
    """pandas locks its views, but nobody else holds this table."""
    values: Array = table.to_numpy()
    values.flags.writeable = True
    return values
