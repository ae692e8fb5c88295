"""A regression's coefficients."""

from typing import Protocol, runtime_checkable

import numpy as np
from matplotlib.axes import Axes

from conjugacy.core.arrays import Array
from conjugacy.core.wording import rounded, rounded_percent
from conjugacy.inference.estimation.intervals import require_probability
from conjugacy.models.base import ExactFit, require_fit
from conjugacy.models.linear_regression.findings import PlottedEffects
from conjugacy.models.metrics.metric import Quantity
from conjugacy.reports import wording
from conjugacy.reports.plots.groups import forest
from conjugacy.reports.plots.style import GREY, canvas, short, styled, value_axis

_LABEL = 26


@runtime_checkable
class _HasEffects(Protocol):
    def plotted_effects(self, levels: Array) -> PlottedEffects: ...


@styled
def coefficients(
    fit: ExactFit, prob: float = 0.95, *, most: int = 16, ax: Axes | None = None
) -> Axes:
    """The `most` largest effects, per sd, with their intervals, all in the units of the outcome.

    Each is for a round step of about one sd in its column, which stands beside its name, or for
    a level against its reference. On the log scale they are percentages.

    >>> import conjugacy as cj
    >>> X = cj.datasets.penguins()[0]
    >>> ax = cj.plots.coefficients(cj.LinearRegression().fit(X.iloc[:, :3], X.iloc[:, 3]))
    """
    require_fit(fit)
    require_probability(prob)
    posterior = fit.posterior
    if (
        "beta" not in posterior.variables
        or len(posterior.shape("beta")) != 1
        or not posterior.shape("beta")[0]
    ):
        raise ValueError("This plot needs a regression, with one or more coefficients in beta.")
    effects = _effects(fit, wording.interval_levels(prob))
    count, shown = len(effects.names), np.argsort(-effects.sizes, kind="stable")[:most]
    cut = f"The {most} largest of {count:,}" if count > most else "Effects"
    ax = canvas(ax, f"{cut}, with 50% and {wording.level(prob)} intervals")
    figures = [_figure(effects, j) for j in shown]
    forest(ax, [_named(*effects.names[j]) for j in shown], effects.quantiles[:, shown], figures)
    start, end = ax.get_xlim()
    ax.set_xlim(min(start, -0.05 * end), max(end, -0.05 * start))
    ax.axvline(0, color=GREY, linestyle="--", linewidth=1)
    outcome = fit.columns.get("outcome", "the outcome")
    value_axis(ax, Quantity("", is_fraction=effects.is_relative), f"change in {outcome}")
    return ax


def _effects(fit: ExactFit, levels: Array) -> PlottedEffects:
    """As the fit words them or else, as for a user's own model, the entries of beta."""
    if isinstance(fit, _HasEffects):
        return fit.plotted_effects(levels)
    posterior = fit.posterior
    labels = posterior.coords[posterior.variables["beta"].dims[0]]
    quantiles = posterior.marginals()["beta"].ppf(levels[:, None])
    names = [(str(label), "" if str(label).endswith("]") else " +1") for label in labels]
    return PlottedEffects(names, quantiles, np.abs(quantiles[2]))


def _named(column: str, change: str) -> str:
    """A long name gives way to its step or its level, which is what tells rows apart."""
    return short(column, max(_LABEL - len(change), 8)) + change


def _figure(effects: PlottedEffects, slope: int) -> str:
    written = rounded_percent if effects.is_relative else rounded
    figure = written(effects.quantiles[2, slope], signed=True)
    if not effects.baselines or (baseline := effects.baselines[slope]) is None:
        return figure
    # Dollar signs would open a formula.
    return f"{figure} vs {short(baseline, 14)}".replace("$", r"\$")
