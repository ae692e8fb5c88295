"""A regression's effects in a manager's words: a sentence for each column, and their table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from unicodedata import category

import numpy as np
import pandas as pd

from conjugacy.core.arrays import Array
from conjugacy.core.display import Panel
from conjugacy.core.types import Label
from conjugacy.core.wording import chance, joined, percent, plain, quoted, rounded, rounded_percent
from conjugacy.models.linear_regression.effects import by_column
from conjugacy.models.metrics.metric import Quantity

_MOST_SENTENCES = 3
_MOST_LEVELS, _MOST_ROWS = 6, 28


@dataclass(frozen=True)
class PlottedEffects:
    """For d slopes: a column's name and its step or level, and `quantiles` of shape (levels, d).

    The largest `sizes` are drawn first. `baselines` has a level's reference, or else None.
    """

    names: Sequence[tuple[str, str]]
    quantiles: Array
    sizes: Array
    is_relative: bool = False
    baselines: Sequence[Label] = ()


@dataclass(frozen=True)
class Findings:
    """`effects` is an `effect_table`, and `names` are the fit's `columns`."""

    effects: pd.DataFrame
    names: Mapping[str, str]
    prob: float
    log: bool
    has_names: bool
    is_approximate: bool

    @property
    def _outcome(self) -> str:
        return self.names.get("outcome", "the outcome")

    @property
    def _interval(self) -> str:
        return f"{'approximate ' * self.is_approximate}{percent(self.prob, 6)} interval"

    def name(self, column: Label) -> str:
        """A column in a sentence."""
        return str(column) if self.has_names else f"column {column}"

    def sentences(self) -> list[str]:
        """The clearest columns first, then those whose direction is open."""
        columns = by_column(self.effects)
        clear = [rows for rows in columns if rows["is_clear"].any()]
        unclear = [rows for rows in columns if not rows["is_clear"].any()]
        if not clear:
            return [self._no_link(columns)]
        lines = [self._link(rows) for rows in clear[:_MOST_SENTENCES]]
        if len(columns) > 1:
            lines[0] = f"With the other columns held fixed, {self._link(clear[0], opens=False)}"
        if more := clear[_MOST_SENTENCES:]:
            lines.append(f"Also linked with {self._outcome}: {self._listed(more)}.")
        return lines + (
            [f"No clear link with {self._outcome}: {self._listed(unclear)}."] if unclear else []
        )

    def _listed(self, columns: list[pd.DataFrame]) -> str:
        return joined((self.name(rows["column"].iloc[0]) for rows in columns), 6)

    def _no_link(self, columns: list[pd.DataFrame]) -> str:
        which = self._listed(columns) if len(columns) < 4 else f"any of {len(columns):,} columns"
        return (
            f"These data show no clear link between {self._outcome} and {which}: "
            f"each {self._interval} includes no change."
        )

    def _link(self, rows: pd.DataFrame, opens: bool = True) -> str:
        """Of a numeric column, or of the level of a text that is furthest from its reference."""
        clear = rows[rows["is_clear"]]
        row = clear.loc[clear["coefficient"].abs().idxmax()]
        near, far = sorted((abs(row["lower"]), abs(row["upper"])))
        digits = _digits(row)
        size, low, high = (self._size(value, digits) for value in (abs(row["effect"]), near, far))
        change = f"{self._outcome} is {size} {'higher' if row['effect'] > 0 else 'lower'}"
        if self.names.get("unit") == "%" and not self.log:
            low, high = plain(near, digits), plain(far, digits)
        interval, column = f"({self._interval} {low} to {high})", self.name(row["column"])
        if row["level"] is None:
            step = self._step(row)
            return f"{'For' if opens else 'for'} each {step} more of {column}, {change} {interval}."
        sentence = (
            f"{'Where' if opens else 'where'} {column} is {quoted(row['level'])}, {change} than "
            f"for {quoted(row['baseline'])} {interval}."
        )
        widest = f" That is the widest of {len(clear):,} clear gaps from {quoted(row['baseline'])}."
        return sentence + widest * (len(clear) > 1)

    def _size(self, value: float, digits: int) -> str:
        return (
            percent(value, digits) if self.log else amount(value, self._outcome, self.names, digits)
        )

    def _step(self, row: pd.Series) -> str:
        return amount(row["step"], row["column"], self.names)

    def references(self) -> list[str]:
        """What the levels of each text column are set against."""
        texts = self.effects[self.effects["level"].notna()].drop_duplicates("column")
        pairs = zip(texts["column"], texts["baseline"], strict=True)
        each = [f"{quoted(level)} for {self.name(column)}" for column, level in pairs]
        return [f"Values are compared with a reference: {joined(each, 6)}."] if each else []

    def table(self) -> Panel:
        """Each column's effects, with a row for a reference, and the ends of a long list."""
        columns, rows = by_column(self.effects), []
        is_long = len(self.effects) + sum(c["level"].notna().any() for c in columns) > _MOST_ROWS
        for each in columns:
            rows += self._rows(each, _MOST_LEVELS if is_long else len(each))
        header = ["column", "value", "change", "lower", "upper", "chance above 0"]
        title = f"Change in {self._outcome}, the clearest column first, with {self._interval}s"
        return Panel(title, [pd.DataFrame(rows, columns=header)])

    def _rows(self, effects: pd.DataFrame, most: int) -> list[list[str]]:
        first = effects.iloc[0]
        name, blank = self.name(first["column"]), [""] * 3
        if first["level"] is None:
            return [[name, f"+{self._step(first)}", *self._cells(first)]]
        ordered = effects.sort_values("effect", ascending=False, kind="stable")
        rows = [[name, str(row["level"]), *self._cells(row)] for _, row in ordered.iterrows()]
        if len(rows) > most + 1:
            rows[most // 2 : -most // 2] = [[name, f"({len(rows) - most:,} more)", "...", *blank]]
        return [[name, str(first["baseline"]), "reference", *blank], *rows]

    def _cells(self, row: pd.Series) -> list[str]:
        written = rounded_percent if self.log else rounded
        ends = [
            written(row[key], _digits(row), signed=True) for key in ("effect", "lower", "upper")
        ]
        return [*ends, chance(row["p_above_0"])]


def _digits(row: pd.Series) -> int:
    """Enough to keep the ends of an interval apart."""
    far, width = max(abs(row["lower"]), abs(row["upper"])), row["upper"] - row["lower"]
    if not 0 < far < np.inf:
        return 3
    return int(np.clip(2 + np.log10(far / max(width, 1e-9 * far)), 3, 9))


def amount(value: float, column: Label, names: Mapping[str, str], digits: int = 3) -> str:
    """A difference in a column, with any unit that its cells had: '10 mm' or '$1,000'."""
    # Unlike a probability, a difference may be rounded to 1.
    value = float(f"{value:.{digits}g}") if value < 1 else value
    unit = names.get(f"unit of {column}", "")
    if unit and category(unit[-1]) == "Sc":
        return f"{unit}{plain(value, digits)}"
    words = Quantity("", unit=unit).difference(value, digits)
    return "1 percentage point" if words == "1 percentage points" else words
