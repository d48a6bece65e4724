"""The standard streams, which may be closed or full without stopping a job."""

import os
import sys
from contextlib import suppress
from typing import Any


class _Stderr:
    """`sys.stderr`, but text that cannot be written is dropped."""

    def write(self, text: str) -> None:
        with suppress(OSError, ValueError, AttributeError):  # It is full, closed or None.
            sys.stderr.write(text)
            sys.stderr.flush()

    def flush(self) -> None:
        pass

    def __getattr__(self, name: str) -> Any:
        return getattr(sys.stderr, name)


STDERR: Any = _Stderr()


def is_terminal(stream: Any) -> bool:
    with suppress(ValueError, AttributeError):
        return bool(stream.isatty())
    return False


def open_closed_streams() -> None:
    """Point each closed standard stream at the null device.

    Otherwise the next file that is opened takes the stream's descriptor, and a library's warning
    could be written into a shard.
    """
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            null = open(os.devnull, mode)  # noqa: SIM115  It takes the lowest free descriptor.
            os.set_inheritable(null.fileno(), True)
            setattr(sys, name, null)
