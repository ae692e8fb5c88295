"""Compiled loops for large inputs. Each repeats a NumPy formula that stands beside its caller.

Importing any module here loads numba, so callers first ask whether that pays.
"""

# Loading the compiler takes about as long as NumPy needs for a few passes over this many cells.
LEAST_CELLS = 10_000_000
# NumPy passes over the cells once for each matrix. But a file's batch must not load the compiler.
_MOST_PASSES = 4
# Beyond these, the loops' arrays leave the cache, and they gain little on BLAS.
_MOST_SUMMED_SIZE, _MOST_PREDICTED_SIZE = 256, 512
_MOST_ENTRIES, _MOST_SCATTER_ENTRIES = 8_192, 800_000


def pays_to_sum(rows: int, shape: tuple[int, ...]) -> bool:
    """Whether to take the moments of this many rows by a loop, for means of `shape` (K, F, p)."""
    classes, blocks, size = shape
    return (
        size <= _MOST_SUMMED_SIZE
        and classes * blocks * size <= _MOST_ENTRIES
        and classes * blocks * size**2 <= _MOST_SCATTER_ENTRIES
        and rows * blocks * size >= LEAST_CELLS
        and _numba_compiles()
    )


def pays_to_predict(rows: int, shape: tuple[int, ...]) -> bool:
    """The same for their densities, under matrices of `shape` (B, F, p, p)."""
    matrices, blocks, size, _ = shape
    return (
        size <= _MOST_PREDICTED_SIZE
        and blocks <= _MOST_ENTRIES
        and rows * blocks * size * min(matrices, _MOST_PASSES) >= LEAST_CELLS
        and _numba_compiles()
    )


def _numba_compiles() -> bool:
    """Under NUMBA_DISABLE_JIT the loops would run as Python, which has no vector instructions."""
    from numba import config

    return not config.DISABLE_JIT
