"""The exact posterior of a user's own PyMC model."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

import numpy as np

from conjugacy.core.arrays import Array
from conjugacy.core.wording import listed
from conjugacy.inference.graphs.evaluation import evaluate, plain_tensors
from conjugacy.inference.graphs.user_models import UserModel, as_model, sampled_model
from conjugacy.inference.mcmc.draw_names import require_among
from conjugacy.inference.solve.fits import IntegratedFit, SolvedFit, contents_of, flat_variables
from conjugacy.inference.solve.integration import words
from conjugacy.inference.solve.integration.choice import conditional_model
from conjugacy.inference.solve.integration.conditional import ConditionalModel
from conjugacy.inference.solve.integration.integrate import (
    confirm,
    derived_from,
    integrated,
    landmarks_of,
    require_falling_tails,
)
from conjugacy.inference.solve.integration.outer import MOST_OUTER
from conjugacy.inference.solve.recognition.confirmation import recognised, typical_point
from conjugacy.inference.solve.recognition.density import Density, Reading
from conjugacy.inference.solve.recognition.errors import ImproperError, NoClosedFormError
from conjugacy.inference.solve.recognition.substitution import substituted
from conjugacy.models.base import ExactFit

if TYPE_CHECKING:
    import pymc as pm

__all__ = ["NoClosedFormError", "solve"]

# The rounding of a log density with larger terms could hide a prior that is not conjugate.
_SWAMPING = 1e6
_MOST_SECONDS = 1200.0


def solve(model: UserModel, *, integrate: bool | str | Sequence[str] = False) -> ExactFit:
    """The exact posterior and log evidence of a conjugate model, under the model's own names.

    It finds Beta, Dirichlet, Gamma and inverse-Gamma posteriors, those of linear-Gaussian models,
    Normal-inverse-Gamma and Normal-Wishart ones, and independent products of these. Otherwise it
    raises `NoClosedFormError`, which names the variables in the way. Nothing is compiled.

    With `integrate`, the model need only be conjugate given one to three numbers φ, such as the sds
    of a multilevel model: p(θ | y) = ∫ p(θ | y, φ) p(φ | y) dφ, by quadrature. True finds φ, and a
    list names it. The fit then also holds the Deterministics, and states its `quadrature_error`.

    The evidence is the integral of the model's density as written, with any binomial coefficient.

    >>> import conjugacy as cj, pymc as pm
    >>> with pm.Model() as model:
    ...     _ = pm.Poisson("calls", pm.Gamma("rate", 2, 1), observed=[3, 5, 4])
    >>> solve(model).posterior
    rate ~ Gamma(14, 4)
    >>> with pm.Model() as groups:
    ...     theta = pm.Normal("theta", pm.Normal("mu", 0, 5), pm.HalfNormal("tau", 5), shape=3)
    ...     _ = pm.Normal("y", theta, 2, observed=[1, 4, 9])
    >>> solve(groups, integrate=True).posterior
    tau by quadrature; mu and theta in closed form given it
    """
    solver = _Solver(as_model(model), sampled_model(model))
    if not isinstance(integrate, bool | np.bool_):
        return solver.integrated(_names(solver.model, integrate), _MOST_SECONDS)
    return solver.either(_MOST_SECONDS) if integrate else solver.conjugate()


def solve_within(model: "pm.Model", seconds: float) -> ExactFit:
    """With a quadrature if one is needed, and would take no more than about so long."""
    return _Solver(model, model).either(seconds)


def _names(model: "pm.Model", given: object) -> list[str]:
    names = [given] if isinstance(given, str) else given
    if not (
        isinstance(names, list | tuple | set) and names and all(isinstance(n, str) for n in names)
    ):
        raise ValueError(
            f"integrate must be True, or names such as ['tau', 'sigma']; got {given!r:.60}."
        )
    require_among(list(names), [rv.name for rv in model.free_RVs], "There is no free variable")
    return list(dict.fromkeys(names))


class _Solver:
    """One reading of a model, which each way of solving it shares."""

    def __init__(self, model: "pm.Model", sampled: "pm.Model") -> None:
        self.model, self._sampled = model, sampled
        with self._refusing():
            self._reading = Reading(model, spared=MOST_OUTER)

    @contextmanager
    def _refusing(self) -> Iterator[None]:
        try:
            yield
        except (NoClosedFormError, MemoryError):
            raise
        except Exception as error:
            # A graph may hold anyone's operations, which may fail in any way at extreme points.
            reason = f"its log density could not be followed ({type(error).__name__}: {error})"
            raise NoClosedFormError([rv.name for rv in self.model.free_RVs], reason) from error

    def conjugate(self) -> SolvedFit:
        try:
            return self._in_any_variables()
        except ImproperError:
            raise
        except NoClosedFormError as error:
            with suppress(NoClosedFormError):
                if outer := self._conditional(None).outer.names:
                    error.remedy = words.suggestion(outer)
            raise

    def either(self, seconds: float) -> ExactFit:
        try:
            return self._in_any_variables()
        except NoClosedFormError as error:
            refusal = error
        if (model := self._conditional(None)).outer.names:
            return self._integrated(model, seconds)
        # Each variable has a closed form of some kind, such as a Weibull, but not of those above.
        layout = self._reading.density.layout
        shortest = min(layout.indices, key=lambda name: layout.indices[name].size)
        if isinstance(refusal, ImproperError) or layout.indices[shortest].size > MOST_OUTER:
            raise refusal
        return self.integrated([shortest], seconds)

    def integrated(self, names: list[str], seconds: float) -> IntegratedFit:
        return self._integrated(self._conditional(names), seconds)

    def _conditional(self, names: list[str] | None) -> ConditionalModel:
        with self._refusing():
            return conditional_model(self._reading.density, names)

    def _in_any_variables(self) -> SolvedFit:
        """In the free variables or, failing that, in Deterministics that stand for them."""
        if self._reading.refusal:
            raise self._reading.refusal
        with self._refusing():
            try:
                return self._solved(self._reading.density)
            except NoClosedFormError as error:
                for density in substituted(self._reading, error.variables):
                    with suppress(NoClosedFormError):
                        return self._solved(density)
                raise

    def _solved(self, density: Density) -> SolvedFit:
        distribution, mass = recognised(density)
        _, size = density.value(typical_point(distribution))
        if size > _SWAMPING:
            with suppress(ImproperError):
                recognised(density.of("prior", "potential"))
        model = self.model
        return SolvedFit(
            distribution, mass, density, model, contents_of(model), self._sampled, _observed(model)
        )

    def _integrated(self, conditional: ConditionalModel, seconds: float) -> IntegratedFit:
        model, density, flat = self.model, self._reading.density, flat_variables(self.model)
        with self._refusing():
            derived, left_out = derived_from(self._reading)
            landmarks = landmarks_of(model, conditional.outer)
            try:
                found = integrated(density, conditional, derived, seconds, landmarks)
            except NoClosedFormError as error:
                if flat and not isinstance(error, ImproperError):
                    reason = words.PERHAPS_IMPROPER.format(names=listed(flat), reason=error.reason)
                    raise NoClosedFormError(error.variables, reason) from None
                raise
            if flat or model.potentials:
                require_falling_tails(found)
            confirm(found, self._reading)
        source = density, model, contents_of(model), self._sampled, _observed(model)
        return IntegratedFit(found, found.outer.grid.log_mass, *source, tuple(left_out))


def _observed(model: "pm.Model") -> Array:
    graphs, _ = plain_tensors([model.rvs_to_values[rv] for rv in model.observed_RVs])
    return np.sort(np.concatenate([np.zeros(0), *map(np.ravel, evaluate(graphs, {}))]))
