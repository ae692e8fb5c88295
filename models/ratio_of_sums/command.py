"""Another family's command under `--unit`: its number, as a ratio of sums over the units."""

from dataclasses import replace

from conjugacy.models.command import Command, Rows, Settings
from conjugacy.models.ratio_of_sums.closed_form import RatioOfSums
from conjugacy.models.ratio_of_sums.statistics import PairsByUnit


def by_unit(command: Command) -> Command:
    """It keeps the columns, and has none of the options for that family's prior."""
    pairs = command.pairs
    assert pairs is not None

    def statistics(model: RatioOfSums, rows: Rows, settings: Settings) -> PairsByUnit:
        return PairsByUnit.of(*pairs(rows), rows.get("by"), rows["unit"])

    return replace(
        command,
        settings=(),
        model=lambda settings: RatioOfSums(),
        statistics=statistics,
        settle=PairsByUnit.settled,
        finish=lambda fit, settings: fit.with_columns(measure=command.name),
        rows=None,
    )
