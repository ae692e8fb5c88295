"""The containers and layouts that draws come in, opened to variables by (chain, draw)."""

import os
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from conjugacy.core.arrays import Array
from conjugacy.core.types import DrawsLike
from conjugacy.core.wording import listed, quoted
from conjugacy.inference.mcmc.draw_files import is_csv, read_chains, read_netcdf

DIVERGENCE_NAMES = ("diverging", "divergent__", "divergent", "is_divergent", "numerical_error")
"""As PyMC, NumPyro, Stan, BlackJAX and Turing call the flag."""
_COUNTERS = {
    "chain": ("chain", "chain__", ".chain"),
    "draw": ("draw", "iter__", ".iteration", "iteration", "draw__", ".draw"),
}

type Variables = Mapping[Any, Any]
"""Arrays of any kind, by names of any kind."""


@dataclass(frozen=True)
class Opened:
    """The variables and the sampler's statistics. `interface` is a library that signed them."""

    variables: Variables
    statistics: xr.Dataset | None
    interface: str = ""


def open_draws(source: DrawsLike | Opened) -> Opened:
    """From a DataTree, Dataset, frame or dict, a netCDF file, or CSV files of one chain each."""
    if isinstance(source, Opened):
        return source
    if paths := _paths_in(source):
        is_netcdf = len(paths) == 1 and not is_csv(paths[0])
        source = read_netcdf(paths[0]) if is_netcdf else read_chains(paths)
    if isinstance(source, xr.DataTree):
        return _of_tree(source)
    if isinstance(source, xr.DataArray):
        source = _of_array(source)
    elif hasattr(source, "columns"):
        source = _of_frame(source)
    if not isinstance(source, Mapping) or not len(source):
        raise ValueError(
            "Draws must be a DataTree, a Dataset, a frame, a dict of arrays, or paths of netCDF or "
            f"CSV files, and not empty; got {type(source).__name__}. For one array, pass a dict."
        )
    return _of_mapping(source)


def _paths_in(source: object) -> list[Path]:
    given = source if isinstance(source, list | tuple) else [source]
    paths = [Path(each) for each in given if isinstance(each, str | os.PathLike)]
    return paths if len(paths) == len(given) else []


def _of_mapping(source: Variables) -> Opened:
    """Groups as ArviZ has them, the columns of a frame, or else an array for each variable."""
    if isinstance(source.get("posterior"), Mapping):
        opened, flags = (
            open_draws(source["posterior"]),
            _divergences(source.get("sample_stats", {})),
        )
        return replace(opened, statistics=flags or opened.statistics)
    if _holds_columns(source):
        source = _of_frame(pd.DataFrame(source))
    variables = {name: source[name] for name in source if name not in DIVERGENCE_NAMES}
    attrs = getattr(source, "attrs", {})
    interface = attrs.get("modeling_interface") or attrs.get("inference_library", "")
    return Opened(variables, _divergences(source), interface)


def _holds_columns(source: Variables) -> bool:
    has_chains = not isinstance(source, xr.Dataset) and any(n in source for n in _COUNTERS["chain"])
    return has_chains and all(np.ndim(values) == 1 for values in source.values())


def _divergences(source: Variables) -> xr.Dataset | None:
    for name in DIVERGENCE_NAMES:
        if name in source:
            flags = np.nan_to_num(np.atleast_2d(np.asarray(source[name], dtype=float))) != 0
            return xr.Dataset({"diverging": (("chain", "draw"), flags.reshape(len(flags), -1))})
    return None


def _of_tree(tree: xr.DataTree) -> Opened:
    posterior = tree.children.get("posterior", tree)
    if not posterior.data_vars:
        raise ValueError(
            f"The draws have no posterior group, only {listed(tree.children) or 'nothing'}. "
            "Pass the result of sampling the posterior."
        )
    opened = open_draws(posterior.to_dataset())
    statistics = posterior.siblings.get("sample_stats") if posterior.name == "posterior" else None
    statistics = tree.children.get("sample_stats", statistics)
    return replace(opened, statistics=statistics.to_dataset()) if statistics else opened


def _of_array(array: xr.DataArray) -> Variables:
    """One variable, or all of them side by side as ArviZ's `dataset_to_dataarray` puts them."""
    for dim in ("label", "variable"):
        if dim in array.indexes and (array.name is None or "variable" in array.coords):
            return {
                name: array.isel({dim: i}, drop=True) for i, name in enumerate(array.indexes[dim])
            }
    return {array.name: array}


def _of_frame(frame: pd.DataFrame) -> xr.Dataset:
    """A row for each draw. Columns or index levels may say which chain and draw it is."""
    frame = _with_plain_axes(frame)
    levels = [name for name in frame.index.names if name is not None]
    if {"chain", "draw"} < set(levels):
        long: xr.Dataset = frame.to_xarray()
        return long
    frame = frame.reset_index([name for name in levels if name not in frame])
    kept = frame.drop(columns=[n for names in _COUNTERS.values() for n in names], errors="ignore")
    columns = {name: ("sample", column.to_numpy()) for name, column in kept.items()}
    return xr.Dataset(columns, {role: ("sample", c) for role, c in _counters(frame).items()})


def _with_plain_axes(frame: pd.DataFrame) -> pd.DataFrame:
    """Any library's frame in pandas, with one level of columns and no stacked index."""
    if not isinstance(frame, pd.DataFrame):
        frame = pd.DataFrame({name: np.asarray(frame[name]) for name in frame.columns})
    if frame.columns.nlevels > 1:
        frame = frame.set_axis(frame.columns.get_level_values(0), axis=1)
    if len(frame) and frame.index.nlevels == 1 and isinstance(frame.index[0], tuple):
        frame = frame.set_axis(pd.MultiIndex.from_tuples(frame.index, names=("chain", "draw")))
    if frame.index.nlevels > 1 and "sample" in frame.index.names:
        frame = frame.droplevel("sample")
    return frame


def _counters(frame: pd.DataFrame) -> dict[str, Array]:
    """Each row's draw and, if a column says it, its chain."""
    counters = {}
    for role, names in _COUNTERS.items():
        # A column of fractions counts nothing, whatever its name, and must not reorder the rows.
        if found := [name for name in names if name in frame and _is_whole(frame[name])]:
            counters[role] = frame[found[0]].to_numpy()
    numbered = pd.api.types.is_integer_dtype(frame.index) and frame.index.is_unique
    counters.setdefault("draw", frame.index.to_numpy() if numbered else np.arange(len(frame)))
    return counters


def _is_whole(column: pd.Series) -> bool:
    return column.dtype.kind != "f" or bool((column % 1 == 0).all())


def with_chains(variable: xr.DataArray) -> xr.DataArray:
    """A labelled array with (chain, draw) first, and the draws in the order they were made."""
    if len(set(variable.dims)) < variable.ndim:
        variable = _with_distinct_dims(variable)
    if "draw" not in variable.dims:
        variable = _unstacked(variable)
    elif (order := variable.get_index("draw")).is_unique and not order.is_monotonic_increasing:
        variable = variable.sortby("draw")
    if "chain" not in variable.dims:
        variable = variable.drop_vars("chain", errors="ignore").expand_dims("chain")
    return variable.transpose("chain", "draw", ...)


def _with_distinct_dims(variable: xr.DataArray) -> xr.DataArray:
    """PyMC allows a matrix to have one dimension twice, and xarray cannot then transpose it."""
    given = variable.dims
    dims = [f"{dim}_{axis}" if dim in given[:axis] else dim for axis, dim in enumerate(given)]
    labels = {
        new: variable.indexes[old].to_numpy()
        for old, new in zip(given, dims, strict=True)
        if old in variable.indexes
    }
    return xr.DataArray(variable.to_numpy(), labels, dims, variable.name)


def _unstacked(variable: xr.DataArray) -> xr.DataArray:
    """Shuffled draws would hide their autocorrelation, so they are put back in order."""
    dim = _stacked_dimension(variable)
    keys = _ranks_along(variable, dim)
    variable = variable.drop_vars([n for n, c in variable.coords.items() if dim in c.dims])
    if "chain" in keys or (keys and keys["draw"].max(initial=0) + 1 == len(keys["draw"])):
        variable = variable.isel({dim: np.lexsort(list(keys.values()))})
    if "chain" not in keys or np.ptp(lengths := np.bincount(keys["chain"])):
        # Chains of unequal lengths are joined end to end.
        return variable.drop_vars("draw", errors="ignore").rename({dim: "draw"})
    variable = variable.transpose(dim, ...)
    values = variable.to_numpy().reshape(len(lengths), -1, *variable.shape[1:])
    return xr.DataArray(
        values, variable.coords, ("chain", "draw", *variable.dims[1:]), variable.name
    )


def _counter_dims(variable: xr.DataArray) -> dict[str, Hashable]:
    """The dimension along which each of the coordinates "draw" and "chain" runs."""
    return {
        role: variable.coords[role].dims[0]
        for role in ("draw", "chain")
        if role in variable.coords and variable.coords[role].ndim == 1
    }


def _stacked_dimension(variable: xr.DataArray) -> Hashable:
    """The dimension that runs through the draws, where none is named "draw"."""
    dims = [dim for dim in _counter_dims(variable).values() if dim != "chain"]
    dims += [dim for dim in ("sample", "__sample__") if dim in variable.dims]
    if not dims:
        raise ValueError(
            f"{quoted(variable.name)} has dimensions {variable.dims}. "
            "Name those that count the draws 'chain' and 'draw'."
        )
    return dims[0]


def _ranks_along(variable: xr.DataArray, dim: Hashable) -> dict[str, Array]:
    """The draw and chain of each position, counted from 0, where coordinates give them."""
    return {
        role: pd.factorize(variable.coords[role].to_numpy(), sort=True)[0]
        for role, own in _counter_dims(variable).items()
        if own == dim
    }
