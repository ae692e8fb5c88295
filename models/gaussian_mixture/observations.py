"""The mixture's data and likelihood, for predictive checks and ArviZ's `loo`."""

from functools import partial

import numpy as np
import xarray as xr
from scipy.special import logsumexp

from conjugacy.core.arrays import Array, Point, inverse_factor, log_determinant
from conjugacy.core.labels import coordinate
from conjugacy.models.distributions.special import HALF_LOG_2PI
from conjugacy.models.gaussian_classes.distribution import ClassesDistribution
from conjugacy.models.gaussian_classes.observations import features_given
from conjugacy.models.gaussian_classes.prediction.densities import by_pattern
from conjugacy.models.twin import Observations


def by_row(space: ClassesDistribution, cells: Array, codes: Array, point: Point) -> Array:
    """The log likelihood (..., N) of each row's known cells and, unless its code is −1, label."""
    mu, blocks = np.asarray(point["mu"], dtype=float), space.blocks_of(point, "Sigma")
    is_diagonal = space.covariance == "diagonal"
    sigma = blocks[..., 0] * np.eye(cells.shape[1]) if is_diagonal else blocks[..., 0, :, :]
    joint = np.log(point["pi"])[..., None] + np.zeros(len(cells))
    for rows, known in by_pattern(cells):
        factor = np.linalg.cholesky(sigma[..., known, :][..., known])
        white = (cells[rows][:, known] - mu[..., None, known]) @ inverse_factor(factor).mT
        squares = np.vecdot(white, white) + log_determinant(factor)[..., None]
        joint[..., rows] -= squares / 2 + known.sum() * HALF_LOG_2PI
    possible = (codes < 0) | (codes == np.arange(mu.shape[-2])[:, None])
    return np.asarray(logsumexp(np.where(possible, joint, -np.inf), axis=-2))


def of_rows(
    space: ClassesDistribution, cells: Array, codes: Array, row_numbers: Array
) -> Observations:
    """A labelled row is replicated given its class, and a missing cell stays missing."""

    def replicate(point: Point, rng: np.random.Generator) -> dict[str, Array]:
        edges = np.cumsum(point["pi"], axis=-1)[..., None, :-1]
        drawn = (rng.random((*edges.shape[:-2], len(cells), 1)) > edges).sum(axis=-1)
        chosen, rows = np.where(codes < 0, drawn, codes)[..., None], np.nan * cells
        for k in range(edges.shape[-1] + 1):
            own = features_given(space, point, np.full(len(cells), k), rng)
            rows = np.where((chosen == k) & ~np.isnan(cells), own, rows)
        return {"x": rows}

    coords = {"row": row_numbers, "feature": coordinate(space.features)}
    observed = xr.Dataset({"x": (("row", "feature"), cells)}, coords)
    return Observations(observed, replicate, partial(by_row, space, cells, codes))
