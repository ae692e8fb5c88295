"""A PyMC model's log density in its sampler's coordinates, and the way there from draws."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from conjugacy.core.arrays import Array, sd
from conjugacy.core.types import Label
from conjugacy.inference.graphs.batched import Batched
from conjugacy.inference.graphs.evaluation import rewritten, shapes_of
from conjugacy.models.distributions.distribution import ParameterSpace, Variable
from conjugacy.models.distributions.supports import Real
from conjugacy.models.distributions.variable_layout import VariableLayout

if TYPE_CHECKING:
    import pymc as pm
    from pytensor.graph import Apply, FunctionGraph
    from pytensor.tensor import TensorVariable

_DEARER_THAN_DIFFERENCES = 10


class ModelDensity:
    """The unnormalised posterior of a model, with its data as they are now.

    A position is a row of `size` numbers: each free variable's unconstrained value, flattened.
    `owners` names the variable of each number, and `discrete` those that take whole numbers.
    """

    def __init__(self, model: pm.Model) -> None:
        import pytensor.tensor as pt

        if not model.free_RVs:
            raise ValueError("The model has no free variables, so there is no posterior to check.")
        self.model, self._names = model, [rv.name for rv in model.free_RVs]
        self._values = [model.rvs_to_values[rv] for rv in model.free_RVs]
        self.discrete, self.circular = _discrete(model), _circular(model)
        shapes = dict(zip(self._names, shapes_of(model.free_RVs), strict=True))
        self.space: ParameterSpace = space_of(shapes, model.named_vars_to_dims, model.coords)
        self._natural = [
            pt.tensor(dtype=rv.type.dtype, shape=shapes[rv.name]) for rv in model.free_RVs
        ]
        start = [np.ones(variable.type.shape, variable.dtype) for variable in self._natural]
        self._forward = Batched(self._natural, self._unconstrained(), start)
        self._start = [np.zeros(x.shape[1:]) for x in self._forward(*(x[None] for x in start))]
        self._free = [
            pt.tensor(dtype=value.type.dtype, shape=x.shape)
            for value, x in zip(self._values, self._start, strict=True)
        ]
        self.owners = np.repeat(self._names, [x.size for x in self._start])
        self.size = len(self.owners)
        given = dict(zip(self._values, self._free, strict=True))
        self._logp, *natural = plain_graphs(
            [model.logp(), *model.replace_rvs_by_values(model.free_RVs)], given
        )
        self._backward = Batched(self._free, natural, self._start)
        shared = [_sharing_softplus(self._logp)]
        try:
            self._density = Batched(self._free, shared, self._start)
        except Exception:
            # A user's own operation may refuse zeros, but must take the point where chains start.
            point = model.initial_point(random_seed=0)
            self._start = [point[value.name] for value in self._values]
            self._density = Batched(self._free, shared, self._start)

    @property
    def cost(self) -> float:
        """The rough time of one evaluation of the log density, in nanoseconds."""
        return self._density.cost + 3.0 * self.size

    def positions(self, draws: Mapping[str, Array]) -> Array:
        """Shape (n, size), from each variable's draws of shape (n, ...)."""
        return _joined(self._forward(*(draws[name] for name in self._names)))

    def values(self, positions: Array) -> dict[str, Array]:
        """The inverse of `positions`."""
        return dict(zip(self._names, self._backward(*self._split(positions)), strict=True))

    def log_density(self, positions: Array) -> Array:
        """With the Jacobian of the transforms. It is −inf where the model gives NaN."""
        (found,) = self._density(*self._split(positions))
        ruled_out = np.isnan(found)
        if self.circular:
            # An angle's density repeats without end, so one turn stands for all.
            angles = positions[:, np.isin(self.owners, self.circular)]
            ruled_out |= (np.abs(angles) > np.pi).any(axis=1)
        return np.where(ruled_out, -np.inf, found).astype(float)

    def gradient(self, positions: Array) -> Array:
        """Of the log density, and 0 for a discrete variable."""
        if self._gradient is not None:
            return _joined(self._gradient(*self._split(positions)))
        gradients = np.zeros(positions.shape)
        for j in np.flatnonzero(~np.isin(self.owners, self.discrete)):
            step = 1e-3 * (float(sd(positions[:, j])) or 1.0)
            nudge = step * (np.arange(self.size) == j)
            with np.errstate(invalid="ignore"):
                rise = self.log_density(positions + nudge) - self.log_density(positions - nudge)
            gradients[:, j] = rise / (2 * step)
        return gradients

    @cached_property
    def _gradient(self) -> Batched | None:
        import pytensor.tensor as pt
        from pytensor.gradient import NullTypeGradError

        smooth = [v for v, n in zip(self._free, self._names, strict=True) if n not in self.discrete]
        try:
            found = pt.grad(self._logp, smooth, disconnected_inputs="ignore")
        except (NotImplementedError, NullTypeGradError):
            return None
        gradients = dict(zip(smooth, found, strict=True))
        outputs = [
            gradients.get(variable, pt.zeros(variable.type.shape)) for variable in self._free
        ]
        gradient = Batched(self._free, plain_graphs(outputs, {}), self._start)
        # That of an incomplete gamma or beta function sums a series in Python for each row.
        return (
            gradient if gradient.cost < _DEARER_THAN_DIFFERENCES * self.size * self.cost else None
        )

    def _split(self, positions: Array) -> list[Array]:
        parts = np.split(positions, np.cumsum([x.size for x in self._start])[:-1], axis=1)
        return [
            part.reshape(len(part), *x.shape) for part, x in zip(parts, self._start, strict=True)
        ]

    def _unconstrained(self) -> list[TensorVariable]:
        """A transform may depend on other variables, as that of Uniform(0, tau) does."""
        outputs = []
        for rv in self.model.free_RVs:
            transform = self.model.rvs_to_transforms[rv]
            outputs.append(rv if transform is None else transform.forward(rv, *rv.owner.inputs))
        return plain_graphs(outputs, dict(zip(self.model.free_RVs, self._natural, strict=True)))


def _discrete(model: pm.Model) -> list[str]:
    return [rv.name for rv in model.free_RVs if np.dtype(rv.type.dtype).kind in "iub"]


def _circular(model: pm.Model) -> list[str]:
    transforms = ((rv, model.rvs_to_transforms[rv]) for rv in model.free_RVs)
    return [rv.name for rv, each in transforms if getattr(each, "name", None) == "circular"]


def _joined(parts: Sequence[Array]) -> Array:
    return np.concatenate([part.reshape(len(part), -1) for part in parts], axis=1, dtype=float)


def plain_graphs(
    outputs: Sequence[TensorVariable], given: Mapping[TensorVariable, TensorVariable]
) -> list[TensorVariable]:
    """Stable tensor graphs of the given inputs, in which a bad parameter gives −inf."""
    from pymc.logprob.utils import local_check_parameter_to_ninf_switch
    from pytensor.compile import SharedVariable
    from pytensor.graph import clone_replace, graph_inputs, rewrite_graph
    from pytensor.graph.rewriting.basic import in2out
    from pytensor.tensor import TensorType
    from pytensor.tensor.random.type import RandomType
    from pytensor.xtensor import as_xtensor

    leaves = list(graph_inputs(outputs, blockers=given))
    if any(isinstance(leaf.type, RandomType) for leaf in leaves):
        raise ValueError(
            "The model's log density is itself random, as with pm.Minibatch or pm.Simulator, so "
            "draws cannot be judged by it. Compare them with the model of the whole data."
        )
    swaps = {
        old: as_xtensor(new, dims=old.type.dims) if hasattr(old.type, "dims") else new
        for old, new in given.items()
    }
    swaps |= {
        data: data.type.make_constant(data.get_value())
        for data in leaves
        if isinstance(data, SharedVariable)
    }
    tensors = [x if isinstance(x.type, TensorType) else x.values for x in outputs]
    graphs = clone_replace(tensors, swaps, rebuild_strict=False)
    unchecked = in2out(local_check_parameter_to_ninf_switch)
    graphs = rewrite_graph(graphs, ("lower_xtensor",), custom_rewrite=unchecked, clone=False)
    return list(rewrite_graph(graphs, ("ShapeOpt", "canonicalize", "stabilize"), clone=False))


def _sharing_softplus(logp: TensorVariable) -> TensorVariable:
    """A logistic likelihood takes softplus(x) and softplus(−x), which share their costly part."""
    import pytensor.tensor as pt
    from pytensor.graph import node_rewriter, rewrite_graph

    def split(_: FunctionGraph, node: Apply) -> list[TensorVariable]:
        (x,) = node.inputs
        size = pt.abs(x.owner.inputs[0] if x.owner and x.owner.op == pt.neg else x)
        return [pt.maximum(x, 0.0) + pt.log1p(pt.exp(-size))]

    (split_up,) = rewritten([logp], node_rewriter([pt.softplus])(split))
    return rewrite_graph(split_up, include=("merge",), clone=False)


def space_of(
    shapes: Mapping[str, tuple[int, ...]],
    named: Mapping[str, Sequence[str | None] | None],
    coords: Mapping[str, Sequence[Label] | None],
) -> VariableLayout:
    """A model's own dimensions, or else those that ArviZ gives to its draws."""
    dims, labels = {}, {}
    for name, shape in shapes.items():
        known = named.get(name) or (None,) * len(shape)
        dims[name] = tuple(
            f"{name}_dim_{axis}" if dim is None or dim in known[:axis] else dim
            for axis, dim in enumerate(known)
        )
        for dim, length in zip(dims[name], shape, strict=True):
            given = coords.get(dim)
            labels[dim] = (
                pd.RangeIndex(length) if given is None else pd.Index(given, tupleize_cols=False)
            )
    return VariableLayout({name: Variable(own, Real()) for name, own in dims.items()}, labels)
