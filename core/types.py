"""The forms in which users hand over data. Polars, xarray and Dask objects are `SupportsArray`."""

import os
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any, Protocol

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike


class SupportsArray(Protocol):
    """Anything that NumPy can convert."""

    def __array__(self) -> Any: ...


type Label = Hashable
"""The name of a group, a category, a class or a feature."""
type Column = SupportsArray | Iterable[Any]
"""One value per row."""
type Table = SupportsArray | Sequence[Any] | Mapping[Any, Any]
"""Rows by columns: a frame, an array, nested lists, or a dict of columns."""
type Numbers = ArrayLike | SupportsArray | Mapping[Any, Any]
"""One number, or one for each label: by position, or by name in a dict or Series."""
type ByLabel = float | list[float] | dict[Label, float]
"""`Numbers` once they have been checked, as a model keeps them."""
type FittedRows = Column | tuple[Column, ...]
"""The data that were fitted: one column, or the arguments of `fit` as a tuple."""
type Json = Any
"""What `json` reads and writes. Only checks at run time can say what a file holds."""
type Seed = int | np.random.Generator | None
type FilePath = str | os.PathLike[str]
type DrawsLike = (
    xr.DataTree | xr.DataArray | Mapping[Any, Any] | SupportsArray | FilePath | Sequence[FilePath]
)
"""Posterior draws: a DataTree, a Dataset, a frame, a dict of arrays, or netCDF or CSV files."""
type Names = str | Iterable[str] | Mapping[str, Any]
"""The variables to use, or a map from the fit's names to the user's."""
type LossFunction = Callable[[Any, Any], Any]
"""loss(theta, action)."""
