"""Draws from any sampler, brought to a posterior's names, shapes and order of labels."""

from collections import Counter
from dataclasses import dataclass, field
from itertools import permutations

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from conjugacy.core.arrays import Array
from conjugacy.core.errors import warn
from conjugacy.core.labels import label_order
from conjugacy.core.types import DrawsLike, Label, Names
from conjugacy.core.wording import listed, quoted
from conjugacy.inference.mcmc.draw_names import (
    Chosen,
    Columns,
    entries_at,
    entries_by_position,
    entry_labels,
    is_parameter,
    resolve_names,
    used_names,
)
from conjugacy.inference.mcmc.draw_sources import (
    DIVERGENCE_NAMES,
    Opened,
    Variables,
    open_draws,
    with_chains,
)
from conjugacy.models.distributions.distribution import ParameterSpace


@dataclass(frozen=True)
class Draws:
    """Arrays of shape (chain, draw, ...) under the posterior's names, and the sampler's statistics.

    `absent` masks the entries, NaN in `values`, of variables that came with only some labels.
    """

    values: dict[str, Array]
    sample_stats: xr.Dataset | None = None
    absent: dict[str, Array] = field(default_factory=dict)

    @property
    def size(self) -> tuple[int, int]:
        """(chains, draws)."""
        chains, draws = next(iter(self.values.values())).shape[:2]
        return chains, draws

    @property
    def flat(self) -> dict[str, Array]:
        """The arrays with the chains joined."""
        return {name: v.reshape(-1, *v.shape[2:]) for name, v in self.values.items()}

    @property
    def divergences(self) -> int | None:
        """None if the sampler did not record them."""
        for name in DIVERGENCE_NAMES:
            if self.sample_stats is not None and name in self.sample_stats:
                return int(self.sample_stats[name].sum())
        return None


@dataclass(frozen=True)
class Reading:
    """Draws, and what was unsure in reading them.

    `by_position` is the other reading, where numbers could be labels or positions, and `ambiguity`
    says where. `lookalikes` are unmatched names that could hold each variable that is missing.
    """

    draws: Draws
    by_position: Draws | None
    ambiguity: str
    lookalikes: dict[str, list[str]]


def read_draws(
    source: DrawsLike | Opened, space: ParameterSpace, names: Names | None = None
) -> Draws:
    """Draws of the variables of `space` that the source holds, each with all of its entries."""
    reading = read_all(source, space, names)
    for name, absent in reading.draws.absent.items():
        raise ValueError(
            f"The draws lack {space.entry_name(name, int(absent.argmax()))}. "
            f"Give draws of every entry of {name}."
        )
    if reading.by_position is not None:
        warn(f"{reading.ambiguity} They were read as labels.")
    return reading.draws


def read_all(
    source: DrawsLike | Opened, space: ParameterSpace, names: Names | None = None
) -> Reading:
    """Whatever the source holds of `space`."""
    opened = open_draws(source)
    variables, statistics = opened.variables, opened.statistics
    chosen = resolve_names(names, space, list(variables), columns=True)
    matcher = _Matcher(space)
    draws, other = matcher.draws(variables, chosen, statistics), None
    if matcher.ambiguity:
        other = _Matcher(space, by_position=True).draws(variables, chosen, statistics)
    used = set(used_names(chosen))
    spare = {name: variables[name] for name in variables if name not in used and is_parameter(name)}
    lookalikes = {
        name: found
        for name in space.variables
        if name not in chosen and (found := _lookalikes(spare, space.shape(name), draws.size))
    }
    return Reading(draws, other, matcher.ambiguity, lookalikes)


def aligned(variable: ArrayLike, space: ParameterSpace, name: str) -> Array:
    """One variable as floats of shape (chain, draw, *space.shape(name))."""
    return _Matcher(space, whole=True).array(variable, name)


def _lookalikes(spare: Variables, shape: tuple[int, ...], size: tuple[int, int]) -> list[str]:
    """Variables with as many entries, whole or in parts: a matrix for each class, say."""
    entries: Counter[str] = Counter()
    for name, values in spare.items():
        entries[str(name).partition("[")[0]] += np.size(values) // (size[0] * size[1])
    needed = int(np.prod(shape))
    parts = {int(np.prod(shape[axis:])) for axis in range(len(shape) + 1)}
    sizes = Counter(entries.values())
    return [name for name, n in entries.items() if n in parts and n * sizes[n] >= needed]


class _Matcher:
    """Puts entries in the posterior's order, and notes any that are absent or in doubt."""

    def __init__(
        self, space: ParameterSpace, by_position: bool = False, whole: bool = False
    ) -> None:
        self._space, self._by_position, self._whole = space, by_position, whole
        self._absent: dict[str, Array] = {}
        self.ambiguity = ""

    def draws(self, variables: Variables, chosen: Chosen, statistics: xr.Dataset | None) -> Draws:
        values = {
            name: self._gathered(variables, theirs, name)
            if isinstance(theirs, dict)
            else self.array(variables[theirs], name)
            for name, theirs in chosen.items()
        }
        sizes = {name: array.shape[:2] for name, array in values.items()}
        if len(set(sizes.values())) > 1 or 0 in next(iter(sizes.values())):
            raise ValueError(
                f"The variables need the same, positive numbers of (chains, draws); got {sizes}."
            )
        return Draws(values, statistics, self._absent)

    def array(self, variable: ArrayLike, name: str) -> Array:
        shape = self._space.shape(name)
        if isinstance(variable, xr.DataArray):
            values = self._labelled(with_chains(variable), name)
        else:
            values = _real(variable, name)
            if values.ndim == len(shape) + 1 and values.shape[1:] == shape:
                values = values[None]
        given, needed = ([n for n in lengths if n != 1] for lengths in (values.shape[2:], shape))
        if values.ndim < 2 or given != needed:
            dims = ", ".join(("chain", "draw", *self._space.variables[name].dims))
            raise ValueError(
                f"The draws of {name} have shape {values.shape}, but the posterior needs ({dims}), "
                f"with shape {shape} for each draw. Are they draws of this model?"
            )
        return values.reshape(*values.shape[:2], *shape)

    def _gathered(self, variables: Variables, columns: Columns, name: str) -> Array:
        """A variable that came as one scalar for each entry."""
        shape, labels = self._space.shape(name), entry_labels(self._space, name)
        by_label, by_position = entries_at(columns, labels), entries_by_position(columns, shape)
        what = f"The numbers in {listed(columns.values(), 3)}"
        entries = self._settled(by_label, by_position, what, name)
        if entries is None or len(set(entries)) < len(entries):
            raise ValueError(
                f"The draws have {listed(columns.values())}, but the entries of {name} are "
                f"{listed(map(', '.join, labels))}. Label them so, or number them all from 0 or 1."
            )
        scalars = [variables[column] for column in columns.values()]
        scalars = [
            with_chains(v) if isinstance(v, xr.DataArray) else np.atleast_2d(v) for v in scalars
        ]
        if len({np.shape(v) for v in scalars}) > 1 or np.ndim(scalars[0]) > 2:
            raise ValueError(
                f"Each of {listed(columns.values())} must have the shape (chain, draw)."
            )
        values = self._placed(_real(np.stack(scalars, axis=-1), name), entries, len(labels), 2)
        if len(entries) < len(labels):
            self._absent[name] = ~np.isin(np.arange(len(labels)), entries).reshape(shape)
        return values.reshape(*values.shape[:2], *shape)

    def _settled(
        self, by_label: list[int] | None, by_position: list[int] | None, what: str, name: str
    ) -> list[int] | None:
        if by_label is None or by_position is None or by_label == by_position:
            return by_label or by_position
        self.ambiguity = (
            f"{what} may be positions, or the labels of {name}, which are the same numbers in "
            "another order. Give the draws the posterior's labels and dimension."
        )
        return by_position if self._by_position else by_label

    @staticmethod
    def _placed(values: Array, entries: list[int], length: int, axis: int) -> Array:
        if entries == list(range(length)):
            return values
        shape = (*values.shape[:axis], length, *values.shape[axis + 1 :])
        placed = np.full(shape, np.nan, values.dtype)
        np.moveaxis(placed, axis, 0)[entries] = np.moveaxis(values, axis, 0)
        return placed

    def _labelled(self, variable: xr.DataArray, name: str) -> Array:
        space = self._space
        ours = space.variables[name].dims
        variable = _with_rank(variable, ours)
        if len(ours) != variable.ndim - 2:
            return _real(variable, name)

        def agreement(dims: tuple[Label, ...]) -> tuple[int, int, int]:
            pairs = list(zip(ours, dims, strict=True))
            return (
                sum(dim == other for dim, other in pairs),
                sum(len(space.coords[dim]) == variable.sizes[other] for dim, other in pairs),
                sum(
                    label_order(space.coords[dim], variable.indexes.get(other)) is not None
                    and _counted(variable.get_index(other)) is None
                    for dim, other in pairs
                ),
            )

        dims = max(permutations(variable.dims[2:]), key=agreement)
        values = _real(variable.transpose("chain", "draw", *dims), name)
        present = np.ones((1, 1, *values.shape[2:]))
        for axis, (dim, other) in enumerate(zip(ours, dims, strict=True), start=2):
            if (entries := self._along(variable, other, dim, name)) is not None:
                length = len(space.coords[dim])
                values = self._placed(values, entries, length, axis)
                present = self._placed(present, entries, length, axis)
        if np.isnan(present).any():
            self._absent[name] = np.isnan(present[0, 0])
        return values

    def _along(self, variable: xr.DataArray, other: Label, dim: str, name: str) -> list[int] | None:
        """Where each of the draws' entries belongs on one dimension. None leaves them in place."""
        labels, given = self._space.coords[dim], variable.indexes.get(other)
        if given is None:
            return None
        given = given.map(_decoded)
        if not labels.is_unique and list(map(str, given)) == list(map(str, labels)):
            return None
        positions = _counted(given)
        if len(given) == len(labels):
            if (order := label_order(given, labels)) is not None:
                # Under the posterior's own dimension, numbers out of order are plainly labels.
                doubtful = positions if other != dim or given.is_monotonic_increasing else None
                what = f"The coordinates {listed(given, 3)} of {quoted(other)}"
                return self._settled(order.tolist(), doubtful, what, name)
            if positions is not None or labels.equals(pd.RangeIndex(len(labels))):
                return positions
        return self._subset(given, other, dim, name)

    def _subset(self, given: pd.Index, other: Label, dim: str, name: str) -> list[int] | None:
        """As `_along`, for labels that are not all of ours."""
        labels, is_count = self._space.coords[dim], _counted(given) is not None
        if not self._whole and given.is_unique and (other == dim or not is_count):
            some = entries_at([str(label) for label in given], [(label,) for label in labels])
            if some:
                return some
        if is_count:
            return None
        raise ValueError(
            f"Along {quoted(other)} the draws of {name} are labelled {listed(given)}, but the "
            f"posterior has {listed(labels)}. Use those labels, or none to match by position."
        )


def _decoded(label: Label) -> Label:
    return label.decode() if isinstance(label, bytes) else label


def _with_rank(variable: xr.DataArray, dims: tuple[str, ...]) -> xr.DataArray:
    """Restore a dimension that `sel` dropped, and drop those that a long frame broadcast over."""
    for dim in dims:
        if dim in variable.coords and dim not in variable.dims and not variable[dim].ndim:
            variable = variable.expand_dims(dim, axis=-1)
    for extra in [dim for dim in variable.dims[2:] if dim not in dims]:
        if variable.ndim - 2 > len(dims):
            variable = _without_repeats(variable, extra)
    return variable


def _without_repeats(variable: xr.DataArray, dim: Label) -> xr.DataArray:
    """Without a dimension, if nothing changes along it."""
    first = variable.isel({dim: 0}, drop=True)
    return first if (variable == first).all() else variable


def _counted(index: pd.Index) -> list[int] | None:
    """Positions, if these are the numbers from 0 or 1 that samplers give for want of labels."""
    if not pd.api.types.is_integer_dtype(index) or not len(index) or index.min() not in (0, 1):
        return None
    positions = (index - index.min()).tolist()
    return list(positions) if sorted(positions) == list(range(len(index))) else None


def _real(variable: ArrayLike, name: str) -> Array:
    values = np.asarray(variable)
    if values.dtype.kind not in "fiub":
        raise ValueError(
            f"The draws of {name} are {values.dtype}, not real numbers. In a file, look for text "
            "among them, a row of units, or decimal commas."
        )
    return values if values.dtype in (np.float32, np.float64) else values.astype(float)
