"""Which arm each ID was in, to find the units that were in several."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_numeric_dtype

from conjugacy.core.types import Label

MOST_ROWS = 2_000_000
# An ID names units if it hardly repeats, or if its rows mostly stay in one arm. A shop's does not.
_HARDLY_REPEATS, _MOSTLY_STAYS = 0.4, 0.25
# Nobody asked for the column, so one of lists, bytes or mixed types is passed over.
_PLAIN = ("string", "integer", "floating", "categorical")
_NO_ID = ("", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "None", "-")


@dataclass(frozen=True)
class Crossing:
    """`count` of the `total` IDs are in several arms. Both are estimates unless `exact`."""

    count: int
    total: int
    examples: list[Label]
    exact: bool


@dataclass(frozen=True, eq=False)
class Assignments:
    """The IDs of rows, in `parts` that each belong to one arm.

    So that memory stays bounded, one ID in 2^`halvings` is kept. They are chosen by their hash, so
    an ID keeps all of its rows or none: the distinct sampling of Gibbons (2001).
    """

    parts: Sequence[tuple[Label, pd.Series]]
    halvings: int = 0

    @classmethod
    def of(cls, ids: pd.Series, arms: pd.Categorical) -> Self:
        given = ids.notna().to_numpy() & (infer_dtype(ids) in _PLAIN)
        if given.any() and not is_numeric_dtype(ids):
            given = given & ~ids.isin(_NO_ID).to_numpy(bool)
        each, cells = enumerate(arms.categories.tolist()), ids.array
        return cls(
            [(arm, pd.Series(cells[given & (arms.codes == i)])) for i, arm in each]
        ).bounded()

    def __add__(self, other: Self) -> Self:
        halvings = max(self.halvings, other.halvings)
        parts = [*self.thinned(halvings).parts, *other.thinned(halvings).parts]
        return type(self)(parts, halvings).bounded()

    @property
    def rows(self) -> int:
        return sum(len(ids) for _, ids in self.parts)

    def bounded(self) -> Self:
        excess = np.log2(max(self.rows / MOST_ROWS, 1))
        return self.thinned(self.halvings + int(np.ceil(excess)))

    def thinned(self, halvings: int) -> Self:
        if halvings == self.halvings:
            return self
        parts = []
        for arm, ids in self.parts:
            hashes = pd.util.hash_pandas_object(ids, index=False, categorize=False).to_numpy()
            parts.append((arm, pd.Series(ids.array[hashes < 2**64 >> halvings])))
        return type(self)(parts, halvings)

    def crossing(self, arms: pd.Index, surely_units: bool) -> Crossing | None:
        """The IDs that are in several of these arms, if any are and the column names units."""
        by_arm = [pd.concat([ids for own, ids in self.parts if own == arm]) for arm in arms]
        if (everyone := pd.concat(by_arm)).empty or everyone.is_unique:
            return None
        once_an_arm = pd.concat([ids.drop_duplicates() for ids in by_arm])
        crossed = once_an_arm[once_an_arm.duplicated()].drop_duplicates()
        total, repeated = everyone.nunique(), everyone[everyone.duplicated()].nunique()
        are_units = (
            total >= _HARDLY_REPEATS * len(everyone) or len(crossed) < _MOSTLY_STAYS * repeated
        )
        if not (len(crossed) and (surely_units or are_units)):
            return None
        counts = (int(n) << self.halvings for n in (len(crossed), total))
        return Crossing(next(counts), next(counts), crossed.head(4).tolist(), not self.halvings)
