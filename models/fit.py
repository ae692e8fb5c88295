"""A model turns data into statistics, and statistics into a fit."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol, Self

import numpy as np
import pandas as pd
import xarray as xr

from conjugacy.models.arrays import Array, Point
from conjugacy.models.display import Displayed, Panel
from conjugacy.models.distribution import Distribution, Summary
from conjugacy.models.errors import warn
from conjugacy.models.labels import coordinate
from conjugacy.models.wording import counted

if TYPE_CHECKING:
    import pymc as pm


@dataclass(frozen=True)
class Twin:
    """A PyMC model as a function and its data, so that one compilation serves many fits.

    `build(data)` runs inside a model. It must put every array of `data` in a `pm.Data` of that
    name, take every size from those or from named dimensions, and choose coordinates in which 0
    is a good place for the sampler to start.
    """

    build: Callable[[Mapping[str, Array]], None]
    data: Mapping[str, Array]
    coords: Mapping[str, Any]

    def model(self) -> "pm.Model":
        import pymc as pm

        coords = {dim: coordinate(pd.Index(labels)) for dim, labels in self.coords.items()}
        with pm.Model(coords=coords) as model:
            self.build(self.data)
        return model


@dataclass(frozen=True)
class Observations:
    """Observed data, and the likelihood as ArviZ's predictive checks and `loo` need it.

    Both functions take points with leading axes (chain, draw). `replicate` returns arrays shaped
    as `observed`'s variables. `log_likelihood` returns one value per row, and is None when
    `observed` holds summaries in place of rows.
    """

    observed: xr.Dataset
    replicate: Callable[[Point, np.random.Generator], dict[str, Array]]
    log_likelihood: Callable[[Point], Array] | None = None


class Model(Protocol):
    """A prior, and the step from data to statistics that add up with `+`."""

    def statistics(self, *args: Any, **kwargs: Any) -> Any: ...
    def from_statistics(self, statistics: Any) -> Any: ...


class Fit(Displayed, ABC):
    """A model and the statistics of its data. It never changes: `update` returns a new one."""

    if TYPE_CHECKING:

        @property
        def model(self) -> Model: ...
        @property
        def statistics(self) -> Any: ...

    @property
    @abstractmethod
    def prior(self) -> Distribution:
        """The prior, over the same labels as the posterior."""

    @property
    @abstractmethod
    def posterior(self) -> Distribution:
        """The exact posterior."""

    @property
    @abstractmethod
    def log_evidence(self) -> float:
        """log ∫ likelihood × prior, for the observed sequence: no binomial coefficient."""

    @abstractmethod
    def log_likelihood(self, point: Point) -> Array:
        """The log probability of the observed sequence at parameter values given by name."""

    @abstractmethod
    def maximum_likelihood(self) -> Summary:
        """The point that maximises the likelihood. Users call `estimate(fit, "mle")`."""

    @abstractmethod
    def twin(self) -> Twin:
        """The recipe for the PyMC model. Users call `to_pymc`."""

    @abstractmethod
    def observations(self, *rows: Any) -> Observations:
        """The rows that were fitted or, given none, summaries of them."""

    @property
    def log_orderings(self) -> float:
        """What a likelihood on counts, such as `pm.Binomial`, adds to that of the sequence."""
        return 0.0

    @property
    def prior_description(self) -> str:
        """The prior in one line, as every result shows it."""
        return str(self.prior)

    @property
    def prior_is_tuned(self) -> bool:
        """Whether the prior was chosen from the same data, which makes the evidence optimistic."""
        return False

    @property
    def dropped(self) -> int:
        """How many rows were left out because a value was missing."""
        return int(getattr(self.statistics, "dropped", 0))

    def update(self, *args: Any, **kwargs: Any) -> Self:
        """The fit of the data so far and of new data, given as `fit` takes them.

        >>> import conjugacy as cj
        >>> print(cj.BetaBernoulli().fit([1, 0]).update(successes=3, trials=4).posterior)
        Beta(5, 3)
        """
        new = self.model.statistics(*args, **kwargs)
        updated: Self = self.model.from_statistics(self.statistics + new)
        warn_of_dropped(new)
        return updated

    def merge(self, *others: Self) -> Self:
        """The fit of the data of several fits of one model. The prior counts once.

        >>> import conjugacy as cj
        >>> model = cj.BetaBernoulli()
        >>> print(model.fit([1, 0]).merge(model.fit([1, 1])).posterior)
        Beta(4, 2)
        """
        total = self.statistics
        for other in others:
            if not isinstance(other, type(self)) or not self._same_model(other):
                raise ValueError(
                    f"Only fits of the same model and prior merge, but one is {self.model!r} and "
                    f"another is {getattr(other, 'model', other)!r}. "
                    "Fit every shard with one model."
                )
            total = total + other.statistics
        merged: Self = self.model.from_statistics(total)
        return merged

    def _same_model(self, other: Self) -> bool:
        if self.model == other.model:
            return True
        # A prior given per label is widened to each shard's own labels: widen both alike.
        both = self.statistics + other.statistics
        ours, theirs = (fit.model.from_statistics(both).model for fit in (self, other))
        return bool(ours == theirs)

    def draw(self, draws: int = 1000, chains: int = 4, seed: int | None = 0) -> xr.Dataset:
        """Exact independent posterior draws, with dimensions (chain, draw, ...).

        >>> import conjugacy as cj
        >>> cj.BetaBernoulli().fit([1, 0, 1]).draw(draws=500)["theta"].shape
        (4, 500)
        """
        size = (at_least_one(chains, "chains"), at_least_one(draws, "draws"))
        values = self.posterior.sample(np.random.default_rng(seed), size)
        return self.posterior.labelled(values, leading=("chain", "draw"))

    def to_pymc(self) -> "pm.Model":
        """The twin: an ordinary PyMC model that states this prior and likelihood.

        >>> import conjugacy as cj
        >>> "theta" in cj.BetaBernoulli().fit([1, 0, 1]).to_pymc().named_vars
        True
        """
        return self.twin().model()

    def _panel(self) -> Panel:
        return self._panel_of(type(self).__name__, self._table())

    def _table(self) -> pd.DataFrame:
        means = self.posterior.mean().values
        rows = [
            (self.posterior.entry_name(name, i), value)
            for name, values in means.items()
            for i, value in enumerate(np.ravel(values))
        ]
        return pd.DataFrame(rows, columns=["parameter", "posterior mean"])

    def _panel_of(self, title: str, table: pd.DataFrame) -> Panel:
        notes = [f"Prior: {self.prior_description}"]
        if self.dropped:
            notes.append(f"Left out for missing values: {counted(self.dropped, 'row')}")
        return Panel(title, [table], notes)


def warn_of_dropped(statistics: Any) -> None:
    """Count the rows that a batch of data lost."""
    if dropped := getattr(statistics, "dropped", 0):
        warn(f"Left out {counted(dropped, 'row')} with a missing value; see fit.dropped.")


def at_least_one(count: Any, name: str) -> int:
    """Check a number of draws, chains or rows."""
    if isinstance(count, bool) or not isinstance(count, int | np.integer) or count < 1:
        raise ValueError(f"{name} must be a whole number of at least 1; got {count!r}.")
    return int(count)


def require_same_rows(same: bool) -> None:
    """Refuse rows that a fit was not made from."""
    if not same:
        raise ValueError(
            "These rows are not the data of this fit: their statistics differ. "
            "Pass all of the rows that were fitted, and no others."
        )


def require_fit(fit: Any) -> None:
    """Refuse a model, draws or anything else in place of a fit."""
    if not isinstance(fit, Fit):
        raise ValueError(
            f"Expected a fit, such as BetaBernoulli().fit([1, 0, 1]); got {type(fit).__name__}. "
            "Check the order of the arguments."
        )
