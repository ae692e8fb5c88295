"""The unit that a column's cells carry beside their numbers, as in US$5, 4.1% or 39 mm."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from conjugacy.core.wording import quoted
from conjugacy.tables.cells import CURRENCY, first_true, may_have_letters, raw_text

_SPACE, _DASH, _WORD = r"[\s\pZ]*", "[-–—]", r"[\pL°][\pL°/²³.]{0,7}"
_CELL = (
    rf"^{_SPACE}(?P<sign>[-+−(]?){_SPACE}(?P<before>{CURRENCY})?{_SPACE}"
    rf"(?P<number>[-+−(]?[.,]?\d(?:[\d.,'’\pZ]*\d)?[.,]?(?:[eE][-+]?\d+)?[-)]?|{_DASH})"
    rf"{_SPACE}(?P<after>{CURRENCY}|%|{_WORD})?{_SPACE}(?P<close>\)?){_SPACE}$"
)
_PLAIN_BYTES = b"0123456789.,+-eE() \t'"

WITH_WORD = rf"^[-+−]?\d[\d.,]*\s*{_WORD}$"
ACCOUNTING_ZERO = rf"^({CURRENCY}){_SPACE}{_DASH}$|^{_DASH}{_SPACE}({CURRENCY})$"


@dataclass(frozen=True)
class Measured:
    """A column's `cells` without their `units`, which are '' for a bare number and else null."""

    cells: pa.Array
    units: pa.Array | None = None

    @property
    def found(self) -> list[str]:
        """The units that occur, in that order."""
        return [""] if self.units is None else list(self.units.drop_null().unique().to_pylist())

    def first_with(self, unit: str) -> int:
        """The position of a cell with this unit, or −1. A bare 0 suits any, so it has none."""
        if self.units is None:
            return first_true(pc.match_substring_regex(self.cells, "[1-9]"))
        return first_true(pc.equal(self.units, unit))


def measured(column: pa.Array) -> Measured:
    """Takes the units off. The dash of an accounting format, as in '$ -', is its 0."""
    # The quickest searches come first, since taking every cell apart is slow.
    text = raw_text(column)
    may_have_unit = may_have_letters(text) or b"$" in text or b"%" in text
    if not (may_have_unit and text.translate(None, _PLAIN_BYTES)):
        return Measured(column)
    if not pc.match_substring_regex(column, rf"{CURRENCY}|%|\d{_SPACE}{_WORD}").true_count:
        return Measured(column)
    sign, before, number, after, close = pc.extract_regex(column, _CELL).flatten()
    units = pc.binary_join_element_wise(before, after, "")
    is_dash = pc.match_substring_regex(number, f"^{_DASH}$")
    is_money = pc.match_substring_regex(units, f"^({CURRENCY})$")
    is_bare_zero = pc.and_not(pc.equal(units, ""), pc.match_substring_regex(number, "[1-9]"))
    units = pc.if_else(pc.or_(pc.and_not(is_dash, is_money), is_bare_zero), None, units)
    bare = pc.if_else(is_dash, "0", pc.binary_join_element_wise(sign, number, close, ""))
    return Measured(pc.if_else(units.is_valid(), bare, column), units)


def is_currency(unit: str) -> bool:
    return bool(re.fullmatch(CURRENCY, unit))


def go_together(first: str, second: str) -> bool:
    """A currency's sign often stands in some rows only. With 5k beside 800, that would be wrong."""
    return first == second or ("" in (first, second) and is_currency(first + second))


def unit_role(column: object) -> str:
    """The key under which a fit's `columns` keep the unit of one of them."""
    return f"unit of {column}"


def unit_changed(column: object, fitted: Mapping[str, str], unit: str) -> str | None:
    """A caution, if a file's cells have another unit than those of a fit had."""
    before = fitted.get(unit_role(column), "")
    if not before or go_together(before, unit):
        return None
    return (
        f"The saved fit has {quoted(column)} in {quoted(before)}, where this file has "
        f"{quoted(unit) if unit else 'no unit'}. Nothing is converted: give both one unit."
    )
