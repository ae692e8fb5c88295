"""The rows that lack a value: how many, where, and whose they are."""

from collections import Counter
from collections.abc import Mapping

import numpy as np
import pandas as pd

from conjugacy.core.arrays import Array
from conjugacy.core.types import Label
from conjugacy.core.wording import counted, joined, quoted

type Cells = Array | pd.Categorical | pd.arrays.ArrowExtensionArray

# A label has lost "most" rows if it lost half, at least so many, and twice the share of the others.
_LEAST_LOST = 5


class Gaps:
    """Counts the gaps of each column, and the rows that each label keeps and loses."""

    def __init__(self) -> None:
        self.first, self._stood_for = "", 0.0
        self._by_column: Counter[str] = Counter()
        self._by_label: dict[str, tuple[pd.Index, Array]] = {}

    def among(self, rows: Array, columns: Mapping[str, Cells], times: Array | None) -> Array | None:
        """The mask of a batch's incomplete rows, if there are any. Each stands for `times` rows."""
        missing = {name: mask for name, cell in columns.items() if (mask := pd.isna(cell)).any()}
        gaps = self._noted(rows, missing) if missing else None
        if gaps is not None and times is not None:
            self._stood_for += times[gaps].sum()
        for name, cells in columns.items():
            if isinstance(cells, pd.Categorical):
                self._count(name, cells, gaps, times)
        return gaps

    def _noted(self, rows: Array, missing: Mapping[str, Array]) -> Array:
        gaps: Array = np.logical_or.reduce(list(missing.values()))
        self._by_column.update({name: int(mask.sum()) for name, mask in missing.items()})
        if not self.first:
            name = next(name for name, mask in missing.items() if mask[gaps.argmax()])
            self.first = f"row {rows[gaps.argmax()]}, column {quoted(name)}"
        return gaps

    def _count(
        self, name: str, cells: pd.Categorical, gaps: Array | None, times: Array | None
    ) -> None:
        """All rows and the lost ones, of shape (2, labels). Each batch knows the earlier labels."""
        labels, codes = cells.categories, cells.codes.astype(np.intp) + 1
        counts = np.zeros((2, len(labels)))
        counts[0] = np.bincount(codes, times, len(labels) + 1)[1:]
        if gaps is not None:
            counts[1] = np.bincount(
                codes, gaps if times is None else gaps * times, len(labels) + 1
            )[1:]
        if name in self._by_label:
            earlier, before = self._by_label[name]
            counts[:, labels.get_indexer(earlier)] += before
        self._by_label[name] = labels, counts

    def left_out(self, rows: int) -> str:
        """That so many incomplete rows were left out, and any label that went with them."""
        in_all = f", standing for {self._stood_for:,.0f}" if self._stood_for else ""
        return (
            f"left out {counted(rows, 'row')} with a missing value{in_all}, first at {self.first}."
            f"{self._lost_labels()}{self.worst} Check that the gaps are not tied to the answer."
        )

    @property
    def worst(self) -> str:
        worst = [f"{quoted(name)} ({count:,})" for name, count in self._by_column.most_common(3)]
        return f" Most gaps are in {', '.join(worst)}." if len(worst) > 1 else ""

    def _losses(self) -> list[tuple[str, Label, int, int]]:
        """The column, the label, its lost rows and all of its rows, where it lost all or most."""
        found = []
        for name, (labels, (rows, lost)) in self._by_label.items():
            elsewhere = (lost.sum() - lost) / np.maximum(rows.sum() - rows, 1)
            most = (lost >= _LEAST_LOST) & (lost >= rows * np.maximum(0.5, 2 * elsewhere))
            for i in np.flatnonzero((most | (lost == rows)) & (lost > 0) & (rows < rows.sum())):
                found.append((name, labels[i], int(lost[i]), int(rows[i])))
        return sorted(found, key=lambda each: -each[2])

    def _lost_labels(self) -> str:
        each = [
            ("all" if lost == rows else f"{lost:,} of the {rows:,} rows")
            + f" of {name} {quoted(label)}"
            for name, label, lost, rows in self._losses()
        ]
        return f" They include {joined(each)}." if each else ""
