"""Student's t distributions, of which the Normal is the case of infinite degrees of freedom."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from conjugacy.core.arrays import Array, Floats
from conjugacy.models.distributions.special import HALF_LOG_2PI, log_rising

if TYPE_CHECKING:
    from scipy.stats.distributions import rv_frozen

# Here the distribution is the Normal to the last digit.
_MOST_DEGREES = 1e25


@dataclass(frozen=True)
class StudentMarginal:
    """loc + scale × t(df). `df` may be infinite."""

    df: Any
    loc: Any
    scale: Any

    def logpdf(self, x: ArrayLike, /) -> Array:
        half = np.minimum(self.df, _MOST_DEGREES) / 2
        height = log_rising(half, 0.5) - np.log(half) / 2 - HALF_LOG_2PI - np.log(self.scale)
        with np.errstate(over="ignore"):
            return np.asarray(
                height - (half + 0.5) * np.log1p(self.standardised(x) ** 2 / (2 * half))
            )

    def cdf(self, x: ArrayLike, /) -> Array:
        return np.asarray(special.stdtr(self.df, self.standardised(x)))

    def sf(self, x: ArrayLike, /) -> Array:
        return np.asarray(special.stdtr(self.df, -self.standardised(x)))

    def ppf(self, q: ArrayLike, /) -> Array:
        return self.at(self._quantile(q))

    def isf(self, q: ArrayLike, /) -> Array:
        return self.at(-self._quantile(q))

    def entry(self, index: int | Array) -> "StudentMarginal":
        parameters = np.broadcast_arrays(self.df, self.loc, self.scale)
        return StudentMarginal(*(np.ravel(values)[index] for values in parameters))

    def mean(self) -> Array:
        """NaN unless df > 1."""
        return np.where(np.greater(self.df, 1), self.loc, np.nan)

    def variance(self) -> Array:
        """NaN unless df > 2."""
        return np.asarray(self.scale**2 / np.where(self.df > 2, 1 - 2 / self.df, np.nan))

    def frozen(self) -> "rv_frozen":
        """The same distributions as a frozen SciPy distribution."""
        from scipy import stats

        if np.isinf(self.df).all():
            return stats.norm(self.loc, self.scale)
        return stats.t(self.df, self.loc, self.scale)

    def standardised(self, x: ArrayLike) -> Array:
        """The t of a value."""
        return np.asarray((np.asarray(x, dtype=float) - self.loc) / self.scale)

    def at(self, t: ArrayLike) -> Array:
        """The value of a t."""
        return np.asarray(self.loc + self.scale * np.asarray(t))

    def _quantile(self, q: ArrayLike) -> Array:
        # The sign is set here, since SciPy's is wrong at 0 and where the quantile overflows.
        size = np.where(np.equal(q, 0) | np.equal(q, 1), np.inf, special.stdtrit(self.df, q))
        return np.asarray(np.copysign(size, np.subtract(q, 0.5)))


def normal_log_density(x: Floats, mean: Floats, variance: Floats) -> Array:
    """log N(x | mean, variance), which is −inf where the variance is not positive."""
    with np.errstate(all="ignore"):
        density = -((x - mean) ** 2) / (2 * variance) - np.log(variance) / 2 - HALF_LOG_2PI
    return np.where(np.less_equal(variance, 0), -np.inf, density)
