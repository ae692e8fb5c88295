"""A density in terms of Deterministics, where those and not the free variables are conjugate.

A rate may be sampled as its logarithm, and coefficients as standard normals times their scale.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np

from conjugacy.inference.graphs.inversion import Inverse, entrywise_inverse
from conjugacy.inference.graphs.kernels import operation
from conjugacy.inference.solve.recognition.density import Density, Reading, Unknown
from conjugacy.inference.solve.recognition.transforms import interval_support
from conjugacy.inference.solve.recognition.vetting import Term, Vetting, support_range
from conjugacy.models.distributions.supports import Covariance, Real, Simplex, ZeroSum

if TYPE_CHECKING:
    from pytensor.graph import Apply, Variable

_MOST_SINGLE_TRIES = 4


@dataclass(frozen=True, eq=False)
class _Swap:
    """`old` is `inverse`, a graph of `new` and of the variables `needs`."""

    old: Unknown
    new: Unknown
    inverse: Variable
    log_jacobian: Variable
    needs: frozenset[str]


def substituted(reading: Reading, culprits: tuple[str, ...]) -> Iterator[Density]:
    """The density with some variables replaced, each by a Deterministic that is one to one."""
    density, deterministics = reading.density, reading.deterministics()
    options = {
        old.name: swaps
        for old in density.unknowns
        if (swaps := [s for item in deterministics.items() if (s := _swap(reading, old, *item))])
    }
    if not any({s.old.name, *s.needs} & {*culprits} for s in chain(*options.values())):
        return
    for chosen in _tries(options, culprits):
        if found := _with_swaps(density, chosen):
            yield found


def _tries(options: dict[str, list[_Swap]], culprits: tuple[str, ...]) -> list[tuple[_Swap, ...]]:
    """The sets of swaps to try. Few swaps come first, so no variable is given up needlessly."""
    first = tuple(swaps[0] for swaps in options.values())
    singles = [(swap,) for name in culprits for swap in options.get(name, [])]
    of_reals = tuple(swap for swap in first if type(swap.old.support) is Real)
    of_culprits = tuple(swap for swap in first if swap.old.name in culprits)
    tries = [*singles[:_MOST_SINGLE_TRIES], of_reals, of_culprits, first]
    return list(dict.fromkeys(filter(None, tries)))


def _swap(reading: Reading, old: Unknown, name: str, term: Term) -> _Swap | None:
    import pytensor.tensor as pt

    if (
        old.name not in term.sources
        or isinstance(old.support, Covariance | Simplex | ZeroSum)
        or np.shape(term.value) != old.graph.type.shape
    ):
        return None
    new = pt.TensorType("float64", old.graph.type.shape)(name)
    graph, inverse, log_jacobian = term.graph, new, pt.constant(np.float64(0))
    while graph is not old.graph:
        if (step := _undone(graph, inverse, old.graph)) is None:
            return None
        shape, (graph, (inverse, log_derivatives)) = graph.type.shape, step
        log_jacobian += pt.broadcast_to(log_derivatives, shape).sum()
    if (support := interval_support(*term.ends)) is None:
        return None
    unknown = Unknown(name, support, reading.labels(name, new.type.shape), new)
    return _Swap(old, unknown, inverse, log_jacobian, term.sources - {old.name})


def _undone(output: Variable, y: Variable, variable: Variable) -> tuple[Variable, Inverse] | None:
    """A node's one input that holds the variable, and that input as a function of the output y."""
    from pytensor.graph.traversal import ancestors

    node = output.owner
    holders = [x for x in node.inputs if variable in ancestors([x])]
    x = holders[0]
    if len(holders) > 1 or np.prod(x.type.shape) != np.prod(y.type.shape):
        return None
    inverse = entrywise_inverse(node, x, y) or _inverse_of_linear_map(node, x, y)
    return inverse and (x, inverse)


def _inverse_of_linear_map(node: Apply, x: Variable, y: Variable) -> Inverse | None:
    import pytensor.tensor as pt

    matrix = node.inputs[0]
    match operation(node):
        case "DimShuffle" if list(node.op.shuffle) == sorted(node.op.shuffle):
            return y.reshape(x.type.shape), 0.0
        case "Dot" if matrix is not x and len(set(matrix.type.shape[-2:])) == 1:
            # Each column of x has the Jacobian 1 / |det|, which its entries share.
            volume = pt.log(abs(pt.linalg.det(matrix)))[..., None, None]
            return pt.linalg.solve(matrix, y, b_ndim=2), -volume / x.type.shape[-2]
    return None


def _with_swaps(density: Density, swaps: tuple[_Swap, ...]) -> Density | None:
    """The density of the new variables. None unless they are one to one with the old."""
    new = {swap.old.name: swap.new for swap in swaps}
    unknowns = tuple(new.get(unknown.name, unknown) for unknown in density.unknowns)
    if (vetting := _vetting_of(unknowns, swaps)) is None:
        return None
    graphs = [(role, term.graph) for role, term in density.factors]
    graphs += [("prior", swap.log_jacobian) for swap in swaps]
    factors = tuple((role, vetting.terms([graph])[0]) for role, graph in graphs)
    conditions = vetting.terms([term.graph for term in density.conditions])
    return Density(unknowns, factors, tuple(conditions))


def _vetting_of(unknowns: tuple[Unknown, ...], swaps: tuple[_Swap, ...]) -> Vetting | None:
    """One that reads each old variable as its formula in the new ones, if there is such."""
    by_name = {swap.old.name: swap for swap in swaps}
    try:
        order = list(TopologicalSorter({s.old.name: s.needs for s in swaps}).static_order())
    except CycleError:
        return None
    vetting, rng = Vetting(), np.random.default_rng(0)
    for unknown in unknowns:
        unknown.declared(vetting, rng)
    for swap in (by_name[name] for name in order if name in by_name):
        (term,) = vetting.terms([swap.inverse])
        # Every value of the new variable must come from a value of the old one.
        low, high = support_range(swap.old.support, term.value.shape)
        if (term.ends[0] < low).any() or (term.ends[1] > high).any():
            return None
        vetting.known[swap.old.graph] = term
    return vetting
