"""Whether the means come from one Normal population, and the rows have one spread."""

from typing import NamedTuple

import numpy as np
from scipy import special

from conjugacy.core.arrays import Array
from conjugacy.core.roots import find_root
from conjugacy.models.pooled_means.spread import Spread
from conjugacy.models.pooled_means.statistics import MeanSums
from conjugacy.models.pooling.checks import FALSE_ALARM, Misfit, size_trend, tail_of_outliers

# The variance of the groups' log variances. Below it, a 95% interval for a group whose spread is
# one sd above the rest still holds 90%.
_HARMLESS = 0.12
# Summaries do not tell the rows' excess kurtosis, so they are allowed that of a Laplace.
_UNKNOWN_KURTOSIS = 3.0


def misfit_of_means(spread: Spread) -> Misfit:
    data, given = spread.data, spread.typical
    precisions = data.sizes * given.strength / (data.sizes + given.strength) / data.noise(given)
    residuals = data.means - given.centre
    tails = special.stdtr(data.degrees, -np.abs(residuals) * np.sqrt(precisions))
    trend = size_trend(residuals, precisions, data.sizes)
    return Misfit(trend, tails < tail_of_outliers(len(tails)))


def estimates_disagree(seen: MeanSums) -> bool:
    """Whether those that share a group differ by more than their errors allow."""
    degrees = np.maximum(seen["estimates/count"] - 1, 0).sum()
    squares = seen["estimates/scatter"].sum()
    return bool(squares > 1.2 * degrees > 0 and special.chdtrc(degrees, squares) < FALSE_ALARM)


class _LogVariances(NamedTuple):
    """Of the groups whose rows differ: each unbiased log variance, and its rows less 1."""

    logs: Array
    degrees: Array

    @classmethod
    def of(cls, seen: MeanSums) -> "_LogVariances":
        half, scatter = (seen.count[seen.scatter > 0] - 1) / 2, seen.scatter[seen.scatter > 0]
        return cls(np.log(scatter / 2) - special.digamma(half), 2 * half)

    def moments(self, kurtosis: float) -> tuple[float, float]:
        """The mean of the true log variances, and their variance beyond chance."""
        chance = special.polygamma(1, self.degrees / 2) + kurtosis / (self.degrees + 1)
        weights = 1 / (chance + 2 * _HARMLESS) ** 2
        mean, count = np.average(self.logs, weights=np.sqrt(weights)), len(chance)
        excess = (self.logs - mean) ** 2 * count / (count - 1) - chance
        return float(mean), float(np.average(excess, weights=weights))


def _kurtosis(seen: MeanSums) -> float:
    """The rows' excess kurtosis if they have one spread, from the moments of small samples."""
    has = seen.count > 1
    n, variance = seen.count[has], seen.scatter.sum() / seen.degrees_within
    # E Σ (y − ȳ)⁴ = σ⁴ (3 (n − 1)²/n + kurtosis × (n − 1)(n² − 3n + 3)/n²).
    excess = seen["fourths"][has].sum() / variance / variance - (3 * (n - 1) ** 2 / n).sum()
    kurtosis = excess / ((n - 1) * (n**2 - 3 * n + 3) / n**2).sum()
    return max(float(kurtosis), 0.0) if np.isfinite(kurtosis) else _UNKNOWN_KURTOSIS


def spreads_differ(seen: MeanSums) -> bool:
    """Plainly, by Bartlett's test as Box (1953) corrects it for kurtosis; and materially."""
    if seen.are_estimates or len((each := _LogVariances.of(seen)).logs) < 2:
        return False
    degrees, kurtosis, count = each.degrees, _kurtosis(seen), len(each.logs)
    variances = seen.scatter[seen.scatter > 0] / degrees
    deviance = -degrees @ np.log(variances / np.average(variances, weights=degrees))
    # Each group's share of the deviance, on average: for Normal rows, and what kurtosis adds.
    normal = degrees * (np.log(degrees / 2) - special.digamma(degrees / 2))
    inflation = np.mean(normal + kurtosis / 2 * degrees / (degrees + 1))
    is_plain = special.chdtrc(count - 1, deviance / inflation) < FALSE_ALARM
    return bool(is_plain and each.moments(kurtosis)[1] > _HARMLESS)


def moderated_sds(seen: MeanSums) -> Array:
    """Each group's sd, drawn towards the others' as far as the data warrant (Smyth 2004)."""
    mean, variance = _LogVariances.of(seen).moments(0.0)
    excess = max(variance, _HARMLESS)
    half = find_root(lambda half, _: excess - special.polygamma(1, half), 1e-3, 1e3)
    prior_scatter = 2 * np.exp(mean + special.digamma(half))
    degrees = 2 * half + np.maximum(seen.count - 1, 0)
    return np.asarray(np.sqrt((prior_scatter + seen.scatter) / degrees))
