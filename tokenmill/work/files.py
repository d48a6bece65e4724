"""Work files, whose checksums are taken as they are written and checked before they are used.

A file that is read in parts is a series of blocks, each with a checksum of its own:

    | length (u64) | XXH3 of the bytes, seeded with the file's name and this offset (u64) | bytes |
"""

import hashlib
import hmac
import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import xxhash

from tokenmill.errors import TokenmillError
from tokenmill.kernels.ragged import PADDING, Array
from tokenmill.storage import LocalPlace, Place, Store

SHA256, XXH3 = "sha256", "xxh3"
"""Manifests record SHA-256. Files that are never published use XXH3, which is ten times as fast."""
_DIGESTS: dict[str, Callable[[], Any]] = {SHA256: hashlib.sha256, XXH3: xxhash.xxh3_128}
_HEADER = struct.Struct("<QQ")
_REQUEST_BYTES = 32 << 20


class DamagedWorkError(TokenmillError):
    """A work file is not what was written."""

    @classmethod
    def of(cls, place: Place) -> "DamagedWorkError":
        return cls(f"{place} is missing or damaged; run the command again to rebuild it.")


class WrittenFile:
    """A finished file, with its size and checksum."""

    __slots__ = ("algorithm", "bytes", "checksum", "place")

    def __init__(self, place: Store, size: int, checksum: str, algorithm: str = SHA256) -> None:
        self.place, self.bytes, self.checksum, self.algorithm = place, size, checksum, algorithm

    def __repr__(self) -> str:
        """Leaves out the folder, so that moving the work folder does not change tasks' keys."""
        return f"WrittenFile({self.place.name!r}, {self.checksum!r})"

    def is_intact(self) -> bool:
        try:
            return self.place.checksum(_DIGESTS[self.algorithm]) == self.checksum
        except FileNotFoundError:
            return False

    def blocks(self, start: int = 0, stop: int | None = None) -> list[Array]:
        """The blocks between two offsets, fetched in one request."""
        stop = self.bytes if stop is None else stop
        try:
            data = self.place.read_part(start, stop, self.bytes)
        except FileNotFoundError:
            if not self.place.await_entry():
                raise DamagedWorkError.of(self.place) from None
            data = self.place.read_part(start, stop, self.bytes)
        return list(_blocks(pa.BufferReader(data), self.place, start, stop))


class Writer:
    """A file that is being written, and its checksum so far."""

    closed = False  # Arrow asks.

    def __init__(self, file: BinaryIO, place: Store, algorithm: str) -> None:
        self.file, self.bytes = file, 0
        self._place, self._algorithm, self._digest = place, algorithm, _DIGESTS[algorithm]()

    def write(self, data: Any) -> None:
        self._digest.update(data)
        self.bytes += self.file.write(data)

    def close(self) -> None:
        """Does nothing. Arrow calls this, but `creating` closes the file."""

    def write_block(self, data: Any) -> None:
        checksum = _block_checksum(data, self._place, self.bytes)
        self.write(_HEADER.pack(memoryview(data).nbytes, checksum))
        self.write(data)

    @property
    def written(self) -> WrittenFile:
        return WrittenFile(self._place, self.bytes, self._digest.hexdigest(), self._algorithm)


@contextmanager
def creating(place: Store, algorithm: str = XXH3) -> Iterator[Writer]:
    """Write a file, which appears under its name only if the block ends without an error."""
    with place.creating() as file:
        yield Writer(file, place, algorithm)
    if algorithm == SHA256:  # The file is to be published.
        place.start_flush()


def write_file(place: Store, data: bytes) -> WrittenFile:
    """Write a file that is to be published."""
    place.write_bytes(data)
    return WrittenFile(place, len(data), hashlib.sha256(data).hexdigest())


def read_blocks(place: Store) -> Iterator[Array]:
    """All of a file's blocks, one at a time."""
    with place.open_arrow() as file:
        is_remote, size = not isinstance(place, LocalPlace), file.size()
        stream = pa.BufferedInputStream(file, _REQUEST_BYTES) if is_remote else file
        yield from _blocks(stream, place, 0, size)


def _blocks(stream: pa.NativeFile, place: Store, at: int, stop: int) -> Iterator[Array]:
    """Each block is an array of bytes, whose `base` has the padding that kernels need."""
    while at < stop:
        length, checksum = _HEADER.unpack(stream.read(_HEADER.size).ljust(_HEADER.size, b"\xff"))
        if at + _HEADER.size + length > stop:
            raise DamagedWorkError.of(place)
        block = np.empty(length + -length % 8 + 8 * PADDING, np.uint8)[:length]
        if stream.readinto(block) != length or _block_checksum(block, place, at) != checksum:
            raise DamagedWorkError.of(place)
        yield block
        at += _HEADER.size + length


def _block_checksum(data: Any, place: Store, offset: int) -> int:
    return xxhash.xxh3_64_intdigest(data, xxhash.xxh3_64_intdigest(place.name.encode(), offset))


def as_block(batch: pa.RecordBatch) -> pa.Buffer:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, batch.schema) as writer:
        writer.write(batch)
    return sink.getvalue()


def as_batch(block: Array) -> pa.RecordBatch:
    return pa.ipc.open_stream(pa.py_buffer(block)).read_next_batch()


def seal(data: bytes, key: str) -> bytes:
    """A small file's content, after a line with its checksum. The checksum depends on the key."""
    return hmac.new(key.encode(), data, SHA256).hexdigest().encode() + b"\n" + data


def read_sealed(place: Place, key: str) -> bytes | None:
    """What was sealed with this key, or None if the file is missing or damaged."""
    try:
        sealed = place.read_bytes()
    except FileNotFoundError:
        return None
    data = sealed.partition(b"\n")[2]
    return data if hmac.compare_digest(seal(data, key), sealed) else None
