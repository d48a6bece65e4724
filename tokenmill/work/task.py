"""Tasks, and the one rule of resuming: a task with a valid receipt is not run again.

A receipt is a task's result as JSON. It is valid if its own checksum is right, and so are those of
all the files that the result names. A task that runs twice, even at the same moment, writes the
same bytes under the same names, so a runner's retries are harmless.
"""

import hashlib
import json
import os
import socket
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Generic, TypeVar, get_args, get_origin

import msgspec

from tokenmill.storage import Store
from tokenmill.version import __version__
from tokenmill.work.files import WrittenFile, read_sealed, seal

Result = TypeVar("Result")
Advance = Callable[[int], object]
"""Called with each further part of a task's size that is done. It raises to stop the task."""
STAGING = ".tokenmill/staging"
"""Where a command gathers the files to publish. Other jobs' files may still lie there."""
RECEIPTS = "receipts"


@dataclass(frozen=True)
class Task(ABC, Generic[Result]):
    """Work for one worker. Its result is plain typed data, with a `WrittenFile` for each file.

    Its key is a hash of its fields, without those that set `repr=False`.
    """

    folder: Store = field(repr=False)
    """Where the task writes its files."""

    @abstractmethod
    def run(self, advance: Advance) -> Result: ...

    @property
    def size(self) -> int:
        """The task's share of the progress bar."""
        return 0

    def metrics(self, result: Result) -> Mapping[str, int]:
        """What a result adds to Beam's counters."""
        return {}

    @cached_property
    def key(self) -> str:
        return key_of(self)

    def place_for(self, name: str) -> Store:
        """Where to write a file that users will see. A staged file's name starts with the key."""
        return self.folder / (f"{self.key}-{name}" if is_staging(self.folder) else name)

    def perform(self, work: Store, advance: Advance) -> Result:
        """The result, from the receipt in the work folder if that is valid, and else by running."""
        receipt = work / RECEIPTS / self.key
        if (result := self._finished(receipt)) is not None:
            advance(self.size)
            return result

        def describe(file: WrittenFile) -> list[object]:
            name = file.place.address.removeprefix(f"{self.folder.address}/")
            return [name, file.bytes, file.checksum, file.algorithm]

        result = self.run(advance)
        text = json.dumps(msgspec.to_builtins(result, enc_hook=describe))
        receipt.write_bytes(seal(text.encode(), self.key))
        return result

    def _finished(self, receipt: Store) -> Result | None:
        if (text := read_sealed(receipt, self.key)) is None:
            return None
        files: list[WrittenFile] = []

        def find(_: type, described: Any) -> WrittenFile:
            files.append(WrittenFile(self.folder / described[0], *described[1:]))
            return files[-1]

        result: Result = msgspec.convert(json.loads(text), result_type(type(self)), dec_hook=find)
        return result if all(file.is_intact() for file in files) else None


def key_of(*parts: object) -> str:
    """A name for finished work: a hash of the parts' `repr`, which must show all that matters."""
    return hashlib.sha256(ascii((__version__, parts)).encode()).hexdigest()[:24]


def is_staging(folder: Store) -> bool:
    return folder.address.endswith(f"/{STAGING}")


def result_type(kind: type[Task[Result]]) -> type[Result]:
    """The `R` of a class that derives from `Task[R]`."""
    bases = (base for each in kind.__mro__ for base in getattr(each, "__orig_bases__", ()))
    found: type[Result] = next(get_args(base)[0] for base in bases if get_origin(base) is Task)
    return found


def this_worker() -> tuple[str, int]:
    """The calling process, as `host:pid`, and the calling thread."""
    return f"{socket.gethostname()}:{os.getpid()}", threading.get_native_id()
