"""A posterior that comes without the data and the prior that made it."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, NoReturn

import numpy as np

from conjugacy.core.arrays import Array, Point
from conjugacy.core.display import Panel
from conjugacy.core.errors import UndefinedError
from conjugacy.models.base import ExactFit
from conjugacy.models.distributions.distribution import Distribution, Summary
from conjugacy.models.distributions.marginals import BetaMarginal
from conjugacy.models.distributions.product import Product
from conjugacy.models.distributions.scale_factors import Scales
from conjugacy.models.distributions.supports import Simplex
from conjugacy.models.metrics.independent import IndependentMetric
from conjugacy.models.metrics.metric import Metric
from conjugacy.models.metrics.shares import ShareMetric
from conjugacy.models.twin import Observations

if TYPE_CHECKING:
    import pymc as pm

    from conjugacy.inference.graphs.user_models import UserModel


@dataclass(frozen=True, eq=False, repr=False)
class GivenPosterior(ExactFit):
    """Whatever needs more than the posterior raises `UndefinedError`."""

    distribution: Product

    @property
    def posterior(self) -> Product:
        return self.distribution

    @property
    def solved_from(self) -> "UserModel | None":
        """The user's model that was solved, if there was one and it still stands."""
        return None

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
        layout = self.distribution.layout
        scales = [
            factor.indices
            for factor in self.distribution.factors
            if isinstance(factor, Scales) and factor.rows
        ]
        of_others = {name for indices in scales for name in layout.names_at(indices)}
        return [name for name in layout.variables if name not in of_others]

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
        independent = self._has_independent_entries(name)
        return IndependentMetric(**fields, marginal=marginal) if independent else None

    def _has_independent_entries(self, name: str) -> bool:
        """The entries of a factor that share no first index are independent."""
        owners = self.distribution.layout.owners
        return all(
            (owners[factor.indices] == name).reshape(len(factor.indices), -1).sum(axis=1).max() <= 1
            for factor in self.distribution.factors
        )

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
