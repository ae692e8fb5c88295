"""The entry point, which turns mistakes and warnings into single lines."""

import os
import sys
import warnings
from collections.abc import Sequence
from typing import Any

from conjugacy.cli import commands, demo
from conjugacy.cli.arguments import parser
from conjugacy.cli.output import MISTAKE, printable

_COMMANDS = {
    "demo": demo.run,
    "rates": commands.rates,
    "shares": commands.shares,
    "classify": commands.classify,
    "predict": commands.predict,
    "check": commands.check,
}


def _say(kind: str, message: Any) -> None:
    print(f"{kind}: {printable(str(message))}", file=sys.stderr)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit code."""
    options = parser().parse_args(arguments)
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="backslashreplace")
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *details, **more: _say("warning", message)
        try:
            return _COMMANDS[options.command](options)
        except BrokenPipeError:
            # A reader such as `head` has seen enough.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 141
        except ValueError as error:
            _say("error", error)
        except OSError as error:
            place = f"{error.filename}: " if error.filename else ""
            _say(
                "error",
                f"{place}{error.strerror or error}. "
                "Check the path, its permissions and the free space.",
            )
        except KeyboardInterrupt:
            return 130
    return MISTAKE
