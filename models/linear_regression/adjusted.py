"""The levels of a text column, compared with the other columns held at their averages.

Their means are jointly Student's and not independent, since they share the slopes and the noise.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.special import expit, stdtr

from conjugacy.core.arrays import Array
from conjugacy.core.threads import blocks
from conjugacy.core.types import Label
from conjugacy.models.distributions.coefficients import Coefficients
from conjugacy.models.distributions.normal_inverse_wishart.parameters import lower_root
from conjugacy.models.distributions.student import StudentMarginal
from conjugacy.models.linear_regression.statistics import triangular
from conjugacy.models.linear_regression.terms import Terms
from conjugacy.models.metrics.metric import Metric, Quantity
from conjugacy.models.metrics.pair import SURELY, Guesses, Pair

# Each further level would add a dimension to the quadrature, so more are ranked by draws.
_MOST_EXACT = 4
_DRAWS = 1_000_000

# The tanh-sinh rule on (0, 1), which is not troubled by the ends.
_STEPS = np.linspace(-3, 3, 97)
_NODES = expit(np.pi * np.sinh(_STEPS))
_WEIGHTS = np.pi * np.cosh(_STEPS) * _NODES * _NODES[::-1] * (_STEPS[1] - _STEPS[0])


@dataclass(frozen=True)
class StudentPair(Pair):
    """Two values centre + factor @ t, for a standard multivariate t. Every tail is Student's."""

    df: float
    centre: Array
    factor: Array

    def _combination(self, first: float, second: float) -> StudentMarginal:
        weights = np.array([first, second])
        scale = np.linalg.norm(weights @ self.factor)
        return StudentMarginal(self.df, weights @ self.centre, scale)

    @property
    def means(self) -> tuple[float, float]:
        return float(self._combination(1, -1).mean()), np.nan

    @property
    def has_lift(self) -> bool:
        return bool(max(self._combination(1, 0).cdf(0), self._combination(0, 1).cdf(0)) < SURELY)

    def difference_tail(self, value: float, upper: bool) -> float:
        gap = self._combination(1, -1)
        return float(gap.sf(value) if upper else gap.cdf(value))

    def log_ratio_tail(self, value: float, upper: bool) -> float:
        gap = self._combination(expit(-value), -expit(value))
        return float(gap.sf(0) if upper else gap.cdf(0))

    def guesses(self) -> Guesses:
        gap = self._combination(1, -1)
        return (gap.loc, gap.scale), (0.0, gap.scale / max(np.abs(self.centre).max(), gap.scale))


class LogStudentPair(StudentPair):
    """Two logarithms, whose difference is the log ratio of what they stand for."""

    @property
    def has_lift(self) -> bool:
        return True

    def log_ratio_tail(self, value: float, upper: bool) -> float:
        return self.difference_tail(value, upper)

    def guesses(self) -> Guesses:
        difference, _ = super().guesses()
        return difference, difference


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class AdjustedMeans(Metric):
    """The means are marginal.loc + factor @ t, with a square `factor`. They may be of a `log`."""

    marginal: StudentMarginal
    factor: Array
    log: bool = False

    def baseline(self, group: int) -> float:
        # A step of 0.01 in a logarithm is 1%, wherever it is taken.
        return 1.0 if self.log else super().baseline(group)

    def pair(self, first: int, second: int) -> StudentPair:
        both, kind = [first, second], LogStudentPair if self.log else StudentPair
        return kind(self.marginal.df, self.marginal.loc[both], self.factor[both])

    def rank(self, sign: int) -> tuple[Array, Array]:
        df, centre = self.marginal.df, sign * self.marginal.loc
        centre = centre - centre.max()
        ranked = _by_quadrature if len(centre) <= _MOST_EXACT else _by_draws
        p_best, best = ranked(df, centre, self.factor)
        return p_best, (max(best, 0) if df > 1 else np.inf) - centre


def adjusted_means(
    terms: Terms, posterior: Coefficients, column: Label, prior: str, log: bool
) -> AdjustedMeans:
    levels, counts, rows = terms.at_levels(column)
    factor = posterior.noise * triangular((rows @ posterior.inverse_root).T).T
    scales = np.linalg.norm(factor, axis=1)
    marginal = StudentMarginal(2 * posterior.alpha, rows @ posterior.centre, scales)
    exact = len(levels) <= _MOST_EXACT
    sampled = (
        f"With over {_MOST_EXACT} levels, the ranking is from {_DRAWS:,} exact draws: within 0.002."
    )
    return AdjustedMeans(
        quantity=Quantity("adjusted mean logarithm" if log else "adjusted mean"),
        variable="adjusted_mean",
        dim="group",
        labels=levels,
        marginal=marginal,
        factor=factor,
        log=log,
        mean=marginal.mean(),
        prior=prior,
        sizes=counts,
        notes=() if exact else (sampled,),
        resolution=1e-100 if exact else 10 / _DRAWS,
    )


def _by_quadrature(df: float, centre: Array, factor: Array) -> tuple[Array, float]:
    """Each one's chance of being the largest, and the mean of the largest.

    By Stein's identity that mean is Σ centre × chance, plus a term for each tie at the top.
    """
    leads = [
        (np.delete(centre[i] - centre, i), np.delete(factor[i] - factor, i, 0))
        for i in range(len(centre))
    ]
    chances = np.array([_all_positive(df, *lead) for lead in leads])
    best = float(chances @ centre)
    for i, j in combinations(range(len(centre)) if df > 1 else (), 2):
        (gaps, rows), tie = leads[i], j - 1
        scale = np.linalg.norm(rows[tie])
        t, along = gaps[tie] / scale, rows @ rows[tie] / scale
        widening = (df + t**2) / (df - 1)
        rest = np.sqrt(widening) * np.delete(rows - np.outer(along, rows[tie] / scale), tie, 0)
        on_top = _all_positive(df - 1, np.delete(gaps - along * t, tie), rest)
        best += scale * widening * np.exp(StudentMarginal(df, 0, 1).logpdf(t)) * on_top
    return chances, best


def _all_positive(df: float, centre: Array, factor: Array) -> float:
    """P(centre + factor @ t > 0), by Genz's separation of variables."""
    if not len(centre):
        return 1.0
    # The least likely condition first, which keeps the integrand smooth.
    order = np.argsort(centre / np.linalg.norm(factor, axis=1))
    lower = lower_root(factor[order])
    weights, squares, room = np.ones(1), np.full(1, float(df)), centre[order][None]
    for k in range(len(centre)):
        width = np.sqrt(squares / (df + k))
        inside = stdtr(df + k, room[:, k] / lower[k, k] / width)
        weights = weights * inside
        if k < len(centre) - 1:
            levels = np.clip(np.outer(inside, _NODES), 1e-100, 1 - 1e-16)
            t = StudentMarginal(df + k, 0, width[:, None]).isf(levels)
            weights = np.outer(weights, _WEIGHTS).ravel()
            squares = (squares[:, None] + t**2).ravel()
            room = (room[:, None] + t[..., None] * lower[:, k]).reshape(-1, len(centre))
    return float(weights.sum())


def _by_draws(df: float, centre: Array, factor: Array) -> tuple[Array, float]:
    rng, size = np.random.default_rng(0), len(centre)
    wins, shortfall = np.zeros(size), 0.0
    for block in blocks(_DRAWS, 1_000_000 // size):
        count = block.stop - block.start
        widths = np.sqrt(df / rng.chisquare(df, (count, 1)))
        values = centre + widths * (rng.standard_normal((count, size)) @ factor.T)
        wins += np.bincount(values.argmax(axis=1), minlength=size)
        shortfall += (values.max(axis=1) - values[:, centre.argmax()]).sum()
    return wins / _DRAWS, shortfall / _DRAWS
