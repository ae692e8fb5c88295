"""Missing cells in the E step: under each component, their distribution given the row's others.

With precision Λ, the cells M that a row lacks are Normal, with covariance (Λ_MM)⁻¹ and mean
μ_M − (Λ_MM)⁻¹ Λ_MO (x_O − μ_O). See Ghahramani and Jordan (1994). In that form, all rows that lack
equally many cells are solved at once, however many patterns they have.
"""

from dataclasses import dataclass

import numpy as np

from conjugacy.core.arrays import Array
from conjugacy.models.distributions.special import HALF_LOG_2PI
from conjugacy.models.gaussian_classes.prediction.densities import Densities


@dataclass(frozen=True, eq=False)
class _Gaps:
    """n `rows` lack the `columns` (n, m) of one `block` (n,) each.

    Those cells have `covariances` (B, n, m, m), and `log_heights` (B, n) at their mean.
    """

    rows: Array
    block: Array
    columns: Array
    covariances: Array
    log_heights: Array


@dataclass(frozen=True, eq=False)
class Completed:
    """Cells of shape (d, n) or, with each component's expected values in the gaps, (K, d, n)."""

    cells: Array
    shape: tuple[int, ...]
    gaps: tuple[_Gaps, ...] = ()

    def unknown(self, weights: Array) -> tuple[Array, float]:
        """What the gaps add to the scatter (K, F, p, p) and the entropy, at weights (K, n)."""
        size = self.shape[-1]
        spread, entropy = np.zeros((*self.shape, size)), 0.0
        for gaps in self.gaps:
            own, columns = weights[:, gaps.rows], gaps.columns
            at = (gaps.block[:, None, None] * size + columns[..., None]) * size + columns[:, None]
            for total, terms in zip(spread, own[..., None, None] * gaps.covariances, strict=True):
                total += np.bincount(at.ravel(), terms.ravel(), total.size).reshape(total.shape)
            entropy += (own * (columns.shape[1] / 2 - gaps.log_heights)).sum()
        return spread, entropy


def filled_in(gaussians: Densities, cells: Array) -> tuple[Array, Completed]:
    """The log densities (K, n) of the known cells of rows (n, d), and the rows completed."""
    shape, absent = gaussians.location.shape, np.isnan(cells)
    if not absent.any():
        return gaussians.log_density(cells), Completed(np.ascontiguousarray(cells.T), shape)
    absent = absent.T.reshape(*shape[1:], -1)
    offsets = np.where(absent, 0, cells.T.reshape(absent.shape) - gaussians.location[..., None])
    precision = np.linalg.inv(gaussians.matrix)
    pulls, lacking = precision @ offsets, absent.sum(axis=1)
    distances, found = np.einsum("kfpn,kfpn->kn", offsets, pulls), []
    for count in np.unique(lacking[lacking > 0]):
        block, rows = np.nonzero(lacking == count)
        columns = np.nonzero(absent[block, :, rows])[1].reshape(-1, count)
        part = precision[:, block[:, None, None], columns[..., None], columns[:, None]]
        heights = np.linalg.slogdet(part)[1] / 2 - count * HALF_LOG_2PI
        found.append(_Gaps(rows, block, columns, np.linalg.inv(part), heights))
        at = (slice(None), block[:, None], columns, rows[:, None])
        offsets[at] = -np.matvec(found[-1].covariances, pulls[at])
        # p(known) = p(known, missing) / p(missing | known), at any value of the missing cells.
        np.add.at(distances.T, rows, (np.vecdot(offsets[at], pulls[at]) + 2 * heights).T)
    volume = np.linalg.slogdet(precision)[1].sum(axis=-1)[:, None]
    logs = (volume - distances) / 2 - cells.shape[1] * HALF_LOG_2PI
    completed = (offsets + gaussians.location[..., None]).reshape(shape[0], cells.shape[1], -1)
    return logs, Completed(completed, shape, tuple(found))
