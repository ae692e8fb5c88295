"""Each group's successes in future trials."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from scipy.special import softmax

from conjugacy.core.arrays import Array, Floats
from conjugacy.core.threads import blocks
from conjugacy.core.types import Seed
from conjugacy.models.pooled_rates.posterior import RatesPosterior

MOST_TRIALS = 100_000


@dataclass(frozen=True, eq=False, repr=False)
class PooledPredictive:
    """A mixture of Beta-binomials for each of G groups. Arguments broadcast with (G,)."""

    posterior: RatesPosterior
    trials: int
    _known: dict[tuple[float, float], Array] = field(default_factory=dict)

    def __repr__(self) -> str:
        return f"The distribution of each group's successes in {self.trials:,} future trials"

    def _masses(self, s: float, f: float) -> Array:
        """P(0), ..., P(trials), from the ratio of each mass to the one before it."""
        n, mixture = self.trials, self.posterior.mixture
        if n > MOST_TRIALS:
            raise ValueError(
                f"Probabilities take up to {MOST_TRIALS:,} future trials; got {n:,}. "
                "Use mean, std or rvs, or scale the interval of the rate."
            )
        if (s, f) not in self._known:
            (alpha, beta), weights = self.posterior.counts.shapes(mixture.nodes), mixture.weights
            k, total = np.arange(n), np.zeros(n + 1)
            for part in blocks(len(weights), 1 + 100_000 // (n + 1)):
                a, b = alpha[part, None] + s, beta[part, None] + f
                steps = np.log((n - k) * (a + k) / ((k + 1) * (b + (n - 1 - k))))
                logs = np.pad(np.cumsum(steps, axis=1), ((0, 0), (1, 0)))
                total += weights[part] @ softmax(logs, axis=1)
            self._known[s, f] = total
        return self._known[s, f]

    def _each(self, answer: Callable[[Array, Array], Array], x: Floats) -> Array:
        counts = self.posterior.counts
        x = np.asarray(x, dtype=float) + np.zeros(len(counts.which))
        pairs = enumerate(zip(counts.first[counts.which], counts.second[counts.which], strict=True))
        answers = [answer(self._masses(*pair), x[..., group]) for group, pair in pairs]
        return np.where(np.isnan(x), np.nan, np.stack(answers, axis=-1))

    def _count_up_to(self, k: Array) -> Array:
        return np.asarray(np.searchsorted(np.arange(self.trials + 1), k, side="right"))

    def pmf(self, k: Floats) -> Array:
        def answer(masses: Array, k: Array) -> Array:
            at = np.maximum(self._count_up_to(k) - 1, 0)
            return np.where(at == k, masses[at], 0.0)

        return self._each(answer, k)

    def logpmf(self, k: Floats) -> Array:
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(self.pmf(k)))

    def cdf(self, k: Floats) -> Array:
        return self._each(lambda m, k: np.append(0, m.cumsum())[self._count_up_to(k)], k)

    def sf(self, k: Floats) -> Array:
        return self._each(
            lambda m, k: np.append(m[::-1].cumsum()[::-1], 0)[self._count_up_to(k)], k
        )

    def ppf(self, q: Floats) -> Array:
        q = np.where((np.asarray(q) >= 0) & (np.asarray(q) <= 1), q, np.nan)
        return self._each(lambda masses, q: np.searchsorted(masses[:-1].cumsum(), q), q)

    def interval(self, confidence: float) -> tuple[Array, Array]:
        return self.ppf((1 - confidence) / 2), self.ppf((1 + confidence) / 2)

    def mean(self) -> Array:
        return np.asarray(self.trials * self.posterior.group_moments[0])

    def var(self) -> Array:
        mean, variance = self.posterior.group_moments
        return np.asarray(self.trials * (mean * (1 - mean) + (self.trials - 1) * variance))

    def std(self) -> Array:
        return np.asarray(np.sqrt(self.var()))

    def rvs(self, size: int | tuple[int, ...] | None = None, random_state: Seed = None) -> Array:
        """Draws of shape `size`, which ends in G. The groups of one draw share a population."""
        rng = np.random.default_rng(random_state)
        shape = np.broadcast_shapes(size or (), self.posterior.groups.shape)
        theta = self.posterior.sample(rng, shape[:-1])["theta"]
        return np.asarray(rng.binomial(self.trials, theta))
