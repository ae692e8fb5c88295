"""A batch of an experiment's table as numbers: by arm, capped, and cut into segments."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from conjugacy.core.arrays import Array
from conjugacy.core.grouped import real_column
from conjugacy.core.labels import as_column, encode
from conjugacy.core.types import Column, Label
from conjugacy.core.wording import quoted
from conjugacy.inference.experiments.design import Design

MOST_ARMS, MOST_SEGMENTS = 20, 50
_WORDS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}

type Segment = tuple[str, Label]
"""A column, and one of its labels or None for a gap."""


@dataclass(frozen=True)
class ArmRows:
    """The rows that have an arm. Arrays have shape (N,), with NaN where a value is missing.

    `values`, `denominators` and `capped` are by metric, and `before` and `ids` by column.
    """

    arms: pd.Categorical
    values: Mapping[str, Array]
    denominators: Mapping[str, Array]
    before: Mapping[str, Array] = field(default_factory=dict)
    ids: Mapping[str, pd.Series] = field(default_factory=dict)
    segments: Mapping[Segment, "ArmRows"] = field(default_factory=dict)
    capped: Mapping[str, int] = field(default_factory=dict)
    unassigned: int = 0

    def where(self, inside: Array) -> "ArmRows":
        values, denominators, ids = (
            {name: column[inside] for name, column in each.items()}
            for each in (self.values, self.denominators, self.ids)
        )
        return ArmRows(self.arms[inside], values, denominators, ids=ids)


def read_rows(design: Design, limits: Mapping[str, float], rows: Mapping[str, Column]) -> ArmRows:
    """From columns by name. Any that the design does not name may say whose a row is."""
    codes, labels = encode(as_column(rows[design.by], design.by), "arms")
    require_few(len(labels), MOST_ARMS, f"arms in {quoted(design.by)}")
    unassigned = int(np.count_nonzero(codes < 0))
    assigned = codes >= 0 if unassigned else slice(None)
    numbers = {name: _values(rows[name], name)[assigned] for name in design.numbers}
    values = {name: numbers[name] for name in design.metrics}
    others = [name for name in rows if name not in design.columns or name == design.unit]
    found = ArmRows(
        pd.Categorical.from_codes(codes[assigned], labels, validate=False),
        values | {name: np.minimum(values[name], limit) for name, limit in limits.items()},
        {name: numbers[column] for name, column in design.ratios.items()},
        {name: numbers[name] for name in design.covariates},
        {name: pd.Series(rows[name], copy=False).iloc[assigned] for name in others},
        capped={name: int((values[name] > limit).sum()) for name, limit in limits.items()},
        unassigned=unassigned,
    )
    in_segments = replace(found, ids={k: ids for k, ids in found.ids.items() if k == design.unit})
    segments = {
        (column, label): in_segments.where(inside)
        for column in design.segments
        for label, inside in _segments(rows[column], column, assigned)
    }
    return replace(found, segments=segments)


def require_few(count: int, most: int, what: str) -> None:
    if count > most:
        raise ValueError(
            f"There are {count:,} {what} or more, and the limit is {most}. "
            "Is the column an ID or a measurement? Choose one with a few labels."
        )


def _values(column: Column, name: str) -> Array:
    """Numbers, with yes and no as 1 and 0, and NaN where a cell is missing."""
    cells = pd.Series(as_column(column, name), copy=False)
    if cells.dtype.kind == "O":
        codes, found = pd.factorize(cells)
        words = [_WORDS.get(str(word).strip().casefold()) for word in found[:8]]
        if len(words) == len(found) and None not in words:
            return np.asarray(np.array([*words, np.nan])[codes])
    return real_column(cells, f"The column {quoted(name)}")


def _segments(column: Column, name: str, assigned: Array | slice) -> Iterator[tuple[Label, Array]]:
    """Each label, or None for a gap, with a mask of its rows among those that are assigned."""
    codes, labels = encode(as_column(column, name), "segments")
    require_few(len(labels), MOST_SEGMENTS, f"segments in {quoted(name)}")
    codes = codes[assigned]
    for code, label in [*enumerate(labels.tolist()), (-1, None)]:
        if (inside := codes == code).any():
            yield label, inside
