"""All that an experiment keeps of its rows. Tallies add up, so memory does not grow with them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pandas as pd

from conjugacy.core.arrays import Array
from conjugacy.core.grouped import real_column
from conjugacy.core.labels import as_column, encode
from conjugacy.core.sums import GroupSums, added
from conjugacy.core.types import Column, Label
from conjugacy.core.wording import quoted
from conjugacy.inference.experiments.adjustment import Covariate
from conjugacy.inference.experiments.assignments import Assignments
from conjugacy.inference.experiments.design import Design
from conjugacy.inference.experiments.kinds import KINDS, KindName

MOST_ARMS, MOST_SEGMENTS = 20, 50
_WORDS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}


@dataclass(frozen=True)
class MetricTally:
    """One column's `statistics` by arm for each kind that it fits, and its `misfits` by kind."""

    statistics: Mapping[KindName, GroupSums]
    misfits: Mapping[KindName, int] = field(default_factory=dict)

    @classmethod
    def of(cls, values: Array, arms: pd.Categorical) -> Self:
        misfits = {
            name: int(np.count_nonzero(kind.misfits(values))) for name, kind in KINDS.items()
        }
        fitting = (name for name in KINDS if not misfits[name])
        return cls({name: KINDS[name].model.of_block(values, arms) for name in fitting}, misfits)

    def __add__(self, other: Self) -> Self:
        shared = (name for name in self.statistics if name in other.statistics)
        statistics = {name: self.statistics[name] + other.statistics[name] for name in shared}
        return type(self)(statistics, added(self.misfits, other.misfits))

    @property
    def arms_with_values(self) -> pd.Index:
        moments = self.statistics["mean"]
        assert moments.groups is not None
        return moments.groups[moments["count"] > 0]

    def likely_codes(self) -> int:
        """The few values, such as −1 or 99, that keep a column of 0 and 1 from being a rate."""
        others = self.misfits.get("rate", 0)
        if not others or others > 0.02 * (moments := self.statistics["mean"])["count"].sum():
            return 0
        like_codes = np.nanmin(moments["lowest"]) < 0 or np.nanmax(moments["highest"]) >= 9
        return others if like_codes and 1 in moments.extremes["outcome"].values else 0


@dataclass(frozen=True)
class Tally:
    """`units` has each arm's "rows", and as `dropped` those with no arm.

    `segments` is by (column, label, metric), `covariates` by (metric, arm), and `assignments` by
    the column of IDs.
    """

    units: GroupSums
    metrics: Mapping[str, MetricTally]
    segments: Mapping[tuple[str, Label, str], MetricTally] = field(default_factory=dict)
    covariates: Mapping[tuple[str, Label], Covariate] = field(default_factory=dict)
    assignments: Mapping[str, Assignments] = field(default_factory=dict)

    def __add__(self, other: "Tally") -> "Tally":
        total = Tally(
            self.units + other.units,
            added(self.metrics, other.metrics),
            added(self.segments, other.segments),
            added(self.covariates, other.covariates),
            added(self.assignments, other.assignments),
        )
        _require_few(len(total.units["rows"]), MOST_ARMS, "arms")
        for column in {key[0] for key in total.segments}:
            labels = {key[1] for key in total.segments if key[0] == column}
            _require_few(len(labels), MOST_SEGMENTS, f"segments in {quoted(column)}")
        return total


def _require_few(count: int, most: int, what: str) -> None:
    if count > most:
        raise ValueError(
            f"There are {count:,} {what} or more, and the limit is {most}. "
            "Is the column an ID or a measurement? Choose one with a few labels."
        )


def _values(column: Column, name: str) -> Array:
    """Numbers, with yes and no as 1 and 0, and NaN where a cell is missing."""
    cells = pd.Series(as_column(column, name))
    if cells.dtype.kind == "O":
        codes, found = pd.factorize(cells)
        words = [_WORDS.get(str(word).strip().casefold()) for word in found[:8]]
        if len(words) == len(found) and None not in words:
            return np.asarray(np.array([*words, np.nan])[codes])
    return real_column(cells, f"The column {quoted(name)}")


def tally(design: Design, rows: Mapping[str, Column]) -> Tally:
    """The tally of one batch of rows, given by column. A gap costs only its own metric the row."""
    codes, labels = encode(as_column(rows[design.by], design.by), "arms")
    _require_few(len(labels), MOST_ARMS, f"arms in {quoted(design.by)}")
    assigned = codes >= 0
    arms = pd.Categorical.from_codes(codes[assigned], labels)
    values = {
        name: _values(rows[name], name)[assigned] for name in [*design.metrics, *design.covariates]
    }
    segments = {
        (column, label, name): MetricTally.of(values[name][inside], arms[inside])
        for column in design.segments
        for label, inside in _segments(rows[column], column, assigned)
        for name in design.metrics
    }
    units = np.bincount(arms.codes, minlength=len(labels)).astype(float)
    return Tally(
        GroupSums(labels, {"rows": units}, int((~assigned).sum())),
        {name: MetricTally.of(values[name], arms) for name in design.metrics},
        segments,
        _covariates(design, values, arms),
        {
            name: Assignments.of(pd.Series(rows[name])[assigned], arms)
            for name in design.identifiers
        },
    )


def _segments(column: Column, name: str, assigned: Array) -> Iterator[tuple[Label, Array]]:
    """Each label, or None for a gap, with a mask of its rows among those that are assigned."""
    codes, labels = encode(as_column(column, name), "segments")
    _require_few(len(labels), MOST_SEGMENTS, f"segments in {quoted(name)}")
    codes = codes[assigned]
    for code, label in [*enumerate(labels.tolist()), (-1, None)]:
        if (inside := codes == code).any():
            yield label, inside


def _covariates(
    design: Design, values: Mapping[str, Array], arms: pd.Categorical
) -> dict[tuple[str, Label], Covariate]:
    found = {}
    for name in design.metrics:
        if (before := design.before_of(name)) is not None:
            for code, arm in enumerate(arms.categories.tolist()):
                if (own := ~np.isnan(values[name]) & (arms.codes == code)).any():
                    found[name, arm] = Covariate.of(values[before][own], values[name][own])
    return found
