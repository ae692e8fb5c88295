"""Fitted mixtures as clusterings, and the choice among them.

The evidence asks how many Normals describe the density, and a skewed cluster needs several. So
components that overlap are one cluster, and a component must earn a share of the whole gain.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.sparse.csgraph import connected_components

from conjugacy.core.arrays import Array, log_determinant
from conjugacy.models.gaussian_classes.model import Covariance
from conjugacy.models.gaussian_mixture.variational import Approximation

USUAL_COMPONENTS, FEWEST_ROWS, _SMALLEST_SHARE = 9, 5, 1 / 8
# Bhattacharyya distances. Equal Normals that lie z sd apart have z²/8.
_ONE_CLUSTER, _TOUCHING, _WIDE_GAP = (z**2 / 8 for z in (2.6, 3.3, 5.0))
# In log evidence, but for the share.
_TOLL_SHARE, _LEAST_TOLL, _CLEAR_LEAD, _LEAD_OF_ONE = 0.04, 1.0, 10.0, 3.0


def are_strays(counts: Array) -> Array:
    """The components that hold too few rows to be clusters. The largest never does."""
    return np.asarray(counts < min(FEWEST_ROWS, _SMALLEST_SHARE * counts.sum(), counts.max()) - 0.5)


@dataclass(frozen=True, eq=False)
class Candidate:
    """A fitted mixture, which has `converged` unless its steps ran out."""

    covariance: Covariance
    fitted: Approximation
    converged: bool = True

    @property
    def counts(self) -> Array:
        return self.fitted.expected.counts

    @property
    def components(self) -> int:
        return len(self.counts)

    @property
    def score(self) -> float:
        """The bound, to so few digits that models which are the same, as in one column, tie."""
        return round(self.fitted.bound, 4)

    @cached_property
    def _distances(self) -> tuple[Array, Array]:
        """The two terms, each (K, K), of Bhattacharyya's (1943) distance: of means, and shapes."""
        niw, count = self.fitted.posterior, self.components
        matrices = niw.scale / (niw.df - 2)[:, None, None, None]
        volumes = log_determinant(np.linalg.cholesky(matrices)).sum(axis=-1)
        gaps, shapes = np.zeros((2, count, count))
        for k in range(1, count):
            own, others = matrices[k % len(matrices)], matrices[:k]
            between, steps = (own + others) / 2, niw.mean[k] - niw.mean[:k]
            gaps[k, :k] = (steps * np.matvec(np.linalg.inv(between), steps)).sum(axis=(1, 2)) / 8
            mean_volume = (volumes[k % len(matrices)] + volumes[:k]) / 2
            shapes[k, :k] = (np.linalg.slogdet(between)[1].sum(axis=-1) - mean_volume) / 2
        return gaps + gaps.T, shapes + shapes.T

    def _joined(self, distances: Array, near: float) -> Array:
        """Codes (K,) of the chains of near components. A stray joins the nearest other."""
        strays = are_strays(self.counts)
        links = (distances < near) & ~strays & ~strays[:, None]
        links[strays, np.where(strays, np.inf, distances[strays]).argmin(axis=1)] = True
        return np.asarray(connected_components(links, directed=False)[1])

    @cached_property
    def clusters(self) -> Array:
        """The cluster of each component, shape (K,), merged as in Hennig (2010)."""
        return self._joined(np.add(*self._distances), _ONE_CLUSTER)

    @cached_property
    def islands(self) -> Array:
        """Codes (K,) of the groups of components that have wide gaps between them."""
        return self._joined(self._distances[0], _WIDE_GAP)

    def has_overlap(self, clusters: Array) -> bool:
        """Whether two of these clusters are so near that there is hardly a dip between them."""
        kept = ~are_strays(self.counts)
        apart = (clusters != clusters[:, None]) & kept & kept[:, None]
        return bool((np.add(*self._distances)[apart] < _TOUCHING).any())


def highest(candidates: Iterable[Candidate]) -> Candidate:
    """By the bound. Of equals, the first."""
    return max(candidates, key=lambda each: each.score)


def choose(candidates: Sequence[Candidate]) -> Candidate:
    """The best bound, less a toll for each component, that keeps the highest one's wide gaps.

    The toll is a share of all that the components gain over the fewest. Like the slope heuristic of
    Birgé and Massart (2007), it grows with the rows, as the gain from any misfit of shape does.
    """
    best, fewest = highest(candidates), min(each.components for each in candidates)
    gain = best.score - highest(c for c in candidates if c.components == fewest).score
    toll = max(_LEAST_TOLL, _TOLL_SHARE * gain)
    ranked = sorted(candidates, key=lambda each: toll * each.components - each.score)
    gaps = best.islands.max() if gain > _CLEAR_LEAD else 0
    return next(each for each in ranked if each is best or each.clusters.max() >= gaps)


@dataclass(frozen=True)
class Tried:
    components: int
    covariance: Covariance
    clusters: int
    bound: float
    chosen: bool


@dataclass(frozen=True)
class Choice:
    """What was `tried`, the highest bound first, on the columns or on so many principal `axes`."""

    tried: tuple[Tried, ...]
    axes: int = 0

    @classmethod
    def among(cls, found: Sequence[Candidate], best: Candidate, clusters: Array) -> Self:
        """The best ended with these `clusters`. If the size was given, no components are merged."""
        is_given = all(each.components == best.components for each in found)

        def tried(each: Candidate) -> Tried:
            count = int((clusters if each is best or is_given else each.clusters).max() + 1)
            return Tried(each.components, each.covariance, count, each.score, each is best)

        return cls(tuple(map(tried, sorted(found, key=lambda each: -each.score))))

    @property
    def _chosen(self) -> Tried:
        return next(each for each in self.tried if each.chosen)

    @property
    def rivals(self) -> list[int]:
        """The other numbers of clusters that fit nearly as well, or better."""
        # A needless second cluster costs only a little, so one cluster never has a wide lead.
        lead = _CLEAR_LEAD if self._chosen.clusters > 1 else _LEAD_OF_ONE
        near = {c.clusters for c in self.tried if c.bound > self._chosen.bound - lead}
        return sorted(near - {self._chosen.clusters})

    @property
    def is_at_limit(self) -> bool:
        """Whether the search ended at the chosen size, though more components still gained."""
        largest = max(each.components for each in self.tried)
        return self._chosen.components == largest >= USUAL_COMPONENTS

    @property
    def finer(self) -> int | None:
        """The clusters of the highest bound, if they are more, and it has a clear lead."""
        best, chosen = self.tried[0], self._chosen
        leads = best.bound > chosen.bound + _CLEAR_LEAD and best.clusters > chosen.clusters
        return best.clusters if leads else None
