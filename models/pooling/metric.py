"""Groups compared with each other, allowing for the population that they share."""

from dataclasses import dataclass

import numpy as np

from conjugacy.core.arrays import Array
from conjugacy.models.metrics.metric import Metric
from conjugacy.models.metrics.pair import Pair
from conjugacy.models.pooling.posterior import RESOLUTION, PooledPosterior


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PooledMetric(Metric):
    """The answers for independent groups, averaged over the posterior of their population."""

    posterior: PooledPosterior

    resolution: float = RESOLUTION

    def rank(self, sign: int) -> tuple[Array, Array]:
        known = self.posterior.rankings
        if sign not in known:
            known[sign] = self._rank(sign)
        p_best, losses = known[sign]
        return p_best.copy(), losses.copy()

    def _rank(self, sign: int) -> tuple[Array, Array]:
        leader = int(np.argmax(sign * self.mean))
        chances, regret = self.posterior.best(sign, leader)
        p_best = np.where(chances > self.resolution, np.minimum(chances, 1), 0)
        return p_best / p_best.sum(), regret + sign * (self.mean[leader] - self.mean)

    def pair(self, first: int, second: int) -> Pair:
        return self.posterior.pair(first, second)
