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

MOST_SUSPECTS = 6
# In the rough nanoseconds of `ModelDensity.cost`, for each evaluation at all the draws used.
_BUDGET, _LEAST_DRAWS = 8e6, 400
_WORST_LOSS = 1e3
# Twice the gain, times the effective draws, is about χ²(2) where nothing is wrong.
_BEYOND_CHANCE = 20.0
_AS_GOOD = 0.9
_SEARCH = {"eps": 1e-6, "maxfun": 80, "gtol": 1e-3, "ftol": 1e-6}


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
    chance = _BEYOND_CHANCE / (2 * min(ess, len(some)))
    tried = [_repaired(density, some, coordinate) for coordinate in suspects]
    (best, mended), *others = sorted(tried, key=lambda pair: -pair[0].gain)
    if not best.gain > chance:
        return None
    left = [_repaired(density, mended, repair.coordinate)[0].gain for repair, _ in others[:3]]
    rivals = [repair for repair, _ in others if repair.gain > _AS_GOOD * best.gain]
    return Blame(best, rivals, max(left, default=0) < max(chance, 0.1 * best.gain))


def _repaired(density: ModelDensity, positions: Array, coordinate: int) -> tuple[Repair, Array]:
    from scipy.optimize import minimize

    own, before = positions[:, coordinate], density.log_density(positions)
    centre, spread, moved = own.mean(), float(sd(own)) or 1.0, positions.copy()

    def loss(change: Array) -> float:
        """Of a shift, on a scale that reaches far, and the logarithm of a stretch."""
        moved[:, coordinate] = (
            centre + spread * np.sinh(change[0]) + np.exp(change[1]) * (own - centre)
        )
        rises = np.maximum(density.log_density(moved) - before, -_WORST_LOSS)
        return -float(np.arcsinh(rises.mean() + change[1]))

    found = np.zeros(2)
    # The shift comes first. From far out in a heavy tail, a stretch would also reach the mass.
    for most in (0, 9):
        bounds = [(-20, 20), (-most, most)]
        found = minimize(loss, found, method="L-BFGS-B", bounds=bounds, options=_SEARCH).x
    gain, ratio = float(np.sinh(-loss(found))), float(np.exp(-found[1]))
    shift, median = -float(np.sinh(found[0])) * ratio, float(np.median(moved[:, coordinate]))
    return Repair(coordinate, shift, ratio, gain, median), moved


def spreads_over_the_models(density: ModelDensity, positions: Array) -> Array | None:
    """Each coordinate's sd over the one that the model's curvature implies, if it implies any.

    The gradient is regressed on the draws. By Stein's identity that gives their own precision if
    they are right, and about the posterior's if they are not.
    """
    if len(positions) < 8 * density.size:
        return None
    standard = (positions - positions.mean(axis=0)) / sd(positions)
    gradients = density.gradient(positions) * sd(positions)
    if not (np.isfinite(standard).all() and np.isfinite(gradients).all()):
        return None
    slopes = np.linalg.lstsq(standard, gradients.mean(axis=0) - gradients)[0]
    values, vectors = np.linalg.eigh((slopes + slopes.T) / 2)
    return np.asarray((vectors**2 @ (1 / values)) ** -0.5) if values[0] > 0 else None
