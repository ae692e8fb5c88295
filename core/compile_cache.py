"""Compiled code: where PyTensor and numba keep it, and when it is out of date."""

import atexit
import hashlib
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from conjugacy.core.threads import exclusive


def ensure_compile_cache() -> None:
    """Call before importing PyMC, which needs a folder that it can write in.

    With no writable home, a temporary folder serves this process.
    """
    if "pytensor" in sys.modules:
        return
    home, flags = Path(os.path.expanduser("~")), os.environ.get("PYTENSOR_FLAGS")
    writable = os.access(home / ".pytensor", os.W_OK) or os.access(home, os.W_OK)
    if writable or "compiledir" in (flags or ""):
        return
    folder = tempfile.mkdtemp(prefix="pytensor-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    with exclusive():
        os.environ["PYTENSOR_FLAGS"] = ",".join(filter(None, [flags, f"base_compiledir={folder}"]))
        try:
            import pytensor  # noqa: F401
        finally:
            del os.environ["PYTENSOR_FLAGS"]
            os.environ.update({} if flags is None else {"PYTENSOR_FLAGS": flags})


@cache
def _digest(folder: Path) -> str:
    sources = b"".join(path.read_bytes() for path in sorted(folder.glob("*.py")))
    return hashlib.sha256(sources).hexdigest()[:12]


def cached_kernel[K](
    decorator: Callable[..., Callable[[Callable[..., object]], K]], function: Callable[..., object]
) -> K:
    """Apply a numba decorator, and keep the code on disk wherever that is allowed.

    The function may use code and constants from any file in its own folder, and from no other.
    """
    # numba watches only the function's own file, but names the cache after the function.
    function.__qualname__ += f"_{_digest(Path(function.__code__.co_filename).parent)}"
    try:
        return decorator(cache=True)(function)
    except (RuntimeError, OSError):  # numba found no folder to write in
        return decorator(cache=False)(function)


@contextmanager
def compiler_on() -> Iterator[None]:
    """Set NUMBA_DISABLE_JIT aside: nutpie and PyTensor's default backend need machine code."""
    from numba import config

    before = config.DISABLE_JIT
    config.DISABLE_JIT = 0
    try:
        yield
    finally:
        config.DISABLE_JIT = before
