"""From an experiment's table to its tally: in one pass, unless a cap or a ratio needs another."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Protocol

import numpy as np

from conjugacy.core.arrays import Array
from conjugacy.core.quantiles import Histogram, quantile
from conjugacy.core.sums import Additive
from conjugacy.core.types import Column
from conjugacy.core.wording import plain, quoted
from conjugacy.inference.experiments.design import Design, as_number, is_relative
from conjugacy.inference.experiments.rows import ArmRows, read_rows
from conjugacy.inference.experiments.tally import Covariates, Tally
from conjugacy.inference.experiments.units import UnitRows


class Pass(Protocol):
    """Sums a function over the table's batches, each given as columns by name."""

    def __call__[S: Additive](self, statistics: Callable[[Mapping[str, Column]], S], /) -> S: ...


def tallied(design: Design, over_table: Pass) -> Tally:
    """The tally of the whole table."""
    capped = ((name, _limit(design, name, over_table)) for name in design.metrics)
    limits = {name: limit for name, limit in capped if limit is not None}
    read = partial(read_rows, design, limits)
    if design.unit is None:
        total = over_table(lambda rows: Tally.of(design, read(rows)))
        if any(map(design.before_of, design.ratios)):
            more = over_table(lambda rows: _of_ratios(design, total, read(rows)))
            total = replace(total, covariates=total.covariates + more)
        return replace(total, limits=limits)
    by_unit = over_table(lambda rows: UnitRows.of(design, read(rows)))
    units = by_unit.as_rows(design)
    total = by_unit.completing(design, Tally.of(design, units))
    more = _of_ratios(design, total, units) if design.covariates else Covariates()
    return replace(total, covariates=total.covariates + more, limits=limits)


def _of_ratios(design: Design, total: Tally, rows: ArmRows) -> Covariates:
    return Covariates.of(design, rows, total.linearised(rows))


def _limit(design: Design, name: str, over_table: Pass) -> float | None:
    """The value at which a metric is capped. Yes and no have no quantile worth capping at."""
    if (cap := design.cap_of(name)) is None or not is_relative(cap):
        return None if cap is None else as_number(cap)
    alone = replace(design, segments=())

    def counted(count: Callable[[Array], Histogram]) -> Histogram:
        return over_table(lambda rows: count(read_rows(alone, {}, rows).values[name]))

    first = counted(Histogram.of)
    if (values := first.values) is not None and np.isin(values, (0, 1)).all():
        return None
    limit = quantile(as_number(cap), first, counted)
    if values is not None and len(values) > 1 and limit == values[0]:
        raise ValueError(
            f"At least {cap} of {quoted(name)} is {plain(limit)}, so that cap would make every row "
            "alike. Give a higher percentage, or a value."
        )
    return limit
