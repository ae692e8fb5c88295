"""Values of PyTensor graphs, computed in Python: for a few points, compiling takes far longer."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from conjugacy.core.arrays import Array
from conjugacy.inference.graphs.kernels import Kernel, core_op, kernel, numpy_kernel, operation

if TYPE_CHECKING:
    from pytensor.graph import Apply, Op, Variable
    from pytensor.graph.rewriting.basic import NodeRewriter

type Values = dict[Variable, Array]
type _Step = tuple[Apply, Kernel, Sequence[Variable]]
"""A node, its kernel, and the variables that are not needed once it has run."""

# These read only the shape of their first input.
_OF_SHAPES = ("Shape", "Shape_i", "Second")


@dataclass(frozen=True)
class _Plan:
    """The steps that depend on the inputs, and the values of all else that is read."""

    constants: Values
    steps: list[_Step]


class Program:
    """The outputs of a graph as a function of its inputs. Several threads may call it at once.

    The first call runs every node. Later ones reuse whatever the inputs cannot change, which
    with `fixed_shapes` includes all shapes. `adapt` may put another kernel in place of a node's.

    >>> import pytensor.tensor as pt
    >>> x = pt.dvector()
    >>> Program([x], [(x**2).sum()])(np.array([3.0, 4.0]))
    [array(25.)]
    """

    def __init__(
        self,
        inputs: Sequence[Variable],
        outputs: Sequence[Variable],
        fixed_shapes: bool = False,
        adapt: Callable[[Apply, Kernel], Kernel] | None = None,
    ) -> None:
        self._inputs, self._outputs = inputs, outputs
        self._fixed_shapes, self._adapt = fixed_shapes, adapt
        self._plan: _Plan | None = None

    def __call__(self, *values: Array) -> list[Array]:
        if (plan := self._plan) is None:
            known, _ = self.trace(*values)
        else:
            known = _run(plan.steps, plan.constants | dict(zip(self._inputs, values, strict=True)))
        return [known[output] for output in self._outputs]

    def __getstate__(self) -> dict[str, object]:
        # Kernels are closures, which cannot be pickled.
        return vars(self) | {"_plan": None}

    def trace(self, *values: Array) -> tuple[Values, list[Apply]]:
        """Run every node. Gives the value of each variable, and the nodes that later calls run."""
        from pytensor.graph.traversal import toposort

        given = dict(zip(self._inputs, values, strict=True))
        kernels = {node: self._kernel(node) for node in toposort(self._outputs, blockers=given)}
        read = [*self._outputs, *(variable for node in kernels for variable in node.inputs)]
        leaves = {v: leaf_value(v) for v in read if v.owner is None and v not in given}
        known = _run([(node, run, ()) for node, run in kernels.items()], leaves | given)
        nodes = self._varying(list(kernels))
        self._plan = self._planned({node: kernels[node] for node in nodes}, known)
        return known, nodes

    def _kernel(self, node: Apply) -> Kernel:
        if wraps_a_graph(node) and not numpy_kernel(node):  # PyTensor would compile it
            inputs = [variable.type() for variable in node.inputs]
            return Program(inputs, inlined(node.op, inputs))
        return self._adapt(node, kernel(node)) if self._adapt else kernel(node)

    def _varying(self, nodes: list[Apply]) -> list[Apply]:
        """The nodes on a path along which an input can change an output."""
        varies, changed = set(self._inputs), []
        for node in nodes:
            skipped = int(self._fixed_shapes and operation(node) in _OF_SHAPES)
            if not varies.isdisjoint(node.inputs[skipped:]):
                varies.update(node.outputs)
                changed.append(node)
        needed, kept = set(self._outputs), []
        for node in reversed(changed):
            if not needed.isdisjoint(node.outputs):
                needed.update(node.inputs)
                kept.append(node)
        return kept[::-1]

    def _planned(self, kernels: dict[Apply, Kernel], known: Values) -> _Plan:
        needed, steps = set(self._outputs), list[_Step]()
        for node, run in reversed(kernels.items()):
            steps.append((node, run, tuple(set(node.inputs) - needed)))
            needed.update(node.inputs)
        constants = {v: known[v] for v in needed.difference(self._inputs) if v.owner not in kernels}
        return _Plan(constants, steps[::-1])


def _run(steps: Sequence[_Step], known: Values) -> Values:
    with np.errstate(all="ignore"):
        for node, run, spent in steps:
            results = run(*[known[variable] for variable in node.inputs])
            known.update(zip(node.outputs, results, strict=True))
            for variable in spent:
                del known[variable]
    return known


def evaluate(outputs: Sequence[Variable], given: Mapping[Variable, Array]) -> list[Array]:
    """The outputs of a graph, once."""
    return Program(list(given), outputs)(*given.values())


def plain_tensors(
    outputs: Sequence[Variable], inputs: Sequence[Variable] = ()
) -> tuple[list[Variable], list[Variable]]:
    """The same outputs and inputs without `pymc.dims`' named tensors, which cannot be run."""
    import pytensor.tensor as pt
    from pytensor.graph import graph_replace, rewrite_graph
    from pytensor.graph.traversal import ancestors

    if not any(hasattr(variable.type, "dims") for variable in ancestors(outputs)):
        return list(outputs), list(inputs)
    from pytensor.xtensor.basic import xtensor_from_tensor

    plain = {
        named: pt.TensorType(named.type.dtype, named.type.shape)(named.name)
        for named in inputs
        if hasattr(named.type, "dims")
    }
    outputs = graph_replace(
        [pt.as_tensor(output, allow_xtensor_conversion=True) for output in outputs],
        {named: xtensor_from_tensor(tensor, named.dims) for named, tensor in plain.items()},
        strict=False,
    )
    lowered = rewrite_graph(outputs, include=("lower_xtensor",), clone=True)
    return list(lowered), [plain.get(variable, variable) for variable in inputs]


def rewritten(graphs: Sequence[Variable], *rewrites: NodeRewriter) -> list[Variable]:
    """A copy of some graphs, with these rewrites and no others."""
    from pytensor.graph import clone_replace, rewrite_graph
    from pytensor.graph.rewriting.basic import in2out

    every = in2out(*rewrites, ignore_newtrees=False)
    return list(rewrite_graph(clone_replace(graphs), include=(), custom_rewrite=every))


def shapes_of(variables: Sequence[Variable]) -> list[tuple[int, ...]]:
    """The shapes of random variables, with the data as they are now and without drawing any."""
    from pytensor.graph import rewrite_graph

    unknown = [variable for variable in variables if None in variable.type.shape]
    shapes, _ = plain_tensors([getattr(variable, "values", variable).shape for variable in unknown])
    if shapes:
        shapes = rewrite_graph(shapes, include=("ShapeOpt", "canonicalize"), clone=True)
    found = dict(zip(unknown, evaluate(shapes, {}), strict=True))
    return [tuple(map(int, found.get(variable, variable.type.shape))) for variable in variables]


def leaf_value(variable: Variable) -> Array:
    """The value of a constant, or the present value of a `pm.Data`."""
    value: Array = variable.get_value() if hasattr(variable, "get_value") else variable.data
    return value


def wraps_a_graph(node: Apply) -> bool:
    """Whether `inlined` can open a node's operation. A loop or an optimiser is not its graph."""
    from pytensor.compile.builders import OpFromGraph

    return isinstance(core_op(node), OpFromGraph)


def inlined(op: Op, inputs: Sequence[Variable]) -> list[Variable]:
    """The outputs of an operation that wraps a graph, as that graph."""
    from pytensor.graph import vectorize_graph

    core = getattr(op, "core_op", op)
    if core is op:
        return list(core.fgraph.bind(list(inputs)))
    inner = [variable.type() for variable in core.inner_inputs]
    return list(vectorize_graph(core.fgraph.bind(inner), dict(zip(inner, inputs, strict=True))))


def summands(total: Variable) -> list[Variable]:
    """The terms that are added up to give a log density. Their sizes fix its rounding error."""
    found, waiting, seen = [], [total], set()
    while waiting:
        variable = waiting.pop()
        if variable in seen:
            continue
        seen.add(variable)
        kind = operation(variable.owner) if variable.owner else ""
        if kind in ("Add", "Sub", "Neg"):
            waiting += variable.owner.inputs
        elif kind in ("Sum", "DimShuffle", "Alloc", "CheckParameterValue", "SpecifyShape"):
            waiting.append(variable.owner.inputs[0])
        elif kind == "Switch":
            waiting += variable.owner.inputs[1:]
        else:
            found.append(variable)
    return found


def magnitude(terms: Sequence[Array]) -> float:
    """The sum of the sizes of the finite values among `summands`."""
    return sum(float(np.abs(term, dtype=float).sum(where=np.isfinite(term))) for term in terms)
