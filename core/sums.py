"""Sufficient statistics by group, which add up across batches and are saved."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import ClassVar, Protocol, Self

import numpy as np
import pandas as pd

from conjugacy.core.arrays import Array, frozen, read_only
from conjugacy.core.extremes import Extremes
from conjugacy.core.grouped import GroupedRows, count_of, shaped
from conjugacy.core.labels import align, sources, taken
from conjugacy.core.saving import restored_array, restored_labels, saved_array, saved_labels
from conjugacy.core.types import Json, Label


class Additive(Protocol):
    def __add__(self, other: Self, /) -> Self: ...


def added[K, S: Additive](first: Mapping[K, S], second: Mapping[K, S]) -> dict[K, S]:
    """Every key of both, with the sum where both have it."""
    both = {key: first[key] + second[key] for key in first if key in second}
    return {**first, **second, **both}


@dataclass(frozen=True, eq=False)
class GroupSums:
    """Named `sums` whose first axis is over `groups`, or has length 1 if that is None.

    `dropped` counts the rows that were left out. Statistics that are not plain sums, such as
    central moments, override `combined`. `extremes` are those of the columns, by role, and are not
    saved. Groups with too few data for a fit wait `aside` until more are added.
    """

    groups: pd.Index | None
    sums: Mapping[str, Array]
    dropped: int = 0
    extremes: Mapping[Label, Extremes] = field(default_factory=dict)
    aside: Self | None = None

    names: ClassVar[tuple[str, ...]] = ()
    """The sums that a saved file must hold. With none, it holds what it holds."""
    optional: ClassVar[tuple[str, ...]] = ()
    """Further sums, which an earlier release did not save. They are NaN where they are unknown."""
    when_empty: ClassVar[Mapping[str, float]] = {}
    """What a group with no rows has, where that is not 0."""

    @classmethod
    def of(cls, rows: GroupedRows, terms: Mapping[str, Array | None]) -> Self:
        """Each group's sum of each term, which has a value per row. None counts the rows."""
        sums = {name: rows.sums(values) for name, values in terms.items()}
        return cls(rows.groups, sums, rows.dropped)

    def __getitem__(self, name: str) -> Array:
        return self.sums[name]

    def shaped(self, name: str) -> Array:
        """A sum as a fit shows it: shape (G,), or () with no groups."""
        return read_only(shaped(self.sums[name], self.groups))

    def __add__(self, other: Self) -> Self:
        ours, theirs = self._aligned(other)
        dropped, extremes = self.dropped + other.dropped, added(self.extremes, other.extremes)
        return replace(ours, sums=ours.combined(theirs), dropped=dropped, extremes=extremes)

    def _aligned(self, other: Self) -> tuple[Self, Self]:
        ours, theirs = self.whole(), other.whole()
        groups = align(ours.groups, theirs.groups, "group")
        return ours.over(groups), theirs.over(groups)

    def take(self, chosen: Array) -> Self:
        """The groups that a mask chooses, and no others."""
        assert self.groups is not None
        sums = {name: values[chosen] for name, values in self.sums.items()}
        return replace(self, groups=pd.Index(self.groups.to_numpy()[chosen].tolist()), sums=sums)

    def setting_aside(self, short: Array) -> Self:
        """Without the groups of a mask, which `whole` brings back."""
        return replace(self.take(~short), aside=replace(self.take(short), dropped=0, extremes={}))

    def whole(self) -> Self:
        """With any groups that were set aside."""
        return self if self.aside is None else replace(self, aside=None) + self.aside

    def combined(self, other: Self) -> dict[str, Array]:
        """The sums of two batches that are over the same groups."""
        return {name: values + other[name] for name, values in self.sums.items()}

    def over(self, groups: pd.Index | None) -> Self:
        """The same data over these groups, which include its own."""
        if self.groups is None or groups is None or self.groups.equals(groups):
            return replace(self, groups=groups)
        indices = sources(self.groups, groups)
        sums = {
            name: taken(values, indices, self.when_empty.get(name, 0.0))
            for name, values in self.sums.items()
        }
        return replace(self, groups=groups, sums=sums)

    def same_as(self, other: Self) -> bool:
        """Whether both are of the same rows, but for rounding."""
        if (self.groups is None) != (other.groups is None):
            return False
        ours, theirs = self._aligned(other)
        return ours.is_close(theirs)

    def is_close(self, other: Self) -> bool:
        """As `same_as`, over the same groups."""
        return all(np.allclose(own, other[name], 1e-9, 1e-9) for name, own in self.sums.items())

    def saved(self) -> dict[str, Json]:
        """A name such as "waits/events" is a key within a key, and what is not finite is null."""
        content: dict[str, Json] = {"groups": saved_labels(self.groups)}
        for name, values in self.sums.items():
            if name in self.optional and np.isnan(values).all():
                continue
            folder, _, key = name.rpartition("/")
            (content.setdefault(folder, {}) if folder else content)[key] = saved_array(values)
        return content | {"dropped": self.dropped}

    @classmethod
    def restored(cls, saved: Mapping[str, Json]) -> Self:
        groups = restored_labels(saved["groups"])
        flat: dict[str, Json] = {}
        for key, value in saved.items():
            if isinstance(value, dict):
                flat |= {f"{key}/{inner}": values for inner, values in value.items()}
            elif key not in ("groups", "dropped"):
                flat[key] = value
        sums = {name: cls.restored_sum(name, flat[name], groups) for name in cls.names or flat}
        return cls(groups, sums | cls.restored_optional(flat, groups), int(saved["dropped"]))

    @classmethod
    def restored_optional(
        cls, saved: Mapping[str, Json], groups: pd.Index | None
    ) -> dict[str, Array]:
        unknown = [None] * count_of(groups)
        return {k: frozen(saved.get(k, unknown)).reshape(len(unknown)) for k in cls.optional}

    @classmethod
    def restored_sum(cls, name: str, stored: Json, groups: pd.Index | None) -> Array:
        return restored_array(stored, count_of(groups))
