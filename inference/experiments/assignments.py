"""Which arm each ID was in, to find the units that were in several."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from conjugacy.core.arrays import Array
from conjugacy.core.identifiers import Repeats, are_given
from conjugacy.core.labels import positions
from conjugacy.core.types import Label
from conjugacy.core.units import Cells, UnitSums

MOST_ROWS = 2_000_000
# An ID names units if it hardly repeats, or if its rows mostly stay in one arm. A shop's does not.
_HARDLY_REPEATS, _MOSTLY_STAYS = 0.4, 0.25


@dataclass(frozen=True)
class Crossing:
    """`count` of the `total` IDs are in several arms. Both are estimates unless `exact`."""

    count: int
    total: int
    examples: list[Label]
    exact: bool = True

    @classmethod
    def of(cls, cells: Cells) -> Self | None:
        """None if no ID is in several."""
        shared = cells.shared
        return cls(len(shared), cells.units, shared[:4].tolist()) if len(shared) else None


@dataclass(frozen=True, eq=False)
class Assignments:
    """The rows of each ID in each arm.

    So that memory stays bounded, one ID in 2^`halvings` is kept. They are chosen by their hash, so
    an ID keeps all of its rows or none: the distinct sampling of Gibbons (2001).
    """

    units: UnitSums
    halvings: int = 0

    @classmethod
    def of(cls, ids: pd.Series, arms: pd.Categorical) -> Self:
        halvings = _halvings_for(len(ids))
        kept = are_given(ids) & _are_kept(ids, halvings)
        return cls(UnitSums.of(ids[kept], {}, arms.codes[kept], arms.categories), halvings)

    def __add__(self, other: Self) -> Self:
        halvings = max(self.halvings, other.halvings)
        units = self.thinned(halvings).units + other.thinned(halvings).units
        more = _halvings_for(sum(map(len, units.parts)))
        return type(self)(units, halvings).thinned(halvings + more)

    def thinned(self, halvings: int) -> Self:
        if halvings == self.halvings:
            return self
        parts = [part.where(_are_kept(part.ids, halvings)) for part in self.units.parts]
        return type(self)(UnitSums(parts), halvings)

    def repeats(self, name: str) -> Repeats | None:
        return Repeats.of(name, self.units.cells, is_sample=self.halvings > 0)

    def crossing(self, arms: pd.Index, surely_units: bool) -> Crossing | None:
        """The IDs that are in several of these arms, if any are and the column names units."""
        cells = self.units.cells
        cells = cells.where((positions(pd.Index(cells.groups), arms) >= 0)[cells.codes])
        if (found := Crossing.of(cells)) is None:
            return None
        repeated = len(cells.shared.union(cells.ids[cells.rows > 1], sort=False).unique())
        hardly_repeats = found.total >= _HARDLY_REPEATS * cells.rows.sum()
        if not (surely_units or hardly_repeats or found.count < _MOSTLY_STAYS * repeated):
            return None
        count, total = found.count << self.halvings, found.total << self.halvings
        return Crossing(count, total, found.examples, not self.halvings)


def _halvings_for(entries: int) -> int:
    return int(np.ceil(np.log2(max(entries / MOST_ROWS, 1))))


def _are_kept(ids: pd.Series | pd.Index, halvings: int) -> Array:
    if not halvings:
        return np.ones(len(ids), bool)
    hashes = pd.util.hash_pandas_object(pd.Series(ids), index=False, categorize=False)
    return np.asarray(hashes.to_numpy() < 2**64 >> halvings)
