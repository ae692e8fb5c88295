"""Which columns are features, and which of those are text, as the first batch shows."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from conjugacy.core.arrays import Array
from conjugacy.core.identifiers import is_id_name
from conjugacy.core.wording import listed, quoted
from conjugacy.tables.batches import Batch, Table
from conjugacy.tables.numbers import NumberReader

_FEW_LEVELS = 12


@dataclass
class Features:
    """Each feature's position in the table, by name; and the names of those that hold text."""

    columns: dict[str, int] = field(default_factory=dict)
    text: set[str] = field(default_factory=set)
    unused: dict[str, list[str]] = field(default_factory=dict)

    def add(self, table: Table, j: int, why_unused: str | None) -> None:
        """Use a column, or keep the reason against it."""
        name = table.names[j]
        if why_unused:
            self.unused.setdefault(why_unused, []).append(name or f"column {j + 1}")
        else:
            self.columns[name] = table.find(name)

    def notes(self) -> list[str]:
        """What was read as text, and what was not used."""
        text = [name for name in self.columns if name in self.text]
        return [
            *([f"Read as text: {listed(text, 50)}."] if text else []),
            *(f"Not used, being {why}: {listed(names, 50)}." for why, names in self.unused.items()),
        ]


def choose_features(
    table: Table,
    batch: Batch,
    reader: NumberReader,
    *,
    names: Sequence[str],
    taken: Collection[int],
    text: Sequence[str] | None,
) -> Features:
    """The named columns or else, IDs aside, all that are not `taken`. None allows no `text`."""
    features, as_text = Features(), {table.find(name) for name in text or ()}
    if names:
        features.columns = _named_columns(table, names, taken)
    else:
        for j in _candidates(table, batch, reader, taken):
            why = None if j in as_text else _why_unused(table, batch, j, reader, text is not None)
            features.add(table, j, why)
    _require_some(features, table, takes_text=text is not None)
    if text is not None:
        features.text = {
            name
            for name, j in features.columns.items()
            if j in as_text or _is_text(table, batch, j, reader)
        }
    return features


def _named_columns(table: Table, names: Sequence[str], taken: Collection[int]) -> dict[str, int]:
    columns = {name: table.find(name) for name in names}
    if len({*taken, *columns.values()}) < len(taken) + len(names):
        problem = (
            "a feature is named twice, or is also the outcome or the unit. Name each column once."
        )
        raise table.error(None, None, problem)
    return columns


def _candidates(
    table: Table, batch: Batch, reader: NumberReader, taken: Collection[int]
) -> list[int]:
    """The columns that are not taken, and have a name or a value."""
    return [
        j
        for j, name in enumerate(table.names)
        if j not in taken and (name or not np.isnan(reader.numeric_share(batch.columns[j])))
    ]


def _require_some(features: Features, table: Table, takes_text: bool) -> None:
    if not features.columns:
        problem = "no other column can serve as a feature. Name the ones to use with --features."
        advice = "" if takes_text else " For text, use 'conjugacy classify' with --model table."
        raise table.error(None, None, problem + advice)


def _levels(batch: Batch, j: int) -> int:
    return len(batch.columns[j].unique())


def _is_text(table: Table, batch: Batch, j: int, reader: NumberReader) -> bool:
    share = reader.numeric_share(batch.columns[j])
    if reader.has_units(batch.columns[j]) and _levels(batch, j) > _FEW_LEVELS:
        return False
    if 0.5 <= share < 1 and _levels(batch, j) <= _FEW_LEVELS:
        table.caution(f"column {quoted(table.names[j])} mixes numbers and text, so all is text.")
        return True
    return share < 0.5


def _why_unused(
    table: Table, batch: Batch, j: int, reader: NumberReader, takes_text: bool
) -> str | None:
    name, share = table.names[j], reader.numeric_share(batch.columns[j])
    if not name or np.isnan(share):
        return "empty in the first rows" if name else "unnamed"
    if share >= 0.5:
        return _why_not_a_measurement(table, batch, j, reader) if share == 1 else None
    return _why_not_a_factor(table, batch, j, reader, takes_text)


def _why_not_a_factor(
    table: Table, batch: Batch, j: int, reader: NumberReader, takes_text: bool
) -> str | None:
    """For a column that is mostly text."""
    column, subject = batch.columns[j], f"column {quoted(table.names[j])}"
    if reader.has_units(column) and not (takes_text and _levels(batch, j) <= _FEW_LEVELS):
        table.caution(
            f"{subject} has units in its cells, and is not used. "
            "To use it, name it with --features."
        )
        return "text"
    if not takes_text or column.type not in (pa.string(), pa.bool_()):
        if reader.numeric_share(column) > 0:
            table.caution(
                f"{subject} mixes text and numbers, and is not used. "
                "To use it, name it with --features."
            )
        return "text"
    rows, levels = len(column), _levels(batch, j)
    if levels > min(500, max(20, rows / 2)) or levels == rows > 5:
        return "text that hardly repeats"
    return None


def _why_not_a_measurement(table: Table, batch: Batch, j: int, reader: NumberReader) -> str | None:
    """A row number predicts the outcome of a sorted file, and nothing else."""
    name = table.names[j]
    has_id_name = is_id_name(name)
    if not has_id_name and _levels(batch, j) < len(batch.rows):
        return None
    try:
        values = reader.copy().read(batch, [j])[:, 0]
    except ValueError:
        return None
    if not (values == np.floor(values)).all():
        return None
    if has_id_name and len(np.unique(values)) == len(values):
        table.caution(
            f"column {quoted(name)} looks like a row number or an ID, and is not used. "
            "To use it, name it with --features."
        )
        return "an ID"
    if has_id_name or (_counts_up(values) and "year" not in name.lower()):
        table.caution(
            f"column {quoted(name)} looks like a row number or an ID, but is used as a number. "
            "Leave it out with --features."
        )
    return None


def _counts_up(values: Array) -> bool:
    steps = np.diff(values)
    return bool(len(values) > 9 and (steps > 0).mean() > 0.95 and np.median(steps) <= 2)
