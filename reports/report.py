"""One self-contained HTML page about a fit, or about a user's own model."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from conjugacy.core.audience import worded
from conjugacy.core.files import writable
from conjugacy.core.progress import progress as show_progress
from conjugacy.core.threads import exclusive
from conjugacy.core.types import DrawsLike, FilePath, FittedRows, Label, Names, Table
from conjugacy.inference.decisions.ranking import Better
from conjugacy.inference.experiments.analysis import Analysis
from conjugacy.inference.graphs.model_density import ModelDensity
from conjugacy.inference.graphs.user_models import is_model
from conjugacy.inference.mcmc.room import has_room_for_report
from conjugacy.inference.mcmc.sampling import sample
from conjugacy.inference.solve.given import GivenPosterior
from conjugacy.inference.verdict.compare import FALSE_ALARM, compare, verdict_on
from conjugacy.inference.verdict.comparison import Comparison
from conjugacy.inference.verdict.targets import Posterior, as_target, as_written
from conjugacy.models.base import ExactFit, Fit, Fitted
from conjugacy.models.classification.classifier import Labeller
from conjugacy.reports.answer import Answer, Question
from conjugacy.reports.experiment.answer import checked, experiment_answer, write_experiment
from conjugacy.reports.model_report import choice_from_exact_draws, report_model, sample_of
from conjugacy.reports.page import Page, write_page
from conjugacy.reports.statistician import sections_for
from conjugacy.reports.summary import summarise


def report(
    fit: Fitted | Posterior | Analysis,
    path: FilePath,
    *,
    draws: DrawsLike | None = None,
    mcmc: bool = True,
    names: Names | None = None,
    rows: FittedRows | None = None,
    loss: Table | None = None,
    tolerance: float | None = None,
    better: Better = "higher",
    threshold: float | None = None,
    title: str | None = None,
    seed: int | None = 0,
    progress: bool = True,
    control: Label = None,
    prob: float = 0.95,
    per: float | None = None,
) -> Path:
    """Write one HTML file: the answer for whoever must decide, then the statistician's checks.

    `fit` may also be an experiment, your own PyMC model, or a dict of frozen SciPy distributions.
    The model is sampled and judged, unless you pass your own `draws` (with `names`, as for
    `compare`) or `mcmc=False`. For groups, `tolerance` and `better` are those of `recommend`, and
    each group is set against `control`. A single value is compared with `threshold`. `prob` is the
    mass of the intervals, and `per` shows a rate for so many of its denominator. For a classifier,
    `rows=(X, y)` adds leave-one-out results, and `loss` a decision. A mixture is not sampled,
    and one that was loaded needs `rows=X` to show them.

    >>> import conjugacy as cj
    >>> fit = cj.BetaBernoulli().fit(successes=437, trials=980)
    >>> cj.report(fit, "report.html", mcmc=False, progress=False).name
    'report.html'
    """
    writable(path)
    if draws is not None and not mcmc:
        raise ValueError("Give either your own draws or mcmc=False, but not both.")
    question = Question(tolerance, better, threshold, loss, rows, control, prob, title)
    if per is not None:
        fit = for_every(fit, per)
    with exclusive():
        if isinstance(fit, Analysis):
            _report_experiment(fit, path, question, draws, mcmc, seed, progress)
        elif not isinstance(target := _target(fit, draws), ModelDensity):
            answer = choice_from_exact_draws(target, question, seed) or summarise(target, question)
            own = draws is not None
            comparison = _verdict(fit, target, draws, names, seed, progress) if mcmc else None
            write_report(
                target, path, question, answer, comparison, seed, own_draws=own, progress=progress
            )
        elif mcmc:
            report_model(fit, target, path, question, draws, names, seed, progress)
        else:
            raise ValueError(
                "This model has no closed form, so its report needs draws. Pass draws=, or leave "
                "out mcmc=False."
            )
    return Path(path)


def for_every(fit: object, per: float) -> ExactFit:
    """The same fit, whose figures are shown for so many of their denominator."""
    if not (isinstance(per, int | float | np.number) and 0 < per < np.inf):
        option = worded(python="per", command="--per")
        raise ValueError(f"{option} must be a positive number, such as 1000; got {per!r}.")
    if not isinstance(fit, ExactFit) or fit.metric() is None:
        raise ValueError("Only a rate or a mean can be shown for so many units. Leave that out.")
    return fit.with_columns(per=repr(float(per)))


def sampled_verdict(fit: ExactFit, seed: int | None, progress: bool = True) -> Comparison:
    """On NUTS draws of the fit and of any fallback: the fit's, unless only the other's fails."""
    own, fallback = compare(sample(fit, seed, progress=progress), fit), fit.fallback()
    if own and isinstance(fallback, ExactFit):
        other = compare(sample(fallback, seed, progress=progress), fallback)
        return own if other else other
    return own


def _report_experiment(
    analysis: Analysis,
    path: FilePath,
    question: Question,
    draws: DrawsLike | None,
    mcmc: bool,
    seed: int | None,
    progress: bool,
) -> None:
    if draws is not None or question.has_options:
        raise ValueError("An experiment has its own question. Give options to experiment().")
    answer = experiment_answer(analysis, question.title)
    checks = checked(analysis, seed, progress) if mcmc else []
    write_experiment(analysis, path, answer, checks, seed, progress)


def _verdict(
    given: Fitted | Posterior,
    target: Fitted,
    draws: DrawsLike | None,
    names: Names | None,
    seed: int | None,
    progress: bool,
) -> Comparison | None:
    """On the user's draws, or on new ones if there is a model to sample and room for them."""
    if not isinstance(target, ExactFit):
        return None
    if draws is None:
        # A posterior that is given as distributions has no model to sample.
        if isinstance(given, Mapping) or not has_room_for_report(target):
            return None
        if given is target and target.fallback() is not None:
            return sampled_verdict(target, seed, progress)
        is_users = isinstance(target, GivenPosterior) and target.integrated
        draws = (
            sample_of(as_written(given), seed, progress)
            if is_users
            else sample(target, seed, progress=progress)
        )
    # Given the model, a verdict can do without the closed form's own variables.
    model: Any = given if is_model(given) else target
    return verdict_on(draws, model, target, FALSE_ALARM, names)


def _target(given: Fitted | Posterior, draws: DrawsLike | None) -> Fitted | ModelDensity:
    """Something with no single posterior has a report too, but no draws to judge."""
    needs_no_draws = isinstance(given, Labeller) or not isinstance(given, Fit)
    if isinstance(given, Fitted) and needs_no_draws and draws is None:
        return given
    return as_target(given)


def write_report(
    fit: Fitted,
    path: FilePath,
    question: Question,
    answer: Answer,
    comparison: Comparison | None,
    seed: int | None,
    *,
    own_draws: bool = False,
    progress: bool = True,
) -> None:
    """Lay out results that are already computed."""
    answer = replace(answer, data=list(dict.fromkeys(answer.data)))
    checks = [] if comparison is None else [comparison]
    with show_progress("Writing the report", progress):
        sections = sections_for(fit, question, comparison, seed)
        write_page(path, Page(answer, sections, checks, seed, own_draws))
