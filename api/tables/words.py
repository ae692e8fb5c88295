"""Cells as labels, and as outcomes."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from conjugacy.core.arrays import Array
from conjugacy.core.types import Label
from conjugacy.core.wording import listed, nearest, quoted
from conjugacy.tables.batches import Batch, ReadOptions, Table
from conjugacy.tables.cells import NO_VALUE, SPREADSHEET_ERRORS, Missing, is_figure

_OUTCOMES = dict.fromkeys(("1", "true", "yes", "y", "t"), 1) | dict.fromkeys(
    ("0", "false", "no", "n", "f"), 0
)
_WHOLE = re.compile(r"(0|-?[1-9][0-9]{0,17})(\.0)?")
_ID_ADVICE = "Is it an ID or a measurement? Choose a column whose values repeat."


def _as_label(text: str) -> str:
    # Some systems store an accent apart from its letter, which looks the same.
    return normalize("NFC", text.strip())


def _texts(values: pa.Array) -> list[str | None]:
    if pa.types.is_decimal(values.type):
        # Arrow keeps every decimal place, and writes such a zero as 0E-10.
        digits = (None if value is None else f"{value:f}" for value in values.to_pylist())
        return [text and re.sub(r"\.0*$|(\.\d*[1-9])0+$", r"\1", text) for text in digits]
    return list(values.cast(pa.string()).to_pylist())


def _coded(table: Table, batch: Batch, j: int, code_of: Callable[[str], int]) -> Array:
    """Each cell's code, asking once for each distinct text. A refusal names its first row."""
    column = batch.columns[j]
    try:
        encoded = batch.encoded(j)
        texts = _texts(encoded.dictionary)
    except pa.ArrowException:
        raise table.error(
            batch.rows[0], j, f"it holds {column.type} values. Convert them to text."
        ) from None
    indices, codes = encoded.indices.to_numpy(), np.empty(len(texts), dtype=np.int32)
    for i, text in enumerate(texts):
        is_nan = text == "nan" and pa.types.is_floating(column.type)
        try:
            codes[i] = -1 if text is None or is_nan else code_of(text)
        except ValueError as error:
            raise table.error(batch.rows[np.argmax(indices == i)], j, str(error)) from None
    return np.asarray(codes.take(indices))


def _likeness(label: str) -> str:
    return "".join(normalize("NFKC", label).split()).casefold().rstrip(".")


def matching_label(text: str, labels: pd.Index) -> Label:
    """The label that a text stands for, in the type of those given; or else the text."""
    text, kind = _as_label(text), labels.dtype.kind
    if kind == "b" and text.casefold() in _OUTCOMES:
        return bool(_OUTCOMES[text.casefold()])
    if kind in "iuf" and (whole := _WHOLE.fullmatch(text)):
        return int(whole[1])
    with suppress(ValueError):
        if kind == "f":
            return float(text)
        if kind == "M" and re.match(r"\d{4}-\d\d-\d\d", text):
            moment: datetime = pd.Timestamp(text)
            return moment
    return _spelled_like(text, labels) if kind == "O" and text not in labels else text


def _spelled_like(text: str, labels: pd.Index) -> Label:
    """The first of some labels of mixed types that prints as the text; or else the text."""
    spellings = {text, whole[1], f"{whole[1]}.0"} if (whole := _WHOLE.fullmatch(text)) else {text}
    return next((label for label in labels if _as_label(str(label)) in spellings), text)


def alike_label(text: str, labels: pd.Index) -> Label:
    """The label that the user typed, in whatever case if only one fits; or else the text."""
    known: list[Label] = labels.tolist()
    if (label := matching_label(text, labels)) in labels:
        return known[int(labels.get_loc(label))]
    alike = [other for other in known if _likeness(str(other)) == _likeness(text)]
    return alike[0] if len(alike) == 1 else label


def chosen_label(text: str, labels: pd.Index, what: str) -> Label:
    """As `alike_label`, but it must be among the labels."""
    if (label := alike_label(text, labels)) not in labels:
        raise ValueError(f"There is no {what} {quoted(text)}. {nearest(text, labels)}")
    return label


class NotNumberedError(Exception):
    """A column whose labels were whole numbers so far has one that is not."""


class LabelReader:
    """One column's labels. Spaces around a label do not count.

    Labels take the type of `known` ones. Otherwise they are integers if `numbered` and all are
    whole numbers; since an earlier batch cannot be taken back, a later word is `NotNumberedError`.
    """

    def __init__(
        self,
        table: Table,
        column: int,
        options: ReadOptions,
        *,
        plural: str,
        most: int,
        known: pd.Index | None = None,
        numbered: bool = True,
    ) -> None:
        self._table, self.column, self._plural, self._most = table, column, plural, most
        self._known, self._numbered = known, numbered and known is None
        self._missing = Missing(("", *SPREADSHEET_ERRORS), table.missing_in(column, options))
        self._for_all = Missing((), options.missing)
        self._codes: dict[str, int] = {}
        self._labels: list[Label] = []
        self._spellings: dict[str, dict[str, None]] = defaultdict(dict)
        self._seen: dict[str, int] = {}
        self._sorted = _sorted([])

    def read(self, batch: Batch) -> pd.Categorical:
        """The batch's labels, among all those so far."""
        codes = _coded(self._table, batch, self.column, self._code)
        if new := list(self._codes)[len(self._labels) :]:
            if self._numbered and not all(map(_WHOLE.fullmatch, new)):
                if self._labels:
                    raise NotNumberedError(self.column)
                self._numbered = False
            self._labels += map(self.label, new)
            self._sorted = _sorted(self._labels)
        return _categorical(codes, *self._sorted)

    def label(self, text: str) -> Label:
        """What this text would be in the column."""
        if self._known is not None:
            return matching_label(text, self._known)
        whole = self._numbered and _WHOLE.fullmatch(text.strip())
        return int(whole[1]) if whole else _as_label(text)

    def _code(self, text: str) -> int:
        if text in self._seen:
            return self._seen[text]
        label = _as_label(text)
        if label in self._missing:
            if is_figure(label) and label in self._for_all:
                self._caution(
                    f"the label {label} counts as no value too, since --missing holds for every "
                    f"column. To keep it, name the column that is meant: --missing COL={label}."
                )
            return -1
        self._spellings[_likeness(label)][normalize("NFC", text)] = None
        code = self._seen[text] = self._codes.setdefault(label, len(self._codes))
        if code >= self._most:
            raise ValueError(_too_many(self._most, self._plural))
        return code

    def refuse_ids(self, rows: int) -> None:
        """Labels that hardly repeat are a mistake even in a file too small to reach the limit."""
        if len(self._codes) > max(50, 0.8 * rows):
            problem = f"{rows:,} rows have {len(self._codes):,} different labels. {_ID_ADVICE}"
            raise self._table.error(None, self.column, problem)

    def finish(self) -> None:
        """Caution against labels that may be one, or none."""
        for spellings in [list(s) for s in self._spellings.values() if len(s) > 1][:5]:
            merged = len({self.label(text) for text in spellings}) == 1
            outcome = (
                "count as one" if merged else "are kept apart; if they are one, spell them alike"
            )
            plain = len({"".join(text.split()).casefold() for text in spellings}) == 1
            how = "case or spaces" if plain else "a final full stop or the form of a character"
            self._caution(f"the labels {listed(spellings)} differ only in {how}, and {outcome}.")
        for label in self._codes:
            if label.lower() in ("na", "n/a", "nan", "null"):
                self._caution(
                    f"{quoted(label)} counts as a label. "
                    f"If it means no value, add --missing {label}."
                )

    def _caution(self, problem: str) -> None:
        self._table.caution(problem, column=self.column)


class IdReader:
    """One column's IDs. None are remembered, so there may be any number of them."""

    def __init__(self, table: Table, column: int, options: ReadOptions) -> None:
        self._table, self._column = table, column
        self._missing = Missing(NO_VALUE, table.missing_in(column, options))

    def read(self, batch: Batch) -> pd.arrays.ArrowExtensionArray:
        """As text, with a null where a row has none."""
        try:
            cells = pc.utf8_trim_whitespace(batch.columns[self._column].cast(pa.string()))
        except pa.ArrowException:
            problem = f"it holds {batch.columns[self._column].type} values. Convert them to text."
            raise self._table.error(batch.rows[0], self._column, problem) from None
        is_missing = pc.is_in(pc.utf8_lower(cells), pa.array(self._missing.words))
        known = pc.if_else(is_missing, None, cells) if is_missing.true_count else cells
        return pd.arrays.ArrowExtensionArray(known)


class JoinedLabels:
    """The labels of several columns as one text, such as 'B, mobile'."""

    def __init__(self, table: Table, parts: Sequence[LabelReader], plural: str, most: int) -> None:
        self._table, self._parts, self._plural, self._most = table, parts, plural, most
        self._codes: dict[tuple[Label, ...], int] = {}

    def read(self, batch: Batch) -> pd.Categorical:
        """The batch's labels, among all those so far. A row that lacks any part has none."""
        parts = [part.read(batch) for part in self._parts]
        combined = np.zeros(len(batch.rows), dtype=np.int64)
        for part in parts:
            combined = pd.factorize(combined * (len(part.categories) + 1) + part.codes + 1)[0]
        # Codes are numbered as they first appear, so each first appears at a new maximum.
        firsts = np.flatnonzero(np.diff(np.maximum.accumulate(combined), prepend=-1))
        codes = [
            -1 if any(map(pd.isna, key)) else self._codes.setdefault(key, len(self._codes))
            for key in zip(*(list(part[firsts]) for part in parts), strict=True)
        ]
        labels = [", ".join(map(str, key)) for key in self._codes]
        if len(labels) > self._most:
            raise self._table.error(None, None, _too_many(self._most, self._plural))
        if len(set(labels)) < len(labels):
            problem = "commas in the labels make two combinations look alike. Remove those commas."
            raise self._table.error(None, None, problem)
        return _categorical(np.array(codes, dtype=int)[combined], *_sorted(labels))

    def label(self, text: str) -> str:
        """What this text would be among the labels."""
        return _as_label(text)


def _too_many(most: int, plural: str) -> str:
    return f"there are over {most:,} {plural}, which is the limit. {_ID_ADVICE}"


def _sorted(labels: Sequence[Label]) -> tuple[Array, pd.CategoricalDtype]:
    """Each label's index among the distinct ones, then −1 for none; and those labels in order."""
    distinct: dict[Any, None] = dict.fromkeys(labels)
    mixed = len({isinstance(label, str) for label in distinct}) > 1
    indices = {label: i for i, label in enumerate(sorted(distinct, key=str if mixed else None))}
    return np.array([*map(indices.get, labels), -1]), pd.CategoricalDtype(list(indices))


def _categorical(codes: Array, indices: Array, kind: pd.CategoricalDtype) -> pd.Categorical:
    return pd.Categorical.from_codes(indices.take(codes), dtype=kind, validate=False)


def _as_word(text: str) -> str:
    """An outcome in any case, and without the decimals that a gap gives a column of integers."""
    return re.sub(r"^(-?\d+)[.,]0{1,2}$|^([01])[.,]0+$", r"\1\2", _as_label(text).casefold())


def has_outcome_words(column: pa.Array) -> bool:
    """Whether any cell is true, false, yes or no."""
    if column.type != pa.string():
        return bool(column.type == pa.bool_())
    words = [word for word in _OUTCOMES if word.isalpha()]
    return bool(
        pc.is_in(
            pc.utf8_trim_whitespace(pc.utf8_lower(column.unique())), pa.array(words)
        ).true_count
    )


class OutcomeReader:
    """Reads 1/0, true/false or yes/no in any case, or else one named word for success."""

    def __init__(
        self, table: Table, column: int, options: ReadOptions, success: str | None
    ) -> None:
        self._table, self._column = table, column
        self._success = None if success is None else _as_word(success)
        self._missing = Missing(NO_VALUE, table.missing_in(column, options))
        self._failures: dict[str, None] = {}
        self._succeeded = False

    def read(self, batch: Batch) -> Array:
        """1, 0, or −1 where the outcome is missing: shape (rows,)."""
        return _coded(self._table, batch, self._column, self._code)

    def _code(self, text: str) -> int:
        word = _as_word(text)
        if word == self._success:
            self._succeeded = True
            return 1
        if text in self._missing:
            return -1
        if self._success is not None:
            if len(self._failures) < 20:
                self._failures[text.strip()] = None
            return 0
        if word not in _OUTCOMES:
            raise ValueError(
                f"{quoted(text[:60])} is not 1/0, true/false or yes/no. Correct it, or name the "
                "word for a success with --success."
            )
        return _OUTCOMES[word]

    def notes(self) -> list[str]:
        """What was taken for a failure. Warns if the named success never occurred."""
        if self._success is None:
            return []
        if not self._succeeded:
            hint = nearest(self._success, self._failures)
            self._table.caution(f"no outcome is {quoted(self._success)}. {hint}")
        return [f"Counted as failures: {listed(self._failures) or 'nothing'}."]
