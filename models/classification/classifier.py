"""The contracts of a fit that gives each row a probability of each class, or cluster."""

from abc import abstractmethod
from collections.abc import Callable

import numpy as np
import pandas as pd

from conjugacy.core.arrays import Array
from conjugacy.core.display import Panel
from conjugacy.core.labels import position
from conjugacy.core.rows import read_rows
from conjugacy.core.types import Column, Label, Table
from conjugacy.core.wording import counted, quoted
from conjugacy.models.base import Fitted
from conjugacy.models.classification.explanation import Explanation, shapley_values
from conjugacy.models.classification.held_out import HeldOut

UNUSUAL_TAIL = 1e-6
"""A row is unusual if every class puts less than this probability further out."""


class Labeller(Fitted):
    """X has shape (N, d), and is matched by column name where both sides have names."""

    @property
    def label_name(self) -> str:
        """The heading of a column of its labels."""
        return "predicted"

    @property
    @abstractmethod
    def classes(self) -> pd.Index:
        """The sorted labels."""

    @property
    @abstractmethod
    def features(self) -> pd.Index:
        """The names of the columns, or their positions."""

    @property
    @abstractmethod
    def counts(self) -> Array:
        """The training rows of each class, shape (class,)."""

    @property
    @abstractmethod
    def missing(self) -> Array:
        """The empty training cells of each column, shape (feature,)."""

    @property
    def text_features(self) -> pd.Index:
        """The columns that need not hold numbers."""
        return self.features[:0]

    def notes(self) -> list[str]:
        """What a reader should know of how the columns were used."""
        return []

    def technical_tables(self) -> list[Panel]:
        """For the statistician, on how the fit was chosen."""
        return []

    @abstractmethod
    def predict_proba(self, X: Table) -> pd.DataFrame:
        """p(k | x), with one column per class and the index of X."""

    @abstractmethod
    def predict_log_proba(self, X: Table) -> pd.DataFrame:
        """log p(k | x)."""

    @abstractmethod
    def unusual(self, X: Table) -> pd.DataFrame:
        """Which rows are `unusual`, being unlike every class, and the `column` most to blame."""

    def _knowing(self, row: Table) -> tuple[pd.DataFrame, Callable[[Array], Array]]:
        """The row, and its log probabilities (S, K) for masks (S, d) of the known columns."""
        values = read_rows(row, self.features).values

        def logs(known: Array) -> Array:
            return np.asarray(self.predict_log_proba(np.where(known, values, np.nan)))

        return pd.DataFrame(values), logs

    def explain(self, row: Table, against: Label | None = None) -> Explanation:
        """Why one row got its class rather than the runner-up, or the class `against`.

        A column's contribution is what learning it adds to the log odds, averaged over the orders
        in which the columns could be learned: its Shapley value.

        >>> import conjugacy as cj
        >>> X, y = cj.datasets.penguins()
        >>> why = cj.GaussianClasses().fit(X, y).explain(X.iloc[0])
        >>> why.chosen, why.against, why.contributions.index[0]
        ('Adelie', 'Chinstrap', 'bill_length_mm')
        """
        table, logs_knowing = self._knowing(row)
        if len(table) != 1:
            raise ValueError(
                f"explain takes one row, but got {counted(len(table), 'row')}. Pass X.iloc[[i]]."
            )
        if len(self.classes) < 2:
            raise ValueError("The fit has one class, so there is no choice to explain.")
        width, labels = len(self.features), self.classes.tolist()
        without, within = logs_knowing(np.repeat([[False], [True]], width, axis=1))
        first, second = np.argsort(-within, kind="stable")[:2]
        if against is not None and (second := position(against, self.classes, "class")) == first:
            raise ValueError(f"The row's class is {quoted(against)}. Name another as against.")

        def log_odds(known: Array) -> Array:
            logs = logs_knowing(known)
            return np.asarray(logs[:, first] - logs[:, second])

        shares = pd.Series(shapley_values(log_odds, width), self.features, name="log_odds")
        return Explanation(
            labels[first],
            labels[second],
            float(np.exp(within[first])),
            float(without[first] - without[second]),
            shares.sort_values(key=np.abs, ascending=False, kind="stable"),
            table.astype(object).iloc[0].set_axis(self.features),
        )


class Classifier(Labeller):
    """Every fitted row had a label, so its predictions can be scored."""

    def better_model(self) -> str:
        """What to try if the held-out probabilities are poor, as a sentence."""
        return "More rows, or other columns, may help."

    @abstractmethod
    def held_out(self, X: Table, y: Column) -> HeldOut:
        """The fitted rows, each predicted by a fit that has not seen it."""

    def importance(self, X: Table, y: Column) -> pd.DataFrame:
        """Which columns matter: the rise in held-out log loss without each, the largest first.

        X and y are the fitted data. Columns that stand in for each other all get little.

        >>> import conjugacy as cj
        >>> X, y = cj.datasets.penguins()
        >>> cj.GaussianClasses().fit(X, y).importance(X, y).index[0]
        'bill_length_mm'
        """
        return self.held_out(X, y).importance


def flags(culprits: Array, features: pd.Index, index: pd.Index) -> pd.DataFrame:
    """The result of `unusual`, from the position of each row's odd column, or −1."""
    names = np.append(features.to_numpy(dtype=object), [None])[culprits]
    table = pd.DataFrame({"unusual": culprits >= 0, "column": pd.Series(names, dtype=object)})
    return table.set_axis(index)
