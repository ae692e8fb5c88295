"""`conjugacy check`."""

from argparse import Namespace

import conjugacy as cj
from conjugacy.cli.files import guard_outputs
from conjugacy.cli.options import Commands, add_command, add_presentation, pairs, real
from conjugacy.cli.output import exit_code, show, show_json
from conjugacy.reports.answer import Question
from conjugacy.reports.report import write_report
from conjugacy.reports.summary import summarise
from conjugacy.tables.writing import write_frame


def add_parser(commands: Commands) -> None:
    """The command and its options."""
    sub = add_command(
        commands,
        "check",
        _run,
        "test a sampler's draws against a saved fit's exact posterior",
        "fit.json draws.nc",
        "fit.json output_1.csv output_2.csv",
        "fit.json draws.nc --name theta=p --report check.html",
    )
    sub.add_argument("fit", metavar="FIT.json", help="from --save, or conjugacy.save")
    sub.add_argument(
        "draws", metavar="FILE", help="a netCDF file, as from DataTree.to_netcdf, or a CmdStan CSV"
    )
    sub.add_argument(
        "chains", nargs="*", default=(), metavar="FILE", help="the CSV files of the other chains"
    )
    sub.add_argument(
        "--name",
        action="append",
        default=[],
        metavar="OURS=YOURS",
        help="your name for one of the model's variables",
    )
    sub.add_argument(
        "--false-alarm",
        type=real,
        default=0.01,
        metavar="RATE",
        help="how often right draws may fail (default: 0.01)",
    )
    sub.add_argument("--report", metavar="FILE", help="write an HTML report")
    sub.add_argument("--out", metavar="FILE", help="write each parameter's figures as .csv")
    add_presentation(sub)


def _run(args: Namespace) -> int:
    paths = [args.draws, *args.chains]
    for path in paths:
        guard_outputs(Namespace(**vars(args) | {"draws": path}))
    fit, names = cj.load(args.fit), pairs(args.name, "--name", "theta=p") or None
    comparison = cj.compare(paths, fit, false_alarm=args.false_alarm, names=names)
    if args.report:
        question = Question(prob=args.level, title=args.title)
        answer = summarise(fit, question)
        write_report(fit, args.report, question, answer, comparison, seed=0, own_draws=True)
    table = comparison.table.reset_index()
    if args.out:
        write_frame(table, args.out)
    if args.json:
        show_json({"verdict": comparison.verdict, "comparison": comparison, "table": table})
    else:
        show([comparison.as_panel()])
    return exit_code(comparison)
