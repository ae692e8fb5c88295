"""One-dimensional marginals, and their map to standard normal scores."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Protocol

import numpy as np
from scipy import special

from conjugacy.core.arrays import Array, Floats
from conjugacy.core.roots import least_float
from conjugacy.core.threads import by_rows
from conjugacy.models.distributions.log_scale import LogitBeta
from conjugacy.models.distributions.special import dirichlet_log_density

LARGEST_SCORE = 8.0
"""Scores are cut off here, where a CDF is within rounding of 1."""
# From this size of both shapes, `LogitBeta.z_score` is exact, and SciPy is slow and loses digits.
_HUGE_SHAPE = 1e8


class Marginal(Protocol):
    """The distributions of a variable's entries. Any frozen continuous one of SciPy's will do.

    An entry whose distribution has no closed form gives NaN from every method.
    """

    def logpdf(self, x: Floats, /) -> Array: ...
    def cdf(self, x: Floats, /) -> Array: ...
    def sf(self, x: Floats, /) -> Array: ...
    def ppf(self, q: Floats, /) -> Array: ...
    def isf(self, q: Floats, /) -> Array: ...


@dataclass(frozen=True)
class BetaMarginal:
    """Beta(a, b) distributions, with a density and quantiles that hold at any count."""

    a: Array
    b: Array

    def logpdf(self, x: Floats, /) -> Array:
        x = np.asarray(x, dtype=float)
        return dirichlet_log_density(np.stack([self.a, self.b], -1), np.stack([x, 1 - x], -1))

    def cdf(self, x: Floats, /) -> Array:
        return self._by_size(np.clip(x, 0, 1), special.betainc, partial(_normal_tail, 1))

    def sf(self, x: Floats, /) -> Array:
        return self._by_size(np.clip(x, 0, 1), special.betaincc, partial(_normal_tail, -1))

    def ppf(self, q: Floats, /) -> Array:
        return self._by_size(q, partial(_checked_quantile, 1), partial(_normal_quantile, 1))

    def isf(self, q: Floats, /) -> Array:
        return self._by_size(q, partial(_checked_quantile, -1), partial(_normal_quantile, -1))

    def entry(self, index: int | Array) -> "BetaMarginal":
        return BetaMarginal(*(np.ravel(v)[index] for v in np.broadcast_arrays(self.a, self.b)))

    def scores(self, x: Array) -> Array:
        """Φ⁻¹(CDF) of shape (n, *a.shape), to 1e-6. The exact CDF is slow at large counts."""
        a, b = (np.broadcast_to(shape, x.shape[1:]) for shape in (self.a, self.b))
        large = np.minimum(a, b) > 1e4
        scores = np.empty(x.shape)
        scores[:, ~large] = to_score(special.betainc(a[~large], b[~large], x[:, ~large]))
        if large.any():
            logits = special.logit(np.clip(x[:, large], 1e-300, 1 - 1e-16))
            z_scores = LogitBeta(a[large], b[large]).z_score(logits)
            scores[:, large] = np.clip(z_scores, -LARGEST_SCORE, LARGEST_SCORE)
        return scores

    def _by_size(self, x: Floats, usual: Callable[..., Array], huge: Callable[..., Array]) -> Array:
        """One function of (a, b, x) for the entries with huge shapes, and another for the rest."""
        if not (is_huge := np.minimum(self.a, self.b) >= _HUGE_SHAPE).any():
            return np.asarray(usual(self.a, self.b, x))
        is_huge, *arguments = np.broadcast_arrays(is_huge, self.a, self.b, np.asarray(x, float))
        values = np.empty(is_huge.shape)
        for where, function in ((is_huge, huge), (~is_huge, usual)):
            values[where] = function(*(each[where] for each in arguments))
        return values


def _normal_tail(sign: int, a: Array, b: Array, x: Array) -> Array:
    """`sign` is 1 for the lower tail and −1 for the upper, here and below."""
    logits = np.clip(special.logit(x), -1e3, 1e3)
    return np.asarray(special.ndtr(sign * LogitBeta(a, b).z_score(logits)))


def _normal_quantile(sign: int, a: Array, b: Array, q: Array) -> Array:
    score = sign * special.ndtri(q)
    logits = LogitBeta(a, b).at_z_score(np.clip(score, -40, 40))
    return np.asarray(special.expit(np.where(np.isinf(score), score, logits)))


def _checked_quantile(sign: int, a: Array, b: Array, q: Array) -> Array:
    """SciPy's quantiles are far out for some shapes, such as Beta(1000, 1e10)."""
    tail = special.betainc if sign > 0 else special.betaincc
    guess = (special.betaincinv if sign > 0 else special.betainccinv)(a, b, q)
    a, b, q, x = (np.array(v, dtype=float) for v in np.broadcast_arrays(a, b, q, guess))
    slack = 1e-12 * np.minimum(x, 1 - x) + 2 * np.spacing(x)
    below = sign * (tail(a, b, np.maximum(x - slack, 0)) - q)
    above = sign * (tail(a, b, np.minimum(x + slack, 1)) - q)
    wrong = ~((below <= 0) & (above >= 0)) & (q > 0) & (q < 1) & (a > 0) & (b > 0)
    if wrong.any():
        a, b, q = a[wrong], b[wrong], q[wrong]
        x[wrong] = least_float(lambda x: sign * (tail(a, b, x) - q) >= 0, np.ones(len(a)))
    return x


class DelegatingMarginal(ABC):
    """A marginal that passes each of the five methods on to others."""

    @abstractmethod
    def _apply(self, method: str, x: Floats) -> Array: ...

    def logpdf(self, x: Floats, /) -> Array:
        return self._apply("logpdf", x)

    def cdf(self, x: Floats, /) -> Array:
        return self._apply("cdf", x)

    def sf(self, x: Floats, /) -> Array:
        return self._apply("sf", x)

    def ppf(self, q: Floats, /) -> Array:
        return self._apply("ppf", q)

    def isf(self, q: Floats, /) -> Array:
        return self._apply("isf", q)


@dataclass(frozen=True)
class _OneEntry(DelegatingMarginal):
    """One entry of marginals that can only be evaluated all at once."""

    marginal: Marginal
    shape: tuple[int, ...]
    index: int | Array

    def _apply(self, method: str, x: Floats) -> Array:
        values = getattr(self.marginal, method)(np.reshape(x, np.shape(x) + (1,) * len(self.shape)))
        return np.asarray(np.reshape(values, (*np.shape(x), -1))[..., self.index])


@dataclass(frozen=True)
class Patchwork(DelegatingMarginal):
    """The marginals of a variable whose entries, marked by masks, have several sources."""

    pieces: list[tuple[Array, Marginal]]

    def _apply(self, method: str, x: Floats) -> Array:
        x = np.asarray(x, dtype=float)
        x = np.broadcast_to(x, np.broadcast_shapes(x.shape, self.pieces[0][0].shape))
        values = np.empty(x.shape)
        for mask, marginal in self.pieces:
            values[..., mask] = getattr(marginal, method)(x[..., mask])
        return values

    def entry(self, index: int) -> Marginal:
        mask, marginal = next(piece for piece in self.pieces if piece[0].flat[index])
        return marginal_entry(marginal, (int(mask.sum()),), int(mask.flat[:index].sum()))


def marginal_entry(marginal: Marginal, shape: tuple[int, ...], index: int | Array) -> Marginal:
    """The marginal of one flat entry. A method `entry` makes this quick."""
    if not shape:
        return marginal
    if not hasattr(marginal, "entry"):
        return _OneEntry(marginal, shape, index)
    one: Marginal = marginal.entry(index)
    return one


def to_score(probability: Array) -> Array:
    """Φ⁻¹, cut off at the largest score."""
    return np.asarray(np.clip(special.ndtri(probability), -LARGEST_SCORE, LARGEST_SCORE))


def marginal_scores(marginal: Marginal, draws: Array, rng: np.random.Generator) -> Array:
    """Φ⁻¹(CDF) of draws whose first axis counts them."""
    if isinstance(marginal, BetaMarginal):
        return beta_scores(marginal, draws, rng)
    return by_rows(lambda rows: to_score(marginal.cdf(rows)), draws)


def beta_scores(beta: BetaMarginal, draws: Array, rng: np.random.Generator) -> Array:
    """Normal scores of Beta draws, allowing for draws that round to 0 or 1.

    Floats cannot tell apart the values next to an edge, where Beta(10, 0.1) has real mass.
    Such a draw is placed at random within that mass.
    """
    precision = np.finfo(draws.dtype)
    low, high = float(precision.tiny) * 1e4, 1 - 64 * float(precision.eps)
    draws = np.asarray(draws, dtype=float)
    scores = by_rows(beta.scores, draws)
    for at_edge, mass, sign in ((draws < low, beta.cdf(low), 1), (draws > high, beta.sf(high), -1)):
        if at_edge.any():
            within = np.broadcast_to(mass, draws.shape)[at_edge]
            scores[at_edge] = sign * to_score(within * rng.random(len(within)))
    return scores
