"""The outer parameters, and the unconstrained coordinates in which they are integrated."""

from collections.abc import Sequence

import numpy as np

from conjugacy.core.arrays import Array, Point
from conjugacy.models.distributions.supports import Real
from conjugacy.models.distributions.variable_layout import VariableLayout

MOST_OUTER = 3


class OuterSpace:
    """Some of a layout's variables. Coordinates have shape (d, ...), one for each entry."""

    def __init__(self, whole: VariableLayout, names: Sequence[str]) -> None:
        variables = {name: each for name, each in whole.variables.items() if name in names}
        self.layout = VariableLayout(variables, whole.coords)
        self.names, self.size = list(variables), sum(whole.indices[name].size for name in names)
        self.supports = [variables[name].support for name in self.layout.owners] if names else []

    @property
    def is_log(self) -> Array:
        return np.array([type(support) is not Real for support in self.supports])

    def values(self, coordinates: Array) -> dict[str, Array]:
        """By name, with the coordinates' other axes first."""
        pairs = zip(self.supports, coordinates, strict=True)
        natural = np.reshape([support.constrain(x) for support, x in pairs], coordinates.shape)
        return self.layout.split(np.moveaxis(natural, 0, -1))

    def coordinates(self, point: Point) -> Array:
        """The inverse of `values`, with NaN for the variables that the point lacks."""
        natural = np.moveaxis(self.layout.joined(point).astype(float), -1, 0)
        return np.array([s.unconstrain(x) for s, x in zip(self.supports, natural, strict=True)])

    def log_jacobian(self, coordinates: Array) -> Array:
        pairs = zip(self.supports, coordinates, strict=True)
        return sum((s.log_derivative(x) for s, x in pairs), np.zeros(coordinates.shape[1:]))

    def trials(self) -> Array:
        """A few coordinates with nothing special about them."""
        return np.random.default_rng(0).uniform(-2, 2, (self.size, 8))
