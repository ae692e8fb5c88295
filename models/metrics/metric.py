"""What the decisions and the report need to know of the number that a fit is about."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import ClassVar, TypedDict

import numpy as np
import pandas as pd

from conjugacy.core.arrays import Array, Floats
from conjugacy.core.display import Displayed, Panel
from conjugacy.core.labels import position
from conjugacy.core.types import Label
from conjugacy.core.wording import percent, plain, quoted
from conjugacy.models.distributions.marginals import Marginal
from conjugacy.models.metrics.pair import Pair

type Figures = Mapping[str, Floats]

_CLEAR_OF_ZERO = 3  # posterior sds


@dataclass(frozen=True)
class Quantity:
    """A reader's word for a variable. A fraction is shown in percent; `unit` follows all else.

    `adjective` stands before a column's name, as in 'mean wage'. With none, it is 'rate of sales'.
    Given `per`, values are shown times that, and the unit says so.
    """

    noun: str
    is_fraction: bool = False
    unit: str = ""
    adjective: str = ""
    per: float | None = None

    @property
    def is_percent(self) -> bool:
        return self.is_fraction and self.per is None

    @property
    def factor(self) -> float:
        """From a value to the figure that is shown."""
        return self.per or (100.0 if self.is_fraction else 1.0)

    def for_every(self, per: float, size: str | None) -> "Quantity":
        """As in '4.43 per 1,000 months', where `size` names the denominator."""
        measure = "" if self.unit.startswith("per ") else self.unit
        return replace(self, per=per, unit=f"{measure} per {plain(per, 10)} {size or ''}".strip())

    def of(self, column: str | None) -> str:
        """The quantity of a column, whose name may be unknown."""
        return self.noun if column is None else f"{self.adjective or self.noun + ' of'} {column}"

    def value(self, value: float, digits: int = 3) -> str:
        """Such as '19.0%', or '4.43 per 1,000 months'."""
        if self.is_percent:
            return percent(value, digits)
        return self.with_unit(plain(self.factor * value, digits))

    def with_unit(self, figure: str) -> str:
        """Such as '39 mm', or '4.1%'."""
        if self.unit == "%":
            return f"{figure.removesuffix('%')}%"
        return f"{figure} {self.unit}".strip()

    def difference(self, value: float, digits: int = 3) -> str:
        """A gap between two values, in words that cannot be taken for a relative change."""
        if self.is_percent or self.unit == "%":
            return f"{plain(self.factor * value, digits)} percentage points"
        return self.value(value, digits)


class MetricFields(TypedDict):
    """The fields of a `Metric` that follow from one of a fit's variables."""

    quantity: Quantity
    variable: str | None
    dim: str
    labels: pd.Index
    mean: Array
    prior: str | None


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Metric(Displayed, ABC):
    """One number for each of G groups along `dim`. Every array and `marginal` has shape (G,).

    A fit with no groups has G = 1 and an empty `dim`. `mean` is NaN where it does not exist, and
    `notes` say why. `observed` is the raw figure, from data of these `sizes`, which `count_units`
    if they could have been dealt to the groups one by one. If `mean_log` is given, losses are on
    the logarithm, where 0.01 is about 1%. `prior` describes the fit's prior. `variable` is the
    parameter that this is, if it is one. A probability under `resolution` is 0. `signed_sd` is the
    sd of one row, and is given only if the rows lie on both sides of 0. `rows` counts each
    group's rows, where `sizes` are an exposure. The groups `aside` are those that the fit left out.
    """

    quantity: Quantity
    dim: str
    labels: pd.Index
    marginal: Marginal
    mean: Array
    prior: str | None
    observed: Array | None = None
    sizes: Array | None = None
    size_noun: str = "row"
    count_units: bool = True
    mean_log: Array | None = None
    notes: tuple[str, ...] = ()
    variable: str | None = None
    resolution: float = 1e-290
    signed_sd: float | None = None
    rows: Array | None = None
    aside: tuple[Label, ...] = ()

    is_choice: ClassVar[bool] = True
    """Whether one of the groups is there to be chosen, as an arm is and an answer is not."""

    @abstractmethod
    def rank(self, sign: int) -> tuple[Array, Array]:
        """Each group's probability of being best, and its expected loss. `sign` is 1 or −1."""

    @abstractmethod
    def pair(self, first: int, second: int) -> Pair:
        """Two groups, by position."""

    @property
    def centres(self) -> Array:
        """Each group's posterior mean or, where some group has none, its median."""
        return self.mean if np.isfinite(self.mean).all() else np.asarray(self.marginal.ppf(0.5))

    @property
    def spreads(self) -> Array:
        """Each group's posterior sd, or what stands for it where the tails are heavy."""
        low, high = self.marginal.ppf(np.array([[0.158655], [0.841345]]))
        return np.asarray((high - low) / 2)

    @property
    def bounds(self) -> tuple[float, float]:
        """The least and the most that a value can be, where the model itself does not know."""
        return -np.inf, np.inf

    def quantiles(self, prob: float) -> Array:
        """Each interval's lower end, the median and the upper end, as shown: shape (3, G)."""
        tail = (1 - prob) / 2
        ends = [self.marginal.ppf(np.array([[tail], [0.5]])), self.marginal.isf(np.array([[tail]]))]
        return np.asarray(np.clip(np.vstack(ends), *self.bounds))

    def position(self, label: Label, kind: str) -> int:
        """Where a group stands. `kind` is the reader's word for a group."""
        if label in self.aside:
            raise ValueError(
                f"The {kind} {quoted(label)} was set aside, as the model cannot be fitted to its "
                "rows alone. Add rows, or give a prior."
            )
        return position(label, self.labels, kind)

    def baseline(self, group: int) -> float:
        """What a percentage is taken of: the size of a group's value, unless that may well be 0."""
        size = abs(float(self.centres[group]))
        if self.signed_sd and size < _CLEAR_OF_ZERO * self.spreads[group]:
            return self.signed_sd
        return size

    def with_errors(self, figures: Callable[["Metric"], Figures]) -> dict[str, Floats]:
        """figures(self), and `<name>_mcse` for each if the figures come from draws."""
        return dict(figures(self))

    def as_panel(self) -> Panel:
        low, median, high = self.marginal.ppf(np.array([[0.025], [0.5], [0.975]]))
        columns = {"mean": self.mean, "median": median, "lower": low, "upper": high}
        table = pd.DataFrame(({self.dim: self.labels} if self.dim else {}) | columns)
        notes = [*self.notes, *([] if self.prior is None else [f"Prior: {self.prior}"])]
        return Panel(f"The {self.quantity.noun}, with 95% intervals", [table], notes)
