"""SciPy's distributions of future counts and waits, with formulas that hold at any size.

SciPy's own form 1 − p, subtract log-gammas and sum masses one by one. Here each mass and tail is
that of a Beta variable on the logit scale. Import this late, because scipy.stats is slow to load.
"""

from collections.abc import Callable
from functools import lru_cache, partial

import numpy as np
from scipy import stats

from conjugacy.core.arrays import Array, Floats
from conjugacy.core.roots import least_float
from conjugacy.models.distributions.log_scale import LogitBeta, tail_of_pair

type _Moments = tuple[Array, Array, Array | None, Array | None]

_MOST_SUMMED = 10_000
# A level this near to a step of the CDF, relatively, is taken to be on it.
_TIE = 1e-13


class _Counts(stats.rv_discrete):  # type: ignore[misc]
    """A subclass gives log P(k), then log P(K ≤ k) and log P(K > k), and the largest quantile.

    The first two are handed flat arrays of one length.
    """

    _log_mass: Callable[..., Array]
    _log_tails: Callable[..., tuple[Array, Array]]
    _largest: Callable[..., Array]

    def _logpmf(self, k: Array, *shapes: Array) -> Array:
        return _flatly(self._log_mass, k, *shapes)

    def _pmf(self, k: Array, *shapes: Array) -> Array:
        return np.asarray(np.exp(self._logpmf(k, *shapes)))

    def _logcdf(self, k: Array, *shapes: Array) -> Array:
        return _flatly(lambda *each: self._log_tails(*each)[0], np.floor(k), *shapes)

    def _logsf(self, k: Array, *shapes: Array) -> Array:
        return _flatly(lambda *each: self._log_tails(*each)[1], np.floor(k), *shapes)

    def _cdf(self, k: Array, *shapes: Array) -> Array:
        return np.asarray(np.exp(self._logcdf(k, *shapes)))

    def _sf(self, k: Array, *shapes: Array) -> Array:
        return np.asarray(np.exp(self._logsf(k, *shapes)))

    def _ppf(self, q: Array, *shapes: Array) -> Array:
        level = q - _TIE * np.minimum(q, 1 - q)
        return self._least(lambda k: self._cdf(k, *shapes) >= level, q, shapes)

    def _isf(self, q: Array, *shapes: Array) -> Array:
        level = q + _TIE * np.minimum(q, 1 - q)
        return self._least(lambda k: self._sf(k, *shapes) <= level, q, shapes)

    def _least(
        self, reached: Callable[[Array], Array], q: Array, shapes: tuple[Array, ...]
    ) -> Array:
        return least_float(reached, self._largest(*shapes) + np.zeros_like(q), whole=True)


def _flatly(function: Callable[..., Array], *arguments: Floats) -> Array:
    arrays = np.broadcast_arrays(*arguments)
    return function(*(each.astype(float).ravel() for each in arrays)).reshape(arrays[0].shape)


class _NegativeBinomial(_Counts):
    """P(k) = C(n + k − 1, k) pⁿ (1 − p)ᵏ. Only `odds` = (1 − p)/p is used, as p may round to 1."""

    def _attach_argparser_methods(self) -> None:
        """So that `frozen.dist.pmf(k, *frozen.args)` works, as it does for SciPy's own."""
        super()._attach_argparser_methods()
        for name in ("_parse_args", "_parse_args_stats", "_parse_args_rvs"):
            setattr(self, name, partial(_with_odds, getattr(self, name)))

    def _argcheck(self, n: Array, p: Array, odds: Array) -> Array:
        return np.asarray((n > 0) & (odds >= 0) & (odds < np.inf))

    def _log_mass(self, k: Array, n: Array, p: Array, odds: Array) -> Array:
        some = np.maximum(k, 1.0)
        # k P(k) is the density of logit θ at logit p, for θ ~ Beta(n, k).
        logs = LogitBeta(n, some).log_density(_logit(odds)) - np.log(some)
        return np.where(k == 0, -n * np.log1p(odds), np.where(odds > 0, logs, -np.inf))

    def _log_tails(self, k: Array, n: Array, p: Array, odds: Array) -> tuple[Array, Array]:
        # P(K ≤ k) = P(θ ≤ p), for θ ~ Beta(n, k + 1).
        return LogitBeta(n, k + 1.0).log_tails(_logit(odds))

    def _largest(self, n: Array, p: Array, odds: Array) -> Array:
        """A count whose upper tail is below the smallest float."""
        return np.asarray((odds + 1) * (2 * n + 3000))

    def _stats(self, n: Array, p: Array, odds: Array) -> _Moments:
        variance = n * odds * (1 + odds)
        with np.errstate(divide="ignore"):
            return n * odds, variance, (1 + 2 * odds) / np.sqrt(variance), 6 / n + 1 / variance

    def _rvs(
        self, n: Array, p: Array, odds: Array, size: tuple[int, ...],
        random_state: np.random.Generator,
    ) -> Array:  # fmt: skip
        return np.asarray(random_state.poisson(random_state.gamma(n, odds, size), size))


def _with_odds(parse: Callable[..., object], *shapes: Floats, **options: object) -> object:
    """SciPy passes all three shapes by position when it calls its own methods."""
    if len(shapes) == 2 and "odds" not in options:
        options["odds"] = 1 / np.asarray(shapes[1], dtype=float) - 1
    return parse(*shapes, **options)


def _logit(odds_against: Array) -> Array:
    with np.errstate(divide="ignore"):
        return np.asarray(np.minimum(-np.log(odds_against), 1e12))


class _BetaBinomial(_Counts, type(stats.betabinom)):  # type: ignore[misc]
    """P(k) = C(n, k) B(a + k, b + n − k) / B(a, b)."""

    def _log_mass(self, k: Array, n: Array, a: Array, b: Array) -> Array:
        logs = _log_masses(k, n, a, b)
        # A mass that is nearly 1 lies at an end, and the rest is known more precisely.
        if (sure := (logs > -1e-3) & (n > 0)).any():
            below, above = self._log_tails(np.minimum(k, n - 1)[sure], n[sure], a[sure], b[sure])
            logs[sure] = np.where(k[sure] == 0, below, above)
        return np.where(n > 0, logs, 0.0)

    def _log_tails(self, k: Array, n: Array, a: Array, b: Array) -> tuple[Array, Array]:
        with np.errstate(divide="ignore"):
            below, above = np.vectorize(_tails, otypes=[float, float])(k, n, a, b)
            near = np.minimum(below, above)
            small, large = np.log(near), np.log1p(-near)
        return np.where(below < above, small, large), np.where(below < above, large, small)

    def _largest(self, n: Array, a: Array, b: Array) -> Array:
        return n

    def _stats(self, n: Array, a: Array, b: Array, moments: str = "mv") -> _Moments:
        n, total = np.asarray(n, dtype=float), a + b
        higher = super()._stats(n, a, b, moments)[2:]
        variance = n * (a / total) * (b / total) * (total + n) / (total + 1)
        return n * a / total, variance, higher[0], higher[1]


def _log_masses(k: Array, n: Array, a: Array, b: Array) -> Array:
    """By Bayes' rule, P(k) = likelihood × prior / posterior at any θ. At the peak, none is tiny."""
    posterior = LogitBeta(a + k, b + (n - k))
    x = posterior.peak
    # (n + 1) θ (1 − θ) × the binomial mass is the density of the logit of Beta(k + 1, n − k + 1).
    likelihood = LogitBeta(k + 1, n - k + 1).log_density(x) - posterior.log_derivative(x)
    prior = LogitBeta(a, b).log_density(x)
    return np.asarray(likelihood - np.log1p(n) + prior - posterior.log_density(x))


@lru_cache(256)
def _masses(n: float, a: float, b: float) -> Array:
    return np.asarray(np.exp(_flatly(_log_masses, np.arange(n + 1), n, a, b)))


@lru_cache(4096)
def _tails(k: float, n: float, a: float, b: float) -> tuple[float, float]:
    """P(K ≤ k) and P(K > k). The smaller has its relative precision."""
    if k >= n:
        return 1.0, 0.0
    if n <= _MOST_SUMMED:
        masses = _masses(n, a, b)
        return masses[: int(k) + 1].sum(), masses[int(k) + 1 :].sum()
    # K > k if θ exceeds the (k + 1)th least of n uniform numbers, which is Beta(k + 1, n − k).
    rate, cut = (
        LogitBeta(*np.array(shapes, float)[:, None]) for shapes in ((a, b), (k + 1, n - k))
    )

    def tail(upper: bool) -> float:
        return tail_of_pair(rate, cut, np.asarray, rate.breakpoints()[:, 0], upper, (1e-10, 1e-300))

    upper = bool(cut.peak > rate.peak)
    if (small := tail(upper)) > 0.99:
        small = tail(upper := not upper)
    return (1 - small, small) if upper else (small, 1 - small)


class _Lomax(type(stats.lomax)):  # type: ignore[misc]
    """P(T > t) = (1 + t)^−c."""

    def _pdf(self, t: Array, c: Array) -> Array:
        return np.asarray(np.exp(self._logpdf(t, c)))

    def _isf(self, q: Array, c: Array) -> Array:
        return np.asarray(np.expm1(-np.log(q) / c))

    def _stats(self, c: Array) -> _Moments:
        with np.errstate(divide="ignore"):
            mean = np.where(c > 1, 1 / (c - 1), np.inf)
            variance = np.where(c > 2, mean**2 * c / (c - 2), np.inf)
        higher = super()._stats(c)[2:]
        return mean, variance, higher[0], higher[1]


nbinom = _NegativeBinomial(name="nbinom", shapes="n, p, odds")
betabinom = _BetaBinomial(name="betabinom", shapes="n, a, b")
lomax = _Lomax(a=0.0, name="lomax")
