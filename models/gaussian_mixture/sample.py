"""The first pass over a table: its size, its gaps, and the rows that the search will see."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from conjugacy.core.arrays import Array
from conjugacy.core.labels import positions, united
from conjugacy.core.rows import read_rows
from conjugacy.core.types import Column, Table
from conjugacy.models.gaussian_classes.statistics import read_classes

MOST_ROWS = 5000
"""Of the labelled rows, and as many of the others."""


def labelled_rows(
    X: Table, y: Column | None, features: pd.Index, classes: pd.Index
) -> tuple[Array, Array]:
    """The values (n, d), and each row's position among the `classes`, or −1."""
    values = read_rows(X, features).values
    if y is None:
        return values, np.full(len(values), -1)
    codes, own = read_classes(y, len(values))
    return values, _recoded(codes, own, classes)


def _recoded(codes: Array, own: pd.Index, classes: pd.Index) -> Array:
    return np.asarray(np.append(positions(own, classes), -1)[codes])


@dataclass(frozen=True, eq=False)
class Sample:
    """The rows with the lowest random `keys`, in their order: `values` (n, d) and class `codes`.

    They stand for so many `rows`, of which some are `labelled`. `missing` (d,) counts the empty
    cells of those, and `dropped` the other rows, which had no value at all. Batches add up.
    """

    features: pd.Index
    classes: pd.Index
    values: Array
    codes: Array
    keys: Array
    rows: int
    labelled: int
    dropped: int
    missing: Array

    @classmethod
    def of(cls, X: Table, y: Column | None) -> Self:
        table = read_rows(X)
        values, total = table.values, len(table.values)
        codes, classes = (np.full(total, -1), pd.Index([])) if y is None else read_classes(y, total)
        # Partitions of one length need different keys, and the keys must not depend on units.
        rises = int((values[1:][:1000] > values[:-1][:1000]).sum())
        keys = np.random.default_rng([total, rises]).random(total)
        missing = np.zeros(len(table.features))
        if not np.isfinite(values).all():
            table.refuse_infinite(slice(None))
            kept = ~(absent := np.isnan(values)).all(axis=1)
            values, codes, keys = values[kept], codes[kept], keys[kept]
            missing += absent[kept].sum(axis=0)
        counts = len(values), int(np.count_nonzero(codes >= 0)), total - len(values)
        return cls(table.features, classes, values, codes, keys, *counts, missing).thinned()

    @property
    def is_whole(self) -> bool:
        return len(self.values) == self.rows

    def thinned(self) -> Self:
        kept = np.ones(len(self.keys), dtype=bool)
        for rows in (np.flatnonzero(self.codes < 0), np.flatnonzero(self.codes >= 0)):
            if len(rows) > MOST_ROWS:
                kept[rows[self.keys[rows].argpartition(MOST_ROWS)[MOST_ROWS:]]] = False
        values = self.values[kept].astype(float, copy=False)
        return replace(self, values=values, codes=self.codes[kept], keys=self.keys[kept])

    def __add__(self, other: Self) -> Self:
        classes = united(self.classes, other.classes, "classes")
        return type(self)(
            self.features,
            classes,
            np.concatenate([self.values, other.values]),
            np.concatenate([_recoded(each.codes, each.classes, classes) for each in (self, other)]),
            np.concatenate([self.keys, other.keys]),
            self.rows + other.rows,
            self.labelled + other.labelled,
            self.dropped + other.dropped,
            self.missing + other.missing,
        ).thinned()
