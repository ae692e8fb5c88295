"""`conjugacy pool --value`."""

from dataclasses import replace

import numpy as np
import pandas as pd

from conjugacy.core.sums import GroupSums
from conjugacy.core.types import FittedRows
from conjugacy.models.command import (
    BY,
    UNIT,
    Column,
    Command,
    Rows,
    Setting,
    Settings,
    refuse_rows,
    sums_by,
)
from conjugacy.models.grouped import ratio
from conjugacy.models.pooled_means.closed_form import PooledMeans
from conjugacy.models.ratio_of_sums.command import by_unit
from conjugacy.models.ratio_of_sums.statistics import PairsByUnit


def _of_summaries(model: PooledMeans, rows: Rows) -> GroupSums:
    """Several rows may summarise parts of one group."""
    by, (mean, sd, count) = rows["by"], (rows[k].to_numpy() for k in ("value", "sd", "rows"))
    total: pd.Series = sums_by(by, count)
    centre = sums_by(by, count * mean) / total
    gaps = mean - centre.fillna(0).to_numpy()[by.cat.codes]
    scatter = sums_by(by, np.maximum(count - 1, 0) * sd**2 + count * gaps**2)
    return model.statistics(means=centre, sds=np.sqrt(scatter / (total - 1).clip(1)), counts=total)


def _statistics(model: PooledMeans, rows: Rows, settings: Settings) -> GroupSums:
    if "sd" in rows:
        return _of_summaries(model, rows)
    if "error" not in rows:
        return model.statistics(rows["value"], rows["by"])
    problem = "a standard error must be above 0. Correct the row, or leave it out."
    refuse_rows(rows["error"] == 0, rows["error"], lambda _: problem)
    return model.statistics(groups=rows["by"], estimates=rows["value"], errors=rows["error"])


def _rows(rows: Rows, settings: Settings) -> FittedRows | None:
    if "sd" in rows:
        return None
    return tuple(rows[name] for name in ("value", "by", "error") if name in rows)


def _pairs(rows: Rows) -> tuple[pd.Series, pd.Series | None]:
    weights = rows["error"] ** -2 if "error" in rows else rows.get("rows")
    return rows["value"] * (1 if weights is None else weights), weights


def _unit_averages(total: PairsByUnit) -> GroupSums:
    cells = total.units.cells
    groups = pd.Categorical.from_codes(cells.codes, cells.groups)
    averages = PooledMeans().statistics(ratio(cells.sums["s"], cells.sums["d"]), groups)
    # An average hides a code for no value, which the rows' own extremes show.
    return replace(averages, dropped=total.dropped, extremes=total.extremes)


def pooled_by_unit(command: Command) -> Command:
    """Any form of `pool` under `--unit`: the average of each unit's rows is one measurement."""
    return replace(
        by_unit(command),
        model=lambda settings: PooledMeans(),
        settle=_unit_averages,
        finish=command.finish,
    )


COMMAND = Command(
    name="pool",
    purpose="rank many small groups by their means, or combine the estimates of several studies",
    examples=(
        "pupils.csv --by school --value score",
        "trials.csv --by study --value effect --error se",
    ),
    columns=(
        replace(BY, required=True),
        Column("value", "number", "each row's measurement, estimate or mean", "outcome"),
        Column(
            "error",
            "non-negative",
            "the standard error of each --value, as in a meta-analysis",
            is_summary=True,
        ),
        Column("sd", "non-negative", "the sd of the rows whose mean is --value", is_summary=True),
        Column("rows", "count", "how many rows that mean and --sd are of"),
        UNIT,
    ),
    forms=(("value",), ("value", "error"), ("value", "sd", "rows")),
    settings=(
        Setting(
            "tau_scale",
            "with --value: a generous guess of the sd between groups, in sds of the rows or, with "
            "--error, in the values' units (default: from the data)",
            metavar="SD",
        ),
    ),
    model=lambda settings: PooledMeans(settings.get("tau_scale")),
    statistics=_statistics,
    rows=_rows,
    pairs=_pairs,
    by_unit=pooled_by_unit,
)
