"""Which variables are the outer ones: as few as leave the others conjugate."""

from collections.abc import Sequence

import numpy as np

from conjugacy.inference.solve.integration import words
from conjugacy.inference.solve.integration.conditional import ConditionalModel
from conjugacy.inference.solve.integration.expanding import ObstacleError, Trace
from conjugacy.inference.solve.integration.outer import MOST_OUTER
from conjugacy.inference.solve.recognition.density import Density
from conjugacy.inference.solve.recognition.errors import NoClosedFormError
from conjugacy.models.distributions.supports import Interval, Positive, Real, Simplex, Unit


def conditional_model(density: Density, named: Sequence[str] | None = None) -> ConditionalModel:
    """Given the `named` variables or, with none, those that stand in the way one after another."""
    graphs = [term.graph for term in (*(term for _, term in density.factors), *density.conditions)]
    trace = Trace(density, graphs)
    bounded = [u.name for u in density.unknowns if isinstance(u.support, Interval)]
    outer, added, kind = list(named or ()), set(bounded) - set(named or ()), "bounds"
    _require_room(density, [], outer, "named")
    while True:
        if added and named is not None:
            raise NoClosedFormError(
                _in_order(density, added), words.not_conjugate_given(named, kind)
            )
        _require_room(density, outer, _in_order(density, added), kind)
        outer += added
        try:
            return ConditionalModel(density, trace, outer)
        except ObstacleError as obstacle:
            added, kind = _easiest(density, outer, obstacle.sides), obstacle.kind


def _in_order(density: Density, names: set[str]) -> list[str]:
    return [name for name in density.layout.variables if name in names]


def _size(density: Density, names: Sequence[str]) -> float:
    """The number of entries, or infinity if they do not each have a range of their own."""
    layout, free = density.layout, (Real, Positive, Unit, Interval)
    return sum(
        layout.indices[name].size if type(layout.variables[name].support) in free else np.inf
        for name in names
    )


def _easiest(density: Density, outer: list[str], sides: Sequence[frozenset[str]]) -> set[str]:
    """One that there is room for. A scale comes before a real variable, which may be normal."""

    def difficulty(side: frozenset[str]) -> tuple[bool, bool, float]:
        is_real = any(type(density.layout.variables[name].support) is Real for name in side)
        return _size(density, [*outer, *side]) > MOST_OUTER, is_real, _size(density, [*side])

    return set(min(sides, key=difficulty))


def _require_room(density: Density, outer: list[str], added: list[str], kind: str) -> None:
    if (size := _size(density, [*outer, *added])) <= MOST_OUTER:
        return
    if _size(density, added) <= MOST_OUTER or kind == "named":
        names = _in_order(density, {*outer, *added})
        raise NoClosedFormError(names, words.too_many_outer(size))
    are_shares = all(isinstance(density.layout.variables[n].support, Simplex) for n in added)
    raise NoClosedFormError(added, words.in_the_way(kind, are_shares))
