"""Two groups, or two categories, side by side: their difference and the relative lift."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit, log_expit

from conjugacy.inference.intervals import BOUNDS, require_probability
from conjugacy.inference.quadrature import integrate
from conjugacy.inference.ranking import contenders
from conjugacy.inference.results import Result, result
from conjugacy.models.arrays import Array
from conjugacy.models.beta import Beta
from conjugacy.models.fit import Fit
from conjugacy.models.labels import position
from conjugacy.models.log_scale import LogitBeta
from conjugacy.models.wording import percent, quoted

type _Map = Callable[[Array], Array]


def _law(a: float, b: float) -> LogitBeta:
    return LogitBeta(np.array([a]), np.array([b]))


def _tail(inner: LogitBeta, outer: LogitBeta, limit: _Map, corners: Array, upper: bool) -> float:
    """P(X ≤ limit(Y)), or its complement, for independent logits X ~ inner and Y ~ outer."""
    rungs = outer.ladder()[:, 0]
    edges = np.unique(np.clip(np.concatenate([rungs, corners]), rungs[0], rungs[-1]))

    def integrand(y: Array) -> Array:
        bound = np.clip(limit(y), -1e12, 1e12)[:, None]
        return np.asarray(np.exp(outer.log_density(y[:, None]) + inner.log_tails(bound)[upper]))

    return min(float(integrate(integrand, edges[~np.isnan(edges)], 1e-10, 1e-290)[0]), 1.0)


def _log_plus(log_value: Array, step: float) -> Array:
    """log(value + step), or −∞ where that is not positive."""
    if step >= 0:
        return np.asarray(np.logaddexp(log_value, np.log(step)))
    return np.asarray(log_value + np.log(-np.expm1(np.minimum(np.log(-step) - log_value, 0))))


def _shifted(x: Array, step: float) -> Array:
    """logit(θ + step), from logit θ."""
    return np.asarray(_log_plus(log_expit(x), step) - _log_plus(log_expit(-x), -step))


def _scaled(x: Array, log_ratio: float) -> Array:
    """logit(θ × ratio), from logit θ."""
    if log_ratio == 0:
        return x
    log_theta = np.minimum(log_expit(x) + log_ratio, 0)
    return np.asarray(log_theta - np.log(-np.expm1(log_theta)))


@dataclass(frozen=True)
class Pair:
    """The laws of θ₁ − θ₂ and log(θ₁/θ₂).

    For rates, `first` and `second` are their Beta parameters. For shares they are those of
    θ₁/(θ₁ + θ₂) and of θ₁ + θ₂, which are independent.
    """

    first: tuple[float, float]
    second: tuple[float, float]
    shares: bool

    def log_ratio_tail(self, value: float, upper: bool) -> float:
        one = _law(*self.first)
        if self.shares:
            return float(np.exp(one.log_tails(np.array([[value]]))[upper][0, 0]))
        with np.errstate(all="ignore"):
            corners = _scaled(np.append(one.ladder(), np.inf), -value)
            return _tail(one, _law(*self.second), lambda y: _scaled(y, value), corners, upper)

    def difference_tail(self, value: float, upper: bool) -> float:
        one = _law(*self.first)
        rungs = np.append(one.ladder(), [-np.inf, np.inf])
        with np.errstate(all="ignore"):
            if not self.shares:
                corners = _shifted(rungs, -value)
                return _tail(one, _law(*self.second), lambda y: _shifted(y, value), corners, upper)
            if self.second[1] == 0:
                return self.log_ratio_tail(
                    float(np.clip(2 * np.arctanh(value), -1e12, 1e12)), upper
                )
            totals = value / np.tanh(rungs / 2)

            def limit(y: Array) -> Array:
                return np.asarray(
                    2 * np.arctanh(np.clip(value / np.maximum(expit(y), 1e-300), -1, 1))
                )

            return _tail(one, _law(*self.second), limit, np.log(totals / (1 - totals)), upper)

    @property
    def means(self) -> tuple[float, float]:
        """The mean difference, and the mean lift, which may be infinite."""
        (a, b), (c, d) = self.first, self.second
        if self.shares:
            return (a - b) / (c + d), (a - b + 1) / (b - 1) if b > 1 else np.inf
        lift = (a * d - b * (c - 1)) / ((a + b) * (c - 1)) if c > 1 else np.inf
        return (a * d - b * c) / ((a + b) * (c + d)), lift

    def _guesses(self) -> tuple[tuple[float, float], tuple[float, float]]:
        """A rough centre and width of the difference, and of the log ratio."""
        (a, b), (c, d) = self.first, self.second
        if self.shares:
            return (self.means[0], np.sqrt(c) / (c + d)), (np.log(a / b), np.sqrt(1 / a + 1 / b))
        spread = np.sqrt(
            sum(x * y / (x + y) ** 2 / (x + y + 1) for x, y in (self.first, self.second))
        )
        centre = np.log1p(d / c) - np.log1p(b / a)
        return (self.means[0], spread), (centre, np.sqrt(b / a / (a + b) + d / c / (c + d)))

    def difference_bound(self, tail: float, upper: bool) -> float:
        """The difference beyond which lies a given probability."""
        return _solve(self.difference_tail, tail, upper, *self._guesses()[0], 1.0)

    def lift_bound(self, tail: float, upper: bool) -> float:
        """The lift beyond which lies a given probability."""
        with np.errstate(over="ignore"):
            return float(
                np.expm1(_solve(self.log_ratio_tail, tail, upper, *self._guesses()[1], 1e9))
            )


def _solve(
    mass: Callable[[float, bool], float],
    tail: float,
    upper: bool,
    centre: float,
    width: float,
    limit: float,
) -> float:
    from scipy.optimize import brentq

    def excess(value: float) -> float:
        if abs(value) >= limit:
            return value
        return (tail - mass(value, upper)) * (1 if upper else -1)

    low, high, step = centre, centre, 2 * width
    while excess(low) > 0:
        low, high, step = max(low - step, -limit), low, 2 * step
    while excess(high) < 0:
        low, high, step = high, min(high + step, limit), 2 * step
    return low if low == high else float(brentq(excess, low, high, xtol=1e-12 * width, maxiter=300))


def pair_of(fit: Fit, first: Any, second: Any) -> Pair:
    """Two groups or categories of a fit, by label."""
    law, dim, labels = contenders(fit)
    i, j = position(first, labels, dim), position(second, labels, dim)
    if i == j:
        raise ValueError(f"Both are {quoted(first)}. Name two different ones.")
    alpha = law.alpha
    if isinstance(law, Beta):
        return Pair((alpha[i], law.beta[i]), (alpha[j], law.beta[j]), shares=False)
    return Pair((alpha[i], alpha[j]), (alpha[i] + alpha[j], np.delete(alpha, [i, j]).sum()), True)


def contrast(fit: Fit, first: Any, second: Any, prob: float = 0.95) -> Result:
    """`first` against `second`, which are labels of groups or categories, by quadrature.

    Holds `p_greater` = P(θ₁ > θ₂) and `p_less`; the means `difference` = E[θ₁ − θ₂] and `lift` =
    E[θ₁/θ₂ − 1]; and the equal-tailed `difference_interval` and `lift_interval` along `ci_bound`.

    >>> import conjugacy as cj
    >>> poll = cj.DirichletMultinomial().fit(counts={"Bush": 727, "Dukakis": 583, "other": 137})
    >>> round(float(cj.contrast(poll, "Bush", "Dukakis")["p_greater"]), 12)
    0.999965660017
    """
    require_probability(prob)
    pair, tail = pair_of(fit, first, second), (1 - prob) / 2
    difference, lift = pair.means
    values = {
        "p_greater": pair.log_ratio_tail(0.0, upper=True),
        "p_less": pair.log_ratio_tail(0.0, upper=False),
        "difference": difference,
        "lift": lift,
        "difference_interval": (
            "ci_bound",
            [pair.difference_bound(tail, u) for u in (False, True)],
        ),
        "lift_interval": ("ci_bound", [pair.lift_bound(tail, u) for u in (False, True)]),
    }
    notes = []
    if np.isinf(lift):
        notes.append(
            f"The lift has no finite mean, because {quoted(second)} may be arbitrarily close to 0. "
            "Use its interval."
        )
    title = f"{quoted(first)} against {quoted(second)}, with {percent(prob, 6)} intervals"
    return result(values, title, fit.prior_description, notes, {"ci_bound": BOUNDS})
