"""A model's log density as a function of its variables' own values, with no transforms."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd

from conjugacy.core.arrays import Array
from conjugacy.inference.graphs.evaluation import (
    Program,
    magnitude,
    plain_tensors,
    shapes_of,
    summands,
)
from conjugacy.inference.graphs.kernels import Kernel, operation
from conjugacy.inference.solve.recognition.errors import NoClosedFormError
from conjugacy.inference.solve.recognition.transforms import confined, support_of
from conjugacy.inference.solve.recognition.vetting import Term, Vetting
from conjugacy.models.distributions.distribution import Variable
from conjugacy.models.distributions.supports import Interval, Real, ZeroSum
from conjugacy.models.distributions.variable_layout import VariableLayout

if TYPE_CHECKING:
    import pymc as pm
    from pytensor.graph import Apply
    from pytensor.tensor import TensorVariable

type Role = Literal["prior", "likelihood", "potential"]


@dataclass(frozen=True, eq=False)
class Unknown:
    """A variable, and the input of the graphs that stands for it."""

    name: str
    support: Real
    labels: dict[str, pd.Index]
    graph: TensorVariable
    stepped: bool = False
    """Whether a Deterministic may jump."""

    def start(self, rng: np.random.Generator) -> Array:
        """A value with nothing special about it."""
        return np.asarray(self.support.constrain(rng.uniform(-0.5, 0.5, self.graph.type.shape)))

    def declared(self, vetting: Vetting, rng: np.random.Generator) -> Term:
        return vetting.declare(self.name, self.graph, self.support, self.start(rng))


@dataclass(frozen=True, eq=False)
class Density:
    """The sum of `factors`, where all `conditions` hold. Points are flat, as in `layout`."""

    unknowns: tuple[Unknown, ...]
    factors: tuple[tuple[Role, Term], ...]
    conditions: tuple[Term, ...]

    @cached_property
    def layout(self) -> VariableLayout:
        variables = {u.name: Variable(tuple(u.labels), u.support) for u in self.unknowns}
        return VariableLayout(variables, {d: v for u in self.unknowns for d, v in u.labels.items()})

    def of(self, *roles: Role) -> Density:
        """Some of the factors."""
        factors = tuple(factor for factor in self.factors if factor[0] in roles)
        return Density(self.unknowns, factors, self.conditions)

    @property
    def has_priors(self) -> bool:
        """If so, the first factors are those of the unknowns, in their order."""
        return any(role == "prior" for role, _ in self.factors)

    def require_vetted(self) -> None:
        for _, term in self.factors:
            if term.fault:
                names = [u.name for u in self.unknowns if u.name in term.fault.sources]
                raise NoClosedFormError(names, term.fault.reason)

    def value(self, flat: Array) -> tuple[float, float]:
        """The log density, and the sum of the sizes of its terms."""
        try:
            total, *rest = self._value(*self.layout.split(flat).values())
        except np.linalg.LinAlgError:
            return np.nan, 0.0
        holds = all(np.all(condition) for condition in rest[: len(self.conditions)])
        return float(total) if holds else -np.inf, magnitude(rest[len(self.conditions) :])

    def gradient(self, flat: Array) -> Array:
        try:
            gradients = self._gradient(*self.layout.split(flat).values())
        except np.linalg.LinAlgError:
            return np.full(len(flat), np.nan)
        return np.concatenate([np.ravel(gradient) for gradient in gradients])

    @cached_property
    def _total(self) -> TensorVariable:
        import pytensor.tensor as pt

        return pt.add(np.float64(0), *(term.graph for _, term in self.factors))

    @cached_property
    def _value(self) -> Program:
        outputs = [self._total, *(term.graph for term in self.conditions), *summands(self._total)]
        return Program([unknown.graph for unknown in self.unknowns], outputs, fixed_shapes=True)

    @cached_property
    def _gradient(self) -> Program:
        import pytensor.tensor as pt

        inputs = [unknown.graph for unknown in self.unknowns]
        gradients = pt.grad(self._total, inputs, disconnected_inputs="ignore", add_names=False)
        return Program(inputs, gradients, fixed_shapes=True, adapt=_with_strong_zeros)


def _with_strong_zeros(node: Apply, run: Kernel) -> Kernel:
    """An entry that a switch leaves out, such as 0 log 0, has the gradient 0 and not 0/0."""

    def strong(*inputs: Array) -> list[Array]:
        (result,) = run(*inputs)
        undefined = np.isnan(result)
        return [np.where(undefined, 0.0, result) if undefined.any() else result]

    return strong if operation(node) in ("Mul", "TrueDiv") else run


class Reading:
    """A model's graphs as they are now: later changes to its data leave them alone.

    `refusal` rules out a closed form at once, though not a quadrature over `spared` entries.
    """

    def __init__(self, model: pm.Model, spared: int) -> None:
        self.model, self._vetting = model, Vetting(spared)
        _require_continuous(model)
        unknowns = tuple(map(self._unknown, model.free_RVs, shapes_of(model.free_RVs)))
        graphs, inputs = _graphs_of(model)
        rng = np.random.default_rng(0)
        for i, (rv, unknown) in enumerate(zip(model.free_RVs, unknowns, strict=True)):
            term = self._vetting.known[inputs[i]] = self._value_of(rv, unknown, rng)
            if isinstance(unknown.support, ZeroSum):
                graphs[i] = graphs[i].sum() + unknown.support.log_jacobian(term.value.shape)
        kinds: dict[Role, list[TensorVariable]] = {
            "prior": model.free_RVs,
            "likelihood": model.observed_RVs,
            "potential": model.potentials,
        }
        roles = [role for role, variables in kinds.items() for _ in variables]
        terms = self._vetting.terms([graph.sum() for graph in graphs[: len(roles)]])
        self.density = Density(
            unknowns, tuple(zip(roles, terms, strict=True)), tuple(self._vetting.conditions)
        )
        self._deterministics = dict(zip(model.deterministics, graphs[len(roles) :], strict=True))
        self._written = inputs, graphs[: len(roles)]
        bounded = (u for u in unknowns if isinstance(u.support, Interval))
        refusals = [confined(u.name, *u.support.bounds) for u in bounded] + self._vetting.refusals
        self.refusal = refusals[0] if refusals else None

    def as_written(self, point: Mapping[str, Array]) -> tuple[float, float]:
        """The log density by the model's own graphs, and the sum of the sizes of its terms."""
        values = []
        for rv, unknown in zip(self.model.free_RVs, self.density.unknowns, strict=True):
            dims = getattr(rv.type, "dims", unknown.labels)
            values.append(
                np.transpose(point[rv.name], [list(unknown.labels).index(d) for d in dims])
            )
        terms = self._program(*values)
        return sum(float(np.sum(term)) for term in terms), magnitude(terms)

    @cached_property
    def _program(self) -> Program:
        return Program(*self._written)

    def _unknown(self, rv: TensorVariable, shape: tuple[int, ...]) -> Unknown:
        import pytensor.tensor as pt

        support, labels = support_of(self.model, rv, shape), self.labels(rv.name, shape)
        if core := getattr(self.model.rvs_to_transforms[rv], "core_dim", None):
            labels[core] = labels.pop(core)
        # `pt.tensor` would try to read a name such as "1|group" or "half" as a dtype.
        graph = pt.TensorType("float64", tuple(map(len, labels.values())))(rv.name)
        return Unknown(rv.name, support, labels, graph)

    def _value_of(self, rv: TensorVariable, unknown: Unknown, rng: np.random.Generator) -> Term:
        """A free variable in terms of its unknown: in its own order of axes, and constrained."""
        import pytensor.tensor as pt

        term = unknown.declared(self._vetting, rng)
        if (dims := getattr(rv.type, "dims", None)) and dims != tuple(unknown.labels):
            axes = [list(unknown.labels).index(dim) for dim in dims]
            (term,) = self._vetting.terms([unknown.graph.transpose(axes)])
        if isinstance(unknown.support, ZeroSum):
            (term,) = self._vetting.terms([unknown.support.constrain(unknown.graph, pt)])
        return term

    def deterministics(self) -> dict[str, Term]:
        """Those that depend on the variables, through operations that can be followed."""
        found = {}
        for variable, graph in self._deterministics.items():
            with suppress(NoClosedFormError):
                (found[variable.name],) = self._vetting.terms([graph])
        return {name: term for name, term in found.items() if term.sources}

    def labels(self, name: str, shape: tuple[int, ...]) -> dict[str, pd.Index]:
        """The model's own dimensions of a variable, or else those that ArviZ gives its draws."""
        dims = self.model.named_vars_to_dims.get(name) or (None,) * len(shape)
        labels: dict[str, pd.Index] = {}
        for axis, (dim, length) in enumerate(zip(dims, shape, strict=True)):
            given = self.model.coords.get(dim)
            fits = given is not None and len(given) == length
            if dim is None or dim in labels or (given is not None and not fits):
                dim = f"{name}_dim_{axis}"
            labels[dim] = pd.Index(given, tupleize_cols=False) if fits else pd.RangeIndex(length)
        return labels


def _require_continuous(model: pm.Model) -> None:
    if not model.free_RVs:
        raise NoClosedFormError((), "it has no free variables")
    if discrete := [rv.name for rv in model.free_RVs if not rv.dtype.startswith("float")]:
        raise NoClosedFormError(discrete, "only continuous variables are solved")


def _graphs_of(model: pm.Model) -> tuple[list[TensorVariable], list[TensorVariable]]:
    """Each variable's log density, the Potentials and the Deterministics; and their inputs."""
    from pymc.logprob.basic import transformed_conditional_logp
    from pymc.logprob.utils import replace_rvs_by_values

    inputs = {rv: rv.type(rv.name) for rv in model.free_RVs}
    values = {rv: model.rvs_to_values[rv] for rv in model.observed_RVs} | inputs
    factors = transformed_conditional_logp(
        model.basic_RVs, rvs_to_values=values, rvs_to_transforms={}
    )
    others = replace_rvs_by_values([*model.potentials, *model.deterministics], rvs_to_values=values)
    return plain_tensors([*factors, *others], list(inputs.values()))
