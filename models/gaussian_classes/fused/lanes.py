"""Eight floats as one value. numba would not keep a block of sums in registers by itself."""

import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Protocol, Self

import numba
from llvmlite import ir
from llvmlite.ir import IRBuilder
from numba import types
from numba.core.base import BaseContext
from numba.core.typing import Context, Signature
from numba.extending import intrinsic, models, overload, register_model

from conjugacy.core.arrays import Array
from conjugacy.core.compile_cache import cached_kernel

LANES = 8
_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
# Fused multiply-adds only: sums keep their order, and NaN and infinity their meaning.
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"contract"}}

ANY_MATRIX = types.Array(types.float64, 2, "A", readonly=True)

type _Values = Sequence[ir.Value]
type _Emit = Callable[[BaseContext, IRBuilder, Signature, _Values], ir.Value | None]
type _Intrinsic = tuple[Signature, _Emit]
"""What numba asks of an intrinsic: its signature, and a function that writes its instructions."""


class Lanes(Protocol):
    """LANES floats, as compiled code sees them."""

    def __add__(self, other: Self, /) -> Self: ...
    def __sub__(self, other: Self, /) -> Self: ...
    def __mul__(self, other: Self, /) -> Self: ...


def compiled[F: Callable[..., object]](*arguments: types.Type) -> Callable[[F], F]:
    """Compile for these argument types."""

    def decorate(function: F) -> F:
        kernel: F = cached_kernel(partial(numba.njit, arguments, **_OPTIONS), function)
        return kernel

    return decorate


def helper[F: Callable[..., object]](function: F) -> F:
    """A function that only compiled code calls."""
    inlined: F = numba.njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function)
    return inlined


class _LanesType(types.Type):  # type: ignore[misc]
    pass


_LANES = _LanesType("Lanes")
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _address(
    context: BaseContext,
    builder: IRBuilder,
    kind: types.Array,
    array: ir.Value,
    start: ir.Value,
    of: ir.Type = _VECTOR,
) -> ir.Value:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [start]), of.as_pointer())


def _in_every_lane(builder: IRBuilder, number: ir.Value) -> ir.Value:
    lanes = ir.Constant(_VECTOR, None)
    for lane in range(LANES):
        lanes = builder.insert_element(lanes, number, ir.IntType(32)(lane))
    return lanes


def _load(_: Context, array: types.Array, start: types.Type) -> _Intrinsic:
    def emit(context: BaseContext, builder: IRBuilder, _: Signature, values: _Values) -> ir.Value:
        return builder.load(_address(context, builder, array, *values), align=8, typ=_VECTOR)

    return _LANES(array, types.intp), emit


def _store(_: Context, array: types.Array, start: types.Type, lanes: types.Type) -> _Intrinsic:
    def emit(context: BaseContext, builder: IRBuilder, _: Signature, values: _Values) -> None:
        builder.store(values[2], _address(context, builder, array, *values[:2]), align=8)

    return types.void(array, types.intp, _LANES), emit


def _each(_: Context, number: types.Type) -> _Intrinsic:
    def emit(context: BaseContext, builder: IRBuilder, _: Signature, values: _Values) -> ir.Value:
        return _in_every_lane(builder, values[0])

    return _LANES(types.float64), emit


def _spread(_: Context, array: types.Array, position: types.Type) -> _Intrinsic:
    def emit(context: BaseContext, builder: IRBuilder, _: Signature, values: _Values) -> ir.Value:
        address = _address(context, builder, array, values[0], values[1], _VECTOR.element)
        return _in_every_lane(builder, builder.load(address, typ=_VECTOR.element))

    return _LANES(array, types.intp), emit


def _prefetch(_: Context, array: types.Array, position: types.Type) -> _Intrinsic:
    def emit(context: BaseContext, builder: IRBuilder, _: Signature, values: _Values) -> None:
        address = _address(context, builder, array, values[0], values[1], ir.IntType(8))
        arguments = [address, *map(ir.IntType(32), (0, 3, 1))]  # to read, into every cache, as data
        kind = ir.FunctionType(ir.VoidType(), [each.type for each in arguments])
        builder.call(builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=kind), arguments)

    return types.void(array, types.intp), emit


load: Callable[[Array, int], Lanes] = intrinsic(_load)
"""load(array, start): the entries of a contiguous array from a flat position on."""
store: Callable[[Array, int, Lanes], None] = intrinsic(_store)
"""store(array, start, lanes)."""
each: Callable[[float], Lanes] = intrinsic(_each)
"""each(number): the number in every lane."""
spread: Callable[[Array, int], Lanes] = intrinsic(_spread)
"""spread(array, position): the entry at a flat position, in every lane."""
prefetch: Callable[[Array, int], None] = intrinsic(_prefetch)
"""prefetch(array, position): start to bring an entry into the cache. It need not exist."""


def _define(operation: Callable[[Lanes, Lanes], Lanes], instruction: str) -> None:
    def lowered(_: Context, first: types.Type, second: types.Type) -> _Intrinsic:
        def emit(
            context: BaseContext, builder: IRBuilder, _: Signature, values: _Values
        ) -> ir.Value:
            return getattr(builder, instruction)(*values, flags=["contract"])

        return _LANES(_LANES, _LANES), emit

    apply = intrinsic(lowered)
    overload(operation)(lambda a, b: (lambda a, b: apply(a, b)) if a == b == _LANES else None)


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
