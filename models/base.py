"""The contracts. Code outside a family asks a fit what it can do, never which family it is.

`Fit` can be sampled, `ExactFit` also has an exact posterior, and `ConjugateFit` also has statistics
that add up. Whatever does not exist, such as the evidence under an improper prior, raises
`UndefinedError` with the reason. What a reader is told of each is in presentation.py.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from typing import TYPE_CHECKING, Any, Literal, Protocol, Self

import numpy as np
import xarray as xr

from conjugacy.core.arrays import Array, Point
from conjugacy.core.audience import worded
from conjugacy.core.compile_cache import ensure_compile_cache
from conjugacy.core.counts import at_least_one
from conjugacy.core.errors import warn
from conjugacy.core.labels import warn_of_lookalikes
from conjugacy.core.partitions import gathered, is_dask_array
from conjugacy.core.types import Column, FittedRows
from conjugacy.core.wording import counted, one_of
from conjugacy.models.distributions.distribution import (
    Distribution,
    ParameterSpace,
    Summary,
    taking_points,
)
from conjugacy.models.distributions.improper import ImproperPrior
from conjugacy.models.distributions.marginals import Marginal, marginal_scores
from conjugacy.models.distributions.supports import Simplex
from conjugacy.models.metrics.independent import IndependentMetric
from conjugacy.models.metrics.metric import Metric
from conjugacy.models.presentation import ParameterPresentation, PosteriorPresentation, Presentation
from conjugacy.models.twin import Observations, Twin

if TYPE_CHECKING:
    import pymc as pm

type Form = Literal["textbook", "reparameterised"]
FORMS = ("textbook", "reparameterised")
_NAMED_BY_ROWS, _MOST_LABELS_COMPARED = ("group", "category", "class"), 10_000


class Model(Protocol):
    """A prior, and the step from data to statistics that add up with `+`."""

    def statistics(self, *args: Any, **kwargs: Any) -> Any: ...
    def from_statistics(self, statistics: Any) -> Any: ...


class Fitted(Presentation, ABC):
    """Anything learned from data, and what a reader is told of it. It never changes."""

    is_derived = False
    """Whether it holds more than its family saves, being worked out from another fit."""


def _checking_supports(
    likelihood: Callable[["Fit", Point], Array],
) -> Callable[["Fit", Point], Array]:
    @wraps(likelihood)
    def method(fit: "Fit", point: Point) -> Array:
        # Shares that do not sum to 1 give a finite value. Other faults show in the result.
        fit.space.require_within(point, Simplex)
        try:
            values = likelihood(fit, point)
        except ValueError:
            fit.space.require_within(point)
            raise
        if np.isnan(values).all():
            fit.space.require_within(point)
        return values

    return method


class Fit(Fitted, ParameterPresentation):
    """A prior, a likelihood and their PyMC model. Give `textbook_model`, `twin` or both."""

    needs_rows = False
    """Whether its PyMC model always reads the rows, as where no statistics are sufficient."""

    def __init_subclass__(cls, **options: object) -> None:
        # Here, so that no family can forget to match labels or to check a point.
        super().__init_subclass__(**options)
        if callable(own := vars(cls).get("log_likelihood")):
            cls.log_likelihood = taking_points(_checking_supports(own), lambda fit: fit.space)  # type: ignore[method-assign,assignment]

    @property
    @abstractmethod
    def prior(self) -> Distribution:
        """The prior, over the same labels as the posterior."""

    @abstractmethod
    def log_likelihood(self, point: Point) -> Array:
        """The log probability of the observed sequence at parameter values given by name."""

    @abstractmethod
    def observations(self, *rows: Column) -> Observations:
        """The rows that were fitted or, given none, summaries of them."""

    def twin(self) -> Twin | None:
        """The model in coordinates that sample quickly, if the family has that form."""
        return None

    def textbook_model(self, *rows: Column) -> "pm.Model":
        """The model as a textbook writes it: of the statistics, or of the rows that were fitted."""
        twin = self.twin()
        if twin is None:
            raise NotImplementedError(f"{type(self).__name__} needs textbook_model or twin.")
        if rows:
            raise ValueError("This family has no model of single rows. Leave out rows=.")
        return twin.model()

    def to_pymc(self, rows: FittedRows | None = None, form: Form = "textbook") -> "pm.Model":
        """An ordinary PyMC model that states this prior and likelihood, and never the posterior.

        Given the fitted `rows`, as for `sample`, the likelihood is row by row. The form
        "reparameterised" has the same posterior, in coordinates that sample well at any count.

        >>> import conjugacy as cj
        >>> "theta" in cj.BetaBernoulli().fit([1, 0, 1]).to_pymc().named_vars
        True
        """
        one_of("form", form, FORMS)
        ensure_compile_cache()
        twin = self.twin() if form == "reparameterised" else None
        if twin is None:
            return self.textbook_model(*row_arguments(rows))
        if rows is not None:
            raise ValueError("The reparameterised form reads no rows. Use form='textbook'.")
        return twin.model()

    @property
    def space(self) -> ParameterSpace:
        """The names, shapes and labels of the parameters."""
        return self.prior

    @property
    def log_orderings(self) -> float:
        """What a likelihood on counts, such as `pm.Binomial`, adds to that of the sequence."""
        return 0.0

    @property
    def prior_is_tuned(self) -> bool:
        """Whether the prior was chosen from the same data, which makes the evidence optimistic."""
        return False


class ExactFit(Fit, PosteriorPresentation):
    """A fit whose posterior is known, by formula or by quadrature."""

    @property
    @abstractmethod
    def posterior(self) -> Distribution:
        """The exact posterior."""

    @property
    @abstractmethod
    def log_evidence(self) -> float:
        """log ∫ likelihood × prior, for the observed sequence: no binomial coefficient."""

    def require_proper_prior(self) -> None:
        """The evidence exists only under such a prior."""
        if isinstance(self.prior, ImproperPrior):
            self.prior.refuse("The evidence")

    @abstractmethod
    def maximum_likelihood(self) -> Summary:
        """The point that maximises the likelihood. Users call `estimate(fit, "mle")`."""

    @property
    def space(self) -> ParameterSpace:
        return self.posterior

    def draw(self, draws: int = 1000, chains: int = 4, seed: int | None = 0) -> xr.Dataset:
        """Exact independent posterior draws, with dimensions (chain, draw, ...).

        >>> import conjugacy as cj
        >>> cj.BetaBernoulli().fit([1, 0, 1]).draw(draws=500)["theta"].shape
        (4, 500)
        """
        size = (at_least_one(chains, "chains"), at_least_one(draws, "draws"))
        values = self.posterior.sample(np.random.default_rng(seed), size)
        return self.posterior.labelled(values, leading=("chain", "draw"))

    def metric(self) -> Metric | None:
        """The number that groups are compared by, or that a fit without groups is about.

        By default it is the first variable, if that is one number or a row of independent ones.
        """
        posterior = self.posterior
        name = next(iter(posterior.variables))
        if len(posterior.shape(name)) > 1 or not _has_independent_entries(posterior, name):
            return None
        return IndependentMetric(**self.describe_metric(name), marginal=posterior.marginals()[name])

    def reference_fits(self) -> Mapping[str, "ExactFit"]:
        """The same data under the usual other priors, by name, for `prior_sensitivity`."""
        return {}

    def scaled_likelihood(self, variable: str) -> Marginal | None:
        """The likelihood of each entry as a density, for plots, where that has a meaning."""
        return None


class ConjugateFit(ExactFit):
    """A model and the statistics of its data, which add up: `update` returns a new fit."""

    if TYPE_CHECKING:

        @property
        def model(self) -> Model: ...
        @property
        def statistics(self) -> Any: ...

    def update(self, *args: object, **kwargs: object) -> Self:
        """The fit of the data so far and of new data, given as `fit` takes them.

        >>> import conjugacy as cj
        >>> print(cj.BetaBernoulli().fit([1, 0]).update(successes=3, trials=4).posterior)
        Beta(5, 3)
        """
        new = self.model.statistics(*args, **kwargs)
        updated: Self = self.model.from_statistics(self.statistics + new)
        warn_of_dropped(new)
        return _cautioned(updated.with_columns(**self.columns))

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
        return _cautioned(merged.with_columns(**self.columns))

    def _same_model(self, other: Self) -> bool:
        if self.model == other.model:
            return True
        # A prior given per label is widened to each shard's own labels: widen both alike.
        both = self.statistics + other.statistics
        ours, theirs = (fit.model.from_statistics(both).model for fit in (self, other))
        return bool(ours == theirs)


def _has_independent_entries(joint: Distribution, name: str) -> bool:
    """They are independent if the joint distribution's scores are just those of the marginals."""
    rng = np.random.default_rng(0)
    draws = joint.sample(rng, (8,))[name]
    own = marginal_scores(joint.marginals()[name], draws, rng).reshape(len(draws), -1)
    if own.shape[1] == 1:
        return bool(np.isfinite(own).all())
    scores = [s for s in joint.normal_scores({name: draws}, rng) if s.variable == name]
    return sum(len(s.entries) for s in scores) == own.shape[1] and all(
        np.allclose(s.values, own[:, s.entries], atol=1e-6) for s in scores
    )


def row_arguments(rows: FittedRows | None) -> Sequence[Column]:
    """`rows=` as the arguments of `fit`: one column, or a tuple of them."""
    if rows is None:
        return ()
    if isinstance(rows, tuple) and len(rows) > 0 and not np.isscalar(rows[0]):
        return tuple(gathered(*rows))
    return (rows,)


def fitted[F: Fitted](fit: F, **columns: object) -> F:
    """The last step of a model's `fit`: keep the names of any named columns, and warn."""
    warn_of_dropped(fit)
    coords = fit.prior.coords if isinstance(fit, Fit) else {}
    for labels in (coords[dim] for dim in _NAMED_BY_ROWS if dim in coords):
        if len(labels) <= _MOST_LABELS_COMPARED:
            warn_of_lookalikes(labels, labels, "labels")
    return _cautioned(fit.with_columns(**{role: _name_of(c) for role, c in columns.items()}))


def _name_of(column: object) -> str | None:
    # A Dask array's name is that of its task.
    name = None if is_dask_array(column) else getattr(column, "name", None)
    return name if isinstance(name, str) and name else None


def _cautioned[F: Fitted](fit: F) -> F:
    for caution in fit.cautions():
        warn(caution)
    return fit


def warn_of_dropped(statistics: object) -> None:
    """Count the rows that a batch of data lost."""
    if dropped := getattr(statistics, "dropped", 0):
        end = worded(python="; see fit.dropped.", command=".")
        warn(f"Left out {counted(dropped, 'row')} with a missing value{end}")


def require_fit(fit: object, able: type[Fitted] = ExactFit) -> None:
    """Refuse a model, draws or anything else in place of a fit that can do the job."""
    if isinstance(fit, able):
        return
    if isinstance(fit, Fitted):
        raise ValueError(
            f"A {type(fit).__name__} has no single exact posterior, which this needs. "
            "Ask one of its parts, or its draws."
        )
    raise ValueError(
        f"Expected a fit, such as BetaBernoulli().fit([1, 0, 1]); got {type(fit).__name__}. "
        "Check the order of the arguments."
    )
