"""All that an experiment keeps of its units. Tallies add up, so memory does not grow with them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd

from conjugacy.core.arrays import Array
from conjugacy.core.labels import positions
from conjugacy.core.sums import GroupSums, added
from conjugacy.core.types import Label
from conjugacy.core.wording import quoted
from conjugacy.inference.experiments.adjustment import Covariate
from conjugacy.inference.experiments.assignments import Assignments, Crossing
from conjugacy.inference.experiments.design import Design
from conjugacy.inference.experiments.kinds import KINDS, Kind, KindName
from conjugacy.inference.experiments.rows import MOST_ARMS, MOST_SEGMENTS, ArmRows, require_few
from conjugacy.models.ratio_of_sums.statistics import PairSums


@dataclass(frozen=True)
class MetricTally:
    """One column's `statistics` by arm for each kind that it fits, and its `misfits` by kind."""

    statistics: Mapping[KindName, GroupSums]
    misfits: Mapping[KindName, int] = field(default_factory=dict)

    @classmethod
    def of(cls, rows: ArmRows, name: str) -> Self:
        values, arms = rows.values[name], rows.arms
        if (sizes := rows.denominators.get(name)) is not None:
            pairs = KINDS["ratio"].model.of_block(values, sizes, arms)
            is_share = not ((values < 0) | (values > sizes)).any()
            return cls({kind: pairs for kind in KINDS if is_share or kind != "rate"})
        misfits = {kind: int(np.count_nonzero(KINDS[kind].misfits(values))) for kind in KINDS}
        fitting = (kind for kind in KINDS if not misfits[kind])
        return cls({kind: KINDS[kind].model.of_block(values, arms) for kind in fitting}, misfits)

    def __add__(self, other: Self) -> Self:
        shared = (name for name in self.statistics if name in other.statistics)
        statistics = {name: self.statistics[name] + other.statistics[name] for name in shared}
        return type(self)(statistics, added(self.misfits, other.misfits))

    def treated_as(self, kind: KindName) -> Kind:
        """A rate or a mean of rows that share units is a ratio too."""
        return KINDS["ratio" if "ratio" in self.statistics else kind]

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
class Covariates:
    """By (metric, arm)."""

    each: Mapping[tuple[str, Label], Covariate] = field(default_factory=dict)

    @classmethod
    def of(cls, design: Design, rows: ArmRows, values: Mapping[str, Array]) -> Self:
        """Of those metrics that have `values` here, and a column from before."""
        found = {}
        for name in filter(design.before_of, values):
            before = rows.before[design.before_of(name) or ""]
            for code, arm in enumerate(rows.arms.categories.tolist()):
                if (own := ~np.isnan(values[name]) & (rows.arms.codes == code)).any():
                    found[name, arm] = Covariate.of(before[own], values[name][own])
        return cls(found)

    def __add__(self, other: Self) -> Self:
        return type(self)(added(self.each, other.each))


@dataclass(frozen=True)
class Grouping:
    """How `rows` became units. So many were `anonymous`, or `blank` in each metric: all by arm."""

    rows: pd.Series
    anonymous: pd.Series
    blank: Mapping[str, pd.Series]
    crossing: Crossing | None


@dataclass(frozen=True)
class Tally:
    """`units` has each arm's "rows", and as `dropped` those with no arm.

    `segments` is by (column, label, metric), and `assignments` by the column of IDs. By metric, so
    many rows were `capped` at its one of the `limits`.
    """

    units: GroupSums
    metrics: Mapping[str, MetricTally]
    segments: Mapping[tuple[str, Label, str], MetricTally] = field(default_factory=dict)
    covariates: Covariates = field(default_factory=Covariates)
    assignments: Mapping[str, Assignments] = field(default_factory=dict)
    capped: Mapping[str, int] = field(default_factory=dict)
    limits: Mapping[str, float] = field(default_factory=dict)
    grouping: Grouping | None = None

    @classmethod
    def of(cls, design: Design, rows: ArmRows) -> Self:
        """Of one row for each unit. A gap costs only its own metric the row."""
        labels = rows.arms.categories
        units = np.bincount(rows.arms.codes, minlength=len(labels)).astype(float)
        segments = {
            (*segment, name): MetricTally.of(inside, name)
            for segment, inside in rows.segments.items()
            for name in design.metrics
        }
        plain = {name: rows.values[name] for name in rows.values if name not in rows.denominators}
        return cls(
            GroupSums(labels, {"rows": units}, rows.unassigned),
            {name: MetricTally.of(rows, name) for name in design.metrics},
            segments,
            Covariates.of(design, rows, plain),
            {name: Assignments.of(ids, rows.arms) for name, ids in rows.ids.items()},
            rows.capped,
        )

    def __add__(self, other: Self) -> Self:
        total = replace(
            self,
            units=self.units + other.units,
            metrics=added(self.metrics, other.metrics),
            segments=added(self.segments, other.segments),
            covariates=self.covariates + other.covariates,
            assignments=added(self.assignments, other.assignments),
            capped=added(self.capped, other.capped),
        )
        require_few(len(total.units["rows"]), MOST_ARMS, "arms")
        for column in {key[0] for key in total.segments}:
            labels = {key[1] for key in total.segments if key[0] == column}
            require_few(len(labels), MOST_SEGMENTS, f"segments in {quoted(column)}")
        return total

    def linearised(self, rows: ArmRows) -> dict[str, Array]:
        """For each ratio r = s̄/d̄, every unit's r + (s − r d)/d̄ in its arm.

        Their mean is r and, by the delta method, has its error. So they can be adjusted as a mean
        is (Deng, Knoblich and Lu 2018).
        """
        found = {}
        for name, sizes in rows.denominators.items():
            pairs = self.metrics[name].statistics["ratio"]
            assert isinstance(pairs, PairSums)
            arm = positions(rows.arms.categories, pairs.groups)[rows.arms.codes]
            r, size = pairs.observed[arm], pairs["mean"][arm, 1]
            found[name] = r + (rows.values[name] - r * sizes) / np.where(size == 0, np.nan, size)
        return found
