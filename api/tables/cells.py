"""What the text of a cell looks like, and quick questions about a column of text."""

import re
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from conjugacy.core.arrays import Array

SPREADSHEET_ERRORS = ("#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!")
_DASHES = ("-", "--", "–", "—")
NO_VALUE = ("", "na", "n/a", "nan", "null", "none", "?", ".", *_DASHES, *SPREADSHEET_ERRORS)
OTHER_MARK = {".": ",", ",": "."}
SPACERS = " '’\u00a0\u202f"
CURRENCY = (
    r"[A-Z]{0,3}[$€£¥₹₩₽₺₪₫₱₦฿]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|NZD|SEK|NOK|DKK|PLN|CZK|BRL"
    r"|MXN|ZAR|kr|Kč|zł"
)
_FIGURE = re.compile(rf"\s*[-+−(<>]*({CURRENCY})?[-+−(\s]*[.,]?\d")


def is_figure(cell: str) -> bool:
    """Whether it begins as a number, a date or an amount of money does."""
    return bool(_FIGURE.match(cell))


def has_value(cell: str) -> bool:
    """Whether it is neither blank nor a word for no value."""
    return cell.strip().lower() not in NO_VALUE


def first_true(mask: pa.Array) -> int:
    """The first position at which an Arrow mask is true, or −1."""
    return int(pc.index(mask, True).as_py())


def is_blank(column: pa.Array) -> Array:
    """The mask of cells that are null, empty or all spaces."""
    if column.type != pa.string():
        return np.asarray(column.is_null(nan_is_null=True).to_numpy(zero_copy_only=False))
    blank = pc.equal(pc.binary_length(column), 0)
    # As signed bytes, those of every kind of space are at most that of the plain one.
    if np.frombuffer(raw_text(column), np.int8).min(initial=127) <= ord(" "):
        blank = pc.or_(blank, pc.utf8_is_space(column))
    return np.asarray(blank.fill_null(True).to_numpy(zero_copy_only=False))


def raw_text(column: pa.Array) -> bytes:
    """All cells end to end, to rule something out faster than cell by cell."""
    data = column.buffers()[2] if column.type == pa.string() else None
    return b"" if data is None else bytes(data.to_pybytes())


def may_have_letters(text: bytes) -> bool:
    """Digits and their signs all come before the letters."""
    return bool(np.frombuffer(text, np.uint8).max(initial=0) >= ord("A"))


def text_row(columns: list[pa.Array], at: int) -> list[str]:
    """One row's cells, trimmed."""
    cells = (column[int(at)].as_py() for column in columns)
    return ["" if cell is None else str(cell).strip() for cell in cells]


class Missing:
    """The cells that mean no value: the `usual` words, and the user's `own` words and numbers."""

    def __init__(self, usual: Iterable[str], own: Iterable[str]) -> None:
        self.own = [word.strip().lower() for word in own]
        self.words = [*usual, *self.own]

    def numbers(self, mark: str = ".") -> list[float]:
        """Those of the user's, as a file with this decimal mark would write them, or the other."""
        return [value for word in self.own if (value := _number(word, mark)) is not None]

    def __contains__(self, cell: str) -> bool:
        """A number matches by value, so -200 is also -200.0."""
        text = cell.strip().lower()
        return text in self.words or (bool(self.own) and _number(text, ".") in self.numbers())


def number_pattern(mark: str) -> str:
    """A number with this decimal mark, and any thousands separator."""
    grouped = rf"[1-9]\d{{0,2}}([{OTHER_MARK[mark]}{SPACERS}]\d{{3}})+"
    grouped += r"|[1-9]\d?(,\d\d)+,\d{3}" if mark == "." else ""  # as in India
    return rf"^[-+]?((\d+|{grouped})([{mark}]\d*)?|[{mark}]\d+)([eE][-+]?\d+)?$"


def _number(text: str, mark: str) -> float | None:
    text = text.replace("−", "-")
    for each in (mark, OTHER_MARK[mark]):
        if re.match(number_pattern(each), text):
            return float(re.sub(f"[{OTHER_MARK[each]}{SPACERS}]", "", text).replace(",", "."))
    return None
