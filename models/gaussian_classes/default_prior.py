"""The default prior, tuned by evidence from the statistics alone: see docs/models/classes.md.

Each setting is an evidence-weighted mean over a grid, not the grid's best point. That is smooth
in the statistics, so rounding cannot make batches differ from one fit. Shrinkage and pooling play
the parts of the two regularisers of Friedman (1989), which he chooses by cross-validation.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln

from conjugacy.core.arrays import Array, diagonal, inverse_factor, outer
from conjugacy.core.wording import listed
from conjugacy.models.distributions.normal_inverse_wishart.parameters import (
    NIWParameters,
    of_features,
    spread_about,
)
from conjugacy.models.gaussian_classes.statistics import GaussianStatistics

_SHRINKAGE_GRID = np.geomspace(0.01, 100, 31)
_POOLING_GRID = np.geomspace(0.1, 300, 31)
_KAPPA_STEPS = np.linspace(0, 1, 16)
_LARGEST_KAPPA = 10.0
# Evidence judges the training rows. New rows stray further, and twice the shrinkage suits them.
_CAUTION = 2.0
# The shrinkage also says how sure the variances are, and those came from the rows themselves.
_MOST_SHRINKAGE_PER_ROW = 5.0
# From this many features, in all and for each class, the matrix determinant lemma saves time.
_LEAST_SIZE, _LEAST_SIZE_PER_CLASS = 64, 16
# Beside classes that lie further out, in sds, its identity matrix would round away.
_FARTHEST = 100.0


@dataclass(frozen=True, eq=False)
class Tuning:
    """A tuned prior and its settings, each counted in rows.

    `shrinkage` pulls correlations to 0, and `pooling` pulls each class's covariance to that of
    the others. `borrowed` (B,) is the weight of the other classes' scatter in each scale matrix.
    `varying` (d,) marks the columns that are not constant.
    """

    prior: NIWParameters
    shrinkage: float
    pooling: float | None
    borrowed: Array
    varying: Array


def tune(statistics: GaussianStatistics, shared: bool) -> Tuning:
    """Choose the prior. It moves with the columns' origins and units, so predictions do not."""
    counts = statistics.counts
    total = counts.sum()
    anchor = statistics.means[counts.argmax()]
    centre = anchor + np.einsum("k,kfp->fp", counts / total, statistics.means - anchor)
    offsets = np.where(counts[:, None, None] > 0, statistics.means - centre, 0)
    variances, varying = _column_variances(statistics, centre, offsets)
    unit = np.where(varying, variances**-0.5, 0)
    size = int(varying.sum(axis=-1).max())

    def standardised(matrices: Array) -> tuple[Array, Array]:
        """The offsets and these matrices: varying columns only, each in units of its own spread."""
        scaled = offsets * unit, matrices * outer(unit)
        return scaled if varying.all() else of_features(*scaled, varying.ravel())

    kappa, shrinkage, pooling = 1.0, 1.0, None if shared else 1.0
    if size:
        scaled_offsets, within = standardised(statistics.scatter.sum(axis=0, keepdims=True))
        kappa, shrinkage = _tune_shared(within, scaled_offsets, counts)
    spread = spread_about(statistics, centre, kappa)
    size = max(size, 1)
    floor = (shrinkage * variances)[..., None] * np.eye(variances.shape[-1])
    df, borrowed, scale = np.array([shrinkage]), np.zeros(1), floor[None]
    if not shared:
        # Sums over the other classes, since the total less a class's own part would cancel.
        is_other = 1 - np.eye(len(counts))
        others = shrinkage + is_other @ counts
        elsewhere = (is_other @ spread.reshape(len(counts), -1)).reshape(spread.shape)
        if varying.any():
            (_, own), (_, theirs) = standardised(statistics.scatter), standardised(elsewhere)
            pooling = _tune_pooling(own, theirs, counts, others, shrinkage)
        df, borrowed = _borrowing(others, np.asarray(pooling), size)
        scale = (floor + elsewhere) * borrowed[:, None, None, None]
    means = np.broadcast_to(centre, statistics.means.shape)
    prior = NIWParameters(means, np.full(len(counts), kappa), df + (variances.shape[-1] - 1), scale)
    return Tuning(prior, shrinkage, pooling, borrowed, varying.ravel())


def _column_variances(
    statistics: GaussianStatistics, centre: Array, offsets: Array
) -> tuple[Array, Array]:
    """Each column's variance within classes, kept above 0 by one row's worth of its total."""
    counts = statistics.counts
    within = np.maximum(diagonal(statistics.scatter).sum(axis=0), 0)
    overall = (within + np.einsum("k,kfp->fp", counts, offsets**2)) / counts.sum()
    rounding = (8 * np.finfo(float).eps * centre) ** 2
    varying = overall > rounding
    tiny = (overall < 1e-280) & (np.abs(centre) < 1e-125) & (statistics.means != 0).any(axis=0)
    if tiny.any():
        raise ValueError(
            f"The values of column {listed(statistics.features[tiny.ravel()])} are so small that "
            "their squares underflow. Use smaller units."
        )
    spread_out = within > np.maximum(rounding, 1e-24 * overall) * counts.sum()
    extra = np.where(spread_out, np.minimum(overall, 30 * within), overall)
    rows = max(counts.sum() - np.count_nonzero(counts), 0) + 1
    constant = np.where(centre == 0, 1.0, centre**2)
    return np.where(varying, (within + extra) / rows, constant), varying


def _log_gamma_ratio(df: Array, rows: Array | float, size: int) -> Array:
    """log Γ_p((ν + rows)/2) − log Γ_p(ν/2), for p = size and ν = df + p − 1."""
    shapes = (df[..., None] + np.arange(size)) / 2
    return np.asarray((gammaln(shapes + np.asarray(rows)[..., None] / 2) - gammaln(shapes)).sum(-1))


def _weighted(grid: Array, log_evidence: Array) -> float:
    """The geometric mean of the grid, weighted by evidence."""
    weights = np.exp(log_evidence - log_evidence.max())
    return float(np.exp((weights * np.log(grid)).sum() / weights.sum()))


def _tune_shared(within: Array, offsets: Array, counts: Array) -> tuple[float, float]:
    """κ and the shrinkage g, by the evidence of one covariance ~ InverseWishart(p − 1 + g, g I).

    The grand mean is integrated out, which costs one row. Held fixed, it would put each row in the
    span of the others, and with many features the evidence would grow without bound as g → 0.
    """
    blocks, size = within.shape[1:3]
    rows, g = max(counts.sum() - 1, 0), _SHRINKAGE_GRID
    least = 0.1 / max(float((offsets**2).max()), 100.0)
    kappas = (least * (_LARGEST_KAPPA / least) ** _KAPPA_STEPS)[:, None]
    weights = kappas * counts / (kappas + counts)
    centres = weights / weights.sum(axis=-1, keepdims=True) @ offsets.reshape(len(counts), -1)
    apart = (offsets - centres.reshape(-1, 1, blocks, size)) * np.sqrt(weights)[..., None, None]
    growth = _growth(within, apart.transpose(0, 2, 3, 1), g)
    means = np.log1p(counts / kappas).sum(axis=-1) + np.log(weights.sum(axis=-1))
    log_evidence = (
        blocks * _log_gamma_ratio(g, rows, size)
        - (size - 1 + g + rows) / 2 * growth
        - blocks * size / 2 * (rows * np.log(g) + means[:, None])
    )
    wanted, most = _CAUTION * _weighted(g, log_evidence), _MOST_SHRINKAGE_PER_ROW * max(rows, 1)
    return _weighted(kappas, log_evidence), 1 / (1 / wanted + 1 / most)


def _growth(within: Array, apart: Array, g: Array) -> Array:
    """log |g I + W + A Aᵀ| − log |g I|, for W (1, F, p, p), each A of (C, F, p, K) and each g."""
    size, classes = apart.shape[-2:]
    if size < max(_LEAST_SIZE, _LEAST_SIZE_PER_CLASS * classes) or np.abs(apart).max() > _FARTHEST:
        roots = np.maximum(np.linalg.eigvalsh(within + apart @ apart.mT), 0)
        # The ratio is Π (1 + eigenvalue/g), so one decomposition serves every g.
        return np.asarray(np.log1p(roots.reshape(len(apart), 1, -1) / g[:, None]).sum(axis=-1))
    # One serves every A too, since |M + A Aᵀ| = |M| |I + Aᵀ M⁻¹ A|, with M = g I + W.
    roots, axes = np.linalg.eigh(within[0, 0])
    roots, turned = np.maximum(roots, 0), axes.T @ apart[:, 0]
    inner = np.stack([turned.mT / (roots + each) @ turned for each in g], axis=1)
    between = np.linalg.slogdet(np.eye(classes) + inner).logabsdet
    return np.asarray(np.log1p(roots / g[:, None]).sum(axis=-1) + between)


def _borrowing(others: Array, pooling: Array, size: int) -> tuple[Array, Array]:
    """How many rows a class's prior is worth, and the weight of the other classes' scatter."""
    worth = 1 / (1 / others + 1 / pooling)
    return worth, (worth + size - 1) / (others + size - 1)


def _tune_pooling(
    scatter: Array, elsewhere: Array, counts: Array, others: Array, shrinkage: float
) -> float:
    """The pooling h, by the evidence of each class's scatter under a prior centred on the others.

    Its mean is left out, since the others' offsets from the grand mean give it away.
    """
    blocks, size = scatter.shape[1:3]
    whiten = inverse_factor(np.linalg.cholesky(elsewhere + shrinkage * np.eye(size)))
    roots = np.linalg.eigvalsh(whiten @ scatter @ whiten.mT)
    ratios = np.maximum(roots, 0).reshape(len(counts), -1)
    rows = np.maximum(counts - 1, 0)
    worth, weight = _borrowing(others, _POOLING_GRID[:, None], size)
    log_evidence = (
        blocks * _log_gamma_ratio(worth, rows, size)
        - (size - 1 + worth + rows) / 2 * np.log1p(ratios / weight[..., None]).sum(axis=-1)
        - blocks * size / 2 * rows * np.log(weight)
    )
    return _weighted(_POOLING_GRID, log_evidence.sum(axis=-1))
