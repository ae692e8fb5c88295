"""From a model's density to its distribution, or to the reason why none can be found."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, NoReturn

import numpy as np

from conjugacy.core.arrays import Array
from conjugacy.inference.graphs.evaluation import evaluate
from conjugacy.inference.solve.integration import words
from conjugacy.inference.solve.integration.blocks import NormalBlock
from conjugacy.inference.solve.integration.conditional import ConditionalModel
from conjugacy.inference.solve.integration.outer import OuterSpace
from conjugacy.inference.solve.integration.posterior import IntegratedDistribution
from conjugacy.inference.solve.integration.quantities import Quantities
from conjugacy.inference.solve.integration.summaries import Summaries
from conjugacy.inference.solve.recognition.density import Density, Reading, Unknown
from conjugacy.inference.solve.recognition.errors import ImproperError, NoClosedFormError
from conjugacy.inference.solve.recognition.transforms import interval_support
from conjugacy.models.distributions.distribution import Variable
from conjugacy.models.distributions.supports import Real
from conjugacy.models.distributions.tabulated import QuadratureError
from conjugacy.models.distributions.variable_layout import VariableLayout
from conjugacy.models.hierarchical.grid import CutOffError, Grid
from conjugacy.models.hierarchical.hyperposterior import Hyperposterior
from conjugacy.models.hierarchical.survey import EndlessError, ManyPeaksError, surveyed

if TYPE_CHECKING:
    import pymc as pm

# For one, two and three outer parameters: the largest grid, and about the fewest evaluations.
_MOST_NODES = (2e4, 6e5, 4e6)
_LEAST_NODES = (1000, 4000, 30_000)
# A longer Deterministic is most likely one value for each row, and its draws would fill the memory.
_MOST_DERIVED = 1000
# In the nanoseconds of `ConditionalModel.cost`, for the search for narrow peaks.
_SCAN_COST = 8e6
_BEYOND = np.arange(4, 32, 4)


def derived_from(reading: Reading) -> tuple[dict[str, Unknown], list[str]]:
    """The Deterministics that a fit holds, each with its graph, and those that it leaves out."""
    found, most = {}, max(_MOST_DERIVED, reading.density.layout.size)
    for name, term in reading.deterministics().items():
        if 0 < term.value.size <= most:
            support = interval_support(*term.ends) if term.value.dtype.kind == "f" else None
            labels = reading.labels(name, term.value.shape)
            found[name] = Unknown(name, support or Real(), labels, term.graph, term.stepped)
    return found, [each.name for each in reading.model.deterministics if each.name not in found]


def landmarks_of(model: pm.Model, space: OuterSpace) -> list[Array]:
    """For each outer coordinate, where the components of a mixture prior lie."""
    from pymc.distributions.distribution import support_point
    from pytensor.graph.traversal import ancestors

    found = []
    for name, support in zip(space.layout.owners, space.supports, strict=True):
        node = model[name].owner
        parts = node.inputs[2:] if "Mixture" in type(node.op).__name__ else []
        fixed = [part for part in parts if set(model.free_RVs).isdisjoint(ancestors([part]))]
        values = evaluate([support_point(part) for part in fixed], {})
        found.append(support.unconstrain(np.concatenate([np.zeros(0), *map(np.ravel, values)])))
    return found


def integrated(
    density: Density,
    model: ConditionalModel,
    derived: Mapping[str, Unknown],
    seconds: float,
    landmarks: list[Array] | None = None,
) -> IntegratedDistribution:
    """`seconds` bounds the work. It is counted, not timed, so that refusals repeat."""
    if lacking := model.improper():
        raise ImproperError(lacking)
    outer = Hyperposterior(_grid(model, seconds, landmarks))
    layout = VariableLayout(
        density.layout.variables
        | {n: Variable(tuple(u.labels), u.support) for n, u in derived.items()},
        {dim: labels for u in derived.values() for dim, labels in u.labels.items()}
        | density.layout.coords,
    )
    quantities = Quantities(density, model, derived)
    return IntegratedDistribution(
        layout, model, outer, quantities, Summaries(model, outer, quantities)
    )


def _grid(model: ConditionalModel, seconds: float, landmarks: list[Array] | None) -> Grid:
    space, nodes = model.outer, 1e9 * seconds / model.cost
    if nodes < _LEAST_NODES[space.size - 1]:
        raise NoClosedFormError(space.names, words.TOO_COSTLY)
    try:
        scanned = int(np.clip(_SCAN_COST / model.cost / space.size, 50, 4000))
        most = min(nodes, _MOST_NODES[space.size - 1])
        return surveyed(model.log_density, space.is_log, most, scanned, landmarks)
    except QuadratureError as error:
        _refuse(model, error)


def _refuse(model: ConditionalModel, error: QuadratureError) -> NoReturn:
    if isinstance(error, EndlessError):
        raise ImproperError([str(model.outer.layout.owners[error.axis])], words.ENDLESS) from None
    has_normals = any(isinstance(block, NormalBlock) for block in model.blocks)
    cut_off = words.CUT_OFF + words.NON_CENTRED * has_normals
    reasons = {ManyPeaksError: words.MANY_PEAKS, CutOffError: cut_off}
    raise NoClosedFormError(model.outer.names, reasons.get(type(error), words.UNSETTLED)) from None


def require_falling_tails(found: IntegratedDistribution) -> None:
    """Under an improper prior, a plateau may lie far below the peak and still hold all the mass.

    That is what p(τ) ∝ 1/τ does to a group sd: see Hobert and Casella (1996).
    """
    grid, space = found.outer.grid, found.model.outer
    peak = grid.nodes[:, grid.heights == grid.heights.max()][:, :1]
    for k, along in enumerate(grid.nodes):
        for side, end in ((-1, along.min()), (1, along.max())):
            far, steps = (
                np.tile(peak, 2 * len(_BEYOND)),
                side * _BEYOND * max(1, np.ptp(along) / 20),
            )
            far[k] = np.append(peak[k] + steps, end + steps)
            with np.errstate(all="ignore"):
                if (np.abs(np.diff(found.model.log_density(far).reshape(2, -1))) < 0.01).any():
                    raise ImproperError([str(space.layout.owners[k])], words.ENDLESS)


def confirm(found: IntegratedDistribution, reading: Reading) -> None:
    """The model's own graph, untouched, must give the same density at some exact draws."""
    free = found.keeping(())
    draws = free.sample(np.random.default_rng(0), (4,))
    ours = free.log_density(draws) + found.outer.grid.log_mass
    for i in np.flatnonzero(np.isfinite(ours)):
        theirs, size = reading.as_written({name: values[i] for name, values in draws.items()})
        if abs(theirs - ours[i]) > 1e-5 + 1e-8 * size and np.isfinite(theirs):
            raise NoClosedFormError(free.variables, words.UNCONFIRMED)
