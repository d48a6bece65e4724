"""Streaming a remote file, and carrying on when the connection is cut."""

import io
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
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


class Download(io.RawIOBase):
    """A file's bytes, in one request for as long as nothing fails. The first read sends it.

    After a cut, a file with a strong ETag is asked for from where it stopped. Any other is fetched
    from its start again, and a checksum must show that the bytes already read are the same.
    """

    def __init__(
        self, subject: object, fetch: Callable[[int], Body], cuts: tuple[type[Exception], ...]
    ) -> None:
        """`fetch` takes an offset, and retries by itself. `cuts` are what its blocks may raise."""
        self._subject, self._fetch, self._cuts = subject, fetch, cuts
        self._position, self._unread = 0, memoryview(b"")
        self._blocks = _blocks(subject, fetch, cuts, 0)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        block = self._unread or memoryview(next(self._blocks, b""))
        size = min(len(block), len(buffer))
        buffer[:size], self._unread = block[:size], block[size:]
        self._position += size
        return size

    def readall(self) -> bytes:
        data, self._unread = b"".join([self._unread, *self._blocks]), memoryview(b"")
        self._position += len(data)
        return data

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + {io.SEEK_SET: 0, io.SEEK_CUR: self._position}[whence]
        if position != self._position:
            self._blocks.close()
            self._position, self._unread = position, memoryview(b"")
            self._blocks = _blocks(self._subject, self._fetch, self._cuts, position)
        return position

    def close(self) -> None:
        self._blocks.close()
        super().close()


def _blocks(
    subject: object, fetch: Callable[[int], Body], cuts: tuple[type[Exception], ...], position: int
) -> Generator[bytes]:
    """The file from `position` to its end, in blocks that are never empty."""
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
