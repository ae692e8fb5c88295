"""What a table classifier tells a reader: its display, its cautions, and its notes."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from conjugacy.core.audience import worded
from conjugacy.core.display import Panel
from conjugacy.core.types import Label
from conjugacy.core.wording import counted, listed, quoted
from conjugacy.models import cautions
from conjugacy.models.classification.classifier import Classifier
from conjugacy.models.table_classifier.columns import LEAST_ROWS
from conjugacy.models.table_classifier.views import ViewLayout

_WEIGHTS_SHOWN = 12
_DATE = r"\s*(\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[-/.](\d\d?|[A-Za-z]{3})[-/.]\d\d(\d\d)?)([ T]\d.*)?$"


class TablePresentation(Classifier):
    """The members of a table classifier's fit that address a reader."""

    if TYPE_CHECKING:
        suspicions: tuple[str, ...]
        _layout: ViewLayout

        @property
        def unused(self) -> pd.Index: ...
        @property
        def weights(self) -> pd.Series: ...

    def cautions(self) -> list[str]:
        found, features = list(self.suspicions), self._layout.features
        if wordy := [features[j] for j, c in self._layout.numbers.items() if c.wordy]:
            found.append(f"Words among the numbers of {listed(wordy)} count as missing values.")
        if len(self.unused) == len(features):
            found.append(
                f"No column has two values that {LEAST_ROWS} rows share, or three different "
                "numbers, so every row gets the base rate."
            )
        return found

    def notes(self) -> list[str]:
        unused = f"Not used, being constant or text that hardly repeats: {listed(self.unused, 40)}."
        return [
            "The model is a weighted combination of conjugate classifiers, not one posterior.",
            *([unused] if len(self.unused) else []),
        ]

    def as_panel(self) -> Panel:
        shares = self.counts / self.counts.sum()
        classes = pd.DataFrame({"class": self.classes, "rows": self.counts, "share": shares})
        weights = self.weights.sort_values(ascending=False, kind="stable")
        heaviest = weights[weights > 0].head(_WEIGHTS_SHOWN).rename_axis("part").reset_index()
        notes = [
            f"The table shows the heaviest {len(heaviest)} of {counted(len(weights), 'weight')}.",
            *self.notes(),
        ]
        if self.dropped:
            notes.append(f"Left out for a missing label: {counted(self.dropped, 'row')}")
        return Panel("Table classifier fit", [classes, heaviest], notes)


def suspicions_of(frame: pd.DataFrame) -> tuple[str, ...]:
    """What the training rows show of their columns, which the fit keeps in words."""
    row_numbers, sentinels = cautions.of_row_numbers(frame), cautions.of_sentinel_columns(frame)
    return (*row_numbers, *_dates_as_text(frame), *sentinels)


def _dates_as_text(frame: pd.DataFrame) -> tuple[str, ...]:
    """No later date can be among the levels, so a trend would be lost."""
    first = {name: column.dropna().head(100) for name, column in frame.items()}
    dated = [
        name
        for name, cells in first.items()
        if infer_dtype(np.asarray(cells)) == "string" and cells.astype(str).str.match(_DATE).all()
    ]
    remedy = worded(
        python="Convert it with pd.to_datetime.", command="Give it as a number of days."
    )
    caution = (
        f"Column {listed(dated)} holds dates as text, so their order is not used, and a new date "
        f"says nothing. {remedy}"
    )
    return (caution,) if dated else ()


def mostly_new(name: Label) -> str:
    return (
        f"Most values of column {quoted(name)} are unlike any that the fit has seen, so it tells "
        "little of these rows, and their probabilities may be poor. "
        "Write them as in the fitted rows."
    )
