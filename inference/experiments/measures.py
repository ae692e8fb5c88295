"""One metric of an experiment: its fit, and each arm against the control."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from conjugacy.core.arrays import Array
from conjugacy.core.labels import positions
from conjugacy.core.sums import GroupSums
from conjugacy.core.types import Label
from conjugacy.core.wording import quoted
from conjugacy.inference.decisions.choice import (
    FAILED,
    Choice,
    Ranking,
    choose,
    lacking_data,
    rank_among,
    set_aside,
)
from conjugacy.inference.decisions.ranking import sign_of
from conjugacy.inference.experiments.adjustment import Adjustment
from conjugacy.inference.experiments.design import Amount, Design, in_units, is_relative
from conjugacy.inference.experiments.kinds import KINDS, Kind, KindName
from conjugacy.inference.experiments.tally import MetricTally, Tally
from conjugacy.models.base import ExactFit
from conjugacy.models.grouped import GroupedModel
from conjugacy.models.metrics.independent import IndependentMetric
from conjugacy.models.metrics.metric import Figures

_LEAST_ALIKE = 5


@dataclass(frozen=True, eq=False)
class Measure:
    """Arrays and metrics have a value for each arm, the control's first.

    `fit` and `raw` are those of the column itself, before any `adjustment`. If an arm's rows are
    all alike, the fit `borrows_spread`. `allowed_harm` is the margin as the user gave it.
    """

    name: str
    kind: KindName
    treated_as: Kind
    sign: int
    fit: ExactFit
    raw: IndependentMetric
    allowed_harm: Amount
    adjustment: Adjustment | None
    borrows_spread: bool

    @property
    def metric(self) -> IndependentMetric:
        return self.raw if self.adjustment is None else self.adjustment.metric

    @cached_property
    def baseline(self) -> float:
        """What a percentage is taken of: the control's value, unless that is or may be 0."""
        if self._are_zero[0] and self.raw.signed_sd is None:
            return float(np.abs(self.values).max())
        return self.metric.baseline(0)

    @property
    def _are_zero(self) -> Array:
        return np.asarray(self.raw.observed == 0)

    @cached_property
    def margin(self) -> float:
        """In the metric's units."""
        return in_units(self.allowed_harm, self.baseline, "margin", zero=True)

    @property
    def saw_no_harm(self) -> Array:
        """The arms that have only zeros, as the control has. No data can clear a share of 0."""
        applies = is_relative(self.allowed_harm) and self.raw.signed_sd is None
        return np.asarray(self._are_zero & self._are_zero[0] & applies)

    @property
    def safety(self) -> Array:
        """As a guard, each arm's chance of doing no harm."""
        return np.where(self.saw_no_harm, 1.0, self.p_no_worse)

    @property
    def regressions(self) -> Mapping[Label, ExactFit] | None:
        """Those of the arms, if the metric is adjusted."""
        return None if self.adjustment is None else self.adjustment.regressions

    @cached_property
    def values(self) -> Array:
        return self.metric.centres

    @cached_property
    def p_no_worse(self) -> Array:
        """For each arm, the chance that it falls short of the control by less than the margin."""
        pairs = (self.metric.pair(arm, 0) for arm in range(1, len(self.values)))
        limit = -self.sign * self.margin
        return np.array([1.0, *(pair.difference_tail(limit, self.sign > 0) for pair in pairs)])

    def against_control(self, arm: int, prob: float) -> Figures:
        """The figures of one arm. The difference and the lift are posterior medians."""
        pair = self.metric.pair(arm, 0)
        return {
            "value": self.values[arm],
            "control_value": self.values[0],
            "difference": pair.difference_bound(0.5, False),
            "difference_interval": pair.difference_interval(prob),
            "lift": pair.lift_bound(0.5, False),
            "lift_interval": pair.lift_interval(prob),
            "p_better": pair.p_above(self.sign > 0),
            "p_no_worse": self.p_no_worse[arm],
            "margin": self.margin,
        }


def _of_arms(counts: MetricTally, kind: KindName, arms: pd.Index) -> GroupSums:
    statistics = counts.statistics[kind]
    assert statistics.groups is not None
    return statistics.take(positions(statistics.groups, arms) >= 0)


def _proper_fit(model: GroupedModel[Any] | None, statistics: GroupSums) -> ExactFit | None:
    """None unless every arm has a posterior."""
    fit = None if model is None else model.fit_type(model, statistics)
    return None if fit is None or fit.shortage()[0].any() else fit


def _in_order(fit: ExactFit, kind: KindName, arms: pd.Index) -> IndependentMetric:
    metric = fit.with_columns(measure=KINDS[kind].measure).metric()
    assert isinstance(metric, IndependentMetric)
    return metric.take(positions(arms, metric.labels))


def plain_metric(counts: MetricTally, kind: KindName, arms: pd.Index) -> IndependentMetric | None:
    """A column's metric with no adjustment, or None if an arm has too few values."""
    if (positions(arms, counts.arms_with_values) < 0).any():
        return None
    seen, of_kind = _of_arms(counts, kind, arms), counts.treated_as(kind)
    if (fit := _proper_fit(of_kind.model, seen)) is not None:
        return _in_order(fit, kind, arms)
    # Many rows that are all alike, as after a broken checkout, are no lack of data.
    fit = _proper_fit(of_kind.stand_in(seen), seen)
    is_enough = _of_arms(counts, "mean", arms)["count"].min() >= _LEAST_ALIKE
    return _in_order(fit, kind, arms) if fit is not None and is_enough else None


def kind_of(name: str, tally: Tally, design: Design) -> KindName:
    """The kind that the user named, or else the first that the column fits."""
    fitting = tally.metrics[name].statistics
    usual: KindName = "ratio" if name in design.ratios else next(iter(fitting))
    if (kind := design.kind_of(name) or usual) not in fitting:
        refusal = KINDS[kind].refusal
        if name in design.ratios:
            refusal = (
                f"is somewhere below 0 or above {quoted(design.ratios[name])}, so it is no rate. "
                "Correct those rows, or leave the kind out to get a plain ratio."
            )
        raise ValueError(f"{quoted(name)} {refusal}")
    return kind


def measure(name: str, tally: Tally, design: Design, arms: pd.Index) -> Measure | None:
    """Of arms that each have values. None if all of those are the same, so there is no spread."""
    kind, counts = kind_of(name, tally, design), tally.metrics[name]
    seen, of_kind = _of_arms(counts, kind, arms), counts.treated_as(kind)
    usual = _proper_fit(of_kind.model, seen)
    if (fit := usual or _proper_fit(of_kind.stand_in(seen), seen)) is None:
        return None
    raw, adjustment = _in_order(fit, kind, arms), None
    if design.before_of(name) is not None:
        adjustment = Adjustment(raw, [tally.covariates.each[name, arm] for arm in arms.tolist()])
    fit = fit.with_columns(outcome=name, by=design.by)
    if "ratio" in counts.statistics:
        size, called = design.ratios.get(name), KINDS[kind].measure
        fit = fit.with_columns(size=size, cluster=design.unit, measure=called)
    sign, margin = sign_of(design.better_of(name)), design.margin_of(name)
    return Measure(name, kind, of_kind, sign, fit, raw, margin, adjustment, usual is None)


def decide_between(measures: Sequence[Measure], tolerance: float) -> Choice:
    """By the first metric, among the arms that have failed none of the others, which are guards."""
    primary, *guards = measures
    metric, count = primary.metric, len(primary.values)
    safety = np.min([np.ones(count), *(guard.safety for guard in guards)], axis=0)
    # The control does no harm, so it is always in the running, and may be alone there.
    lacking = set_aside(metric) & (np.arange(count) > 0)
    running = (safety >= FAILED) & ~lacking
    if running.sum() > 1:
        lacking[running] = lacking_data(metric.take(np.flatnonzero(running)), primary.sign)
    p_best, losses = rank_among(metric, primary.sign, running)
    return choose(Ranking(np.nan_to_num(p_best), losses, lacking), tolerance, safety)
