"""Cautions about the rows themselves, which any family may have cause to give."""

import shlex
from collections.abc import Mapping, Sequence

import pandas as pd

from conjugacy.core.audience import worded
from conjugacy.core.caution import Caution, Gravity
from conjugacy.core.extremes import DecidingRow, Extremes
from conjugacy.core.identifiers import Repeats, is_id_name
from conjugacy.core.labels import is_named
from conjugacy.core.types import Label
from conjugacy.core.wording import counted, joined, listed, percent, plain, quoted

_MOST_COLUMNS = 3


def of_sentinels(columns: Mapping[str, Extremes]) -> list[str]:
    """One for each set of values. The keys are words for the columns, as "column 'age'"."""
    by_values: dict[tuple[float, ...], list[str]] = {}
    for name, extremes in columns.items():
        if (marked := extremes.sentinels()).any():
            by_values.setdefault(tuple(extremes.values[marked].tolist()), []).append(name)
    return [
        _sentinels(values, names, columns[names[0]])
        for values, names in list(by_values.items())[:_MOST_COLUMNS]
    ]


def of_sentinel_columns(frame: pd.DataFrame) -> list[str]:
    """The same for the numbers of a table."""
    numbers = frame.select_dtypes("number", exclude="timedelta")
    cells = {name: column.dropna().to_numpy(float) for name, column in numbers.items()}
    return of_sentinels(
        {f"column {quoted(key)}": Extremes.of(x) for key, x in cells.items() if len(x)}
    )


def _sentinels(values: Sequence[float], names: list[str], first: Extremes) -> str:
    marked, typed = first.sentinels(), [_typed(value) for value in values]
    rows, others = first.counts[marked].sum(), first.values[~marked]
    where = f"{'' if first.exact else 'at least '}{plain(rows)} of {counted(first.rows, 'row')}"
    rest = f" The others lie from {plain(others[0])} to {plain(others[-1])}." if first.exact else ""
    also = f" The same holds for {joined(names[1:])}." if names[1:] else ""
    remedy = worded(
        python="replace it with NaN", command="add " + " ".join(f"--missing {v}" for v in typed)
    )
    text = (
        f"{names[0][0].upper()}{names[0][1:]} holds {joined(typed, 6)} in {where}, far from all "
        f"other values.{rest}{also} If that is a code for no value, it distorts the answer: "
        f"{remedy}."
    )
    option = f"If {joined(typed, 6)} stands for no value, this is wrong: {remedy}."
    return Caution(text, Gravity.WRONG, option=option)


def _typed(value: float) -> str:
    """With every digit, so that it matches the cell."""
    return f"{value:.0f}" if value.is_integer() and abs(value) < 1e15 else repr(value)


def of_repeats(columns: Mapping[str, Repeats]) -> list[str]:
    """For columns of IDs that the user did not name as the unit. One is enough to go on with."""
    if not columns:
        return []
    column, found = max(columns.items(), key=lambda item: item[1].is_grave)
    remedy = worded(python=f"unit={quoted(column)}", command=f"--unit {shlex.quote(column)}")
    text = (
        f"The column {quoted(column)} looks like an ID, and repeats: {counted(found.rows, 'row')}"
        f"{' that were looked at' if found.is_sample else ''} have {plain(found.ids)} different "
        "values. Rows of one unit are alike, so counting each on its own makes the answer look "
        f"surer than it is. Add {remedy}."
    )
    if not found.is_grave:
        return [text]
    option = f"This may be far too sure, as {quoted(column)} repeats: run it again with {remedy}."
    return [Caution(text, Gravity.WRONG, option=option)]


def of_row_numbers(frame: pd.DataFrame) -> list[str]:
    """A row number predicts the class in a sorted table, and nowhere else."""
    if not is_named(frame.columns) or len(frame) < 20:
        return []
    whole = [(name, column) for name, column in frame.items() if column.dtype.kind in "iu"]
    suspects = [
        name
        for name, column in whole
        if (column.is_monotonic_increasing or is_id_name(name)) and column.is_unique
    ]
    caution = (
        f"Column {listed(suspects)} looks like a row number or an ID, but is used as a number. "
        "Leave it out, unless it is a measurement."
    )
    return [caution] if suspects else []


def of_deciding_rows(columns: Mapping[str, DecidingRow]) -> list[str]:
    """One for each row. The keys are words for the columns."""
    by_row: dict[Label, dict[str, DecidingRow]] = {}
    for name, found in sorted(columns.items(), key=lambda item: -item[1].share):
        by_row.setdefault(found.row, {})[name] = found
    return [_deciding_row(row, cells) for row, cells in list(by_row.items())[:_MOST_COLUMNS]]


def _deciding_row(row: Label, cells: Mapping[str, DecidingRow]) -> str:
    held = joined(f"{plain(found.value)} in {name}" for name, found in cells.items())
    share = min(found.share for found in cells.values())
    subject = "One row" if row is None else f"Row {quoted(row)}"
    return (
        f"{subject} alone decides much of the fit: it has {held}, which is "
        f"{'nearly all' if share > 0.99 else percent(share, 2)} of the variation there. Check it, "
        "and see whether the answer holds without it."
    )


def of_columns(
    extremes: Mapping[Label, Extremes],
    moments: Mapping[Label, tuple[float, float]],
    words: Mapping[Label, str],
    least_share: float = 0.0,
) -> list[str]:
    """Sentinels and deciding rows in a table. `moments` has each column's mean and sd."""
    named = {key: words.get(key, f"column {quoted(key)}") for key in extremes}
    rows = {key: extremes[key].deciding_row(*moments[key]) for key in extremes if key in moments}
    deciding = {named[key]: row for key, row in rows.items() if row and row.share > least_share}
    sentinels = of_sentinels({named[key]: each for key, each in extremes.items()})
    return sentinels + of_deciding_rows(deciding)


def of_lost_labels(names: Sequence[str], dropped: int) -> list[str]:
    """For labels that have no rows left, such as "team 'packing'"."""
    if not (names and dropped):
        return []
    lost = (
        f"Once the {counted(dropped, 'row')} with a missing value are left out, there is no row of "
        f"{joined(names)}, so the data say nothing of {'them' if names[1:] else 'it'}."
    )
    # A command's reader of tables says so itself, and names the column with the gaps.
    return list(filter(None, [worded(python=lost, command="")]))
