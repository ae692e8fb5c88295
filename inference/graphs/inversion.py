"""A formula solved for one of its inputs, by undoing its operations from the outside in."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

import numpy as np

from conjugacy.core.arrays import Array
from conjugacy.inference.graphs.evaluation import evaluate
from conjugacy.inference.graphs.kernels import operation

if TYPE_CHECKING:
    from pytensor.graph import Apply, Variable
    from pytensor.tensor import TensorVariable

type Inverse = tuple[Variable, Variable | float]
"""x as a function of y, and log |dx/dy| for each entry."""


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


def entrywise_inverse(node: Apply, x: Variable, y: Variable) -> Inverse | None:
    """A node's input x, from its output y. For a power, that is the positive root."""
    return _inverse_of_arithmetic(node, x, y) or _inverse_of_function(node, x, y)


def _inverse_of_arithmetic(node: Apply, x: Variable, y: Variable) -> Inverse | None:
    import pytensor.tensor as pt

    rest, is_first = [other for other in node.inputs if other is not x], node.inputs[0] is x
    match operation(node):
        case "Add":
            return y - pt.add(0, *rest), 0.0
        case "Sub":
            return y + rest[0] if is_first else rest[0] - y, 0.0
        case "Neg":
            return -y, 0.0
        case "Mul":
            return y / pt.mul(1, *rest), -pt.log(abs(pt.mul(1, *rest)))
        case "TrueDiv" if is_first:
            return y * rest[0], pt.log(abs(rest[0]))
        case "TrueDiv" | "Reciprocal":
            return pt.mul(1, *rest) / y, pt.log(abs(pt.mul(1, *rest))) - 2 * pt.log(abs(y))
    return None


def _inverse_of_function(node: Apply, x: Variable, y: Variable) -> Inverse | None:
    import pytensor.tensor as pt

    match operation(node):
        case "Exp":
            return pt.log(y), -pt.log(y)
        case "Log":
            return pt.exp(y), y
        case "Sigmoid":
            return pt.log(y) - pt.log1p(-y), -pt.log(y) - pt.log1p(-y)
        case "Sqrt" | "Sqr" | "Pow" as kind if node.inputs[0] is x:
            k = {"Sqrt": 2.0, "Sqr": 0.5}.get(kind) or 1.0 / node.inputs[1].astype("float64")
            return y**k, pt.log(abs(k)) + (k - 1) * pt.log(y)
    return None


def _undone(node: Apply, at: int, y: TensorVariable) -> TensorVariable | None:
    """The entries of a node's input number `at`, from its output, with no need of a Jacobian."""
    import pytensor.tensor as pt

    inverses: dict[str, Callable[[], TensorVariable | None]] = {
        "Softplus": lambda: y + pt.log1mexp(-y),
        "Tanh": lambda: pt.arctanh(y),
        "Reshape": lambda: y,
        "SpecifyShape": lambda: y,
        "DimShuffle": lambda: _unshuffled(node, y),
        "CumOp": lambda: _differenced(node, y),
        "Dot": lambda: _unmultiplied(node.inputs[1 - at], y, on_the_right=not at),
    }
    if (kind := operation(node)) in inverses:
        return inverses[kind]()
    # A power has lost the sign.
    inverse = None if kind in ("Sqr", "Pow") else entrywise_inverse(node, node.inputs[at], y)
    return inverse and inverse[0]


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
