"""The one rule by which groups are chosen. docs/decisions.md states it.

A group will do if choosing it gives up little on average: the expected opportunity loss of Raiffa
and Schlaifer (1961), held within a tolerance.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from conjugacy.core.arrays import Array, Floats
from conjugacy.models.metrics.independent import IndependentMetric
from conjugacy.models.metrics.metric import Metric

type Decision = Literal["choose", "either", "keep collecting"]

CLEARLY_BEST = 0.95
"""A leader this likely to be best is named alone, even where the others would cost little."""
CLEARED, FAILED = 0.9, 0.05
"""By its safety, the chance of doing no harm, a group has cleared its guards or has failed one."""
# A prior that moves a group by fewer posterior sds than this does not decide its place.
_MATERIAL_SHIFT = 0.25
_MOST_STRAY_ROWS, _STRAY_SHARE, _ALL_STRAYS_SHARE = 2, 0.02, 0.1


@dataclass(frozen=True, eq=False)
class Ranking:
    """Arrays of shape (G,). A group that is out of the running has a loss of NaN."""

    p_best: Array
    expected_loss: Array
    lacking: Array

    @property
    def is_out(self) -> Array:
        return np.asarray(np.isnan(self.expected_loss))

    @property
    def order(self) -> Array:
        """By least loss; then those that lack data, and last those that are out."""
        return np.lexsort((-self.p_best, self.expected_loss, self.lacking, self.is_out))


@dataclass(frozen=True, eq=False)
class Choice:
    """`acceptable` lists the indices of the groups that will do, best first."""

    ranking: Ranking
    tolerance: float
    safety: Array
    acceptable: list[int]

    @property
    def decision(self) -> Decision:
        if len(self.acceptable) > 1:
            return "either"
        return "choose" if self.acceptable else "keep collecting"

    @property
    def leader(self) -> int:
        """The best so far, which may not have cleared its guards."""
        return int(self.ranking.order[0])

    @property
    def first(self) -> int:
        """The group to choose or, if none will do, the leader."""
        return self.acceptable[0] if self.acceptable else self.leader

    @property
    def cleared(self) -> Array:
        return np.asarray(self.safety >= CLEARED)

    @property
    def failed(self) -> Array:
        return np.asarray(self.safety < FAILED)


def will_do(expected_loss: Array, tolerance: float, safety: Floats) -> Array:
    """For arrays of any shape, so that plans can run the rule on many futures."""
    return np.asarray((expected_loss <= tolerance) & (safety >= CLEARED))


def choose(ranking: Ranking, tolerance: float, safety: Floats = 1.0) -> Choice:
    """`safety` is each group's least chance, over any guards, of doing no harm."""
    order = ranking.order
    enough = will_do(ranking.expected_loss, tolerance, safety) & ~ranking.lacking
    acceptable = order[enough[order]].tolist()
    if acceptable and ranking.p_best[acceptable[0]] >= CLEARLY_BEST:
        acceptable = acceptable[:1]
    return Choice(ranking, float(tolerance), np.broadcast_to(safety, order.shape), acceptable)


def strays(sizes: Array) -> Array:
    """A mask of a few groups so small beside two others that their labels may be mistyped."""
    usual = np.sort(sizes)[-2:][0]
    small = (sizes > 0) & (sizes <= np.clip(_STRAY_SHARE * usual, 1, _MOST_STRAY_ROWS))
    return np.asarray(small & (sizes[small].sum() <= _ALL_STRAYS_SHARE * usual))


def set_aside(metric: Metric) -> Array:
    """A mask of the groups that would keep all others from a decision, if two others are left.

    They are strays, or have too few rows for a mean, which makes every expected loss infinite.
    """
    none = np.zeros(len(metric.labels), dtype=bool)
    is_separable = isinstance(metric, IndependentMetric) and hasattr(metric.marginal, "entry")
    if metric.sizes is None or not is_separable:
        return none
    aside = np.isnan(metric.mean if metric.mean_log is None else metric.mean_log)
    aside |= strays(metric.sizes) & metric.count_units
    if metric.rows is not None:
        is_slight = metric.sizes <= _ALL_STRAYS_SHARE * np.sort(metric.sizes)[-2:][0]
        aside |= strays(metric.rows) & is_slight
    return aside if (~aside).sum() > 1 else none


def rank_among(metric: Metric, sign: int, running: Array) -> tuple[Array, Array]:
    """As `metric.rank`, among the groups of a mask. The others have NaN."""
    if running.all():
        return metric.rank(sign)
    assert isinstance(metric, IndependentMetric)
    p_best, losses = np.full((2, len(running)), np.nan)
    ranked = metric.take(np.flatnonzero(running)).rank(sign) if running.sum() > 1 else (1.0, 0.0)
    p_best[running], losses[running] = ranked
    return p_best, losses


def lacking_data(metric: Metric, sign: int) -> Array:
    """A mask of the groups that are set aside, have no data, or lead only through the prior.

    The last kind's own figure is behind both the figure and the estimate of a group that it leads.
    """
    lacking = np.zeros(len(metric.labels), dtype=bool)
    if metric.observed is None or metric.sizes is None or not metric.is_choice:
        return lacking
    lacking |= (metric.sizes == 0) | set_aside(metric)
    centre, observed = sign * metric.centres, sign * metric.observed
    low, high = metric.marginal.ppf(np.array([[0.16], [0.84]]))
    lifted = centre - observed > _MATERIAL_SHIFT * (high - low) / 2
    for i in np.argsort(-centre, kind="stable"):
        if lacking[i]:
            continue
        overtaken = (centre < centre[i]) & (np.minimum(centre, observed) >= observed[i]) & ~lacking
        if not (lifted[i] and overtaken.any()):
            break
        lacking[i] = True
    return lacking
