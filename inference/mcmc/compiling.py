"""Any PyMC model, compiled the usual way. Models that differ only in `pm.Data` compile once."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from conjugacy.core.arrays import Array
from conjugacy.core.compile_cache import compiler_on
from conjugacy.core.threads import exclusive
from conjugacy.inference.mcmc.targets import Target, double_precision, near, require_parameters

if TYPE_CHECKING:
    import pymc as pm
    from nutpie.compile_pymc import CompiledPyMCModel
    from pytensor.graph import Variable

_MOST_KEPT = 32
_compiled: dict[Hashable, CompiledPyMCModel] = {}


def compiled(
    build: Callable[[], pm.Model], names: tuple[str, ...], start_at_zero: bool = False
) -> Target:
    """Build a model and prepare it for sampling `names`, from about its initial point."""
    # This import silences two of numba's warnings for good, which `exclusive` would undo.
    with compiler_on():
        import pytensor.link.numba.dispatch  # noqa: F401

    with exclusive(double_precision, compiler_on):
        return _target(build(), names, start_at_zero)


def _target(model: pm.Model, names: tuple[str, ...], start_at_zero: bool) -> Target:
    import nutpie

    point = model.initial_point(random_seed=0)
    start = np.concatenate([np.ravel(point[value.name]) for value in model.value_vars])
    require_parameters(len(start))
    outputs = [model.logp(), *model.replace_rvs_by_values([model[name] for name in names])]
    data = _replaceable(outputs)
    key = (names, _structure(outputs, data), *map(np.shape, point.values()))
    if key not in _compiled:
        if len(_compiled) == _MOST_KEPT:
            del _compiled[next(iter(_compiled))]
        _compiled[key] = nutpie.compile_pymc_model(model, var_names=names, freeze_model=False)
    used = {variable.name for variable in _compiled[key].shared_var_keys}
    ready = replace(
        _compiled[key].with_data(**{name: data[name] for name in used & data.keys()}),
        initial_point_func=partial(near, 0 * start if start_at_zero else start),
        dims={},
        _coords={},
    )
    return Target(ready, lambda trace: {name: trace[name] for name in names})


def _replaceable(outputs: list[Variable]) -> dict[str, Array]:
    """The values that nutpie can swap by name. A dimension's length is not one of them."""
    from pytensor.graph.traversal import graph_inputs

    shared = [variable for variable in graph_inputs(outputs) if hasattr(variable, "get_value")]
    uses = Counter(variable.name for variable in shared)
    return {
        variable.name: variable.get_value()
        for variable in shared
        if variable.name
        and uses[variable.name] == 1
        and (variable.ndim or variable.dtype.startswith("float"))
    }


def _structure(outputs: list[Variable], data: Mapping[str, Array]) -> Hashable:
    """All that compiled code depends on: the operations, the constants and the shapes of `data`."""
    from pytensor.graph.traversal import toposort

    seen: dict[Variable, int] = {}

    def described(variable: Variable) -> Hashable:
        if variable in seen:
            return seen[variable]
        if hasattr(variable, "signature"):
            return (variable.signature(),)
        if not hasattr(variable, "get_value"):
            return variable.name, variable.type
        value = np.asarray(variable.get_value())
        fixed = None if variable.name in data else value.tobytes()
        return variable.name, variable.type, value.shape, fixed

    steps = []
    for node in toposort(outputs):
        steps.append((node.op, *map(described, node.inputs)))
        for output in node.outputs:
            seen[output] = len(seen)
    return *steps, *map(described, outputs)
