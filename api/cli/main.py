"""The entry point, which turns mistakes and warnings into single lines."""

import signal
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from types import FrameType
from typing import NoReturn

from conjugacy.cli.arguments import parser
from conjugacy.cli.output import MISTAKE, close_output, say
from conjugacy.core.audience import at_command_line


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit code."""
    options = parser().parse_args(arguments)
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="backslashreplace")
    with _warnings_as_lines(), _cleaning_up_when_stopped(), at_command_line():
        try:
            code: int = options.run(options)
            print(end="", flush=True)
            return code
        except BrokenPipeError:
            return close_output()
        except ValueError as error:
            say(f"error: {error}")
        except OSError as error:
            place = f"{error.filename}: " if error.filename else ""
            say(
                f"error: {place}{error.strerror or error}. "
                "Check the path, its permissions and the free space."
            )
        except MemoryError:
            skip = ", or --no-mcmc" if hasattr(options, "no_mcmc") else ""
            say(f"error: there is not enough memory. Use fewer columns or groups{skip}.")
        except KeyboardInterrupt:
            return 130
    return MISTAKE


@contextmanager
def _warnings_as_lines() -> Iterator[None]:
    said: set[str] = set()

    def once(message: Warning | str, *details: object, **more: object) -> None:
        if str(message) not in said:
            said.add(str(message))
            say(f"warning: {message}")

    with warnings.catch_warnings():
        warnings.showwarning = once
        yield


@contextmanager
def _cleaning_up_when_stopped() -> Iterator[None]:
    """By default these signals end Python at once, and would leave a scratch file behind."""

    def stop(number: int, frame: FrameType | None) -> NoReturn:
        raise SystemExit(128 + number)

    known = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    may_handle = threading.current_thread() is threading.main_thread()
    ours = [number for number in known if may_handle and signal.getsignal(number) == signal.SIG_DFL]
    for number in ours:
        signal.signal(number, stop)
    try:
        yield
    finally:
        for number in ours:
            signal.signal(number, signal.SIG_DFL)
