"""The peaks of a density of a few parameters, found from its values alone and at any scale."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from conjugacy.core.arrays import Array
from conjugacy.models.hierarchical.grid import LogDensity

MOST_PEAKS = 6
_MOST_STEPS = 40
_STRIDES = 4.0 ** np.arange(-3, 5)
# Differences are taken over this many conditional sds.
_NUDGE = 0.1


@dataclass(frozen=True)
class Peak:
    """A local maximum, with the covariance (d, d) of Laplace's approximation there."""

    point: Array
    height: float
    covariance: Array

    @property
    def log_mass(self) -> float:
        return self.height + float(np.linalg.slogdet(self.covariance)[1]) / 2

    @property
    def sds(self) -> Array:
        return np.asarray(np.sqrt(np.diagonal(self.covariance)))

    def holds(self, points: Array, heights: Array) -> Array:
        """Which points (n, d) are on its upper slopes, where it is as high as a normal would be."""
        offsets = (points - self.point) / self.sds
        correlation = self.covariance / np.outer(self.sds, self.sds)
        squares = np.vecdot(offsets, np.linalg.solve(correlation, offsets.T).T)
        return np.asarray(
            (squares < 4) & (heights < self.height + 0.01) & (heights > self.height - 4)
        )


class PeakSearch:
    """`limits` (d,) bound the coordinates. `widest` (d,) bound the sd that a flat peak is given."""

    def __init__(self, log_density: LogDensity, limits: Array, widest: Array) -> None:
        self._log_density, self._limits, self._widest = log_density, limits, widest
        self.peaks: list[Peak] = []

    def heights(self, points: Array) -> Array:
        """Of points with the coordinates last."""
        heights = self._log_density(np.moveaxis(points, -1, 0))
        return np.where(np.isfinite(heights), heights, -np.inf)

    def explore(self, units: Array, scanned: int, landmarks: list[Array]) -> list[Peak]:
        """The highest point, then any other peaks. `units` (d,) are the scales at which to start.

        The first is sought from points at many scales about 0. Others are sought from points at
        many scales about that one, and from many more while new ones turn up. The search is given
        up once there are over `MOST_PEAKS`. Narrow ones are sought at `scanned` points along
        each axis, and at that axis' `landmarks`.
        """
        d = len(units)
        scattered = np.vstack([np.zeros(d), units * np.sinh(3.5 * _scatter(32 * d, d, 0))])
        self.climb(scattered[np.argsort(-self.heights(scattered))[:2]])
        known = 1
        for seed, count in enumerate((4 * d, 20 * d, 20 * d) if self.peaks else (), 1):
            best = self.peaks[0]
            offsets = best.sds * np.sinh(6 * _scatter(count, d, seed))
            around = best.point + np.clip(offsets, -5 * self._widest, 5 * self._widest)
            starts = [
                around,
                self._along_axes(best, scanned, landmarks),
                -best.point[None],
                scattered[: count // 2],
            ]
            self.climb(np.clip(np.vstack(starts), -self._limits, self._limits))
            is_same = best.holds(self.peaks[0].point[None], np.array([self.peaks[0].height]))
            if (len(self.peaks) == known and is_same) or len(self.peaks) > MOST_PEAKS:
                break
            known = len(self.peaks)
        return self.peaks

    def _add(self, found: Peak) -> None:
        """A climb can also stall, on a ridge, a plateau or noise. Only the highest such is kept."""
        if any(peak.holds(found.point[None], np.array([found.height])) for peak in self.peaks):
            return
        best, *others = sorted([*self.peaks, found], key=lambda peak: -peak.height)
        self.peaks = [best, *(peak for peak in others if self._stands_alone(peak))]

    def _stands_alone(self, peak: Peak) -> bool:
        """Whether the density falls away on every side, about as its curvature says."""
        correlation = peak.covariance / np.outer(peak.sds, peak.sds)
        values, vectors = np.linalg.eigh(correlation)
        ways = peak.sds * (vectors * np.sqrt(np.abs(values))).T
        sds = np.array([-1, -0.3, 0.3, 1])[:, None]
        falls = (peak.height - self.heights(peak.point + sds[..., None] * ways)) / (sds**2 / 2)
        return bool((falls > 0.2).all() and (falls[1:3] < 5).all())

    def _along_axes(self, peak: Peak, count: int, landmarks: list[Array]) -> Array:
        """On the line through a peak along each axis: the highest tops, and the landmarks."""
        sds = np.union1d(np.sinh(np.linspace(-9, 9, 61)), np.linspace(-6, 6, count))
        sds = sds[np.append(True, np.diff(sds) > 1e-6)]
        points = peak.point + sds[:, None, None] * np.diag(peak.sds)
        heights = self.heights(points := np.clip(points, -self._limits, self._limits))
        tops = (heights[1:-1] > heights[:-2] + 1e-3) & (heights[1:-1] > heights[2:] + 1e-3)
        highest = points[1:-1][tops][np.argsort(-heights[1:-1][tops])[: 3 * MOST_PEAKS]]
        axes = np.eye(len(landmarks), dtype=bool)
        marked = (
            np.where(axis, each[:, None], peak.point)
            for axis, each in zip(axes, landmarks, strict=True)
        )
        return np.vstack([highest, *marked])

    def climb(self, starts: Array) -> None:
        """Newton's method from each start at once, with a choice of strides along each step."""
        heights = self.heights(starts)
        points, heights = starts[heights > -np.inf], heights[heights > -np.inf]
        nudges = np.full(points.shape, 0.01)
        for step in range(_MOST_STEPS):
            new = np.ones(len(points), bool)
            for peak in self.peaks:
                new &= ~peak.holds(points, heights)
            points, heights, nudges = points[new], heights[new], nudges[new]
            if not len(points):
                return
            moved, risen, rescaled, covariances = self._step(points, heights, nudges)
            done = (risen - heights < 1e-3) & (np.abs(np.log(rescaled / nudges)) < 0.7).all(axis=1)
            for i in np.flatnonzero(done | (step == _MOST_STEPS - 1)):
                self._add(Peak(moved[i], float(risen[i]), covariances[i]))
            points, heights, nudges = moved[~done], risen[~done], rescaled[~done]

    def _step(self, points: Array, heights: Array, nudges: Array) -> tuple[Array, ...]:
        """New points, heights and nudges, and the covariances at the old ones."""
        gradients, curvatures = self._differences(points, heights, nudges)
        is_sound = np.isfinite(curvatures).all(axis=(1, 2))
        gradients, curvatures = (
            np.nan_to_num(x, posinf=0, neginf=0) for x in (gradients, curvatures)
        )
        bends = np.abs(np.diagonal(curvatures, axis1=1, axis2=2))
        # A curvature of either sign says how far to step, and a plateau gets the widest allowed.
        values, vectors = np.linalg.eigh(curvatures)
        values = np.maximum(np.abs(values), 1e-12 * np.abs(values).max(axis=1, keepdims=True))
        floors = np.vecmat((nudges / self._widest) ** 2, vectors**2)
        inverses = vectors / np.maximum(values, floors)[:, None] @ vectors.mT
        steps = np.matvec(inverses, gradients) * nudges
        tried = np.clip(points + _STRIDES[:, None, None] * steps, -self._limits, self._limits)
        tried, found = np.vstack([points[None], tried]), np.vstack([heights, self.heights(tried)])
        best, each = found.argmax(axis=0), np.arange(len(points))
        # Far down a slope, the differences must stand out from the rounding of the height.
        wanted = np.maximum(_NUDGE**2, 1e-7 * np.abs(heights))[:, None]
        factors = np.where(is_sound[:, None], np.sqrt(wanted / (bends + 1e-300)), 0.1)
        rescaled = np.minimum(nudges * np.clip(factors, 0.01, 30), _NUDGE * self._widest)
        rescaled = np.maximum(rescaled, 1e-14 * np.abs(points) + 1e-100)
        covariances = inverses * nudges[:, None] * nudges[..., None]
        return tried[best, each], found[best, each], rescaled, covariances

    def _differences(self, points: Array, heights: Array, nudges: Array) -> tuple[Array, Array]:
        """The gradient (n, d) and minus the Hessian (n, d, d), in units of the nudges."""
        d = points.shape[1]
        units, pairs = np.eye(d), list(combinations(range(d), 2))
        moves = np.array([*units, *(units[i] + units[j] for i, j in pairs)])
        ahead, behind = self.heights(points + np.array([moves, -moves])[:, :, None] * nudges)
        bends = 2 * heights - ahead - behind
        curvatures = bends[:d].T[:, None] * units
        for (i, j), both in zip(pairs, bends[d:], strict=True):
            curvatures[:, i, j] = curvatures[:, j, i] = (both - bends[i] - bends[j]) / 2
        return (ahead - behind)[:d].T / 2, curvatures


def _scatter(count: int, dimensions: int, seed: int) -> Array:
    """A Latin hypercube on (−1, 1)."""
    rng = np.random.default_rng(seed)
    cells = rng.permuted(np.tile(np.arange(count), (dimensions, 1)), axis=1).T
    return np.asarray(2 * (cells + rng.random(cells.shape)) / count - 1)
