"""A family by group: all that follows once it gives its sums, its algebra and its PyMC model.

Arrays of a fit have shape (G,), or () for data with no groups.
"""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import MISSING, dataclass, fields, replace
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd

from conjugacy.core.arrays import Array, Point
from conjugacy.core.counts import LARGEST_COUNT, at_least_one, finite_numbers
from conjugacy.core.display import Panel
from conjugacy.core.errors import UndefinedError
from conjugacy.core.extremes import extremes_by_name
from conjugacy.core.grouped import GroupedRows, count_of, read_grouped
from conjugacy.core.inputs import over_rows
from conjugacy.core.priors import for_each_group, with_defaults
from conjugacy.core.saving import restored_numbers, saved_numbers
from conjugacy.core.sums import GroupSums
from conjugacy.core.types import Column, Json, Label
from conjugacy.core.wording import counted, joined, named, plain, quoted
from conjugacy.models import cautions
from conjugacy.models.base import ConjugateFit, fitted
from conjugacy.models.distributions.distribution import Summary, which
from conjugacy.models.distributions.improper import ImproperPrior
from conjugacy.models.distributions.independent import over_groups
from conjugacy.models.distributions.marginals import Marginal
from conjugacy.models.metrics.independent import IndependentMetric
from conjugacy.models.metrics.metric import Metric
from conjugacy.models.twin import Observations, model_coords, require_same_rows

if TYPE_CHECKING:
    import pymc as pm

type Values = Literal["number", "non-negative", "count", "outcome"]

_REFUSED: Mapping[Values, tuple[Callable[[Array], Array], str]] = {
    "non-negative": (lambda y: y < 0, "It cannot be negative."),
    "count": (
        lambda y: (y < 0) | (y > LARGEST_COUNT) | (y != np.floor(y)),
        "A count is a whole number from 0 to 2**53.",
    ),
    "outcome": (lambda y: (y != 0) & (y != 1), "It must be 0, 1, True or False."),
}


def require_values(
    rows: GroupedRows, values: Array, name: str, holds: Values, hint: str = ""
) -> None:
    """Refuse the first value of a column that is not what the column `holds`."""
    if holds in _REFUSED:
        is_bad, rule = _REFUSED[holds]
        rows.refuse(is_bad(values), values, name, f"{rule} {hint}".rstrip())


def ratio(numerator: Array, denominator: Array) -> Array:
    """NaN where the denominator is 0."""
    return np.asarray(numerator / np.where(denominator > 0, denominator, np.nan))


@dataclass(frozen=True)
class GroupedModel[F: GroupedFit[Any, Any]]:
    """A dataclass whose fields are the prior's parameters: each one number, or one per group.

    A family gives `terms` and `fit_type`, and says what its column `holds`.
    """

    fit_type: ClassVar[type]
    sums_type: ClassVar[type[GroupSums]] = GroupSums
    holds: ClassVar[Values] = "number"

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            object.__setattr__(self, name, finite_numbers(value, name, signed=True))

    def terms(self, values: Array) -> Mapping[str, Array]:
        """What each row adds to its group's sums, by name. Every array has shape (N,)."""
        raise NotImplementedError(f"{type(self).__name__} needs terms(values).")

    def read(self, values: Column, groups: Column | None = None) -> GroupedRows:
        """A block of rows, checked."""
        rows = read_grouped(groups, values=values)
        require_values(rows, rows.columns[0], "values", self.holds)
        return rows

    def summed(self, rows: GroupedRows) -> GroupSums:
        """The statistics of a block of rows."""
        return GroupSums.of(rows, {"rows": None, **self.terms(*rows.columns)})

    def measurements(self, rows: GroupedRows) -> Mapping[Label, Array]:
        """The columns of a block that could hold a sentinel, by role."""
        return {} if self.holds == "outcome" else {"outcome": rows.columns[0]}

    def of_block(self, *columns: Column | None) -> GroupSums:
        rows = self.read(*columns)  # type: ignore[arg-type]
        return replace(self.summed(rows), extremes=extremes_by_name(self.measurements(rows)))

    def statistics(self, values: Column, groups: Column | None = None) -> GroupSums:
        """The statistics of one batch, given as `fit` takes it. Batches add up with `+`."""
        return over_rows(self.of_block, values=values, groups=groups)

    def fit(self, values: Column, groups: Column | None = None) -> F:
        """The exact posterior, from `values` of shape (N,).

        `groups` of shape (N,) names each row's group; or `values` is a dict or frame with a column
        for each group. Missing values are left out and counted: they are not zeros.

        >>> import conjugacy as cj
        >>> cj.DeltaLogNormal().fit({"A": [0, 5, 9], "B": [4, 0, 0, 7]}).groups.tolist()
        ['A', 'B']
        """
        fit = self.from_statistics(self.statistics(values, groups))
        return fitted(fit, outcome=values, by=groups)

    def from_statistics(self, statistics: GroupSums) -> F:
        """The fit of summed statistics.

        Groups whose posterior would be improper are set aside, if two others are left to compare.
        """
        statistics = statistics.whole()
        if not count_of(statistics.groups):
            raise ValueError("There are no groups. Give at least one row with a group.")
        fit: F = self.fit_type(self.covering(statistics.groups), statistics)
        short, _ = fit.shortage()
        if short.any() and (~short).sum() > 1:
            # A prior that is given by position fits only all of the groups.
            with suppress(ValueError):
                rest: F = self.fit_type(fit.model, statistics.setting_aside(short))
                rest.require_enough()
                return rest
        fit.require_enough()
        return fit

    def covering(self, groups: pd.Index | None) -> Self:
        """The same model, with the default prior for any of these groups that it does not name."""
        defaults = {field.name: field.default for field in fields(self)}
        if MISSING in defaults.values():
            return self
        own = with_defaults(vars(self), defaults, groups)  # type: ignore[arg-type]
        return self if own == vars(self) else replace(self, **own)

    def saved(self) -> dict[str, Json]:
        return {name: saved_numbers(value) for name, value in vars(self).items()}

    @classmethod
    def restored(cls, saved: Mapping[str, Json]) -> Self:
        return cls(**{field.name: restored_numbers(saved[field.name]) for field in fields(cls)})


@dataclass(frozen=True, eq=False, repr=False)
class GroupedFit[M: GroupedModel[Any], S: GroupSums](ConjugateFit):
    """Groups are independent, and are compared by the first variable.

    Beside the algebra of an exact fit, a family gives `model_of_sums`, and for single rows
    `model_of_rows`, `draw_rows` and `log_likelihood_of_rows`.
    """

    model: M
    statistics: S

    title: ClassVar[str] = ""
    """Of the fit's display."""
    size_noun: ClassVar[str] = "row"
    """What `sizes` counts."""
    count_units: ClassVar[bool] = True
    """Whether those could have been dealt to the groups one by one."""
    without_mle: ClassVar[str] = "there are no rows"
    """Why a group may have no MLE."""

    @property
    def groups(self) -> pd.Index | None:
        """The names of the groups, or None."""
        return self.statistics.groups

    @property
    def coords(self) -> dict[str, Array | pd.Index]:
        """The labels, as `pm.Model` takes them."""
        return model_coords(self.space.coords)

    def total(self, name: str) -> Array:
        """Each group's sum of one of the model's terms, or its number of "rows"."""
        return self.statistics.shaped(name)

    def parameter(self, name: str) -> Array:
        """Each group's value of one of the model's fields."""
        return for_each_group(getattr(self.model, name), self.groups, name)

    @property
    def sizes(self) -> Array:
        """How much data each group has."""
        return self.total("rows")

    def over_groups(self, terms: Array) -> Array:
        """A log density, from each group's term along the last axis."""
        return over_groups(terms, self.groups)

    def shortage(self) -> tuple[Array, str]:
        """The mask of the groups whose posterior is improper, and what the model needs."""
        return np.zeros((), dtype=bool), ""

    @property
    def proper_prior(self) -> str:
        """How to give a prior that stands in for missing data."""
        return "a proper prior"

    def require_enough(self) -> None:
        """Refuse data that leave the posterior improper."""
        short, need = self.shortage()
        if short.any():
            raise ValueError(
                f"There are too few data{which(short, self.groups)}: the model needs {need}. Add "
                f"rows{'' if self.groups is None else ', leave such groups out'}, or give "
                f"{self.proper_prior}."
            )

    @property
    def set_aside(self) -> list[Label]:
        aside = self.statistics.aside
        return [] if aside is None or aside.groups is None else list(aside.groups.tolist())

    def cautions(self) -> list[str]:
        by, seen = self.columns.get("by", "group"), self.statistics
        names: dict[Label, str] = {k: f"column {quoted(v)}" for k, v in self.columns.items()}
        words = {names.get(role, f"the {role}"): each for role, each in seen.extremes.items()}
        empty = [] if self.groups is None or not self.dropped else self.groups[self.sizes == 0]
        lost = cautions.of_lost_labels([f"{by} {quoted(label)}" for label in empty], self.dropped)
        return cautions.of_sentinels(words) + lost + self._of_groups_aside(by)

    def _of_groups_aside(self, by: str) -> list[str]:
        if self.statistics.aside is None:
            return []
        rest = self.model.fit_type(self.model, self.statistics.aside)
        figures = [
            "" if np.isnan(x) else f", averaging {plain(x)}" for x in rest.observed_figures()
        ]
        each = joined(
            f"{named(self.set_aside[i], by)} ({counted(rest.sizes[i], self.size_noun)}{figures[i]})"
            for i in np.argsort(-rest.sizes, kind="stable")
        )
        return [
            f"Set aside, and not compared: {each}. The model needs {self.shortage()[1]}. To "
            f"include such groups, add rows or give {self.proper_prior}."
        ]

    def improper_prior(self, log_density: Callable[[Point], Array]) -> ImproperPrior:
        """A prior that is known only up to a constant."""
        remedy = f"Give {self.proper_prior}."
        return ImproperPrior(self.posterior, self.prior_description, log_density, remedy)

    def mle(self, **values: Array) -> Summary:
        """The result of `maximum_likelihood`, from values that are NaN where there is none."""
        lacking = np.isnan(next(iter(values.values()))).reshape(*self.sizes.shape, -1).any(axis=-1)
        note = f"There is no MLE{which(lacking, self.groups)}: {self.without_mle}."
        return Summary(values, (note,) if lacking.any() else ())

    def reference_models(self) -> Mapping[str, M]:
        """The usual other priors, by name, for `prior_sensitivity`."""
        return {}

    def reference_fits(self) -> dict[str, Self]:
        models, seen = self.reference_models(), replace(self.statistics, aside=None)
        return {name: model.from_statistics(seen) for name, model in models.items()}

    def metric(self) -> Metric | None:
        name = next(iter(self.posterior.variables))
        return IndependentMetric(
            **self.describe_metric(name),
            marginal=self._by_group(self.posterior.marginals()[name]),
            observed=np.ravel(self.maximum_likelihood().values[name]),
            sizes=np.ravel(self.sizes),
            size_noun=self.size_noun,
            count_units=self.count_units,
            notes=self.metric_notes(),
            aside=tuple(self.set_aside),
        )

    def observed_figures(self) -> Array:
        """Each group's raw value of the metric, shape (G,), for those that have no posterior."""
        return np.ravel(next(iter(self.maximum_likelihood().values.values())))

    def _by_group(self, marginal: Marginal) -> Marginal:
        """With shape (1,) where there are no groups."""
        if self.groups is None and hasattr(marginal, "entry"):
            marginal = marginal.entry(np.arange(1))
        return marginal

    def metric_notes(self) -> tuple[str, ...]:
        """What a reader of the metric's figures must know."""
        return ()

    def table_columns(self) -> Mapping[str, Array]:
        """Those of the fit's display."""
        name = next(iter(self.posterior.variables))
        marginal = self.posterior.marginals()[name]
        ends = {"lower": marginal.ppf(0.025), "upper": marginal.isf(0.025)}
        return {**self.statistics.sums, "median": marginal.ppf(0.5), **ends}

    def as_panel(self) -> Panel:
        columns = {name: np.ravel(values) for name, values in self.table_columns().items()}
        title = self.title or f"{type(self.model).__name__}, with 95% intervals"
        return self.panel_of(title, pd.DataFrame(self.posterior.coords | columns))

    @abstractmethod
    def model_of_sums(self) -> "pm.Model":
        """The textbook model, whose observed variables are the statistics."""

    def model_of_rows(self, columns: tuple[Array, ...], groups: Array | None) -> "pm.Model":
        """The textbook model of single rows, with the index of each one's group."""
        raise ValueError("This family has no model of single rows. Leave out rows=.")

    def draw_rows(self, point: Point, rng: np.random.Generator) -> Array:
        """A new row for each entry of the parameters, which have one shape."""
        raise UndefinedError("This family does not simulate rows: it has no draw_rows.")

    def log_likelihood_of_rows(self, point: Point, values: Array) -> Array:
        """Of each row, given parameters that have an entry for each."""
        raise UndefinedError("This family has no likelihood of single rows. Leave out rows=.")

    def observed_sums(self) -> Observations:
        """A statistic of each group, and how to replicate it."""
        raise UndefinedError("This family replicates only rows. Give them as rows=.")

    def observed_rows(self, rows: GroupedRows) -> Observations:
        """The fitted rows, and how to replicate them."""
        (values,), (name, dtype) = rows.columns, self.row_variable
        return Observations(
            rows.labelled(name, values.astype(dtype)),
            lambda point, rng: {name: self.draw_rows(self._each(point, rows), rng).astype(dtype)},
            lambda point: self.log_likelihood_of_rows(self._each(point, rows), values),
        )

    @property
    def row_variable(self) -> tuple[str, type]:
        """The name and the type of the observed variable in `model_of_rows`."""
        return "y", int if self.model.holds in ("count", "outcome") else float

    def row_parameters(self, point: Point) -> Point:
        """Those on which a group's rows depend."""
        return {name: point[name] for name in self.space.variables}

    def _each(self, point: Point, rows: GroupedRows) -> Point:
        return {name: rows.of_each(values) for name, values in self.row_parameters(point).items()}

    def reread(self, *given: Column) -> tuple[GroupedRows, GroupSums]:
        """Rows that are given as `fit` takes them by position, and their statistics."""
        rows = self.model.read(*given)
        return rows, self.model.summed(rows)

    def _fitted_rows(self, *given: Column) -> GroupedRows:
        rows, statistics = self.reread(*given)
        require_same_rows(statistics.same_as(self.statistics))
        return rows.over(self.groups)

    def textbook_model(self, *rows: Column) -> "pm.Model":
        if not rows:
            return self.model_of_sums()
        seen = self._fitted_rows(*rows)
        groups = None if self.groups is None else seen.codes.astype(int)
        return self.model_of_rows(seen.columns, groups)

    def observations(self, *rows: Column) -> Observations:
        return self.observed_rows(self._fitted_rows(*rows)) if rows else self.observed_sums()

    def observed(self, name: str, values: Array, draw: Callable[..., Array]) -> Observations:
        """For `observed_sums`: a statistic's `values`, and draw(point, rng) to replicate them."""
        first = next(iter(self.space.variables))
        labelled = self.space.labelled({first: values}).rename({first: name})
        return Observations(labelled, lambda point, rng: {name: draw(point, rng)})

    def simulate(self, size: int, seed: int | None = 0) -> Array | pd.DataFrame:
        """New rows: one draw of the parameters from the posterior, then `size` rows with it.

        Returns shape (size,), or a frame with one column per group.

        >>> import conjugacy as cj
        >>> cj.BetaBernoulli().fit([1, 0, 1]).simulate(5).shape
        (5,)
        >>> cj.NormalMeans().fit({"A": [4.1, 5.2], "B": [6.3, 5.9]}).simulate(5).shape
        (5, 2)
        """
        return self.simulated(self.draw_rows, size, seed)

    def simulated(
        self, draw: Callable[[Point, np.random.Generator], Array], size: int, seed: int | None
    ) -> Array | pd.DataFrame:
        """As `simulate`, with another way to draw rows."""
        rng = np.random.default_rng(seed)
        size = at_least_one(size, "size")
        point = self.row_parameters(self.posterior.sample(rng, ()))
        rows = draw({k: np.broadcast_to(v, (size, *np.shape(v))) for k, v in point.items()}, rng)
        return rows if self.groups is None else pd.DataFrame(rows, columns=self.groups)
