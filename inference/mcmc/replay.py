"""Replays a tape forwards for the log density and backwards for its gradient, as a C function.

It is reverse-mode differentiation: see Griewank and Walther (2008), chapter 3.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numba
import numpy as np
from numba.core.typing import Signature
from numba.types import CPointer, double, int64, uint64, voidptr

from conjugacy.core.arrays import Array
from conjugacy.core.compile_cache import cached_kernel, compiler_on
from conjugacy.core.threads import exclusive
from conjugacy.inference.mcmc.tape import EXP, FIRST_INPUT, LOG, PRODUCT, SOFTPLUS, SQRT, Tape

_HEADER = 6  # two rows of three words
_FLOATS = CPointer(double)


def pack(tape: Tape, result: int) -> Array:
    """One block of 8-byte words: sizes, steps, starting values, and the runs' codes and ends."""
    start = np.concatenate(tape.start)
    steps = np.concatenate([steps for _, steps in tape.runs])
    ends = np.cumsum([_HEADER // 3, *(len(steps) for _, steps in tape.runs)])
    header = [len(start), len(tape.runs), len(steps), result, 0, 0]
    codes = [code for code, _ in tape.runs]
    return np.concatenate(
        [header, steps.ravel(), start.view(np.int64), codes, ends], dtype=np.int64
    )


def _log_density(size: int, position: Array, gradient: Array, logp: Array, packed: int) -> int:
    """nutpie's convention: return 0, or a positive number where the density is not finite."""
    header = numba.carray(packed, _HEADER, np.int64)
    slots, runs, count, result = header[0], header[1], header[2], header[3]
    values = _HEADER + 3 * count
    codes, ends = values + slots, values + slots + runs
    # Unsigned indices spare numba its checks for negative ones.
    words = numba.carray(packed, ends + runs + 1, np.uint64)
    step = numba.carray(packed, (values // 3, 3), np.uint64)
    start = numba.carray(packed, codes, np.float64)
    value, adjoint = np.empty(slots), np.zeros(slots)
    for i in range(slots):
        value[i] = start[values + i]
    for i in range(np.int64(size)):
        value[FIRST_INPUT + i] = position[i]

    for run in range(runs):
        code, first, last = np.int64(words[codes + run]), words[ends + run], words[ends + run + 1]
        if code == PRODUCT:
            for j in range(first, last):
                value[step[j, 0]] += value[step[j, 1]] * value[step[j, 2]]
            continue
        for j in range(first, last):
            x = value[step[j, 1]]
            if code == EXP:
                y = math.exp(x)
            elif code == LOG:
                y = math.log(x)
            elif code == SOFTPLUS:
                y = (x if x > 0 else 0.0) + math.log1p(math.exp(-abs(x)))
            elif code == SQRT:
                y = math.sqrt(x)
            else:
                y = 1 / x
            value[step[j, 0]] = y

    adjoint[result] = 1.0
    for run in range(runs - 1, -1, -1):
        code, first, last = np.int64(words[codes + run]), words[ends + run], words[ends + run + 1]
        if code == PRODUCT:
            for back in range(last - first):
                j = last - back - np.uint64(1)
                out, a, b = step[j, 0], step[j, 1], step[j, 2]
                weight = adjoint[out]
                adjoint[a] += weight * value[b]
                if b >= np.uint64(FIRST_INPUT):
                    adjoint[b] += weight * value[a]
            continue
        for j in range(first, last):
            out, a = step[j, 0], step[j, 1]
            weight = adjoint[out]
            if code == EXP:
                adjoint[a] += weight * value[out]
            elif code == LOG:
                adjoint[a] += weight / value[a]
            elif code == SOFTPLUS:
                adjoint[a] += weight * math.exp(value[a] - value[out])
            elif code == SQRT:
                adjoint[a] += weight / (2 * value[out])
            else:
                adjoint[a] -= weight * value[out] * value[out]

    total = logp[0] = value[result]
    for i in range(np.int64(size)):
        gradient[i] = adjoint[FIRST_INPUT + i]
        total += gradient[i]
    return 0 if math.isfinite(total) else 3


def _keep_position(size: int, kept: int, position: Array, out: Array, packed: int) -> int:
    for i in range(size):
        out[i] = position[i]
    return 0


def _c_function(function: Callable[..., int], signature: Signature) -> Any:
    with exclusive(compiler_on):
        return cached_kernel(partial(numba.cfunc, signature, error_model="numpy"), function)


log_density = _c_function(_log_density, int64(uint64, _FLOATS, _FLOATS, _FLOATS, voidptr))
keep_position = _c_function(_keep_position, int64(uint64, uint64, _FLOATS, _FLOATS, voidptr))
