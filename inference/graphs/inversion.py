"""A formula solved for one of its inputs, by undoing its operations from the outside in."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

import numpy as np

from conjugacy.core.arrays import Array
from conjugacy.inference.graphs.evaluation import evaluate
from conjugacy.inference.graphs.kernels import operation

if TYPE_CHECKING:
    from pytensor.graph import Apply
    from pytensor.tensor import TensorVariable


def solved_for(
    unknown: TensorVariable,
    formula: TensorVariable,
    value: TensorVariable,
    example: Mapping[TensorVariable, Array],
) -> TensorVariable | None:
    """The `unknown` at which `formula` equals `value`, if each step to it is one to one.

    `example` is a value for each input, and gives the shapes.
    """
    from pytensor.graph.traversal import ancestors

    while formula is not unknown:
        node = formula.owner
        inputs = node.inputs if node else []
        paths = [i for i, inner in enumerate(inputs) if unknown in ancestors([inner])]
        if len(paths) != 1:
            return None
        inner, outer = evaluate([inputs[paths[0]], formula], example)
        # With as many entries as before, nothing was broadcast or summed, and a matrix is square.
        if inner.size != outer.size or (undone := _undone(node, paths[0], value)) is None:
            return None
        formula, value = inputs[paths[0]], undone.reshape(inner.shape)
    return value


def _undone(node: Apply, at: int, y: TensorVariable) -> TensorVariable | None:
    """The entries of a node's input number `at`, from its output."""
    import pytensor.tensor as pt

    others = [x for i, x in enumerate(node.inputs) if i != at]
    inverses: dict[str, Callable[[], TensorVariable | None]] = {
        "Add": lambda: y - pt.add(*others),
        "Sub": lambda: others[0] - y if at else y + others[0],
        "Mul": lambda: y / pt.mul(*others),
        "TrueDiv": lambda: others[0] / y if at else y * others[0],
        "Neg": lambda: -y,
        "Reciprocal": lambda: 1 / y,
        "Exp": lambda: pt.log(y),
        "Log": lambda: pt.exp(y),
        "Sqrt": lambda: y**2,
        "Sigmoid": lambda: pt.log(y) - pt.log1p(-y),
        "Softplus": lambda: y + pt.log1mexp(-y),
        "Tanh": lambda: pt.arctanh(y),
        "Reshape": lambda: y,
        "SpecifyShape": lambda: y,
        "DimShuffle": lambda: _unshuffled(node, y),
        "CumOp": lambda: _differenced(node, y),
        "Dot": lambda: _unmultiplied(others[0], y, on_the_right=not at),
    }
    return inverses[operation(node)]() if operation(node) in inverses else None


def _unshuffled(node: Apply, y: TensorVariable) -> TensorVariable:
    places = [-1 if axis == "x" else axis for axis in node.op.new_order]
    return y.transpose(np.argsort(places).tolist())


def _differenced(node: Apply, y: TensorVariable) -> TensorVariable | None:
    if getattr(node.op, "mode", None) != "add":
        return None
    along = y.swapaxes(0, node.op.axis)
    return along[1:].inc(-along[:-1]).swapaxes(0, node.op.axis)


def _unmultiplied(matrix: TensorVariable, y: TensorVariable, on_the_right: bool) -> TensorVariable:
    import pytensor.tensor as pt

    if on_the_right:
        return pt.linalg.solve(matrix.mT, y.mT, b_ndim=2).mT
    return pt.linalg.solve(matrix, y, b_ndim=2)
