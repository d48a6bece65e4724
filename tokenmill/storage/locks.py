"""Having a folder to oneself, in a way that a dead process does not keep."""

import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

import filelock

from tokenmill.errors import TokenmillError
from tokenmill.storage.local import LocalPlace
from tokenmill.storage.place import Store

LEASE_SECONDS = 30.0
_RENEWALS = 10
"""In one lease's time."""

Check = Callable[[], None]
"""Raises an error if the lock has been lost."""


def locked(
    lock: Store, subject: object, note: Callable[[str], None]
) -> AbstractContextManager[Check]:
    """Hold a lock, or refuse at once if a live process has it."""
    if isinstance(lock, LocalPlace):
        return _file_lock(Path(lock), subject)
    return _lease(lock, subject, note)


def _in_use(subject: object) -> TokenmillError:
    return TokenmillError(f"{subject} is in use by another tokenmill job.")


@contextmanager
def _file_lock(path: Path, subject: object) -> Iterator[Check]:
    path.parent.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(path, blocking=False)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise _in_use(subject) from None
    try:
        yield lambda: None
    finally:
        path.unlink(missing_ok=True)
        lock.release()


@contextmanager
def _lease(folder: Store, subject: object, note: Callable[[str], None]) -> Iterator[Check]:
    """Each job writes a file of its own and keeps rewriting it, and only then looks for others.

    So of two jobs, at least one sees the other. Ages are the store's own, so clocks may differ.
    """
    mine, is_over, is_lost = folder / uuid.uuid4().hex, threading.Event(), threading.Event()

    def check() -> None:
        if is_lost.is_set() or not mine.entry():
            is_lost.set()
            raise TokenmillError(f"{subject}: another job took it over while this one stalled.")

    def renew() -> None:
        while not is_over.wait(LEASE_SECONDS / _RENEWALS):
            with suppress(OSError, TokenmillError):
                check()
                mine.write_bytes(b"")

    mine.write_bytes(b"")
    renewing = threading.Thread(target=renew, daemon=True)
    renewing.start()
    try:
        _outlast_others(folder, mine.name, subject, note)
        yield check
    finally:
        is_over.set()
        renewing.join()
        with suppress(OSError):
            mine.remove()
            folder.remove_if_empty()


def _outlast_others(folder: Store, mine: str, subject: object, note: Callable[[str], None]) -> None:
    first_seen: dict[str, int] = {}
    while True:
        written = {name: int(entry.version) for name, entry in folder.files().items()}
        now = written.pop(mine, 0)
        for name, when in list(written.items()):
            if first_seen.setdefault(name, when) != when:
                raise _in_use(subject)
            if now - when > LEASE_SECONDS:
                (folder / name).remove()
                del written[name]
        if not written:
            return
        note(f"Waiting up to {LEASE_SECONDS:.0f} s to see if the last job on {subject} is alive.")
        time.sleep(LEASE_SECONDS / _RENEWALS / 3)
