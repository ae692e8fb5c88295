"""Point estimates: each is the action that minimises a posterior expected loss."""

from collections.abc import Callable
from typing import Literal

import numpy as np
import xarray as xr

from conjugacy.core.arrays import Array, Point
from conjugacy.core.errors import warn
from conjugacy.core.results import Result, announce_undefined, result
from conjugacy.core.types import Names, Numbers
from conjugacy.core.wording import numbers, one_of
from conjugacy.inference.estimation.best_action import best_action, fine_panels
from conjugacy.inference.estimation.losses import Absolute, Pinball, Squared, ZeroOne
from conjugacy.inference.estimation.marginals import Loss, MarginalPosterior
from conjugacy.inference.estimation.optimum import best_draw, polish, supports
from conjugacy.inference.estimation.sources import Posterior, Source, values_for
from conjugacy.models.base import ExactFit
from conjugacy.models.distributions.distribution import Summary
from conjugacy.models.distributions.supports import Simplex

TITLES = {"mle": "MLE", "map": "MAP", "mean": "Posterior mean", "median": "Posterior median"}
_KINDS: dict[Loss, str] = {ZeroOne(): "map", Squared(): "mean", Absolute(): "median"}
_UNSUPPORTED = (
    "The draws lie far from the fit's mode, so this is the draw of highest posterior density. "
    "Are they draws of this posterior? Check them with compare(draws, fit)."
)


def estimate(
    source: Posterior,
    kind: Literal["mle", "map", "mean", "median"] | None = None,
    *,
    loss: Loss | None = None,
    fit: ExactFit | None = None,
    var_names: Names | None = None,
) -> Result:
    """A point estimate of each variable, in its own shape, from a fit or from draws.

    `kind` is "mle", "map" (the joint mode in the natural parameters), "mean" (the default) or
    "median". Or `loss(theta, action)` gives argmin_a E[loss(θ, a) | data] for each entry. From
    draws, the MLE and the MAP need `fit` for the density. What does not exist is NaN, with a
    warning and a note; if nothing exists, `UndefinedError` is raised.

    >>> import conjugacy as cj
    >>> fit = cj.BetaBernoulli().fit([1, 1, 1])
    >>> [round(float(cj.estimate(fit, k)["theta"]), 3) for k in ("mle", "map", "mean", "median")]
    [1.0, 1.0, 0.8, 0.841]
    >>> round(float(cj.estimate(fit, loss=cj.losses.Pinball(0.0625))["theta"]), 3)
    0.5
    """
    if kind is not None and loss is not None:
        raise ValueError("Give either a kind, such as 'map', or a loss, but not both.")
    if loss is None:
        name = "mean" if kind is None else kind.lower() if isinstance(kind, str) else kind
        one_of("kind", name, list(TITLES))
        return _estimate(source, name, Squared() if name == "mean" else Absolute(), fit, var_names)
    _require_loss(loss)
    named = next((name for known, name in _KINDS.items() if known == loss), None)
    return _estimate(source, named, loss, fit, var_names)


def _estimate(
    source: Posterior, kind: str | None, loss: Loss, fit: ExactFit | None, var_names: Names | None
) -> Result:
    if isinstance(source, ExactFit) and kind in ("mle", "map", "mean") and var_names is None:
        summary = closed_form(source, kind)
        announce_undefined(summary.values, summary.notes)
        labelled = source.posterior.labelled(summary.values)
        return result(labelled, TITLES[kind], source.prior_description, summary.notes)
    posterior = Source(source, fit, var_names)
    if kind in ("mle", "map") or (kind == "mean" and posterior.is_fit):
        return posterior.result(_joint(posterior, kind), TITLES[kind])
    title = f"Action of least expected loss, {_name_of(loss)}" if kind is None else TITLES[kind]
    return posterior.result(_best_actions(posterior, loss), title)


def _best_actions(posterior: Source, loss: Loss) -> dict[str, Array]:
    """Each entry's own best action. The source's notes say why any has none."""
    reasons: list[str] = []
    answers = posterior.answer(lambda marginal, _: best_action(marginal, loss, reasons))
    if posterior.fit is not None:
        _note_limits(posterior, posterior.fit, answers, loss)
    if any(np.isnan(answers[name]).any() for name in posterior.templates):
        posterior.notes += reasons
    return answers


def closed_form(fit: ExactFit, kind: str) -> Summary:
    """The "mle", "map" or "mean" as arrays."""
    if kind == "mle":
        return fit.maximum_likelihood()
    return fit.posterior.mode() if kind == "map" else fit.posterior.mean()


def _joint(posterior: Source, kind: str) -> dict[str, Array]:
    fit = posterior.fit
    if fit is None:
        raise ValueError(
            f"The {TITLES[kind]} needs the joint density of a fit. From draws, use "
            f"estimate(draws, {kind!r}, fit=fit), or a ZeroOne loss with a width."
        )
    found = closed_form(fit, kind)
    if posterior.draws is not None:
        found = _mode_from_draws(fit, kind, posterior.draws, found)
    posterior.notes += found.notes
    return {name: found.values[name] for name in posterior.templates}


def _mode_from_draws(fit: ExactFit, kind: str, draws: xr.Dataset, exact: Summary) -> Summary:
    """The "mle" or "map" that a search from the draws finds, given the `exact` one."""
    if set(draws.data_vars) != set(exact.values):
        raise ValueError(f"The {TITLES[kind]} is joint, so it needs draws of every variable.")

    def objective(point: Point) -> Array:
        with np.errstate(all="ignore"):
            prior = fit.prior.log_density(point) if kind == "map" else 0
            return np.asarray(fit.log_likelihood(point) + prior)

    flat = {str(n): v.to_numpy().reshape(-1, *v.shape[2:]) for n, v in draws.items()}
    if kind == "map" and not supports(flat, exact.values, fit.posterior):
        warn(_UNSUPPORTED)
        return Summary(best_draw(objective, flat), (_UNSUPPORTED,))
    undefined = any(np.isnan(value).any() for value in exact.values.values())
    if undefined or _at_a_pole(objective, exact.values):
        # With a pole, a ridge or no optimum, a search would stop somewhere and look plausible.
        note = "A search from draws cannot settle that, so this is the closed form."
        return Summary(exact.values, (*exact.notes, note))
    return Summary(polish(objective, flat, fit.posterior), exact.notes)


def _at_a_pole(objective: Callable[[Point], Array], point: Point) -> bool:
    try:
        return not np.isfinite(objective(point))
    except ValueError:
        return True


def _note_limits(posterior: Source, fit: ExactFit, answers: dict[str, Array], loss: Loss) -> None:
    variables, mean = fit.posterior.variables, fit.posterior.mean()
    for name in posterior.templates:
        if isinstance(loss, Squared):
            # Draws have an average even where the posterior has no mean.
            answers[name] = np.where(posterior.lacks_mean(name), np.nan, answers[name])
            posterior.notes += mean.notes
        elif isinstance(variables[name].support, Simplex) and answers[name].shape[-1] > 2:
            what = "medians" if isinstance(loss, Absolute) else "estimates"
            posterior.notes.append(
                f"The {what} of {name} are taken one share at a time, so they do not sum to 1: "
                f"they sum to {numbers(answers[name].sum(axis=-1))}."
            )


def expected_loss(
    source: Posterior, loss: Loss, action: Numbers, *, var_names: Names | None = None
) -> Result:
    """E[loss(θ, action) | data] for each entry, by quadrature from a fit or by averaging draws.

    `action` is a number, a value for each entry, or a result of `estimate`. Many actions at once
    go in a DataArray with the dimension "action", or in a list if the parameter is a single number.

    >>> import conjugacy as cj
    >>> uniform = cj.BetaBernoulli().fit([])
    >>> cj.expected_loss(uniform, cj.losses.Absolute(), [0, 0.5])["theta"].values.round(6)
    array([0.5 , 0.25])
    """
    _require_loss(loss)
    posterior = Source(source, None, var_names)
    extra = _axis_of_actions(action, posterior)

    def question(marginal: MarginalPosterior, template: xr.DataArray) -> Array:
        chosen = extra.get("action", [action])
        actions = np.stack([values_for(one, template, "action") for one in chosen])
        values = marginal.expected(loss, actions, fine_panels(actions.size))
        return np.moveaxis(values, 0, -1) if extra else np.asarray(values[0])

    answers = posterior.answer(question, needs_marginal=not isinstance(loss, Squared))
    for name, template in posterior.templates.items():
        if isinstance(loss, Absolute | Pinball | Squared):
            heavy = posterior.lacks_mean(name).reshape(template.shape + (1,) * len(extra))
            answers[name] = np.where(heavy, np.inf, answers[name])
        if np.isinf(answers[name]).any():
            posterior.notes.append(
                f"The tails of {name} are too heavy for a finite expected loss, "
                "or the loss overflows a float."
            )
        if np.isnan(answers[name]).any():
            posterior.notes.append(
                f"The loss is NaN for some values of {name}, or too rough or too steep in the "
                "tails for quadrature to vouch for its mean. Bound or smooth the loss."
            )
    return posterior.result(answers, f"Posterior expected loss, {_name_of(loss)}", **extra)


def _axis_of_actions(action: Numbers, posterior: Source) -> dict[str, Array]:
    """The dimension "action" if there are many actions, and else none."""
    if isinstance(action, xr.DataArray) and action.dims == ("action",):
        return {"action": action.to_numpy()}
    scalar = all(template.ndim == 0 for template in posterior.templates.values())
    if scalar and not isinstance(action, xr.Dataset | dict) and np.asarray(action).ndim == 1:
        return {"action": np.asarray(action, dtype=float)}
    return {}


def _require_loss(loss: object) -> None:
    if isinstance(loss, type) or not callable(loss):
        raise ValueError(
            "loss must be a function of (theta, action), such as losses.Squared() or "
            f"lambda theta, action: abs(theta - action); got {loss!r:.60}."
        )


def _name_of(loss: Loss) -> str:
    return str(getattr(loss, "__name__", loss))
