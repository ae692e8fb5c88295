"""The count, the means and a square root of the scatter of each group's pairs.

A pair is a unit's numerator s and its denominator d. A root keeps the digits of s − r d, which the
scatter itself loses when s is nearly proportional to d.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from types import MappingProxyType
from typing import Self

import numpy as np
import pandas as pd

from conjugacy.core.arrays import Array, frozen
from conjugacy.core.extremes import Extremes, extremes_by_name
from conjugacy.core.grouped import GroupedRows, count_of, read_grouped, require_length
from conjugacy.core.labels import as_column
from conjugacy.core.sums import GroupSums, added
from conjugacy.core.types import Json, Label
from conjugacy.core.units import UnitSums
from conjugacy.models.grouped import ratio

_SHAPES = {"mean": (2,), "root": (2, 2), "farthest": (2,)}
_EXAMPLES = 4


@dataclass(frozen=True, eq=False)
class PairSums(GroupSums):
    """Each group's `count` of units, their `mean` (G, 2) and an upper `root` (G, 2, 2).

    rootᵀ root is the scatter. `rows` counts the rows behind the units, and `negative` the units
    with a number below 0. `farthest` (G, 2) is the pair that lies farthest from its group's ratio,
    or NaN. So many `shared` units have rows in several groups; that is not saved.
    """

    shared: int = 0
    shared_examples: tuple[Label, ...] = ()

    names = ("count", "rows", "negative", *_SHAPES)
    when_empty = MappingProxyType({"farthest": np.nan})

    @property
    def observed(self) -> Array:
        """Σ s / Σ d, or NaN."""
        numerator, denominator = self["mean"].T
        return ratio(numerator * np.sign(denominator), np.abs(denominator))

    @property
    def residual_squares(self) -> Array:
        """Σ (s − r d)² at each group's observed r."""
        r = np.nan_to_num(self.observed)
        return np.asarray(((self["root"][..., 0] - r[:, None] * self["root"][..., 1]) ** 2).sum(1))

    @property
    def farthest_residual(self) -> Array:
        return _residuals(self["farthest"], self.observed)

    def combined(self, other: Self) -> dict[str, Array]:
        """Scatters add, with a term for the gap of the means (Chan, Golub and LeVeque 1983)."""
        sums = {name: self[name] + other[name] for name in ("count", "rows", "negative")}
        share, gap = other["count"] / np.maximum(sums["count"], 1), other["mean"] - self["mean"]
        between = np.sqrt(self["count"] * share)[:, None, None] * gap[:, None]
        stacked = np.concatenate([self["root"], other["root"], between], axis=1)
        sums |= {"mean": self["mean"] + share[:, None] * gap, "root": np.linalg.qr(stacked, "r")}
        observed = replace(self, sums=sums).observed
        ours, theirs = (np.abs(_residuals(each["farthest"], observed)) for each in (self, other))
        is_theirs = (theirs > ours) | np.isnan(ours)
        return sums | {
            "farthest": np.where(is_theirs[:, None], other["farthest"], self["farthest"])
        }

    def is_close(self, other: Self) -> bool:
        ours, theirs = (each["root"].mT @ each["root"] for each in (self, other))
        sds = np.sqrt(np.einsum("gii->gi", ours) / np.maximum(self["count"], 1)[:, None])
        slack = 1e-7 * sds + 1e-12 * np.abs(self["mean"])
        room = self["count"][:, None, None] * slack[:, :, None] * (sds + slack)[:, None]
        return bool(
            np.array_equal(self["count"], other["count"])
            and (np.abs(self["mean"] - other["mean"]) <= slack).all()
            and (np.abs(ours - theirs) <= room + room.mT).all()
        )

    @classmethod
    def restored_sum(cls, name: str, stored: Json, groups: pd.Index | None) -> Array:
        if name in _SHAPES:
            return frozen(stored).reshape(count_of(groups), *_SHAPES[name])
        return super().restored_sum(name, stored, groups)

    @classmethod
    def of_products(cls, groups: pd.Index | None, count: Array, *sums: Array) -> Self:
        """From Σ s, Σ d, Σ s², Σ s d and Σ d², of pairs that are not negative."""
        s, d, ss, sd, dd = sums
        n = np.maximum(count, 1)
        first = np.sqrt(np.maximum(ss - s * s / n, 0))
        cross = np.nan_to_num(ratio(sd - s * d / n, first))
        left = dd - d * d / n - cross**2
        second = np.sqrt(np.where(left > 1e-12 * dd, left, 0))
        cross = np.where(cross**2 > 1e-12 * dd, cross, 0)
        arrays = count, count, 0 * n, np.stack([s, d], 1) / n[:, None], _root(first, cross, second)
        return cls(
            groups, dict(zip(cls.names, (*arrays, np.full((len(n), 2), np.nan)), strict=True))
        )


def _residuals(pairs: Array, observed: Array) -> Array:
    return np.asarray(pairs[:, 0] - np.nan_to_num(observed) * pairs[:, 1])


def _root(first: Array, cross: Array, second: Array) -> Array:
    return np.stack([first, cross, 0 * first, second], axis=1).reshape(-1, 2, 2)


def read_pairs(
    numerators: object, denominators: object = None, groups: object = None
) -> GroupedRows:
    """Rows whose columns are s and d, which is 1 unless given."""
    given = 1.0 if denominators is None else denominators
    return read_grouped(groups, numerators=numerators, denominators=given)


def sum_pairs(units: GroupedRows, rows: Array | None = None) -> PairSums:
    """Of one pair for each unit, behind which stand so many `rows`. The QR is Gram–Schmidt's."""
    count, codes = units.sums(), units.codes.astype(np.intp)
    with np.errstate(over="ignore", invalid="ignore"):
        (mean_s, s), (mean_d, d) = (_centred(units, column, count) for column in units.columns)
        squares = units.sums(s * s)
        slope = np.nan_to_num(ratio(units.sums(s * d), squares))
        first, second = np.sqrt(squares), np.sqrt(units.sums((d - slope[codes] * s) ** 2))
    if not np.isfinite([first, second]).all():
        raise ValueError("The values are too large to square as floats. Rescale them.")
    found = {
        "count": count,
        "rows": count if rows is None else units.sums(rows),
        "negative": units.sums(np.minimum(*units.columns) < 0),
        "mean": np.stack([mean_s, mean_d], axis=1),
        "root": _root(first, slope * first, second),
    }
    observed = np.nan_to_num(PairSums(units.groups, found).observed)
    distances, most = np.abs(s - observed[codes] * d), np.zeros(len(count))
    np.maximum.at(most, codes, distances)
    at, farthest = np.flatnonzero(distances == most[codes]), np.full((len(count), 2), np.nan)
    farthest[codes[at]] = np.stack([column[at] for column in units.columns], axis=1)
    return PairSums(units.groups, found | {"farthest": farthest}, units.dropped)


def _centred(units: GroupedRows, column: Array, count: Array) -> tuple[Array, Array]:
    """The means, and the column less them. A second pass leaves equal values at exactly 0."""
    mean = np.zeros(len(count))
    for _ in range(2):
        shift = units.sums(column) / np.maximum(count, 1)
        mean, column = mean + shift, column - shift[units.codes]
    return mean, column


@dataclass(frozen=True)
class PairsByUnit:
    """Rows on their way to being pairs. Batches add up, and `settled` gives their statistics."""

    units: UnitSums
    extremes: Mapping[Label, Extremes]
    dropped: int

    @classmethod
    def of(cls, numerators: object, denominators: object, groups: object, unit: object) -> Self:
        rows, ids = read_pairs(numerators, denominators, groups), as_column(unit, "unit")
        require_length(len(ids), "unit", len(rows.kept), "numerators")
        terms = dict(zip("sd", rows.columns, strict=True))
        units = UnitSums.of(ids[rows.kept] if rows.dropped else ids, terms, rows.codes, rows.groups)
        return cls(units, extremes_by_name(measurements_of(rows)), rows.dropped + units.dropped)

    def __add__(self, other: Self) -> Self:
        extremes = added(self.extremes, other.extremes)
        return type(self)(self.units + other.units, extremes, self.dropped + other.dropped)

    def settled(self) -> PairSums:
        cells = self.units.cells
        kept = np.broadcast_to(True, len(cells))
        pairs = GroupedRows((cells.sums["s"], cells.sums["d"]), cells.codes, cells.groups, kept)
        return replace(
            sum_pairs(pairs, cells.rows),
            dropped=self.dropped,
            extremes=self.extremes,
            shared=len(cells.shared),
            shared_examples=tuple(cells.shared[:_EXAMPLES].tolist()),
        )


def measurements_of(rows: GroupedRows) -> dict[Label, Array]:
    return dict(zip(("outcome", "size"), rows.columns, strict=True))
