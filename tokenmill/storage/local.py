"""Files on a disk."""

import os
import shutil
import stat
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, ClassVar, Self

import pyarrow as pa

from tokenmill.storage.place import Entry, Store

PARTIAL = ".partial"
"""The end of the hidden name under which a file is written."""


def entry_of(status: os.stat_result) -> Entry | None:
    return Entry(status.st_size, str(status.st_mtime_ns)) if stat.S_ISREG(status.st_mode) else None


@dataclass(frozen=True, repr=False)
class LocalPlace(Store):
    SECONDS_BETWEEN_POLLS: ClassVar = 0.1

    @classmethod
    def parse(cls, name: str) -> Self:
        """A file has one name from any folder. A `..` is resolved, since it may follow a link."""
        above, dots, rest = f"{Path(name).absolute()}/".rpartition("/../")
        return cls(
            os.path.normpath(os.path.join(os.path.realpath(above + dots) if dots else "", rest))
        )

    def __fspath__(self) -> str:
        return self.address

    def entry(self) -> Entry | None:
        try:
            return entry_of(os.stat(self.address))
        except (FileNotFoundError, NotADirectoryError):
            return None

    def files(self) -> dict[str, Entry]:
        found = {}
        for folder, _, names in os.walk(self):
            within = Path(folder).relative_to(self).as_posix()
            for name in names:
                if entry := LocalPlace(os.path.join(folder, name)).entry():
                    found[f"{within}/{name}".removeprefix("./")] = entry
        return found

    def open(self) -> BinaryIO:
        return open(self, "rb", buffering=0)

    def open_arrow(self) -> pa.NativeFile:
        return pa.OSFile(os.fsencode(self))

    @contextmanager
    def writing(self) -> Iterator[Path]:
        path = Path(self)
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_name(f".{uuid.uuid4().hex}{PARTIAL}")  # Twin tasks get one each.
        try:
            yield partial
            partial.replace(path)
        except OSError as error:
            if error.filename not in (None, str(partial)) or not error.errno:
                raise
            raise OSError(error.errno, os.strerror(error.errno), self.address) from error
        finally:
            partial.unlink(missing_ok=True)

    def move_to(self, target: Self) -> None:
        os.makedirs(target.parent, exist_ok=True)
        os.replace(self, target)

    def remove(self) -> None:
        with suppress(FileNotFoundError, NotADirectoryError):
            os.unlink(self)

    def remove_tree(self) -> None:
        shutil.rmtree(self, ignore_errors=True)

    def remove_if_empty(self) -> None:
        with suppress(OSError):
            os.rmdir(self)

    def flush(self) -> None:
        descriptor = os.open(self, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
