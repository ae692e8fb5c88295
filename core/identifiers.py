"""What a column's name and its repeats say of it: that it numbers rows, or names their units."""

import re
from collections.abc import Container, Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_numeric_dtype

from conjugacy.core.arrays import Array
from conjugacy.core.grouped import count_of
from conjugacy.core.units import Cells

_ROW_NUMBER = re.compile(r"(?i:index|idx|row[\W_]?(names?|num(ber)?|no)?|unnamed: ?\d+|#)")
_ID = re.compile(r"(?i:(.*[\W_])?(id|uuid)|id[\W_].*)|.*[a-z](Id|ID)")
_UNIT = re.compile(
    r"(?i)(user|visitor|customer|client|account|member|player|patient|subject|participant)"
    r"[\W_]?(id|no|number|key)?|g?uid"
)
_CLUSTER = re.compile(
    r"(?i)(person|student|pupil|child|respondent|employee|household|family|school|classroom|firm"
    r"|company|clinic|hospital|village|cluster|session|order)([\W_]?(id|no|number|key|code))?"
)
_MOST_UNIT_COLUMNS = 3
# Nobody asked for the column, so one of lists, bytes or mixed types is passed over.
_PLAIN = ("string", "integer", "floating", "categorical")
_NO_ID = ("", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "None", "-")
# Fewer values are kinds of thing, as in a column "customer" that says new or returning.
_LEAST_IDS, _MANY_IDS = 8, 25
# The rows an ID may have on average before that is worth a word, and before it is grave.
_NOTABLE, _GRAVE = 1.02, 1.15
_NESTED = 1.25


def is_id_name(name: object) -> bool:
    """Whether a column of this name holds IDs or row numbers, and so no measurement."""
    return bool(_ID.fullmatch(str(name)) or _ROW_NUMBER.fullmatch(str(name)))


def names_people(name: str) -> bool:
    """Whether a column of this name holds users, customers, patients or the like."""
    return bool(_UNIT.fullmatch(name))


def unit_columns(names: Iterable[object], taken: Container[object]) -> list[str]:
    """The few columns, of those that are not `taken`, that most likely say whose a row is."""
    free = [name for name in names if isinstance(name, str) and name not in taken]
    likely = [
        name for pattern in (_UNIT, _ID, _CLUSTER) for name in free if pattern.fullmatch(name)
    ]
    return list(dict.fromkeys(likely))[:_MOST_UNIT_COLUMNS]


def are_given(ids: pd.Series) -> Array:
    """The mask of the cells that hold an ID."""
    given = ids.notna().to_numpy() & (infer_dtype(ids) in _PLAIN)
    if given.any() and not is_numeric_dtype(ids):
        return np.asarray(given & ~ids.isin(_NO_ID).to_numpy(bool))
    return np.asarray(given)


@dataclass(frozen=True)
class Repeats:
    """So many `rows` share so many `ids`, which make so many `cells` with their groups."""

    rows: int
    ids: int
    cells: int
    is_sample: bool

    @classmethod
    def of(cls, name: str, cells: Cells, is_sample: bool) -> Self | None:
        """None unless IDs repeat within groups, and are not just the groups' other names."""
        found, groups = (
            cls(int(cells.rows.sum()), cells.units, len(cells), is_sample),
            count_of(cells.groups),
        )
        if found.ids < _LEAST_IDS or len(cells) < 2 * groups or found.rows < _NOTABLE * len(cells):
            return None
        if _UNIT.fullmatch(name) or _ID.fullmatch(name):
            return found
        # A column "school" may hold years of schooling, and one "hospital" the stays in one.
        is_shown = found.is_nested and (groups > 1 or found.ids >= _MANY_IDS)
        return found if is_shown and cells.rows.max() < found.rows / 3 else None

    @property
    def is_nested(self) -> bool:
        """Whether an ID mostly stays in one group, so that groups differ by whole units."""
        return self.cells <= _NESTED * self.ids

    @property
    def is_grave(self) -> bool:
        return self.is_nested and self.rows >= _GRAVE * self.cells
