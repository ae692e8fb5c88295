"""The set that a variable lives in: what its sampler's transform can reach."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from conjugacy.core.arrays import Array
from conjugacy.inference.graphs.evaluation import evaluate, plain_tensors
from conjugacy.inference.solve.recognition.errors import NoClosedFormError
from conjugacy.models.distributions.supports import (
    Covariance,
    Interval,
    Positive,
    Real,
    Simplex,
    Unit,
    ZeroSum,
)

if TYPE_CHECKING:
    import pymc as pm
    from pymc.logprob.transforms import Transform
    from pytensor.graph import Variable

_INTERVALS = {(-np.inf, np.inf): Real, (0.0, np.inf): Positive, (0.0, 1.0): Unit}
_BY_NAME = {"log": Positive, "logodds": Unit, "simplex": Simplex, "cholesky-cov": Covariance}


def interval_support(low: Array, high: Array) -> Real | None:
    """The support of entries with these bounds, if some conjugate family has it."""
    if len(np.unique(low)) != 1 or len(np.unique(high)) != 1:
        return None
    support = _INTERVALS.get((low.flat[0], high.flat[0]))
    return support() if support else None


def support_of(model: pm.Model, rv: Variable, shape: tuple[int, ...]) -> Real:
    """The density may still be cut off within it, which is for the vetting to see."""
    from pymc.distributions.transforms import _default_transform

    transform = model.rvs_to_transforms[rv] or _default_transform(rv.owner.op, rv)
    if transform is None:
        return Real()
    if transform.name in _BY_NAME:
        return _BY_NAME[transform.name]()
    if transform.name == "circular":
        return Interval(-np.pi, np.pi)
    if transform.name == "zerosum":
        return _zero_sum(rv, transform)
    if ends := _ends(rv, transform, shape):
        return _between(rv.name, _fixed(model, rv, ends))
    if not hasattr(rv.type, "dims") and (support := _by_round_trip(model, rv, transform, shape)):
        return support
    raise NoClosedFormError([rv.name], f"its {transform.name!r} transform constrains it")


def _zero_sum(rv: Variable, transform: Transform) -> ZeroSum:
    named = [rv.dims.index(dim) for dim in getattr(transform, "dims", ())]
    return ZeroSum(tuple(axis % rv.ndim - rv.ndim for axis in named or transform.zerosum_axes))


def _ends(rv: Variable, transform: Transform, shape: tuple[int, ...]) -> list[Variable]:
    """Where a transform of single entries takes −∞ and ∞. Empty for any other transform."""
    import pytensor.tensor as pt

    if hasattr(rv.type, "dims"):
        return [transform.lower, transform.upper] if transform.name == "interval" else []
    if getattr(transform, "ndim_supp", None) != 0 or transform.name == "chain":
        return []
    ends = [pt.full(shape, end, rv.dtype) for end in (-np.inf, np.inf)]
    return [transform.backward(end, *rv.owner.inputs) for end in ends]


def _between(name: str, ends: list[Array]) -> Real:
    low, high = np.sort(np.broadcast_arrays(*ends), axis=0)
    if len(np.unique(low)) != 1 or len(np.unique(high)) != 1:
        raise confined(name, low.max(), high.min())
    bounds = float(np.min(low)), float(np.min(high))
    return interval_support(np.asarray(low), np.asarray(high)) or Interval(*bounds)


def confined(name: str, low: float, high: float) -> NoClosedFormError:
    return NoClosedFormError([name], f"it is confined to between {low:g} and {high:g}")


def _by_round_trip(
    model: pm.Model, rv: Variable, transform: Transform, shape: tuple[int, ...]
) -> Real | None:
    """A transform of the user's own reaches the values that come back from it unchanged."""
    import pytensor.tensor as pt

    rng, inputs = np.random.default_rng(0), rv.owner.inputs
    is_square = len(shape) > 1 and shape[-1] == shape[-2]
    for support in (Real(), Covariance())[: 1 + is_square]:
        for size in (1.0, 1e-30, -1.0, -1e30, 1e30):
            value = support.constrain(np.sign(size) * rng.normal(size=shape) / 2) * abs(size)
            given = pt.constant(value, dtype="float64")
            there = transform.forward(given, *inputs)
            (back,) = _fixed(model, rv, [transform.backward(there, *inputs)])
            if not np.allclose(back, value, rtol=0, atol=1e-5 * max(abs(size), 1)):
                break
        else:
            return support
    return None


def _fixed(model: pm.Model, rv: Variable, graphs: list[Variable]) -> list[Array]:
    from pytensor.graph.traversal import ancestors

    if set(ancestors(graphs)) & set(model.free_RVs):
        raise NoClosedFormError([rv.name], "its bounds depend on another variable")
    return evaluate(plain_tensors(graphs)[0], {})
