"""Which of many independent Beta rates is highest, for each population of a mixture.

`metrics.maximum` keeps the digits of a chance of 1e-300. A mixture needs hundreds of rankings to an
absolute error only, so this one integrates each density once, and never evaluates a Beta's CDF.
"""

import numpy as np
from numpy.polynomial import legendre
from scipy.special import expit

from conjugacy.core.arrays import Array
from conjugacy.models.distributions.log_scale import LogitBeta
from conjugacy.models.hierarchical.components import outer_logit

_NODES, _WEIGHTS = legendre.leggauss(20)
_COEFFICIENTS = np.linalg.inv(legendre.legvander(_NODES, len(_NODES) - 1))
# From values at the nodes to the integral from each node up to 1.
_UPWARDS = -legendre.legval(_NODES, legendre.legint(_COEFFICIENTS, lbnd=1)).T
_SCORES = np.array([[-6.5], [-3], [0], [3], [6.5]])


def chances_of_highest(
    a: Array, b: Array, multiplicities: Array, tolerance: float
) -> tuple[Array, float]:
    """Each Beta's probability of being the highest, and the mean of the highest rate."""
    breakpoints = outer_logit(a, b, _SCORES)
    live = breakpoints[-1] > (floor := breakpoints[0].max())
    betas = LogitBeta(a[live], b[live])
    multiplicities, breakpoints = multiplicities[live], breakpoints[:, live]
    # Each Beta asks for edges on a lattice of its own width, so that like betas share them.
    steps = 2.0 ** np.ceil(np.log2(3 / np.sqrt(betas.curvature)))
    edges = np.unique(np.clip(np.round(breakpoints / steps) * steps, floor, breakpoints.max()))
    edges = np.union1d(edges, [floor, breakpoints.max()])
    todo = np.column_stack([edges[:-1], edges[1:]]).tolist()
    chances, highest, above = np.zeros(len(multiplicities)), 0.0, np.zeros(len(multiplicities))
    # From the top down, since each CDF is 1 less the mass above.
    for _ in range(100_000):
        if not todo or multiplicities @ chances > 1 - 1e-3 * tolerance:
            break
        low, high = todo.pop()
        radius = (high - low) / 2
        x = low + radius * (1 + _NODES)
        density = radius * np.exp(np.maximum(betas.log_density(x[:, None]), -300))
        log_cdf = np.log(np.maximum(1 - above - _UPWARDS @ density, 1e-100))
        wins = density * np.exp(np.maximum((log_cdf @ multiplicities)[:, None] - log_cdf, -300))
        rough = max(
            np.abs(_COEFFICIENTS[-2:] @ values).max() for values in (density, wins @ multiplicities)
        )
        if rough > 30 * tolerance and radius > 1e-12 * abs(low):
            todo += [[low, low + radius], [low + radius, high]]
            continue
        above += _WEIGHTS @ density
        chances += _WEIGHTS @ wins
        highest += (_WEIGHTS * expit(x)) @ wins @ multiplicities
    total = multiplicities @ chances
    if not abs(total - 1) < 1e-7 + 30 * tolerance:
        raise ValueError("The quadrature cannot vouch for this ranking: a posterior is too narrow.")
    every = np.zeros(len(live))
    every[live] = chances / total
    return every, highest / total
