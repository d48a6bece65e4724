"""Tasks, and the one rule of resuming: a task whose receipt holds is not run again.

A receipt is a task's result as JSON. It holds if its own checksum is right, and so are those of
all the files that the result names. A task that runs twice, even at the same moment, writes the
same bytes under the same names, so a runner's retries are harmless.
"""

import json
import os
import socket
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Generic, Self, TypeVar, get_args, get_origin

import msgspec

from tokenmill.storage import Store, store_of
from tokenmill.work.files import WrittenFile, read_sealed, seal
from tokenmill.work.keys import key_of

Result = TypeVar("Result")
Advance = Callable[[int], object]
"""Called with each further part of a task's size that is done. It raises to stop the task."""


@dataclass(frozen=True)
class Task(ABC, Generic[Result]):
    """Work for one worker. Its result is plain typed data, with a `WrittenFile` for each file.

    Its key is a hash of its fields, without those that set `repr=False`.
    """

    folder: Store = field(repr=False)
    """Where it writes."""

    @abstractmethod
    def run(self, advance: Advance) -> Result: ...

    @property
    def size(self) -> int:
        """Its share of the progress bar."""
        return 0

    def metrics(self, result: Result) -> Mapping[str, int]:
        """What a result adds to Beam's counters."""
        return {}

    @cached_property
    def key(self) -> str:
        return key_of(self)


@dataclass(frozen=True)
class Work:
    """The folder, shared by all workers, for receipts and for the files that tasks exchange."""

    folder: Store
    staging: Store | None = None
    """Where a command gathers the files to publish. Their names there start with their keys."""

    @classmethod
    def of(cls, work: "str | os.PathLike[str] | Store | Self") -> "Work":
        return work if isinstance(work, Work) else cls(store_of(work))

    @property
    def receipts(self) -> Store:
        return self.folder / "receipts"

    def perform(self, task: Task[Result], advance: Advance) -> Result:
        """The task's result, from its receipt if that holds, and else by running it."""
        if (result := self._finished(task)) is not None:
            advance(task.size)
            return result

        def describe(file: WrittenFile) -> list[object]:
            name = file.place.address.removeprefix(f"{task.folder.address}/")
            return [name, file.bytes, file.checksum, file.algorithm]

        result = task.run(advance)
        receipt = json.dumps(msgspec.to_builtins(result, enc_hook=describe)).encode()
        (self.receipts / task.key).write_bytes(seal(receipt, task.key))
        return result

    def _finished(self, task: Task[Result]) -> Result | None:
        if (receipt := read_sealed(self.receipts / task.key, task.key)) is None:
            return None
        files: list[WrittenFile] = []

        def find(_: type, described: Any) -> WrittenFile:
            files.append(WrittenFile(task.folder / described[0], *described[1:]))
            return files[-1]

        result: Result = msgspec.convert(
            json.loads(receipt), result_type(type(task)), dec_hook=find
        )
        return result if all(file.is_intact() for file in files) else None


def result_type(kind: type[Task[Result]]) -> type[Result]:
    """The `R` of a class that derives from `Task[R]`."""
    bases = (base for each in kind.__mro__ for base in getattr(each, "__orig_bases__", ()))
    found: type[Result] = next(get_args(base)[0] for base in bases if get_origin(base) is Task)
    return found


def this_worker() -> tuple[str, int]:
    """The process, and the thread in it."""
    return f"{socket.gethostname()}:{os.getpid()}", threading.get_native_id()
