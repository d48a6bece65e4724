"""Process-wide settings for a quick start. Our programs apply them; the library never does."""

import ctypes
import gc
import os
import platform
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_MALLOC_OPTIONS = {-1: 2**31 - 1, -4: 0, -8: 1}
"""glibc's M_TRIM_THRESHOLD, M_MMAP_MAX and M_ARENA_MAX, set so that freed memory is used again."""


@contextmanager
def quick_start(*, lean: bool) -> Iterator[None]:
    """Wraps a program's imports. With `lean`, Beam does not find the optional pandas and boto3."""
    hidden = ("pandas", "boto3") if lean else ()
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    if platform.libc_ver()[0] == "glibc":  # Clearing fresh pages would take a tenth of the time.
        for option, value in _MALLOC_OPTIONS.items():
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
