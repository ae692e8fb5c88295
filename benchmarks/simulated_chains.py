"""Exact posterior draws with a chosen autocorrelation."""

from functools import cache

import numpy as np
from scipy import signal, special

_GRID = np.linspace(-7, 7, 2801)


@cache
def _log_gamma_quantiles(shape):
    lower = special.gammaincinv(shape, special.ndtr(_GRID))
    return np.log(np.where(_GRID < 0, lower, special.gammainccinv(shape, special.ndtr(-_GRID))))


class CorrelatedGenerator:
    """Stands in for NumPy's generator: every variate follows an AR(1) copula along the draws."""

    def __init__(self, rng, correlation):
        self.rng, self.correlation = rng, correlation

    def standard_normal(self, size):
        noise = self.rng.standard_normal(size)
        noise[:, 1:] *= np.sqrt(1 - self.correlation**2)
        return signal.lfilter([1], [1, -self.correlation], noise, axis=1)

    def standard_gamma(self, shape, size):
        scores = self.standard_normal(size)
        for index, value in np.ndenumerate(np.broadcast_to(shape, size[2:])):
            where = (..., *index)
            scores[where] = np.interp(scores[where], _GRID, _log_gamma_quantiles(value))
        return np.exp(scores)

    def standard_exponential(self, size):
        return -special.log_ndtr(-self.standard_normal(size))

    def chisquare(self, df, size):
        return 2 * self.standard_gamma(df / 2, size)


def chains(fit, correlation, seed):
    """4 × 1,000 draws from the fit's exact posterior, as a dict of arrays."""
    generator = CorrelatedGenerator(np.random.default_rng(seed), correlation)
    return fit.posterior.sample(generator, (4, 1000))
