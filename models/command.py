"""A family's command, as plain data: the command line reads the file and does the rest.

Besides the options that it declares, every command gets those for reading, checking, reporting and
saving, and `--count` for frequency tables. models/beta_bernoulli/command.py is an example.
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any, Literal, Protocol

import numpy as np
import pandas as pd

from conjugacy.core.arrays import Array
from conjugacy.core.sums import Additive
from conjugacy.core.types import FittedRows
from conjugacy.core.wording import quoted

type Holds = Literal[
    "label", "id", "outcome", "count", "non-negative", "number", "outcome or number", "features"
]
"""Labels arrive as a Categorical of every label so far, sorted, with one type and spelling in all
batches. An outcome is 1.0 or 0.0, and numbers are finite floats. Features are a frame, with floats
for a numeric column and a Categorical for one of text; unless named, they are all other columns.
IDs are as the file has them, without spaces around them, and there may be any number of them."""

type Rows = Mapping[str, pd.Series | pd.DataFrame]
"""A batch of complete rows: a Series for each `Column` that was given. It bears the file's name for
the column, and its index holds the rows' numbers in the file."""

type Settings = Mapping[str, Any]
"""The value of each `Setting` that was given."""


class Again(Protocol):
    """Another pass over the file: the sum of `statistics` over its batches."""

    def __call__[S: Additive](self, statistics: Callable[[Rows], S], /) -> S: ...


@dataclass(frozen=True)
class Column:
    """The option `--name COL`, which names a column of the file.

    The fit remembers the column's name under `role`. For labels, `plural` says what they are, at
    `most` so many may occur, and `several` columns may be joined into one label. With a column that
    `is_summary`, each row may well be a group of its own.
    """

    name: str
    holds: Holds
    help: str
    role: Literal["outcome", "by", "size", "cluster"] | None = None
    required: bool = False
    several: bool = False
    plural: str = "groups"
    most: int = 10_000
    is_summary: bool = False


BY = Column("by", "label", "the column that names each row's group, or several", "by", several=True)
UNIT = Column(
    "unit", "id", "whose row it is, where one user, school or patient has several", "cluster"
)


@dataclass(frozen=True)
class Setting:
    """The option `--name VALUE`, with hyphens for underscores.

    "labels" gives a list, and "numbers by label" a dict from pairs such as yes=0.7, with labels as
    the column `labels_of` has them. A setting `of_model` is saved with the fit, so `--update`
    refuses it. `group` is its heading in the help.
    """

    name: str
    help: str
    takes: Literal["number", "numbers", "word", "flag", "labels", "numbers by label"] = "number"
    metavar: str | None = None
    choices: tuple[str, ...] | None = None
    labels_of: str | None = None
    of_model: bool = True
    group: str = "prior"


def values_by_group(rows: Rows, settings: Settings) -> tuple[pd.Series, pd.Series | None]:
    """The arguments of `fit`, for a command with the columns --value and --by."""
    return rows["value"], rows.get("by")


def value_per_row(rows: Rows) -> tuple[pd.Series, None]:
    """The `pairs` of a command with the column --value."""
    return rows["value"], None


@dataclass(frozen=True, kw_only=True)
class Command:
    """`conjugacy NAME FILE ...`.

    The fit is `finish(model.from_statistics(total), settings)`, where `total` sums `statistics`
    over the batches. Statistics are a dataclass with a field `dropped`. `--update` takes the saved
    fit's `.model` in place of `model(settings)`.

    `forms` lists sets of columns, of which exactly one must be given. `known` gives a saved fit's
    labels by column, so that new rows are spelled to match: for features their names, and under
    "text" those that are text. `rows` turns all rows of a small file into `rows=` of the report.
    The defaults suit the columns --value and --by.
    `revisit(fit, again, columns)` completes a fit with what only a second pass can tell, such as
    its residuals; `columns` are the names of those that were given.

    `pairs` gives each row's numerator and denominator, or None for 1, and with it the command
    answers `--unit`: as a ratio of sums, or by the command that `by_unit` makes of it. `settle`
    ends the total of the batches, where they hold more than statistics.

    Families may share a command. They then differ in their `forms`, which choose among them.

    `decides` adds `--better`, `--tolerance`, `--threshold` and `--control`.
    """

    name: str
    purpose: str
    examples: tuple[str, ...]
    columns: tuple[Column, ...]
    forms: tuple[tuple[str, ...], ...] = ()
    settings: tuple[Setting, ...] = ()
    model: Callable[[Settings], Any]
    statistics: Callable[[Any, Rows, Settings], Any] = lambda model, rows, settings: (
        model.statistics(*values_by_group(rows, settings))
    )
    settle: Callable[[Any], Any] = lambda total: total
    pairs: Callable[[Rows], tuple[pd.Series, pd.Series | None]] | None = None
    by_unit: "Callable[[Command], Command] | None" = None
    finish: Callable[[Any, Settings], Any] = lambda fit, settings: fit
    revisit: Callable[[Any, Again, Collection[str]], Any] = lambda fit, again, columns: fit
    known: Callable[[Any], Mapping[str, pd.Index | None]] = lambda fit: {"by": fit.groups}
    rows: Callable[[Rows, Settings], FittedRows | None] | None = None
    decides: bool = True


class RowError(ValueError):
    """A mistake in one row, whose message begins with the row and the column."""


def refuse_rows(bad: Array, column: pd.Series, problem: Callable[[int], str]) -> None:
    """Name the first bad row, if there is one. `problem` words it, given its position."""
    if np.any(bad):
        first = int(np.argmax(bad))
        raise RowError(f"row {column.index[first]}, column {quoted(column.name)}: {problem(first)}")


def sums_by(labels: pd.Series | None, values: Array) -> float | pd.Series:
    """A Series with the sum for each label, those without rows included; or else one sum."""
    if labels is None:
        return float(np.sum(values))
    names = labels.cat.categories
    return pd.Series(np.bincount(labels.cat.codes, values, len(names)), names.tolist())


def given_together(settings: Settings, *names: str, without: tuple[str, ...] = ()) -> bool:
    """Whether these settings were given. Refuses only some of them, or them and their rivals."""
    given = [name in settings for name in names]
    if any(given) and (not all(given) or any(name in settings for name in without)):
        rivals = f", and without {' or '.join(map(option, without))}" if without else ""
        raise ValueError(f"Give {' and '.join(map(option, names))} together{rivals}.")
    return all(given)


def option(name: str) -> str:
    """As it is typed: --prior-mean."""
    return "--" + name.replace("_", "-")
