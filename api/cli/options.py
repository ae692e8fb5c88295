"""The options that several commands share."""

import argparse
import math
import re
from argparse import ArgumentParser, Namespace, _ActionsContainer, _SubParsersAction
from collections.abc import Callable, Sequence
from dataclasses import fields
from typing import Any, NoReturn

from conjugacy.cli.output import MISTAKE, printable
from conjugacy.tables.batches import ReadOptions

EXIT_CODES = "exit codes: 0 done or pass, 2 a mistake in the input, 3 fail, 4 inconclusive"
TABLE = "a CSV, TSV, Parquet or xlsx file with a header"

SEVERAL: dict[str, Any] = {"nargs": "+", "action": "extend"}
"""For an option that takes a list, to which giving it again adds."""
type Commands = _SubParsersAction[Parser]


class Parser(ArgumentParser):
    """A mistake gets one line."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        # Before Python 3.14, argparse takes -200,0 and -5% for options.
        self._negative_number_matcher = re.compile(r"-[.,]?\d")

    def error(self, message: str) -> NoReturn:
        self.exit(MISTAKE, f"error: {printable(message)}. See '{self.prog} --help'.\n")


class Once(argparse.Action):
    """An option that names one column. A second would silently replace the first."""

    def __call__(
        self, parser: ArgumentParser, args: Namespace, value: object, option: str | None = None
    ) -> None:
        if getattr(args, self.dest) not in (None, value):
            parser.error(f"{option} takes one column, but is given twice")
        setattr(args, self.dest, value)


def natural(text: str) -> int:
    """A whole number of at least 0."""
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"give a whole number of at least 0, not {text!r}")
    return int(text)


def real(text: str) -> float:
    """A number, or a percentage such as 5%."""
    try:
        value = float(f"{text[:-1]}e-2") if text.endswith("%") else float(text)
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise argparse.ArgumentTypeError(f"give a number such as 0.05, not {text!r}")
    return value


def _level(text: str) -> float:
    value = real(text)
    if not (0 < value < 1 or 50 <= value < 100):
        raise argparse.ArgumentTypeError(f"give a probability such as 0.9 or 90%, not {text!r}")
    return value if value < 1 else value / 100


def _delimiter(text: str) -> str:
    delimiter = "\t" if text in ("tab", "\\t") else text
    if len(delimiter) != 1 or not delimiter.isascii() or delimiter in '"\r\n':
        raise argparse.ArgumentTypeError("give one character, or the word tab")
    return delimiter


def pairs(texts: Sequence[str], option: str, example: str) -> dict[str, str]:
    """From NAME=VALUE."""
    if not all("=" in text for text in texts):
        raise ValueError(f"{option} takes pairs, as in {option} {example}.")
    found = {name: value for name, _, value in (text.rpartition("=") for text in texts)}
    if len(found) < len(set(texts)):
        raise ValueError(f"{option} gives one name two values. Give each name once.")
    return found


def add_command(
    commands: Commands, name: str, run: Callable[[Namespace], int], purpose: str, *examples: str
) -> ArgumentParser:
    """A subcommand with `--json`. `run` takes its options, and returns the exit code."""
    lines = "".join(f"  conjugacy {name} {example}\n" for example in examples)
    sub: ArgumentParser = commands.add_parser(
        name,
        help=purpose,
        description=f"{purpose[0].upper()}{purpose[1:]}.",
        epilog=f"examples:\n{lines}\n{EXIT_CODES}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    sub.add_argument("--json", action="store_true", help="print the results as JSON")
    sub.set_defaults(run=run)
    return sub


def add_seed(group: _ActionsContainer) -> None:
    """`--seed`."""
    group.add_argument("--seed", type=natural, default=0, help="of the sampler (default: 0)")


def add_count(sub: ArgumentParser) -> None:
    """`--count`, for frequency tables."""
    sub.add_argument(
        "--count", action=Once, metavar="COL", help="how many rows each row stands for (default: 1)"
    )


def add_presentation(sub: ArgumentParser) -> _ActionsContainer:
    """The group of `--title` and `--level`."""
    group = sub.add_argument_group("presentation")
    group.add_argument("--title", metavar="TEXT", help="the heading of the answer and the report")
    add_level(group)
    return group


def add_level(group: _ActionsContainer) -> None:
    """`--level`."""
    group.add_argument(
        "--level",
        "--prob",
        type=_level,
        default=0.95,
        metavar="PROB",
        help="the probability in each interval (default: 0.95)",
    )


def add_output(group: _ActionsContainer) -> None:
    """`--details` and `--out`, for a command that gives an answer."""
    group.add_argument(
        "--details",
        action="store_true",
        help="also print the statistician's part, and every caution",
    )
    group.add_argument(
        "--out", metavar="FILE", help="write the answer's whole table as .csv, .tsv or .parquet"
    )


def add_checking(sub: ArgumentParser, verify: str) -> _ActionsContainer:
    """The group of `--report`, `--no-mcmc` and `--verify`, whose help is given."""
    group = sub.add_argument_group("checking and keeping")
    group.add_argument("--verify", action="store_true", help=verify)
    group.add_argument("--report", metavar="FILE", help="write an HTML report, which verifies too")
    group.add_argument("--no-mcmc", action="store_true", help="write the report without sampling")
    return group


def add_fitting(sub: ArgumentParser) -> None:
    """The file, and the options of every command that makes a fit."""
    sub.add_argument("file", metavar="FILE", help=TABLE)
    add_output(add_presentation(sub))
    group = add_checking(sub, "sample the PyMC model, and compare it with the exact answer")
    group.add_argument("--save", metavar="FILE", help="save the fit as JSON")
    group.add_argument(
        "--update", metavar="FIT.json", help="add the file to a saved fit, under its prior"
    )
    add_seed(group)
    add_reading(sub)


def add_reading(sub: ArgumentParser) -> None:
    """The options that `read_options` gathers."""
    group = sub.add_argument_group("reading (needed only where a file is ambiguous)")
    group.add_argument(
        "--delimiter", type=_delimiter, metavar="CHAR", help="between cells, such as ';' or tab"
    )
    group.add_argument(
        "--decimal", choices=(".", ","), metavar="MARK", help="the decimal mark: . or ,"
    )
    group.add_argument("--encoding", metavar="NAME", help="such as utf-8, utf-16 or cp1252")
    header = group.add_mutually_exclusive_group()
    header.add_argument(
        "--header-row", type=natural, metavar="N", help="the header's row, counting from 1"
    )
    header.add_argument(
        "--no-header",
        dest="header_row",
        action="store_const",
        const=0,
        help="the file has no header: its columns are 1, 2, 3, ...",
    )
    group.add_argument("--sheet", metavar="NAME", help="of a workbook")
    group.add_argument(
        "--missing",
        action="append",
        default=[],
        metavar="WORD",
        help="one more word or number that means no value; as COL=WORD, in that column only",
    )
    group.add_argument(
        "--all-rows",
        action="store_true",
        help="count even the rows that seem to be totals, notes or headings",
    )


def read_options(args: Namespace) -> ReadOptions:
    """What the user said of how to read the file."""
    return ReadOptions(**{field.name: getattr(args, field.name) for field in fields(ReadOptions)})
