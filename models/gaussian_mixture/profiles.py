"""What sets each cluster apart, as numbers."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from conjugacy.core.arrays import Array, diagonal
from conjugacy.models.gaussian_classes.statistics import GaussianStatistics

_MOST_COLUMNS, _LEAST_GAP, _LEAST_RATIO = 3, 0.5, 1.5


@dataclass(frozen=True, eq=False)
class Profiles:
    """Each cluster's expected `rows` (C,), and the `means` and `sds` (C, d) of its columns.

    `overall_sds` (d,) are those of all clusters together.
    """

    rows: Array
    means: Array
    sds: Array
    overall_sds: Array

    @classmethod
    def of(cls, components: GaussianStatistics, clusters: Array) -> Self:
        counts, count = components.counts, len(components.counts)
        weights = np.eye(clusters.max() + 1)[:, clusters]
        rows, means = weights @ counts, components.means.reshape(count, -1)
        # A component that holds no rows has no mean.
        divisor = np.where(rows > 0.5, rows, np.nan)[:, None]
        centres = (weights * counts) @ means / divisor
        between = counts[:, None] * np.nan_to_num(means - centres[clusters]) ** 2
        squares = diagonal(components.scatter).reshape(count, -1) + between
        overall = np.array([sd for _, sd in components.moments.values()])
        return cls(rows, centres, np.sqrt(weights @ squares / divisor), overall)

    @property
    def held(self) -> Array:
        """The positions of the clusters that hold rows."""
        return np.flatnonzero(self.rows > 0.5)

    def others(self, cluster: int) -> Array:
        return np.asarray(self.held[self.held != cluster])

    def telling_columns(self, cluster: int) -> list[int]:
        """The few whose means best part a cluster from each of the others, the best first."""
        others = self.others(cluster)
        steps = self.means[others] - self.means[cluster]
        spreads = np.hypot(self.sds[others], self.sds[cluster]) / np.sqrt(2)
        gaps = (steps / np.maximum(spreads, np.maximum(1e-3 * np.abs(steps), 1e-300))) ** 2
        free, parted = (gaps > _LEAST_GAP**2).any(axis=0), np.ones((len(others), 1))
        chosen: list[int] = []
        while free.any() and len(chosen) < _MOST_COLUMNS:
            # What counts is the nearness that remains, so a near cluster outweighs the far ones.
            nearness = np.where(free, (1 / (parted + gaps)).sum(axis=0), np.inf)
            chosen.append(int(nearness.argmin()))
            free[chosen[-1]], parted = False, parted + gaps[:, chosen[-1:]]
        return chosen

    def column_of_other_spread(self, cluster: int) -> int | None:
        """That in which its sd differs most from every other cluster's, if by enough."""
        logs = np.log(np.maximum(self.sds, 1e-300))
        least = np.abs(logs[self.others(cluster)] - logs[cluster]).min(axis=0)
        return int(least.argmax()) if least.max() > np.log(_LEAST_RATIO) else None
