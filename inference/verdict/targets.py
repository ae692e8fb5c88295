"""What draws can be compared with: a fit, a user's PyMC model, or SciPy distributions."""

from collections.abc import Iterator, Mapping

from conjugacy.core.types import Names
from conjugacy.inference.graphs.model_density import ModelDensity
from conjugacy.inference.graphs.user_models import (
    UserModel,
    as_model,
    bambi_owner,
    is_bambi,
    is_model,
    moves_intercepts,
    sampled_model,
    without_empty_variables,
)
from conjugacy.inference.mcmc.draw_sources import Opened
from conjugacy.inference.solve.given import GivenPosterior
from conjugacy.inference.verdict import words
from conjugacy.models.base import ExactFit, Fit, Fitted, require_fit

type Posterior = Fit | UserModel | Mapping[str, object] | ModelDensity
"""A fit, a PyMC or Bambi model, or a SciPy distribution for each variable."""
type Target = ExactFit | ModelDensity
"""What draws are judged by."""
_AFFORDABLE_SECONDS = 4.0


def as_target(given: Posterior) -> Target:
    """The exact posterior if it can be found, and otherwise the model's log density."""
    if isinstance(given, ExactFit | ModelDensity):
        return given
    if isinstance(given, Fit):
        return ModelDensity(given.to_pymc())
    if isinstance(given, Fitted):
        require_fit(given)
    if is_model(given):
        from conjugacy.inference.solve.solve import NoClosedFormError, solve_within

        model = without_empty_variables(as_model(given))
        try:
            return solve_within(model, _AFFORDABLE_SECONDS)
        except NoClosedFormError:
            return ModelDensity(model)
    if isinstance(given, dict) and all(map(_is_distribution, given.values())):
        from conjugacy.inference.solve.frozen import fit_of_distributions

        return fit_of_distributions(given)
    raise ValueError(
        "Expected a fit, such as BetaBernoulli().fit([1, 0, 1]), a pm.Model, or a dict of "
        f"SciPy distributions; got {type(given).__name__}. Check the order of the arguments."
    )


def _is_distribution(given: object) -> bool:
    """Of SciPy's older kind or its newer one."""
    return hasattr(given, "rvs") or hasattr(given, "icdf")


def variables_in(draws: Opened) -> set[str]:
    return {str(name).partition("[")[0] for name in draws.variables}


def as_drawn(target: Target, draws: Opened | None = None, names: Names | None = None) -> Target:
    """Draws need not hold a fit's Deterministics, so only those that they do hold are asked for."""
    if not isinstance(target, GivenPosterior):
        return target
    named = [names] if isinstance(names, str) else list(names or ())
    return target.keeping({*named, *(variables_in(draws) if draws else ())})


def as_written(given: Posterior) -> Posterior:
    """The user's model behind a solved fit, or else what was given."""
    model = given.solved_from if isinstance(given, GivenPosterior) else None
    return given if model is None else model


def conventions(
    given: Posterior, target: Target, by_bambi: bool
) -> Iterator[tuple[Target, tuple[str, ...]]]:
    """What the draws may be draws of, the likelier first, and a caveat if that needs saying.

    Bambi's draws and those of its PyMC model give one name to two intercepts.
    """
    owner = given if is_bambi(given) else bambi_owner(given) if is_model(given) else None
    if owner is None or not moves_intercepts(owner):
        yield target, ()
    elif owner is given:
        yield target, ()
        if not by_bambi:
            yield as_target(sampled_model(owner)), (words.CENTRED,)
    elif by_bambi:
        yield as_target(owner), (words.UNCENTRED,)
        yield target, (words.CENTRED,)
    else:
        yield target, ()
        yield as_target(owner), (words.UNCENTRED,)
