"""Objects in S3 and Google Cloud Storage. The environment holds endpoints and credentials."""

import functools
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, ClassVar, Self, cast

import pyarrow as pa
from pyarrow import fs

from tokenmill.errors import TokenmillError, UsageError
from tokenmill.storage.place import Entry, Store

_UPLOAD_BYTES = 16 << 20


@functools.cache
def _file_system(bucket: str) -> fs.FileSystem:
    retries = "?retry_limit_seconds=45" if bucket.startswith("gs") else ""  # Else 15 minutes.
    return fs.FileSystem.from_uri(bucket + retries)[0]


@dataclass(frozen=True, repr=False)
class BucketPlace(Store):
    SECONDS_BETWEEN_POLLS: ClassVar = 1.0

    @classmethod
    def parse(cls, name: str) -> Self:
        scheme, _, path = name.partition("://")
        bucket = path.partition("/")[0]
        if not re.fullmatch(r"[\w.-]+", bucket):
            raise UsageError(
                f"Write {scheme}://BUCKET/PATH, and put any credentials in the environment."
            )
        return cls(f"{scheme}://{'/'.join(filter(None, path.split('/')))}")

    @property
    def _path(self) -> str:
        return self.address.partition("://")[2]

    @property
    def _system(self) -> fs.FileSystem:
        return _file_system("/".join(self.address.split("/")[:3]))

    def entry(self) -> Entry | None:
        try:
            return _entry(self._system.get_file_info(self._path))
        except pa.ArrowInvalid as error:
            raise TokenmillError(f"{self}: Arrow cannot use this name ({error}).") from None

    def files(self) -> dict[str, Entry]:
        under = fs.FileSelector(self._path, allow_not_found=True, recursive=True)
        return {
            each.path[len(self._path) + 1 :]: entry
            for each in self._system.get_file_info(under)
            if (entry := _entry(each))
        }

    def open(self) -> BinaryIO:
        return cast(BinaryIO, self.open_arrow())

    def open_arrow(self) -> pa.NativeFile:
        try:
            return self._system.open_input_file(self._path)
        except FileNotFoundError as error:
            raise FileNotFoundError(error.errno, "No such file", self.address) from None

    @contextmanager
    def writing(self) -> Iterator[Path]:
        # Arrow's upload streams publish whatever they hold when they are dropped. So a file is
        # finished locally, and then sent in one call that no Python exception can cut short.
        with tempfile.TemporaryDirectory(prefix="tokenmill-") as folder:
            yield (path := Path(folder, "upload"))
            fs.copy_files(
                str(path),
                self._path,
                source_filesystem=fs.LocalFileSystem(),
                destination_filesystem=self._system,
                chunk_size=_UPLOAD_BYTES,
            )

    def move_to(self, target: Self) -> None:
        self._system.move(self._path, target._path)

    def remove(self) -> None:
        with suppress(FileNotFoundError):
            self._system.delete_file(self._path)

    def remove_tree(self) -> None:
        if self._system.get_file_info(self._path).type == fs.FileType.Directory:
            with suppress(FileNotFoundError):
                self._system.delete_dir(self._path)

    def remove_if_empty(self) -> None:
        """Arrow leaves a marker for a folder whose last file it removes."""
        if "/" in self._path and not self.files():
            self.remove_tree()

    def flush(self) -> None:
        """An object is durable once it is there."""


def _entry(info: fs.FileInfo) -> Entry | None:
    """Its version is its time in whole seconds, since S3 gives no more for a single object."""
    return Entry(info.size, str(info.mtime_ns // 10**9)) if info.is_file else None
