"""The base class of the remote stores: S3, Google Cloud Storage, Azure and HDFS."""

import errno
import io
import re
import tempfile
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import ClassVar, Self

import pyarrow as pa

from tokenmill.errors import UsageError
from tokenmill.storage.place import Store

_AUTHORITIES = {
    "s3": ("BUCKET", r"(anonymous@)?[\w.-]+"),
    "gs": ("BUCKET", r"(anonymous@)?[\w.-]+"),
    "abfs": ("CONTAINER@ACCOUNT.dfs.core.windows.net", r"[\w$-]+@[\w.-]+"),
    "abfss": ("CONTAINER@ACCOUNT.dfs.core.windows.net", r"[\w$-]+@[\w.-]+"),
    "hdfs": ("HOST:PORT", r"([\w.-]+(:\d+)?)?"),
}
"""For each scheme, what follows `://`: as a message shows it, and as a pattern."""


class BucketPlace(Store):
    """A file or folder at `SCHEME://BUCKET/KEY`. Endpoints and credentials are never in it."""

    SECONDS_BETWEEN_POLLS: ClassVar = 10.0

    @classmethod
    def parse(cls, name: str) -> Self:
        scheme, _, path = re.sub("^s3a:", "s3:", name).partition("://")
        bucket, *parts = path.split("/")
        shown, pattern = _AUTHORITIES[scheme]
        if not re.fullmatch(pattern, bucket):
            raise UsageError(
                f"Write {scheme}://{shown}/PATH, and put any credentials in the environment."
            )
        return cls("/".join([f"{scheme}://{bucket}", *filter(None, parts)]))

    @property
    def _root(self) -> str:
        return "/".join(self.address.split("/")[:3])

    @property
    def _key(self) -> str:
        return self.address[len(self._root) + 1 :]

    def _missing(self) -> FileNotFoundError:
        return FileNotFoundError(errno.ENOENT, "No such file", self.address)

    def open_arrow(self) -> pa.NativeFile:
        if not (entry := self.entry()):
            raise self._missing()
        return pa.PythonFile(_RandomAccessFile(self, entry.bytes), "r")

    @abstractmethod
    def _upload(self, path: Path) -> None:
        """Store a local file here, so that no reader sees only a part of it."""

    @contextmanager
    def writing(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(prefix="tokenmill-") as folder:
            yield (path := Path(folder, "upload"))
            self._upload(path)

    @abstractmethod
    def _move(self, target: Self) -> None: ...

    def move_to(self, target: Self) -> None:
        try:
            self._move(target)
        except OSError:
            if self.entry():
                raise
            raise self._missing() from None  # Each server has its own way to say so.


class _RandomAccessFile(io.RawIOBase):
    """An object for Arrow to read in any order: each read is a request for just those bytes."""

    def __init__(self, place: BucketPlace, size: int) -> None:
        self._place, self._size, self._position = place, size, 0

    def readable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def read(self, size: int = -1) -> pa.Buffer:
        """Arrow takes any buffer in place of `bytes`, which saves a copy."""
        stop = self._size if size < 0 else self._position + size
        part = self._place.read_part(self._position, stop, self._size)
        self._position += len(part)
        return part
