"""Compiled loops for large inputs. Each repeats a NumPy formula that stands beside its caller.

Importing any module here loads numba, so callers first ask whether that pays.
"""

# A smaller call always uses NumPy, so a batch of a file never brings in the compiler's memory.
LEAST_CELLS = 1_000_000
# Loading the compiler takes about as long as this many passes of NumPy over so many cells.
_PASSES_TO_LOAD = 100
# Beyond these, the loops' arrays leave the cache, and they gain little on BLAS.
_MOST_SUMMED_SIZE, _MOST_PREDICTED_SIZE = 256, 512
_MOST_ENTRIES, _MOST_SCATTER_ENTRIES = 8_192, 800_000

_work_so_far = 0


def pays_to_sum(rows: int, shape: tuple[int, ...]) -> bool:
    """Whether to take the moments of this many rows by a loop, for means of `shape` (K, F, p)."""
    classes, blocks, size = shape
    return (
        size <= _MOST_SUMMED_SIZE
        and classes * blocks * size <= _MOST_ENTRIES
        and classes * blocks * size**2 <= _MOST_SCATTER_ENTRIES
        and _pays(rows * blocks * size, passes=1)
    )


def pays_to_predict(rows: int, shape: tuple[int, ...]) -> bool:
    """The same for their densities, under matrices of `shape` (B, F, p, p)."""
    matrices, blocks, size, _ = shape
    return (
        size <= _MOST_PREDICTED_SIZE
        and blocks <= _MOST_ENTRIES
        and _pays(rows * blocks * size, passes=matrices)
    )


def _pays(cells: int, passes: int) -> bool:
    """Count this call. NumPy serves until a process's calls have cost as much as loading does."""
    global _work_so_far
    if cells < max(LEAST_CELLS, 1):
        return False
    _work_so_far += cells * passes
    return _work_so_far >= _PASSES_TO_LOAD * LEAST_CELLS and _numba_compiles()


def _numba_compiles() -> bool:
    """Under NUMBA_DISABLE_JIT the loops would run as Python, which has no vector instructions."""
    from numba import config

    return not config.DISABLE_JIT
