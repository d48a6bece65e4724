"""Process-wide settings for a quick start. Our programs apply them; the library never does."""

import ctypes
import gc
import os
import platform
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from tokenmill.system.machine import cores

_MALLOC_OPTIONS = {-1: 2**31 - 1, -4: 0}
"""glibc's M_TRIM_THRESHOLD and M_MMAP_MAX, set so that freed memory is used again."""
_ARENA_MAX, _CORES_FOR_EACH_ARENA = -8, 8
"""Threads that share an arena reuse each other's memory, and take turns at its lock."""


@contextmanager
def quick_start(*, lean: bool) -> Iterator[None]:
    """Wraps a program's imports. With `lean`, Beam does not find the optional pandas and boto3."""
    hidden = ("pandas", "boto3") if lean else ()
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")  # One heap serves all libraries.
    if platform.libc_ver()[0] == "glibc":  # Clearing fresh pages would take a tenth of the time.
        arenas = max(cores() // _CORES_FOR_EACH_ARENA, 1)
        for option, value in (_MALLOC_OPTIONS | {_ARENA_MAX: arenas}).items():
            ctypes.CDLL(None).mallopt(option, value)
    gc.disable()
    sys.modules |= dict.fromkeys(hidden)  # type: ignore[arg-type]
    try:
        yield
    finally:
        for name in hidden:
            del sys.modules[name]
        gc.freeze()
        gc.set_threshold(100_000)
        gc.enable()
