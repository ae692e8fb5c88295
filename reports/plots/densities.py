"""Plots of one parameter: its density, before and after the data."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Protocol

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes

from conjugacy.core.arrays import Array, Floats
from conjugacy.core.errors import UndefinedError
from conjugacy.core.labels import as_column
from conjugacy.core.types import Column, Label
from conjugacy.core.wording import counted, number
from conjugacy.models.base import ExactFit, require_fit
from conjugacy.models.distributions.distribution import Distribution
from conjugacy.models.distributions.marginals import Marginal, marginal_entry
from conjugacy.models.distributions.supports import Unit
from conjugacy.models.metrics.metric import Quantity
from conjugacy.reports import wording
from conjugacy.reports.parameters import Parameter, find
from conjugacy.reports.plots.style import (
    BLUE,
    CURVES,
    ESTIMATES,
    RED,
    LegendEntry,
    canvas,
    legend,
    short,
    styled,
    value_axis,
)

_LEVELS = (0.001, 0.1, 0.9, 0.999)


def _grid(marginals: Sequence[Marginal], low: float, high: float) -> Array:
    """Even steps, and more of them wherever a marginal is narrow."""
    own = [np.linspace(marginal.ppf(1e-4), marginal.isf(1e-4), 150) for marginal in marginals]
    points = np.concatenate([np.linspace(low, high, 300), *own])
    return np.unique(points[(points >= low) & (points <= high)])


def density_ceiling(marginal: Marginal) -> float:
    """A height that shows the peak, or the body of a density with a pole."""
    heights = np.exp(marginal.logpdf(marginal.ppf(np.linspace(0.02, 0.98, 49))))
    width = float(marginal.isf(0.001) - marginal.ppf(0.001))
    return float(min(heights.max(), 12 / max(width, 1e-300)))


def _curves(fit: ExactFit, parameter: Parameter) -> dict[str, Marginal]:
    """The prior and the likelihood, where each is a density, and the posterior."""
    marginals, shape = {}, fit.posterior.shape(parameter.variable)
    exact = parameter.marginal(fit.posterior)
    with suppress(UndefinedError):
        marginals["prior"] = parameter.marginal(fit.prior)
    if (likelihood := fit.scaled_likelihood(parameter.variable)) is not None:
        marginal = marginal_entry(likelihood, shape, parameter.entry)
        # With no data the likelihood is flat, and has no maximum.
        if not np.isnan(parameter.estimates(fit)["MLE"]):
            marginals["likelihood"] = marginal
    marginals["posterior"] = exact
    return {name: each for name, each in marginals.items() if not np.isnan(each.ppf(0.5))}


def _view(marginals: Sequence[Marginal], margin: float) -> tuple[float, float]:
    """Nearly all their mass, short of any endless tail, within the last one's support."""
    low, left, right, high = np.transpose([each.ppf(np.array(_LEVELS)) for each in marginals])
    furthest = 10 * (right - left)
    start, end = np.maximum(low, left - furthest).min(), np.minimum(high, right + furthest).max()
    margin *= end - start
    start = max(start - margin, marginals[-1].ppf(0.0))
    end = min(end + margin, marginals[-1].isf(0.0))
    return float(start), float(end)


@styled
def likely_values(
    marginal: Marginal,
    quantity: Quantity,
    name: str,
    prob: float = 0.95,
    threshold: float | None = None,
    *,
    ax: Axes | None = None,
) -> Axes:
    """One density in the reader's units, with its interval and any threshold."""
    start, end = _view([marginal], 0.1)
    low, middle, high = marginal.ppf(np.array([(1 - prob) / 2, 0.5, (1 + prob) / 2]))
    if threshold is not None:
        start, end = min(start, threshold), max(end, threshold)
    x = np.union1d(_grid([marginal], start, end), np.clip([low, high], start, end))
    y, top = np.exp(marginal.logpdf(x)), 1.45 * density_ceiling(marginal)
    ax = canvas(ax, f"Likely values of {short(name, 50)}")
    ax.plot(x, y, color=BLUE, linewidth=2)
    inside = ((x >= low) & (x <= high)).tolist()
    band = ax.fill_between(x, np.minimum(y, top), where=inside, color=BLUE, alpha=0.2, linewidth=0)
    estimate = wording.estimate(quantity, low, middle, high)
    height = min(float(np.exp(marginal.logpdf(middle))), top)
    entries: list[LegendEntry] = [
        (ax.vlines(middle, 0, height, BLUE), f"estimate: {estimate}"),
        (band, f"{wording.level(prob)} interval: {wording.span(quantity, low, high)}"),
    ]
    if threshold is not None:
        mark = ax.vlines(threshold, 0, top / 1.45, RED, "--", linewidth=2)
        entries.append((mark, f"threshold: {wording.typed(quantity, threshold)}"))
    ax.set(ylim=(0, top), yticks=[])
    ax.spines["left"].set_visible(False)
    value_axis(ax, quantity, name)
    legend(ax, entries, loc="upper left")
    return ax


@styled
def posterior(fit: ExactFit, parameter: Label = None, *, ax: Axes | None = None) -> Axes:
    """Prior, likelihood (scaled to area 1) and posterior, with the four estimates marked.

    `parameter` is a group, a category, or a name such as "mu[a, x]".

    >>> import conjugacy as cj
    >>> ax = cj.plots.posterior(cj.BetaBernoulli(2, 2).fit([1, 1, 1]))
    """
    require_fit(fit)
    chosen = find(fit, parameter)
    marginals = _curves(fit, chosen)
    exact = marginals["posterior"]
    of_data = [marginal for name, marginal in marginals.items() if name != "prior"]
    low, high = _view(of_data, 0.4)
    x = _grid(list(marginals.values()), low, high)
    ax = canvas(ax, "From prior to posterior", short(chosen.words(fit), 50), "density")
    entries = []
    for name, marginal in marginals.items():
        (line,) = ax.plot(x, np.exp(marginal.logpdf(x)), linewidth=2, **CURVES[name])
        entries.append((line, name))
    ax.fill_between(x, np.exp(exact.logpdf(x)), color=BLUE, alpha=0.1, linewidth=0)
    top = 1.1 * max(map(density_ceiling, of_data))
    # Estimates are often nearly equal, so each has a height of its own.
    for step, (name, value) in enumerate(chosen.estimates(fit).items(), start=1):
        # A joint mode can lie far from the mass. One on a bound must not be cut in half.
        style, is_out = ESTIMATES[name], not np.isclose(value, np.clip(value, low, high), atol=0)
        ax.vlines(value, 0, top * 0.07 * step, style["color"], linewidth=1, clip_on=is_out)
        (mark,) = ax.plot(value, top * 0.07 * step, linestyle="", clip_on=is_out, zorder=4, **style)
        remark = ", out of view" if is_out and np.isfinite(value) else ""
        entries.append((mark, f"{name} {number(value)}{remark}"))
    # The share of a lone class is exactly 1, and has no width.
    ax.set(xlim=(low, high) if low < high else (low - 0.5, high + 0.5), ylim=(0, top))
    ax.locator_params(axis="x", nbins=5)
    legend(ax, entries)
    return ax


class RateFit(Protocol):
    @property
    def posterior(self) -> Distribution: ...
    @property
    def successes(self) -> Floats: ...
    @property
    def trials(self) -> Floats: ...


class RateModel(Protocol):
    """A model of one probability, such as `BetaBernoulli()`."""

    def fit(self, flips: Column, /) -> RateFit: ...


def _rate_of(model: RateModel) -> str:
    """The name of a model's only parameter, which must be one probability."""
    with suppress(AttributeError, TypeError, ValueError):
        ((name, variable),) = model.fit([]).posterior.variables.items()
        if isinstance(variable.support, Unit) and not variable.dims:
            return name
    raise ValueError("Give the model and the flips, as in updating(BetaBernoulli(), [1, 0]).")


@styled
def updating(model: RateModel, flips: Column, *, ax: Axes | None = None) -> Axes:
    """The posterior of one rate after more and more of the flips, starting from the prior.

    >>> import conjugacy as cj
    >>> ax = cj.plots.updating(cj.BetaBernoulli(), [1, 0, 0, 1, 1, 1, 0, 1])
    """
    rate, column = _rate_of(model), np.asarray(as_column(flips, "flips"))
    stops = np.unique(np.append(0, np.geomspace(1, max(len(column), 1), 5).round())).astype(int)
    fits = [model.fit(column[:stop]) for stop in stops[stops <= len(column)]]
    marginals = [fit.posterior.marginals()[rate] for fit in fits]
    x, ax = _grid(marginals, 0, 1), canvas(ax, "The posterior as data arrive", "rate", "density")
    entries = []
    for fit, marginal, shade in zip(fits, marginals, np.linspace(0.85, 0, len(fits)), strict=True):
        style = {"color": colormaps["viridis"](shade)} if fit.trials else CURVES["prior"]
        seen = f"{number(fit.successes)} of {counted(float(fit.trials), 'flip')}"
        (line,) = ax.plot(x, np.exp(marginal.logpdf(x)), linewidth=2, **style)
        entries.append((line, seen if fit.trials else "prior"))
    ax.set(xlim=(0, 1), ylim=(0, 1.1 * max(map(density_ceiling, marginals))))
    legend(ax, entries)
    return ax
