"""From a labelled table, as it is, to a fit."""

from dataclasses import dataclass

import numpy as np

from conjugacy.core.inputs import warn_if_reordered
from conjugacy.core.labels import as_pandas, warn_of_lookalikes
from conjugacy.core.partitions import gathered
from conjugacy.core.types import Column, Table
from conjugacy.models.base import fitted
from conjugacy.models.gaussian_classes.statistics import refuse_oversize
from conjugacy.models.table_classifier.combination import combine
from conjugacy.models.table_classifier.predictions import TableFit, labelled_rows
from conjugacy.models.table_classifier.presentation import suspicions_of


@dataclass(frozen=True)
class TableClassifier:
    """Class probabilities from numbers, text, booleans, dates and gaps, with nothing to tune.

    It fits `GaussianClasses` to several views of the table, and a Dirichlet-multinomial model to
    each column, and then log p(k | x) = offset_k + Σ weight × part's log p(x | k), softened. The
    weights minimise the log loss of the parts' exact leave-one-out predictions. So it is a
    weighted combination, and not one posterior: it has no `update`, and only its `parts` sample.

    >>> import conjugacy as cj
    >>> X, y = cj.datasets.penguins()
    >>> X = X.assign(size=["large" if mass > 4000 else "small" for mass in X["body_mass_g"]])
    >>> cj.TableClassifier().fit(X, y).predict(X.head(2)).tolist()
    ['Adelie', 'Adelie']
    """

    def fit(self, X: Table, y: Column) -> TableFit:
        """Learn from X of shape (N, d) and labels y of shape (N,).

        Only rows with no label are left out. Numbers that are codes, such as postcodes, should be
        given as a categorical column. A Dask collection is gathered into memory.
        """
        table, labels = map(as_pandas, gathered(X, y))
        warn_if_reordered(X=table, y=labels)
        frame, codes, classes, dropped = labelled_rows(table, labels)
        if not len(frame):
            raise ValueError("There are no rows to fit. Give at least one labelled row.")
        refuse_oversize(len(classes), 1, 1)
        warn_of_lookalikes(classes, classes, "labels")
        fit = TableFit(
            combine(frame, codes, classes),
            classes,
            np.bincount(codes, minlength=len(classes)).astype(float),
            frame.isna().sum().to_numpy(dtype=float),
            dropped,
            suspicions_of(frame),
        )
        return fitted(fit, outcome=y)
