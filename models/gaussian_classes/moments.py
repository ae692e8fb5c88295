"""Counts, means and scatter matrices of many rows, in one blocked and threaded pass."""

from functools import reduce

import numpy as np

from conjugacy.core.arrays import Array, outer
from conjugacy.core.threads import blocks, in_threads
from conjugacy.models.gaussian_classes import fused

_CELLS_PER_TASK = 4_000_000
_CELLS_PER_CHUNK = 131_072  # stays in a core's own cache
_SLAB_ROWS = 256

type Moments = tuple[Array, Array, Array]


def merged(first: Moments, second: Moments) -> Moments:
    """The pairwise update of Chan, Golub and LeVeque (1983), which never forms raw moments."""
    (count_a, mean_a, scatter_a), (count_b, mean_b, scatter_b) = first, second
    count = np.asarray(count_a + count_b)
    share = np.divide(count_b, count, out=np.zeros(count.shape), where=count > 0)
    step = mean_b - mean_a
    between = (count_a * share)[..., None, None, None] * outer(step)
    return count, mean_a + share[..., None, None] * step, scatter_a + scatter_b + between


def class_moments(
    values: Array, codes: Array, weights: Array | None, shape: tuple[int, int, int]
) -> Moments:
    """The moments of each class, for means of `shape` (K, F, p). Rows coded −1 are skipped."""
    if fused.pays_to_sum(len(values), shape):
        return _of_many_rows(values, codes, weights, shape)
    bounds = np.arange(shape[0] + 1, dtype=codes.dtype)

    def work(block: slice) -> list[tuple[int, Moments]]:
        own = codes[block] if weights is None else np.where(weights[block] > 0, codes[block], -1)
        order = np.argsort(own, kind="stable")
        starts = np.searchsorted(own, bounds, sorter=order)
        order += block.start
        return [
            (k, _of_one_class(values, order[starts[k] : starts[k + 1]], weights, shape[1:]))
            for k in range(shape[0])
            if starts[k] < starts[k + 1]
        ]

    size = max(min(_CELLS_PER_TASK // values.shape[1], 131_072), 2 * _SLAB_ROWS * shape[0])
    counts, means, scatter = np.zeros(shape[0]), np.zeros(shape), np.zeros((*shape, shape[-1]))
    with np.errstate(all="ignore"):
        for parts in in_threads(work, blocks(len(values), size)):
            for k, part in parts:
                whole = merged((counts[k], means[k], scatter[k]), part) if counts[k] else part
                counts[k], means[k], scatter[k] = whole
    return counts, means, scatter


def _of_many_rows(
    values: Array, codes: Array, weights: Array | None, shape: tuple[int, int, int]
) -> Moments:
    """The same sums as `_of_one_class`, for all classes at once, by a compiled loop."""
    from conjugacy.models.gaussian_classes.fused.moments import sums_about_origins

    def work(block: slice) -> Moments:
        own = None if weights is None else weights[block]
        counts, origins, sums, squares = sums_about_origins(values[block], codes[block], own, shape)
        with np.errstate(all="ignore"):
            shift = sums / np.where(counts > 0, counts, 1)[:, None, None]
            return counts, origins + shift, squares - counts[:, None, None, None] * outer(shift)

    # Merging costs as much as many rows do, if the classes or the features are many.
    size = max(_CELLS_PER_TASK // 4 // values.shape[1], _SLAB_ROWS * shape[0], 128 * shape[2])
    with np.errstate(all="ignore"):
        counts, means, lower = reduce(merged, in_threads(work, blocks(len(values), size)))
    return counts, means, np.tril(lower) + np.tril(lower, -1).mT


def _of_one_class(
    values: Array, members: Array, weights: Array | None, shape: tuple[int, int]
) -> Moments:
    """Sums about one of the class's own rows, so that a far origin costs no digits."""
    count = np.asarray(len(members) if weights is None else weights[members].sum(), dtype=float)
    origin = values[members[0 if weights is None else weights[members].argmax()]].astype(float)
    width, slab = len(origin), min(len(members), _SLAB_ROWS)
    size = min(len(members), slab * max(4, _CELLS_PER_CHUNK // (slab * width)))
    # A slab of rows at a time, since broadcasting one row would restart the loop at every row.
    buffer = np.empty((-(-size // slab), slab * width))
    origins = origin[None].repeat(slab, axis=0).ravel()
    ones, sums, squares = np.ones(size), np.zeros(width), np.zeros((*shape, shape[1]))
    with np.errstate(all="ignore"):
        for block in blocks(len(members), size):
            chosen = members[block]
            chunk, roots = buffer.reshape(-1, width)[: len(chosen)], ones[: len(chosen)]
            _gather(values, chosen, chunk)
            if not block.start and weights is None and _is_central(chunk[:64]):
                origin[:] = 0
            if origin.any():
                buffer -= origins
            if weights is not None:
                roots = np.sqrt(weights[chosen])
                chunk *= roots[:, None]
            sums += np.dot(roots, chunk)
            squares += _products(chunk, independent=shape[1] == 1)
        shift = (sums / count).reshape(shape)
        # Σ (x − x̄)(x − x̄)ᵀ = Σ (x − o)(x − o)ᵀ − n (x̄ − o)(x̄ − o)ᵀ, for any origin o.
        return count, origin.reshape(shape) + shift, squares - count * outer(shift)


def _gather(values: Array, rows: Array, out: Array) -> None:
    """out[:] = values[rows], without the copy in between where the memory allows."""
    if values.flags.c_contiguous and values.dtype == float:
        values.take(rows, axis=0, out=out, mode="clip")
    else:
        out[:] = values[rows]


def _products(rows: Array, independent: bool) -> Array:
    """Σ x xᵀ in blocks: shape (d, 1, 1) for independent features, and else (1, d, d)."""
    if independent:
        return np.asarray(np.einsum("ij,ij->j", rows, rows)[:, None, None])
    return np.asarray(np.dot(rows.T, rows)[None])


def _is_central(rows: Array) -> bool:
    """Whether 0 lies so near these rows that it serves as the origin, which saves a pass."""
    if len(rows) < 64:
        return False
    low, high = rows.min(axis=0), rows.max(axis=0)
    return bool((np.abs(low + high) < 4 * (high - low)).all())
