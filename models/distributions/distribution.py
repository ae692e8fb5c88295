"""What a prior or a posterior must know. Inference relies on this alone, never on a family."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import wraps

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from conjugacy.core.arrays import Array, Point
from conjugacy.core.inputs import by_label
from conjugacy.core.labels import coordinate
from conjugacy.core.wording import listed, numbers
from conjugacy.models.distributions.marginals import Marginal
from conjugacy.models.distributions.supports import Real


@dataclass(frozen=True)
class Variable:
    """A parameter's dimensions and the set that it lives in."""

    dims: tuple[str, ...]
    support: Real


@dataclass(frozen=True)
class Summary:
    """A value for each variable. Entries that do not exist are NaN, and the notes say why."""

    values: dict[str, Array]
    notes: tuple[str, ...] = ()


ON_ITS_OWN = "on its own"
"""The `given` of scores whose variable lacks, among the draws, what it depends on."""


@dataclass(frozen=True)
class Scores:
    """Draws of one variable, mapped so that exact draws give standard normals.

    `values` has shape (draws, D). Column j stands for the variable's flat entry `entries[j]`
    and rises with it. `given` says what it is conditional on, and is empty for a marginal.
    Columns with the same number in `pools` are also tested together, and `pooled` is their noun.
    """

    variable: str
    values: Array
    entries: Array
    given: str = ""
    pools: Array | None = None
    pooled: str = "entries"


class ParameterSpace(ABC):
    """The names, shapes and labels of a model's parameters."""

    @property
    @abstractmethod
    def variables(self) -> dict[str, Variable]:
        """The parameters, by the names that the PyMC models use too."""

    @property
    @abstractmethod
    def coords(self) -> dict[str, pd.Index]:
        """The labels of each dimension."""

    def shape(self, name: str) -> tuple[int, ...]:
        """The shape of one value of a variable."""
        coords = self.coords
        return tuple(len(coords[dim]) for dim in self.variables[name].dims)

    def entry_name(self, name: str, flat_index: int) -> str:
        """Such as 'mu[setosa, petal length]'."""
        dims, coords = self.variables[name].dims, self.coords
        if not dims:
            return name
        index = np.unravel_index(flat_index, self.shape(name))
        labels = (str(coords[dim][i]) for dim, i in zip(dims, index, strict=True))
        return f"{name}[{', '.join(labels)}]"

    def read_point(self, point: Point) -> Point:
        """A user's parameter values as arrays, with anything labelled put in our order."""
        if not isinstance(point, Mapping):
            example = f"{{{next(iter(self.variables))!r}: ...}}"
            raise ValueError(f"Give the parameters by name, as in {example}; got {point!r:.60}.")
        if all(isinstance(value, np.ndarray | np.generic) for value in point.values()):
            return point
        variables, coords = self.variables, self.coords
        return dict(point) | {
            name: by_label(point[name], {dim: coords[dim] for dim in variable.dims}, name)
            for name, variable in variables.items()
            if name in point
        }

    def require_within(self, point: Point, kind: type[Real] = Real) -> None:
        """Refuse finite values that lie outside their variable's support, if it is of this kind."""
        for name, variable in self.variables.items():
            if name in point and isinstance(variable.support, kind):
                values, shape = np.asarray(point[name], dtype=float), self.shape(name)
                if values.shape[values.ndim - len(shape) :] != shape:
                    raise ValueError(f"{name} must have shape {shape}; got {values.shape}.")
                stack = values.reshape(-1, *shape)
                if np.isfinite(stack).all() and not variable.support.contains(stack).all():
                    raise ValueError(
                        f"{name} must be {variable.support.requirement}; got {numbers(values)}."
                    )

    def labelled(
        self,
        values: Mapping[str, ArrayLike],
        leading: tuple[str, ...] = (),
        trailing: tuple[str, ...] = (),
    ) -> xr.Dataset:
        """Arrays of these variables as a Dataset, with extra dimensions on either side."""
        variables = self.variables
        data = {
            name: ((*leading, *variables[name].dims, *trailing), value)
            for name, value in values.items()
        }
        used = {dim for name in values for dim in variables[name].dims}
        coords = {dim: coordinate(labels) for dim, labels in self.coords.items() if dim in used}
        for dim, length in zip(leading, np.shape(next(iter(values.values()))), strict=False):
            coords[dim] = np.arange(length)
        return xr.Dataset(data, coords)


def taking_points[T](
    density: Callable[[T, Point], Array], space_of: Callable[[T], ParameterSpace]
) -> Callable[[T, Point], Array]:
    """Let a method that was written for arrays take labelled values, and explain bad ones."""

    @wraps(density)
    def method(self: T, point: Point) -> Array:
        space = space_of(self)
        point = space.read_point(point)
        try:
            return density(self, point)
        except KeyError:
            if absent := [name for name in space.variables if name not in point]:
                raise ValueError(f"The point lacks {listed(absent)}. Give every one.") from None
            raise

    return method


class Distribution(ParameterSpace):
    """A joint distribution of named variables, such as a family's prior and its posterior."""

    is_proper = True

    def __init_subclass__(cls, **options: object) -> None:
        # Here, so that no family can forget to match labels.
        super().__init_subclass__(**options)
        if callable(own := vars(cls).get("log_density")):
            cls.log_density = taking_points(own, lambda self: self)  # type: ignore[method-assign,assignment]

    @abstractmethod
    def log_density(self, point: Point) -> Array:
        """The joint log density in the natural parameters."""

    @abstractmethod
    def sample(self, rng: np.random.Generator, size: tuple[int, ...]) -> dict[str, Array]:
        """Exact independent draws, with `size` as leading axes."""

    @abstractmethod
    def mean(self) -> Summary:
        """The mean of each entry."""

    @abstractmethod
    def variance(self) -> Summary:
        """The variance of each entry."""

    @abstractmethod
    def mode(self) -> Summary:
        """The joint mode in the natural parameters."""

    @abstractmethod
    def marginals(self) -> dict[str, Marginal]:
        """The distribution of each entry on its own."""

    @abstractmethod
    def normal_scores(self, draws: Mapping[str, Array], rng: np.random.Generator) -> list[Scores]:
        """Map draws of any of the variables to scores that are all mutually independent.

        Each is Φ⁻¹ of an entry's CDF given those before it: the transform of Rosenblatt (1952).
        """


def which(mask: Array, labels: pd.Index | None) -> str:
    """' for 'A', 'B'', naming the entries that a note is about."""
    return "" if labels is None else f" for {listed(labels[np.asarray(mask)])}"
