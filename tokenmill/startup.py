"""Starting a process of ours quickly, by means that only a program may use, and not a library."""

import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def quick_imports() -> Iterator[None]:
    """Beam and Numba load in a third of the usual time without pandas or the garbage collector."""
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    gc.disable()
    sys.modules["pandas"] = None  # type: ignore[assignment]
    try:
        yield
    finally:
        del sys.modules["pandas"]
        gc.freeze()
        gc.set_threshold(100_000)
        gc.enable()
