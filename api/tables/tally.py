"""A file's classes, and what they add up to: their counts, the unusual rows, and a score."""

import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa

from conjugacy.core.arrays import Array
from conjugacy.core.errors import DataWarning
from conjugacy.core.labels import positions
from conjugacy.core.types import FilePath
from conjugacy.core.wording import counted, listed, quoted
from conjugacy.inference.decisions.actions import least_loss
from conjugacy.models.classification.classifier import Labeller
from conjugacy.models.classification.explanation import Explanation
from conjugacy.models.classification.score import Score
from conjugacy.tables.batches import Batch, ReadOptions, Table
from conjugacy.tables.formats import reading
from conjugacy.tables.predictions import FeatureReader, NewRows, read_labels, write_predictions
from conjugacy.tables.writing import as_arrow

_EXAMPLES = 3
_MOST_PROBABILITIES = 4_000_000


@dataclass(frozen=True)
class Classified:
    """For each row, the position of the class, or of the one of the `actions`, that is `chosen`."""

    rows: NewRows
    classes: pa.Array
    actions: pa.Array | None
    log_probabilities: Array
    chosen: Array
    unusual: pd.DataFrame

    def added(self) -> list[pa.Array]:
        arrays = [self.classes.take(self.log_probabilities.argmax(axis=1))]
        arrays += [] if self.actions is None else [self.actions.take(self.chosen)]
        return [
            *arrays,
            *map(pa.array, [*np.exp(self.log_probabilities).T, self.unusual["unusual"]]),
        ]


def added_names(fit: Labeller, loss: pd.DataFrame | None) -> tuple[list[str], list[str]]:
    """The label, `action` if there is a loss, and each `p_<class>`; then `unusual`."""
    choices = [fit.label_name] if loss is None else [fit.label_name, "action"]
    return [*choices, *(f"p_{name}" for name in fit.classes)], ["unusual"]


def classified(
    fit: Labeller,
    table: Table,
    batches: Iterable[Batch],
    options: ReadOptions,
    loss: pd.DataFrame | None,
) -> Iterator[Classified]:
    """The options are the classes or, with a `loss`, its actions."""
    text = dict.fromkeys(fit.text_features)
    reader = FeatureReader(table, options, fit.features, text, fit.columns)
    classes, actions = as_arrow(fit.classes), None if loss is None else as_arrow(loss.columns)
    for rows in reader.read(batches, max(1, _MOST_PROBABILITIES // len(classes))):
        try:
            logs, unusual = fit.predict_log_proba(rows.X).to_numpy(), fit.unusual(rows.X)
        except ValueError as error:
            raise table.error(None, None, str(error)) from None
        if loss is None:
            chosen = logs.argmax(axis=1)
        else:
            chosen = least_loss(np.exp(logs), loss.to_numpy())[0]
        yield Classified(rows, classes, actions, logs, chosen, unusual)


def write_labelled(
    fit: Labeller, file: FilePath, options: ReadOptions, rows: Array, out: FilePath
) -> None:
    """The `rows` of a file that were just fitted, with their labels. Its warnings were given."""
    quietly = warnings.catch_warnings(action="ignore", category=DataWarning)
    with quietly, reading(file, list(map(str, fit.features)), options) as (table, batches):
        fitted = (batch.where(np.isin(batch.rows, rows, kind="table")) for batch in batches)
        parts = classified(fit, table, fitted, options, None)
        write_predictions(table, parts, out, *added_names(fit, None))


@dataclass
class Tally:
    """Rows are scored against the column at position `label`, and row `explained` is explained."""

    fit: Labeller
    table: Table
    options: ReadOptions
    loss: pd.DataFrame | None
    label: int | None
    explained: int | None

    incomplete: int = 0
    unusual: int = 0
    score: Score | None = None
    total_cost: float = 0.0
    explanation: Explanation | None = None
    _examples: list[str] = field(default_factory=list)
    _strangers: int = 0
    _strange_labels: dict[object, None] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.counts = pd.Series(0, self.fit.classes if self.loss is None else self.loss.columns)

    def through(self, parts: Iterable[Classified]) -> Iterator[Classified]:
        """The same parts, each counted as it passes."""
        for part in parts:
            self.counts += np.bincount(part.chosen, minlength=len(self.counts))
            self.incomplete += int(part.rows.X.isna().any(axis=1).sum())
            odd = part.unusual.loc[part.unusual["unusual"], "column"]
            self.unusual += len(odd)
            first = odd.head(_EXAMPLES - len(self._examples)).items()
            self._examples += [f"row {row} in {quoted(column)}" for row, column in first]
            if self.label is not None:
                self._score(part, self.label)
            if self.explained in part.rows.X.index:
                self.explanation = self.fit.explain(part.rows.X.loc[[self.explained]])
            yield part
        if self.explained is not None and self.explanation is None:
            problem = f"row {self.explained} holds no data. Count rows as a spreadsheet does."
            raise self.table.error(None, None, problem)
        self._caution()

    def _score(self, part: Classified, label: int) -> None:
        classes = self.fit.classes
        truth = read_labels(self.table, part.rows.batch, label, self.options, classes)
        indices = positions(truth.categories, classes)
        codes = np.append(indices, -1)[truth.codes]
        self._strangers += int(((codes < 0) & (truth.codes >= 0)).sum())
        if len(self._strange_labels) < 10:
            self._strange_labels |= dict.fromkeys(truth.categories[indices < 0][:10])
        if (known := codes >= 0).any():
            new = Score.of(classes, self.fit.counts, codes[known], part.log_probabilities[known])
            self.score = new if self.score is None else self.score + new
            if self.loss is not None:
                self.total_cost += float(self.loss.to_numpy()[codes, part.chosen][known].sum())

    def _caution(self) -> None:
        if self.incomplete:
            rows = counted(self.incomplete, "row")
            self.table.caution(f"{rows} with missing cells classified from the other cells.")
        if self.unusual:
            more = ", ..." if self.unusual > len(self._examples) else ""
            self.table.caution(
                f"{counted(self.unusual, 'row is', 'rows are')} unlike any class, and marked as "
                f"unusual: {', '.join(self._examples)}{more}. Check such rows, and do not trust "
                "their probabilities."
            )
        if self._strangers:
            self.table.caution(
                f"the score leaves out {counted(self._strangers, 'row')} of a class that the fit "
                f"does not know: {listed(self._strange_labels)}.",
                column=self.label,
            )
