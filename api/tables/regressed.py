"""A regression's predictions for a file, with a count of the rows in doubt, and a score."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.special import bdtr

from conjugacy.core.arrays import Array
from conjugacy.core.labels import positions
from conjugacy.core.wording import counted, plain, quoted
from conjugacy.models.linear_regression.closed_form import LinearRegressionFit
from conjugacy.tables.batches import Batch, ReadOptions, Table
from conjugacy.tables.predictions import FeatureReader, NewRows

ADDED = ["predicted", "lower", "upper"]
_EXAMPLES = 3


@dataclass(frozen=True)
class Regressed:
    """`figures` has shape (3, N), in the order of `ADDED`, with NaN for a row that gets blanks."""

    rows: NewRows
    figures: Array

    def added(self) -> list[pa.Array]:
        return [pa.array(values, from_pandas=True) for values in self.figures]


@dataclass
class Marked:
    """How many rows have a cell of some kind, and the first few such cells."""

    count: int = 0
    examples: list[str] = field(default_factory=list)

    def add(self, X: pd.DataFrame, cells: Array) -> None:
        """`cells` is a mask with the shape of X."""
        rows = np.flatnonzero(cells.any(axis=1))
        self.count += len(rows)
        for i in rows[: _EXAMPLES - len(self.examples)]:
            value = X.iloc[i, j := int(cells[i].argmax())]
            shown = plain(value, 6) if isinstance(value, float) else quoted(value)
            held = "" if pd.isna(value) else f" has {shown}"
            self.examples.append(f"row {X.index[i]}{held} in {quoted(X.columns[j])}")

    def __str__(self) -> str:
        return ", ".join(self.examples) + " and others" * (self.count > len(self.examples))


@dataclass(frozen=True)
class IntervalScore:
    """Of so many `rows` with a true value, the intervals `held` some."""

    rows: int = 0
    held: int = 0
    squares: float = 0.0

    def __bool__(self) -> bool:
        return self.rows > 0

    def with_rows(self, truth: Array, figures: Array) -> "IntervalScore":
        known = ~np.isnan(truth) & ~np.isnan(figures[0])
        truth, (predicted, lower, upper) = truth[known], figures[:, known]
        held = int(((lower <= truth) & (truth <= upper)).sum())
        with np.errstate(over="ignore"):
            squares = float(((truth - predicted) ** 2).sum())
        return IntervalScore(self.rows + len(truth), self.held + held, self.squares + squares)

    @property
    def rmse(self) -> float:
        return float(np.sqrt(self.squares / self.rows))

    @property
    def coverage(self) -> float:
        return self.held / self.rows

    def falls_short_of(self, prob: float) -> bool:
        """By over five points, and by more than chance explains."""
        return bool(self.coverage < prob - 0.05 and bdtr(self.held, self.rows, prob) < 0.01)


@dataclass
class RegressionTally:
    """Intervals have the mass `prob`. Rows are scored against the column at position `target`."""

    fit: LinearRegressionFit
    table: Table
    options: ReadOptions
    prob: float
    target: int | None

    rows: int = 0
    blank: int = 0
    incomplete: Marked = field(default_factory=Marked)
    unseen: Marked = field(default_factory=Marked)
    far: Marked = field(default_factory=Marked)
    score: IntervalScore = field(default_factory=IntervalScore)

    def through(self, batches: Iterable[Batch]) -> Iterator[Regressed]:
        """The predictions, each counted as it passes."""
        layout = self.fit.statistics.seen_levels().layout
        each = zip(layout.columns, layout.levels, strict=True)
        text = {name: levels for name, levels in each if levels is not None}
        reader = FeatureReader(self.table, self.options, layout.columns, text, self.fit.columns)
        for rows in reader.read(batches):
            figures = self._figures(rows.X, layout.levels)
            self.rows += len(rows.X)
            self.blank += int(np.isnan(figures[0]).sum())
            self._score(reader, rows.batch, figures)
            yield Regressed(rows, figures)
        self._caution()

    def _figures(self, X: pd.DataFrame, fitted: Iterable[pd.Index | None]) -> Array:
        gaps = X.isna().to_numpy()
        unseen, far = np.zeros((2, *X.shape), dtype=bool)
        for j, ((name, cells), levels) in enumerate(zip(X.items(), fitted, strict=True)):
            if levels is None:
                far[:, j] = self.fit.statistics.is_far(name, cells.to_numpy())
            else:
                is_new = positions(cells.cat.categories, levels) < 0
                unseen[:, j] = np.append(is_new, False)[cells.cat.codes]
        usable = ~(gaps | unseen).any(axis=1)
        self.incomplete.add(X, gaps)
        self.unseen.add(X, unseen)
        self.far.add(X, far & usable[:, None])
        figures = np.full((len(ADDED), len(X)), np.nan)
        if usable.any():
            figures[0, usable] = self.fit.predict(X[usable])
            figures[1:, usable] = self.fit.predictive(X[usable]).interval(self.prob)
        return figures

    def _score(self, reader: FeatureReader, batch: Batch, figures: Array) -> None:
        if self.target is None:
            return
        try:
            self.score = self.score.with_rows(reader.numbers(batch, [self.target])[:, 0], figures)
        except ValueError as error:
            # The predictions need no true values, so a "TBD" among those costs only the score.
            cause = str(error).removeprefix(str(self.table.path)).lstrip(",: ")
            self.table.caution(f"the predictions are not scored, because of {cause}")
            self.target, self.score = None, IntervalScore()

    def _caution(self) -> None:
        if count := self.incomplete.count:
            self.table.caution(
                f"no prediction for {counted(count, 'row')} with a missing cell: "
                f"{self.incomplete}. Fill such cells in, or fit without that column."
            )
        if count := self.unseen.count:
            self.table.caution(
                f"no prediction for {counted(count, 'row')} with a value that the fit has not "
                f"seen: {self.unseen}. Check the spelling, or fit again with such rows."
            )
        if count := self.far.count:
            self.table.caution(
                f"{counted(count, 'row lies', 'rows lie')} far from the bulk of those that were "
                f"fitted, where the line may not hold: {self.far}. Check such values and their "
                "units before you rely on those predictions."
            )
