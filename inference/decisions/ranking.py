"""Which group is best."""

from typing import Literal

import numpy as np

from conjugacy.core.arrays import Array
from conjugacy.core.labels import coordinate
from conjugacy.core.results import Result, result
from conjugacy.core.types import DrawsLike, Names
from conjugacy.core.wording import listed, number, one_of
from conjugacy.inference.decisions.choice import rank_among
from conjugacy.inference.decisions.sampled import sampled_metric
from conjugacy.inference.estimation.sources import Source
from conjugacy.models.base import ExactFit, Fitted, require_fit
from conjugacy.models.metrics.metric import Figures, Metric

MOST_GROUPS = 10_000
_EXACT_DRAWS = 5_000

type Better = Literal["higher", "lower"]
type Groups = ExactFit | Metric | DrawsLike


def sign_of(better: Better) -> int:
    """1 where higher is better, and −1 where lower is."""
    one_of("better", better, ("higher", "lower"))
    return 1 if better == "higher" else -1


def contenders(source: Groups, var_names: Names | None = None) -> Metric:
    """What the groups of a fit, or of draws, are compared by."""
    names = [var_names] if isinstance(var_names, str) else list(var_names or ())
    metric = source if isinstance(source, Metric) else _metric_of(source, names)
    if metric is None or len(metric.labels) < 2:
        raise ValueError(
            getattr(source, "metric_hint", "")
            or "This needs a fit of two or more groups, or shares of two or more categories, as "
            "from BetaBernoulli().fit(successes=[80, 66], trials=[1500, 1000]). To compare the "
            "entries of another variable, name it with var_names."
        )
    return metric


def _metric_of(source: ExactFit | DrawsLike, names: list[str]) -> Metric | None:
    if not isinstance(source, Fitted):
        return sampled_metric(Source(source, None, names), names, None)
    require_fit(source)
    metric = source.metric()
    if names and (metric is None or [metric.variable] != names):
        draws = Source(source.draw(_EXACT_DRAWS), None, names, exact=True)
        return sampled_metric(draws, names, source.prior_description)
    return metric


def rank_groups(
    fit: Groups, better: Better = "higher", *, var_names: Names | None = None
) -> Result:
    """Each group's `p_best`, `expected_loss` and `mean`, exactly. `better` may be "lower".

    p_best_i = ∫ f_i Π_{j≠i} F_j, and expected_loss_i = E[max_j θ_j − θ_i]: what is given up, on
    average, by choosing group i. For shares, p_best is the probability of being the largest.

    `fit` may also be posterior draws of any model, and then each figure has its `_mcse`.
    `var_names` is the variable with a value for each group, or a list of single numbers.

    >>> import conjugacy as cj
    >>> fit = cj.BetaBernoulli(0.5, 0.5).fit(successes=[80, 80, 66], trials=[1500, 1200, 1000])
    >>> cj.rank_groups(fit)["p_best"].values.round(8)
    array([0.02159919, 0.5122739 , 0.46612691])
    >>> cj.rank_groups(fit.draw())["p_best"].values.round(1)
    array([0. , 0.5, 0.5])
    """
    metric = contenders(fit, var_names)
    return ranked(metric, better, np.ones(len(metric.labels), dtype=bool))


def ranked(metric: Metric, better: Better, running: Array) -> Result:
    """As `rank_groups`, among the groups of a mask."""
    sign = sign_of(better)
    if (count := len(metric.labels)) > MOST_GROUPS:
        raise ValueError(f"Ranking takes up to {MOST_GROUPS:,} groups; got {count:,}.")

    def figures(of: Metric) -> Figures:
        p_best, expected_loss = rank_among(of, sign, running)
        return {"p_best": p_best, "expected_loss": expected_loss, "mean": of.mean}

    values, notes = metric.with_errors(figures), list(metric.notes)
    if not np.all(values["p_best"]):
        notes.append(f"A p_best of 0 is too small to resolve: under {number(metric.resolution)}.")
    if not running.all():
        notes.append(f"Set aside, with too few data: {listed(metric.labels[~running])}.")
    if np.isinf(values["expected_loss"]).any():
        notes.append("The tails are too heavy for a finite expected loss. Collect more data.")
    return result(
        {name: (metric.dim, value) for name, value in values.items()},
        f"Chance of being best, where {better} is better",
        metric.prior,
        notes,
        {metric.dim: coordinate(metric.labels)},
    )
