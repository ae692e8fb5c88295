"""A mode found from draws: the best draw, polished by an optimiser."""

from collections.abc import Callable, Mapping

import numpy as np

from conjugacy.core.arrays import Array, Point, sd
from conjugacy.models.distributions.distribution import Distribution, ParameterSpace


def best_draw(objective: Callable[[Point], Array], draws: Mapping[str, Array]) -> dict[str, Array]:
    """The draw at which a log density is highest, of draws of shape (N, ...)."""
    best = np.nan_to_num(objective(draws), nan=-np.inf).argmax()
    return {name: np.asarray(values[best], dtype=float) for name, values in draws.items()}


def supports(
    draws: Mapping[str, Array], mode: Mapping[str, Array], posterior: Distribution
) -> bool:
    """Whether a search from the draws may end at the mode.

    A joint mode can lie beyond right draws, so that alone is no objection: they must also miss
    the exact median.
    """
    for name, marginal in posterior.marginals().items():
        least, low, high, most = np.quantile(draws[name], [0, 0.1, 0.9, 1], axis=0)
        median, beyond = marginal.ppf(0.5), (mode[name] < least) | (mode[name] > most)
        if (beyond & ((median < low) | (median > high))).any():
            return False
    return True


def polish(
    objective: Callable[[Point], Array], draws: Mapping[str, Array], posterior: ParameterSpace
) -> dict[str, Array]:
    """Maximise a log density in the natural parameters, starting from draws of shape (N, ...).

    The search runs in unconstrained coordinates scaled by the draws. No Jacobian is added, so the
    optimum is that of the natural parameters. The method is L-BFGS-B (Byrd and others 1995), with
    central differences for the gradient.
    """
    from scipy.optimize import minimize

    supports = {name: variable.support for name, variable in posterior.variables.items()}
    parts = [supports[name].unconstrain(draws[name].astype(float)) for name in supports]
    cloud = np.concatenate([part.reshape(len(part), -1) for part in parts], axis=1)
    ends = np.cumsum([part[0].size for part in parts])[:-1]
    free = cloud.max(axis=0) > cloud.min(axis=0)
    scores = np.nan_to_num(objective(draws), nan=-np.inf, posinf=-np.inf)
    start, spreads = cloud[scores.argmax()], sd(cloud)[free]

    def points(steps: Array) -> dict[str, Array]:
        coordinates = np.tile(start, (len(steps), 1))
        coordinates[:, free] += steps * spreads
        pieces = zip(supports, np.split(coordinates, ends, axis=1), strict=True)
        return {
            n: supports[n].constrain(piece.reshape(-1, *posterior.shape(n))) for n, piece in pieces
        }

    nudges = 1e-3 * np.eye(len(spreads))

    def cost_and_gradient(step: Array) -> tuple[float, Array]:
        steps = np.vstack([step, step + nudges, step - nudges])
        with np.errstate(all="ignore"):
            try:
                costs = scores.max() - objective(points(steps))
            except ValueError:
                # A step so long that the point has rounded out of its support.
                costs = np.array([np.inf])
        if not np.isfinite(costs).all():
            return 1e300, np.zeros(len(step))
        ahead, behind = np.split(costs[1:], 2)
        return float(costs[0]), (ahead - behind) / 2e-3

    best = np.zeros(len(spreads))
    if len(best):
        options = {"ftol": 1e-15, "gtol": 1e-7, "maxiter": 500}
        best = minimize(cost_and_gradient, best, jac=True, method="L-BFGS-B", options=options).x
    return {name: np.asarray(values[0]) for name, values in points(best[None]).items()}
