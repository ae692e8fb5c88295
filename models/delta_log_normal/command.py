"""`conjugacy amounts`."""

from dataclasses import replace

from conjugacy.models.command import BY, UNIT, Column, Command, value_per_row, values_by_group
from conjugacy.models.delta_log_normal.closed_form import DeltaLogNormal
from conjugacy.models.normal_means.command import prior_from, prior_settings

COMMAND = Command(
    name="amounts",
    purpose="estimate the mean of zeros and log-normal amounts, such as revenue per visitor",
    examples=(
        "visits.csv --by variant --value revenue --control old --report revenue.html",
        "policies.csv --by plan --value claims --better lower --tolerance 1%",
    ),
    columns=(
        replace(BY, most=1000),
        Column("value", "non-negative", "each row's amount, or 0", "outcome", True),
        UNIT,
    ),
    settings=prior_settings(
        "a guess of the mean of the positive amounts' natural logarithms",
        "a guess of the standard deviation of those logarithms",
    ),
    model=lambda settings: DeltaLogNormal(prior_from(settings)),
    rows=values_by_group,
    pairs=value_per_row,
)
