"""Each class's sums and sums of products, in one pass over the rows in their own order."""

import numpy as np
from numba import types

from conjugacy.core.arrays import Array
from conjugacy.models.gaussian_classes.fused.lanes import (
    ANY_MATRIX,
    LANES,
    compiled,
    each,
    helper,
    load,
    prefetch,
    spread,
    store,
)

_WAITING = 32
_f8 = types.float64


@compiled(_f8[:, :, ::1], _f8[:, ::1], types.intp, types.intp, _f8[:, ::1], _f8[:, :, ::1])
def _add(waiting: Array, roots: Array, k: int, count: int, sums: Array, squares: Array) -> None:
    """Add the waiting rows of class k, each already multiplied by the root of its weight."""
    width, height = sums.shape[1], squares.shape[1]
    for group in range(width // LANES):
        j = group * LANES
        at, total, own = k * _WAITING * width + j, each(0.0), each(0.0)
        for row in range(count):
            x = load(waiting, at + row * width)
            total, own = total + spread(roots, k * _WAITING + row) * x, own + x * x
        store(sums, k * width + j, load(sums, k * width + j) + total)
        if height == 1:
            store(squares, k * width + j, load(squares, k * width + j) + own)
            continue
        for four in range(j // 4, height // 4):
            s0 = s1 = s2 = s3 = each(0.0)
            for row in range(count):
                x, i = load(waiting, at + row * width), at - j + row * width + 4 * four
                s0, s1 = s0 + spread(waiting, i) * x, s1 + spread(waiting, i + 1) * x
                s2, s3 = s2 + spread(waiting, i + 2) * x, s3 + spread(waiting, i + 3) * x
            for step, products in enumerate((s0, s1, s2, s3)):
                to = (k * height + 4 * four + step) * width + j
                store(squares, to, load(squares, to) + products)


@helper
def _aligned_zeros(first: int, second: int, third: int) -> Array:
    """Zeros of this shape that begin a cache line, which holds LANES. A load from two is slower."""
    size = first * second * third
    spare = np.zeros(size + LANES)
    start = -(np.intp(spare.ctypes.data) // 8) % LANES
    return spare[start : start + size].reshape((first, second, third))


@helper
def _origins(values: Array, codes: Array, weights: Array, classes: int, width: int) -> Array:
    """Each class's first row or, with weights, its heaviest: a light one may lie far out."""
    origins, most, found = np.zeros((classes, width)), np.zeros(classes), 0
    for row in range(len(values)):
        k, weight = codes[row], weights[row] if len(weights) else 1.0
        if k >= 0 and weight > most[k]:
            most[k], found = weight, found + 1
            for j in range(values.shape[1]):
                origins[k, j] = values[row, j]
            if found == classes and not len(weights):
                break
    return origins


@compiled(ANY_MATRIX, types.intp[::1], _f8[::1], _f8[:, ::1], _f8[:, :, ::1])
def _accumulate(
    values: Array, codes: Array, weights: Array, sums: Array, squares: Array
) -> tuple[Array, Array]:
    """Add to `sums` and `squares`, and return counts and origins. `weights` may be empty."""
    (classes, width), features, (down, across) = sums.shape, values.shape[1], values.strides
    origins, counts = _origins(values, codes, weights, classes, width), np.zeros(classes)
    waiting, filled = _aligned_zeros(classes, _WAITING, width), np.zeros(classes, np.intp)
    roots = np.ones((classes, _WAITING))
    in_lanes = features // LANES if values.flags.c_contiguous else 0
    for row in range(len(values)):
        # Memory would stand idle during `_add`. This reaches each cache line, by rows or columns.
        for line in range(features // LANES):
            ahead = (row + _WAITING) * down + (line * LANES + row % LANES) * across
            prefetch(values, ahead // 8)
        k, weight = codes[row], weights[row] if len(weights) else 1.0
        if k < 0 or not weight > 0:
            continue
        u = np.uintp(k)
        slot, root = filled[u], np.sqrt(weight) if len(weights) else 1.0
        for group in range(in_lanes):
            j = group * LANES
            offsets = load(values, row * features + j) - load(origins, k * width + j)
            store(waiting, (k * _WAITING + slot) * width + j, each(root) * offsets)
        for i in range(np.uintp(in_lanes * LANES), np.uintp(features)):
            waiting[u, np.uintp(slot), i] = root * (values[row, i] - origins[u, i])
        roots[u, np.uintp(slot)], filled[u] = root, slot + 1
        counts[u] += weight
        if slot + 1 == _WAITING:
            _add(waiting, roots, k, _WAITING, sums, squares)
            filled[u] = 0
    for last in range(classes):
        _add(waiting, roots, last, filled[last], sums, squares)
    return counts, origins


def sums_about_origins(
    values: Array, codes: Array, weights: Array | None, shape: tuple[int, int, int]
) -> tuple[Array, Array, Array, Array]:
    """Each class's count, one of its rows, and the sums and products of offsets from that row.

    Of the products, only the lower triangle is whole.
    """
    classes, features, independent = shape[0], values.shape[1], shape[2] == 1
    width = features + -features % LANES
    sums = np.zeros((classes, width))
    squares = np.zeros((classes, 1 if independent else features + -features % 4, width))
    weights = np.empty(0) if weights is None else np.array(weights, float)
    counts, origins = _accumulate(
        np.asarray(values, float), codes.astype(np.intp), weights, sums, squares
    )
    origins, sums = origins[:, :features].reshape(shape), sums[:, :features].reshape(shape)
    return counts, origins, sums, squares[:, :features, :features].reshape(*shape, shape[2])
