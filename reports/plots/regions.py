"""A classifier's densities and decision regions, in one or two dimensions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import cycle
from typing import Any, Literal

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from scipy.special import softmax

from conjugacy.core.arrays import Array
from conjugacy.core.inputs import warn_if_reordered
from conjugacy.core.labels import as_column, positions
from conjugacy.core.rows import read_rows
from conjugacy.core.types import Column, Label, Table
from conjugacy.inference.decisions.actions import least_loss, read_loss
from conjugacy.models.base import ExactFit
from conjugacy.models.gaussian_classes.prediction.predictions import Predictive
from conjugacy.reports.plots.style import (
    BLACK,
    COLOURS,
    GREY,
    MARKERS,
    LegendEntry,
    canvas,
    legend,
    short,
    styled,
)
from conjugacy.reports.plots.views import (
    MOST_NAMES,
    MOST_POINTS,
    HasClassDensities,
    View,
    chosen_columns,
    contours_of,
    limits,
)

_RULES = {
    "bayes": "Bayesian",
    "map": "plug-in MAP",
    "mle": "plug-in MLE",
    "unbiased": "plug-in unbiased",
}
_DASHES: tuple[Literal["-", "--"], ...] = ("-", "--")
_MOST_GRID_CELLS, _MOST_OUTLINED = 8_000_000, 30


@dataclass(frozen=True)
class _Rule:
    """A way to choose an action."""

    fit: HasClassDensities
    predictive: Predictive
    loss: Table | None

    def log_joint(self, view: View, points: Array) -> Array:
        return view.log_joint(self.fit, self.predictive, points)

    @cached_property
    def costs(self) -> pd.DataFrame:
        classes = self.fit.classes
        return read_loss(1 - np.eye(len(classes)) if self.loss is None else self.loss, classes)

    def choices(self, view: View, points: Array) -> tuple[Array, Array]:
        """The best action at each point, and the expected loss of every action."""
        probabilities = softmax(self.log_joint(view, points), axis=1)
        if self.loss is None:
            return probabilities.argmax(axis=1), 1 - probabilities
        return least_loss(probabilities, self.costs.to_numpy())

    def __str__(self) -> str:
        costs = "" if self.loss is None else ", with costs"
        return f"{_RULES[self.predictive]}, {self.fit.covariance_kind}{costs}"


def _view(fit: HasClassDensities, features: Label | Sequence[Label] | None) -> View:
    if features is None and len(fit.features) > 2 and len(fit.classes) > 2:
        origin, axes, _ = fit.discriminants()
        return View(["discriminant 1", "discriminant 2"], origin, axes[:, :2], None)
    return View.of_columns(fit, chosen_columns(fit, features))


@styled
def decision_regions(
    fit: ExactFit,
    X: Table | None = None,
    y: Column | None = None,
    *,
    features: Label | Sequence[Label] | None = None,
    predictive: Predictive = "bayes",
    loss: Table | None = None,
    against: Predictive | ExactFit | Table | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Where each action is chosen, with each class's 50% and 95% contours and, if given, the rows.

    The view is one or two chosen `features`, or by default Fisher's first two coordinates (the
    two most telling columns if there are two classes). All else is marginalised. `against` adds a
    dashed boundary: of another predictive such as "mle", of another fit, or under a loss matrix.

    >>> import conjugacy as cj
    >>> X, y = cj.datasets.penguins()
    >>> ax = cj.plots.decision_regions(cj.GaussianClasses().fit(X, y), X, y, against="mle")
    """
    if not isinstance(fit, HasClassDensities):
        raise ValueError(
            "Decision regions need a fit of GaussianClasses. For others, use plots.importance."
        )
    if (X is None) != (y is None):
        raise ValueError("Give both X and y to show the rows, or neither.")
    rule, view = _Rule(fit, predictive, loss), _view(fit, features)
    rules = [rule] if against is None else [rule, _rival(rule, against)]
    contours = contours_of(view.densities(fit, predictive))
    points, codes = _rows_in_view(fit, view, X, y)
    low, high = limits(points, contours)
    ax = canvas(ax, f"Decision regions: {rule}", view.names[0], [*view.names, "share × density"][1])
    boundaries = _draw_regions(ax, rules, view, low, high)
    classes = _draw_classes(ax, fit.classes, points, codes, contours)
    ax.set_xlim(low[0], high[0])
    ax.set_ylim(*((0, None) if len(view.names) == 1 else (low[1], high[1])))
    place = {"loc": "upper center", "bbox_to_anchor": (0.5, -0.15), "columnspacing": 1.2}
    entries = [*classes[:MOST_NAMES], *_other_actions(rule), *boundaries]
    key = _legend_title(len(fit.classes), len(view.names))
    legend(ax, entries, ncols=3, title=key, title_fontsize=9, **place)
    return ax


def _legend_title(classes: int, dimensions: int) -> str:
    if classes > MOST_NAMES:
        return f"{MOST_NAMES} of {classes} classes"
    contours = "Contours hold 50% and 95% of a class.\n" * (dimensions == 2)
    return f"{contours}The choice changes at a black line."


def _rival(rule: _Rule, against: Predictive | ExactFit | Table) -> _Rule:
    """The same rule with another fit, predictive or loss."""
    if isinstance(against, HasClassDensities):
        if not against.features.equals(rule.fit.features):
            raise ValueError("against must be a fit of the same features.")
        return replace(rule, fit=against)
    change: dict[str, Any] = {"predictive" if isinstance(against, str) else "loss": against}
    return replace(rule, **change)


def _rows_in_view(
    fit: HasClassDensities, view: View, X: Table | None, y: Column | None
) -> tuple[Array, Array]:
    """The coordinates of a sample of the rows, and their class codes."""
    if X is None:
        return np.empty((0, len(view.names))), np.empty(0, dtype=np.intp)
    warn_if_reordered(X=X, y=y)
    values = read_rows(X, fit.features).values
    shown = np.random.default_rng(0).permutation(len(values))[:MOST_POINTS]
    values, labels = values[shown], np.asarray(as_column(y, "y"), dtype=object)[shown]
    return view.of(values), positions(np.where(pd.isna(labels), np.nan, labels), fit.classes)


def _draw_classes(
    ax: Axes, classes: pd.Index, points: Array, codes: Array, contours: Array
) -> list[LegendEntry]:
    """Each class's rows and, in two dimensions, its contours."""
    entries: list[LegendEntry] = []
    flat = points.shape[1] == 1
    outlined = not flat and len(classes) <= _MOST_OUTLINED
    # Classes that look alike are drawn together, which matters when there are hundreds.
    looks = len(COLOURS) * len(MARKERS)
    for k, label in enumerate(classes[:looks]):
        colour, marker = COLOURS[k % len(COLOURS)], MARKERS[k % len(MARKERS)]
        own = points[(codes >= 0) & (codes % looks == k)].T
        heights = own[0] * 0 if flat else own[1]
        ax.plot(own[0], heights, marker, color=colour, markersize=3.5, alpha=0.7)
        for contour in contours[k] if outlined else []:
            ax.plot(*contour.T, color=colour, linewidth=1)
        entries.append((Line2D([], [], linewidth=1, color=colour, marker=marker), short(label, 24)))
    return entries


def _other_actions(rule: _Rule) -> list[LegendEntry]:
    """The legend of the actions that name no class."""
    others = rule.costs.columns.difference(rule.fit.classes, sort=False)
    return [
        (Patch(color=colour, alpha=0.2), short(action, 24))
        for action, colour in _action_colours(rule).items()
        if action in others
    ]


def _action_colours(rule: _Rule) -> pd.Series:
    """An action that names a class has its colour, and the others take those left over."""
    classes, actions = rule.fit.classes, rule.costs.columns
    spare = cycle((GREY, *COLOURS[len(classes) :]))
    indices = positions(actions, classes)
    return pd.Series(
        [COLOURS[k % len(COLOURS)] if k >= 0 else next(spare) for k in indices], actions
    )


def _draw_regions(
    ax: Axes, rules: list[_Rule], view: View, low: Array, high: Array
) -> list[LegendEntry]:
    """The first rule's regions and every rule's boundaries, with a legend if there are two."""
    # The grid holds a probability of every class, so it coarsens where there are very many.
    most, flat = _MOST_GRID_CELLS // max(rules[0].costs.shape), len(low) == 1
    steps = 600 if flat else min(220, int(most**0.5))
    axes = [np.linspace(a, b, steps) for a, b in zip(low, high, strict=True)]
    points = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, len(axes))
    bottom, top = low[-1], high[-1]
    if flat:
        bottom, top = 0, _draw_curves(ax, axes[0], np.exp(rules[0].log_joint(view, points)))
    entries: list[LegendEntry] = []
    for rule, dashes in zip(rules, _DASHES, strict=False):
        best, expected = rule.choices(view, points)
        if rule is rules[0]:
            _shade(ax, rule, best.reshape(-1, steps), (low[0], high[0], bottom, top))
        if flat:
            ax.vlines(axes[0][1:][np.diff(best) != 0], 0, top, BLACK, dashes, linewidth=1.2)
        elif len(chosen := np.unique(best)) <= _MOST_OUTLINED:
            _draw_boundaries(ax, axes, expected[:, chosen], dashes)
        else:
            continue
        entries.append((Line2D([], [], color=BLACK, linestyle=dashes), rule))
    return entries if len(rules) > 1 else []


def _draw_curves(ax: Axes, x: Array, heights: Array) -> float:
    """Each class's share × density. Returns the height that the plot needs."""
    for k, curve in enumerate(heights.T):
        ax.plot(x, curve, color=COLOURS[k % len(COLOURS)], linewidth=2)
    return float(1.1 * heights.max())


def _shade(ax: Axes, rule: _Rule, best: Array, box: tuple[float, float, float, float]) -> None:
    palette = ListedColormap(_action_colours(rule).tolist())
    ax.imshow(
        best, palette, vmin=-0.5, vmax=palette.N - 0.5, alpha=0.14,
        extent=box, origin="lower", aspect="auto", interpolation="nearest",
    )  # fmt: skip


def _draw_boundaries(ax: Axes, axes: list[Array], expected: Array, dashes: str) -> None:
    """Each boundary is drawn once: as the edge of the earlier of the two actions."""
    for action in range(expected.shape[1] - 1):
        margin = expected[:, action + 1 :].min(axis=1) - expected[:, action]
        best_earlier = expected[:, :action].min(axis=1, initial=np.inf)
        beaten = best_earlier < expected[:, action:].min(axis=1)
        edge = np.ma.masked_where(beaten, margin).reshape(len(axes[0]), -1)
        ax.contour(*axes, edge, [0], colors=BLACK, linestyles=dashes, linewidths=1.2)
