"""The files that a command is given: none is lost, and its mistakes bear its name."""

from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import product
from pathlib import Path
from typing import Any

from conjugacy.core.files import writable_fit, writable_page
from conjugacy.models import family_of
from conjugacy.models.classification.classifier import Classifier, Labeller
from conjugacy.models.command import RowError
from conjugacy.storage import load
from conjugacy.tables.writing import writable_table

_INPUTS = ("file", "fit", "draws", "loss", "update")
_OUTPUTS = {"save": writable_fit, "report": writable_page, "out": writable_table}


def same_file(first: str | None, second: str | None) -> bool:
    """Whether two names lead to one file, which need not exist yet."""
    if first is None or second is None:
        return False
    one, other = Path(first), Path(second)
    if one.exists() and other.exists():
        return one.samefile(other)
    return one.resolve() == other.resolve()


def guard_outputs(args: Namespace) -> None:
    """No output may replace an input or another output, except an updated fit its earlier self."""
    paths = {name: path for name in (*_INPUTS, *_OUTPUTS) if (path := getattr(args, name, None))}
    outputs = [name for name in _OUTPUTS if name in paths]
    for output, other in product(outputs, paths):
        allowed = output == other or (output, other) == ("save", "update")
        if not allowed and same_file(paths[output], paths[other]):
            raise ValueError(
                f"{paths[output]}: --{output} would overwrite a file that this command uses. "
                "Choose another name."
            )
    for output in outputs:
        _OUTPUTS[output](paths[output])


def load_fit(path: str, *commands: str) -> Any:
    """A saved fit of the kind that one of these commands makes."""
    fit = load(path)
    family = family_of(fit)
    # The classifiers share one command, which is no family's own.
    made_by = family.command.name if family and family.command else "classify"
    if family and not family.command and not isinstance(fit, Classifier):
        made_by = "cluster" if isinstance(fit, Labeller) else fit.columns.get("measure", "ratios")
    if made_by not in commands:
        wanted = " or ".join(f"'conjugacy {command}'" for command in commands)
        raise ValueError(f"{path}: this is a fit of {made_by}. Give one saved by {wanted}.")
    return fit


@contextmanager
def about(file: str) -> Iterator[None]:
    """Put a file's name before the errors of code that was handed only its content."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{file}{',' if isinstance(error, RowError) else ':'} {error}") from None
