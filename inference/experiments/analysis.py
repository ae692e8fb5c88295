"""From an experiment's tally to all of its figures."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from conjugacy.core.arrays import Array
from conjugacy.core.identifiers import Repeats, names_people
from conjugacy.core.labels import coordinate, position, positions
from conjugacy.core.results import Result, result
from conjugacy.core.types import Label
from conjugacy.core.wording import listed, percent, quoted
from conjugacy.inference.decisions.choice import Choice, Decision, strays
from conjugacy.inference.estimation.intervals import BOUNDS
from conjugacy.inference.experiments import planning
from conjugacy.inference.experiments.assignments import Crossing
from conjugacy.inference.experiments.design import Design, in_units
from conjugacy.inference.experiments.measures import Measure, decide_between, measure
from conjugacy.inference.experiments.segments import by_segment
from conjugacy.inference.experiments.split import Split, are_slight, check_split, misspelled
from conjugacy.inference.experiments.tally import Tally
from conjugacy.models.base import ExactFit

EVEN, LIKELY = 0.5, 0.8


def labels_of_arms(tally: Tally, by: str) -> pd.Index:
    """Those in the column `by`, which must be at least two."""
    if (labels := tally.units.groups) is None or len(labels) < 2:
        found = "none" if labels is None or not len(labels) else f"only {listed(labels)}"
        raise ValueError(f"An experiment needs two arms, but {quoted(by)} has {found}.")
    return labels


@dataclass(frozen=True, eq=False, repr=False)
class Analysis:
    """Each figure is worked out when it is first asked for."""

    design: Design
    tally: Tally

    @cached_property
    def units(self) -> pd.Series:
        """The rows of every label in the table, the control's first."""
        labels, design = labels_of_arms(self.tally, self.design.by), self.design
        spelled = {str(label): label for label in labels}
        control = position(spelled.get(str(design.control), design.control), labels, design.by)
        order = [control, *np.delete(np.arange(len(labels)), control)]
        return pd.Series(self.tally.units["rows"], labels).iloc[order]

    @cached_property
    def strays(self) -> pd.Index:
        """The labels with so few rows that they seem mistyped, and that the user did not name."""
        labels, split = self.units.index, self.design.split
        sizes = self.units.to_numpy()
        odd = strays(sizes) | misspelled(labels, sizes)
        if isinstance(split, Mapping | pd.Series):
            odd = (odd | are_slight(sizes)) & (positions(labels, pd.Index(list(split.keys()))) < 0)
        elif split is not None and np.size(split) == len(labels):
            return labels[:0]
        return labels[1:][odd[1:]]

    @cached_property
    def valueless(self) -> dict[str, pd.Index]:
        """For each metric, the arms that have no value of it."""
        labels, metrics = self.units.index.drop(self.strays), self.tally.metrics
        return {k: labels[positions(labels, metrics[k].arms_with_values) < 0] for k in metrics}

    @cached_property
    def comparable(self) -> dict[str, pd.Index]:
        """The metrics that leave the control and another arm, in turn, and the arms then left."""
        arms, found = self.units.index.drop(self.strays), {}
        for name in self.design.metrics:
            left = arms.drop(self.valueless[name], errors="ignore")
            if len(left) > 1 and left[0] == arms[0]:
                arms = found[name] = left
            elif not found:
                raise ValueError(
                    f"The metric {quoted(name)}: There are no values for "
                    f"{listed(self.valueless[name])}. Leave the metric out."
                )
        return found

    @property
    def arms(self) -> pd.Index:
        """The labels of the arms that have values of all those metrics, the control's first."""
        return list(self.comparable.values())[-1]

    @cached_property
    def split(self) -> Split:
        """The arms' sizes against those intended. An intended arm may have no rows."""
        units, intended = self.units.drop(self.strays).sort_index(), self.design.split
        if isinstance(intended, Mapping | pd.Series):
            named = pd.Index(list(intended.keys()))
            if (positions(units.index, named) >= 0).all():
                absent = named[positions(named, units.index) < 0]
                units = units.reindex([*units.index, *absent], fill_value=0)
        return check_split(units.index, units.to_numpy(), intended)

    @cached_property
    def crossings(self) -> dict[str, Crossing]:
        """For each column of IDs, the units that are in several arms."""
        if (grouping := self.tally.grouping) is not None:
            return {str(self.design.unit): grouping.crossing} if grouping.crossing else {}
        found = {
            k: ids.crossing(self.arms, names_people(k)) for k, ids in self.tally.assignments.items()
        }
        return {name: crossing for name, crossing in found.items() if crossing}

    @cached_property
    def repeats(self) -> dict[str, Repeats]:
        """Where no unit was named, the columns of IDs that have several rows each in an arm."""
        found = {name: ids.repeats(name) for name, ids in self.tally.assignments.items()}
        return {
            name: each
            for name, each in found.items()
            if each is not None and (each.is_nested or names_people(name))
        }

    @cached_property
    def measures(self) -> list[Measure]:
        """The first metric, and the guards that can be judged."""
        arms, names = self.arms, self.comparable
        primary, *guards = (measure(name, self.tally, self.design, arms) for name in names)
        if primary is None:
            if (few := self.split.arms[self.split.units < 2]).size and self.design.unit:
                raise ValueError(
                    f"There is just one {self.design.unit} for {listed(few)}, and an arm needs at "
                    "least two units. Collect more, or name a finer unit."
                )
            if (size := self.design.ratios.get(self.design.metrics[0])) is not None:
                raise ValueError(
                    f"The metric {quoted(self.design.metrics[0])} has no spread, or its "
                    f"denominator {quoted(size)} sums to 0 in some arm. Put another metric first."
                )
            raise ValueError(
                f"The metric {quoted(self.design.metrics[0])} is the same in every row, so it "
                "cannot tell the arms apart. Put another metric first."
            )
        return [primary, *filter(None, guards)]

    @property
    def unjudged(self) -> list[str]:
        """The other guards: those with no values to compare, or with one value throughout."""
        return [name for name in self.design.metrics if name not in self.fits]

    @property
    def fits(self) -> dict[str, ExactFit]:
        """Each metric's ordinary fit, without any adjustment."""
        return {each.name: each.fit for each in self.measures}

    @cached_property
    def tolerance(self) -> float:
        """The expected loss that is accepted, in the units of the first metric."""
        return in_units(self.design.tolerance, self.measures[0].baseline, "tolerance")

    @cached_property
    def outcome(self) -> Choice:
        return decide_between(self.measures, self.tolerance)

    @property
    def decision(self) -> Decision:
        """One of "choose", "either" and "keep collecting"."""
        return self.outcome.decision

    @property
    def choice(self) -> Label:
        """The best of the arms that will do, or None to keep collecting."""
        return next(iter(self.arms[self.outcome.acceptable].tolist()), None)

    @cached_property
    def forecast(self) -> dict[float, float]:
        """The further units that give a decision, by its chance. Empty once there is one."""
        if self.outcome.acceptable:
            return {}
        chances, units = (EVEN, LIKELY), self.split.units.sum()
        aside = self.outcome.ranking.lacking & self.outcome.ranking.is_out
        found = planning.more_units(self.measures, self.tolerance, units, chances, aside)
        return dict(zip(chances, found, strict=True))

    @property
    def more_units(self) -> float:
        """The further units, in all arms together, that give a decision four times in five."""
        return self.forecast.get(LIKELY, 0.0)

    @cached_property
    def effects(self) -> Result:
        """Each arm against the control, with dimensions (metric, arm)."""
        prob, others = self.design.prob, range(1, len(self.arms))
        found = {m.name: [m.against_control(arm, prob) for arm in others] for m in self.measures}
        blank = {key: np.nan * value for key, value in next(iter(found.values()))[0].items()}
        rows = [found.get(name, [blank] * len(others)) for name in self.design.metrics]
        values = {key: np.array([[arm[key] for arm in row] for row in rows]) for key in rows[0][0]}
        dims = ("metric", "arm", "ci_bound")
        return result(
            {key: (dims[: value.ndim], value) for key, value in values.items()},
            f"Each arm against the control, with {percent(prob, 6)} intervals",
            None,
            self._notes_on(values["lift"]),
            {"metric": list(self.design.metrics), "arm": coordinate(self.arms[1:])}
            | {"ci_bound": BOUNDS},
        )

    def _notes_on(self, lifts: Array) -> list[str]:
        judged = lifts[[name in self.fits for name in self.design.metrics]]
        notes = (
            ["There is no lift where a value may be negative."] if np.isnan(judged).any() else []
        )
        return notes + [f"There are no figures for {listed(self.unjudged)}."] * bool(self.unjudged)

    @cached_property
    def segments(self) -> pd.DataFrame:
        """Each arm against the control within each segment, without any adjustment."""
        return by_segment(self.tally, self.design, self.measures, self.arms)
