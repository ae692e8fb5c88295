"""`conjugacy experiment` and `conjugacy plan`."""

import math
from argparse import Namespace
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from conjugacy.cli.files import about, guard_outputs
from conjugacy.cli.fitting import check_mcmc_options
from conjugacy.cli.options import (
    SEVERAL,
    TABLE,
    Commands,
    Once,
    add_checking,
    add_command,
    add_count,
    add_output,
    add_presentation,
    add_reading,
    add_seed,
    natural,
    pairs,
    read_options,
    real,
)
from conjugacy.cli.output import exit_code, say, show, show_json
from conjugacy.core.display import Panel
from conjugacy.core.sums import Additive
from conjugacy.core.wording import number
from conjugacy.inference.experiments.analysis import Analysis, labels_of_arms
from conjugacy.inference.experiments.design import (
    DEFAULT_MARGIN,
    DEFAULT_TOLERANCE,
    Design,
    as_number,
)
from conjugacy.inference.experiments.passes import tallied
from conjugacy.inference.experiments.planning import plan
from conjugacy.inference.experiments.rows import MOST_ARMS, MOST_SEGMENTS
from conjugacy.inference.verdict.comparison import Comparison
from conjugacy.models.command import UNIT, Rows
from conjugacy.reports.answer import Answer
from conjugacy.reports.checks import computation_check
from conjugacy.reports.experiment.answer import checked, experiment_answer, write_experiment
from conjugacy.reports.terminal import answer_panels
from conjugacy.tables.batches import matches
from conjugacy.tables.stream import Stream, Wanted, read_columns
from conjugacy.tables.summing import summed
from conjugacy.tables.words import alike_label, chosen_label
from conjugacy.tables.writing import write_frame

_AMOUNT = "in the metric's units, or a percentage of the control's value (default: {}%)"


def add_parser(commands: Commands) -> None:
    """Both commands' options."""
    sub = add_command(
        commands,
        "experiment",
        _run,
        "decide an A/B test, on several metrics",
        "players.csv --by gate --control 30 --metrics retention_1 retention_7 rounds",
        "users.csv --by page --control old --metrics spend refunds --better refunds=lower "
        "--before spend=last_month --segments country --report answer.html",
        "visits.csv --by page --control old --unit user --metrics clicks spend "
        "--denominator clicks=views --cap spend=99.9%",
    )
    several: dict[str, Any] = SEVERAL | {"default": []}
    sub.add_argument("file", metavar="FILE", help=TABLE)
    sub.add_argument(
        "--by", required=True, metavar="COL", help="the column that names each row's arm", **several
    )
    sub.add_argument("--control", required=True, metavar="LABEL", help="the arm to compare with")
    sub.add_argument(
        "--metrics",
        required=True,
        metavar="COL",
        help="the first decides, and the others guard",
        **several,
    )
    sub.add_argument("--unit", action=Once, metavar="COL", help=UNIT.help)
    sub.add_argument("--segments", metavar="COL", help="also give results within these", **several)
    sub.add_argument("--split", metavar="ARM=SHARE", help="as intended (default: equal)", **several)
    sub.add_argument(
        "--tolerance",
        default=DEFAULT_TOLERANCE,
        metavar="AMOUNT",
        help="the expected loss that you accept, " + _AMOUNT.format(DEFAULT_TOLERANCE),
    )
    group = sub.add_argument_group("for every metric, or for one as METRIC=VALUE")
    for option, metavar, text in (
        ("--kind", "rate|mean", "default: a rate if the column holds only yes and no"),
        ("--better", "higher|lower", "default: higher"),
        ("--margin", "AMOUNT", "the harm that a guard allows, " + _AMOUNT.format(DEFAULT_MARGIN)),
        ("--before", "COL", "adjust for a column that was measured before the experiment"),
        ("--denominator", "COL", "make it a ratio of sums; the --unit here gives each one's total"),
        ("--cap", "AMOUNT", "limit each row at a value, or at a quantile such as 99.9%%"),
        ("--success", "WORD", "the cell that is a success, in a column of other words"),
    ):
        group.add_argument(option, metavar=metavar, help=text, **several)
    add_count(sub)
    add_output(add_presentation(sub))
    add_seed(add_checking(sub, "sample each metric's PyMC model, and compare"))
    add_reading(sub)

    sub = add_command(
        commands,
        "plan",
        _plan,
        "work out how many units an experiment needs",
        "--baseline 0.19 --lift 0.05",
        "--baseline 52 --sd 110 --lift 0.03 --arms 3",
    )
    sub.add_argument("--baseline", required=True, type=real, help="the control's rate, or its mean")
    sub.add_argument(
        "--lift",
        required=True,
        type=real,
        help="the least relative change worth finding; for a fall, as in --lift -5%%",
    )
    sub.add_argument("--sd", type=real, help="for a mean: the standard deviation of one unit")
    sub.add_argument("--arms", type=natural, default=2, help="the control included (default: 2)")
    sub.add_argument("--power", type=real, default=0.8, help="how often to find it (default: 0.8)")
    sub.add_argument(
        "--tolerance", default=DEFAULT_TOLERANCE, metavar="AMOUNT", help="as for experiment"
    )


def _by_metric(args: Namespace, option: str, example: str) -> dict[str, Any]:
    """A bare value serves every metric that has none of its own."""
    texts: Sequence[str] = getattr(args, option)
    bare = [text for text in texts if "=" not in text]
    if len(set(bare)) > 1:
        raise ValueError(
            f"--{option} has several values. Name the metrics, as in {args.metrics[0]}={example}."
        )
    found = {metric: bare[0] for metric in args.metrics if bare}
    for name, value in pairs([t for t in texts if "=" in t], f"--{option}", example).items():
        found_at = matches(name, args.metrics)
        if not found_at:
            raise ValueError(f"--{option} names {name!r}, which is not among --metrics.")
        found[args.metrics[found_at[0]]] = value
    return found


def _design(args: Namespace) -> Design:
    return Design(
        by=", ".join(args.by),
        control=args.control,
        metrics=args.metrics,
        kind=_by_metric(args, "kind", "mean"),
        better=_by_metric(args, "better", "lower"),
        margin=_by_metric(args, "margin", "2%"),
        tolerance=args.tolerance,
        segments=args.segments,
        before=_by_metric(args, "before", "last_month"),
        prob=args.level,
        unit=args.unit,
        denominator=_by_metric(args, "denominator", "views"),
        cap=_by_metric(args, "cap", "99.9%"),
    )


def _wanted(args: Namespace, design: Design) -> dict[str, Wanted]:
    success = _by_metric(args, "success", "paid")
    wanted = {name: Wanted(name, "outcome or number") for name in design.numbers}
    wanted |= {} if design.unit is None else {design.unit: Wanted(design.unit, "id")}
    wanted |= {name: Wanted(name, "outcome", success=word) for name, word in success.items()}
    wanted |= {
        name: Wanted(name, "label", plural="segments", most=MOST_SEGMENTS) for name in args.segments
    }
    wanted[design.by] = Wanted(args.by, "label", plural="arms", most=MOST_ARMS)
    if args.count in wanted:
        raise ValueError("--count names a column that has another role. Give it one.")
    wanted |= {} if args.count is None else {args.count: Wanted(args.count, "count")}
    return wanted


def _run(args: Namespace) -> int:
    guard_outputs(args)
    check_mcmc_options(args)
    design, split = _design(args), pairs(args.split, "--split", "old=0.9 new=0.1")
    wanted = _wanted(args, design)

    streams: list[Stream] = []

    def over_table[S: Additive](statistics: Callable[[Rows], S]) -> S:
        def consume(stream: Stream) -> S:
            streams.append(stream)
            if not (args.count or args.unit):
                stream.add_identifiers()
            return summed(stream, statistics, repeats=args.count).statistics

        return read_columns(args.file, wanted, read_options(args), consume, keep_missing=True)

    total, stream = tallied(design, over_table), streams[-1]
    with about(args.file):
        arms = labels_of_arms(total, design.by)
        shares = {alike_label(arm, arms): _share(text) for arm, text in split.items()}
        design = replace(
            design, control=chosen_label(args.control, arms, design.by), split=shares or None
        )
        analysis = Analysis(design, total)
        answer = experiment_answer(analysis, args.title)
    answer.cautions += stream.cautions
    answer.data += stream.notes
    verify = args.verify or (args.report and not args.no_mcmc)
    checks = checked(analysis, args.seed) if verify else []
    if args.report:
        write_experiment(analysis, args.report, answer, checks, args.seed)
        say(f"Wrote {args.report}")
    if args.out and answer.table is not None:
        write_frame(answer.table(), args.out)
        say(f"Wrote {args.out}")
    _show(args, answer, checks)
    return exit_code(*checks)


def _show(args: Namespace, answer: Answer, checks: Sequence[Comparison]) -> None:
    if args.json:
        cautions = answer.every_caution
        facts = {"question": answer.question, "answer": answer.answer, "cautions": cautions}
        facts |= {"notes": answer.data, **answer.results}
        show_json(facts | ({"verdict": computation_check(checks).verdict} if checks else {}))
    else:
        show(answer_panels(answer, checks, title=args.title, details=args.details))


def _share(text: str) -> float:
    if math.isnan(share := as_number(text)):
        raise ValueError(f"--split takes shares such as 0.9 or 90%, not {text!r}.")
    return share


def _plan(args: Namespace) -> int:
    settings = {name: getattr(args, name) for name in ("sd", "arms", "power", "tolerance")}
    size = plan(args.baseline, args.lift, **settings)
    each, total = (number(size[name].item()) for name in ("units_per_arm", "units"))
    advice = f"Collect {each} units in each of the {args.arms} arms: {total} in all."
    lines = [advice, size.attrs["notes"]]
    if args.json:
        show_json({"answer": lines} | {str(name): value for name, value in size.items()})
    else:
        show([Panel("How many units does the experiment need?", lead=lines)])
    return 0
