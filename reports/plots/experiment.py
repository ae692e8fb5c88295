"""Every metric of an experiment against the control, in one picture."""

from itertools import product

import numpy as np
from matplotlib.axes import Axes

from conjugacy.core.wording import named
from conjugacy.inference.experiments.analysis import Analysis
from conjugacy.models.metrics.metric import Quantity
from conjugacy.reports.plots.style import (
    BLACK,
    BLUE,
    GREY,
    RED,
    canvas,
    legend_below,
    short,
    styled,
    value_axis,
)

_MOST_ROWS = 12
_CLEAR = 0.95


@styled
def effects(analysis: Analysis, *, ax: Axes | None = None) -> Axes:
    """Each difference and its interval, as a share of the control's value."""
    found = analysis.effects.sel(metric=list(analysis.fits))
    by, arms = analysis.design.by, analysis.arms[1:]
    sizes = np.abs(found["control_value"].to_numpy()[:, 0])
    has_lift = np.isfinite(found["lift_interval"].to_numpy()).all(axis=(1, 2))
    # Without a lift there is no common scale, so the deciding metric stands alone in its units.
    key, shown = ("lift", np.flatnonzero(has_lift)) if has_lift[0] else ("difference", np.arange(1))
    primary = analysis.measures[0]
    order = np.argsort(-primary.sign * primary.values[1:], kind="stable")
    rows = list(product(shown, order))[:_MOST_ROWS]
    control = named(analysis.arms[0], by)
    subject = named(arms[0], by) if len(arms) == 1 else "Each arm"
    ax = canvas(ax, f"{short(subject, 30)} against {short(control, 30)}")
    ax.axvline(0, color=GREY, linewidth=1)
    entries, labels = {}, []
    for row, (metric, arm) in enumerate(rows):
        cell, measure = found.isel(metric=metric, arm=arm), analysis.measures[metric]
        colour, marker, word = _look(cell["p_better"].item())
        low, high = cell[f"{key}_interval"].to_numpy()
        ax.hlines(row, low, high, colors=colour, linewidth=2.5)
        (entries[word],) = ax.plot(cell[key], row, marker, color=colour, markersize=9)
        if metric:
            limit = -measure.sign * measure.margin / sizes[metric]
            (entries["margin"],) = ax.plot(
                limit, row, "|", color=BLACK, markersize=14, markeredgewidth=2
            )
        name = short(measure.name, 22)
        labels.append(name if len(arms) == 1 else f"{name}: {short(arms[arm], 14)}")
    ax.set_yticks(range(len(rows)), labels, parse_math=False)
    ax.set_ylim(len(rows) - 0.4, -0.6)
    ax.margins(x=0.08)
    if has_lift[0]:
        value_axis(ax, Quantity("lift", is_fraction=True), "change, relative to the control")
    else:
        value_axis(ax, primary.metric.quantity, f"difference in {primary.name}")
    legend_below(ax, [(artist, word) for word, artist in entries.items()])
    return ax


def _look(p_better: float) -> tuple[str, str, str]:
    """A colour, a marker and a word."""
    if 1 - _CLEAR < p_better < _CLEAR:
        return GREY, "o", "unclear"
    return (BLUE, "^", "likely better") if p_better > 0.5 else (RED, "v", "likely worse")
