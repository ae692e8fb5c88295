"""The groups given their population Beta(α, β), where each is an ordinary Beta-Bernoulli.

The outer parameters are the log of the strength κ = α + β, and the logit of the mean μ = α/κ.
"""

from functools import cached_property

import numpy as np
from scipy.special import expit, log_expit

from conjugacy.core.arrays import Array
from conjugacy.core.threads import blocks
from conjugacy.models.distributions.marginals import BetaMarginal
from conjugacy.models.distributions.special import stirling_error
from conjugacy.models.hierarchical.conditional import Outer
from conjugacy.models.pooled_rates.betas import Betas
from conjugacy.models.pooling.distinct import DistinctGroups


class DistinctCounts(DistinctGroups):
    """Successes s and failures f. Given the population, a rate is Beta(α + s, β + f)."""

    kind = Betas

    @staticmethod
    def shapes(outer: Outer | Array) -> tuple[Array, Array]:
        strength, location = np.exp(outer[0]), outer[1]
        return strength * expit(location), strength * expit(-location)

    @staticmethod
    def marginal(a: Array, b: Array) -> BetaMarginal:
        return BetaMarginal(a, b)

    @property
    def successes(self) -> Array:
        return self.first

    @property
    def failures(self) -> Array:
        return self.second

    @property
    def sizes(self) -> Array:
        return self.trials

    def residuals(self, outer: Outer) -> tuple[Array, Array]:
        n, mean, kappa = self.trials, expit(outer.location), np.exp(outer.spread)
        precisions = n * (kappa + 1) / (kappa + n) / (mean * expit(-outer.location))
        return self.successes / np.maximum(n, 1) - mean, precisions

    def guess_location(self, spread: Array) -> tuple[Array, Array]:
        won, lost = (count + 1 for count in self.effective(np.exp(spread)))
        return np.log(won / lost), np.sqrt(1 / won + 1 / lost)

    def bend(self, location: Array) -> Array:
        # The evidence is log-concave in μ, though not in its logit.
        return np.asarray(-np.tanh(location / 2))

    @cached_property
    def trials(self) -> Array:
        return np.asarray(self.successes + self.failures)

    @cached_property
    def total(self) -> float:
        """The trials of all groups."""
        return float(self.multiplicities @ self.trials)

    @property
    def mixed(self) -> int:
        """How many groups have both a success and a failure."""
        return int(self.multiplicities @ ((self.successes > 0) & (self.failures > 0)))

    def effective(self, strength: Array) -> tuple[Array, Array]:
        """The successes and failures that the groups are worth as evidence on their mean."""
        kappa = np.asarray(strength)[..., None]
        # Each count is divided by its design effect, (κ + n)/(κ + 1).
        weights = self.multiplicities * (kappa + 1) / (kappa + np.maximum(self.trials, 1))
        return weights @ self.successes, weights @ self.failures

    def log_evidence(self, outer: Outer) -> Array:
        """Σ log B(α + s, β + f) − log B(α, β), less `offset`."""
        logit_mean, strength = outer.location, np.exp(outer.spread)
        logits, kappa = (np.ravel(v) for v in np.broadcast_arrays(logit_mean, strength))
        if self._by_tallies:
            formula, work = self._from_tallies, self.trials.max()
        else:
            formula, work = self._from_deviances, len(self.trials)
        size = 1 + int(20_000 // (work + 1))
        parts = [formula(logits[b, None], kappa[b, None]) for b in blocks(len(kappa), size)]
        return np.concatenate(parts).reshape(np.broadcast(logit_mean, strength).shape)

    @property
    def offset(self) -> float:
        """At large counts, the best likelihood of separate rates: adding it would lose digits."""
        if self._by_tallies:
            return 0.0
        s, f = self.successes, self.failures
        each = s * np.log1p(f / np.maximum(s, 1)) + f * np.log1p(s / np.maximum(f, 1))
        return -float(self.multiplicities @ each)

    @cached_property
    def _by_tallies(self) -> bool:
        return bool(self.total < 5e6 and self.trials.max() < 200 + 8 * len(self.trials))

    @cached_property
    def _tallies(self) -> list[Array]:
        """For successes, failures and trials: how many groups have over k, for each k from 0."""
        exactly = (
            np.bincount(counts.astype(np.intp), self.multiplicities)
            for counts in (self.successes, self.failures, self.trials)
        )
        return [np.cumsum(groups[:0:-1])[::-1].copy() for groups in exactly]

    def _from_tallies(self, logits: Array, kappa: Array) -> Array:
        """Γ(a + s)/Γ(a) is a^s Π (1 + k/a) over k < s, and groups share those factors."""

        def rising(a: Array, tally: Array) -> Array:
            return np.asarray(np.log1p(np.arange(len(tally)) / a) @ tally)

        won, lost, tried = self._tallies
        strengths, which = np.unique(kappa[:, 0], return_inverse=True)
        return np.asarray(
            (won.sum() * log_expit(logits) + lost.sum() * log_expit(-logits))[:, 0]
            + rising(kappa * expit(logits), won)
            + rising(kappa * expit(-logits), lost)
            - rising(strengths[:, None], tried)[which]
        )

    def _from_deviances(self, logits: Array, kappa: Array) -> Array:
        """By Stirling's formula, with each count set against its share under the updated mean.

        The large terms then cancel before they are rounded, as in Loader (2000).
        """
        s, f, n = self.successes, self.failures, self.trials
        alpha, beta = kappa * expit(logits), kappa * expit(-logits)
        a, b, total = alpha + s, beta + f, kappa + n
        moved = (s * beta - f * alpha) / total
        size, p, q = np.abs(moved), a / total, b / total

        def term(count: Array, fitted: Array) -> Array:
            """count × |log(fitted / count)|."""
            smaller = np.maximum(np.minimum(count, fitted), 1e-250)
            return np.asarray(count * np.log1p(size / smaller))

        deviance = term(alpha, kappa * p) - term(beta, kappa * q) - term(s, n * p) + term(f, n * q)
        each = np.sign(moved) * deviance + _stirling_part(a, b) - _stirling_part(alpha, beta)
        return np.asarray(each @ self.multiplicities)


def _stirling_part(a: Array, b: Array) -> Array:
    errors = stirling_error(a) + stirling_error(b) - stirling_error(a + b)
    return np.asarray(errors + np.log(1 / a + 1 / b) / 2)
