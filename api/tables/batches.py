"""What every file format is turned into."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from unicodedata import normalize

import numpy as np
import pyarrow as pa

from conjugacy.core.arrays import Array
from conjugacy.core.errors import warn
from conjugacy.core.types import Label
from conjugacy.core.wording import listed, nearest, quoted


@dataclass(frozen=True)
class ReadOptions:
    """What settles a file that is ambiguous. None means: work it out, or stop and say so.

    `header_row` counts from 1, and is 0 if there is no header. `all_rows` keeps the rows that seem
    to be totals, notes or more headers.
    """

    encoding: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    header_row: int | None = None
    sheet: str | None = None
    missing: Sequence[str] = ()
    all_rows: bool = False


@dataclass(frozen=True)
class Batch:
    """Arrow arrays, one per column, and each row's number as a spreadsheet would show it."""

    columns: list[pa.Array]
    rows: Array
    _encoded: dict[int, pa.DictionaryArray] = field(default_factory=dict, init=False)

    def encoded(self, j: int) -> pa.DictionaryArray:
        """A column as its distinct cells, and each row's index among them."""
        if j not in self._encoded:
            self._encoded[j] = self.columns[j].dictionary_encode(null_encoding="encode")
        return self._encoded[j]

    def where(self, mask: Array) -> "Batch":
        """The rows at which the mask is true."""
        if mask.all():
            return self
        return Batch([column.filter(mask) for column in self.columns], self.rows[mask])


@dataclass
class Table:
    """An open file. `batches()` streams its rows, and `size` is their number, roughly.

    `decimal` is the decimal mark if the format fixes it. `point_is_unsure` is set where a file
    comes from a locale that may write a thousand as 1.000, and `assumption` where its encoding was
    guessed. Reading adds to `cautions`, and counts in `incomplete` the rows that it cannot yield.
    """

    path: Path
    names: list[str]
    source: Callable[["Table"], Iterator[Batch]]
    size: float
    decimal: str | None = None
    point_is_unsure: bool = False
    assumption: str = ""
    incomplete: int = 0
    _cautions: dict[tuple[str, str], None] = field(default_factory=dict)

    def batches(self) -> Iterator[Batch]:
        """The rows that hold data."""
        return self.source(self)

    def find(self, name: Label) -> int:
        """The position of a column, whatever its letter case and spacing."""
        found = matches(str(name), self.names)
        if not found:
            hint = f"{nearest(name, filter(None, self.names))} {self.assumption}".strip()
            raise ValueError(f"{self.path}: there is no column {quoted(name)}. {hint}")
        if len(found) > 1:
            raise ValueError(
                f"{self.path}: columns {listed(np.add(found, 1))} are all named {quoted(name)}. "
                "Rename all but one."
            )
        return found[0]

    def missing_in(self, column: int, options: ReadOptions) -> list[str]:
        """The user's words for no value there: those for all columns, and its own, as COL=WORD."""
        found = []
        for text in options.missing:
            name, is_pair, word = text.rpartition("=")
            meant = matches(name, self.names) if is_pair and name else []
            found += [word] * (column in meant) if meant else [text]
        return found

    def place(self, row: int | None, column: int | None) -> str:
        """Such as "row 3, column 'mass'"."""
        parts = [] if row is None else [f"row {row}"]
        parts += [] if column is None else [f"column {quoted(self.names[column])}"]
        return ", ".join(parts)

    def error(self, row: int | None, column: int | None, problem: str) -> ValueError:
        """An error that names the file, the row and the column."""
        return ValueError(self._located(self.place(row, column), problem))

    def no_rows(self) -> ValueError:
        return self.error(None, None, "there are no rows below the header. Give a table with data.")

    def caution(self, problem: str, row: int | None = None, column: int | None = None) -> None:
        """Keep a warning until the file has been read without an error."""
        self._cautions[self.place(row, column), problem] = None

    @property
    def cautions(self) -> list[str]:
        """As sentences, without the file's name."""
        texts = (": ".join(filter(None, caution)) for caution in self._cautions)
        return [text[0].upper() + text[1:] for text in texts]

    def announce(self) -> None:
        """Warn of all that reading came across."""
        if self.assumption:
            warn(f"{self.path}: {self.assumption}")
        for place, problem in self._cautions:
            warn(self._located(place, problem))

    def _located(self, place: str, problem: str) -> str:
        return f"{self.path}{', ' if place else ''}{place}: {problem}"


def plain_name(name: str) -> str:
    """A column's name without case, spaces or underscores, and with each accent stored one way."""
    return re.sub(r"[\s_\u200b\ufeff]+", "", normalize("NFC", name)).casefold()


def matches(name: str, names: Sequence[str]) -> list[int]:
    """The columns of exactly this name or, failing that, of this name loosely."""
    exact = [i for i, other in enumerate(names) if other.strip() == name.strip()]
    return exact or [i for i, other in enumerate(names) if plain_name(other) == plain_name(name)]
