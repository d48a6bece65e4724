"""Reading blocks as a file, and downloading them in a way that outlasts a cut connection."""

import io
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from functools import partial
from typing import Any, NamedTuple

import xxhash

from tokenmill.errors import changed_while_read
from tokenmill.storage.retry import Backoff


class Body(NamedTuple):
    """A server's answer to a request for a file from some offset on."""

    blocks: Iterator[bytes]
    close: Callable[[], None]
    start: int
    """The offset of the first block. It is 0 from a server that ignores ranges."""
    size: int | None
    """The size of the whole file, if the server gives it."""
    strong_etag: str | None


Fetch = Callable[[int], Body]
"""Asks for a file from an offset on. It retries by itself until the body begins."""
Cuts = tuple[type[Exception], ...]
"""What a body's blocks raise when the connection is cut."""


class BlockStream(io.RawIOBase):
    """A file whose bytes are the blocks that a generator yields."""

    def __init__(self, blocks: Generator[bytes]) -> None:
        self._blocks, self._unread, self._position = blocks, memoryview(b""), 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        block = self._unread or memoryview(next(filter(None, self._blocks), b""))
        size = min(len(block), len(buffer))
        buffer[:size], self._unread = block[:size], block[size:]
        self._position += size
        return size

    def readall(self) -> bytes:
        data, self._unread = b"".join([self._unread, *self._blocks]), memoryview(b"")
        self._position += len(data)
        return data

    def close(self) -> None:
        self._blocks.close()
        super().close()


class Download(BlockStream):
    """The blocks of `download` as a file. The first read, and the first after a seek, fetch."""

    def __init__(self, subject: object, fetch: Fetch, cuts: Cuts) -> None:
        self._blocks_from = partial(download, subject, fetch, cuts)
        super().__init__(self._blocks_from(0))

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + {io.SEEK_SET: 0, io.SEEK_CUR: self._position}[whence]
        if position != self._position:
            self._blocks.close()
            self._blocks = self._blocks_from(position)
            self._position, self._unread = position, memoryview(b"")
        return position


def download(subject: object, fetch: Fetch, cuts: Cuts, position: int) -> Generator[bytes]:
    """A file from `position` to its end, in one request for as long as nothing fails.

    After a cut, a file with a strong ETag is asked for from where it stopped. Any other is fetched
    from its start again, and a checksum must show that the bytes already read are the same.
    """
    backoff, delivered = Backoff(subject), xxhash.xxh3_64()
    first = body = fetch(position)
    while True:
        received, repeated = body.start, xxhash.xxh3_64()
        with closing(body):
            if body.strong_etag != first.strong_etag or body.start > position:
                raise changed_while_read(subject)
            try:
                for block in body.blocks:
                    behind, received = position - received, received + len(block)
                    if behind and not first.strong_etag:
                        repeated.update(block[:behind])
                        if received >= position and repeated.digest() != delivered.digest():
                            raise changed_while_read(subject)
                    if block := block[behind:]:
                        if not first.strong_etag:
                            delivered.update(block)
                        position = received
                        backoff.after_success()
                        yield block
            except cuts as error:
                backoff.after_error(error)
            else:
                if received >= (body.size or 0):
                    if received < position:
                        raise changed_while_read(subject)
                    return
                backoff.after("the server sent only a part")
        body = fetch(position if first.strong_etag and position < (first.size or 0) else 0)
