"""Columns in units of their own spread, and the rows that lie too far out to be fitted."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from conjugacy.core.arrays import Array, outer, sd
from conjugacy.core.wording import listed
from conjugacy.models.distributions.normal_inverse_wishart.parameters import NIWParameters
from conjugacy.models.gaussian_mixture.candidates import FEWEST_ROWS

_FAR_IN_RANGES, _ROWS_A_STRAY = 3, 10


@dataclass(frozen=True, eq=False)
class Scaling:
    """The `centre` of every column, shape (d,), and the mask of those that are `used`.

    Each of those has a `unit`, and the `fences` (2, used) beyond which a row is left out.
    """

    centre: Array
    used: Array
    unit: Array
    fences: Array

    @classmethod
    def of(cls, values: Array, features: pd.Index) -> Self:
        """From rows (n, d). A column that is constant or empty is not used, unless all are."""
        fences = np.transpose([_fences(column) for column in values.T])
        inside = values[~_are_far(values, fences)]
        centre, unit = np.transpose([_centre_and_sd(column) for column in inside.T])
        used = unit > 8 * np.finfo(float).eps * np.abs(centre)
        if not used.any():
            used, unit = ~np.isnan(centre), np.where(centre == 0, 1, np.abs(centre))
        if (extreme := used & ~((unit > 1e-140) & (unit < 1e140))).any():
            raise ValueError(
                f"The values of column {listed(features[extreme])} are so large or so small that "
                "their squares cannot be held. Use other units."
            )
        return cls(centre, used, unit[used], fences[:, used])

    def of_used(self, values: Array) -> Array:
        return values if self.used.all() else values[:, self.used]

    def inside(self, values: Array) -> Array:
        """The mask of the rows that have a value, and none beyond the fences."""
        cells = self.of_used(values)
        # Two passes settle it for most tables. A NaN fails both comparisons.
        if (cells >= self.fences[0]).all() and (cells <= self.fences[1]).all():
            return np.ones(len(values), dtype=bool)
        return np.asarray(~_are_far(cells, self.fences) & ~np.isnan(values).all(axis=1))

    def standardised(self, values: Array, codes: Array) -> tuple[Array, Array]:
        """The used cells of the rows that are inside, and their codes."""
        if not (kept := self.inside(values)).all():
            values, codes = values[kept], codes[kept]
        cells = self.of_used(values) - self.centre[self.used]
        cells /= self.unit
        return cells, codes

    def in_units(self, means: Array, matrices: Array) -> tuple[Array, Array]:
        """Standardised means (K, F, p) and matrices (B, F, p, p), in the columns' own units."""
        centre, unit = (
            each.reshape(means.shape[1:]) for each in (self.centre[self.used], self.unit)
        )
        return centre + unit * means, matrices * outer(unit)

    def prior_in_units(self, prior: NIWParameters) -> NIWParameters:
        mean, scale = self.in_units(prior.mean, prior.scale)
        return NIWParameters(mean, prior.kappa, prior.nu, scale)


def rounding_of(cells: Array) -> Array:
    """step²/12 for each column whose values mostly repeat, as ratings do. Else 0.

    Such a cell stands for any value within half a step. Taken as exact, each level of the column
    would be a cluster with no spread. A table that only repeats a few points is taken as exact.
    """
    rows, width = cells.shape
    variances = np.zeros(width)
    if len(np.unique(np.nan_to_num(cells), axis=0)) <= min(width + 1, rows / 2):
        return variances
    for j, column in enumerate(cells.T):
        levels = np.unique(known := column[~np.isnan(column)])
        if 1 < len(levels) < len(known) / 2:
            variances[j] = np.quantile(np.diff(levels), 0.5, method="lower") ** 2 / 12
    return variances


def _fences(column: Array) -> tuple[float, float]:
    """Far beyond the range of all but so few rows that they could not be a cluster."""
    known = np.sort(column[~np.isnan(column)])
    depth = min(FEWEST_ROWS - 1, len(known) // _ROWS_A_STRAY)
    if not depth or (low := float(known[depth])) == (high := float(known[-1 - depth])):
        return -np.inf, np.inf
    return low - _FAR_IN_RANGES * (high - low), high + _FAR_IN_RANGES * (high - low)


def _are_far(values: Array, fences: Array) -> Array:
    return np.asarray(((values < fences[0]) | (values > fences[1])).any(axis=1))


def _centre_and_sd(column: Array) -> tuple[float, float]:
    known = column[~np.isnan(column)]
    if not len(known):
        return np.nan, 0.0
    return known[0] + (known - known[0]).mean(), float(sd(known - known[0]))
