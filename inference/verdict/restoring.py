"""Free variables that draws lack, rebuilt from unconstrained values or from Deterministics."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from conjugacy.core.arrays import Array, sd
from conjugacy.core.types import Names
from conjugacy.core.wording import listed
from conjugacy.inference.graphs.batched import Batched
from conjugacy.inference.graphs.evaluation import shapes_of
from conjugacy.inference.graphs.inversion import solved_for
from conjugacy.inference.graphs.model_density import plain_graphs, space_of
from conjugacy.inference.mcmc.draw_names import resolve_names
from conjugacy.inference.mcmc.draw_sources import Opened
from conjugacy.inference.mcmc.draws import read_draws
from conjugacy.inference.verdict import words
from conjugacy.inference.verdict.rounding import precision_of
from conjugacy.models.distributions.distribution import ParameterSpace

if TYPE_CHECKING:
    import pymc as pm
    from pytensor.tensor import TensorVariable

# In sds of a rebuilt variable. Rounding that moves it further could fail right draws.
_HARMLESS_ROUNDING = 0.02


@dataclass(frozen=True)
class Restored:
    """`caveats` say what was rebuilt, and `excuses` why right draws might fail for that."""

    draws: Opened
    caveats: tuple[str, ...] = ()
    excuses: tuple[str, ...] = ()


@dataclass(frozen=True)
class _Recipe:
    """The free variable `name`, as a function of the draws of `inputs`. The first is its source."""

    name: str
    inputs: list[str]
    function: Batched


def restored(
    draws: Opened, model: pm.Model, needed: ParameterSpace, names: Names | None
) -> Restored:
    """The draws, with each missing free variable that follows from what they hold."""
    if all(name in draws.variables for name in needed.variables):
        return Restored(draws)
    stand_ins = _stand_ins(model, draws)
    if not stand_ins:
        return Restored(draws)
    mapping = names if isinstance(names, Mapping) else None
    space = _space_with(model, stand_ins)
    try:
        held = resolve_names(mapping, space, list(draws.variables), columns=True)
    except ValueError:
        return Restored(draws)  # reading them will say what is wrong
    if set(needed.variables) <= set(held):
        return Restored(draws)
    recipes = list(_recipes(model, space, [name for name in stand_ins if name in held], set(held)))
    if not recipes:
        return Restored(draws)
    used = {name: held[name] for recipe in recipes for name in recipe.inputs if name in held}
    unused = dict.fromkeys(space.variables.keys() - used.keys())
    discrete = [value.name for value in model.discrete_value_vars]
    return _rebuilt(draws, read_draws(draws, space, used | unused).values, recipes, discrete)


def _stand_ins(model: pm.Model, draws: Opened) -> dict[str, TensorVariable]:
    """The unconstrained values and Deterministics that the draws seem to hold, as formulas."""
    stored = "\n" + "\n".join(map(str, draws.variables))
    found = {
        model.rvs_to_values[rv].name: transform.forward(rv, *rv.owner.inputs)
        for rv in model.free_RVs
        if (transform := model.rvs_to_transforms[rv]) is not None
    } | {variable.name: variable for variable in model.deterministics}
    return {name: formula for name, formula in found.items() if f"\n{name}" in stored}


def _space_with(model: pm.Model, stand_ins: Mapping[str, TensorVariable]) -> ParameterSpace:
    """The free variables and their stand-ins. An unconstrained value has its variable's labels."""
    variables = {rv.name: rv for rv in model.free_RVs} | dict(stand_ins)
    shapes = dict(zip(variables, shapes_of(list(variables.values())), strict=True))
    dims = dict(model.named_vars_to_dims)
    for rv in model.free_RVs:
        if shapes.get(value := model.rvs_to_values[rv].name) == shapes[rv.name]:
            dims[value] = dims.get(rv.name)
    return space_of(shapes, dims, model.coords)


def _recipes(
    model: pm.Model, space: ParameterSpace, sources: list[str], known: set[str]
) -> Iterator[_Recipe]:
    """In an order in which each needs only what is known by then."""
    for source in sources:
        if recipe := _recipe(model, space, source, known):
            yield recipe
            rest = [other for other in sources if other != source]
            yield from _recipes(model, space, rest, known | {recipe.name})
            return


def _recipe(model: pm.Model, space: ParameterSpace, source: str, known: set[str]) -> _Recipe | None:
    """If a stand-in depends on just one unknown variable, and can be solved for it."""
    import pytensor.tensor as pt
    from pytensor.graph.traversal import ancestors

    stored = pt.tensor(dtype="float64", shape=space.shape(source))
    owner = next((rv for rv in model.free_RVs if model.rvs_to_values[rv].name == source), None)
    formula = model[source] if owner is None else _constrained(model, owner, stored)
    parents = set(ancestors([formula], blockers=model.basic_RVs)) | {owner}
    inputs = {
        rv: pt.tensor(dtype=rv.type.dtype, shape=space.shape(rv.name))
        for rv in model.free_RVs
        if rv in parents
    }
    unknown = [rv for rv in inputs if rv.name not in known]
    if len(unknown) != 1 or owner not in (None, unknown[0]) or parents & set(model.observed_RVs):
        return None
    example = {x: np.ones(x.type.shape, x.dtype) for x in (stored, *inputs.values())}
    (formula,) = plain_graphs([formula], inputs)
    wanted = inputs.pop(unknown[0])
    if owner is None and (formula := solved_for(wanted, formula, stored, example)) is None:
        return None
    given = [stored, *inputs.values()]
    function = Batched(given, plain_graphs([formula], {}), [example[x] for x in given])
    return _Recipe(unknown[0].name, [source, *(rv.name for rv in inputs)], function)


def _constrained(model: pm.Model, rv: TensorVariable, value: TensorVariable) -> TensorVariable:
    from pytensor.xtensor import as_xtensor

    dims = getattr(model.rvs_to_values[rv].type, "dims", None)
    named = value if dims is None else as_xtensor(value, dims=dims)
    return model.rvs_to_transforms[rv].backward(named, *rv.owner.inputs)


def _rebuilt(
    draws: Opened, read: Mapping[str, Array], recipes: list[_Recipe], discrete: list[str]
) -> Restored:
    """Each is rebuilt again from draws moved within their rounding, to see whether that matters."""
    size, rng = next(iter(read.values())).shape[:2], np.random.default_rng(0)
    values = {name: x.reshape(-1, *x.shape[2:]) for name, x in read.items()}
    is_finite = all(np.isfinite(x).all() for x in values.values())
    built, excuses = {}, []
    with np.errstate(all="ignore"):
        moved = values | {
            n: _within_rounding(x, rng) for n, x in values.items() if n not in discrete
        }
        for recipe in recipes:
            name = recipe.name
            for known in (values, moved):
                (known[name],) = recipe.function(*(known[each] for each in recipe.inputs))
            error = sd(values[name] - moved[name])
            if is_finite and not (error <= _HARMLESS_ROUNDING * sd(values[name])).all():
                excuses.append(words.UNRESTORED.format(name=name, source=recipe.inputs[0]))
            built[name] = values[name].reshape(*size, *values[name].shape[1:])
    sources = listed([recipe.inputs[0] for recipe in recipes])
    caveat = words.RESTORED.format(names=listed(built), sources=sources)
    return Restored(replace(draws, variables={**draws.variables, **built}), (caveat,), (*excuses,))


def _within_rounding(values: Array, rng: np.random.Generator) -> Array:
    widths = precision_of(values).width(np.abs(values, dtype=float))
    return np.asarray(values + widths * rng.uniform(-0.5, 0.5, values.shape))
