"""`conjugacy rates`."""

import numpy as np
import pandas as pd

from conjugacy.models.beta_bernoulli.closed_form import BetaBernoulli
from conjugacy.models.beta_bernoulli.statistics import Flips, from_counts
from conjugacy.models.command import (
    BY,
    UNIT,
    Column,
    Command,
    Rows,
    Setting,
    Settings,
    given_together,
    refuse_rows,
    sums_by,
)

TRIAL_COLUMNS = (
    Column("outcome", "outcome", "one trial per row: 1/0, true/false or yes/no", "outcome"),
    Column("successes", "count", "counts of successes, with --trials", "outcome"),
    Column("trials", "count", "counts of trials", "size"),
)
TRIAL_FORMS = (("outcome",), ("successes", "trials"))
_PRIOR = "prior (default: uniform)"


def successes_and_trials(rows: Rows) -> tuple[pd.Series, pd.Series | None]:
    if "outcome" in rows:
        return rows["outcome"], None
    won, tried = rows["successes"], rows["trials"]
    refuse_rows(
        won > tried,
        won,
        lambda i: (
            f"{won.iloc[i]:.0f} successes exceed {tried.iloc[i]:.0f} trials. "
            "Correct the row, or swap --successes and --trials."
        ),
    )
    return won, tried


def count_trials(rows: Rows) -> Flips:
    """The successes and failures of each group, from either form of `TRIAL_COLUMNS`."""
    (won, tried), by = successes_and_trials(rows), rows.get("by")
    trials = np.ones(len(won)) if tried is None else tried.to_numpy()
    return from_counts(sums_by(by, won.to_numpy()), sums_by(by, trials))


def _model(settings: Settings) -> BetaBernoulli:
    if given_together(settings, "prior_mean", "prior_strength", without=("alpha", "beta")):
        return BetaBernoulli.from_mean(settings["prior_mean"], settings["prior_strength"])
    return BetaBernoulli(settings.get("alpha", 1), settings.get("beta", 1))


COMMAND = Command(
    name="rates",
    purpose="estimate a rate, or find the best of several groups",
    examples=(
        "visits.csv --by variant --outcome converted --control old --tolerance 0.001",
        "totals.xlsx --by page --successes orders --trials visits --report test.html",
    ),
    columns=(BY, *TRIAL_COLUMNS, UNIT),
    forms=TRIAL_FORMS,
    settings=(
        Setting("alpha", "prior successes; 0.5 with --beta 0.5 is Jeffreys' prior", group=_PRIOR),
        Setting("beta", "prior failures", group=_PRIOR),
        Setting("prior_mean", "with --prior-strength", metavar="RATE", group=_PRIOR),
        Setting("prior_strength", "how many trials the prior is worth", metavar="N", group=_PRIOR),
    ),
    model=_model,
    statistics=lambda model, rows, settings: count_trials(rows),
    pairs=successes_and_trials,
)
