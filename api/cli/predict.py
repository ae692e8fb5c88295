"""`conjugacy predict`."""

from argparse import Namespace
from typing import TYPE_CHECKING

from conjugacy.cli.files import guard_outputs, load_fit
from conjugacy.cli.fitting import given_options
from conjugacy.cli.options import (
    TABLE,
    Commands,
    add_command,
    add_level,
    add_reading,
    natural,
    read_options,
)
from conjugacy.cli.output import show, show_json
from conjugacy.core.display import Panel
from conjugacy.core.wording import counted, percent, rounded
from conjugacy.models.base import Fitted
from conjugacy.models.classification.classifier import Labeller
from conjugacy.models.linear_regression.closed_form import LinearRegressionFit
from conjugacy.models.linear_regression.findings import amount
from conjugacy.tables.batches import Table, matches
from conjugacy.tables.formats import reading
from conjugacy.tables.loss_file import LOSS_HELP, read_loss_file

if TYPE_CHECKING:
    from conjugacy.tables.regressed import RegressionTally
    from conjugacy.tables.tally import Tally


def add_parser(commands: Commands) -> None:
    """The command and its options."""
    sub = add_command(
        commands,
        "predict",
        _run,
        "classify new rows, or predict a number for them, with a saved fit",
        "fit.json new.csv --out scored.csv",
        "prices.json listings.csv --out priced.csv --level 80%",
    )
    sub.add_argument("fit", metavar="FIT.json", help="saved by classify, cluster or regress")
    sub.add_argument("file", metavar="FILE", help=TABLE)
    sub.add_argument(
        "--out", required=True, metavar="FILE", help="a .csv, .tsv or .parquet file to write"
    )
    sub.add_argument("--loss", metavar="FILE", help=LOSS_HELP)
    sub.add_argument(
        "--label",
        "--target",
        metavar="COL",
        help="the true classes or values to score against (default: as fitted)",
    )
    sub.add_argument(
        "--explain",
        type=natural,
        metavar="ROW",
        help="say why this row got its class; 2 is the first under a header",
    )
    add_level(sub)
    sub.set_defaults(level=None)
    add_reading(sub)


def _run(args: Namespace) -> int:
    guard_outputs(args)
    fit = load_fit(args.fit, "classify", "cluster", "regress")
    is_classifier = isinstance(fit, Labeller)
    if foreign := given_options(args, ["level"] if is_classifier else ["loss", "explain"]):
        kind = "a classifier" if is_classifier else "a regression"
        raise ValueError(f"{args.fit} is {kind}, which takes no {foreign}. Leave that out.")
    (_classify if is_classifier else _regress)(args, fit)
    return 0


def _regress(args: Namespace, fit: LinearRegressionFit) -> None:
    from conjugacy.tables.predictions import write_predictions
    from conjugacy.tables.regressed import ADDED, RegressionTally

    options, names = read_options(args), list(map(str, fit.statistics.layout.columns))
    with reading(args.file, names, options) as (table, batches):
        target = _label_column(args, fit, table)
        tally = RegressionTally(fit, table, options, args.level or 0.95, target)
        write_predictions(table, tally.through(batches), args.out, ADDED)
    if args.json:
        show_json(_regression_facts(tally))
    else:
        show(_regression_panels(tally, args.out))


def _classify(args: Namespace, fit: Labeller) -> None:
    from conjugacy.tables.predictions import write_predictions
    from conjugacy.tables.tally import Tally, added_names, classified

    options = read_options(args)
    loss = None if args.loss is None else read_loss_file(args.loss, fit.classes, args.decimal)
    with reading(args.file, list(map(str, fit.features)), options) as (table, batches):
        tally = Tally(fit, table, options, loss, _label_column(args, fit, table), args.explain)
        parts = tally.through(classified(fit, table, batches, options, loss))
        write_predictions(table, parts, args.out, *added_names(fit, loss))
    if args.json:
        show_json(_facts(tally))
    else:
        show(_panels(tally, args.out))


def _label_column(args: Namespace, fit: Fitted, table: Table) -> int | None:
    if args.label is not None:
        return table.find(args.label)
    found = matches(fit.columns["outcome"], table.names) if "outcome" in fit.columns else []
    return found[0] if len(found) == 1 else None


def _facts(tally: "Tally") -> dict[str, object]:
    facts: dict[str, object] = {
        "rows": int(tally.counts.sum()),
        "rows_with_missing_cells": tally.incomplete,
        "unusual_rows": tally.unusual,
        "features": [str(name) for name in tally.fit.features],
        "counts": {str(label): int(count) for label, count in tally.counts.items()},
    }
    if (score := tally.score) is not None:
        cost = {} if tally.loss is None else {"mean_cost": tally.total_cost / score.rows}
        facts["score"] = {"rows": score.rows, **score.figures(), **cost}
    if (why := tally.explanation) is not None:
        keys = ("chosen", "against", "probability", "baseline")
        facts["explanation"] = {key: getattr(why, key) for key in keys} | {
            "contributions": {str(name): share for name, share in why.contributions.items()}
        }
    return facts


def _panels(tally: "Tally", out: str) -> list[Panel]:
    counts = tally.counts.rename_axis(tally.fit.label_name if tally.loss is None else "action")
    lead = [f"Marked as unusual: {counted(tally.unusual, 'row')}."] if tally.unusual else []
    title = f"Wrote {counted(counts.sum(), 'row')} to {out}."
    panels = [Panel(title, [counts.reset_index(name="rows")], lead=lead)]
    if (score := tally.score) is not None:
        lead = score.in_words()
        if tally.loss is not None:
            lead.append(f"Its actions cost {rounded(tally.total_cost / score.rows)} per row.")
        if score.log_loss >= score.base_log_loss:
            lead.append("Caution: on this file, its probabilities do not beat the base rate.")
        note = "Any rows that it was fitted on flatter these figures."
        panels.append(Panel("Against the file's own labels", lead=lead, notes=[note]))
    return panels + ([] if tally.explanation is None else [tally.explanation.as_panel()])


def _regression_facts(tally: "RegressionTally") -> dict[str, object]:
    facts: dict[str, object] = {
        "rows": tally.rows,
        "rows_with_missing_cells": tally.incomplete.count,
        "rows_with_unseen_levels": tally.unseen.count,
        "unusual_rows": tally.far.count,
        "features": [str(name) for name in tally.fit.statistics.layout.columns],
        "level": tally.prob,
        "cautions": tally.table.cautions,
    }
    if score := tally.score:
        facts["score"] = {"rows": score.rows, "rmse": score.rmse, "coverage": score.coverage}
    return facts


def _regression_panels(tally: "RegressionTally", out: str) -> list[Panel]:
    fit, level = tally.fit, percent(tally.prob, 6)
    outcome, kind = (
        fit.columns.get("outcome", "the outcome"),
        "approximate " * bool(fit.statistics.sandwich),
    )
    lead = [f"Each prediction of {outcome} has its {kind}{level} interval, from lower to upper."]
    if fit.model.log:
        lead.append(
            "A prediction is a median: half of such rows lie above it. Their average is higher, so "
            "a sum of predictions understates a total."
        )
    if tally.blank:
        lead.append(f"Left blank: {counted(tally.blank, 'row')}.")
    panels = [Panel(f"Wrote {counted(tally.rows, 'row')} to {out}.", lead=lead)]
    if score := tally.score:
        lead = [
            f"The intervals hold {percent(score.coverage)} of {counted(score.rows, 'true value')}.",
            f"The root mean square error is {amount(score.rmse, outcome, fit.columns)}.",
        ]
        if score.falls_short_of(tally.prob):
            lead.append(
                f"Caution: the intervals should hold {level}, so they are too narrow for this "
                "file. Fit again on rows like these."
            )
        note = "Any rows that it was fitted on flatter these figures."
        panels.append(Panel("Against the file's own values", lead=lead, notes=[note]))
    return panels
