"""`conjugacy regress`."""

from collections.abc import Collection

import pandas as pd

from conjugacy.models.command import UNIT, Again, Column, Command, Setting
from conjugacy.models.linear_regression.closed_form import LinearRegressionFit
from conjugacy.models.linear_regression.model import LinearRegression, by_unit
from conjugacy.models.linear_regression.sandwich import NO_MORE_ROWS

_RIDGE = "shrink the coefficients by as much as the evidence favours: for collinear or wide tables"
_LOG = "model the logarithm of a positive, skewed target, such as a price: effects are percentages"


def _known(fit: LinearRegressionFit) -> dict[str, pd.Index]:
    if fit.statistics.sandwich:
        # Only an update asks, and it should hear this before a file is read.
        raise ValueError(NO_MORE_ROWS)
    layout = fit.statistics.layout
    text = [levels is not None for levels in layout.levels]
    return {"features": layout.columns, "text": layout.columns[text]}


def _revisit(
    fit: LinearRegressionFit, again: Again, columns: Collection[str]
) -> LinearRegressionFit:
    if UNIT.name not in columns:
        return fit
    return by_unit(
        fit,
        lambda scores: again(lambda rows: scores(rows["features"], rows["target"], rows["unit"])),
    )


COMMAND = Command(
    name="regress",
    purpose="explain a number by other columns, with an interval for each effect",
    examples=(
        "houses.csv --target price --features area age district --log --save prices.json",
        "visits.csv --target score --features dose age --unit patient --report scores.html",
        "spectra.csv --target protein --ridge --save protein.json",
    ),
    columns=(
        Column("target", "number", "the number to explain", "outcome", required=True),
        Column("features", "features", "the columns that may explain it (default: all others)"),
        UNIT,
    ),
    settings=(
        Setting("log", _LOG, "flag", group="scale"),
        Setting("ridge", _RIDGE, "flag", group="prior (default: as least squares)"),
    ),
    model=lambda settings: LinearRegression(
        "ridge" if settings.get("ridge") else None, log=bool(settings.get("log"))
    ),
    statistics=lambda model, rows, settings: model.statistics(rows["features"], rows["target"]),
    revisit=_revisit,
    known=_known,
    rows=lambda rows, settings: (rows["features"], rows["target"]),
    decides=False,
)
