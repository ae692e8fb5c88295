"""The zeros, the sum of the amounts, and the moments of the positive amounts' logarithms."""

from collections.abc import Mapping
from functools import cached_property
from typing import Self

import numpy as np

from conjugacy.core.arrays import Array
from conjugacy.core.grouped import GroupedRows, read_grouped
from conjugacy.core.sums import GroupSums
from conjugacy.core.types import Json
from conjugacy.models.beta_bernoulli.statistics import Flips
from conjugacy.models.grouped import ratio
from conjugacy.models.normal_means.statistics import EXTREMES, Moments, moments_of

_OWN = ("zeros", "total")
_POWERS = ("squares of amounts", "cubes of amounts", "fourths of amounts")


class Amounts(GroupSums):
    """Each group's `zeros` and `total`, beside the `Moments` of its logarithms."""

    when_empty, optional = Moments.when_empty, _POWERS

    @cached_property
    def logs(self) -> Moments:
        return Moments(self.groups, {name: self[name] for name in Moments.names})

    @property
    def flips(self) -> Flips:
        """Whether each row was positive."""
        return Flips(self.groups, {"successes": self["count"], "failures": self["zeros"]})

    @property
    def rows(self) -> Array:
        return np.asarray(self["zeros"] + self["count"])

    @property
    def average(self) -> Array:
        """The plain mean of all rows, and NaN where there are none."""
        return ratio(self["total"], self.rows)

    @property
    def plain(self) -> Moments:
        """The moments of the amounts themselves, zeros included. NaN where they are unknown."""
        rows, mean, (second, third, fourth) = self.rows, self.average, (self[k] for k in _POWERS)
        with np.errstate(all="ignore"):
            scatter = second - rows * mean**2
            cubes = third - 3 * mean * scatter - rows * mean**3
            fourths = fourth - 4 * mean * cubes - 6 * mean**2 * scatter - rows * mean**4
        zeros = np.where(np.arange(EXTREMES) < self["zeros"][:, None], 0.0, np.nan)
        lowest = np.sort(np.hstack([zeros, np.exp(self["lowest"])]))[:, :EXTREMES]
        # Raw powers hold nothing of a spread that is under a millionth of the mean.
        scatter = np.where(scatter > 1e-12 * rows * mean**2, scatter, np.nan)
        arrays = rows, mean, scatter, cubes, fourths, lowest, np.exp(self["highest"])
        return Moments(self.groups, dict(zip(Moments.names, arrays, strict=True)))

    def combined(self, other: Self) -> dict[str, Array]:
        own = {name: self[name] + other[name] for name in (*_OWN, *_POWERS)}
        return own | self.logs.combined(other.logs)

    def is_close(self, other: Self) -> bool:
        return np.array_equal(self["zeros"], other["zeros"]) and self.logs.is_close(other.logs)

    def saved(self) -> dict[str, Json]:
        own = {name: value for name, value in super().saved().items() if name in _OWN + _POWERS}
        return own | {"logs": self.logs.saved(), "dropped": self.dropped}

    @classmethod
    def restored(cls, saved: Mapping[str, Json]) -> Self:
        logs = Moments.restored(saved["logs"])
        own = {name: cls.restored_sum(name, saved[name], logs.groups) for name in _OWN}
        own |= cls.restored_optional(saved, logs.groups)
        return cls(logs.groups, {**own, **logs.sums}, int(saved["dropped"]))


def read_amounts(values: object, groups: object) -> GroupedRows:
    rows = read_grouped(groups, values=values)
    remedy = "An amount cannot be negative. Leave out refunds, or keep them and use NormalMeans."
    rows.refuse(rows.columns[0] < 0, rows.columns[0], "values", remedy)
    return rows


def sum_amounts(rows: GroupedRows) -> Amounts:
    (amounts,) = rows.columns
    positive = amounts > 0
    logs = GroupedRows((np.log(amounts[positive]),), rows.codes[positive], rows.groups, positive)
    own = {"zeros": rows.sums(~positive), "total": rows.sums(amounts)}
    with np.errstate(over="ignore"):
        squares = (kept := amounts[positive]) * kept
        own |= dict(
            zip(_POWERS, map(logs.sums, (squares, squares * kept, squares**2)), strict=True)
        )
    return Amounts(rows.groups, {**own, **moments_of(logs).sums}, rows.dropped)
