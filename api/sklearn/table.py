"""The table classifier as a scikit-learn estimator."""

from typing import Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from conjugacy.core.arrays import Array
from conjugacy.core.labels import as_pandas
from conjugacy.core.partitions import gathered
from conjugacy.core.types import Column, Table
from conjugacy.inference.decisions.actions import read_loss
from conjugacy.models import table_classifier
from conjugacy.sklearn.actions import predictions


class TableClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """`conjugacy.TableClassifier`: a weighted combination of conjugate classifiers.

    X has shape (n_samples, n_features), and may hold numbers, text, booleans, dates and gaps. It
    needs no imputer, encoder or scaler in front.

    Parameters
    ----------
    loss : matrix of shape (n_classes, n_actions), optional
        Rows are the truth. `predict` then returns the action of least expected loss.

    Attributes
    ----------
    fit_ : the conjugacy fit, for `explain`, `importance`, `report` and `save`
    classes_, n_features_in_, feature_names_in_

    >>> import pandas as pd
    >>> X = pd.DataFrame({"sky": ["clear", "grey"] * 10, "wind": [3, 9, None, 8, 2] * 4})
    >>> TableClassifier().fit(X, ["dry", "wet"] * 10).predict(X.head(2)).tolist()
    ['dry', 'wet']
    """

    def __init__(self, loss: Table | None = None) -> None:
        self.loss = loss

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "fit_")

    def _table(self, X: Table, reset: bool) -> pd.DataFrame:
        """A frame goes around `check_array`, which would make one type of all its columns."""
        table = as_pandas(X)
        if not isinstance(table, pd.DataFrame):
            cells = np.array(table, dtype=object) if isinstance(table, list | tuple) else table
            table = check_array(cells, dtype=None, ensure_all_finite=False, estimator=self)
        validate_data(self, table, reset=reset, skip_check_array=True)
        names = getattr(self, "feature_names_in_", pd.RangeIndex(table.shape[1]))
        return pd.DataFrame(table, copy=False).set_axis(names, axis=1)

    def fit(self, X: Table, y: Column) -> Self:
        """Fit afresh."""
        self.__dict__.pop("fit_", None)
        X, y = gathered(X, y)
        labels = validate_data(self, y=y)
        check_classification_targets(labels)
        fit = table_classifier.TableClassifier().fit(self._table(X, reset=True), labels)
        if self.loss is not None:
            read_loss(self.loss, fit.classes)
        self.classes_, self.fit_ = np.unique(labels), fit
        return self

    def predict_log_proba(self, X: Table) -> Array:
        """log p(k | x), shape (n_samples, n_classes)."""
        check_is_fitted(self)
        return np.array(self.fit_.predict_log_proba(self._table(X, reset=False)))

    def predict_proba(self, X: Table) -> Array:
        """p(k | x), shape (n_samples, n_classes)."""
        return np.asarray(np.exp(self.predict_log_proba(X)))

    def predict(self, X: Table) -> Array:
        """The most probable class or, given a `loss`, the action of least expected loss."""
        return predictions(self.predict_proba(X), self.loss, self.fit_.classes, self.classes_)
