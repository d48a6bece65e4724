"""The interfaces of storage: `Place` for reading, and `Store` for writing too."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, BinaryIO, ClassVar, NamedTuple, Self

import pyarrow as pa


class Entry(NamedTuple):
    """A file, as a listing shows it."""

    bytes: int
    version: str
    """A time of modification, an ETag or a hash. `Place.versioned` gives the one to record."""


@dataclass(frozen=True, repr=False)
class Place(ABC):
    """A file or a folder. Its `str` holds no credential, and names it in messages and manifests."""

    CAN_SEEK: ClassVar[bool] = True
    """Whether reading a part of a file costs only that part."""
    CAN_LIST: ClassVar[bool] = True

    address: str

    @classmethod
    @abstractmethod
    def parse(cls, name: str) -> Self: ...

    def __str__(self) -> str:
        return self.address

    def __repr__(self) -> str:
        return f"{type(self).__name__}({str(self)!r})"

    def __truediv__(self, name: str) -> Self:
        return replace(self, address=f"{self.address.rstrip('/')}/{name}")

    @property
    def name(self) -> str:
        return str(self).rpartition("/")[2]

    @property
    def parent(self) -> Self:
        return replace(self, address=self.address.rpartition("/")[0] or "/")

    @property
    def is_in_listings_only(self) -> bool:
        """Whether `entry` costs a listing of the folder above."""
        return False

    def pinned(self, pins: dict[object, str] | None = None) -> Self:
        """This place at its present commit, if it has commits. Calls that share `pins` agree."""
        return self

    @abstractmethod
    def entry(self) -> Entry | None:
        """The file's size and version, or None if this place is a folder or is missing."""

    def await_entry(self) -> Entry | None:
        """As `entry`, for a file that another machine has just written, and a cache may hide."""
        return self.entry()

    def versioned(self, entry: Entry, rules: int) -> Entry:
        """What to record of this file's `entry`, to tell later whether the file has changed.

        `rules` is `Settings.rules`: with 1, the version is the kind that older outputs hold.
        It costs at most one request.
        """
        return entry

    @abstractmethod
    def files(self, prefix: str = "", *, recursive: bool = True) -> dict[str, Entry]:
        """The files under this folder, by their paths from here. A missing folder has none.

        `prefix`, which has no slash, keeps only the paths that start with it.
        """

    @abstractmethod
    def open(self) -> BinaryIO:
        """The file, to be read in order. It can seek if `CAN_SEEK`."""

    @abstractmethod
    def open_arrow(self) -> AbstractContextManager[pa.NativeFile]:
        """The file, for Arrow to read in any order."""

    def read_bytes(self) -> bytes:
        with self.open() as file:
            return file.read()

    def read_part(self, start: int, stop: int, size: int) -> pa.Buffer:
        """Bytes `start` to `stop` of a file of `size` bytes. Knowing that size saves a request."""
        with self.open_arrow() as file:
            file.seek(start)
            return file.read_buffer(stop - start)

    def sha256(self) -> str:
        return self.checksum(hashlib.sha256)

    def checksum(self, algorithm: Callable[[], Any]) -> str:
        with self.open() as file:
            return str(hashlib.file_digest(file, algorithm).hexdigest())  # type: ignore[call-overload]


class Store(Place):
    """A place that can be written to. Folders come and go with the files in them."""

    SECONDS_BETWEEN_POLLS: ClassVar[float]
    """How often a job may look for its workers' reports here."""

    @abstractmethod
    def writing(self) -> AbstractContextManager[Path]:
        """A local path to write to. Only if the block succeeds does this file get its bytes."""

    @abstractmethod
    def move_to(self, target: Self) -> None: ...

    @abstractmethod
    def remove(self) -> None:
        """Remove the file, if it is there."""

    @abstractmethod
    def remove_tree(self) -> None:
        """Remove the folder and all that it holds, if it is there."""

    def remove_if_empty(self) -> None:
        """Remove the folder if it has no files. In S3, such a folder is gone already."""

    def times(self) -> dict[str, float]:
        """When each file in this folder was written, in seconds by the store's own clock."""
        return {name: int(entry.version) / 1e9 for name, entry in self.files().items()}

    def flush(self) -> None:
        """Make a file's bytes, or a folder's names, outlast a power cut. In a bucket, they do."""

    def start_flush(self) -> None:
        """Start a file on its way to the disk, so that a later `flush` waits less."""

    def write_bytes(self, data: bytes) -> None:
        with self.writing() as path:
            path.write_bytes(data)

    @contextmanager
    def creating(self) -> Iterator[BinaryIO]:
        """As `writing`, with the file open."""
        with self.writing() as path, path.open("wb") as file:
            yield file
