"""From a pattern of rejections, back to the one parameter whose error explains it.

An error in one parameter upsets the score of every other that is scored given it. So each suspect
is mended in turn, by the shift and the stretch T that raise E log p(T θ) + log |T′| most. That gain
is the fall in the Kullback–Leibler divergence from the draws to the posterior. It is greatest for
the parameter at fault, whose repair alone takes the divergence to 0.
"""

from dataclasses import dataclass

import numpy as np

from conjugacy.core.arrays import Array, sd
from conjugacy.inference.graphs.model_density import ModelDensity
from conjugacy.models.hierarchical.peaks import PeakSearch

MOST_SUSPECTS = 6
# In the rough nanoseconds of `ModelDensity.cost`, for each evaluation at all the draws used.
_BUDGET, _LEAST_DRAWS = 4e6, 400
_WORST_LOSS = 1e3
# Twice the gain, times the effective draws, is about χ²(2) where nothing is wrong.
_BEYOND_CHANCE = 20.0
# A difference of this share of a gain, or of 1 if that is less, is not worth telling.
_SLACK = 0.1
# Of a shift in the draws' sds, and of the logarithm of a stretch.
_LIMITS, _WIDEST = np.array([1e12, 12]), np.array([1e6, 1])


@dataclass(frozen=True)
class Repair:
    """A coordinate's draws are off by `shift` sds, with `ratio` times the spread that they need."""

    coordinate: int
    shift: float
    ratio: float
    gain: float
    median: float
    """Of the coordinate, once it is mended."""


@dataclass(frozen=True)
class Blame:
    """The best repair and any that do about as well. If `complete`, it leaves little to mend."""

    best: Repair
    rivals: list[Repair]
    complete: bool


def blame(density: ModelDensity, positions: Array, suspects: list[int], ess: float) -> Blame | None:
    """Of positions (n, size), worth `ess` independent ones. None if no single repair helps."""
    count = int(np.clip(_BUDGET / density.cost, _LEAST_DRAWS, 4000))
    some = positions[:: max(len(positions) // count, 1)]
    ess = min(ess, len(some))
    tried = [_repaired(density, some, coordinate, ess) for coordinate in suspects]
    (best, mended), *others = sorted(tried, key=lambda pair: -pair[0].gain)
    if not best.gain > (chance := _BEYOND_CHANCE / (2 * ess)):
        return None
    left = [_repaired(density, mended, each.coordinate, ess)[0].gain for each, _ in others[:2]]
    slack = _SLACK * min(best.gain, 1)
    rivals = [repair for repair, _ in others if repair.gain > best.gain - slack]
    return Blame(best, rivals, max(left, default=0) < max(chance, slack))


def _repaired(
    density: ModelDensity, positions: Array, coordinate: int, ess: float
) -> tuple[Repair, Array]:
    own, before = positions[:, coordinate], density.log_density(positions)
    centre, spread = own.mean(), float(sd(own)) or 1.0

    def moved(shift: float, log_stretch: float = 0.0) -> Array:
        found = positions.copy()
        found[:, coordinate] = centre + spread * shift + np.exp(log_stretch) * (own - centre)
        return found

    def evidence(changes: Array) -> Array:
        """The gain of each change, on the scale of a log-likelihood."""
        flat = changes.reshape(len(changes), -1).T
        rises = (
            np.maximum(density.log_density(moved(*each)) - before, -_WORST_LOSS) for each in flat
        )
        gains = [rise.mean() + each[1:].sum() for rise, each in zip(rises, flat, strict=True)]
        return np.asarray(ess * np.reshape(gains, changes.shape[1:]))

    # The shift comes first. From far out in a heavy tail, a stretch would also reach the mass.
    best, gain = np.zeros(0), 0.0
    for count in (1, 2):
        search = PeakSearch(evidence, _LIMITS[:count], _WIDEST[:count])
        search.climb(np.append(best, 0)[None])
        best, gain = search.peaks[0].point, search.peaks[0].height / ess
    mended, ratio = moved(*best), float(np.exp(-best[1]))
    median = float(np.median(mended[:, coordinate]))
    return Repair(coordinate, -float(best[0]) * ratio, ratio, gain, median), mended


def spreads_over_the_models(density: ModelDensity, positions: Array) -> Array:
    """Each coordinate's sd over the one that the model's curvature implies, or else NaN.

    The gradient is regressed on the draws. By Stein's identity that gives their own precision if
    they are right, and about the posterior's if they are not.
    """
    unknown = np.full(density.size, np.nan)
    if len(positions) < 8 * density.size:
        return unknown
    standard = (positions - positions.mean(axis=0)) / sd(positions)
    gradients = density.gradient(positions) * sd(positions)
    if not (np.isfinite(standard).all() and np.isfinite(gradients).all()):
        return unknown
    slopes = np.linalg.lstsq(standard, gradients.mean(axis=0) - gradients)[0]
    values, vectors = np.linalg.eigh((slopes + slopes.T) / 2)
    return np.asarray((vectors**2 @ (1 / values)) ** -0.5) if values[0] > 0 else unknown
