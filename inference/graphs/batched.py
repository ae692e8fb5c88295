"""A PyTensor graph evaluated at many points at once, in blocks that threads share."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from conjugacy.core.arrays import Array
from conjugacy.core.threads import blocks, in_threads
from conjugacy.inference.graphs.evaluation import Program, rewritten
from conjugacy.inference.graphs.kernels import is_blockwise, operation

if TYPE_CHECKING:
    from pytensor.graph import Apply, Variable


# Rough nanoseconds for each number computed. They are counted, not timed, so verdicts repeat.
_COSTS = {"GammaLn": 20.0, "Psi": 20.0, "Softplus": 15.0, "Sigmoid": 6.0, "Log1p": 8.0}
_COSTS |= {"Log": 4.0, "Exp": 4.0}
_PLAIN_COST, _SPECIAL_COST, _PRODUCT_COST = 1.0, 20.0, 0.05
_PYTHON_COST, _CALL_COST, _LOOP_COST = 1000.0, 20_000.0, 1e6
_VIEWS = ("DimShuffle", "Subtensor", "SpecifyShape", "Reshape", "Shape", "Shape_i")
# Kernels that take a whole stack in one call, and those that stand in for a missing ufunc.
_STACKED = ("Join", "Cholesky", "SolveTriangular")
_WHOLE_ARRAYS = ("Softplus", "Log1mexp", "Second", "Identity", "Clip", "Cast")
_NUMBERS_IN_CACHE = 150_000


class Batched:
    """`outputs` as a function of `inputs`, each given a leading axis that counts the points.

    `example` is one value of each input. `cost` is the rough time for one point, in nanoseconds.
    """

    def __init__(
        self, inputs: Sequence[Variable], outputs: Sequence[Variable], example: Sequence[Array]
    ) -> None:
        import pytensor.tensor as pt

        stacks = {v: pt.tensor(dtype=v.dtype, shape=(None, *v.type.shape)) for v in inputs}
        stacked = _vectorised(outputs, stacks)
        self._program = Program(list(stacks.values()), stacked)
        self._dtypes = [variable.dtype for variable in inputs]
        known, nodes = self._program.trace(*self._typed([np.stack([x, x]) for x in example]))
        self.cost, largest = 1.0, 1
        for node in nodes:
            self.cost += _cost(node, known[node.inputs[0]], known[node.outputs[0]])
            largest = max(largest, np.size(known[node.outputs[0]]) // 2)
        self._block = max(_NUMBERS_IN_CACHE // largest, 1)
        self._shapes = [
            np.shape(known[stack])[stack.ndim - output.ndim :]
            for output, stack in zip(outputs, stacked, strict=True)
        ]

    def __call__(self, *values: Array) -> list[Array]:
        """The outputs at every point. They are NaN at a point where an operation refuses."""
        parts = in_threads(
            lambda rows: self._guarded([value[rows] for value in values]),
            blocks(len(values[0]), self._block),
        )
        return [np.concatenate(pieces) for pieces in zip(*parts, strict=True)]

    def _typed(self, values: Sequence[Array]) -> list[Array]:
        with np.errstate(all="ignore"):
            return [np.asarray(x, dtype) for x, dtype in zip(values, self._dtypes, strict=True)]

    def _guarded(self, given: list[Array]) -> list[Array]:
        """The outputs for one block, which is halved until the points that raise stand alone."""
        count = len(given[0])
        shapes = [(count, *shape) for shape in self._shapes]
        try:
            results = self._program(*self._typed(given))
            return [np.broadcast_to(*pair) for pair in zip(results, shapes, strict=True)]
        except MemoryError:
            raise
        except Exception:
            # A user's own operation, such as a solver, may refuse a point in any way.
            if count == 1:
                return [np.full(shape, np.nan) for shape in shapes]
        halves = [self._guarded([x[rows] for x in given]) for rows in blocks(count, -(-count // 2))]
        return [np.concatenate(pieces) for pieces in zip(*halves, strict=True)]


def _vectorised(outputs: Sequence[Variable], stacks: dict[Variable, Variable]) -> list[Variable]:
    """The graph on stacks of inputs, with as few loops over the stack as PyTensor can manage."""
    from pytensor.compile.builders import OpFromGraph
    from pytensor.compile.rewriting import inline_ofg_node
    from pytensor.graph import node_rewriter, vectorize_graph
    from pytensor.tensor.rewriting import blockwise, subtensor
    from pytensor.tensor.shape import Shape

    inline = node_rewriter([OpFromGraph])(lambda _, node: inline_ofg_node(node))
    fold = node_rewriter([Shape])(lambda _, node: _known_shape(node))
    return rewritten(
        vectorize_graph(rewritten(outputs, inline, fold), stacks),
        blockwise.local_blockwise_alloc,
        blockwise.local_blockwise_reshape,
        subtensor.local_blockwise_inc_subtensor,
    )


def _known_shape(node: Apply) -> list[Variable] | None:
    """As a constant. Read from a stack, a shape would make a loop of all that it sizes."""
    import pytensor.tensor as pt

    shape = node.inputs[0].type.shape
    return None if None in shape else [pt.constant(np.array(shape, "int64"))]


def _cost(node: Apply, argument: Array, result: Array) -> float:
    """Nanoseconds for one point, from a node's first input and output at two."""
    kind, size = operation(node), np.size(result) / 2
    if kind == "Dot":
        return float(size * (_PLAIN_COST + _PRODUCT_COST * np.shape(argument)[-1]))
    if is_blockwise(node):
        calls = np.prod(np.shape(result)[: node.op.batch_ndim(node)]) / 2
        steps = size if kind == "Scan" else 1
        return float(size * _SPECIAL_COST + (kind not in _STACKED) * calls * steps * _CALL_COST)
    if kind in _VIEWS:
        return 0.0
    if type(node.op).__name__ == "Elemwise":
        return size * _entry_cost(node)
    summed = hasattr(node.op, "scalar_op")
    return _PLAIN_COST * (np.size(argument) / 2 if summed else 2 * size)


def _entry_cost(node: Apply) -> float:
    """Nanoseconds for each entry of an Elemwise."""
    kind, function = operation(node), getattr(node.op.scalar_op, "nfunc_spec", None)
    if function is None and kind not in _WHOLE_ARRAYS:
        return _LOOP_COST if kind == "ScalarLoop" else _PYTHON_COST
    special = function is not None and function[0].startswith("scipy")
    return _COSTS.get(kind, _SPECIAL_COST if special else _PLAIN_COST)
