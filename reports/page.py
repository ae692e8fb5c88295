"""One self-contained HTML page: the answer first, and the statistician's part last."""

import os
import platform
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from importlib.resources import files

from conjugacy.core.display import Panel, as_text
from conjugacy.core.files import replacing
from conjugacy.inference.verdict.comparison import Comparison
from conjugacy.reports.answer import Answer, Picture, Plot
from conjugacy.reports.checks import computation_check
from conjugacy.reports.wording import without_exponents

_LIBRARIES = ("conjugacy", "pymc", "nutpie", "arviz", "numpy", "scipy")


@dataclass(frozen=True)
class Section:
    """A heading, then `code` as it is typed, tables with their text, and pictures."""

    title: str
    panels: Sequence[Panel] = ()
    plots: Sequence[Plot | Picture] = ()
    code: str = ""


@dataclass(frozen=True)
class Page:
    """`statistician` follows the answer's own tables. `checks` are the verdicts on any draws.

    `own_draws` says that the user supplied those, and `from_draws` that the answer rests on them.
    """

    answer: Answer
    statistician: Sequence[Section] = ()
    checks: Sequence[Comparison] = ()
    seed: int | None = 0
    own_draws: bool = False
    from_draws: bool = False


def write_page(path: str | os.PathLike[str], page: Page) -> None:
    """Draw the pictures and write the file, whole or not at all."""
    from jinja2 import Environment, StrictUndefined

    from conjugacy.reports.figures import rendered

    answer = page.answer
    sections = [
        Section("In detail", answer.decision, answer.plots[1:]),
        Section("More cautions", [Panel("", lead=more)] if (more := answer.more_cautions) else []),
        Section("The data", [Panel("", lead=answer.data)] if answer.data else []),
    ]
    technical = Section("More on the answer", answer.technical, answer.technical_plots)
    check = computation_check(page.checks, page.own_draws, page.from_draws)
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    environment.filters |= {
        "as_text": as_text,
        "without_exponents": without_exponents,
        "rendered": rendered,
    }
    template = (files("conjugacy.reports") / "templates" / "report.html").read_text("utf-8")
    text = environment.from_string(template).render(
        page=page,
        answer=answer,
        check=check,
        sections=sections,
        statistician=[technical, *page.statistician],
        versions={"Python": platform.python_version()}
        | {name: version(name) for name in _LIBRARIES},
    )
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8")
