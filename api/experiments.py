"""A whole experiment from a table."""

from collections.abc import Callable, Mapping, Sequence, Sized
from dataclasses import dataclass
from functools import cached_property, partial

import pandas as pd

from conjugacy.core.display import Panel
from conjugacy.core.errors import warn
from conjugacy.core.identifiers import unit_columns
from conjugacy.core.inputs import over_rows
from conjugacy.core.labels import as_pandas
from conjugacy.core.partitions import is_dask
from conjugacy.core.sums import Additive
from conjugacy.core.types import Column, Label, Table
from conjugacy.core.wording import nearest, quoted
from conjugacy.inference.decisions.ranking import Better
from conjugacy.inference.experiments.analysis import Analysis
from conjugacy.inference.experiments.design import (
    DEFAULT_MARGIN,
    DEFAULT_TOLERANCE,
    Amount,
    ByMetric,
    Design,
)
from conjugacy.inference.experiments.kinds import KindName
from conjugacy.inference.experiments.passes import tallied
from conjugacy.reports.answer import Answer
from conjugacy.reports.experiment.answer import experiment_answer
from conjugacy.reports.terminal import answer_panels


@dataclass(frozen=True, eq=False, repr=False)
class Experiment(Analysis):
    """`decision` is "choose", "either" or "keep collecting", and `choice` the arm or None.

    `message` says it in words. `split` checks the arms' sizes, `effects` sets each arm against the
    control, `segments` does so within segments, `more_units` is what a decision still needs, and
    `fits` holds each metric's ordinary fit. `report(experiment, path)` writes its page.
    """

    @cached_property
    def _answer(self) -> Answer:
        return experiment_answer(self)

    @property
    def message(self) -> str:
        """The decision and its reasons, after any alarm about the split."""
        return " ".join(filter(None, [self._answer.alarm, *self._answer.answer]))

    @property
    def cautions(self) -> list[str]:
        """What in the data should make a reader doubt the decision."""
        return self._answer.every_caution

    @property
    def _panels(self) -> list[Panel]:
        return answer_panels(self._answer, details=True)

    def __repr__(self) -> str:
        return "\n\n".join(map(Panel.text, self._panels)).lstrip()

    def _repr_html_(self) -> str:
        return "".join(map(Panel.html, self._panels))


def experiment(
    table: Table,
    by: str,
    control: Label,
    metrics: str | Sequence[str],
    *,
    kind: ByMetric[KindName] | None = None,
    better: ByMetric[Better] = "higher",
    margin: ByMetric[Amount] = DEFAULT_MARGIN,
    tolerance: Amount = DEFAULT_TOLERANCE,
    split: Mapping[Label, float] | Sequence[float] | None = None,
    segments: str | Sequence[str] = (),
    before: ByMetric[str] | None = None,
    prob: float = 0.95,
    unit: str | None = None,
    denominator: ByMetric[str] | None = None,
    cap: ByMetric[Amount] | None = None,
) -> Experiment:
    """Check the split, set each arm against the control on each metric, and decide.

    The column `by` of `table` names each row's arm. The first of `metrics`
    decides: an arm will do if E[best value − its value] ≤ `tolerance`. The others are guards, on
    which it must be no worse than the control by `margin`, with probability 90%. Both amounts are
    in the metric's units, or a percentage of the control's value as text.

    A column of yes and no is a "rate", and any other a "mean", unless `kind` says otherwise.
    `before` is a column measured before the experiment, to adjust for. These two, `better` and
    `margin` may be dicts by metric. `split` is the intended share of each arm; by default, equal.

    Each row is a unit, unless the column `unit` says whose it is. A metric is then the mean of all
    rows, with the uncertainty of the units. With a `denominator` it is the ratio of two columns'
    sums, and with the unit as that, each unit's total. `cap` limits every row at a value, or at a
    quantile of all arms together such as "99.9%". Both may be dicts by metric.

    >>> import conjugacy as cj
    >>> table = {"page": ["old", "new"] * 500, "bought": [0, 1] * 30 + [1, 1] * 40 + [0, 0] * 430}
    >>> result = cj.experiment(table, by="page", control="old", metrics="bought")
    >>> result.decision, result.choice
    ('choose', 'new')
    """
    design = Design(
        by=by,
        control=control,
        metrics=[metrics] if isinstance(metrics, str) else list(metrics),
        kind=kind,
        better=better,
        margin=margin,
        tolerance=tolerance,
        split=split,
        segments=[segments] if isinstance(segments, str) else list(segments),
        before=before,
        prob=prob,
        unit=unit,
        denominator=denominator,
        cap=cap,
    )
    frame = _frame(table)
    names = [*design.columns, *([] if unit else _identifiers(frame, design))]
    columns = _columns(frame, names)

    def over_table[S: Additive](statistics: Callable[[Mapping[str, Column]], S]) -> S:
        return over_rows(partial(_by_name, statistics, names), **columns)

    found = Experiment(design, tallied(design, over_table))
    for caution in found.cautions:
        warn(caution)
    return found


def _frame(table: Table) -> pd.DataFrame:
    frame: pd.DataFrame = table if is_dask(table) else as_pandas(table)
    if not (isinstance(frame, Mapping) or hasattr(frame, "columns")):
        raise ValueError(
            f"The table must be a frame or a dict of columns; got {type(table).__name__}. "
            "Read a file first, as with pd.read_csv, or use the command 'conjugacy experiment'."
        )
    return frame


def _identifiers(frame: pd.DataFrame, design: Design) -> list[str]:
    """Nobody asked for these columns, so one that is no plain column is passed over."""
    names = list(getattr(frame, "columns", frame))
    found = [name for name in unit_columns(names, design.columns) if names.count(name) == 1]
    if isinstance(frame, Mapping) and design.by in frame:
        sizes = {
            k: len(v) if isinstance(v, Sized) and not is_dask(v) else None for k, v in frame.items()
        }
        return [name for name in found if sizes[name] and sizes[name] == sizes[design.by]]
    return found


def _columns(frame: pd.DataFrame, names: Sequence[str]) -> dict[str, Column]:
    known = list(getattr(frame, "columns", frame))
    for name in names:
        if name not in known:
            raise ValueError(f"There is no column {quoted(name)}. {nearest(name, known)}")
    return {str(name): frame[name] for name in names}


def _by_name[S](
    statistics: Callable[[Mapping[str, Column]], S], names: Sequence[str], *columns: Column
) -> S:
    rows = dict(zip(names, (pd.Series(as_pandas(c), copy=False) for c in columns), strict=True))
    if len({len(column) for column in rows.values()}) > 1:
        raise ValueError("The columns differ in length. Give one value per row in each.")
    return statistics(rows)
