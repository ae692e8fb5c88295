"""The closed form of a user's own PyMC model."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NoReturn

import numpy as np

from conjugacy.core.arrays import Array, Floats, Point
from conjugacy.core.errors import UndefinedError
from conjugacy.core.wording import listed
from conjugacy.inference.graphs.user_models import UserModel, as_model, bambi_owner, sampled_model
from conjugacy.inference.solve.given import GivenPosterior
from conjugacy.inference.solve.recognition.confirmation import log_mass, typical_point
from conjugacy.inference.solve.recognition.density import Density, Reading
from conjugacy.inference.solve.recognition.errors import ImproperError, NoClosedFormError
from conjugacy.inference.solve.recognition.parameters import candidate
from conjugacy.inference.solve.recognition.substitution import substituted
from conjugacy.models.base import ExactFit
from conjugacy.models.distributions.distribution import Distribution, Summary
from conjugacy.models.distributions.product import Product

if TYPE_CHECKING:
    import pymc as pm

__all__ = ["NoClosedFormError", "solve"]

# The rounding of a log density with larger terms could hide a prior that is not conjugate.
_SWAMPING = 1e6


def solve(model: UserModel) -> ExactFit:
    """The exact posterior and log evidence of a conjugate model, under the model's own names.

    It finds Beta, Dirichlet, Gamma and inverse-Gamma posteriors, those of linear-Gaussian models,
    Normal-inverse-Gamma and Normal-Wishart ones, and independent products of these. Otherwise it
    raises `NoClosedFormError`, which names the variables in the way. Nothing is compiled.

    The evidence is the integral of the model's density as written, with any binomial coefficient.

    >>> import conjugacy as cj, pymc as pm
    >>> with pm.Model() as model:
    ...     _ = pm.Poisson("calls", pm.Gamma("rate", 2, 1), observed=[3, 5, 4])
    >>> solve(model).posterior
    rate ~ Gamma(14, 4)
    """
    model, sampled = as_model(model), sampled_model(model)
    try:
        return _in_any_variables(model, sampled)
    except (NoClosedFormError, MemoryError):
        raise
    except Exception as error:
        # A graph may hold anyone's operations, which may fail in any way at extreme points.
        reason = f"its log density could not be followed ({type(error).__name__}: {error})"
        raise NoClosedFormError([rv.name for rv in model.free_RVs], reason) from error


def _in_any_variables(model: "pm.Model", sampled: "pm.Model") -> "SolvedFit":
    """In the free variables or, failing that, in Deterministics that stand for them."""
    reading = Reading(model)
    try:
        return _solved(model, sampled, reading.density)
    except NoClosedFormError as error:
        for density in substituted(reading, error.variables):
            with suppress(NoClosedFormError):
                return _solved(model, sampled, density)
        raise


def _recognised(density: Density) -> tuple[Product, float]:
    """The distribution that a density is proportional to, and the log of its mass."""
    density.require_vetted()
    distribution = candidate(density)
    return distribution, log_mass(density, distribution)


def _solved(model: "pm.Model", sampled: "pm.Model", density: Density) -> "SolvedFit":
    distribution, mass = _recognised(density)
    _, size = density.value(typical_point(distribution))
    if size > _SWAMPING:
        with suppress(ImproperError):
            _recognised(density.of("prior", "potential"))
    return SolvedFit(distribution, mass, density, model, _contents(model), sampled)


def _contents(model: "pm.Model") -> dict[str, Floats]:
    """The names in a model, and the values of its data."""
    return {
        name: variable.get_value() if hasattr(variable, "get_value") else 0
        for name, variable in model.named_vars.items()
    }


@dataclass(frozen=True, eq=False, repr=False)
class SolvedFit(GivenPosterior):
    """The posterior of a model, with its data as they were when it was solved."""

    _log_mass: float
    _density: Density
    _model: "pm.Model"
    _contents: Mapping[str, Floats]
    _sampled: "pm.Model"

    @property
    def solved_from(self) -> "UserModel | None":
        # The two differ where Bambi's intercepts were moved.
        return self._model if self._model is self._sampled else bambi_owner(self._sampled)

    @cached_property
    def _prior(self) -> Product | NoClosedFormError:
        """The distribution of all but the observed variables."""
        try:
            return _recognised(self._density.of("prior", "potential"))[0]
        except NoClosedFormError as error:
            return error

    @property
    def prior(self) -> Distribution:
        self._require_roles("The prior")
        if isinstance(self._prior, NoClosedFormError):
            reason = "is improper" if isinstance(self._prior, ImproperError) else "is not conjugate"
            raise UndefinedError(
                f"The prior of {listed(self._prior.variables)} has no closed form: it {reason}."
            )
        return self._prior

    @property
    def prior_description(self) -> str:
        return "as the PyMC model states it"

    @property
    def log_evidence(self) -> float:
        flat = [rv.name for rv in self._model.free_RVs if "flat" in str(rv.owner.op).lower()]
        if isinstance(self._prior, ImproperError if not flat else NoClosedFormError):
            raise UndefinedError(
                "The evidence does not exist, because the prior of "
                f"{listed(self._prior.variables)} is improper. Give a proper prior."
            )
        return self._log_mass

    def log_likelihood(self, point: Point) -> Array:
        self._require_roles("The likelihood")
        if absent := [name for name in self.distribution.variables if name not in point]:
            raise ValueError(f"The point has no value of {listed(absent)}. Give every variable.")
        flat = self.distribution.layout.joined(point).astype(float)
        return np.apply_along_axis(lambda row: self._likelihood.value(row)[0], -1, flat)

    @cached_property
    def _likelihood(self) -> Density:
        return self._density.of("likelihood")

    def maximum_likelihood(self) -> Summary:
        self._require_roles("The MLE")
        try:
            mode = _recognised(self._likelihood)[0].mode()
        except NoClosedFormError as error:
            raise UndefinedError(
                f"The MLE has no closed form: the data alone say too little of "
                f"{listed(error.variables)}. Use the MAP, the mean or the median."
            ) from None
        return Summary(mode.values, tuple(note.replace("MAP", "MLE") for note in mode.notes))

    def observations(self, *rows: object) -> NoReturn:
        raise UndefinedError(
            "A solved model does not simulate data itself. Pass fit.draw() to "
            "pm.sample_posterior_predictive, with the model."
        )

    def textbook_model(self, *rows: object) -> "pm.Model":
        now = _contents(self._model)
        if rows:
            raise ValueError("A solved model holds its own data. Leave out rows=.")
        if now.keys() != self._contents.keys() or not all(
            np.array_equal(value, now[name], equal_nan=True)
            for name, value in self._contents.items()
        ):
            raise ValueError(
                "The model or its data have changed since it was solved. Solve it again."
            )
        return self._model

    def _require_roles(self, what: str) -> None:
        if any(role == "potential" and term.sources for role, term in self._density.factors):
            raise UndefinedError(
                f"{what} is not known: the model has a Potential, which may be a part of the prior "
                "or of the likelihood."
            )
