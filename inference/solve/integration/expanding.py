"""A vetted graph, followed node by node from the inner variables to the expansion of its output.

Whatever depends on the outer ones alone may be any function of them, and is a coefficient.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from conjugacy.core.arrays import Array
from conjugacy.inference.graphs.evaluation import Program, evaluate
from conjugacy.inference.graphs.kernels import core_op, kernel, operation
from conjugacy.inference.solve.integration.algebra import Algebra
from conjugacy.inference.solve.integration.coefficients import ONE, Coefficients
from conjugacy.inference.solve.integration.expansion import Expansion, Statistic, monomials
from conjugacy.inference.solve.recognition.density import Density
from conjugacy.inference.solve.recognition.ranges import MOVES
from conjugacy.models.distributions.supports import Positive, Unit

if TYPE_CHECKING:
    from pytensor.graph import Apply, Variable

_EXPONENTS = {"Reciprocal": -1.0, "Sqr": 2.0, "Sqrt": 0.5}
# Of outer parameters, these keep a long tensor to the few coefficients that it was made from.
_KEEP_FEW = MOVES | {"Log", "Mul", "Neg", "Pow", "TrueDiv", *_EXPONENTS}
_LONG = 50


class ObstacleError(Exception):
    """An operation that leaves no expansion, unless all variables in one of `sides` are outer."""

    def __init__(self, kind: str, *sides: frozenset[str]) -> None:
        super().__init__(kind, sides)
        self.kind, self.sides = kind, sides


class Trace:
    """A value of every variable of some graphs, for its shape, and the unknowns that it holds."""

    def __init__(self, density: Density, outputs: Sequence[Variable]) -> None:
        from pytensor.graph.traversal import toposort

        self.density, rng = density, np.random.default_rng(0)
        given = {unknown.graph: unknown.start(rng) for unknown in density.unknowns}
        self.values, _ = Program(list(given), outputs).trace(*given.values())
        self._sources = {unknown.graph: frozenset([unknown.name]) for unknown in density.unknowns}
        for node in toposort(outputs):
            sources = frozenset().union(*map(self.sources, node.inputs))
            self._sources |= dict.fromkeys(node.outputs, sources)

    def sources(self, variable: Variable) -> frozenset[str]:
        return self._sources.get(variable, frozenset())

    def numbered(self, variable: Variable, start: int = 0) -> Array:
        """The flat positions of its entries, in its shape."""
        shape = np.shape(self.values[variable])
        return np.arange(start, start + np.prod(shape, dtype=int)).reshape(shape)


class Expanding:
    """The expansions of traced graphs, in the entries of all variables but the `outer` ones."""

    def __init__(self, trace: Trace, outer: Sequence[str]) -> None:
        density, self._trace, self._outer = trace.density, trace, frozenset(outer)
        inputs = [unknown.graph for unknown in density.unknowns if unknown.name in outer]
        coefficients = Coefficients(inputs, [trace.values[graph] for graph in inputs])
        positive = [u.name for u in density.unknowns if isinstance(u.support, Positive | Unit)]
        self.algebra = Algebra(coefficients, np.isin(density.layout.owners, positive))
        self._known: dict[Variable, Expansion] = {}
        for unknown in (u for u in density.unknowns if u.name not in outer):
            indices = density.layout.indices[unknown.name].ravel()
            each = monomials(ONE, Statistic.POWER, indices, 1.0)
            self._known[unknown.graph] = Expansion.of_terms(np.ones(len(each)), each)

    def inner(self, variable: Variable) -> frozenset[str]:
        return self._trace.sources(variable) - self._outer

    def of(self, variable: Variable) -> Expansion:
        """Raises `ObstacleError`."""
        from pytensor.graph.traversal import ancestors, toposort

        ends = [v for v in ancestors([variable]) if v in self._known or not self.inner(v)]
        with np.errstate(all="ignore"):
            for node in toposort([variable], blockers=ends):
                if (found := self._through(node)) is None:
                    sources = frozenset().union(*map(self.inner, node.inputs))
                    raise ObstacleError(operation(node), sources)
                self._known.update(zip(node.outputs, found, strict=True))
            expansion = self._expansion(variable)
        # A long model's steps would fill the memory, and are cheap to take again.
        self._known = {v: each for v, each in self._known.items() if v.owner is None}
        return expansion

    def _expansion(self, variable: Variable) -> Expansion:
        if variable not in self._known:
            self._known[variable] = self._of_outer(variable)
        return self._known[variable]

    def _of_outer(self, variable: Variable) -> Expansion:
        value, node = self._trace.values[variable], variable.owner
        if not self._trace.sources(variable):
            return Expansion.constant(value)
        if (
            np.size(value) > _LONG
            and node
            and operation(node) in _KEEP_FEW
            and self._is_short(node)
        ):
            found, position = self._through(node), int(variable.index)
            if found and found[position].is_single:
                return found[position]
        return self._as_coefficients(variable, np.size(value))

    def _is_short(self, node: Apply) -> bool:
        """Whether each input that varies is short, or is spread out from one that is."""
        return all(
            np.size(self._trace.values[x]) <= _LONG
            or (x.owner and operation(x.owner) in _KEEP_FEW and self._is_short(x.owner))
            for x in node.inputs
            if self._trace.sources(x)
        )

    def _as_coefficients(self, graph: Variable, size: int) -> Expansion:
        numbers = self.algebra.coefficients.entries_of(graph, size)
        return Expansion.of_terms(np.ones(size), monomials(numbers))

    def _through(self, node: Apply) -> list[Expansion] | None:
        kind = operation(node)
        if kind in MOVES:
            return self._moved(node, [0])
        if kind in ("Join", "MakeVector"):
            return self._moved(node, range(len(node.inputs)))
        rule = self._rules.get(kind) or (self._power if kind in _EXPONENTS else None)
        found = rule(node) if rule else None
        return None if found is None else [found]

    @property
    def _rules(self) -> Mapping[str, Callable[[Apply], Expansion | None]]:
        return {
            "Add": lambda node: _total(self._operands(node)),
            "Sub": lambda node: _total([self._operand(node, 0), -self._operand(node, 1)]),
            "Neg": lambda node: -self._operand(node, 0),
            "Second": lambda node: self._operand(node, 1),
            "Mul": lambda node: self._product(node, self._operands(node)),
            "TrueDiv": self._quotient,
            "Pow": self._power,
            "Log": lambda node: self.algebra.log(self._operand(node, 0)),
            "Exp": lambda node: self.algebra.exp(self._operand(node, 0)),
            "Log1p": lambda node: self.algebra.log(_plus_one(self._operand(node, 0))),
            "Switch": self._chosen,
            "Sum": self._sum,
            "CumOp": self._cumulative_sum,
            "IncSubtensor": self._written,
            "AdvancedIncSubtensor": self._written,
            "Dot": self._matrix_product,
            "StructuredDot": self._matrix_product,
            "Solve": self._solution,
            "SolveTriangular": self._solution,
            "CholeskySolve": self._solution,
        }

    def _operand(self, node: Apply, position: int) -> Expansion:
        """An input of an entrywise operation, broadcast to the shape of the output."""
        variable, shape = node.inputs[position], np.shape(self._trace.values[node.outputs[0]])
        entries = np.broadcast_to(self._trace.numbered(variable), shape)
        return self._expansion(variable).taken(entries)

    def _operands(self, node: Apply) -> list[Expansion]:
        return [self._operand(node, position) for position in range(len(node.inputs))]

    def _run(self, node: Apply, swapped: Mapping[int, Array]) -> Sequence[Array] | None:
        """The node's outputs with some inputs swapped, if the others are constant."""
        if any(self._trace.sources(x) for i, x in enumerate(node.inputs) if i not in swapped):
            return None
        values = [self._trace.values[variable] for variable in node.inputs]
        for position, value in swapped.items():
            values[position] = value.astype(float)
        return kernel(node)(*values)

    def _moved(self, node: Apply, positions: Sequence[int]) -> list[Expansion] | None:
        """An operation that only copies entries shows where they go when run on their numbers."""
        numbers, start = {}, 0
        for position in positions:
            numbers[position] = self._trace.numbered(node.inputs[position], start)
            start += numbers[position].size
        if (found := self._run(node, numbers)) is None:
            return None
        parts = [self._expansion(node.inputs[position]) for position in positions]
        whole = parts[0] if len(parts) == 1 else Expansion.stacked(parts)
        return [whole.taken(np.asarray(entries).astype(int)) for entries in found]

    def _chosen(self, node: Apply) -> Expansion | None:
        condition, output = node.inputs[0], node.outputs[0]
        if self._trace.sources(condition):
            return None
        entries = self._trace.numbered(output)
        picked = np.where(self._trace.values[condition], entries, entries + entries.size)
        return Expansion.stacked([self._operand(node, 1), self._operand(node, 2)]).taken(picked)

    def _written(self, node: Apply) -> Expansion | None:
        """x[where] = y, or x[where] += y."""
        if node.op.set_instead_of_inc:
            moved = self._moved(node, [0, 1])
            return moved[0] if moved else None
        target, added = node.inputs[:2]
        counts, sums = (
            self._run(node, {0: 0 * self._trace.numbered(target), 1: values})
            for values in (np.ones_like(self._trace.numbered(added)), self._trace.numbered(added))
        )
        if counts is None or sums is None or counts[0].max() > 1:
            return None
        entries = np.where(counts[0], sums[0] + 1, 0).astype(int)
        padded = Expansion.stacked([Expansion.constant(np.zeros(1)), self._expansion(added)])
        return self._expansion(target) + padded.taken(entries)

    def _product(self, node: Apply, factors: list[Expansion]) -> Expansion:
        """The factors with inner variables come first, so that a square is seen as one."""
        found, *rest = sorted(factors, key=lambda each: not each.monomials["statistic"].any())
        for factor in rest:
            if (product := self.algebra.product(found, factor)) is None:
                raise ObstacleError("Mul", *filter(None, map(self.inner, node.inputs)))
            found = product
        return found

    def _quotient(self, node: Apply) -> Expansion | None:
        if (reciprocal := self.algebra.power(self._operand(node, 1), -1)) is None:
            raise ObstacleError("TrueDiv", self.inner(node.inputs[1]))
        return self._product(node, [self._operand(node, 0), reciprocal])

    def _power(self, node: Apply) -> Expansion | None:
        exponent = _EXPONENTS.get(operation(node))
        if exponent is None:
            exponents = np.unique(self._trace.values[node.inputs[1]])
            if self._trace.sources(node.inputs[1]) or len(exponents) != 1:
                return None
            exponent = float(exponents[0])
        return self.algebra.power(self._operand(node, 0), exponent)

    def _sum(self, node: Apply) -> Expansion:
        (summed,), targets = node.inputs, self._trace.numbered(node.outputs[0])
        shape = np.shape(self._trace.values[summed])
        axes = range(len(shape)) if node.op.axis is None or not shape else node.op.axis
        each = np.broadcast_to(np.expand_dims(targets, tuple(axes)), shape)
        return self._expansion(summed).summed(each, targets.size)

    def _cumulative_sum(self, node: Apply) -> Expansion | None:
        if node.op.mode != "add":
            return None
        entries = np.moveaxis(self._trace.numbered(node.inputs[0]), node.op.axis, -1)
        later, earlier = np.tril_indices(entries.shape[-1])
        spread = self._expansion(node.inputs[0]).taken(entries[..., earlier])
        return spread.summed(entries[..., later], entries.size)

    def _matrix_product(self, node: Apply) -> Expansion:
        left, right = node.inputs
        values, columns = self._trace.values[left], self._trace.numbered(right)
        if not self._trace.sources(left) and np.ndim(values) == columns.ndim == 2:
            design = sparse.kron(
                sparse.csr_array(values), sparse.eye_array(columns.shape[1]), "csr"
            )
            return self._expansion(right).combined(design)
        return self._contracted(node, self._expansion(left), self._trace.numbered(left), columns)

    def _solution(self, node: Apply) -> Expansion:
        """The inverse of the matrix, times the right-hand side."""
        import pytensor.tensor as pt

        matrix, right = node.inputs
        if self.inner(matrix):
            raise ObstacleError(operation(node), self.inner(matrix))
        entries, columns = self._trace.numbered(matrix), self._trace.numbered(right)
        op = core_op(node)
        settings = {name: getattr(op, name) for name in op.__props__}
        of_matrices = pt.blockwise.Blockwise(type(op)(**settings | {"b_ndim": 2}))
        graph = of_matrices(matrix, np.eye(entries.shape[-1]))
        if self._trace.sources(matrix):
            inverse = self._as_coefficients(graph, entries.size)
        else:
            inverse = Expansion.constant(evaluate([graph], {})[0])
        return self._contracted(
            node, inverse, entries, columns[..., None] if op.b_ndim == 1 else columns
        )

    def _contracted(self, node: Apply, left: Expansion, rows: Array, columns: Array) -> Expansion:
        """left @ the node's second input, whose entries are numbered `rows` and `columns`."""
        rows, columns = np.broadcast_arrays(rows[..., None, :], columns.mT[..., None, :, :])
        factors = [left.taken(rows), self._expansion(node.inputs[1]).taken(columns)]
        targets = np.arange(rows.size) // rows.shape[-1]
        return self._product(node, factors).summed(targets, rows.size // rows.shape[-1])


def _total(parts: list[Expansion]) -> Expansion:
    return sum(parts[1:], parts[0])


def _plus_one(expansion: Expansion) -> Expansion:
    return expansion + Expansion.constant(np.ones(len(expansion)))
