"""Compiled loops for large inputs. Each repeats a NumPy formula that stands beside its caller.

Importing any module here loads numba, so callers first ask `pays`.
"""

# Loading the compiler takes about as long as NumPy needs for a few passes over this many cells.
LEAST_CELLS = 10_000_000
# Beyond these, the matrices leave the cache, and BLAS is faster.
_MOST_BLOCK_SIZE, _MOST_MEAN_ENTRIES = 96, 8_192


def pays(rows: int, shape: tuple[int, ...]) -> bool:
    """Whether the loops beat NumPy on this many rows, for class means of `shape` (K, F, p)."""
    classes, blocks, size = shape
    return (
        rows * blocks * size >= LEAST_CELLS
        and size <= _MOST_BLOCK_SIZE
        and classes * blocks * size <= _MOST_MEAN_ENTRIES
        and _numba_compiles()
    )


def _numba_compiles() -> bool:
    """Under NUMBA_DISABLE_JIT the loops would run as Python, which has no vector instructions."""
    from numba import config

    return not config.DISABLE_JIT
