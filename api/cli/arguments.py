"""The list of commands. Each registered family that has a `Command` is one of them."""

import argparse

from conjugacy import __version__
from conjugacy.cli import check, classify, cluster, demo, experiment, families, predict
from conjugacy.cli.options import EXIT_CODES, Parser, add_command, add_seed
from conjugacy.models import BUILT_IN, FAMILIES

BUILT_IN_COMMANDS = {"demo", "experiment", "plan", "classify", "cluster", "predict", "check"} | {
    family.command.name for family in BUILT_IN if family.command
}


def parser() -> argparse.ArgumentParser:
    """The whole command line."""
    top = Parser(
        prog="conjugacy",
        description="Exact Bayesian answers, and a test of whether MCMC agrees with them.",
        epilog=f"Try 'conjugacy demo', or 'conjugacy rates --help' for examples.\n{EXIT_CODES}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    top.add_argument("--version", action="version", version=f"conjugacy {__version__}")
    commands = top.add_subparsers(dest="command", required=True, metavar="COMMAND")
    sub = add_command(
        commands, "demo", demo.run, "fit, sample and report three real data sets", "", "--out pages"
    )
    sub.add_argument(
        "--out",
        default="conjugacy-demo",
        metavar="FOLDER",
        help="for the reports (default: %(default)s)",
    )
    add_seed(sub)
    own = [family.command for family in FAMILIES if family.command is not None]
    for name in dict.fromkeys(command.name for command in own):
        families.add_parser(commands, [command for command in own if command.name == name])
    for module in (experiment, classify, cluster, predict, check):
        module.add_parser(commands)
    return top
