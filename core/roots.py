"""Roots of rising functions: by SciPy's bracketing, or by Newton's method given a derivative.

For many roots at once, a function is called as f(x, entries). `entries` holds the flat indices of
the problems that are still open, and x a point for each, so a root that is found costs no more.
"""

from collections.abc import Callable

import numpy as np

from conjugacy.core.arrays import Array, Floats

type Rising = Callable[[Array, Array], Array]
type NewtonStep = Callable[[Array, Array], tuple[Array, Array]]
"""The step f/f′, which has the sign of f, and whether the search may stop once it is taken."""


def find_root(rising: Rising, low: Floats, high: Floats, tolerance: float = 0.0) -> Array:
    """Where each function crosses 0 between its bounds, to `tolerance` or to rounding.

    One that is already positive at `low`, or still negative at `high`, gives that bound. The
    method is that of Chandrupatla (1997).

    >>> squares = np.array([4.0, 9.0, 400.0])
    >>> find_root(lambda x, entries: x**2 - squares[entries], np.zeros(3), 10.0).round(12)
    array([ 2.,  3., 10.])
    """
    from scipy.optimize import elementwise

    low, high = np.broadcast_arrays(np.asarray(low, dtype=float), high)
    if not low.size:
        return low
    with np.errstate(all="ignore"):
        found = elementwise.find_root(
            rising,
            (low.ravel(), high.ravel()),
            args=(np.arange(low.size),),
            tolerances={"xatol": max(tolerance, 1e-320), "fatol": 0},
        )
    at_low, at_high = found.f_bracket
    no_crossing = np.sign(at_low) == np.sign(at_high)
    roots = np.where(no_crossing, np.where(at_low < 0, high.ravel(), low.ravel()), found.x)
    return roots.reshape(low.shape)


def newton_root(
    step_at: NewtonStep, start: Array, low: Floats = -np.inf, high: Floats = np.inf
) -> Array:
    """Newton's method from `start`, halving the bracket wherever a step would leave it.

    It is `rtsafe` of Press and others (2007), section 9.4, and serves where `find_root` would take
    too many evaluations. A start that is not finite is returned as it is.

    >>> def step_at(x, entries):
    ...     return (x**2 - 2) / (2 * x), abs(x**2 - 2) < 1e-12
    >>> newton_root(step_at, np.array([1.0]), low=0.0).round(6)
    array([1.414214])
    """
    x = np.array(start, dtype=float).ravel()
    below, above = (
        np.broadcast_to(end, np.shape(start)).astype(float).ravel() for end in (low, high)
    )
    entries = np.flatnonzero(np.isfinite(x))
    for _ in range(200):
        if not len(entries):
            break
        here = x[entries]
        step, done = step_at(here, entries)
        lower = below[entries] = np.where(step < 0, here, below[entries])
        upper = above[entries] = np.where(step > 0, here, above[entries])
        there = here - step
        done = done | (np.abs(step) <= 4 * np.spacing(np.abs(there)))
        with np.errstate(invalid="ignore"):
            inside = (lower < there) & (there < upper)
            x[entries] = np.where(done | inside, there, (lower + upper) / 2)
        entries = entries[~done]
    return x.reshape(np.shape(start))


def least_float(reached: Callable[[Array], Array], high: Array, whole: bool = False) -> Array:
    """The least float, or `whole` number, from 0 to `high` at which a condition starts to hold.

    Positive floats are ordered as their bit patterns, so 63 halvings are exact. `find_root` needs
    a continuous function, and would take a thousand steps to reach 1e-300.

    >>> least_float(lambda k: k**2 >= 50, np.array([1e9]), whole=True)
    array([8.])
    """
    rounded = np.floor if whole else np.asarray
    above = np.array(high, dtype=float).view(np.int64)
    below = np.full(above.shape, -1)
    for _ in range(63):
        middle = above - (above - below) // 2
        holds = reached(rounded(middle.view(float)))
        below, above = np.where(holds, below, middle), np.where(holds, middle, above)
    return np.asarray(rounded(above.view(float)))


def find_one_root(
    rising: Callable[[float], float], centre: float, width: float, limit: float
) -> float:
    """Where one costly function crosses 0, within ±`limit`, from a rough `centre` and `width`.

    It is Brent's (1973) method. SciPy compiles that, which halves the time of an interval's end.

    >>> round(find_one_root(lambda x: x**3 - 1000, centre=0, width=1, limit=1e9), 9)
    10.0
    """
    from scipy.optimize import brentq

    def within(x: float) -> float:
        if np.isnan(value := x if abs(x) >= limit else rising(x)):
            raise ValueError(
                "An interval cannot be found: some posterior is too narrow or too wide for "
                "floats. Centre or rescale the data, or use a stronger prior."
            )
        return value

    # From a finite centre and a width above 0, the doubling steps are sure to reach the limit.
    centre = float(np.clip(centre, -limit, limit)) if np.isfinite(centre) else 0.0
    width = max(width if np.isfinite(width) else 1.0, float(np.spacing(abs(centre))), 1e-300)
    low, high, step = centre, centre, 2 * width
    while within(low) > 0:
        low, high, step = max(low - step, -limit), low, 2 * step
    while within(high) < 0:
        low, high, step = high, min(high + step, limit), 2 * step
    return low if low == high else float(brentq(within, low, high, xtol=1e-12 * width, maxiter=300))
