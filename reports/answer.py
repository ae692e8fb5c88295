"""A question and its answer, as the page, the terminal and the JSON all receive them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any, Self

import pandas as pd

from conjugacy.core.caution import gravest_first, option_among
from conjugacy.core.display import Panel
from conjugacy.core.types import FittedRows, Label, Table
from conjugacy.inference.decisions.ranking import Better, sign_of
from conjugacy.inference.estimation.intervals import require_probability

_MOST_CAUTIONS = 3


@dataclass(frozen=True)
class Question:
    """What the user wants decided, and the rows if they are at hand.

    `control` is the label that other groups are set against, and `prob` the mass of intervals.
    `cautions` are what is already known against the answer.
    """

    tolerance: float | None = None
    better: Better = "higher"
    threshold: float | None = None
    loss: Table | None = None
    rows: FittedRows | None = None
    control: Label = None
    prob: float = 0.95
    title: str | None = None
    cautions: Sequence[str] = ()

    def __post_init__(self) -> None:
        require_probability(self.prob)
        sign_of(self.better)

    @property
    def sign(self) -> int:
        """1 where higher is better, and −1 where lower is."""
        return sign_of(self.better)

    @property
    def option(self) -> str:
        """What the headline must say, where the answer is unsound until an option is given."""
        return option_among(self.cautions)

    @property
    def has_options(self) -> bool:
        """Whether anything but a title was given."""
        options = (self.tolerance, self.threshold, self.loss, self.rows, self.control)
        changed = (self.better, self.prob) != (Question.better, Question.prob)
        return changed or any(option is not None for option in options)


@dataclass(frozen=True)
class Plot:
    """A picture that is drawn only if a page needs it, so a terminal never loads matplotlib."""

    caption: str
    draw: Callable[[Any], Any]

    @classmethod
    def of(cls, caption: str, plot: str | Callable[..., Any], /, *args: Any, **kwargs: Any) -> Self:
        """A call of a function that takes `ax=`. A string is its path in `reports.plots`."""

        def draw(ax: Any) -> Any:
            if not isinstance(plot, str):
                return plot(*args, **kwargs, ax=ax)
            module, _, name = f"conjugacy.reports.plots.{plot}".rpartition(".")
            return getattr(import_module(module), name)(*args, **kwargs, ax=ax)

        return cls(caption, draw)


@dataclass(frozen=True)
class Picture:
    """A drawn plot as a data URL, which is empty if the caption says why there is none."""

    caption: str
    source: str
    wide: bool = False


@dataclass
class Answer:
    """What a reader is told, in the order of telling.

    The first screen holds `question`, `answer` (its first line is the headline), `cautions`,
    `model_fit` and the first of `plots`. `decision` holds the tables behind them, and `data` notes
    on what was read. `technical` is for the statistician, and `results` for programs.
    An `alarm` is a doubt that must be read before the answer. `set_aside` names the groups that
    the headline is not about. `table` gives every row behind the answer, as numbers.
    """

    question: str
    answer: list[str]
    cautions: list[str] = field(default_factory=list)
    model_fit: str | None = None
    decision: list[Panel] = field(default_factory=list)
    plots: list[Plot] = field(default_factory=list)
    data: list[str] = field(default_factory=list)
    technical: list[Panel] = field(default_factory=list)
    technical_plots: list[Plot] = field(default_factory=list)
    results: dict[str, Any] = field(default_factory=dict)
    alarm: str | None = None
    set_aside: list[str] = field(default_factory=list)
    table: Callable[[], pd.DataFrame] | None = None

    @property
    def every_caution(self) -> list[str]:
        """The alarm, and then the gravest first."""
        return list(map(str, filter(None, [self.alarm, *gravest_first(self.cautions)])))

    @property
    def first_cautions(self) -> list[str]:
        """Those of the first screen, apart from the alarm."""
        return self.every_caution[bool(self.alarm) : _MOST_CAUTIONS]

    @property
    def more_cautions(self) -> list[str]:
        return self.every_caution[_MOST_CAUTIONS:]
