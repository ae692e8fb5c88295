"""The kinds of metric that an experiment takes. Nothing else asks which kind a metric is."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from conjugacy.core.arrays import Array
from conjugacy.models import BetaBernoulli, NormalMeans, RatioOfSums
from conjugacy.models.grouped import GroupedModel
from conjugacy.models.normal_means.closed_form import reference_priors
from conjugacy.models.normal_means.statistics import Moments

type KindName = Literal["rate", "mean", "ratio"]


@dataclass(frozen=True)
class Kind:
    """A column can be of this kind unless it has `misfits`, and is then fitted by `model`.

    `variance(value, rows)` is that of one unit, up to a constant, in an arm with that value.
    `stand_in` gives a model for statistics that leave `model` improper, or None if none can help.
    `prefix` stands before the column's name in a sentence, and `measure` tells a ratio of sums
    what it is called.
    """

    model: GroupedModel[Any]
    misfits: Callable[[Array], Array]
    variance: Callable[[Array, Array | float], Array]
    prefix: str = ""
    refusal: str = ""
    measure: str | None = None
    stand_in: Callable[[Any], GroupedModel[Any] | None] = lambda statistics: None


def _bernoulli_variance(rate: Array, rows: Array | float) -> Array:
    # A posterior mean stays this far from either end.
    rate = np.clip(rate, 1 / (rows + 2), 1 - 1 / (rows + 2))
    return np.asarray(rate * (1 - rate))


def _with_a_typical_row(seen: Moments) -> NormalMeans | None:
    """An arm whose rows are all alike borrows its spread from the others, if they have any."""
    prior = reference_priors(seen).get("one typical row")
    return None if prior is None else NormalMeans(prior)


KINDS: Mapping[KindName, Kind] = {
    "rate": Kind(
        BetaBernoulli(),
        lambda values: (values != 0) & (values != 1) & ~np.isnan(values),
        _bernoulli_variance,
        refusal="holds values other than 0 and 1, so it is no rate. Take its mean, or add a column "
        "that says yes or no.",
        measure="rates",
    ),
    "mean": Kind(
        NormalMeans(),
        lambda values: np.zeros(0),
        lambda mean, rows: np.ones(mean.shape),
        "mean ",
        measure="means",
        stand_in=_with_a_typical_row,
    ),
    "ratio": Kind(
        RatioOfSums(),
        lambda values: np.ones(1),
        lambda mean, rows: np.ones(mean.shape),
        refusal="has no denominator, so it is no ratio. Name its denominator.",
    ),
}
"""Unless the user says otherwise, a column is a ratio if it has a denominator, and else of the
first kind that it fits."""
