"""Files in Google Cloud Storage, Azure and HDFS, through Arrow's file systems."""

import functools
import io
import re
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO, Self, TypeVar, cast

import pyarrow as pa
from pyarrow import fs

from tokenmill.storage import retry
from tokenmill.storage.buckets import BucketPlace
from tokenmill.storage.download import Body, Download
from tokenmill.storage.local import PARTIAL
from tokenmill.storage.place import Entry
from tokenmill.storage.retry import Backoff, RequestError

Answer = TypeVar("Answer")
_READ_BYTES = 4 << 20
_UPLOAD_BYTES = 16 << 20
_TRANSIENT = re.compile(
    r"UNAVAILABLE|DEADLINE_EXCEEDED|RESOURCE_EXHAUSTED|Status\(INTERNAL|on closed file"
    r"|\] (408|429|50[0234]) |Fail to get a new connection|Connection (was )?(reset|closed)"
)
"""Google's and Azure's errors, which Arrow gives as text. A failed download seems closed."""


@functools.cache
def _file_system(root: str) -> tuple[fs.FileSystem, str]:
    """The file system of a bucket, and the bucket's path in it."""
    # Google's client would go on retrying one request for 15 minutes.
    query = f"?retry_limit_seconds={retry.TIMEOUT_SECONDS / 10}" if root.startswith("gs:") else ""
    system, path = fs.FileSystem.from_uri(f"{root}/{query}")
    return system, path.rstrip("/")


class ArrowPlace(BucketPlace):
    """A place in a file system that may have real folders, and show a file as it is written."""

    def entry(self) -> Entry | None:
        return _entry(self._call("get_file_info"))

    def versioned(self, entry: Entry, rules: int) -> Entry:
        if rules == 1:
            return entry._replace(version=str(int(entry.version) // 10**9))
        with self._call("open_input_file") as file:
            return entry._replace(version=_tag(file) or entry.version)

    def files(self, prefix: str = "", *, recursive: bool = True) -> dict[str, Entry]:
        """Arrow cannot ask a server for a prefix, so the whole folder is listed."""

        def request() -> dict[str, Entry]:
            selector = fs.FileSelector(self._path, allow_not_found=True, recursive=recursive)
            folder = f"{self._path.rstrip('/')}/"
            return {
                each.path[len(folder) :]: entry
                for each in self._system.get_file_info(selector)
                if each.path.startswith(folder + prefix) and (entry := _entry(each))
            }

        return self._retrying(request)

    def open(self) -> BinaryIO:
        return io.BufferedReader(Download(self, self._fetch, (OSError, ValueError)))

    def read_part(self, start: int, stop: int, size: int) -> pa.Buffer:
        def request() -> bytes:
            with self._system.open_input_file(self._path) as file:
                return cast(bytes, file.read_at(length, start))

        length = min(stop, size) - start
        return pa.py_buffer(self._retrying(request) if length > 0 else b"")

    def _upload(self, path: Path) -> None:
        partial = self.parent / f".{uuid.uuid4().hex}{PARTIAL}"
        self.parent._call("create_dir")
        partial._send(path)
        partial.move_to(self)

    def _move(self, target: Self) -> None:
        target.parent._call("create_dir")
        try:
            self._call("move", target)
        except pa.ArrowNotImplementedError:  # Azure, unless the account has real folders.
            self._call("copy_file", target)
            self.remove()

    def remove(self) -> None:
        try:
            self._call("delete_file")
        except OSError:
            if self.entry():
                raise

    def remove_tree(self) -> None:
        if self._call("get_file_info").type == fs.FileType.Directory:
            with suppress(FileNotFoundError):
                self._call("delete_dir")

    def remove_if_empty(self) -> None:
        if self._key and not self.files():
            self.remove_tree()

    @property
    def _system(self) -> fs.FileSystem:
        return _file_system(self._root)[0]

    @property
    def _path(self) -> str:
        return f"{_file_system(self._root)[1]}/{self._key}".rstrip("/") or "/"

    def _fetch(self, start: int) -> Body:
        def request() -> Body:
            file = self._system.open_input_file(self._path)
            file.seek(min(start, size := file.size()))
            blocks = iter(lambda: file.read(_READ_BYTES), b"")
            # HDFS has no tags. A reader compares the file's time afterwards in any case.
            return Body(blocks, file.close, start, size, _tag(file) or str(size))

        return self._retrying(request)

    def _send(self, path: Path) -> None:
        # Arrow's upload streams publish whatever they hold when they are dropped, so the file is
        # sent in one call, which no Python exception can cut short.
        copy = functools.partial(
            fs.copy_files, source_filesystem=fs.LocalFileSystem(), chunk_size=_UPLOAD_BYTES
        )
        self._retrying(lambda: copy(str(path), self._path, destination_filesystem=self._system))

    def _call(self, operation: str, *targets: Self) -> Any:
        return self._retrying(
            lambda: getattr(self._system, operation)(*(each._path for each in (self, *targets)))
        )

    def _retrying(self, request: Callable[[], Answer]) -> Answer:
        """Use `_system` and `_path` only in a `request`, since their first use may connect."""
        backoff = Backoff(self)
        while True:
            try:
                answer = request()
                backoff.after_success()
                return answer
            except FileNotFoundError:
                raise self._missing() from None
            except (OSError, ValueError) as error:
                if not (cause := _TRANSIENT.search(str(error))):
                    raise RequestError(f"{self}: {' '.join(str(error).split())}") from None
                backoff.after(f"the request failed ({cause[0].strip('] ')})")


class GcsPlace(ArrowPlace):
    """An object in Google Cloud Storage, which appears whole, and needs no folder made for it."""

    def _upload(self, path: Path) -> None:
        self._send(path)

    def _move(self, target: Self) -> None:
        self._call("move", target)

    def versioned(self, entry: Entry, rules: int) -> Entry:
        """An object's time is in milliseconds, so it serves as well as its generation."""
        return entry if rules > 1 else super().versioned(entry, rules)


def _tag(file: pa.NativeFile) -> str:
    """An open object's generation or ETag, if its store has either."""
    metadata: dict[str, bytes] = file.metadata()
    return metadata.get("generation", metadata.get("ETag", b"")).decode().strip('"')


def _entry(info: fs.FileInfo) -> Entry | None:
    return Entry(info.size, str(info.mtime_ns)) if info.is_file else None
