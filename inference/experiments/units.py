"""Rows that share a unit, summed to one row for each unit in each arm."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from conjugacy.core.arrays import Array
from conjugacy.core.extremes import Extremes, extremes_by_name
from conjugacy.core.grouped import count_of
from conjugacy.core.sums import added
from conjugacy.core.types import Label
from conjugacy.core.units import Cells, UnitSums
from conjugacy.inference.experiments.assignments import Crossing
from conjugacy.inference.experiments.design import Design
from conjugacy.inference.experiments.kinds import KINDS
from conjugacy.inference.experiments.rows import MOST_ARMS, ArmRows, Segment, require_few
from conjugacy.inference.experiments.tally import Grouping, MetricTally, Tally
from conjugacy.models.grouped import ratio


@dataclass(frozen=True)
class UnitRows:
    """The sums of each unit, in the `whole` table and within `segments`. Batches add up.

    The other fields keep what only single rows show, by metric: their ends, how many were capped,
    and how many are neither 0 nor 1. The rows that are `anonymous` are counted by arm.
    """

    whole: UnitSums
    segments: Mapping[Segment, UnitSums]
    extremes: Mapping[Label, Extremes]
    capped: Mapping[str, int]
    misfits: Mapping[str, int]
    anonymous: Mapping[Label, float]
    unassigned: int

    @classmethod
    def of(cls, design: Design, rows: ArmRows) -> Self:
        known = {name: _without_gaps(values) for name, values in rows.values.items()}
        plain = [name for name in known if name not in rows.denominators]
        whole, anonymous = _summed(design, rows), {}
        if whole.dropped:
            anonymous = (
                rows.arms.value_counts() - _by_arm(whole.cells, whole.cells.rows)
            ).to_dict()
        return cls(
            whole,
            {segment: _summed(design, inside) for segment, inside in rows.segments.items()},
            extremes_by_name(dict(known.items())),
            rows.capped,
            {name: int(np.count_nonzero(KINDS["rate"].misfits(known[name]))) for name in plain},
            anonymous,
            rows.unassigned,
        )

    def __add__(self, other: Self) -> Self:
        by_key = ("segments", "extremes", "capped", "misfits", "anonymous")
        sums = {name: added(getattr(self, name), getattr(other, name)) for name in by_key}
        return type(self)(
            self.whole + other.whole, unassigned=self.unassigned + other.unassigned, **sums
        )

    def as_rows(self, design: Design) -> ArmRows:
        """One for each unit. A mean of rows is their sum over their count."""
        cells = self.whole.cells
        require_few(len(pd.Index(cells.groups)), MOST_ARMS, "arms")
        repeats = bool(cells.rows.max(initial=0) > 1)
        segments = {key: _rows_of(design, s.cells, repeats) for key, s in self.segments.items()}
        before = {
            name: ratio(cells.sums[f"before {name}"], _count(cells, f"before {name}"))
            for name in design.covariates
        }
        found = _rows_of(design, cells, repeats)
        return replace(
            found, before=before, segments=segments, capped=self.capped, unassigned=self.unassigned
        )

    def completing(self, design: Design, tally: Tally) -> Tally:
        """The tally of `as_rows`, with what only single rows show."""
        cells = self.whole.cells
        rows = _by_arm(cells, cells.rows)
        grouping = Grouping(
            rows,
            pd.Series([self.anonymous.get(arm, 0) for arm in rows.index], rows.index),
            {name: rows - _by_arm(cells, _count(cells, f"sum {name}")) for name in design.metrics},
            Crossing.of(cells),
        )
        metrics = {name: self._of_rows(name, each) for name, each in tally.metrics.items()}
        return replace(tally, metrics=metrics, grouping=grouping)

    def _of_rows(self, name: str, counts: MetricTally) -> MetricTally:
        ends: dict[Label, Extremes] = (
            {"outcome": self.extremes[name]} if name in self.extremes else {}
        )
        statistics = {
            kind: replace(sums, extremes=ends if sums.extremes else {})
            for kind, sums in counts.statistics.items()
            if kind != "rate" or not self.misfits.get(name)
        }
        return replace(counts, statistics=statistics)


def _by_arm(cells: Cells, values: Array) -> pd.Series:
    return pd.Series(np.bincount(cells.codes, values, count_of(cells.groups)), cells.groups)


def _without_gaps(values: Array) -> Array:
    return values[~gaps] if (gaps := np.isnan(values)).any() else values


def _summed(design: Design, rows: ArmRows) -> UnitSums:
    terms: dict[str, Array] = {}
    for name, values in rows.values.items():
        sizes = {f"size {name}": rows.denominators[name]} if name in rows.denominators else {}
        terms |= _terms({f"sum {name}": values, **sizes})
    for name, values in rows.before.items():
        terms |= _terms({f"before {name}": values})
    return UnitSums.of(rows.ids[design.unit or ""], terms, rows.arms.codes, rows.arms.categories)


def _terms(columns: dict[str, Array]) -> dict[str, Array]:
    """A row that lacks any of these adds to none of them, but to the gaps of the first."""
    gaps = np.logical_or.reduce([np.isnan(values) for values in columns.values()])
    if not gaps.any():
        return columns
    known = {name: np.where(gaps, 0, values) for name, values in columns.items()}
    return known | {f"gaps in {next(iter(columns))}": gaps}


def _count(cells: Cells, term: str) -> Array:
    return np.asarray(cells.rows - cells.sums.get(f"gaps in {term}", 0))


def _rows_of(design: Design, cells: Cells, repeats: bool) -> ArmRows:
    """Unless some unit `repeats`, a rate or a mean is as it would be with no units."""
    values, denominators = {}, {}
    for name in design.metrics:
        count = _count(cells, f"sum {name}")
        values[name] = np.where(count > 0, cells.sums[f"sum {name}"], np.nan)
        if name in design.ratios:
            denominators[name] = cells.sums[f"size {name}"]
        elif repeats and design.denominator_of(name) is None:
            denominators[name] = count
    arms = pd.Categorical.from_codes(cells.codes, cells.groups, validate=False)
    return ArmRows(arms, values, denominators)
