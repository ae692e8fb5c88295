"""What every command that makes a fit does before and after: update, verify, report and save."""

import sys
from argparse import Namespace
from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

import conjugacy as cj
from conjugacy.cli.files import guard_outputs, load_fit, same_file
from conjugacy.cli.output import close_output, exit_code, say, show, show_json
from conjugacy.core.errors import warn
from conjugacy.core.files import updating
from conjugacy.core.wording import quoted
from conjugacy.inference.mcmc.room import has_room_for_report
from conjugacy.inference.verdict.comparison import Comparison
from conjugacy.models.base import ExactFit, Fitted
from conjugacy.models.classification.classifier import Classifier
from conjugacy.models.command import option
from conjugacy.reports.answer import Answer, Question
from conjugacy.reports.estimates import estimates_table
from conjugacy.reports.report import for_every, sampled_verdict, write_report
from conjugacy.reports.summary import summarise
from conjugacy.reports.terminal import json_facts, terminal_panels
from conjugacy.tables.batches import plain_name
from conjugacy.tables.units import unit_changed, unit_role
from conjugacy.tables.writing import write_frame


@dataclass(frozen=True)
class Analysis:
    """A fit, what is asked of it, and the `notes` and `cautions` from reading its file.

    `advice` gives more cautions once the answer is known, such as a better command. `write`
    makes the file of `--out`, if that is not the answer's table.
    """

    fit: Fitted
    question: Question
    notes: Sequence[str]
    cautions: Sequence[str]
    advice: Callable[[Answer], Sequence[str]] = lambda answer: ()
    write: Callable[[], None] | None = None


def run_fitting(
    args: Namespace, model_options: Sequence[str], analyse: Callable[[Any], Analysis]
) -> int:
    """`analyse` takes the fit to update, or None. An update refuses the `model_options`."""
    guard_outputs(args)
    check_mcmc_options(args)
    if args.update is not None and (given := given_options(args, model_options)):
        raise ValueError(f"--update keeps the saved fit's model and prior. Leave out {given}.")
    in_place = same_file(args.update, args.save) and Path(args.update).is_file()
    with updating(args.update) if in_place else nullcontext(lambda: None) as refuse_if_changed:
        if args.update is None:
            analysis = analyse(None)
        else:
            earlier = load_fit(args.update, args.command)
            analysis = _with_earlier_columns(analyse(earlier), earlier, args.update)
        try:
            code = _present(args, analysis)
        except BrokenPipeError:
            code = close_output()
        # Last, so that a command that failed and is run again cannot add its data twice.
        if in_place and code:
            say(f"{args.save} is unchanged, since an update is saved only with exit code 0.")
        elif args.save:
            refuse_if_changed()
            cj.save(analysis.fit, args.save)
            with suppress(OSError):
                say(f"Wrote {args.save}")
    return code


def given_options(args: Namespace, names: Sequence[str]) -> str:
    """Those of the options that the user gave, as they are typed."""
    return ", ".join(option(name) for name in names if getattr(args, name) is not None)


def check_mcmc_options(args: Namespace) -> None:
    if args.verify and args.no_mcmc:
        raise ValueError("--verify needs MCMC. Leave out --verify or --no-mcmc.")


def _with_earlier_columns(analysis: Analysis, earlier: Fitted, path: str) -> Analysis:
    """Other columns may be another metric, or just another export's names for the same."""
    now = analysis.fit.columns
    changed = [
        f"The saved fit was made from the column {quoted(name)}, where this file adds "
        f"{quoted(now[role]) if role in now else 'none'}. If they are different things, fit each "
        "on its own."
        for role, name in earlier.columns.items()
        if not role.startswith(("unit", "measure"))
        and plain_name(now.get(role, "")) != plain_name(name)
    ]
    for role in [role for role in earlier.columns if role.startswith(unit_role(""))]:
        column = role.removeprefix(unit_role(""))
        changed += filter(None, [unit_changed(column, earlier.columns, now.get(role, ""))])
    for caution in changed:
        warn(f"{path}: {caution}")
    fit = analysis.fit.with_columns(**earlier.columns)
    return replace(analysis, fit=fit, cautions=[*changed, *analysis.cautions])


def _present(args: Namespace, analysis: Analysis) -> int:
    fit, notes = analysis.fit, analysis.notes
    if (per := getattr(args, "per", None)) is not None:
        fit = for_every(fit, per)
    question = replace(analysis.question, prob=args.level, title=args.title)
    answer = summarise(fit, question)
    answer.cautions += analysis.advice(answer)
    answer.data[:0] = notes
    in_full = replace(answer, cautions=[*answer.cautions, *analysis.cautions])
    table = _whole_table(fit, answer, args.level) if args.out and not analysis.write else None
    comparison = _comparison(args, fit)
    if table is not None:
        write_frame(table, args.out)
    elif args.out and analysis.write:
        analysis.write()
    if args.report:
        write_report(fit, args.report, question, in_full, comparison, args.seed)
    if args.json:
        facts = json_facts(fit, in_full, notes, args.level)
        if comparison is not None:
            facts |= {"verdict": comparison.verdict, "comparison": comparison}
        show_json(facts)
    else:
        # On one screen, the warnings from reading stand just above.
        one_screen = all(stream and stream.isatty() for stream in (sys.stdout, sys.stderr))
        shown = answer if one_screen else in_full
        show(terminal_panels(fit, question, shown, comparison, details=args.details))
    print(end="", flush=True)
    for path in filter(None, [args.report, args.out]):
        say(f"Wrote {path}")
    return exit_code(comparison)


def _whole_table(fit: Fitted, answer: Answer, prob: float) -> pd.DataFrame:
    if answer.table is not None:
        return answer.table()
    if isinstance(fit, ExactFit) and not isinstance(fit, Classifier):
        return estimates_table(fit, prob)
    raise ValueError("This answer has no table, as its rows were not kept. Leave out --out.")


def _comparison(args: Namespace, fit: Fitted) -> Comparison | None:
    """MCMC against the exact posterior, if `--verify` or a report asks for it."""
    if not isinstance(fit, ExactFit):
        if args.verify:
            raise ValueError(
                "This model has no single exact posterior to verify. Leave out --verify."
            )
        return None
    if args.verify or (args.report and not args.no_mcmc and has_room_for_report(fit)):
        return sampled_verdict(fit, args.seed)
    return None
