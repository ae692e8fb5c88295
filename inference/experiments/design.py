"""What the user says of an experiment: its columns, and what counts as better or as harm."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from conjugacy.core.types import Label
from conjugacy.core.wording import listed, nearest, one_of, quoted
from conjugacy.inference.decisions.ranking import Better, sign_of
from conjugacy.inference.estimation.intervals import require_probability
from conjugacy.inference.experiments.kinds import KINDS, KindName

type Amount = float | str
"""A number in the metric's units, or a percentage of the control's value such as "2%"."""
type ByMetric[T] = T | Mapping[str, T]

DEFAULT_MARGIN, DEFAULT_TOLERANCE = "2%", "1%"


@dataclass(frozen=True, kw_only=True)
class Design:
    """The arguments of `experiment`, checked before any row is read."""

    by: str
    control: Label
    metrics: Sequence[str]
    kind: ByMetric[KindName] | None = None
    better: ByMetric[Better] = "higher"
    margin: ByMetric[Amount] = DEFAULT_MARGIN
    tolerance: Amount = DEFAULT_TOLERANCE
    split: Mapping[Label, float] | Sequence[float] | None = None
    segments: Sequence[str] = ()
    before: ByMetric[str] | None = None
    prob: float = 0.95
    unit: str | None = None
    denominator: ByMetric[str] | None = None
    cap: ByMetric[Amount] | None = None

    def __post_init__(self) -> None:
        require_probability(self.prob)
        if not self.metrics:
            raise ValueError("Name at least one metric. The first decides, and the others guard.")
        if not isinstance(self.unit, Hashable):
            raise ValueError(f"unit is the name of one column; got {self.unit!r:.60}.")
        self._require_one_role_each()
        for option in (
            self.kind,
            self.better,
            self.margin,
            self.before,
            self.denominator,
            self.cap,
        ):
            self._require_metrics(option if isinstance(option, Mapping) else ())
        for name in self.metrics:
            one_of("kind", self.kind_of(name) or next(iter(KINDS)), list(KINDS))
            sign_of(self.better_of(name))
            in_units(self.margin_of(name), 1.0, "margin", zero=True)
            _require_cap(self.cap_of(name))
        in_units(self.tolerance, 1.0, "tolerance")

    def _require_one_role_each(self) -> None:
        roles = [self.by, *self.metrics, *self.segments, *filter(None, [self.unit])]
        roles += [name for name in self.covariates if name == self.unit]
        roles += [size for name, size in self.ratios.items() if size in (name, self.by)]
        if twice := [name for name in roles if roles.count(name) > 1]:
            raise ValueError(f"The column {quoted(twice[0])} is named twice. Give it one role.")
        if affected := [name for name in self.covariates if name in (self.by, *self.metrics)]:
            raise ValueError(
                f"{listed(affected)} is part of the experiment, so adjusting for it would bias the "
                "answer. Adjust only for a column that was measured before it began."
            )

    def _require_metrics(self, names: Iterable[str]) -> None:
        for name in names:
            if name not in self.metrics:
                hint = nearest(name, self.metrics)
                raise ValueError(f"{quoted(name)} is not one of the metrics. {hint}")

    def kind_of(self, metric: str) -> KindName | None:
        return self.kind.get(metric) if isinstance(self.kind, Mapping) else self.kind

    def better_of(self, metric: str) -> Better:
        given = self.better
        return given.get(metric, "higher") if isinstance(given, Mapping) else given

    def margin_of(self, metric: str) -> Amount:
        given = self.margin
        return given.get(metric, DEFAULT_MARGIN) if isinstance(given, Mapping) else given

    def before_of(self, metric: str) -> str | None:
        return self.before.get(metric) if isinstance(self.before, Mapping) else self.before

    def denominator_of(self, metric: str) -> str | None:
        given = self.denominator
        return given.get(metric) if isinstance(given, Mapping) else given

    def cap_of(self, metric: str) -> Amount | None:
        return self.cap.get(metric) if isinstance(self.cap, Mapping) else self.cap

    @property
    def ratios(self) -> dict[str, str]:
        """Each ratio's denominator. With the unit as that, a metric is just each unit's total."""
        given = {name: self.denominator_of(name) for name in self.metrics}
        return {name: size for name, size in given.items() if size and size != self.unit}

    @property
    def numbers(self) -> list[str]:
        """The columns that hold numbers."""
        return list(dict.fromkeys([*self.covariates, *self.ratios.values(), *self.metrics]))

    @property
    def columns(self) -> list[str]:
        """Every column that it names."""
        named = [self.by, *self.metrics, *self.segments, *self.numbers, self.unit]
        return list(dict.fromkeys(name for name in named if name is not None))

    @property
    def covariates(self) -> list[str]:
        """The columns that were measured before the experiment."""
        return list(dict.fromkeys(filter(None, map(self.before_of, self.metrics))))


def _require_cap(cap: Amount | None) -> None:
    if cap is None:
        return
    if not (0.5 <= as_number(cap) <= 1 if is_relative(cap) else np.isfinite(as_number(cap))):
        raise ValueError(
            "A cap is a value in the metric's units, such as 500, or a quantile from 50% to 100%, "
            f"such as '99.9%'. Got {cap!r}."
        )


def is_relative(amount: Amount) -> bool:
    return isinstance(amount, str) and amount.strip().endswith("%")


def as_number(amount: Amount) -> float:
    """A number, or text such as "0.05" or "5%". All else is NaN."""
    try:
        return float(str(amount).strip()[:-1]) / 100 if is_relative(amount) else float(amount)
    except (TypeError, ValueError):
        return np.nan


def in_units(amount: Amount, baseline: float, name: str, zero: bool = False) -> float:
    """An amount in the metric's own units."""
    value = as_number(amount)
    if not (0 < value < np.inf or (zero and value == 0)):
        raise ValueError(
            f"The {name} must be a positive number in the metric's units, such as 0.005, or a "
            f"percentage of the control's value, such as '2%'. Got {amount!r}."
        )
    return value * abs(baseline) if is_relative(amount) else value
