"""A child process that cannot outlive its parent, even if the parent is killed.

Run as a program, this file supervises the command: when the parent's pipe to its standard input
closes, it kills the command's process group. It imports nothing of the package, to start fast.
"""

import os
import shutil
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any


@contextmanager
def tethered(
    command: Sequence[str], folder: str | os.PathLike[str], **options: Any
) -> Iterator["subprocess.Popen[Any]"]:
    """Run a command. Its scratch `folder` is removed if the command has to be killed."""
    arguments = [sys.executable, "-I", __file__, os.fspath(folder), *command]
    with subprocess.Popen(
        arguments, stdin=subprocess.PIPE, start_new_session=True, **options
    ) as process:
        yield process


def _main(folder: str, *command: str) -> None:
    child = subprocess.Popen(command, stdin=subprocess.DEVNULL, start_new_session=True)
    is_orphaned = threading.Event()

    def end() -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(child.pid, signal.SIGKILL)

    def watch() -> None:
        os.read(0, 1)
        is_orphaned.set()
        end()

    threading.Thread(target=watch, daemon=True).start()
    status = child.wait()
    end()
    if is_orphaned.is_set():
        shutil.rmtree(folder, ignore_errors=True)
    sys.exit(status if status >= 0 else 128 - status)


if __name__ == "__main__":
    _main(*sys.argv[1:])
