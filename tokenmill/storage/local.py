"""Files on a disk."""

import errno
import os
import re
import shutil
import stat
import sys
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, ClassVar, Self
from urllib.parse import unquote

import pyarrow as pa

from tokenmill.errors import UsageError
from tokenmill.storage.mounts import is_networked
from tokenmill.storage.place import Entry, Store

PARTIAL = ".partial"
"""The end of the hidden name under which a file is written."""
CACHE_SECONDS = 65.0
"""By default an NFS client may remember for 60 s that a name is missing."""
_MISSING = (FileNotFoundError, NotADirectoryError)
_CANNOT_SYNC = (errno.EINVAL, errno.ENOTSUP, errno.ENOSYS, errno.EBADF)
_FILE_URL = re.compile("file://([^/]*)(.*)", re.IGNORECASE)


def entry_of(status: os.stat_result) -> Entry | None:
    return Entry(status.st_size, str(status.st_mtime_ns)) if stat.S_ISREG(status.st_mode) else None


class LocalPlace(Store):
    SECONDS_BETWEEN_POLLS: ClassVar = 0.1

    @classmethod
    def parse(cls, name: str) -> Self:
        """A file has one name from any folder. A `..` is resolved, since it may follow a link."""
        if url := _FILE_URL.fullmatch(name):
            if url[1] not in ("", "localhost"):
                raise UsageError("Write file:///PATH, with three slashes and no host.")
            name = unquote(url[2], errors="surrogateescape")
        above, dots, rest = f"{Path(name).absolute()}/".rpartition("/../")
        return cls(
            os.path.normpath(os.path.join(os.path.realpath(above + dots) if dots else "", rest))
        )

    def __fspath__(self) -> str:
        return self.address

    def entry(self) -> Entry | None:
        try:
            return entry_of(os.stat(self.address))
        except _MISSING:
            return None

    def await_entry(self) -> Entry | None:
        deadline = time.monotonic() + CACHE_SECONDS
        while not (entry := self.entry()) and is_networked(self) and time.monotonic() < deadline:
            time.sleep(self.SECONDS_BETWEEN_POLLS)
            # Opening a folder makes an NFS client ask the server whether the folder has changed.
            for folder in reversed(Path(self).parents):
                with suppress(OSError):
                    os.scandir(folder).close()
        return entry

    def files(self, prefix: str = "", *, recursive: bool = True) -> dict[str, Entry]:
        try:
            children = [each for each in os.scandir(self) if each.name.startswith(prefix)]
        except _MISSING:
            return {}
        found: dict[str, Entry] = {}
        for child in children:
            place = self / child.name
            if recursive and child.is_dir(follow_symlinks=False):
                found |= {f"{child.name}/{name}": each for name, each in place.files().items()}
            elif entry := place.entry():
                found[child.name] = entry
        return found

    def open(self) -> BinaryIO:
        return open(self, "rb", buffering=0)

    def open_arrow(self) -> pa.NativeFile:
        return pa.OSFile(os.fsencode(self))

    @contextmanager
    def writing(self) -> Iterator[Path]:
        path = Path(self)
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_name(f".{uuid.uuid4().hex}{PARTIAL}")  # Two tasks may write one file.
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
        with suppress(*_MISSING):
            os.unlink(self)

    def remove_tree(self) -> None:
        """A link to a folder stays, and so does a file that a dying task still writes."""

        def tolerate(_action: object, _path: str, raised: Any) -> None:
            if raised[1].errno not in (errno.ENOENT, errno.ENOTDIR, errno.ENOTEMPTY, errno.EBUSY):
                raise raised[1]

        if not os.path.islink(self):
            shutil.rmtree(self, onerror=tolerate)

    def remove_if_empty(self) -> None:
        with suppress(OSError):
            os.rmdir(self)

    def start_flush(self) -> None:
        if sys.platform == "linux":
            with open(self, "rb") as file:
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)

    def flush(self) -> None:
        descriptor = os.open(self, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        except OSError as error:
            if error.errno not in _CANNOT_SYNC:
                raise OSError(error.errno, error.strerror, self.address) from error
        finally:
            os.close(descriptor)
