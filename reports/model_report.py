"""Answers about a user's PyMC model that come from draws, and the report if it has no exact fit."""

import math
from dataclasses import replace

import numpy as np
import xarray as xr

from conjugacy.core.progress import progress as show_progress
from conjugacy.core.types import DrawsLike, FilePath, Names
from conjugacy.inference.estimation.agreement import disagreement
from conjugacy.inference.graphs.model_density import ModelDensity
from conjugacy.inference.graphs.user_models import UserModel, is_model
from conjugacy.inference.mcmc.draw_sources import open_draws
from conjugacy.inference.mcmc.sampling import sample_model
from conjugacy.inference.solve.given import GivenPosterior
from conjugacy.inference.verdict.compare import FALSE_ALARM, verdict_on
from conjugacy.inference.verdict.comparison import Comparison
from conjugacy.inference.verdict.targets import Posterior
from conjugacy.models.base import Fitted
from conjugacy.models.distributions.distribution import ParameterSpace
from conjugacy.reports.answer import Answer, Question
from conjugacy.reports.overview import overview_of_draws
from conjugacy.reports.page import Page, write_page
from conjugacy.reports.statistician import sections_for_model

_MOST_DERIVED = 100
_EXACT_DRAWS = 5000


def report_model(
    given: Posterior,
    density: ModelDensity,
    path: FilePath,
    question: Question,
    draws: DrawsLike | None,
    names: Names | None,
    seed: int | None,
    progress: bool,
) -> None:
    """Judge the user's draws, or else new ones, and write the page."""
    if any(given is not None for given in (question.threshold, question.loss, question.rows)):
        raise ValueError(
            "threshold, loss and rows are for a fit, and this model has no closed form. For a "
            "threshold, use probability(draws, above=...)."
        )
    model = given if is_model(given) else density.model
    judged = sample_of(model, seed, progress) if draws is None else draws
    comparison, own_draws = (
        verdict_on(judged, given, density, FALSE_ALARM, names),
        draws is not None,
    )
    with show_progress("Writing the report", progress):
        answer = _answer(_with_deterministics(comparison, judged, density), question)
        sections = sections_for_model(density.model, question, comparison, seed)
        write_page(path, Page(answer, sections, [comparison], seed, own_draws, from_draws=True))


def choice_from_exact_draws(fit: Fitted, question: Question, seed: int | None) -> Answer | None:
    """The groups of a multilevel model depend on each other, so a choice among them needs draws."""
    is_asked = question.tolerance is not None or question.control is not None
    if not (is_asked and isinstance(fit, GivenPosterior) and fit.integrated) or fit.metric():
        return None
    space, most = fit.space, _longest_derived(fit.keeping(()).space)
    short = fit.keeping([n for n in space.variables if math.prod(space.shape(n)) <= most])
    return overview_of_draws(short.draw(_EXACT_DRAWS, seed=seed), question, are_exact=True)


def _longest_derived(free: ParameterSpace) -> int:
    """A longer Deterministic is most likely one value for each row, and not for each group."""
    return max(_MOST_DERIVED, *(math.prod(free.shape(name)) for name in free.variables))


def _answer(draws: xr.Dataset, question: Question) -> Answer:
    """From chains that disagree, the figures stand under a caution and nothing is chosen."""
    values = {str(name): each.to_numpy() for name, each in draws.items()}
    is_finite = all(np.isfinite(each).all() for each in values.values())
    if not (doubt := is_finite and disagreement(values)):
        return overview_of_draws(draws, question)
    answer = overview_of_draws(draws, replace(question, tolerance=None, control=None))
    return replace(answer, answer=["There is no answer yet.", doubt])


def _with_deterministics(
    comparison: Comparison, source: DrawsLike, density: ModelDensity
) -> xr.Dataset:
    """The free variables, then what the model derives from them, if the draws hold that too."""
    draws = density.space.labelled(comparison.draws.values, leading=("chain", "draw"))
    given, most = open_draws(source).variables, _longest_derived(density.space)
    for name in (variable.name for variable in density.model.deterministics):
        values = given.get(name)
        if isinstance(values, xr.DataArray) and values.dims[:2] == ("chain", "draw"):
            values = values.drop_vars(["chain", "draw"], errors="ignore").astype(float)
            if values[0, 0].size <= most and np.isfinite(values).all():
                draws[name] = values
    return draws


def sample_of(model: UserModel, seed: int | None, progress: bool) -> DrawsLike:
    from conjugacy.reports.diagnostics import arviz_defaults

    with arviz_defaults(), show_progress("Compiling and sampling the model", progress):
        return sample_model(model, 1000, seed)
