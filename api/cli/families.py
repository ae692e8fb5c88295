"""The one driver that turns any family's `Command` into a subcommand."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

import pandas as pd

from conjugacy.cli.files import about
from conjugacy.cli.fitting import Analysis, given_options, run_fitting
from conjugacy.cli.options import (
    SEVERAL,
    Commands,
    Once,
    add_command,
    add_count,
    add_fitting,
    pairs,
    read_options,
    real,
)
from conjugacy.cli.repeats import RepeatWatch
from conjugacy.core.sums import Additive
from conjugacy.inference.decisions.recommendation import default_tolerance
from conjugacy.models import family_of
from conjugacy.models.base import Fitted
from conjugacy.models.command import UNIT, Column, Command, Rows, Setting, option
from conjugacy.models.ratio_of_sums.command import by_unit
from conjugacy.reports.answer import Question
from conjugacy.tables.stream import Stream, Wanted, read_columns
from conjugacy.tables.summing import summed
from conjugacy.tables.words import chosen_label

_TAKES: dict[str, dict[str, Any]] = {
    "number": {"type": real},
    "numbers": {"type": real, "nargs": "+"},
    "word": {},
    "flag": {"action": "store_const", "const": True},
    "labels": SEVERAL,
    "numbers by label": SEVERAL,
}


def add_parser(commands: Commands, variants: Sequence[Command]) -> None:
    """The options of the families that share a command, and then those that all commands have."""
    command, run = _together(variants), partial(_run, variants)
    sub = add_command(commands, command.name, run, command.purpose, *command.examples)
    sub.set_defaults(success=None, text=None, control=None, tolerance=None, threshold=None)
    sub.set_defaults(better="higher", per=None)
    _add_columns(sub, command.columns)
    if _repeats(command):
        add_count(sub)
    if command.decides:
        _add_decision(sub)
    _add_settings(sub, command.settings)
    add_fitting(sub)


def _together(variants: Sequence[Command]) -> Command:
    """With the options of all. Of two that have one name, the first gives the help."""
    columns: dict[str, Column] = {}
    settings: dict[str, Setting] = {}
    for each in variants:
        columns |= {column.name: column for column in each.columns if column.name not in columns}
        settings |= {one.name: one for one in each.settings if one.name not in settings}
    return replace(
        variants[0],
        examples=tuple(chain(*(each.examples for each in variants))),
        columns=tuple(columns.values()),
        forms=tuple(chain(*(each.forms for each in variants))),
        settings=tuple(settings.values()),
    )


def _add_columns(sub: ArgumentParser, columns: Sequence[Column]) -> None:
    for column in columns:
        several = column.several or column.holds == "features"
        sub.add_argument(
            option(column.name),
            metavar="COL",
            required=column.required,
            help=column.help,
            **(SEVERAL if several else {"action": Once}),
        )
    held = {column.holds for column in columns}
    if held & {"outcome", "outcome or number"}:
        sub.add_argument(
            "--success", metavar="WORD", help="the outcome that counts as 1, if it is another word"
        )
    if "features" in held:
        sub.add_argument("--text", metavar="COL", help="features that are codes", **SEVERAL)


def _add_settings(sub: ArgumentParser, settings: Sequence[Setting]) -> None:
    headings = dict.fromkeys(setting.group for setting in settings)
    groups = {name: sub.add_argument_group(name) for name in headings}
    for setting in settings:
        shown = {key: v for key in ("metavar", "choices", "help") if (v := getattr(setting, key))}
        groups[setting.group].add_argument(option(setting.name), **_TAKES[setting.takes], **shown)


def _repeats(command: Command) -> str | None:
    """The column of frequencies, unless the family reads that itself."""
    return None if any(column.name == "count" for column in command.columns) else "count"


def _add_decision(sub: ArgumentParser) -> None:
    group = sub.add_argument_group("decision")
    group.add_argument("--control", metavar="LABEL", help="the group to compare the others with")
    group.add_argument(
        "--tolerance",
        type=_amount,
        metavar="LOSS",
        help="asks for a choice: the expected loss that you accept, or a percentage of the leading "
        "value such as 1%%",
    )
    group.add_argument(
        "--better", choices=("higher", "lower"), default="higher", help="default: higher"
    )
    group.add_argument(
        "--threshold", type=_amount, metavar="VALUE", help="to compare a single estimate with"
    )
    group.add_argument(
        "--per",
        type=real,
        metavar="N",
        help="show a rate per N, such as 1000. A tolerance or a threshold is then on that scale",
    )


def _amount(text: str) -> tuple[float, bool]:
    """A number, and whether it was typed as a percentage."""
    return real(text), text.endswith("%")


def _run(variants: Sequence[Command], args: Namespace) -> int:
    every = _together(variants)
    given = {column.name for column in every.columns if getattr(args, column.name) is not None}
    _check_columns(every, given, args.success)
    form = given & set(chain(*every.forms))
    command = next(each for each in variants if not each.forms or form in map(set, each.forms))
    reason = min(form, default="")
    if command.pairs is not None and UNIT.name in given:
        command, reason = (command.by_unit or by_unit)(command), UNIT.name
    others = [name for name in _option_names(every) if name not in _option_names(command)]
    if foreign := given_options(args, others):
        raise ValueError(f"{foreign} does not go with {option(reason)}. Leave it out.")
    of_model = [setting.name for setting in command.settings if setting.of_model]
    return run_fitting(args, of_model, partial(_analyse, command, args))


def _option_names(command: Command) -> list[str]:
    return [each.name for each in command.columns] + [each.name for each in command.settings]


def _check_columns(command: Command, given: set[str], success: str | None) -> None:
    if command.forms and given & set(chain(*command.forms)) not in map(set, command.forms):
        forms = (" and ".join(f"{option(name)} COL" for name in form) for form in command.forms)
        raise ValueError(f"Give either {', or '.join(forms)}.")
    outcomes = [column.name for column in command.columns if "outcome" in column.holds]
    if success is not None and not given.intersection(outcomes):
        raise ValueError(f"--success goes with {option(outcomes[0])}. Leave it out.")


def _check_update(command: Command, args: Namespace, known: Mapping[str, object]) -> None:
    for name in [c.name for c in command.columns if c.holds == "label" and c.name in known]:
        if (known[name] is None) != (getattr(args, name) is None):
            made = "without" if known[name] is None else "with"
            raise ValueError(
                f"{args.update}: this fit was made {made} {option(name)}. Update it likewise."
            )


def _wanted(command: Command, args: Namespace, earlier: Fitted | None) -> dict[str, Wanted]:
    if earlier is not None and ("cluster" in earlier.columns) != bool(getattr(args, "unit", None)):
        made = "with" if "cluster" in earlier.columns else "without"
        raise ValueError(f"{args.update}: this fit was made {made} --unit. Update it likewise.")
    family = None if earlier is None or "cluster" in earlier.columns else family_of(earlier)
    if family and family.command not in (None, command):
        raise ValueError(
            f"{args.update}: this fit was made from other kinds of column. Update it likewise."
        )
    known = {} if earlier is None else command.known(earlier)
    _check_update(command, args, known)

    def of(column: Column) -> Wanted:
        names, labels = getattr(args, column.name), known.get(column.name)
        if column.holds != "features":
            limits = column.plural, column.most, args.success
            return Wanted(names, column.holds, labels, *limits, is_summary=column.is_summary)
        saved, text = (list(map(str, () if k is None else k)) for k in (labels, known.get("text")))
        return Wanted(names or saved, "features", text=[*(args.text or ()), *text])

    wanted = {
        column.name: of(column)
        for column in command.columns
        if getattr(args, column.name) is not None or column.holds == "features"
    }
    if _repeats(command) and args.count is not None:
        wanted["count"] = Wanted(args.count, "count")
    return wanted


def _settings(command: Command, args: Namespace, stream: Stream) -> dict[str, Any]:
    settings = {}
    for setting in command.settings:
        if (value := getattr(args, setting.name)) is None:
            continue
        label = partial(stream.label, setting.labels_of or "")
        if setting.labels_of is not None and setting.labels_of not in stream.names:
            raise ValueError(f"{option(setting.name)} goes with {option(setting.labels_of)}.")
        if setting.takes == "labels":
            value = list(map(label, value))
        elif setting.takes == "numbers by label":
            texts = pairs(value, option(setting.name), "yes=0.7 no=0.3")
            try:
                value = {label(name): real(text) for name, text in texts.items()}
            except ArgumentTypeError as error:
                raise ValueError(f"{option(setting.name)}: {error}.") from None
        settings[setting.name] = value
    return settings


def _analyse(command: Command, args: Namespace, earlier: Any) -> Analysis:
    wanted, options = _wanted(command, args, earlier), read_options(args)

    def again[S: Additive](kept: Rows | None, statistics: Callable[[Rows], S]) -> S:
        if kept is not None:
            return statistics(kept)
        add_up = partial(summed, statistics=statistics, repeats=_repeats(command))
        return read_columns(args.file, wanted, options, add_up).statistics

    def consume(stream: Stream) -> Analysis:
        may_have_units = UNIT in command.columns and not {UNIT.name, "count"} & set(wanted)
        watch = RepeatWatch(stream.add_identifiers() if may_have_units else [])
        batches = watch.through(stream)
        # The first batch shows whether the labels in the settings are numbers.
        first = next(batches)
        settings = _settings(command, args, stream)
        model = command.model(settings) if earlier is None else earlier.model

        def statistics(rows: Rows) -> Any:
            with about(args.file):
                return command.statistics(model, rows, settings)

        total = summed(
            chain([first], batches),
            statistics,
            repeats=_repeats(command),
            keep_rows=command.rows is not None and earlier is None,
        )
        new = command.settle(total.statistics)
        new = replace(new, dropped=new.dropped + stream.dropped)
        with about(args.file):
            fit = model.from_statistics(new if earlier is None else earlier.statistics + new)
            fit = command.finish(fit, settings)
        fit = command.revisit(fit, partial(again, total.rows), list(stream.names))
        read = [column for column in command.columns if column.name in stream.names]
        roles = {column.role: stream.names[column.name] for column in read if column.role}
        unit = next((stream.unit(c.name) for c in read if c.role == "outcome"), None)
        rows = command.rows(total.rows, settings) if command.rows and total.rows else None
        tolerance, control = _tolerance(fit, args), _control(fit, args.control)
        cautions = [*watch.cautions, *_of_new_units(earlier)]
        question = Question(
            tolerance, args.better, _threshold(args, unit), None, rows, control, cautions=cautions
        )
        return Analysis(
            fit.with_columns(**roles, **stream.units, unit=unit),
            question,
            stream.notes,
            stream.cautions,
        )

    return read_columns(args.file, wanted, options, consume)


def _of_new_units(earlier: Fitted | None) -> list[str]:
    if earlier is None or "cluster" not in earlier.columns:
        return []
    return [
        f"A saved fit keeps no IDs, so each {earlier.columns['cluster']} in this file counts as a "
        "new one. If some were in the earlier data too, join the files and fit again."
    ]


def _tolerance(fit: Any, args: Namespace) -> float | None:
    if args.tolerance is None:
        return None
    value, is_relative = args.tolerance
    metric = fit.metric() if is_relative else None
    # The default is 1% of the leading value.
    if metric is None:
        return float(value if is_relative else value / (args.per or 1))
    return float(100 * value * default_tolerance(metric, args.better))


def _threshold(args: Namespace, unit: str | None) -> float | None:
    """In a column of percentages, 5% is 5."""
    if args.threshold is None:
        return None
    value, is_percentage = args.threshold
    if not is_percentage:
        return float(value / (args.per or 1))
    return float(f"{100 * value:.15g}" if unit == "%" else value)


def _control(fit: Any, text: str | None) -> Any:
    if text is None:
        return None
    metric = fit.metric()
    if metric is None or len(metric.labels) < 2:
        raise ValueError("--control needs groups to compare. Name their column with --by.")
    return chosen_label(text, pd.Index([*metric.labels, *metric.aside]), metric.dim)
