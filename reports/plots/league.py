"""The funnel plot of a league."""

import numpy as np
from matplotlib.axes import Axes

from conjugacy.core.arrays import Array
from conjugacy.inference.estimation.intervals import require_probability
from conjugacy.models.base import ExactFit, require_fit
from conjugacy.models.metrics.metric import Quantity
from conjugacy.reports import wording
from conjugacy.reports.plots.style import (
    BLUE,
    GREY,
    RED,
    LegendEntry,
    canvas,
    legend,
    short,
    styled,
    value_axis,
)

_NAMED_A_SIDE, _OUTER_TAIL = 3, 0.001


@styled
def funnel(fit: ExactFit, prob: float = 0.95, *, ax: Axes | None = None) -> Axes:
    """Each pooled group's observed value against its size, with the limits of chance alone.

    A group at the population's mean falls between the inner lines with probability `prob`, and
    between the outer ones with 99.8%. Those that differ from that mean after pooling are marked.

    >>> import conjugacy as cj
    >>> fit = cj.PooledRates().fit(successes=[0, 9, 12, 30, 22], trials=[3, 60, 50, 200, 70])
    >>> ax = cj.plots.funnel(fit)
    """
    require_fit(fit)
    require_probability(prob)
    league, metric = fit.league(), fit.metric()
    if league is None or metric is None or metric.observed is None:
        raise ValueError("A funnel plot needs a pooled fit, as from PooledRates or PooledMeans.")
    what, kind = wording.names_of(metric, fit.columns)
    sizes, observed, sides = league.sizes, metric.observed, league.sides(prob)
    seen = (sizes > 0) & np.isfinite(observed)
    if not seen.any():
        raise ValueError("This plot needs each group's observed value, and this fit has none.")

    ax = canvas(ax, f"Each {short(kind)}, against what chance alone would give")
    least, most = sizes[seen].min(), sizes[seen].max()
    ax.set_xscale("log" if most > 20 * least else "linear")
    grid = np.geomspace(least / 1.2, most * 1.2, 200)
    centre = float(np.ravel(league.centre.ppf(0.5))[0])
    entries: list[LegendEntry] = [(ax.axhline(centre, color=GREY, linewidth=1), "average")]
    for tail, style in (((1 - prob) / 2, "--"), (_OUTER_TAIL, ":")):
        lines = ax.plot(grid, np.transpose(league.limits(grid, tail)), style, color=GREY, lw=1)
        entries.append((lines[0], f"{wording.level(round(1 - 2 * tail, 10))} limits"))
    size, opacity = (5, 0.9) if seen.sum() < 300 else (2.5, 0.5)
    for side, marker, colour, name in (
        (0, "o", "#999999", "unclear"),
        (1, "^", RED, "clearly above"),
        (-1, "v", BLUE, "clearly below"),
    ):
        if (own := seen & (sides == side)).any():
            dots = ax.plot(sizes[own], observed[own], marker, color=colour, ms=size, alpha=opacity)
            entries.append((dots[0], name))
    low, high = min(observed[seen].min(), centre), max(observed[seen].max(), centre)
    inner = np.ravel(league.limits(np.array([most]), _OUTER_TAIL))
    low, high = min(low, *inner), max(high, *inner)
    ax.set(xlim=grid[[0, -1]], ylim=(low - 0.08 * (high - low), high + 0.12 * (high - low)))
    farthest_first = np.argsort(-np.abs(metric.centres - centre))
    by_side = [farthest_first[(seen & (sides == side))[farthest_first]] for side in (1, -1)]
    named = np.concatenate([each[:_NAMED_A_SIDE] for each in by_side])
    _name(ax, list(metric.labels[named]), sizes[named], observed[named])
    value_axis(ax, Quantity(""), league.size_name)
    value_axis(ax, metric.quantity, f"observed {what}", ax.yaxis)
    legend(ax, entries, loc="upper center", bbox_to_anchor=(0.5, -0.17), ncols=3)
    return ax


def _name(ax: Axes, labels: list[object], x: Array, y: Array) -> None:
    """Beside their dots, on the side with room. One that would cover another is left out."""
    places = (ax.transScale + ax.transLimits).transform(np.column_stack([x, y]))
    taken: list[Array] = []
    for label, point, place in zip(labels, zip(x, y, strict=True), places, strict=True):
        if all((np.abs(place - other) > [0.2, 0.06]).any() for other in taken):
            taken.append(place)
            side, align = (-1, "right") if place[0] > 0.75 else (1, "left")
            text, beside = short(label, 18), (5 * side, 2)
            ax.annotate(text, point, beside, textcoords="offset points", fontsize=8, ha=align)
