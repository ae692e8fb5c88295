"""`conjugacy classify`."""

import shlex
import warnings
from argparse import Namespace
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

from conjugacy.cli.files import about
from conjugacy.cli.fitting import Analysis, given_options, run_fitting
from conjugacy.cli.options import (
    SEVERAL,
    Commands,
    Once,
    add_command,
    add_count,
    add_fitting,
    read_options,
    real,
)
from conjugacy.core.errors import DataWarning
from conjugacy.core.wording import listed
from conjugacy.models import GaussianClasses, NormalInverseWishart
from conjugacy.models.base import Model
from conjugacy.models.classification.classifier import Classifier
from conjugacy.models.command import Rows
from conjugacy.models.gaussian_classes.model import COVARIANCES
from conjugacy.models.gaussian_classes.prediction.predictions import GaussianClassesFit
from conjugacy.models.gaussian_classes.statistics import MOST_CLASSES, GaussianStatistics
from conjugacy.models.table_classifier import TableClassifier
from conjugacy.reports.answer import Answer, Question
from conjugacy.tables.batches import ReadOptions
from conjugacy.tables.formats import open_table
from conjugacy.tables.loss_file import LOSS_HELP, read_loss_file
from conjugacy.tables.stream import Stream, Wanted, read_columns
from conjugacy.tables.summing import every_row, summed

MOST_TABLE_CELLS = 20_000_000
_GAUSSIAN_OPTIONS = ("covariance", "alpha", "prior_mean", "kappa", "nu", "scale")


def add_parser(commands: Commands) -> None:
    """The command and its options."""
    sub = add_command(
        commands,
        "classify",
        lambda args: run_fitting(args, ("model", *_GAUSSIAN_OPTIONS), partial(_analyse, args)),
        "learn classes from a labelled table",
        "penguins.csv --label species --save fit.json",
        "loans.csv --label repaid --model table --report loans.html",
        "parts.csv --label state --features width mass --loss costs.csv --report parts.html",
    )
    sub.add_argument(
        "--label", action=Once, required=True, metavar="COL", help="the column of classes"
    )
    sub.add_argument(
        "--features",
        metavar="COL",
        help="default: every other column that the model can use",
        **SEVERAL,
    )
    sub.add_argument(
        "--model",
        choices=("gaussian", "table"),
        help="gaussian (the default) takes complete rows of numbers; table also takes text, gaps "
        "and skew",
    )
    sub.add_argument(
        "--text", metavar="COL", help="numbers that are codes, for --model table", **SEVERAL
    )
    add_count(sub)
    sub.add_argument("--covariance", choices=COVARIANCES, help="default: full")
    sub.add_argument("--loss", metavar="FILE", help=LOSS_HELP)
    prior = sub.add_argument_group("prior (default: tuned by evidence)")
    prior.add_argument("--alpha", type=real, help="the prior count of every class (default: 1)")
    add_numbers = partial(prior.add_argument, type=real, nargs="+", metavar="X")
    add_numbers("--prior-mean", help="one per feature; with the next three")
    prior.add_argument("--kappa", type=real, help="how many rows the prior mean is worth")
    prior.add_argument("--nu", type=real, help="the inverse-Wishart's degrees of freedom")
    add_numbers("--scale", help="the diagonal of its scale matrix")
    add_fitting(sub)


def _model(args: Namespace) -> GaussianClasses:
    given = [value is not None for value in (args.prior_mean, args.kappa, args.nu, args.scale)]
    if any(given) and not all(given):
        raise ValueError("An explicit prior needs all of --prior-mean, --kappa, --nu and --scale.")
    prior = None
    if all(given):
        mean, scale = (v[0] if len(v) == 1 else v for v in (args.prior_mean, args.scale))
        prior = NormalInverseWishart(mean, args.kappa, args.nu, scale)
    alpha = 1 if args.alpha is None else args.alpha
    return GaussianClasses(args.covariance or "full", prior, alpha=alpha)


def _analyse(args: Namespace, earlier: GaussianClassesFit | None) -> Analysis:
    if args.loss is not None:
        open_table(args.loss, [], ReadOptions())  # a wrong path should not wait for a long fit
    learn, wanted = _learner(args, earlier), _wanted(args, earlier)

    def consume(stream: Stream) -> Analysis:
        fit, rows = learn(stream)
        loss = None if args.loss is None else read_loss_file(args.loss, fit.classes, args.decimal)
        notes = list(stream.notes)
        if rows is None and earlier is None:
            notes.append(
                "The file is too large to keep its rows, so there is no leave-one-out check."
            )
        if loss is not None and args.save:
            notes.append("The saved fit holds no costs: give predict the same --loss.")
        fit = fit.with_columns(outcome=stream.names["y"], **stream.units)
        question = Question(loss=loss, rows=None if rows is None else (rows["X"], rows["y"]))
        advice = partial(_advice, args, fit, stream.unused)
        return Analysis(fit, question, notes, stream.cautions, advice)

    return read_columns(args.file, wanted, read_options(args), consume, keep_missing=True)


def _learner(
    args: Namespace, earlier: GaussianClassesFit | None
) -> Callable[[Stream], tuple[Classifier, Rows | None]]:
    """What turns the file into a fit, and into its rows if they are kept."""
    if earlier is not None and not hasattr(earlier, "update"):
        raise ValueError(
            f"{args.update}: a table classifier is weighed on all its rows, and takes no more. "
            "Join the files, and fit again."
        )
    if args.model == "table":
        if given := given_options(args, _GAUSSIAN_OPTIONS):
            raise ValueError(f"--model table has nothing to set. Leave out {given}.")
        if args.verify:
            raise ValueError("--model table has no single posterior to verify. Leave out --verify.")
        return partial(_of_table, args)
    if args.text:
        raise ValueError("Only the table classifier reads text. Add --model table.")
    return partial(_of_gaussian, args, _model(args) if earlier is None else earlier.model, earlier)


def _wanted(args: Namespace, earlier: Classifier | None) -> dict[str, Wanted]:
    features = args.features or ([] if earlier is None else list(map(str, earlier.features)))
    classes = None if earlier is None else earlier.classes
    text = (args.text or ()) if args.model == "table" else None
    wanted = {
        "y": Wanted(args.label, "label", classes, "classes", MOST_CLASSES),
        "X": Wanted(features, "features", text=text),
    }
    if args.count is not None:
        wanted["count"] = Wanted(args.count, "count")
    return wanted


def _of_gaussian(
    args: Namespace, model: Model, earlier: GaussianClassesFit | None, stream: Stream
) -> tuple[Classifier, Rows | None]:
    def statistics(rows: Rows) -> GaussianStatistics:
        X = rows["X"]
        if earlier is not None and not args.features:
            X = X.set_axis(earlier.features, axis=1)
        with about(args.file):
            found: GaussianStatistics = model.statistics(X, rows["y"])
        return found

    total = summed(stream, statistics, repeats="count", keep_rows=earlier is None)
    new = replace(total.statistics, dropped=total.statistics.dropped + stream.dropped)
    with about(args.file):
        fit = model.from_statistics(new if earlier is None else earlier.statistics + new)
    stream.caution_of_gaps(total.statistics.dropped)
    return fit, total.rows


def _of_table(args: Namespace, stream: Stream) -> tuple[Classifier, Rows | None]:
    too_large = (
        f"{args.file}: --model table keeps its rows in memory, and takes at most "
        f"{MOST_TABLE_CELLS:,} cells. Fit a sample of the rows, or fewer --features."
    )
    rows = every_row(stream, MOST_TABLE_CELLS, too_large)
    # The fit's cautions are shown with the answer, and need not come twice.
    with about(args.file), warnings.catch_warnings(action="ignore", category=DataWarning):
        fit = TableClassifier().fit(rows["X"], rows["y"])
    return fit, rows


def _advice(
    args: Namespace, fit: Classifier, unused: Mapping[str, Sequence[str]], answer: Answer
) -> list[str]:
    """Name the text that a Gaussian model left out, and the command that would do better."""
    if args.model == "table" or args.update is not None:
        return []
    lines = [f"It does not use the text in {listed(text)}."] if (text := unused.get("text")) else []
    if lines or fit.cautions() or answer.results.get("probabilities_are_poor"):
        words = ["conjugacy", "classify", args.file, "--label", args.label, "--model", "table"]
        lines.append(f"The table classifier takes text, gaps and skew: {shlex.join(words)}")
    return [" ".join(lines)] if lines else []
