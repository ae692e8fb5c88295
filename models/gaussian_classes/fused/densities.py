"""Rows to log densities or probabilities, a tile at a time, without leaving the cache.

A tile holds its rows in strips of LANES: entry (strip, feature, lane).
"""

import numpy as np
from numba import types

from conjugacy.core.arrays import Array
from conjugacy.models.gaussian_classes.fused.elementary import exp, log1p
from conjugacy.models.gaussian_classes.fused.lanes import (
    ANY_MATRIX,
    LANES,
    Lanes,
    compiled,
    each,
    helper,
    load,
    prefetch,
    spread,
    store,
)

_TILE = 64
GROUP = 4
"""Features are whitened this many at a time, so their number is padded to a multiple of it."""
_f8 = types.float64


@helper
def _whitened(tile: Array, at: int, whiten: Array, k: int, i: int) -> tuple[Lanes, ...]:
    """Entries i to i + 3 of lower-triangular matrix k times the strip that starts `at`."""
    z0 = z1 = z2 = z3 = each(0.0)
    width = whiten.shape[1]
    for j in range(i + GROUP):
        x, w = load(tile, at + j * LANES), (k * width + i) * width + j
        z0, z1 = z0 + spread(whiten, w) * x, z1 + spread(whiten, w + width) * x
        z2, z3 = z2 + spread(whiten, w + 2 * width) * x, z3 + spread(whiten, w + 3 * width) * x
    return z0, z1, z2, z3


@helper
def _squared_gap(z: tuple[Lanes, ...], anchors: Array, at: int) -> Lanes:
    z0, z1 = z[0] - spread(anchors, at), z[1] - spread(anchors, at + 1)
    z2, z3 = z[2] - spread(anchors, at + 2), z[3] - spread(anchors, at + 3)
    return (z0 * z0 + z1 * z1) + (z2 * z2 + z3 * z3)


@compiled(_f8[:, :, ::1], _f8[:, :, ::1], _f8[:, ::1], _f8[:, ::1])
def _full(tile: Array, whiten: Array, anchors: Array, out: Array) -> None:
    """|whiten[k] x − anchors[k]|²."""
    classes, width = anchors.shape
    for k in range(classes):
        for strip in range(len(tile)):
            total = each(0.0)
            for group in range(width // GROUP):
                z = _whitened(tile, strip * width * LANES, whiten, k, GROUP * group)
                total = total + _squared_gap(z, anchors, k * width + GROUP * group)
            store(out, k * _TILE + strip * LANES, total)


@compiled(_f8[:, :, ::1], _f8[:, :, ::1], _f8[:, ::1], _f8[:, ::1])
def _shared(tile: Array, whiten: Array, anchors: Array, out: Array) -> None:
    """The same for one matrix, which is applied once."""
    classes, width = anchors.shape
    for strip in range(len(tile)):
        for k in range(classes):
            store(out, k * _TILE + strip * LANES, each(0.0))
        for group in range(width // GROUP):
            z = _whitened(tile, strip * width * LANES, whiten, 0, GROUP * group)
            for k in range(classes):
                to = k * _TILE + strip * LANES
                store(out, to, load(out, to) + _squared_gap(z, anchors, k * width + GROUP * group))


@compiled(_f8[:, :, ::1], _f8[:, :, ::1], _f8[:, ::1], types.boolean, _f8[:, ::1])
def _independent(tile: Array, scales: Array, means: Array, student: bool, out: Array) -> None:
    """Σ q or, for Student-t densities, Π(1 + q) − 1, which keeps the digits of a small q."""
    classes, width = means.shape
    for k in range(classes):
        for strip in range(len(tile)):
            total = each(0.0)
            for j in range(width):
                z = load(tile, (strip * width + j) * LANES) - spread(means, k * width + j)
                z = z * spread(scales, k * width + j)
                q = z * z
                total = total * (each(1.0) + q) + q if student else total + q
            store(out, k * _TILE + strip * LANES, total)


@compiled(_f8[:, ::1], _f8[::1])
def _softmax(logs: Array, spare: Array) -> None:
    for t in range(_TILE):
        spare[t] = -np.inf
    for k in range(len(logs)):
        for t in range(_TILE):
            spare[t] = max(spare[t], logs[k, t])
    for k in range(len(logs)):
        for t in range(_TILE):
            logs[k, t] = exp(logs[k, t] - spare[t])
    for at in range(0, _TILE, LANES):
        total = each(0.0)
        for k in range(len(logs)):
            total = total + load(logs, k * _TILE + at)
        store(spare, at, total)
    for k in range(len(logs)):
        for t in range(_TILE):
            logs[k, t] /= spare[t]


@helper
def _fill(tile: Array, cells: Array, centre: Array, first: int, count: int) -> None:
    """`count` centred rows from `first` on. A short tile repeats its last row."""
    down, across = cells.strides
    for strip in range(len(tile)):
        for j in range(len(centre)):
            # This reaches each cache line of the next tile, by rows or by columns.
            prefetch(cells, ((first + _TILE + strip * LANES + j % LANES) * down + j * across) // 8)
            middle = centre[j]
            for lane in range(LANES):
                row = np.uintp(first + min(strip * LANES + lane, count - 1))
                tile[strip, j, lane] = cells[row, j] - middle


@helper
def _to_log_densities(logs: Array, terms: Array, student: bool, count: int) -> bool:
    """From distances, in place. False if any of the first `count` is not finite."""
    for k in range(len(logs)):
        weight, exponent, constant, finite = terms[k, 0], terms[k, 1], terms[k, 2], 0
        for t in range(count):
            finite += logs[k, t] < 1e300
        if finite < count:
            return False
        if student:
            for t in range(_TILE):
                logs[k, t] = constant + exponent * log1p(weight * logs[k, t])
        else:
            for t in range(_TILE):
                logs[k, t] = constant + exponent * (weight * logs[k, t])
    return True


@compiled(
    ANY_MATRIX, _f8[::1], _f8[:, :, ::1], _f8[:, ::1], _f8[:, ::1],
    types.boolean, types.boolean, _f8[:, ::1], types.intp,
)  # fmt: skip
def evaluate(
    cells: Array,
    centre: Array,
    whiten: Array,
    anchors: Array,
    terms: Array,
    student: bool,
    normalise: bool,
    out: Array,
    start: int,
) -> bool:
    """Write constant + exponent × f(weight × distance) to out[:, start:], or its softmax.

    f is log1p for a Student-t. `terms` (K, 3) holds weight, exponent and constant. `whiten` is
    (B, d, d), or (K, 1, d) for independent features. Gives up, and returns False, at
    the first distance that is not finite.
    """
    classes, width = anchors.shape
    tile = np.zeros((_TILE // LANES, width, LANES))
    logs, spare = np.empty((classes, _TILE)), np.empty(_TILE)
    for first in range(0, len(cells), _TILE):
        count = min(_TILE, len(cells) - first)
        _fill(tile, cells, centre, first, count)
        if whiten.shape[1] == 1:
            _independent(tile, whiten, anchors, student, logs)
        elif len(whiten) == 1:
            _shared(tile, whiten, anchors, logs)
        else:
            _full(tile, whiten, anchors, logs)
        if not _to_log_densities(logs, terms, student, count):
            return False
        if normalise:
            _softmax(logs, spare)
        for k in range(classes):
            for t in range(count):
                out[k, np.uintp(start + first + t)] = logs[k, t]
    return True
