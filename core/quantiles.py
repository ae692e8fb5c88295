"""An exact quantile of values that come in batches, in bounded memory.

Floats are ordered as their bit patterns. A pass counts the values by their leading bits, and the
next one looks only within the bins that hold the quantile, as in Munro and Paterson (1980).
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from conjugacy.core.arrays import Array

_MOST_BINS = 1 << 18
_ALL_BITS = np.iinfo(np.int64)


def _ordered(bits: Array) -> Array:
    """Integers that rise with the floats of these bits. It is its own inverse."""
    return np.where(bits < 0, bits ^ _ALL_BITS.max, bits)


@dataclass(frozen=True, eq=False)
class Histogram:
    """`counts` by ascending `keys`, which lack their last `shift` bits, and the count `below`."""

    keys: Array
    counts: Array
    shift: int
    below: int
    total: int

    @classmethod
    def of(cls, values: Array, low: int = _ALL_BITS.min, high: int = _ALL_BITS.max) -> Self:
        """Of the values whose keys lie from `low` to `high`. NaN is no value."""
        keys = _ordered((values[~np.isnan(values)] + 0.0).view(np.int64))
        distinct, counts = np.unique(keys[(keys >= low) & (keys <= high)], return_counts=True)
        return cls._bounded(distinct, counts, 0, int((keys < low).sum()), len(keys))

    @classmethod
    def _bounded(cls, keys: Array, counts: Array, shift: int, below: int, total: int) -> Self:
        """From sorted keys, which may repeat."""
        while len(starts := np.flatnonzero(np.append(True, keys[1:] != keys[:-1]))) > _MOST_BINS:
            keys, shift = keys >> 8, shift + 8
        if len(keys):
            keys, counts = keys[starts], np.add.reduceat(counts, starts)
        return cls(keys, counts, shift, below, total)

    def __add__(self, other: Self) -> Self:
        shift = max(self.shift, other.shift)
        keys = np.concatenate([each.keys >> (shift - each.shift) for each in (self, other)])
        order = np.argsort(keys, kind="stable")
        counts, below = np.append(self.counts, other.counts)[order], self.below + other.below
        return self._bounded(keys[order], counts, shift, below, self.total + other.total)

    @property
    def values(self) -> Array | None:
        """The distinct values, unless they are too many."""
        return None if self.shift else _ordered(self.keys).view(float)


type Pass = Callable[[Callable[[Array], Histogram]], Histogram]
"""Sums a function of each batch of values."""


def quantile(level: float, first: Histogram, over_batches: Pass) -> float:
    """As NumPy's, from the histogram of all the values, of which there is at least one.

    >>> values = np.array([4.0, 1.0, np.nan, 9.0, 2.0])
    >>> quantile(0.5, Histogram.of(values), lambda count: count(values))
    3.0
    """
    found, place = first, level * (first.total - 1)
    while True:
        ranks = [np.floor(place), np.ceil(place)]
        at = np.searchsorted(found.below + found.counts.cumsum(), ranks, "right")
        if (values := found.values) is not None:
            return float(np.interp(place % 1, [0, 1], values[at]))
        first_bin, last_bin = found.keys[at].tolist()
        low, high = first_bin << found.shift, ((last_bin + 1) << found.shift) - 1
        found = over_batches(partial(Histogram.of, low=low, high=high))
