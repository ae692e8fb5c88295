"""Results as text or JSON, and exit codes."""

import json
import math
import os
import re
import shutil
import sys
import textwrap
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import xarray as xr

from conjugacy.core.display import Panel, as_text
from conjugacy.core.types import Json
from conjugacy.inference.verdict.comparison import Comparison

if TYPE_CHECKING:
    from conjugacy.inference.verdict.check_model import ModelCheck

MISTAKE = 2
_EXIT_CODES = {"pass": 0, "fail": 3, "inconclusive": 4}
_OF_A_COMPARISON = (
    "verdict", "method", "limits", "false_alarm", "reasons", "unchecked", "ess", "r_hat",
    "divergences", "detectable_shift", "detectable_scale",
)  # fmt: skip


def exit_code(*checks: "Comparison | ModelCheck | None") -> int:
    """0 unless there is a verdict other than a pass. A failure outranks an inconclusive one."""
    codes = (_EXIT_CODES[check.verdict] for check in checks if check is not None)
    return min(filter(None, codes), default=0)


def close_output() -> int:
    """A reader such as `head` has seen enough. Returns the exit code for that."""
    with suppress(OSError):
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return 141


def printable(text: str) -> str:
    """Control characters spelled out, so that a label cannot steer the terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], text)


def say(line: str) -> None:
    """Print one line to standard error, if there is one."""
    if sys.stderr is not None:
        print(printable(line), file=sys.stderr)


def show(panels: Iterable[Panel]) -> None:
    """Print panels, with prose wrapped and tables whole."""
    width = min(shutil.get_terminal_size((100, 24)).columns, 100)

    def wrapped(lines: Iterable[str]) -> list[str]:
        return [
            textwrap.fill(printable(line), width, break_long_words=False, break_on_hyphens=False)
            for line in lines
            if line
        ]

    lines = []
    for panel in panels:
        tables = [
            as_text(table).map(printable).rename(columns=lambda c: printable(str(c)))
            for table in panel.tables
        ]
        grids = [textwrap.indent(table.to_string(index=False), "  ") for table in tables]
        lines += [*wrapped([panel.title, *panel.lead]), *grids, *wrapped(panel.notes), ""]
    # In one piece, so that it is all written before a reader can stop.
    print("".join(f"{line}\n" for line in lines), end="")


def show_json(results: Mapping[str, object]) -> None:
    """Print strict JSON: undefined is null, and infinity is a string."""
    print(json.dumps(_plain(results), indent=2, allow_nan=False))


def _plain(value: object) -> Json:
    match value := _unwrapped(value):
        case Mapping():
            return {str(key): _plain(item) for key, item in value.items()}
        case list() | tuple():
            return [_plain(item) for item in value]
        case float() if not math.isfinite(value):
            return None if math.isnan(value) else str(value)
    return value if value is None or isinstance(value, str | int | float) else str(value)


def _unwrapped(value: object) -> object:
    """A comparison, an array or a frame as Python's own containers and numbers, one level deep."""
    match value:
        case Comparison():
            findings = [asdict(finding) | {"advice": finding.advice} for finding in value.findings]
            fields = {name: getattr(value, name) for name in _OF_A_COMPARISON}
            diagnoses = [asdict(each) | {"remedy": each.remedy} for each in value.diagnoses]
            return fields | {"findings": findings, "diagnoses": diagnoses}
        case xr.DataArray() if value.ndim:
            entries = value.to_numpy() if value.ndim == 1 else value
            return dict(zip(value.get_index(value.dims[0]), entries, strict=True))
        case xr.DataArray() | np.generic():
            return _unwrapped(value.item())
        case pd.DataFrame():
            return value.to_dict("records")
    return value
