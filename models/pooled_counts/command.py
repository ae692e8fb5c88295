"""`conjugacy pool --events`."""

from dataclasses import replace

import pandas as pd

from conjugacy.models.command import BY, UNIT, Column, Command, Rows, Setting, Settings
from conjugacy.models.gamma_poisson.command import events_and_exposure
from conjugacy.models.gamma_poisson.statistics import Events
from conjugacy.models.pooled_counts.closed_form import PooledCounts
from conjugacy.models.pooled_means.command import pooled_by_unit


def _rows(rows: Rows, settings: Settings) -> tuple[pd.Series, pd.Series, pd.Series | None]:
    return rows["events"], rows["by"], rows.get("exposure")


def _statistics(model: PooledCounts, rows: Rows, settings: Settings) -> Events:
    events, exposure = events_and_exposure(rows)
    return model.statistics(events, rows["by"], exposure)


COMMAND = Command(
    name="pool",
    purpose="rank many small groups by their events per exposure",
    examples=("counties.csv --by county --events cases --exposure people --better lower",),
    columns=(
        replace(BY, required=True),
        Column("events", "count", "the number of events in each row", "outcome", is_summary=True),
        Column("exposure", "non-negative", "each row's time or size at risk (default: 1)", "size"),
        UNIT,
    ),
    forms=(("events",), ("events", "exposure")),
    settings=(
        Setting("strength_scale", "the population is expected to be worth 3N events", metavar="N"),
        Setting(
            "prior_mean",
            "with --events: a guess of the rate, good to a factor of 10 (default: the overall one)",
            metavar="RATE",
        ),
    ),
    model=lambda settings: PooledCounts(
        settings.get("strength_scale", 1.0), settings.get("prior_mean")
    ),
    statistics=_statistics,
    rows=_rows,
    pairs=events_and_exposure,
    by_unit=pooled_by_unit,
)
