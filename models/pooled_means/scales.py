"""The marginal posteriors of the groups' sd τ, and of the rows' variance σ².

σ² is (S + Q)/2G for an independent G ~ Gamma(ν/2), and τ² is σ²/κ. So the logarithm of each is
h(v) − log G for a monotone h, and its density is a convolution.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy import special

from conjugacy.core.arrays import Array
from conjugacy.core.roots import find_root
from conjugacy.models.distributions.log_scale import LogGamma
from conjugacy.models.distributions.special import log_rising
from conjugacy.models.distributions.supports import Positive
from conjugacy.models.distributions.tabulated import Axis, Table, TabulatedMarginal
from conjugacy.models.hierarchical.grid import even
from conjugacy.models.hierarchical.hyperposterior import ONLY
from conjugacy.models.pooled_means.conditional import Given
from conjugacy.models.pooled_means.spread import Spread

_FAR, _WINDOW, _FEWEST_CELLS = 9.0, 257, 4


def tau_marginal(spread: Spread) -> TabulatedMarginal:
    if spread.data.is_known:
        axis = Axis(-spread.axis.centre, spread.axis.width, -spread.axis.end, -spread.axis.start)
        table = Table.through(axis, spread.grid.margins[0][::-1, None])
    else:
        table = _convolved(spread, lambda given: spread.data.noise(given) / given.strength)
    return _power_of(table, 0.5, spread.data.unit)


def sigma2_marginal(spread: Spread) -> TabulatedMarginal:
    return _power_of(_convolved(spread, spread.data.noise), 1.0, spread.data.unit**2)


def _power_of(table: Table, power: float, unit: float) -> TabulatedMarginal:
    """unit × X^power, from the table of log X."""
    centre, width = power * table.axis.centre + np.log(unit), power * table.axis.width
    axis = replace(table.axis, centre=centre, width=width)
    return TabulatedMarginal(replace(table, axis=axis), ONLY, Positive())


def _convolved(spread: Spread, typical: Callable[[Given], Array]) -> Table:
    """The table of log(typical × ν/2G).

    Either term may be by far the narrower, so each point has its own window of v, in which both
    densities have mass.
    """
    from scipy.interpolate import make_interp_spline

    shares = even(max(1025, 4 * len(spread.grid.heights)))
    given, heights = spread.along(shares)
    logs, gamma = np.log(typical(given)), LogGamma(np.array(spread.data.degrees / 2))
    h, height = (make_interp_spline(shares, y, 5) for y in (logs, heights - heights.max()))
    sign, reach = (
        np.copysign(1, logs[-1] - logs[0]),
        _FAR / np.sqrt(gamma.a) + _FAR**2 / gamma.a / 2,
    )
    ends = np.array([-reach, np.log1p(reach)])

    def log_density(x: Array) -> Array:
        targets = sign * (x + ends)
        cells = np.searchsorted(np.maximum.accumulate(sign * logs), targets)
        low, high = (shares[np.clip(cells + side, 0, len(shares) - 1)] for side in (-1, 0))
        bounds = np.column_stack([low.min(axis=1), high.max(axis=1)])
        # Whole cells will do, unless the window is too narrow for that.
        narrow = (np.ptp(cells, axis=1) < _FEWEST_CELLS) & (low < high).any(axis=1)
        wanted = targets[narrow].ravel()
        roots = find_root(lambda s, at: sign * h(s) - wanted[at], low[narrow], high[narrow], 1e-13)
        bounds[narrow] = np.sort(roots)
        first, last = bounds.T[..., None]
        window = first + (last - first) * even(_WINDOW)
        each = height(window) + gamma.log_density(gamma.peak + (h(window) - x))
        total = special.logsumexp(each, axis=1, keepdims=True)
        return np.asarray(total + np.log(np.maximum(last - first, 1e-100)))

    scores = np.array([-0.5, 0.0, 0.5])
    low, centre, high = h(spread.axis.share(spread.from_normal([scores])[0]))
    width = 4 * np.hypot(high - low, gamma.a**-0.5)
    axis = Axis.between(logs.min() - ends[1], logs.max() - ends[0], centre, width)
    return Table.of(log_density, axis.trimmed(log_density, 33), 33)


def scale_moments(spread: Spread) -> dict[str, tuple[float, float]]:
    """The mean and the variance of `tau` and of any `sigma2`, and NaN where there is none."""
    (given, weights), data = spread.rule(2), spread.data
    noise, half = data.unit**2 * data.noise(given), np.array(min(data.degrees, 1e25) / 2)
    # E[σ] and E[σ²] given κ, as multiples of √noise and of noise.
    first = np.sqrt(half) * np.exp(-log_rising(half - 0.5, 0.5))
    second = half / (half - 1) if half > 1 else np.nan
    tau2 = noise / given.strength
    tau = first * (np.sqrt(tau2) @ weights)
    found = {"tau": (float(tau), float(second * (tau2 @ weights) - tau**2))}
    if not data.is_known:
        means = second * noise
        within = means**2 / (half - 2) if half > 2 else np.nan
        mean = means @ weights
        found["sigma2"] = float(mean), float((within + (means - mean) ** 2) @ weights)
    return found
