"""Posterior predictive distributions of future counts."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from conjugacy.core.arrays import Array, outer
from conjugacy.core.counts import read_counts
from conjugacy.core.inputs import by_label
from conjugacy.core.types import Numbers
from conjugacy.models.distributions.special import sum_after, sum_of_others


def read_trials(trials: Numbers) -> int:
    """Check a number of future trials."""
    count = read_counts(trials, "trials", "group")
    if count.labels is not None:
        raise ValueError("trials must be one number here: the size of the future sample.")
    return int(count.values)


@dataclass(frozen=True, eq=False)
class DirichletMultinomialCounts:
    """P(x) = n! / Π x_k! × B(alpha + x) / B(alpha), with SciPy's method names."""

    alpha: Array
    trials: int
    categories: pd.Index | None = None

    def logpmf(self, counts: Numbers) -> Array:
        """The log probability of counts of shape (..., K), by label or in the fit's order."""
        from conjugacy.models.distributions.scipy_predictives import betabinom

        labels = pd.RangeIndex(self.alpha.shape[-1]) if self.categories is None else self.categories
        counts = by_label(counts, {"category": labels}, "counts")
        if counts.shape[-1:] != (len(labels),):
            raise ValueError(f"Give {len(labels)} counts, one per category; got {counts.shape}.")
        whole = ((counts >= 0) & (counts == np.floor(counts))).all(axis=-1)
        possible = whole & (counts.sum(axis=-1) == self.trials)
        # Given the counts before it, each is Beta-binomial in the trials that are left.
        counts = np.where(possible[..., None], counts, 0)
        chain = counts, counts + sum_after(counts), self.alpha, sum_after(self.alpha)
        logs = betabinom.logpmf(*(each[..., :-1] for each in chain)).sum(axis=-1)
        return np.where(possible, logs, -np.inf)

    def pmf(self, counts: Numbers) -> Array:
        """The probability of counts of shape (..., K)."""
        return np.asarray(np.exp(self.logpmf(counts)))

    def mean(self) -> Array:
        """The expected counts, shape (..., K)."""
        return np.asarray(self.trials * self.alpha / self.alpha.sum(axis=-1, keepdims=True))

    def cov(self) -> Array:
        """The covariance of the counts, shape (..., K, K)."""
        total = self.alpha.sum(axis=-1, keepdims=True)
        share = self.alpha / total
        spread = self.trials * (self.trials + total) / (1 + total)
        variances = share * sum_of_others(self.alpha) / total
        of_one_trial = np.where(np.eye(share.shape[-1]), variances[..., None], -outer(share))
        return np.asarray(spread[..., None] * of_one_trial)
