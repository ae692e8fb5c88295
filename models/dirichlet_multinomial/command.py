"""`conjugacy shares`."""

from dataclasses import replace
from functools import partial

from conjugacy.core.labels import as_labels
from conjugacy.core.wording import listed, quoted
from conjugacy.models.command import (
    BY,
    Column,
    Command,
    Rows,
    Setting,
    Settings,
    given_together,
    option,
    refuse_rows,
)
from conjugacy.models.dirichlet_multinomial.closed_form import (
    DirichletMultinomial,
    DirichletMultinomialFit,
)
from conjugacy.models.dirichlet_multinomial.counting import count_rows
from conjugacy.models.dirichlet_multinomial.statistics import Answers
from conjugacy.models.metrics.metric import Metric

_PRIOR = "prior (default: uniform)"
_METRIC = "one number to compare the groups by"


def _model(settings: Settings) -> DirichletMultinomial:
    if given_together(settings, "prior_mean", "prior_strength", without=("alpha",)):
        return DirichletMultinomial.from_mean(settings["prior_mean"], settings["prior_strength"])
    return DirichletMultinomial(settings.get("alpha", 1))


def _statistics(model: DirichletMultinomial, rows: Rows, settings: Settings) -> Answers:
    labels, others = rows["category"], (rows.get(name) for name in ("by", "count", "weight"))
    if "order" not in settings:
        return count_rows(labels, *others)
    order = as_labels(settings["order"], "categories of --order")
    known = list(dict.fromkeys([*order, *settings.get("leave_out", [])]))
    refuse_rows(
        ~labels.isin(known),
        labels,
        lambda i: (
            f"{quoted(labels.iloc[i])} is not in --order ({listed(order)}). "
            "Add it there, or to --leave-out."
        ),
    )
    statistics = count_rows(labels.cat.set_categories(known), *others)
    return replace(statistics, categories=replace(statistics.categories, order=order))


def _finish(fit: DirichletMultinomialFit, settings: Settings) -> DirichletMultinomialFit:
    chosen = [
        name for name in ("share", "top", "mean", "scores", "each_choice") if name in settings
    ]
    if len(chosen) > 1:
        raise ValueError(f"Give only one of {' and '.join(map(option, chosen))}.")
    if "leave_out" in settings and not {"order", "top", "mean", "scores"} & set(settings):
        raise ValueError("--leave-out goes with --order, --top, --mean or --scores.")
    if "each_choice" in settings:
        return fit.each_choice()
    return fit.judged_by(partial(_metric, settings)) if chosen else fit


def _metric(settings: Settings, fit: DirichletMultinomialFit) -> Metric:
    left_out = settings.get("leave_out", [])
    if "share" in settings:
        return fit.share(*settings["share"])
    if "top" not in settings:
        return fit.mean_score(settings.get("scores"), without=left_out)
    if not float(settings["top"]).is_integer() or settings["top"] < 1:
        raise ValueError("--top is how many categories to add up, such as 2.")
    return fit.top_share(int(settings["top"]), without=left_out)


_of_metric = partial(Setting, of_model=False, group=_METRIC)
_of_categories = partial(_of_metric, takes="labels", metavar="NAME", labels_of="category")
_CATEGORY = Column("category", "label", "the column of categories", "outcome", required=True)


COMMAND = Command(
    name="shares",
    purpose="estimate the shares of categories, overall or by group",
    examples=(
        "survey.csv --category answer",
        "poll.csv --category candidate --count votes --verify",
        "survey.csv --category stars --by region --weight wt --top 2",
    ),
    columns=(
        replace(_CATEGORY, plural="categories"),
        Column("count", "count", "how many each row stands for (default: 1)"),
        BY,
        Column("weight", "non-negative", "survey weights, taken at their effective sample size"),
    ),
    settings=(
        _of_categories("order", "every category, from lowest to highest", group="categories"),
        _of_metric(
            "each_choice",
            "each choice's share, where a cell holds several, as 'Email, Phone'",
            "flag",
            group="categories",
        ),
        _of_categories("share", "the share of these categories together"),
        _of_metric("top", "the share of the N highest", metavar="N"),
        _of_metric("mean", "the mean of the numbers, or of 1, 2, 3... in order", "flag"),
        _of_categories(
            "scores", "the mean of these scores", takes="numbers by label", metavar="NAME=SCORE"
        ),
        _of_categories("leave_out", "categories with no place in the top or the mean, as 'unsure'"),
        Setting("alpha", "the prior count of every category", group=_PRIOR),
        Setting(
            "prior_mean",
            "with --prior-strength",
            "numbers by label",
            metavar="NAME=SHARE",
            labels_of="category",
            group=_PRIOR,
        ),
        Setting("prior_strength", "how many rows the prior is worth", metavar="N", group=_PRIOR),
    ),
    model=_model,
    statistics=_statistics,
    finish=_finish,
    known=lambda fit: {"category": fit.categories, "by": fit.groups},
)
