"""A posterior that comes without the data and the prior that made it."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import TYPE_CHECKING, NoReturn, Self

import numpy as np

from conjugacy.core.arrays import Array, Point
from conjugacy.core.display import Panel
from conjugacy.core.errors import UndefinedError
from conjugacy.models.base import ExactFit
from conjugacy.models.distributions.distribution import Distribution, Summary
from conjugacy.models.distributions.marginals import BetaMarginal
from conjugacy.models.distributions.product import LaidOutDistribution
from conjugacy.models.distributions.supports import Simplex
from conjugacy.models.metrics.independent import IndependentMetric
from conjugacy.models.metrics.metric import Metric
from conjugacy.models.metrics.shares import ShareMetric
from conjugacy.models.twin import Observations

if TYPE_CHECKING:
    import pymc as pm

    from conjugacy.inference.graphs.user_models import UserModel


@dataclass(frozen=True, eq=False, repr=False)
class GivenPosterior[D: LaidOutDistribution](ExactFit):
    """Whatever needs more than the posterior raises `UndefinedError`."""

    distribution: D

    @property
    def posterior(self) -> D:
        return self.distribution

    @property
    def solved_from(self) -> "UserModel | None":
        """The user's model that was solved, if there was one and it still stands."""
        return None

    @property
    def integrated(self) -> tuple[str, ...]:
        """The variables that were integrated over by quadrature."""
        return ()

    def keeping(self, derived: Collection[str]) -> Self:
        """Without any quantities that follow from the variables, other than these."""
        return self

    @property
    def prior(self) -> Distribution:
        _unknown("The prior")

    @property
    def prior_description(self) -> str:
        return "not stated"

    @property
    def log_evidence(self) -> float:
        _unknown("The evidence")

    def log_likelihood(self, point: Point) -> Array:
        _unknown("The likelihood")

    def maximum_likelihood(self) -> Summary:
        _unknown("The MLE")

    def observations(self, *rows: object) -> Observations:
        _unknown("The predictive of the data")

    def textbook_model(self, *rows: object) -> "pm.Model":
        _unknown("The PyMC model")

    @property
    def _subjects(self) -> list[str]:
        """The variables of interest: all but those that are the variance of others."""
        scales = self.distribution.scale_variables()
        return [name for name in self.distribution.variables if name not in scales]

    def metric(self) -> Metric | None:
        """The first row of numbers, if they are independent or shares, or else a lone number."""
        layout, subjects = self.distribution.layout, self._subjects
        rows = [name for name in subjects if layout.indices[name].ndim == 1]
        if not rows and (len(subjects) > 1 or layout.indices[subjects[0]].ndim):
            return None
        name = (rows or subjects)[0]
        fields, marginal = self.describe_metric(name), self.distribution.marginals()[name]
        if isinstance(marginal, BetaMarginal):
            of_shares = isinstance(layout.variables[name].support, Simplex)
            flat = BetaMarginal(np.ravel(marginal.a), np.ravel(marginal.b))
            return (ShareMetric if of_shares else IndependentMetric)(**fields, marginal=flat)
        independent = self.distribution.has_independent_entries(name)
        return IndependentMetric(**fields, marginal=marginal) if independent else None

    @property
    def metric_hint(self) -> str:  # type: ignore[override]
        subjects = self._subjects
        rows = [name for name in subjects if self.distribution.layout.indices[name].ndim == 1]
        if not rows and len(subjects) == 1:
            return "This needs a variable with one value for each of two or more groups."
        return (
            f"Say what to compare, as in var_names={rows[0] if rows else subjects[:2]!r}. "
            "The answer then comes from exact draws, with their Monte Carlo error."
        )

    def as_panel(self) -> Panel:
        return self.panel_of(f"Posterior: {self.distribution}", self._table())


def _unknown(what: str) -> NoReturn:
    raise UndefinedError(f"{what} is not known: only the posterior was given.")
