"""The highest point of a density, with the inner variables at their mode given the outer ones."""

import numpy as np

from conjugacy.core.arrays import Array, Point
from conjugacy.inference.estimation.optimum import polish
from conjugacy.inference.solve.integration.conditional import Batch, ConditionalModel


def highest_point(model: ConditionalModel, starts: Array) -> dict[str, Array] | None:
    """From coordinates (d, n) spread over the mass. None if the density has a pole or a ridge."""
    space = model.outer

    def of_batch(batch: Batch) -> Array:
        own = batch.log_density - space.log_jacobian(batch.outer)
        return sum((given.log_density(given.mode()) for given in batch.given.values()), own)

    def profile(outer: Array) -> Array:
        return np.concatenate(list(model.each(outer, of_batch)))

    def objective(point: Point) -> Array:
        return profile(space.coordinates(point))

    if np.isnan(profile(starts)).any():
        return None
    found = polish(objective, space.values(starts), space.layout)
    best = space.coordinates(found)[:, None]
    # A group sd of 0 is a pole if the effects shrink with it, however far below the peak it starts.
    ways = np.vstack([np.eye(space.size), np.ones(space.size)]).T * space.is_log[:, None]
    middle, ways = np.median(starts, axis=1, keepdims=True), np.hstack([ways, -ways])
    with np.errstate(invalid="ignore"):
        rises = profile(middle + 20 * ways) - profile(middle + 16 * ways)
        nudges = np.diag(starts.std(axis=1))
        falls = profile(best) - profile(np.hstack([best + nudges, best - nudges, middle]))
    if (rises > 0.1).any() or (falls < -1e-3).any() or not np.isfinite(profile(best)).all():
        return None
    # Flat on both sides is a ridge, unless the search has run down to a bound.
    is_flat = np.abs(falls[:-1]).reshape(2, -1).max(axis=0) < 1e-6
    if (is_flat & (np.abs(best - middle)[:, 0] < 2)).any():
        return None
    for way in ways.T[np.abs(ways).sum(axis=0) == 1, :, None]:
        # A search only creeps towards a bound. So far out, the value rounds to the bound itself.
        if profile(best + 20 * way) > profile(best) - 1e-9:
            best = best + 800 * way
    (values,) = model.each(best, lambda batch: model.whole(batch, lambda given: given.mode()))
    return values if all(np.isfinite(each).all() for each in values.values()) else None
