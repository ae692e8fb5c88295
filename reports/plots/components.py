"""A mixture's rows, coloured by cluster, in the view that shows the clusters best."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any, Protocol, runtime_checkable

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from conjugacy.core.arrays import Array
from conjugacy.core.types import Label, Table
from conjugacy.core.wording import rounded_percent
from conjugacy.models.base import Fitted
from conjugacy.models.gaussian_classes.prediction.predictions import GaussianClassesFit
from conjugacy.reports.plots.style import COLOURS, GREY, MARKERS, canvas, legend, short, styled
from conjugacy.reports.plots.views import (
    MOST_NAMES,
    MOST_POINTS,
    View,
    chosen_columns,
    contours_of,
    limits,
)

_COLUMNS_TRIED, _FAITHFUL = 6, 0.95


@runtime_checkable
class _HasComponents(Protocol):
    """A fit whose clusters are each made of some of its `parts`."""

    @property
    def classes(self) -> pd.Index: ...
    @property
    def counts(self) -> Array: ...
    @property
    def parts(self) -> GaussianClassesFit: ...
    @property
    def cluster_of_part(self) -> Array: ...
    @property
    def label_name(self) -> str: ...
    def rows_to_show(self, X: Table | None) -> tuple[pd.DataFrame, Array]: ...


@styled
def clusters(
    fit: Fitted,
    X: Table | None = None,
    *,
    features: Label | Sequence[Label] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The rows of X, or the fitted ones, by cluster, with each component's 50% and 95% contours.

    The view is one or two chosen `features`. By default it is the two columns that best show the
    clusters or, if no two do, Fisher's coordinates. A fit that was loaded has no rows of its own.

    >>> import conjugacy as cj
    >>> ax = cj.plots.clusters(cj.GaussianMixture().fit(cj.datasets.penguins()[0]))
    """
    if not isinstance(fit, _HasComponents):
        raise ValueError("This plot needs a fit of GaussianMixture. Try plots.decision_regions.")
    cells, codes = fit.rows_to_show(X)
    shown = np.random.default_rng(0).permutation(len(cells))[:MOST_POINTS]
    values, codes = cells.to_numpy()[shown], codes[shown]
    view = _view(fit, features)
    # In a combination of columns, a missing cell is taken at its component's mean.
    if view.columns is None:
        likeliest = fit.parts.predict_proba(values).to_numpy() @ fit.parts.means.to_numpy()
        values = np.where(np.isnan(values), likeliest, values)
    points, held = view.of(values), np.flatnonzero(fit.parts.counts > 0.5)
    contours = contours_of(view.densities(fit.parts, "bayes"))
    low, high = limits(points, contours[held])
    noun = "cluster" if fit.label_name == "cluster" else "class"
    ax = canvas(ax, f"The rows by {noun}", view.names[0], [*view.names, "density"][1])
    ax.set_xlim(low[0], high[0])
    if len(view.names) == 1:
        _draw_curves(ax, fit, view, points[:, 0])
    else:
        _draw_points(ax, fit, points, codes, contours, held)
        ax.set_ylim(low[1], high[1])
    shares, prefix = fit.counts / fit.counts.sum(), "cluster " * (noun == "cluster")
    entries = [
        (
            Line2D([], [], linewidth=1, **_look(k)),
            f"{prefix}{short(name, 16)}: {rounded_percent(share, 2)}",
        )
        for k, (name, share) in enumerate(zip(fit.classes[:MOST_NAMES], shares, strict=False))
    ]
    legend(ax, entries, ncols=3, loc="upper center", bbox_to_anchor=(0.5, -0.15))
    return ax


def _look(cluster: int) -> dict[str, Any]:
    return {"color": COLOURS[cluster % len(COLOURS)], "marker": MARKERS[cluster % len(MARKERS)]}


def _view(fit: _HasComponents, features: Label | Sequence[Label] | None) -> View:
    parts = fit.parts
    if features is not None or len(parts.features) <= 2 or len(fit.classes) == 1:
        return View.of_columns(parts, chosen_columns(parts, features))
    rows, _ = parts.simulate(500)
    truth = fit.cluster_of_part[parts.predict_proba(rows).to_numpy().argmax(axis=1)]

    def agreement(view: View) -> float:
        guess = view.log_joint(parts, "bayes", view.of(rows.to_numpy())).argmax(axis=1)
        return float((fit.cluster_of_part[guess] == truth).mean())

    telling = parts.telling_features()[:_COLUMNS_TRIED].tolist()
    best = max((View.of_columns(parts, sorted(p)) for p in combinations(telling, 2)), key=agreement)
    if agreement(best) >= _FAITHFUL:
        return best
    origin, axes, _ = parts.discriminants()
    if axes.shape[1] > 1:
        names = ["best combination of the columns", "next best combination"]
        return max(best, View(names, origin, axes[:, :2], None), key=agreement)
    # Two components have one discriminant. Beside it stands a column, in its own units.
    column = View.of_columns(parts, telling[:1])
    names, both = ["best combination of the columns", *column.names], np.hstack([axes, column.axes])
    return max(best, View(names, column.origin, both, None), key=agreement)


def _draw_points(
    ax: Axes, fit: _HasComponents, points: Array, codes: Array, contours: Array, held: Array
) -> None:
    size = 3.5 if len(points) < 1000 else 2
    for k in np.unique(codes):
        ax.plot(*points[codes == k].T, linestyle="", markersize=size, alpha=0.6, **_look(k))
    for part in held:
        for contour in contours[part]:
            ax.plot(*contour.T, color=_look(fit.cluster_of_part[part])["color"], linewidth=1)


def _draw_curves(ax: Axes, fit: _HasComponents, view: View, values: Array) -> None:
    """Each cluster's share × density, over a histogram of the rows."""
    x = np.linspace(*ax.get_xlim(), 600)
    if len(known := values[~np.isnan(values)]):
        bins = int(np.clip(np.sqrt(len(known)), 10, 50))
        ax.hist(known, bins, density=True, color=GREY, alpha=0.25)
    heights = np.exp(view.log_joint(fit.parts, "bayes", x[:, None]))
    for k in range(len(fit.classes)):
        curve = heights[:, fit.cluster_of_part == k].sum(axis=1)
        ax.plot(x, curve, linewidth=2, markevery=[int(curve.argmax())], **_look(k))
