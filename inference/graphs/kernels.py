"""How each node of a PyTensor graph is computed: by NumPy where it can be, or else by PyTensor."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache, partial, reduce
from threading import RLock
from typing import TYPE_CHECKING, Any

import numpy as np

from conjugacy.core.arrays import Array
from conjugacy.core.compile_cache import compiler_on

if TYPE_CHECKING:
    from pytensor.graph import Apply, Op, Type

type Kernel = Callable[..., Sequence[Array]]
"""From the values of a node's inputs to those of its outputs. Any thread may call it."""

# A thunk passes values through storage of its own, so threads take turns with those that PyTensor
# makes. One function for each thread would not do: all would share the inner function of a Scan.
_thunks = RLock()


def kernel(node: Apply) -> Kernel:
    """The implementation of a node, to be looked up once and called many times."""
    return numpy_kernel(node) or _pytensor_kernel(node)


def numpy_kernel(node: Apply) -> Kernel | None:
    """An implementation on whole arrays, where PyTensor's own would loop in Python."""
    build = _KERNELS.get(operation(node))
    return (build(node) if build else None) or _ufunc(node)


def core_op(node: Apply) -> Op:
    """A node's operation, without any Blockwise that repeats it over leading axes."""
    return getattr(node.op, "core_op", node.op)


def is_blockwise(node: Apply) -> bool:
    """Whether a node repeats its `core_op` over leading axes."""
    return hasattr(node.op, "core_op")


def operation(node: Apply) -> str:
    """The name of what a node does to each entry or matrix, such as "Log" or "Cholesky"."""
    op = core_op(node)
    return type(op.scalar_op if type(op).__name__ == "Elemwise" else op).__name__


def _is_real(node: Apply) -> bool:
    """Any such node gets doubles: NumPy takes the logarithm of an int8 constant in float16."""
    return bool(node.outputs[0].dtype.startswith("float"))


def _takes_doubles(node: Apply) -> bool:
    return any(variable.dtype == "float64" for variable in node.inputs)


def _entrywise(function: Callable[..., Array], node: Apply) -> Kernel:
    if _is_real(node) and not _takes_doubles(node):
        function = partial(_in_doubles, function)
    dtype = "float64" if _is_real(node) else node.outputs[0].dtype
    return lambda *inputs: [np.asarray(function(*inputs), dtype)]


def _ufunc(node: Apply) -> Kernel | None:
    """The ufunc that PyTensor names. Called directly, it also broadcasts an unknown shape."""
    from pytensor.tensor.utils import import_func_from_string

    if type(node.op).__name__ != "Elemwise" or len(node.outputs) > 1:
        return None
    named = getattr(node.op.scalar_op, "nfunc_spec", None)
    if not named or not (_takes_doubles(node) or _is_real(node)):
        return None
    function = import_func_from_string(named[0])
    if getattr(function, "nin", 3) > 2:
        return None
    return _entrywise(function if len(node.inputs) <= 2 else partial(_folded, function), node)


def _in_doubles(function: Callable[..., Array], *inputs: Array) -> Array:
    return function(*(np.asarray(values, float) for values in inputs))


def _folded(function: Callable[[Array, Array], Array], *inputs: Array) -> Array:
    return reduce(function, inputs)


def _arithmetic(function: np.ufunc, node: Apply) -> Kernel | None:
    """In double precision throughout, even between two small integers."""
    if not _is_real(node):
        return None
    step = partial(function, dtype=float)
    return lambda *inputs: [np.asarray(reduce(step, inputs))]


def _softplus(x: Array) -> Array:
    return np.asarray(np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x))))


def _log1mexp(x: Array) -> Array:
    """log(1 − eˣ), by the two forms of Mächler (2012)."""
    return np.where(x < -np.log(2), np.log1p(-np.exp(x)), np.log(-np.expm1(x)))


def _power(base: Array, exponent: Array) -> Array:
    if np.size(exponent) == 1 and np.all(exponent == 2):
        return np.square(base, dtype=float)
    return np.asarray(np.power(base, exponent, dtype=float))


def _switch(condition: Array, chosen: Array, otherwise: Array) -> Array:
    """Most switches guard a bound that holds everywhere, and then there is nothing to do."""
    shape = np.broadcast(condition, chosen, otherwise).shape
    held = np.count_nonzero(condition)
    if 0 < held < np.size(condition):
        return np.where(condition, chosen, otherwise)
    branch = chosen if held else otherwise
    return branch if np.shape(branch) == shape else np.broadcast_to(branch, shape)


def _second(like: Array, values: Array) -> list[Array]:
    return [np.broadcast_to(values, np.broadcast(like, values).shape)]


def _sum_of_a_scalar(node: Apply) -> Kernel | None:
    """`pm.CAR` sums one along axis 0, which only a rewritten graph can run."""
    return None if node.inputs[0].ndim else _entrywise(np.asarray, node)


def _matrix_product(left: Array, right: Array) -> list[Array]:
    """One matrix product for a fixed design and a stack of coefficients, not one for each."""
    if left.ndim == right.ndim == 3 and len(left) == 1:
        return [np.tensordot(right, left[0], (1, 1)).mT]
    if left.ndim == right.ndim == 3 and len(right) == 1:
        return [np.tensordot(left, right[0], 1)]
    return [np.asarray(left @ right)]


def _join(node: Apply) -> Kernel | None:
    if not is_blockwise(node) or node.op.batch_ndim(node) != 1:
        return None

    def joined(*parts: Array) -> list[Array]:
        count = max(map(len, parts))
        whole = [np.broadcast_to(part, (count, *part.shape[1:])) for part in parts]
        return [np.concatenate(whole, axis=core_op(node).axis + 1)]

    return joined


def _cholesky(node: Apply) -> Kernel:
    upper, one_by_one = not core_op(node).lower, _pytensor_kernel(node)

    def factors(matrices: Array) -> Sequence[Array]:
        try:
            return [np.linalg.cholesky(matrices, upper=upper)]
        except np.linalg.LinAlgError:
            return one_by_one(matrices)

    return factors


def _solve_triangular(node: Apply) -> Kernel:
    op, by_lapack = core_op(node), _pytensor_kernel(node)

    def solved(triangle: Array, right: Array) -> Sequence[Array]:
        if triangle.shape[-1] < 20 or node.outputs[0].ndim > 2:
            return [_substitution(op, triangle, right)]
        return by_lapack(triangle, right)

    return solved


def _substitution(op: Op, triangle: Array, right: Array) -> Array:
    """Forward or back substitution, one row at a time through all matrices at once."""
    right = right[..., None] if op.b_ndim == 1 else right
    order = slice(None, None, 1 if op.lower else -1)
    triangle, right = triangle[..., order, order], right[..., order, :]
    solved = np.empty(np.broadcast_shapes(triangle.shape[:-2], right.shape[:-2]) + right.shape[-2:])
    for i in range(right.shape[-2]):
        rest = right[..., i, :] - np.vecmat(triangle[..., i, :i], solved[..., :i, :])
        solved[..., i, :] = rest if op.unit_diagonal else rest / triangle[..., i, i, None]
    return solved[..., order, 0] if op.b_ndim == 1 else solved[..., order, :]


def _diagonal_matrix(node: Apply) -> Kernel | None:
    op = core_op(node)
    if (op.axis1, op.axis2, op.offset, op.inner_inputs[0].ndim) != (0, 1, 0, 1):
        return None
    return lambda vectors: [np.where(np.eye(vectors.shape[-1], dtype=bool), vectors[..., None], 0)]


# For each operation, what builds its kernel. None leaves a node to a ufunc, or to PyTensor.
_KERNELS: dict[str, Callable[[Apply], Kernel | None]] = {
    "Add": partial(_arithmetic, np.add),
    "Sub": partial(_arithmetic, np.subtract),
    "Mul": partial(_arithmetic, np.multiply),
    "TrueDiv": partial(_arithmetic, np.divide),
    "Pow": partial(_entrywise, _power),
    "Softplus": partial(_entrywise, _softplus),
    "Sigmoid": partial(_entrywise, lambda x: 1 / (1 + np.exp(-x))),
    "Log1mexp": partial(_entrywise, _log1mexp),
    "Clip": partial(_entrywise, np.clip),
    "Switch": partial(_entrywise, _switch),
    "Identity": partial(_entrywise, np.asarray),
    "TensorFromXTensor": lambda _: lambda x: [np.asarray(x)],
    "Second": lambda _: _second,
    "Sum": _sum_of_a_scalar,
    "Dot": lambda _: _matrix_product,
    "Join": _join,
    "Cholesky": _cholesky,
    "SolveTriangular": _solve_triangular,
    "AllocDiag": _diagonal_matrix,
}


def _pytensor_kernel(node: Apply) -> Kernel:
    """The operation's `perform` if that can run on its own, or else a compiled function."""
    from pytensor.graph import Op
    from pytensor.link.c.op import COp

    op = core_op(node)
    if type(op).make_thunk not in (Op.make_thunk, COp.make_thunk):
        # Python runs one point sooner than it could be compiled, but not a stack of them.
        return partial(_run_compiled, node, None if is_blockwise(node) else "FAST_COMPILE")
    if is_blockwise(node) and not (node.op.gufunc_spec or getattr(op, "gufunc_spec", None)):
        is_black_box = operation(node) == "FromFunctionOp" or not type(op).__module__.startswith(
            "pytensor"
        )
        return _point_by_point(node) if is_black_box else partial(_perform_in_turn, node)
    return partial(_perform, node)


def _perform(node: Apply, *inputs: Array) -> Sequence[Array]:
    cells: list[list[Any]] = [[None] for _ in node.outputs]
    try:
        node.op.perform(node, inputs, cells)
    except NotImplementedError:
        return _run_compiled(node, None, *inputs)
    return [cell[0] for cell in cells]


def _perform_in_turn(node: Apply, *inputs: Array) -> Sequence[Array]:
    """A Blockwise with no gufunc loops over one thunk, which it keeps on the node."""
    with _thunks:
        return _perform(node, *inputs)


def _point_by_point(node: Apply) -> Kernel:
    """A user's own operation, which may return plain numbers or write to its inputs."""
    leading = node.op.batch_ndim(node)
    one = core_op(node).make_node(
        *(v.type.clone(shape=v.type.shape[leading:])() for v in node.inputs)
    )

    def looped(*inputs: Array) -> list[Array]:
        batch = np.broadcast_shapes(*(x.shape[:leading] for x in inputs))
        stacks = [np.broadcast_to(x, batch + x.shape[leading:]) for x in inputs]
        with _thunks:
            found = [_perform(one, *(np.array(x[at]) for x in stacks)) for at in np.ndindex(batch)]
        return [
            np.array(each, output.dtype).reshape(batch + np.shape(each[0]))
            for each, output in zip(zip(*found, strict=True), node.outputs, strict=True)
        ]

    return looped


def _run_compiled(node: Apply, mode: str | None, *inputs: Array) -> Sequence[Array]:
    # Numba would compile anew for each layout in memory, such as that of a broadcast view.
    values = [np.array(x, order="C") if isinstance(x, np.ndarray) else x for x in inputs]
    with _thunks, compiler_on():
        return _compiled(node.op, tuple(variable.type for variable in node.inputs), mode)(*values)


@lru_cache(64)
def _compiled(op: Op, types: tuple[Type, ...], mode: str | None) -> Kernel:
    import pytensor

    inputs = [kind() for kind in types]
    outputs = op.make_node(*inputs).outputs
    function: Kernel = pytensor.function(
        inputs, outputs, mode, allow_input_downcast=True, on_unused_input="ignore"
    )
    return function
