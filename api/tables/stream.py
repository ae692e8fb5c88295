"""Chosen columns of a table of any length, as batches of parsed pandas columns."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain

import numpy as np
import pandas as pd
import pyarrow as pa

from conjugacy.core.arrays import Array
from conjugacy.core.identifiers import unit_columns
from conjugacy.core.types import FilePath, Label
from conjugacy.core.wording import quoted
from conjugacy.models.command import Holds, Rows
from conjugacy.tables.batches import Batch, ReadOptions, Table
from conjugacy.tables.features import Features, choose_features
from conjugacy.tables.formats import reading
from conjugacy.tables.gaps import Cells, Gaps
from conjugacy.tables.numbers import NumberReader, is_number_type
from conjugacy.tables.totals import Totals
from conjugacy.tables.units import is_currency, unit_role
from conjugacy.tables.words import (
    IdReader,
    JoinedLabels,
    LabelReader,
    NotNumberedError,
    OutcomeReader,
    has_outcome_words,
)

_MOST_LEVELS = 1000
_NUMERIC = ("count", "non-negative", "number")


@dataclass(frozen=True)
class Wanted:
    """A column by name, and what it `holds`. Several names give joined labels, or features.

    Labels are spelled to match `known` ones; `plural` says what they are, and `most` is their
    limit. `success` is an outcome's word for 1. `text` names features that are text even if they
    look like numbers, and is None where all must be numbers. With a column that
    `is_summary`, labels need not repeat.
    """

    names: str | Sequence[str]
    holds: Holds
    known: pd.Index | None = None
    plural: str = "groups"
    most: int = 10_000
    success: str | None = None
    text: Sequence[str] | None = ()
    is_summary: bool = False

    @property
    def each_name(self) -> list[str]:
        return [self.names] if isinstance(self.names, str) else list(self.names)


def read_columns[R](
    file: FilePath,
    wanted: Mapping[str, Wanted],
    options: ReadOptions,
    consume: Callable[["Stream"], R],
    *,
    keep_missing: bool = False,
) -> R:
    """Hand a `Stream` of the file to `consume`, and return its result. Warnings follow.

    A row that lacks a value is left out and counted, or with `keep_missing` has NaN there. If
    labels that began as whole numbers turn out to be text, `consume` is called again from the
    start: it should keep its sums to itself.

    >>> _ = open("t.csv", "w").write("arm,won\\na,yes\\nb,no\\na,\\na,1\\n")
    >>> wanted = {"by": Wanted("arm", "label"), "y": Wanted("won", "outcome or number")}
    >>> def wins(stream):
    ...     return sum(rows["y"][rows["by"] == "a"].sum() for rows in stream)
    >>> float(read_columns("t.csv", wanted, ReadOptions(), wins, keep_missing=True))
    2.0
    """
    names = [name for column in wanted.values() for name in column.each_name]
    worded: set[int] = set()
    while True:
        try:
            with reading(file, names, options) as (table, batches):
                return consume(Stream(table, batches, wanted, options, keep_missing, worded))
        except NotNumberedError as error:
            worded.add(error.args[0])


def _positions(table: Table, wanted: Mapping[str, Wanted]) -> dict[str, list[int]]:
    """Where the wanted columns stand. Features are chosen later, from those that are left."""
    return {
        key: [table.find(name) for name in column.each_name]
        for key, column in wanted.items()
        if column.holds != "features"
    }


class Stream:
    """Yields, once, a dict for each batch with what `models.command.Holds` describes, by key.

    `names` has the file's spelling of each wanted column, and `unused` the columns that are no
    features, by reason. When all is read, `dropped` counts the rows left out, `notes` say how the
    file was read, and `cautions` repeat its warnings.
    """

    def __init__(
        self,
        table: Table,
        batches: Iterator[Batch],
        wanted: Mapping[str, Wanted],
        options: ReadOptions,
        keep_missing: bool,
        worded: set[int],
    ) -> None:
        self._table, self._wanted, self._keep_missing = table, wanted, keep_missing
        self._numbers = NumberReader(table, options)
        self._columns = _positions(table, wanted)
        self.names = {
            key: ", ".join(table.names[j] for j in found) for key, found in self._columns.items()
        }
        self.notes: list[str] = []
        self.unused: dict[str, list[str]] = {}
        self._used, self._dropped, self._gaps = 0, 0, Gaps()
        if (first := next(batches, None)) is None:
            raise self._no_rows()
        self._is_plain = [c.type == pa.string() or is_number_type(c) for c in first.columns]
        self._identifiers: dict[str, int] = {}
        self._labels: dict[str, LabelReader | JoinedLabels] = {}
        self._ids: dict[str, IdReader] = {}
        self._label_columns: list[LabelReader] = []
        self._outcomes: dict[str, OutcomeReader] = {}
        self._features: dict[str, Features] = {}
        self._levels: dict[int, LabelReader] = {}
        self._numeric: dict[int, Holds] = {}
        for key, column in wanted.items():
            self._prepare(key, column, first, options, worded)
        self._counts = [j for j, holds in self._numeric.items() if holds == "count"]
        self._totals = Totals(
            table,
            lambda batch: self._numbers.copy().read(batch, list(self._numeric), self._counts),
            np.isin(list(self._numeric), self._counts),
        )
        everything = chain([first], batches)
        labelled = [j for key in (*self._labels, *self._outcomes) for j in self._columns[key]]
        data = self._totals.without(everything, [*labelled, *self._levels])
        self._batches = everything if options.all_rows else data

    def _prepare(
        self, key: str, column: Wanted, first: Batch, options: ReadOptions, worded: set[int]
    ) -> None:
        if column.holds == "features":
            self._prepare_features(key, column, first, options)
        elif column.holds == "label":
            self._labels[key] = self._label_reader(self._columns[key], column, options, worded)
        elif column.holds == "id":
            self._ids[key] = IdReader(self._table, self._columns[key][0], options)
        else:
            j = self._columns[key][0]
            if column.holds in _NUMERIC or self._holds_numbers(column, first.columns[j]):
                self._numeric[j] = column.holds
            else:
                self._outcomes[key] = OutcomeReader(self._table, j, options, column.success)

    def _prepare_features(
        self, key: str, column: Wanted, first: Batch, options: ReadOptions
    ) -> None:
        table, taken = self._table, set(chain(*self._columns.values()))
        self._features[key] = features = choose_features(
            table, first, self._numbers, names=column.each_name, taken=taken, text=column.text
        )
        self.notes += features.notes()
        self.unused |= features.unused
        for name, j in features.columns.items():
            if name in features.text:
                self._levels[j] = LabelReader(
                    table, j, options, plural="values", most=_MOST_LEVELS, numbered=False
                )
            else:
                self._numeric[j] = "number"

    def _label_reader(
        self, found: list[int], column: Wanted, options: ReadOptions, worded: set[int]
    ) -> LabelReader | JoinedLabels:
        table, known = self._table, column.known if len(found) == 1 else None
        if len(set(found)) < len(found):
            raise table.error(None, None, "a column is named twice. Name each once.")
        reader = partial(LabelReader, plural=column.plural, most=column.most, known=known)
        parts = [reader(table, j, options, numbered=j not in worded) for j in found]
        self._label_columns += parts
        return JoinedLabels(table, parts, column.plural, column.most) if parts[1:] else parts[0]

    def _holds_numbers(self, column: Wanted, cells: pa.Array) -> bool:
        if column.holds == "outcome" or column.success is not None or has_outcome_words(cells):
            return False
        return not self._numbers.numeric_share(cells) < 0.5

    @property
    def dropped(self) -> int:
        return self._dropped + self._table.incomplete

    @property
    def cautions(self) -> list[str]:
        return self._table.cautions

    def unit(self, key: str) -> str | None:
        """What stands beside the numbers of a column, unless that is a currency or nothing."""
        return self._unit(self._columns[key][0]) or None

    @property
    def units(self) -> dict[str, str]:
        """For `Fitted.with_columns`: each unit that cells had, which later files should share."""
        found = {unit_role(self._table.names[j]): self._numbers.unit(j) for j in self._numeric}
        return {role: unit for role, unit in found.items() if unit}

    def _unit(self, j: int) -> str:
        return "" if is_currency(unit := self._numbers.unit(j)) else unit

    def label(self, key: str, text: str) -> Label:
        """What a typed label would be in a column, once the first batch is read."""
        return self._labels[key].label(text)

    def add_identifiers(self) -> list[str]:
        """Also yield, unparsed and by name, the other columns that may say whose a row is."""
        names, taken = self._table.names, set(chain(*self._columns.values()))
        taken.update(*(features.columns.values() for features in self._features.values()))
        free = {name: j for j, name in enumerate(names) if j not in taken and self._is_plain[j]}
        self._identifiers = {name: free[name] for name in unit_columns(free, self._wanted)}
        return list(self._identifiers)

    def __iter__(self) -> Iterator[Rows]:
        for batch in self._batches:
            parsed, gaps = self._parsed(batch)
            if self._keep_missing or gaps is None:
                self._used += len(batch.rows)
                yield parsed
            else:
                self._used += int((~gaps).sum())
                self._dropped += int(gaps.sum())
                if not gaps.all():
                    yield {key: values[~gaps] for key, values in parsed.items()}
        self._finish()

    def _parsed(self, batch: Batch) -> tuple[Rows, Array | None]:
        """The wanted columns, and the mask of incomplete rows if there are any."""
        cells: dict[str, Cells] = {key: reader.read(batch) for key, reader in self._labels.items()}
        cells |= {key: reader.read(batch) for key, reader in self._ids.items()}
        for key, outcomes in self._outcomes.items():
            cells[key] = np.array([0.0, 1.0, np.nan])[outcomes.read(batch)]
        values = self._numbers_and_levels(batch)
        index, parsed = pd.Index(batch.rows), {}
        by_name: dict[str, Cells] = {}
        for key in self._wanted:
            if key in self._features:
                columns = {name: values[j] for name, j in self._features[key].columns.items()}
                parsed[key] = pd.DataFrame(columns, index)
                by_name |= columns
            else:
                name = self.names[key]
                by_name[name] = cells[key] if key in cells else values[self._columns[key][0]]
                parsed[key] = pd.Series(by_name[name], index, name=name, copy=False)
        for name, j in self._identifiers.items():
            parsed[name] = pd.Series(pd.arrays.ArrowExtensionArray(batch.columns[j]), index)
        return parsed, self._gaps.among(batch.rows, by_name, self._times(parsed))

    def _times(self, parsed: Rows) -> Array | None:
        """In a frequency table, how many rows each stands for."""
        is_counted = "count" in self._wanted and self._wanted["count"].holds == "count"
        return parsed["count"].fillna(0).to_numpy() if is_counted else None

    def _numbers_and_levels(self, batch: Batch) -> dict[int, Cells]:
        """The numeric columns and the features of text, by position."""
        block = self._numbers.read(batch, list(self._numeric), self._counts)
        self._totals.add(batch.rows, block)
        values = dict(zip(self._numeric, block.T, strict=True))
        for j in [j for j, holds in self._numeric.items() if holds == "non-negative"]:
            self._numbers.refuse(batch, j, values[j] < 0, "is negative. Correct it, or remove it.")
        return values | {j: reader.read(batch) for j, reader in self._levels.items()}

    def _finish(self) -> None:
        if not self._used:
            raise self._no_rows()
        for reader in self._label_columns:
            # With counts, each row may well be a group of its own.
            if not (self._counts or any(column.is_summary for column in self._wanted.values())):
                reader.refuse_ids(self._used + self._dropped)
        for reader in (*self._label_columns, *self._levels.values()):
            reader.finish()
        for outcomes in self._outcomes.values():
            self.notes += outcomes.notes()
        for j in filter(self._unit, self._numeric):
            name, unit = quoted(self._table.names[j]), self._unit(j)
            self.notes.append(f"The figures for {name} are in {unit}, as its cells are.")
        self.caution_of_gaps(self._dropped)

    def caution_of_gaps(self, rows: int) -> None:
        """Say that so many incomplete rows were left out, for a caller that kept them to count."""
        if rows:
            self._table.caution(self._gaps.left_out(rows))

    def _no_rows(self) -> ValueError:
        if self._dropped:
            return ValueError(
                f"{self._table.path}, {self._gaps.first}: this and every other row lacks a value. "
                f"Fill them in, or choose other columns.{self._gaps.worst}"
            )
        return self._table.no_rows()
