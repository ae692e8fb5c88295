"""The fits that `solve` gives: a posterior, with the model's data as they were at the time."""

from abc import abstractmethod
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, NoReturn, Self

import numpy as np
import pandas as pd

from conjugacy.core.arrays import Array, Floats, Point
from conjugacy.core.display import Panel
from conjugacy.core.errors import UndefinedError
from conjugacy.core.wording import listed
from conjugacy.inference.graphs.user_models import UserModel, bambi_owner
from conjugacy.inference.solve.given import GivenPosterior
from conjugacy.inference.solve.integration import words
from conjugacy.inference.solve.integration.choice import conditional_model
from conjugacy.inference.solve.integration.integrate import integrated
from conjugacy.inference.solve.integration.posterior import IntegratedDistribution
from conjugacy.inference.solve.recognition.confirmation import recognised
from conjugacy.inference.solve.recognition.density import Density
from conjugacy.inference.solve.recognition.errors import ImproperError, NoClosedFormError
from conjugacy.models.distributions.distribution import Distribution, Summary
from conjugacy.models.distributions.product import LaidOutDistribution, Product

if TYPE_CHECKING:
    import pymc as pm

_SECONDS_FOR_A_PRIOR = 2.0


def flat_variables(model: "pm.Model") -> list[str]:
    """Those with a Flat or a HalfFlat prior."""
    return [rv.name for rv in model.free_RVs if "flat" in str(rv.owner.op).lower()]


def contents_of(model: "pm.Model") -> dict[str, Floats]:
    """The names in a model, and the values of its data."""
    return {
        name: variable.get_value() if hasattr(variable, "get_value") else 0
        for name, variable in model.named_vars.items()
    }


@dataclass(frozen=True, eq=False, repr=False)
class ModelFit[D: LaidOutDistribution](GivenPosterior[D]):
    """`_sampled` is the model that its sampler sees, and `_log_mass` the integral of `_density`."""

    _log_mass: float
    _density: Density
    _model: "pm.Model"
    _contents: Mapping[str, Floats]
    _sampled: "pm.Model"
    _observed: Array

    @property
    def solved_from(self) -> "UserModel | None":
        # The two differ where Bambi's intercepts were moved.
        return self._model if self._model is self._sampled else bambi_owner(self._sampled)

    @property
    def quadrature_error(self) -> float:
        """A bound on the error of `log_evidence`, and about that of any probability."""
        return 0.0

    @abstractmethod
    def _distribution_of(self, density: Density) -> Distribution:
        """Of some of the model's factors, found as the posterior was."""

    @cached_property
    def _prior(self) -> Distribution | NoClosedFormError:
        """The distribution of all but the observed variables."""
        try:
            return self._distribution_of(self._density.of("prior", "potential"))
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
        if improper := self._improper:
            raise UndefinedError(
                "The evidence does not exist, because the prior of "
                f"{listed(improper)} is improper. Give a proper prior."
            )
        return self._log_mass

    @property
    def _improper(self) -> Collection[str]:
        """The variables that make the prior so."""
        kind = NoClosedFormError if flat_variables(self._model) else ImproperError
        return self._prior.variables if isinstance(self._prior, kind) else ()

    @property
    def observed(self) -> Array:
        """The data that the evidence is that of, flat and in rising order."""
        return self._observed

    @property
    def potentials(self) -> tuple[str, ...]:
        """The names of the terms that may hold other data, or lack a constant."""
        return tuple(each.name for each in self._model.potentials)

    def log_likelihood(self, point: Point) -> Array:
        self._require_roles("The likelihood")
        if absent := [name for name in self._density.layout.variables if name not in point]:
            raise ValueError(f"The point has no value of {listed(absent)}. Give every variable.")
        flat = self._density.layout.joined(point).astype(float)
        return np.apply_along_axis(lambda row: self._likelihood.value(row)[0], -1, flat)

    @cached_property
    def _likelihood(self) -> Density:
        return self._density.of("likelihood")

    def observations(self, *rows: object) -> NoReturn:
        raise UndefinedError(
            "A solved model does not simulate data itself. Pass fit.draw() to "
            "pm.sample_posterior_predictive, with the model."
        )

    def textbook_model(self, *rows: object) -> "pm.Model":
        now = contents_of(self._model)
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


class SolvedFit(ModelFit[Product]):
    """Of a model that is conjugate as it stands."""

    def _distribution_of(self, density: Density) -> Distribution:
        return recognised(density)[0]

    def maximum_likelihood(self) -> Summary:
        self._require_roles("The MLE")
        try:
            mode = recognised(self._likelihood)[0].mode()
        except NoClosedFormError as error:
            raise UndefinedError(
                f"The MLE has no closed form: the data alone say too little of "
                f"{listed(error.variables)}. Use the MAP, the mean or the median."
            ) from None
        return Summary(mode.values, tuple(note.replace("MAP", "MLE") for note in mode.notes))


@dataclass(frozen=True, eq=False, repr=False)
class IntegratedFit(ModelFit[IntegratedDistribution]):
    """Of a model that is conjugate given a few outer parameters."""

    _left_out: tuple[str, ...]

    @property
    def quadrature_error(self) -> float:
        return self.distribution.outer.error

    @property
    def integrated(self) -> tuple[str, ...]:
        return tuple(self.distribution.model.outer.names)

    def keeping(self, derived: Collection[str]) -> Self:
        return replace(self, distribution=self.distribution.keeping(derived))

    def _distribution_of(self, density: Density) -> Distribution:
        model = conditional_model(density, self.integrated)
        return integrated(
            density, model, self.distribution.quantities.unknowns, _SECONDS_FOR_A_PRIOR
        )

    @property
    def _improper(self) -> Collection[str]:
        # PyMC's other priors are proper, and only a Potential can make a flat one so.
        flat = flat_variables(self._model)
        return flat and (super()._improper if self._model.potentials else flat)

    def maximum_likelihood(self) -> Summary:
        self._require_roles("The MLE")
        try:
            model = conditional_model(self._likelihood, self.integrated)
        except NoClosedFormError:
            raise UndefinedError(words.NO_MLE) from None
        if model.improper():
            raise UndefinedError(words.NO_MLE)
        return self.distribution.optimum_of(model, words.NO_MLE)

    def _table(self) -> pd.DataFrame:
        # The population's few parameters come first, lest a long variable push them out of sight.
        layout = self.distribution.layout
        sizes = [layout.indices[name].size for name in layout.owners]
        return super()._table().iloc[np.argsort(sizes, kind="stable")].reset_index(drop=True)

    def as_panel(self) -> Panel:
        panel = super().as_panel()
        notes = [words.error(self.quadrature_error, self.distribution.outer.grid.heights.size)]
        notes += [words.LEFT_OUT.format(names=listed(self._left_out))] * bool(self._left_out)
        return replace(panel, notes=[*panel.notes, *notes, *self.distribution.mean().notes])
