"""A fitted table classifier, and what it says about rows."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import bdtrc

from conjugacy.core.arrays import Array, read_only
from conjugacy.core.errors import warn
from conjugacy.core.partitions import gathered
from conjugacy.core.rows import read_frame
from conjugacy.core.types import Column, Table
from conjugacy.models.base import ExactFit
from conjugacy.models.classification.classifier import UNUSUAL_TAIL, flags
from conjugacy.models.classification.held_out import HeldOut
from conjugacy.models.dirichlet_multinomial import DirichletMultinomial
from conjugacy.models.gaussian_classes.prediction.tails import odd_columns
from conjugacy.models.gaussian_classes.statistics import read_classes
from conjugacy.models.table_classifier.columns import LevelColumn, is_used, read_cells
from conjugacy.models.table_classifier.combination import Combination
from conjugacy.models.table_classifier.folds import cross_validated
from conjugacy.models.table_classifier.presentation import TablePresentation, mostly_new
from conjugacy.models.table_classifier.views import Views, distinct
from conjugacy.models.twin import require_same_rows

# A lone row with a new level is only `unusual`. Several must be more than chance would bring.
_LEAST_NEW, _BY_CHANCE = 3, 1e-3


def labelled_rows(
    X: Table, y: Column, features: pd.Index | None = None
) -> tuple[pd.DataFrame, Array, pd.Index, int]:
    """The rows that have a label, their class codes, the classes, and how many rows had none."""
    X, y = gathered(X, y)
    frame = read_frame(X, features)
    codes, classes = read_classes(y, len(frame))
    kept = codes >= 0
    return frame.iloc[kept], codes[kept].astype(np.intp), classes, int((~kept).sum())


class TableFit(TablePresentation):
    """A weighted combination of conjugate classifiers. It is not one posterior.

    Methods take X of shape (N, d), matched by column name where both sides have names. A gap
    counts as evidence where training had such gaps, and is marginalised elsewhere. A new level
    counts as a rare one where training had those, and as unknown elsewhere.
    """

    def __init__(
        self,
        combination: Combination,
        classes: pd.Index,
        counts: Array,
        missing: Array,
        dropped: int,
        suspicions: tuple[str, ...],
    ) -> None:
        self.combination, self._layout = combination, combination.layout
        self.suspicions = suspicions
        self._classes, self._dropped = classes, dropped
        self._counts, self._missing = read_only(counts), read_only(missing)

    @property
    def classes(self) -> pd.Index:
        return self._classes

    @property
    def features(self) -> pd.Index:
        return self._layout.features

    @property
    def counts(self) -> Array:
        return self._counts

    @property
    def missing(self) -> Array:
        return self._missing

    @property
    def dropped(self) -> int:
        return self._dropped

    @property
    def text_features(self) -> pd.Index:
        return self.features[[column.is_text for column in self._layout.columns]]

    @property
    def unused(self) -> pd.Index:
        """The columns that are constant, or whose levels are all too rare to learn from."""
        return self.features[[not is_used(column) for column in self._layout.columns]]

    @cached_property
    def parts(self) -> dict[str, ExactFit]:
        """The conjugate fits that are weighed, by name. Each can be sampled and checked."""
        parts = self.combination.parts
        found: dict[str, ExactFit] = {part.name: part.fit for part in parts.gaussian}
        for (name, levels), part in zip(self._counted.items(), parts.counted, strict=True):
            model = DirichletMultinomial(dict(zip(levels, part.alpha, strict=True)))
            found[name] = model.fit(counts=pd.DataFrame(part.counts.T, self.classes, levels))
        return found

    @property
    def _counted(self) -> dict[str, pd.Index]:
        """The name and the levels of each count part."""
        layout = self._layout
        names = [f"levels of {self.features[j]}" for j in layout.factors]
        names += [f"bins of {self.features[j]}" for j in layout.numbers]
        bins = [f"bin {i + 1}" for i in range(layout.bins)]
        levels = [*layout.factors.values(), *[bins] * len(layout.numbers)]
        return dict(zip(distinct(names), map(distinct, levels), strict=True))

    @property
    def weights(self) -> pd.Series:
        """The weight of each part. Each column of the diagonal part has one of its own too."""
        names = []
        for part in self.combination.parts.gaussian:
            names += [part.name, *(f"score of {c}" for c in part.fit.features if part.by_column)]
        names += self._counted
        return pd.Series(self.combination.weights, names, name="weight", copy=True)

    def _cells(self, X: Table) -> tuple[pd.DataFrame, Array]:
        frame = read_frame(X, self.features)
        return frame, read_cells(self._layout.columns, frame)

    @cached_property
    def _unnamed_shares(self) -> Array:
        """For each column, the share of its training cells that were of no named level."""
        layout, given = self._layout, self.counts.sum() - self.missing
        named = given.copy()
        for j, part in zip(layout.factors, self.combination.parts.counted, strict=False):
            if isinstance(column := layout.columns[j], LevelColumn):
                named[j] = part.counts[: len(column.levels)].sum()
        return np.asarray((given - named + 1) / (given + 2))

    def _warn_of_new_columns(self, frame: pd.DataFrame, cells: Array) -> None:
        for j, column in enumerate(self._layout.columns):
            if not is_used(column) or (unknown := ~column.is_known(cells[:, j])).sum() < _LEAST_NEW:
                continue
            given, usual = frame.iloc[:, j].notna().to_numpy(), self._unnamed_shares[j]
            new, rows = int((unknown & given).sum()), int(given.sum())
            is_most = new >= max(_LEAST_NEW, rows * (1 + usual) / 2)
            if is_most and bdtrc(new - 1, rows, usual) < _BY_CHANCE:
                warn(mostly_new(self.features[j]))

    def predict_log_proba(self, X: Table) -> pd.DataFrame:
        frame, cells = self._cells(X)
        self._warn_of_new_columns(frame, cells)
        logs = self.combination.log_probabilities(cells, np.ones(cells.shape[1], dtype=bool))
        return pd.DataFrame(logs, frame.index, self.classes, copy=False)

    def predict_proba(self, X: Table) -> pd.DataFrame:
        """p(k | x), with one column for each of the sorted classes, and the index of X.

        >>> import conjugacy as cj
        >>> fit = cj.TableClassifier().fit(*cj.datasets.penguins())
        >>> fit.predict_proba([[48.0, None, 220.0, 5400.0]]).round(1)
           Adelie  Chinstrap  Gentoo
        0     0.0        0.0     1.0
        """
        return np.exp(self.predict_log_proba(X))

    def predict(self, X: Table) -> Array:
        """The most probable class of each row, shape (N,). For unequal costs, use `decide`."""
        best = self.predict_log_proba(X).to_numpy().argmax(axis=1)
        return np.asarray(self.classes.to_numpy()[best])

    def held_out(self, X: Table, y: Column) -> HeldOut:
        """Cross-validated predictions of the fitted rows, with their `score`.

        The weights were chosen on the parts' leave-one-out predictions, which would flatter them.
        So everything is fitted again without each fold: 10 folds up to 1,000 rows, and then 5.
        Beyond 50,000 rows, one fold is enough.

        >>> import conjugacy as cj
        >>> X, y = cj.datasets.penguins()
        >>> cj.TableClassifier().fit(X, y).held_out(X, y).score.accuracy > 0.97
        True
        """
        frame, codes, classes, _ = labelled_rows(X, y, self.features)
        require_same_rows(
            list(classes) == list(self.classes) and np.array_equal(np.bincount(codes), self.counts)
        )
        if len(codes) < 2:
            raise ValueError("There is one row, so none can be held out. Fit more rows.")
        return cross_validated(self._layout, frame, codes, self.classes)

    def unusual(self, X: Table) -> pd.DataFrame:
        """Which rows are `unusual`, and the `column` that stands out. Distrust their probabilities.

        A row is unusual for a number far beyond the training range, for a level that is surely
        new, or for a mix of numbers to which every class gives under one chance in a million.

        >>> import conjugacy as cj
        >>> fit = cj.TableClassifier().fit(*cj.datasets.penguins())
        >>> fit.unusual([[39, 18, 185, 3700], [39, 18, 185, 37000]])["column"].tolist()
        [None, 'body_mass_g']
        """
        (frame, cells), layout = self._cells(X), self._layout
        culprits, views = np.full(len(cells), -1), Views(layout, cells, ~np.isnan(cells))
        for part in self.combination.parts.gaussian:
            if (part.view, part.fit.model.covariance) == ("scores", "full"):
                odd = odd_columns(part.densities, part.seen(views), UNUSUAL_TAIL)
                culprits = np.array([*layout.numbers, -1])[odd]
        for j, column in enumerate(layout.columns):
            culprits[column.is_odd(cells[:, j])] = j
        return flags(culprits, self.features, frame.index)

    def _knowing(self, row: Table) -> tuple[pd.DataFrame, Callable[[Array], Array]]:
        frame, cells = self._cells(row)
        return frame, lambda known: self.combination.log_probabilities(
            np.broadcast_to(cells, known.shape), known
        )
