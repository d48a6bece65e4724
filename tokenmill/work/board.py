"""Folders through which tasks, wherever they run, and the driver tell each other how it goes.

Beam's local runner has no live metrics, and reports a failure late and at length.

    SIGNALS/running             tasks go on only while it is there
    SIGNALS/progress/TASK.N     an empty file, replaced as the task advances
    SIGNALS/errors/ID           why a task stopped the job
    RECORDS/KEY.json            what a finished task found, and its files; it outlasts the run
"""

import json
import os
import socket
import time
import traceback
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

from tokenmill.errors import TokenmillError, describe
from tokenmill.storage import Store
from tokenmill.work.keys import key_of

Element = TypeVar("Element")
Advance = Callable[[int], object]
"""Called with each further number of stored bytes that is done."""


class Done(NamedTuple):
    """What a task returns."""

    result: Any
    """Anything that JSON can hold, but None."""
    files: Sequence[Store]
    """What it wrote, in the folder of its target."""


class _StoppedError(Exception):
    pass


@dataclass(frozen=True)
class Board:
    """The board of one Beam job. A task is known by its target: a place whose name is a key."""

    signals: Store
    records: Store

    def start(self) -> None:
        (self.signals / "running").write_bytes(b"")

    def stop(self) -> None:
        """It needs no room on the disk."""
        (self.signals / "running").remove()

    def is_running(self) -> bool:
        return bool((self.signals / "running").entry())

    def guard(self, task: Callable[[], Iterable[Element]]) -> Iterator[Element]:
        """Run a task unless the job has stopped. If it fails, stop the job."""
        try:
            self._check()
            yield from task()
        except _StoppedError:
            return
        except (TokenmillError, OSError, MemoryError) as error:
            if self.is_running():
                self._fail(describe(error))
        except Exception:
            self._fail(
                f"A task met a fault in tokenmill; please report it.\n{traceback.format_exc()}"
            )

    def once(self, target: Store, amount: int, task: Callable[[Advance], Done]) -> Any:
        """A task's result. It is run only if no run, or twin, has finished it already."""
        advance = self._reporter(key_of(target))
        if (result := self.result(target)) is not None:
            advance(amount)
            return result
        try:
            done = task(advance)
        except (TokenmillError, OSError):
            if (result := self.result(target)) is None:
                raise
            return result  # Its twin has finished, and released what both were reading.
        return self.post(target, done)

    def post(self, target: Store, done: Done) -> Any:
        """Record that a task has finished, and return its result."""
        if isinstance(done.result, dict):
            done.result["process"] = f"{socket.gethostname()}:{os.getpid()}"
        entries = {file.name: file.entry() for file in done.files}
        sizes = {name: entry.bytes if entry else None for name, entry in entries.items()}
        self._record(target).write_bytes(
            json.dumps({"result": done.result, "files": sizes}).encode()
        )
        return done.result

    def result(self, target: Store) -> Any:
        """A finished task's result, or None unless all of its files are seen to be whole."""
        try:
            record = json.loads(self._record(target).read_bytes())
        except (FileNotFoundError, ValueError):  # A power cut may leave it empty.
            return None
        for name, size in record["files"].items():
            if not (entry := (target.parent / name).entry()) or entry.bytes != size:
                return None
        return record["result"]

    def progress(self) -> int:
        """How much the tasks have reported."""
        markers = (name.partition(".") for name in (self.signals / "progress").files())
        return sum(dict(sorted((task, int(n)) for task, _, n in markers if task)).values())

    def raise_if_failed(self) -> None:
        errors = self.signals / "errors"
        if reasons := [(errors / name).read_bytes() for name in errors.files() if name[0] != "."]:
            raise TokenmillError(min(reasons).decode())

    def _fail(self, reason: str) -> None:
        try:
            (self.signals / "errors" / uuid.uuid4().hex).write_bytes(
                reason.encode(errors="replace")
            )
        except OSError:
            raise TokenmillError(reason) from None
        finally:
            with suppress(OSError):
                self.stop()

    def _record(self, target: Store) -> Store:
        return self.records / f"{key_of(target.parent.name, target.name)}.json"

    def _reporter(self, task: str) -> Advance:
        """It also ends a task that has been stopped."""
        done, reported_at = 0, 0.0
        marker: Store | None = None

        def advance(amount: int) -> None:
            nonlocal done, reported_at, marker
            done += amount
            if time.monotonic() - reported_at >= self.signals.SECONDS_BETWEEN_POLLS:
                self._check()
                earlier, marker = marker, self.signals / "progress" / f"{task}.{done}"
                marker.write_bytes(b"")
                if earlier and earlier != marker:
                    earlier.remove()
                reported_at = time.monotonic()

        return advance

    def _check(self) -> None:
        if not self.is_running():
            raise _StoppedError
