"""Plots that set groups, or categories, side by side."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from conjugacy.core.arrays import Array
from conjugacy.core.types import Label, Names
from conjugacy.core.wording import chance, named
from conjugacy.inference.decisions.choice import lacking_data, set_aside
from conjugacy.inference.decisions.contrast import pair_of
from conjugacy.inference.decisions.ranking import Better, Groups, contenders, sign_of
from conjugacy.inference.decisions.sampled import SampledMetric
from conjugacy.inference.estimation.intervals import require_probability
from conjugacy.inference.estimation.sources import Source
from conjugacy.models.base import ExactFit
from conjugacy.models.metrics.metric import Metric, Quantity
from conjugacy.reports import wording
from conjugacy.reports.plots.style import (
    BLUE,
    GREY,
    ORANGE,
    canvas,
    legend,
    legend_below,
    short,
    styled,
    value_axis,
)

# The lines of the 50% interval, and of the wider one.
_THICK, _THIN = 4, 1.3


def _described(source: Groups) -> tuple[Metric, str, str]:
    """The metric, with the reader's names for it and for its groups."""
    metric = source.metric() if isinstance(source, ExactFit) else None
    metric = metric or contenders(source)
    return metric, *wording.names_of(metric, source.columns if isinstance(source, ExactFit) else {})


def _exact_quantiles(source: Source, levels: Array) -> Array:
    """Of shape (levels, entries), for the entries of the source's variables in turn."""
    answers = source.answer(lambda law, _: np.stack([law.quantile(q) for q in levels], axis=-1))
    return np.vstack([answers[name] for name in source.templates]).T


def forest(
    ax: Axes,
    labels: Sequence[Any],
    quantiles: Array,
    figures: Sequence[str],
    faint: Array | None = None,
) -> None:
    """A row for each label: its `interval_levels`, of shape (5, rows), and a figure beside it.

    Rows in the mask `faint` are grey, and the view does not stretch to hold them.
    """
    rows, (low, left, median, right, high) = np.arange(len(labels)), quantiles
    faint = np.zeros(len(rows), bool) if faint is None else faint
    for which, colour in ((~faint, BLUE), (faint, "#bbbbbb")):
        ax.hlines(rows[which], low[which], high[which], colour, linewidth=_THIN)
        ax.hlines(rows[which], left[which], right[which], colour, linewidth=_THICK)
        ax.plot(median[which], rows[which], "o", color=colour, markerfacecolor="white")
    size = 10 if len(rows) < 14 else 9 if len(rows) < 20 else 7
    ax.set_yticks(rows, [short(label, 26) for label in labels], parse_math=False, fontsize=size)
    beside = ax.secondary_yaxis("right")
    beside.set_yticks(rows, figures, fontsize=size)
    for axes in (ax, beside):
        axes.tick_params(axis="y", length=0)
        axes.spines[["left", "right"]].set_visible(False)
    ax.set_ylim(len(rows) - 0.4, -0.6)
    ax.grid(axis="x", alpha=0.25)
    low, left, _, right, high = quantiles if faint.all() else quantiles[:, ~faint]
    # One endless tail would leave the other rows a speck.
    reach = 8 * (np.nanmax(right) - np.nanmin(left))
    start, end = (
        max(np.nanmin(low), np.nanmin(left) - reach),
        min(np.nanmax(high), np.nanmax(right) + reach),
    )
    if start < end:
        ax.set_xlim(start - 0.05 * (end - start), end + 0.05 * (end - start))


def _forest_legend(ax: Axes, prob: float) -> None:
    median = Line2D([], [], linestyle="", marker="o", color=BLUE, markerfacecolor="white")
    inner, outer = (
        Line2D([], [], color=BLUE, linewidth=width, solid_capstyle="butt")
        for width in (_THICK, _THIN)
    )
    whole = f"{wording.level(prob)} interval"
    legend_below(ax, [(median, "median"), (inner, "50% interval"), (outer, whole)])


@styled
def values(
    labels: Sequence[str], quantiles: Array, figures: Sequence[str], *, ax: Axes | None = None
) -> Axes:
    """A `forest` of parameters that have no common noun."""
    ax = canvas(ax, "Likely values")
    forest(ax, labels, quantiles, figures)
    value_axis(ax, Quantity(""), "")
    return ax


@styled
def intervals(
    fit: Groups,
    prob: float = 0.95,
    *,
    most: int = 25,
    better: Better = "higher",
    var_names: Names | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The median, the 50% interval and the `prob` interval of each group or category, best first.

    Of more than `most`, both ends of the list are shown. Groups that lack data are grey, and last.
    `var_names` says which are the groups, as for `rank_groups`.

    >>> import conjugacy as cj
    >>> ax = cj.plots.intervals(cj.DirichletMultinomial().fit(counts=cj.datasets.poll_1988()))
    """
    require_probability(prob)
    metric, what, kind = _described(contenders(fit, var_names) if var_names else fit)
    levels = wording.interval_levels(prob)
    if isinstance(fit, ExactFit) and isinstance(metric, SampledMetric):
        # Ranking these groups takes joint draws, but each one's own interval is exact.
        quantiles = _exact_quantiles(Source(fit, None, var_names), levels)
    else:
        quantiles = metric.marginal.ppf(levels[:, None])
    lacking = lacking_data(metric, sign_of(better))
    head, tail = wording.ends(np.lexsort((-sign_of(better) * quantiles[2], lacking)), most)
    shown = np.concatenate([head, tail])
    labels = list(metric.labels[shown]) if metric.dim else ["all"]
    quantiles, lacking = quantiles[:, shown], lacking[shown]
    figures = [wording.estimate(metric.quantity, *levels) for levels in quantiles[::2].T]
    # A grey row may lie off the axis. One that is set aside still shows its rough figure.
    for i, is_aside in zip(np.flatnonzero(lacking), set_aside(metric)[shown][lacking], strict=True):
        figures[i] = f"{figures[i]}, set aside" if is_aside else "lacks data"
    if hidden := len(metric.labels) - len(shown):
        labels.insert(len(head), f"({hidden:,} more)")
        figures.insert(len(head), "")
        quantiles = np.insert(quantiles, len(head), np.nan, axis=1)
        lacking = np.insert(lacking, len(head), True)
    ax = canvas(ax, f"Estimates, with 50% and {wording.level(prob)} intervals", y=short(kind))
    forest(ax, labels, quantiles, figures, lacking)
    value_axis(ax, metric.quantity, what)
    _forest_legend(ax, prob)
    return ax


@styled
def lift(
    fit: Groups, first: Label, second: Label, prob: float = 0.95, *, ax: Axes | None = None
) -> Axes:
    """The density of θ₁/θ₂ − 1 for two groups or categories, with its interval.

    Where a value may be negative a ratio means nothing, so the plot is of θ₁ − θ₂.

    >>> import conjugacy as cj
    >>> fit = cj.BetaBernoulli().fit(successes={"A": 80, "B": 80}, trials=[1500, 1200])
    >>> ax = cj.plots.lift(fit, "B", "A")
    """
    require_probability(prob)
    metric, _, kind = _described(fit)
    pair = pair_of(metric, first, second)
    one, other = (short(named(label, kind), 24) for label in (first, second))
    if pair.has_lift:
        bound, below = pair.lift_bound, pair.lift_tail
        quantity, name = Quantity("lift", is_fraction=True), f"relative lift of {one} over {other}"
    else:
        bound, below = pair.difference_bound, pair.difference_tail
        quantity, name = metric.quantity, f"{one} minus {other}"
    low, left, high, right = (
        bound(tail, upper) for upper in (False, True) for tail in ((1 - prob) / 2, 0.25)
    )
    # With few data the tails are endless, so the view follows the quartiles.
    start, end = left - 3 * (right - left), right + 3 * (right - left)
    if pair.has_lift:
        end = min(end + right - left, 1e4)
        start = max(min(start, end - 1e-9), -1 + 1e-9)
    # Draws fill only coarse bins.
    edges = np.linspace(start, end, 31 if metric.resolution > 1e-6 else 121)
    mass = np.diff([below(edge, False) for edge in edges])
    x, y = (edges[1:] + edges[:-1]) / 2, mass / np.diff(edges)
    is_above = pair.p_above() >= 0.5
    side, odds = "above" if is_above else "below", chance(pair.p_above(is_above), metric.resolution)
    ax = canvas(ax, f"{one} is {side} {other} with probability {odds}")
    ax.plot(x, y, color=BLUE, linewidth=2)
    inside = np.clip(x, low, high) if low < x[-1] and high > x[0] else x[:0]
    band = ax.fill_between(inside, np.interp(inside, x, y), color=BLUE, alpha=0.2, linewidth=0)
    entries: list[tuple[Any, str]] = [
        (band, f"{wording.level(prob)} interval: {wording.span(quantity, low, high)}")
    ]
    if start <= 0 <= end:
        # As high as the curve, so that it stays clear of the legend.
        entries.append((ax.axvline(0, ymax=1 / 1.3, color=GREY, linestyle="--"), "no difference"))
    ax.set(xlim=(start, end), ylim=(0, 1.3 * max(y.max(), 1e-300)), yticks=[])
    ax.spines["left"].set_visible(False)
    value_axis(ax, quantity, name)
    legend(ax, entries, loc="upper right")
    return ax


@styled
def shrinkage(fit: ExactFit | Metric, *, ax: Axes | None = None) -> Axes:
    """Each group's observed value and its posterior mean, against the amount of its data.

    >>> import conjugacy as cj
    >>> fit = cj.BetaBernoulli(10, 30).fit(successes=[2, 1, 40], trials=[3, 12, 200])
    >>> ax = cj.plots.shrinkage(fit)
    """
    metric, what, kind = _described(fit)
    if metric.observed is None or metric.sizes is None or not metric.sizes.any():
        raise ValueError("This plot needs each group's observed value, and this fit has none.")
    seen = np.flatnonzero((metric.sizes > 0) & np.isfinite(metric.observed))
    estimates = np.where(np.isfinite(metric.mean), metric.mean, metric.marginal.ppf(0.5))[seen]
    observed, sizes = metric.observed[seen], metric.sizes[seen].astype(float)
    ax = canvas(ax, "Observed values, and where the estimates lie")
    if len(np.unique(sizes)) < len(seen) / 4 + 1:
        # Groups of one size would hide each other.
        places = np.argsort(np.argsort(observed, kind="stable")) + 1.0
        ax.set_xticks([])
        ax.set_xlabel(f"each {short(kind)}, in order of the observed value", parse_math=False)
    else:
        places = sizes
        ax.set_xscale("log" if sizes.max() > 10 * sizes.min() else "linear")
        value_axis(ax, Quantity(""), f"{metric.size_noun}s in each {short(kind)}")
    size, opacity = (5, 1.0) if len(seen) < 150 else (2.5, 0.5)
    ax.vlines(places, observed, estimates, GREY, linewidth=0.7, alpha=0.6 * opacity)
    style: dict[str, Any] = {"markersize": size, "alpha": opacity}
    (before,) = ax.plot(places, observed, "o", color=ORANGE, markerfacecolor="none", **style)
    (after,) = ax.plot(places, estimates, "o", color=BLUE, **style)
    overall = ax.axhline(np.average(observed, weights=sizes), color=GREY, linestyle=":")
    value_axis(ax, metric.quantity, what, ax.yaxis)
    entries = [(before, "observed"), (after, "estimate"), (overall, "all together")]
    legend(ax, entries, loc="upper center", bbox_to_anchor=(0.5, -0.17), ncols=3)
    return ax


@styled
def choices(fit: ExactFit, prob: float = 0.95, *, most: int = 16, ax: Axes | None = None) -> Axes:
    """The first rows of a table of choices' shares, as a `forest`."""
    wide, narrow = (fit.whole_table(mass) for mass in (prob, 0.5))
    assert wide is not None and narrow is not None
    ends = [wide["lower"], narrow["lower"], wide["estimate"], narrow["upper"], wide["upper"]]
    names = wide[["choice", "group"] if "group" in wide else ["choice"]].astype(str)
    quantity, quantiles = Quantity("share", is_fraction=True), np.array(ends)[:, :most]
    figures = [wording.figure(quantity, share) for share in wide["observed"][:most]]
    ax = canvas(ax, f"Each choice, with 50% and {wording.level(prob)} intervals")
    forest(ax, [", ".join(row) for row in names.to_numpy()[:most]], quantiles, figures)
    value_axis(ax, quantity, "share of answers that name it")
    return ax
