"""How kernels are compiled and cached."""

import fcntl
import hashlib
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import platformdirs
from numba.core import caching, compiler_lock, event

Function = TypeVar("Function", bound=Callable[..., Any])

# Without Numba's runtime (`_nrt`) a kernel cannot allocate, and so never counts references.
# A kernel's arrays come from NumPy, which asks the system for huge pages.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_config: Any = numba.config


def _cache_folder() -> str:
    """A folder named for all the kernels' sources: Numba misses edits to a callee's file."""
    digest = hashlib.sha256(f"bounds checked: {_config.BOUNDSCHECK}".encode())
    for source in sorted(Path(__file__).parent.glob("*.py")):
        digest.update(source.read_bytes())
    root = _config.CACHE_DIR or platformdirs.user_cache_dir("tokenmill")
    return os.path.join(root, f"kernels-{digest.hexdigest()[:16]}")


_CACHE_FOLDER = _cache_folder()


class _Cache(caching.FunctionCache):  # type: ignore[misc]
    def load_overload(self, signature: Any, context: Any) -> Any:
        """Skip the import of Numba's whole compiler, which takes a third of a second."""
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL, and is cached on disk."""
    compiled: Any = numba.njit(function, nogil=True, **_OPTIONS)
    users_folder, _config.CACHE_DIR = _config.CACHE_DIR, _CACHE_FOLDER
    with suppress(RuntimeError):  # No folder is writable, so each process compiles for itself.
        compiled._cache = _Cache(function)
    _config.CACHE_DIR = users_folder
    compiled._compile_for_args = _one_at_a_time(compiled._compile_for_args, function)
    return cast(Function, compiled)


def _one_at_a_time(load_or_compile: Callable[..., Any], function: Function) -> Callable[..., Any]:
    """Of a machine's processes that need a kernel at once, one compiles it and the rest load it.

    Threads take turns too: Numba's first call sets up tables outside its own lock.
    """
    name = os.path.join(_CACHE_FOLDER, f"{function.__module__}.{function.__name__}.lock")

    def locked(*arguments: Any) -> Any:
        with compiler_lock.global_compiler_lock, ExitStack() as stack:
            with suppress(OSError):  # The lock only saves time.
                fcntl.flock(stack.enter_context(open(name, "w")), fcntl.LOCK_EX)
            return load_or_compile(*arguments)

    return locked


def inline(function: Function) -> Function:
    """Compile a function into the kernels that call it."""
    compiled = numba.njit(function, forceinline=True, no_cpython_wrapper=True, **_OPTIONS)
    return cast(Function, compiled)


@contextmanager
def on_compile(callback: Callable[[], None]) -> Iterator[None]:
    """Call back whenever a kernel is compiled rather than loaded from the cache."""

    class Listener(event.Listener):  # type: ignore[misc]
        def on_start(self, _: event.Event) -> None:
            callback()

        def on_end(self, _: event.Event) -> None:
            pass

    with event.install_listener("numba:compile", Listener()):
        yield
