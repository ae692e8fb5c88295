"""SciPy's random variables, such as `scipy.stats.Normal()`, as its frozen distributions."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import stats

from conjugacy.core.arrays import Array

if TYPE_CHECKING:
    from scipy.stats.distributions import rv_frozen

type RandomVariable = Any
"""SciPy exports no class that they all share."""


def as_frozen(given: "RandomVariable | rv_frozen") -> "rv_frozen":
    """A continuous random variable as a frozen distribution. Anything else is left as it is."""
    is_discrete = any(kind.__name__ == "DiscreteDistribution" for kind in type(given).__mro__)
    if is_discrete or isinstance(given, type) or not hasattr(given, "icdf"):
        return given
    family = _Entries(given)
    return family(np.arange(family.size).reshape(family.shape))


class _Entries(stats.rv_continuous):  # type: ignore[misc]
    """A family whose one parameter picks an entry of a variable, and so broadcasts and slices."""

    def __init__(self, variable: RandomVariable) -> None:
        self.variable, self.shape = variable, np.shape(variable.support()[0])
        self.size = int(np.prod(self.shape))
        super().__init__(name=str(variable), shapes="entry")

    def _updated_ctor_param(self) -> dict[str, RandomVariable]:
        return {"variable": self.variable}

    def _at(self, method: str, x: Array, entry: Array) -> Array:
        """The variable answers for all entries at once, so each x gets a cell in its own column."""
        x, entry = np.broadcast_arrays(x, entry)
        columns = entry.ravel().astype(int)
        rows = pd.Series(columns).groupby(columns).cumcount().to_numpy()
        table = np.full((rows.max(initial=0) + 1, self.size), 0.5)
        table[rows, columns] = x.ravel()
        with np.errstate(all="ignore"):
            answers = getattr(self.variable, method)(table.reshape(-1, *self.shape))
        return np.reshape(np.reshape(answers, table.shape)[rows, columns], x.shape)

    def _of(self, values: Array, entry: Array) -> Array:
        return np.asarray(np.ravel(values)[np.asarray(entry, dtype=int)])

    def _argcheck(self, entry: Array) -> Array:
        return np.asarray(entry >= 0)

    def _get_support(self, entry: Array) -> tuple[Array, Array]:
        low, high = self.variable.support()
        return self._of(low, entry), self._of(high, entry)

    def _stats(self, entry: Array) -> tuple[Array, Array, None, None]:
        mean, variance = self.variable.mean(), self.variable.variance()
        return self._of(mean, entry), self._of(variance, entry), None, None

    def _pdf(self, x: Array, entry: Array) -> Array:
        return self._at("pdf", x, entry)

    def _logpdf(self, x: Array, entry: Array) -> Array:
        return self._at("logpdf", x, entry)

    def _cdf(self, x: Array, entry: Array) -> Array:
        return self._at("cdf", x, entry)

    def _sf(self, x: Array, entry: Array) -> Array:
        return self._at("ccdf", x, entry)

    def _ppf(self, q: Array, entry: Array) -> Array:
        return self._at("icdf", q, entry)

    def _isf(self, q: Array, entry: Array) -> Array:
        return self._at("iccdf", q, entry)
