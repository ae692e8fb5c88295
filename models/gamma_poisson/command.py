"""`conjugacy counts`."""

import pandas as pd

from conjugacy.models.command import BY, UNIT, Column, Command, Rows, Setting, Settings, refuse_rows
from conjugacy.models.gamma_poisson.closed_form import GammaPoisson
from conjugacy.models.gamma_poisson.statistics import Events

_PRIOR = "prior (default: Jeffreys', alpha 0.5 and beta 0)"


def _rows(rows: Rows, settings: Settings) -> tuple[pd.Series, pd.Series | None, pd.Series | None]:
    if "time" not in rows:
        return rows["events"], rows.get("by"), rows.get("exposure")
    censored = 1 - rows["ended"] if "ended" in rows else rows.get("censored")
    return rows["time"], rows.get("by"), censored


def events_and_exposure(rows: Rows) -> tuple[pd.Series, pd.Series | None]:
    first, _, third = _rows(rows, {})
    if "time" in rows:
        return pd.Series(1.0, first.index) - (0 if third is None else third), first
    if third is not None:
        problem = "there are events but no exposure. Correct the row, or leave it out."
        refuse_rows((third == 0) & (first > 0), third, lambda _: problem)
    return first, third


def _statistics(model: GammaPoisson, rows: Rows, settings: Settings) -> Events:
    first, groups, third = _rows(rows, settings)
    if "time" in rows:
        return model.statistics(times=first, groups=groups, censored=third)
    events, exposure = events_and_exposure(rows)
    return model.statistics(events, groups, exposure)


COMMAND = Command(
    name="counts",
    purpose="estimate events per exposure, from counts or waiting times, and compare groups",
    examples=(
        "ships.csv --by type --events incidents --exposure months --better lower",
        "pumps.csv --by maker --time hours --ended failed --better lower --report pumps.html",
    ),
    columns=(
        BY,
        Column("events", "count", "the number of events in each row", "outcome"),
        Column("exposure", "non-negative", "each row's time or size at risk (default: 1)", "size"),
        Column(
            "time", "non-negative", "each row's wait for an event, in place of --events", "size"
        ),
        Column("ended", "outcome", "whether the event happened, with --time", "outcome"),
        Column("censored", "outcome", "whether the wait was cut short: the opposite of --ended"),
        UNIT,
    ),
    forms=(("events",), ("events", "exposure"), ("time",), ("time", "ended"), ("time", "censored")),
    settings=(
        Setting("alpha", "prior events", group=_PRIOR),
        Setting("beta", "prior exposure, in the file's units", group=_PRIOR),
    ),
    model=lambda settings: GammaPoisson(settings.get("alpha", 0.5), settings.get("beta", 0)),
    statistics=_statistics,
    rows=_rows,
    pairs=events_and_exposure,
)
