"""`conjugacy cluster`."""

import warnings
from argparse import SUPPRESS, Namespace
from functools import partial

from conjugacy.cli.files import about
from conjugacy.cli.fitting import Analysis, run_fitting
from conjugacy.cli.options import (
    SEVERAL,
    TABLE,
    Commands,
    Once,
    add_command,
    add_reading,
    natural,
    read_options,
)
from conjugacy.core.arrays import Array
from conjugacy.core.errors import DataWarning
from conjugacy.models import GaussianMixture
from conjugacy.models.classification.classifier import Labeller
from conjugacy.models.gaussian_classes.model import COVARIANCES
from conjugacy.models.gaussian_classes.statistics import MOST_CLASSES
from conjugacy.reports.answer import Question
from conjugacy.tables.stream import Stream, Wanted, read_columns
from conjugacy.tables.summing import every_row

MOST_CELLS = 100_000_000
_TOO_LARGE = (
    f"clustering keeps its rows in memory, and takes at most {MOST_CELLS:,} cells. Fit a sample "
    "with --save and give the whole file to 'conjugacy predict', or use Dask from Python."
)


def add_parser(commands: Commands) -> None:
    """The command and its options."""
    sub = add_command(
        commands,
        "cluster",
        lambda args: run_fitting(args, (), lambda _: _analyse(args)),
        "find clusters in a table whose rows have no labels, or few",
        "customers.csv --out segments.csv --report segments.html",
        "customers.csv --features spend visits --components 4 --save fit.json",
        "birds.csv --label species --out birds-labelled.csv",
    )
    add = sub.add_argument
    add("file", metavar="FILE", help=TABLE)
    add("--features", metavar="COL", help="default: every column of numbers", **SEVERAL)
    add("--label", action=Once, metavar="COL", help="classes of some rows, blank for the others")
    add("--components", type=natural, metavar="N", help="default: chosen from the data")
    add("--covariance", choices=COVARIANCES, help="default: chosen from the data")
    add = sub.add_argument_group("presentation and keeping").add_argument
    add("--title", metavar="TEXT", help="the heading of the answer and the report")
    add("--details", action="store_true", help="also print every mixture tried, and every caution")
    add("--out", metavar="FILE", help="write the rows and their clusters as .csv, .tsv or .parquet")
    add("--report", metavar="FILE", help="write an HTML report")
    add("--save", metavar="FILE", help="save the fit as JSON, for 'conjugacy predict'")
    # Nothing is sampled, but a script may give this to every command.
    add("--no-mcmc", action="store_true", help=SUPPRESS)
    sub.set_defaults(update=None, verify=False, level=0.95, seed=0)
    add_reading(sub)


def _analyse(args: Namespace) -> Analysis:
    model = GaussianMixture(args.components, args.covariance)
    wanted = {"X": Wanted(args.features or [], "features", text=None)}
    if args.label is not None:
        wanted = {"y": Wanted(args.label, "label", None, "classes", MOST_CLASSES)} | wanted

    def consume(stream: Stream) -> Analysis:
        rows = every_row(stream, MOST_CELLS, f"{args.file}: {_TOO_LARGE}")
        # The fit's cautions are shown with the answer, and need not come twice.
        with about(args.file), warnings.catch_warnings(action="ignore", category=DataWarning):
            fit = model.fit(rows["X"], rows.get("y")).with_columns(**stream.units)
        write = partial(_write_rows, args, fit, rows["X"].index.to_numpy())
        return Analysis(fit, Question(), stream.notes, stream.cautions, write=write)

    return read_columns(args.file, wanted, read_options(args), consume, keep_missing=True)


def _write_rows(args: Namespace, fit: Labeller, rows: Array) -> None:
    from conjugacy.tables.tally import write_labelled

    write_labelled(fit, args.file, read_options(args), rows, args.out)
