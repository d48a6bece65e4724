"""Locking a folder for one job, in a way that a dead process does not keep it locked."""

import errno
import fcntl
import os
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from tokenmill.errors import TokenmillError
from tokenmill.storage.local import LocalPlace
from tokenmill.storage.mounts import has_local_locks
from tokenmill.storage.place import Store

LEASE_SECONDS = 30.0
_RENEWALS_PER_LEASE = 10
_NO_FLOCK = (errno.ENOSYS, errno.ENOLCK, errno.ENOTSUP, errno.EINVAL)

Check = Callable[[], None]
"""Raises an error if the lock has been lost."""


@contextmanager
def locked(lock: Store, subject: object, note: Callable[[str], None]) -> Iterator[Check]:
    """Hold a lock, or refuse if a live job has it.

    `lock` is a file under `flock` where every machine would see that, and else a folder of leases.
    """
    with ExitStack() as stack:
        if isinstance(lock, LocalPlace) and not os.path.isdir(lock):
            if _flock(Path(lock), subject, stack) and not has_local_locks(lock):
                yield lambda: None
                return
            stack.close()
        yield stack.enter_context(_lease(lock, subject, note))


def _in_use(subject: object) -> TokenmillError:
    return TokenmillError(f"{subject} is in use by another tokenmill job.")


def _flock(path: Path, subject: object, stack: ExitStack) -> bool:
    """Lock a file, which closing `stack` removes. False if the file system has no `flock`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        file = stack.enter_context(path.open("ab"))
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        if not os.path.samestat(os.fstat(file.fileno()), path.stat()):
            raise _in_use(subject)  # Its last holder removed the file that was opened here.
    except (BlockingIOError, FileNotFoundError, IsADirectoryError):
        raise _in_use(subject) from None
    except OSError as error:
        if error.errno not in _NO_FLOCK:
            raise
        path.unlink(missing_ok=True)
        return False
    stack.callback(path.unlink, missing_ok=True)
    return True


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
        while not is_over.wait(LEASE_SECONDS / _RENEWALS_PER_LEASE):
            with suppress(OSError, TokenmillError):
                started = time.monotonic()
                check()
                mine.write_bytes(b"")
                # A write that was long delayed may bring back a lease that another job has ended.
                if time.monotonic() - started > LEASE_SECONDS / 2 and len(_leases(folder)) > 1:
                    is_lost.set()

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


def _leases(folder: Store) -> dict[str, float]:
    """When each job's lease was last renewed. A hidden file is a renewal that is being written."""
    return {name: when for name, when in folder.times().items() if not name.startswith(".")}


def _outlast_others(folder: Store, mine: str, subject: object, note: Callable[[str], None]) -> None:
    """Wait until every other lease has expired, and refuse if one is renewed meanwhile."""
    first_seen: dict[str, float] = {}
    while True:
        written = _leases(folder)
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
        time.sleep(LEASE_SECONDS / _RENEWALS_PER_LEASE / 3)
