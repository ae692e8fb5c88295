"""The functions of the outer parameters that a log density is made of, numbered as they are met."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from conjugacy.core.arrays import Array
from conjugacy.inference.graphs.batched import Batched
from conjugacy.inference.graphs.kernels import operation
from conjugacy.inference.graphs.model_density import plain_graphs

if TYPE_CHECKING:
    from pytensor.graph import Variable

ONE = 0
"""The number of the coefficient that is always 1."""
# A sum of logarithms of Γ is void once its rounding is this large, unless it is huge itself.
_MOST_ROUNDING = 0.02


@dataclass(frozen=True)
class _Step:
    """Some coefficients, as a function of earlier ones."""

    numbers: Array
    function: Callable[..., Array]
    arguments: Array


class Coefficients:
    """Each is an entry of a graph of the `inputs`, or arithmetic on earlier coefficients.

    `example` is a value of each input. Once they have been evaluated, no more may be added.
    """

    def __init__(self, inputs: Sequence[Variable], example: Sequence[Array]) -> None:
        self._inputs, self._example, self.count = inputs, example, 1
        self._graphs: dict[Variable, Array] = {}
        self._steps: list[_Step] = []

    def _new(self, count: int) -> Array:
        self.count += count
        return np.arange(self.count - count, self.count)

    def entries_of(self, graph: Variable, size: int) -> Array:
        """The numbers of a graph's flat entries."""
        if graph not in self._graphs:
            self._graphs[graph] = self._new(size)
        return self._graphs[graph]

    def applied(self, function: Callable[..., Array], *arguments: Array) -> Array:
        """The numbers of function(*coefficients), entry by entry. Equal entries share one."""
        keys = np.ravel_multi_index(arguments, (self.count,) * len(arguments))
        _, first, which = np.unique(keys, return_index=True, return_inverse=True)
        self._steps.append(_Step(self._new(len(first)), function, np.array(arguments)[:, first]))
        return np.asarray(self._steps[-1].numbers[which])

    def product(self, first: Array, second: Array) -> Array:
        numbers, both = np.maximum(first, second), (first != ONE) & (second != ONE)
        if both.any():
            numbers[both] = self.applied(np.multiply, first[both], second[both])
        return np.asarray(numbers)

    def power(self, numbers: Array, exponent: float) -> Array:
        found, varies = numbers.copy(), numbers != ONE
        if varies.any():
            found[varies] = self.applied(lambda x: x**exponent, numbers[varies])
        return found

    @property
    def cost(self) -> float:
        """The rough time for one point, in nanoseconds."""
        return (self._batched.cost if self._graphs else 0) + 4.0 * self.count

    def __call__(self, values: Sequence[Array], count: int) -> Array:
        """Shape (coefficients, count), from `count` values of each input."""
        found = np.ones((self.count, count))
        if self._graphs:
            outputs = self._batched(*values)
            for numbers, output in zip(self._graphs.values(), outputs, strict=True):
                found[numbers] = output.reshape(count, -1).T
        for step in self._steps:
            found[step.numbers] = step.function(*found[step.arguments])
        return found

    @cached_property
    def _batched(self) -> Batched:
        from pytensor.graph.traversal import toposort

        graphs = [_void_if_rounded(graph) for graph in self._graphs]
        # Rewriting takes long, and only an exponential under a logarithm needs it.
        if any(operation(node) in ("Exp", "Sigmoid") for node in toposort(graphs)):
            graphs = plain_graphs(graphs, {})
        return Batched(self._inputs, graphs, self._example)


def _void_if_rounded(graph: Variable) -> Variable:
    """log Γ(α + y) − log Γ(α) is noise at a huge α, where it could pass for a peak."""
    import pytensor.tensor as pt
    from pytensor.graph.traversal import toposort

    gammas = [node.outputs[0] for node in toposort([graph]) if operation(node) == "GammaLn"]
    if not gammas or graph.ndim:
        return graph
    size = pt.add(0, *(abs(each).sum() for each in gammas))
    is_void = (size * np.finfo(float).eps > _MOST_ROUNDING) & (size > 1e6 * abs(graph))
    return pt.switch(is_void, np.nan, graph)
