"""`conjugacy pool`."""

from dataclasses import replace

from conjugacy.models.beta_bernoulli.command import (
    TRIAL_COLUMNS,
    TRIAL_FORMS,
    count_trials,
    successes_and_trials,
)
from conjugacy.models.command import BY, UNIT, Command, Setting
from conjugacy.models.pooled_means.command import pooled_by_unit
from conjugacy.models.pooled_rates.closed_form import PooledRates

COMMAND = Command(
    name="pool",
    purpose="rank many small groups, each borrowing strength from the rest",
    examples=(
        "hospitals.csv --by hospital --successes deaths --trials operations --better lower",
        "pupils.csv --by school --outcome passed --report schools.html",
    ),
    columns=(replace(BY, required=True), *TRIAL_COLUMNS, UNIT),
    forms=TRIAL_FORMS,
    settings=(
        Setting(
            "strength_scale",
            "the population is expected to be worth about 3N trials or events; for trials, this "
            "makes the prior proper",
            metavar="N",
        ),
    ),
    model=lambda settings: PooledRates(settings.get("strength_scale", 0.0)),
    statistics=lambda model, rows, settings: count_trials(rows),
    pairs=successes_and_trials,
    by_unit=pooled_by_unit,
)
