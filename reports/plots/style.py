"""One look for all plots: the colour-blind-safe colours of Okabe and Ito, backed up by shapes."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import wraps
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.container import Container
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullFormatter
from matplotlib.transforms import offset_copy

from conjugacy.core.errors import warn
from conjugacy.core.threads import exclusive
from conjugacy.models.metrics.metric import Quantity
from conjugacy.reports.plots.fonts import MissingFontWarning, add_fallback_fonts

BLUE, ORANGE, GREEN, PINK, SKY, RED, YELLOW, BLACK = COLOURS = (
    "#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442", "#222222",
)  # fmt: skip
GREY = "#777777"
MARKERS = "osD^vP*X<>p"
SIZE = (6.6, 4.2)
type LegendEntry = tuple[Artist | Container, object]
CURVES: dict[str, dict[str, Any]] = {
    "prior": {"color": GREY, "linestyle": ":"},
    # On top, since under a flat prior the posterior would hide it.
    "likelihood": {"color": ORANGE, "linestyle": "--", "zorder": 2.1},
    "posterior": {"color": BLUE, "linestyle": "-"},
}
ESTIMATES: dict[str, dict[str, Any]] = {
    "MLE": {"color": ORANGE, "marker": "s"},
    "MAP": {"color": RED, "marker": "^"},
    "mean": {"color": GREEN, "marker": "o"},
    "median": {"color": PINK, "marker": "D"},
}
SETTINGS: dict[Any, Any] = {
    # Users' labels are text: "$5 to $10" is not a formula.
    "text.parse_math": False,
    "text.usetex": False,
    "axes.formatter.use_mathtext": False,
    "axes.formatter.useoffset": False,
    "axes.prop_cycle": mpl.rcsetup.cycler(color=COLOURS),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 11,
    "legend.frameon": False,
    "legend.fontsize": 9,
}


@contextmanager
def settings(changes: Mapping[Any, Any]) -> Iterator[None]:
    """Matplotlib's settings, changed for one thread's turn and then put back."""
    # Not rc_context: it would also undo the interactive mode that a notebook turns on at its
    # first figure, and no later figure would be shown.
    with exclusive():
        theirs = {key: mpl.rcParams[key] for key in changes}
        mpl.rcParams.update(changes)
        try:
            yield
        finally:
            mpl.rcParams.update(theirs)


def styled[**P](plot: Callable[P, Axes]) -> Callable[P, Axes]:
    """Draw in the house style, in fonts that have the labels, and leave the settings unchanged."""

    @wraps(plot)
    def draw(*args: P.args, **kwargs: P.kwargs) -> Axes:
        with settings(SETTINGS):
            ax = plot(*args, **kwargs)
            lacking = add_fallback_fonts(ax)
        if lacking:
            warn(
                f"No installed font has {short(lacking, 12)!r}, so the plot shows boxes there. "
                "Install one that does, such as Noto Sans CJK for Chinese, Japanese or Korean.",
                MissingFontWarning,
            )
        return ax

    return draw


def canvas(ax: Axes | None, title: str, x: str = "", y: str = "") -> Axes:
    """The given axes or new ones, with their texts."""
    if ax is None:
        import matplotlib.pyplot as plt

        ax = plt.subplots(figsize=SIZE, layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    ax.set_title(title, parse_math=False, fontsize=11, loc="center", wrap=True)
    ax.set_xlabel(x, parse_math=False)
    ax.set_ylabel(y, parse_math=False)
    return ax


def value_axis(ax: Axes, quantity: Quantity, name: str, axis: Axis | None = None) -> None:
    """Label an axis, by default x, in the reader's units and with no exponents."""
    axis = axis or ax.xaxis
    scale, suffix = quantity.factor, "%" if quantity.is_percent else ""

    def tick(value: float, position: int | None) -> str:
        whole, _, decimals = np.format_float_positional(
            round(scale * value, 14) + 0.0, 12, fractional=False, trim="-"
        ).partition(".")
        grouped = f"{int(whole):,}" if int(whole) else whole
        return f"{grouped}.{decimals}".rstrip(".").replace("-", "−") + suffix

    if axis.get_scale() == "linear":
        longest = max(len(tick(value, None)) for value in axis.get_majorticklocs())
        axis.set_major_locator(
            MaxNLocator(5 if longest < 8 else 3, steps=[1, 2, 2.5, 5, 10], min_n_ticks=3)
        )
    axis.set_major_formatter(FuncFormatter(tick))
    axis.set_minor_formatter(NullFormatter())
    unit = f" ({quantity.unit})" if quantity.unit else ""
    axis.set_label_text(short(name, 70) + unit, parse_math=False, wrap=True)


def legend(ax: Axes, entries: Iterable[LegendEntry], **options: Any) -> None:
    """A legend of (artist, label), since matplotlib hides a label such as "_other" otherwise."""
    artists, labels = zip(*entries, strict=True)
    ax.legend(artists, [short(label, 60) for label in labels], **options)


def legend_below(ax: Axes, entries: Iterable[LegendEntry]) -> None:
    """One row under the x axis, clear of its label at any height of the plot."""
    lowered = offset_copy(ax.transAxes, ax.get_figure(root=True), y=-30, units="points")
    place = {"loc": "upper center", "bbox_to_anchor": (0.4, 0), "bbox_transform": lowered}
    legend(ax, entries, ncols=4, columnspacing=0.8, handletextpad=0.3, **place)


def short(label: object, most: int = 40) -> str:
    """A label cut to a length that leaves room for the plot."""
    text = str(label)
    return text if len(text) <= most else text[: most - 1] + "…"
