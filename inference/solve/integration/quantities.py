"""Each variable and Deterministic as a quantity whose moments and marginals can be found."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from conjugacy.core.arrays import Array
from conjugacy.inference.graphs.batched import Batched
from conjugacy.inference.graphs.kernels import operation
from conjugacy.inference.solve.integration.blocks import (
    Block,
    GivenGammas,
    GivenNormals,
    GivenShares,
    NormalBlock,
    affine,
    times,
)
from conjugacy.inference.solve.integration.conditional import Batch, ConditionalModel
from conjugacy.inference.solve.integration.expanding import Expanding, ObstacleError, Trace
from conjugacy.inference.solve.integration.expansion import Expansion, Statistic
from conjugacy.inference.solve.integration.least_squares import Combinations
from conjugacy.inference.solve.recognition.density import Density, Unknown
from conjugacy.models.distributions.special import sum_of_others
from conjugacy.models.distributions.supports import Positive, Real, Unit, ZeroSum
from conjugacy.models.hierarchical.components import (
    BetaComponents,
    Components,
    GammaComponents,
    NormalComponents,
)

if TYPE_CHECKING:
    from pytensor.graph import Variable

_LINKS = {"Exp": Positive, "Sigmoid": Unit}


@dataclass(frozen=True)
class _Mixed:
    """A quantity with a closed form given φ, from a batch and its coefficients."""

    components: Callable[[Batch, Array], Components]
    numbers: int


class Quantities:
    """Three kinds: `of_outer` are functions of φ, `mixed` ones have a closed form given φ, and
    the rest can only be drawn.
    """

    def __init__(
        self, density: Density, model: ConditionalModel, derived: Mapping[str, Unknown]
    ) -> None:
        import pytensor.tensor as pt

        self._model, self.unknowns = model, derived
        self._derived = {name: each.graph for name, each in derived.items()}
        graphs = {
            u.name: u.support.constrain(u.graph, pt) if isinstance(u.support, ZeroSum) else u.graph
            for u in density.unknowns
        } | self._derived
        self._trace = trace = Trace(density, list(graphs.values()))
        self._inputs = {unknown.name: unknown.graph for unknown in density.unknowns}
        self._expanding = expanding = Expanding(trace, model.outer.names)
        self.of_outer = [name for name, graph in graphs.items() if not expanding.inner(graph)]
        self._mixed: dict[str, _Mixed] = {}
        for name in (name for name in graphs if name not in self.of_outer):
            with suppress(ObstacleError):
                self._mixed[name] = self._closed_form(graphs[name])
        self.mixed = list(self._mixed)
        self.numbers = sum(each.numbers for each in self._mixed.values())
        self._functions: dict[tuple[str, ...], tuple[list[str], Batched]] = {}

    def may_jump(self, name: str, is_rough: bool) -> bool:
        """As a function of φ. The grid was refined for the model's own variables alone."""
        if name not in self.unknowns:
            return False
        return is_rough or (self.unknowns[name].stepped and name in self.of_outer)

    def components(self, batch: Batch) -> dict[str, Components]:
        """Of each of the `mixed` quantities."""
        values = list(self._model.outer.values(batch.outer).values())
        coefficients = self._expanding.algebra.coefficients(values, batch.outer.shape[1])
        return {name: each.components(batch, coefficients) for name, each in self._mixed.items()}

    def derived(self, names: list[str], values: Mapping[str, Array]) -> dict[str, Array]:
        """Some of the quantities, from values (n, ...) of the variables that they hold."""
        wanted = tuple(name for name in names if name in self._derived)
        if wanted and wanted not in self._functions:
            graphs = [self._derived[name] for name in wanted]
            used = [n for n in self._inputs if any(n in self._trace.sources(g) for g in graphs)]
            inputs = [self._inputs[name] for name in used]
            example = [self._trace.values[graph] for graph in inputs]
            self._functions[wanted] = used, Batched(inputs, graphs, example)
        found = dict(values)
        if wanted:
            used, function = self._functions[wanted]
            found |= zip(wanted, function(*(values[name] for name in used)), strict=True)
        return {name: np.asarray(found[name], float) for name in names}

    def _closed_form(self, graph: Variable) -> _Mixed:
        link = _LINKS.get(operation(graph.owner)) if graph.owner else None
        sums = self._expanding.of(graph.owner.inputs[0] if link else graph)
        indices = sums.monomials["index"][sums.monomials["statistic"] != Statistic.NONE]
        for block in (b for b in self._model.blocks if np.isin(indices, b.indices).all()):
            if isinstance(block, NormalBlock) and self._expanding.algebra.is_affine(sums):
                return _normal(block, sums, (link or Real)())
            if not link and not isinstance(block, NormalBlock) and sums.is_single:
                return _multiple(block, sums)
        raise ObstacleError("terms")


def _normal(block: NormalBlock, sums: Expansion, support: Real) -> _Mixed:
    pattern, entries = affine(sums, block.indices)
    combinations = Combinations(block.elimination, pattern, len(sums))

    def components(batch: Batch, coefficients: Array) -> Components:
        given = batch.given[block]
        assert isinstance(given, GivenNormals)
        mean, variance = given.factorisation.moments(combinations, times(entries, coefficients))
        return NormalComponents(np.array([mean, np.sqrt(variance)]), support)

    return _Mixed(components, combinations.numbers)


def _multiple(block: Block, terms: Expansion) -> _Mixed:
    """A positive multiple of a power of a Gamma entry, or a share itself."""
    weights, each = terms.terms()
    is_plain = (weights == 1) & (each["power"] == 1) & (each["coefficient"] == 0)
    is_power = (weights > 0) & (each["statistic"] == Statistic.POWER)
    if not (is_power if hasattr(block, "power") else is_plain).all():
        raise ObstacleError("terms")
    entries = each["index"] - block.indices[0]

    def components(batch: Batch, coefficients: Array) -> Components:
        given = batch.given[block]
        if isinstance(given, GivenShares):
            shapes = [given.flat(x)[entries] for x in (given.alpha, sum_of_others(given.alpha))]
            return BetaComponents(np.array(shapes), Unit())
        assert isinstance(given, GivenGammas)
        (shape, rate), power = given.parameters[:, entries], each["power"][:, None] / given.power
        shift = np.log(weights[:, None] * coefficients[each["coefficient"]]) - power * np.log(rate)
        return GammaComponents(np.array(np.broadcast_arrays(shape, shift, power)), Positive())

    return _Mixed(components, 6 * len(entries))
