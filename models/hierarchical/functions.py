"""The distribution of a function of a few independent standard normals.

Along the score that moves it most, the function is taken as linear between close points, so the
mass on either side of a value is exact for each line. The trapezoid rule then sums smooth shares
over the other scores. This is preintegration: see Griewank and others (2018).
"""

from collections.abc import Callable, Sequence

import numpy as np
from scipy import special

from conjugacy.core.arrays import Array
from conjugacy.models.distributions.tabulated import Axis, QuadratureError, Table

type OfScores = Callable[[Sequence[Array]], Array]

_FAR = 7.8
# For one, two and three scores: the points along a line, and the lines across each other score.
_POINTS = ((8001, 1), (1601, 97), (521, 35))
_KNOTS = 513
_LEAST_TAIL = 1e-12
_TOLERANCE = 1e-3


def table_of_function(function: OfScores, dimensions: int) -> Table:
    """`function` takes one array for each score. They broadcast, to the shape of its result."""
    scores, values, weights = _lines(function, dimensions)
    masses = weights[:, None] * _normal_mass(scores[:-1], scores[1:])
    axis = _axis((values[:, 1:] + values[:, :-1]).ravel() / 2, masses.ravel())
    knots = axis.at(np.linspace(0, 1, _KNOTS))
    odds = _log_odds(knots, scores, values, weights)
    # Half of the lines must give the same answer, and half of the knots the rest.
    halved = _log_odds(knots, scores, values[::2], weights[::2])
    cubic = (9 * (odds[2:-4:2] + odds[4:-2:2]) - odds[:-6:2] - odds[6::2]) / 16
    gaps = special.expit([*halved, *cubic]) - special.expit([*odds, *odds[3:-3:2]])
    if not (np.isfinite(odds).all() and np.abs(gaps).max() < _TOLERANCE):
        raise QuadratureError("The quadrature cannot vouch for the distribution of this function.")
    return Table.of_odds(axis, odds[:, None])


def _lines(function: OfScores, dimensions: int) -> tuple[Array, Array, Array]:
    """Scores (n,) along the lines, the function's values (lines, n), and each line's weight."""
    near = function(np.ix_(*[np.linspace(-2, 2, 5)] * dimensions))
    along = int(np.argmax([np.median(np.abs(np.diff(near, axis=k))) for k in range(dimensions)]))
    fine, across = (np.linspace(-_FAR, _FAR, count) for count in _POINTS[dimensions - 1])
    scores = np.ix_(*(fine if k == along else across for k in range(dimensions)))
    values = np.moveaxis(function(scores), along, -1).reshape(-1, len(fine))
    radii = sum((z**2 for z in np.ix_(*[across] * (dimensions - 1))), np.zeros(()))
    if not np.isfinite(values).all():
        raise QuadratureError("The function is not finite wherever there is mass.")
    return fine, values, special.softmax(-np.ravel(radii) / 2)


def _normal_mass(low: Array, high: Array) -> Array:
    """From the nearer tail, which keeps its digits."""
    side = np.where(low + high > 0, -1, 1)
    return np.asarray(np.abs(special.ndtr(side * high) - special.ndtr(side * low)))


def _axis(values: Array, masses: Array) -> Axis:
    order = np.argsort(values)
    values, masses = values[order], masses[order]
    low, first, centre, third = values[
        np.searchsorted(masses.cumsum(), [_LEAST_TAIL, 0.25, 0.5, 0.75])
    ]
    high = values[::-1][np.searchsorted(masses[::-1].cumsum(), _LEAST_TAIL)]
    if not first < centre < third:
        raise QuadratureError("The function is constant over much of the mass.")
    return Axis.between(low, high, centre, third - first)


def _log_odds(knots: Array, scores: Array, values: Array, weights: Array) -> Array:
    """Of lying below each knot. A segment of a line lies below it, above it, or across it."""
    line, start = np.divmod(np.arange(values[:, 1:].size), len(scores) - 1)
    rises = values[line, start + 1] > values[line, start]
    bottom, top = start + ~rises, start + rises
    low, high = values[line, bottom], values[line, top]
    first, last = np.searchsorted(knots, low, "right"), np.searchsorted(knots, high, "right")
    masses = weights[line] * _normal_mass(scores[:-1], scores[1:])[start]
    below = np.bincount(last, masses, len(knots) + 1).cumsum()[:-1]
    above = np.bincount(first, masses, len(knots) + 1)[::-1].cumsum()[::-1][1:]
    counts = last - first
    cut = np.repeat(np.arange(len(line)), counts)
    knot = np.arange(len(cut)) - (counts.cumsum() - last)[cut]
    ends = scores[bottom[cut]], scores[top[cut]]
    crossing = ends[0] + (ends[1] - ends[0]) * (knots[knot] - low[cut]) / (high - low)[cut]
    for side, end in zip((below, above), ends, strict=True):
        side += np.bincount(knot, weights[line[cut]] * _normal_mass(end, crossing), len(knots))
    with np.errstate(divide="ignore"):
        return np.asarray(np.log(below) - np.log(above))
