"""The answer about one number: a single rate, mean or amount."""

import numpy as np

from conjugacy.core.wording import chance, plain
from conjugacy.inference.decisions.sensitivity import prior_sensitivity
from conjugacy.models.base import ExactFit
from conjugacy.models.distributions.marginals import marginal_entry
from conjugacy.models.metrics.metric import Metric
from conjugacy.reports import wording
from conjugacy.reports.answer import Answer, Plot, Question
from conjugacy.reports.sensitivity import add_sensitivity
from conjugacy.reports.standings import Standings


def single_value(fit: ExactFit, metric: Metric, question: Question) -> Answer:
    """Its likely value and, given a threshold, the side of it that the value lies on."""
    quantity, threshold, tail = metric.quantity, question.threshold, (1 - question.prob) / 2
    marginal = marginal_entry(metric.marginal, (1,), 0)
    what = quantity.of(fit.columns.get("outcome"))
    low, middle, high = metric.quantiles(question.prob)[:, 0].tolist()
    value = wording.estimate(quantity, low, middle, high, unit=True)
    bounds = quantity.with_unit(wording.span(quantity, low, high).replace(" to ", " and "))
    answer = Answer(
        f"What is the {what}?",
        [
            f"The {what} is about {value}{_evidence(metric)}.",
            f"With {wording.level(question.prob)} probability it lies between {bounds}.",
        ],
    )
    answer.table = Standings(metric, fit.columns, question).whole_table
    if metric.sizes is not None and not metric.sizes.any():
        answer.cautions.append("There are no data, so this answer is the prior alone. Add rows.")
    if threshold is not None:
        _require_threshold(threshold, metric)
        sides = {"above": float(marginal.sf(threshold)), "below": float(marginal.cdf(threshold))}
        side, limit = max(sides, key=sides.__getitem__), wording.typed(quantity, threshold)
        answer.question = f"Is the {what} above or below {limit}?"
        lead = "It is" if sides[side] > 1 - tail else "The data do not settle it. It is"
        odds = chance(sides[side], metric.resolution)
        answer.answer = [f"{lead} {side} {limit} with probability {odds}.", " ".join(answer.answer)]
        answer.results["probability"] = sides
    caption = "The higher the curve, the likelier the value."
    shown = (marginal, quantity, what, question.prob, threshold)
    answer.plots.append(Plot.of(caption, "densities.likely_values", *shown))
    if fit.reference_fits():
        add_sensitivity(answer, prior_sensitivity(fit, threshold=threshold), ["mean", "interval"])
    return answer


def _evidence(metric: Metric) -> str:
    if metric.sizes is None:
        return ""
    size = wording.size_of(metric, 0)
    is_count = metric.quantity.is_fraction and metric.size_noun != "unit"
    if is_count and metric.observed is not None and metric.sizes[0]:
        count = metric.observed[0] * metric.sizes[0]
        if np.isclose(count, np.round(count), rtol=1e-13, atol=1e-9):
            return f", from {plain(np.round(count))} of {size}"
    return f", from {size}"


def _require_threshold(threshold: float, metric: Metric) -> None:
    if metric.quantity.is_fraction and not 0 < threshold < 1:
        raise ValueError(f"threshold must lie between 0 and 1: for 5%, give 0.05. Got {threshold}.")
    if not np.isfinite(threshold):
        raise ValueError(f"threshold must be a finite number. Got {threshold}.")
