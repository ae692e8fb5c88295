"""exp(t) for Student's t. Import this late, because scipy.stats is slow to load."""

import numpy as np
from scipy import stats
from scipy.stats.distributions import rv_frozen

from conjugacy.core.arrays import Array
from conjugacy.models.distributions.student import StudentMarginal


class _LogStudent(stats.rv_continuous):  # type: ignore[misc]
    """log y = centre + width × t(df). Its tail is so heavy that no moment is finite."""

    def _argcheck(self, df: Array, centre: Array, width: Array) -> Array:
        return np.asarray((df > 0) & np.isfinite(centre) & (width > 0))

    def _logpdf(self, y: Array, df: Array, centre: Array, width: Array) -> Array:
        return np.asarray(StudentMarginal(df, centre, width).logpdf(np.log(y)) - np.log(y))

    def _pdf(self, y: Array, df: Array, centre: Array, width: Array) -> Array:
        return np.asarray(np.exp(self._logpdf(y, df, centre, width)))

    def _cdf(self, y: Array, df: Array, centre: Array, width: Array) -> Array:
        return StudentMarginal(df, centre, width).cdf(np.log(y))

    def _sf(self, y: Array, df: Array, centre: Array, width: Array) -> Array:
        return StudentMarginal(df, centre, width).sf(np.log(y))

    @np.errstate(over="ignore")
    def _ppf(self, q: Array, df: Array, centre: Array, width: Array) -> Array:
        return np.asarray(np.exp(StudentMarginal(df, centre, width).ppf(q)))

    @np.errstate(over="ignore")
    def _isf(self, q: Array, df: Array, centre: Array, width: Array) -> Array:
        return np.asarray(np.exp(StudentMarginal(df, centre, width).isf(q)))

    def _stats(self, df: Array, centre: Array, width: Array) -> tuple[Array, Array, Array, Array]:
        infinite, undefined = (np.full(np.shape(centre), value) for value in (np.inf, np.nan))
        return infinite, infinite, undefined, undefined

    def _support_mask(self, y: Array, *shapes: Array) -> Array:
        # The density is not defined at 0 itself.
        return np.asarray((y > 0) & (y < np.inf))


_LOG_STUDENT = _LogStudent(a=0, name="log_t")


def exponential_of(logs: StudentMarginal) -> rv_frozen:
    """The frozen SciPy distribution of the values whose logarithms these are."""
    return _LOG_STUDENT(logs.df, logs.loc, logs.scale)
