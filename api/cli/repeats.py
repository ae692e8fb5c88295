"""IDs that repeat in a table whose rows are taken to be independent."""

from collections.abc import Iterable, Iterator, Sequence

from conjugacy.core.identifiers import Repeats, are_given
from conjugacy.core.units import UnitSums
from conjugacy.models.cautions import of_repeats
from conjugacy.models.command import Rows
from conjugacy.tables.summing import stacked

_MOST_ROWS = 500_000


class RepeatWatch:
    """Looks at the `columns` of a file's first rows, so that a long file is read no slower."""

    def __init__(self, columns: Sequence[str]) -> None:
        self._columns, self._rows, self._is_sample = columns, 0, False
        self._kept: list[Rows] = []

    def through(self, batches: Iterable[Rows]) -> Iterator[Rows]:
        """The same batches without those columns."""
        for rows in batches:
            self._is_sample = self._rows >= _MOST_ROWS
            if self._columns and not self._is_sample:
                self._rows += len(rows[self._columns[0]])
                self._kept.append({k: rows[k] for k in (*self._columns, "by") if k in rows})
            yield {key: values for key, values in rows.items() if key not in self._columns}

    @property
    def cautions(self) -> list[str]:
        """Of the column that most likely names the units."""
        if not self._kept:
            return []
        # All at once, since sums of batches would hash each ID again at every merge.
        rows = {key: stacked([part[key] for part in self._kept]) for key in self._kept[0]}
        found = {k: Repeats.of(k, _by_unit(rows, k).cells, self._is_sample) for k in self._columns}
        return of_repeats({name: each for name, each in found.items() if each})


def _by_unit(rows: Rows, column: str) -> UnitSums:
    ids = rows[column][given := are_given(rows[column])]
    if (groups := rows.get("by")) is None:
        return UnitSums.of(ids, {})
    return UnitSums.of(ids, {}, groups.cat.codes.to_numpy()[given], groups.cat.categories)
