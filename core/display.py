"""Tidy tables for terminals and notebooks."""

from collections.abc import Sequence
from dataclasses import dataclass
from html import escape

import numpy as np
import pandas as pd

from conjugacy.core.wording import number

_MOST_ROWS = 30


@dataclass(frozen=True)
class Panel:
    """A title, leading lines, tables and notes, which print as plain text or as HTML."""

    title: str
    tables: Sequence[pd.DataFrame] = ()
    notes: Sequence[str] = ()
    lead: Sequence[str] = ()

    def text(self) -> str:
        tables = [as_text(table).to_string(index=False) for table in self.tables]
        return "\n".join([self.title, *self.lead, *tables, *self.notes])

    def html(self) -> str:
        tables = "".join(as_text(table).to_html(index=False, border=0) for table in self.tables)
        lead, notes = (
            "".join(f"<p>{escape(line)}</p>" for line in lines) for lines in (self.lead, self.notes)
        )
        # The classes stop MathJax from reading a label such as "$5 to $10" as a formula.
        return (
            '<div class="tex2jax_ignore mathjax_ignore">'
            f"<p><b>{escape(self.title)}</b></p>{lead}{tables}{notes}</div>"
        )


class Displayed:
    """Gives a class both of its displays from one `as_panel` method."""

    __slots__ = ()

    def as_panel(self) -> Panel:
        raise NotImplementedError

    def __repr__(self) -> str:
        return self.as_panel().text()

    def _repr_html_(self) -> str:
        return self.as_panel().html()


def cell(value: object, digits: int = 4) -> str:
    """One table cell as text."""
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    return number(value, digits) if isinstance(value, float | np.floating) else str(value)


def digits_needed(table: pd.DataFrame) -> int:
    """Significant digits that keep close numbers apart, as the ends of a narrow interval."""
    floats = table.select_dtypes("float")
    values = floats.to_numpy()
    if {"lower", "upper"} <= set(floats.columns):
        values = table[["lower", "upper"]].to_numpy(dtype=float)
    elif values.shape[1] == 1:
        values = values.T
    else:
        return 4
    with np.errstate(all="ignore"):
        closeness = np.abs(values).max(axis=1, initial=0) / np.ptp(values, axis=1)
    worst = closeness[np.isfinite(closeness)].max(initial=1)
    return int(np.clip(np.ceil(np.log10(worst)) + 2, 4, 15))


def as_text(table: pd.DataFrame) -> pd.DataFrame:
    """The first rows of a table, with every cell as text."""
    head = table.head(_MOST_ROWS)
    shown = head.astype(object).map(cell, digits=digits_needed(head) if len(head) else 4)
    if len(table) > _MOST_ROWS:
        more = [f"({len(table) - _MOST_ROWS:,} more)", *["..."] * (table.shape[1] - 1)]
        shown = pd.concat([shown, pd.DataFrame([more], columns=shown.columns)])
    return shown
