"""Progress on standard error: a live bar in a terminal, and plain lines elsewhere."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

_PATIENT_SECONDS = 3


@contextmanager
def progress(description: str, shown: bool = True) -> Iterator[Callable[[float], None]]:
    """Announce a step. The yielded function takes the fraction that is done."""
    # A program with no console, as under pythonw, has None there, and print would use stdout.
    shown = shown and sys.stderr is not None
    if not shown or not sys.stderr.isatty():
        if shown:
            print(f"{description} ...", file=sys.stderr, flush=True)
        yield lambda fraction: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    text = TextColumn("{task.description}", markup=False)
    columns = (SpinnerColumn(), text, BarColumn(), TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(description, total=None)
        yield lambda fraction: bar.update(task, total=1, completed=fraction)


@contextmanager
def progress_if_slow(description: str, shown: bool = True) -> Iterator[Callable[[float], None]]:
    """As `progress`, but silent until the step has taken a few seconds."""
    started, report = time.monotonic(), None

    def done(fraction: float) -> None:
        nonlocal report
        if report is None and time.monotonic() - started > _PATIENT_SECONDS:
            report = stack.enter_context(progress(description, shown))
        if report is not None:
            report(fraction)

    with ExitStack() as stack:
        yield done
