"""What a reader is told of a fit, by default. A family's presentation.py overrides what it can.

The contracts of base.py inherit these, so that words and algebra stand in different files.
"""

import copy
from abc import abstractmethod
from collections.abc import Mapping
from types import MappingProxyType
from typing import Self

import numpy as np
import pandas as pd

from conjugacy.core.arrays import Array
from conjugacy.core.display import Displayed, Panel
from conjugacy.core.types import Label
from conjugacy.core.wording import counted
from conjugacy.models.distributions.distribution import Distribution, ParameterSpace
from conjugacy.models.distributions.supports import Simplex, Unit
from conjugacy.models.metrics.league import League
from conjugacy.models.metrics.metric import MetricFields, Quantity


class Presentation(Displayed):
    """Of anything that was learned from data."""

    _columns: Mapping[str, str] = MappingProxyType({})

    plot_names: tuple[str, ...] = ()
    """Functions of `plots` that take just this fit and suit it, the most telling first."""

    @property
    def columns(self) -> Mapping[str, str]:
        """The user's names for the data, by role: "outcome", "by" and "size", where known."""
        return MappingProxyType(self._columns)

    def with_columns(self, **names: str | None) -> Self:
        """The same fit, which also remembers these names of its columns."""
        if not (known := {role: name for role, name in names.items() if name is not None}):
            return self
        named = copy.copy(self)
        object.__setattr__(named, "_columns", {**self._columns, **known})
        return named

    @property
    def dropped(self) -> int:
        """How many rows were left out because a value was missing."""
        return int(getattr(getattr(self, "statistics", None), "dropped", 0))

    @property
    def set_aside(self) -> list[Label]:
        """The groups that have too few data to be in the fit. `update` may bring them back."""
        return []

    def question(self) -> str | None:
        """The question that this fit answers, if its family has words of its own for it."""
        return None

    def cautions(self) -> list[str]:
        """What in the data should make a reader doubt the answer. Fitting warns of each."""
        return []

    def goodness_of_fit(self) -> str | None:
        """One plain line on how well the model describes the data, if the statistics can tell."""
        return None

    def findings(self, prob: float = 0.95) -> list[str]:
        """Plain sentences of the answer that only this family can give, with `prob` intervals."""
        return []

    def tables(self, prob: float = 0.95) -> list[Panel]:
        """The tables behind `findings`."""
        return []

    def whole_table(self, prob: float = 0.95) -> pd.DataFrame | None:
        """Every row of the answer's table, as numbers, if the family has a table of its own."""
        return None


class ParameterPresentation(Presentation):
    """Of a model with parameters and a prior."""

    @property
    @abstractmethod
    def space(self) -> ParameterSpace: ...

    @property
    @abstractmethod
    def prior(self) -> Distribution: ...

    @property
    def prior_description(self) -> str:
        """The prior in one line, as every result shows it."""
        return str(self.prior)

    def quantity(self, variable: str) -> Quantity:
        """A reader's word for a variable, and its units."""
        support = self.space.variables[variable].support
        return Quantity(variable, is_fraction=isinstance(support, Unit | Simplex))

    def as_panel(self) -> Panel:
        return self.panel_of(type(self).__name__, self._table())

    def _table(self) -> pd.DataFrame:
        return pd.DataFrame({"variable": list(self.space.variables)})

    def panel_of(self, title: str, table: pd.DataFrame) -> Panel:
        """A fit's display: its table, then its prior and any rows left out."""
        notes = [f"Prior: {self.prior_description}"]
        if self.dropped:
            notes.append(f"Left out for missing values: {counted(self.dropped, 'row')}")
        return Panel(title, [table], notes)


class PosteriorPresentation(ParameterPresentation):
    """Of an exact posterior."""

    metric_hint = ""
    """For a fit with no `metric`, how to get something that can be ranked."""

    @property
    @abstractmethod
    def posterior(self) -> Distribution: ...

    def fallback(self) -> "PosteriorPresentation | None":
        """A fit of the same rows that assumes less, if they plainly do not suit this model.

        A report takes its headline from that one. None if the model suits, or nothing can help.

        >>> import conjugacy as cj
        >>> cj.GammaPoisson().fit([3, 0, 2, 4, 1]).fallback() is None
        True
        """
        return None

    def league(self) -> League | None:
        """The groups against their population, in a model that has one."""
        return None

    def scaled(self, quantity: Quantity) -> Quantity:
        """For so many of the denominator, if the role "per" among the `columns` asks for that."""
        if "per" not in self.columns:
            return quantity
        return quantity.for_every(float(self.columns["per"]), self.columns.get("size"))

    def describe_metric(self, variable: str) -> MetricFields:
        """The fields of a `Metric` that follow from one of the variables."""
        posterior = self.posterior
        (dim,) = posterior.variables[variable].dims or ("",)
        return {
            "quantity": self.scaled(self.quantity(variable)),
            "variable": variable,
            "dim": dim,
            "labels": posterior.coords[dim] if dim else pd.RangeIndex(1),
            "mean": np.ravel(posterior.mean().values[variable]),
            "prior": self.prior_description,
        }

    def prominence(self, sign: int = 1) -> dict[str, Array]:
        """A rank for each entry of each variable: a report shows the lowest first."""
        return {
            name: np.argsort(np.argsort(-sign * np.ravel(mean), kind="stable"))
            for name, mean in self.posterior.mean().values.items()
        }

    def _table(self) -> pd.DataFrame:
        means = self.posterior.mean().values
        rows = [
            (self.posterior.entry_name(name, i), value)
            for name, values in means.items()
            for i, value in enumerate(np.ravel(values))
        ]
        return pd.DataFrame(rows, columns=["parameter", "posterior mean"])
