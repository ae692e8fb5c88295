"""Normal-inverse-Wishart draws mapped to independent standard normals."""

from collections.abc import Mapping

import numpy as np
from scipy import special

from conjugacy.core.arrays import Array, diagonal, inverse_factor, outer
from conjugacy.models.distributions.distribution import Scores
from conjugacy.models.distributions.marginals import to_score
from conjugacy.models.distributions.normal_inverse_wishart.parameters import NIWParameters


def _chi_square_scores(squares: Array, df: Array) -> Array:
    # SciPy's incomplete gamma fails in the tails at large df, where the cube root is exact enough
    # (Wilson and Hilferty, 1931).
    cube_root = (np.cbrt(squares / df) - 1 + 2 / (9 * df)) * np.sqrt(4.5 * df)
    return np.where(df > 1e5, cube_root, to_score(special.chdtr(np.minimum(df, 1e5), squares)))


def reliable_factors(covariances: Array, dtype: np.dtype[np.floating]) -> Array:
    """Cholesky factors, unless a pivot is mere rounding and its score would be noise."""
    factors = np.linalg.cholesky(covariances)
    if (diagonal(factors) ** 2 < 1000 * np.finfo(dtype).eps * diagonal(covariances)).any():
        raise np.linalg.LinAlgError("singular within rounding")
    return factors


def covariance_scores(niw: NIWParameters, factors: Array) -> Array:
    """Scores in the lower triangle of (draws, B, F, p, p), each rising with its entry of Σ."""
    bartlett = inverse_factor(inverse_factor(niw.factor) @ factors)
    on_diagonal = _chi_square_scores(diagonal(bartlett) ** 2, niw.bartlett_df)
    return np.asarray(-np.tril(bartlett, -1) - on_diagonal[..., None] * np.eye(niw.size))


def whitened_means(niw: NIWParameters, mu: Array, factors: Array) -> Array:
    """√κ L⁻¹ (μ − m), which is standard normal when L Lᵀ is the draw's own Σ."""
    offsets = np.matvec(inverse_factor(factors), mu - niw.mean)
    return np.asarray(offsets * np.sqrt(niw.kappa)[:, None, None])


def mean_scores(niw: NIWParameters, mu: Array) -> Array:
    """Scores of means drawn without Σ: each entry is Student-t, given those before it."""
    spherical = whitened_means(niw, mu, niw.factor)
    df = np.broadcast_to(niw.bartlett_df, niw.mean.shape)
    if niw.means_per_matrix > 1:
        # Each class's mean tells something of the shared Σ, as one more row would.
        squares = outer(spherical)
        seen = np.eye(niw.size) + np.cumsum(squares, axis=1) - squares
        spherical = np.matvec(inverse_factor(np.linalg.cholesky(seen)), spherical)
        df = df + np.arange(niw.means_per_matrix)[:, None, None]
    before = np.zeros(spherical.shape)
    before[..., 1:] = np.cumsum(spherical[..., :-1] ** 2, axis=-1)
    return to_score(special.stdtr(df, spherical * np.sqrt(df / (1 + before))))


def normal_scores(
    niw: NIWParameters, draws: Mapping[str, Array], precision: np.dtype[np.floating]
) -> list[Scores]:
    """Of "Sigma" and "mu", or either, in the block layout. Sigma was stored in this `precision`."""
    found, factors = [], None
    earlier = "given the features before it" if niw.size > 1 else ""
    if "Sigma" in draws:
        factors = reliable_factors(draws["Sigma"], precision)
        lower = np.broadcast_to(np.tri(niw.size, dtype=bool), niw.scale.shape)
        matrix, _, row, column = np.nonzero(lower)
        values = covariance_scores(niw, factors)[:, lower]
        # Wrong degrees of freedom move all variances of one matrix a little, and together.
        entries, pools = np.flatnonzero(lower), np.where(row == column, matrix, -1)
        found.append(Scores("Sigma", values, entries, earlier, pools, "variances"))
    if (mu := draws.get("mu")) is not None:
        if factors is None:
            values, given = mean_scores(niw, mu), "given the means before it"
        else:
            values = whitened_means(niw, mu, factors)
            given = earlier.replace("given", "given Sigma and") or "given Sigma"
        entries = np.arange(niw.mean.size)
        pools = entries // niw.mean[0].size
        found.append(Scores("mu", values.reshape(len(mu), -1), entries, given, pools))
    return found
