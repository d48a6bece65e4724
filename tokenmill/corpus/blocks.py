"""Reading a range of a file as blocks of UTF-8, and keeping count of its bytes and lines."""

import codecs
import io
import re
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from typing import Any, BinaryIO, TypeVar

import numpy as np

from tokenmill.corpus.compression import compression_of
from tokenmill.corpus.files import FileRange, Reading
from tokenmill.corpus.signatures import START_BYTES, check_signature
from tokenmill.errors import TokenmillError, changed_while_read
from tokenmill.kernels.ragged import Array
from tokenmill.kernels.search import NEWLINE, count_byte
from tokenmill.storage.download import BlockStream

Item = TypeVar("Item")
MAX_RECORD_BYTES = 512 << 20
BLOCK_BYTES = 4 << 20
EVERYTHING = range(2**62)
_WEB_PAGE = re.compile(rb"\s*<(!doctype html|html)", re.IGNORECASE)

# What cannot be decoded becomes invalid UTF-8, and so spoils only its own record.
codecs.register_error("tokenmill-spoil", lambda error: ("\udcff", error.end))


class RangeReader:
    """A format's reader takes `blocks`, and calls `consume` for the whole records in each."""

    def __init__(
        self,
        file_range: FileRange,
        reading: Reading,
        *,
        wanted: range = EVERYTHING,
        read_ahead: bool = False,
    ) -> None:
        self.file_range, self.name = file_range, file_range.file.name
        self.reading = reading.for_file(file_range.file)
        self.compression = compression_of(file_range.file.place.name)
        self.stored_bytes = 0
        """How many of the range's stored bytes have been read."""
        self.unit = "line"
        self.lines = 0
        """How many lines, or other units, have been consumed."""
        self.position = 0
        """Decompressed bytes consumed so far. For Parquet and Arrow, the bytes of the texts."""
        self.wanted = wanted
        """The positions at which a block must start for its records to be given."""
        self.is_last = False
        """Whether the block ends the range."""
        self.buffer = bytearray()
        """Holds the current block, from its first byte."""
        self._read_ahead, self._filled = read_ahead, 0
        self._newlines: Array | None = None

    @contextmanager
    def stream(self) -> Iterator[BinaryIO]:
        """The range's bytes, decompressed."""
        with self.file_range.file.place.open() as file:
            if self.file_range.start:
                file.seek(self.file_range.start)
            stored = io.BufferedReader(_Stored(file, self), START_BYTES)
            yield stored if self.file_range.start else self._unpacked(stored)

    def _unpacked(self, stream: "io.BufferedReader[Any]") -> BinaryIO:
        """Decompress a file, and refuse it if it starts as another kind of file does."""
        if self.compression and not self._is_unpacked_by_server(stream.peek()):
            if self.file_range.file.place.CAN_SEEK and not self.file_range.stop:
                raise EOFError  # An empty file, which gzip would take for an empty text.
            self.check_signature(stream.peek(), expected=self.compression.magic[:3])
            stream = io.BufferedReader(self.compression.open(stream), START_BYTES)
        self.check_signature(stream.peek())
        return stream

    def check_signature(self, start: bytes, expected: bytes = b"") -> None:
        check_signature(self.name, start, self.reading.rules, expected=expected)

    def _is_unpacked_by_server(self, start: bytes) -> bool:
        """A web server may keep `a.gz` as an encoded `a`, and send the decoded body."""
        is_url = not self.file_range.file.place.CAN_LIST
        if not is_url or not self.compression or self.compression.name != "gzip":
            return False
        return not self.compression.magic.startswith(start[:2]) and not _WEB_PAGE.match(start)

    def blocks(self, *, universal_newlines: bool = False) -> Iterator[Array]:
        """Each block starts with the unconsumed end of the one before, and reuses its buffer."""
        with ExitStack() as stack:
            stream: Any = stack.enter_context(self.stream())
            if self.reading.encoding != "utf-8":
                stream = BlockStream(_transcoded(stream, self.reading.encoding))
            if universal_newlines:
                stream = BlockStream(_with_plain_newlines(stream))
            if self._read_ahead:
                stream = BlockStream(_ahead(stream, stack.enter_context(ThreadPoolExecutor(1))))
            size = (self.file_range.stop - self.file_range.start) * (8 if self.compression else 1)
            self.buffer = bytearray(min(size + 1024, BLOCK_BYTES))
            self._fill(stream)
            if not self.file_range.start:
                self._check_start()
            while True:
                yield np.frombuffer(self.buffer, np.uint8, self._filled)
                if self.is_last:
                    return
                if self._filled > MAX_RECORD_BYTES:
                    raise TooLongError
                if self._filled > len(self.buffer) // 2 or len(self.buffer) < BLOCK_BYTES:
                    room = min(len(self.buffer), MAX_RECORD_BYTES + 1 - len(self.buffer))
                    self.buffer = self.buffer + bytes(room)
                self._fill(stream)

    def consume(self, size: int, lines: int | None = None) -> None:
        """Drop the first bytes of the block. Their lines are counted, unless that is given."""
        if lines is None:
            lines = count_byte(np.frombuffer(self.buffer, np.uint8, size), NEWLINE)
        self.lines += lines
        if size:
            self.buffer[: self._filled - size] = self.buffer[size : self._filled]
        self._filled, self.position = self._filled - size, self.position + int(size)
        self._newlines = None

    def line_at(self, offset: int) -> int:
        """The number, in the range, of the line that holds this byte of the block."""
        if self._newlines is None:
            block = np.frombuffer(self.buffer, np.uint8, self._filled)
            self._newlines = np.flatnonzero(block == NEWLINE)
        return self.lines + 1 + int(np.searchsorted(self._newlines, offset))

    def _fill(self, stream: Any) -> None:
        """Fill the whole buffer, so that a shard's bytes do not depend on the network's timing."""
        while self._filled < len(self.buffer) and not self.is_last:
            read = stream.readinto(memoryview(self.buffer)[self._filled :])
            self._filled += read
            self.is_last = not read

    def _check_start(self) -> None:
        start = bytes(self.buffer[: min(self._filled, 32)])
        has_zeros = start.count(0) > 3 and "\0" not in (self.reading.separator or "")
        if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or has_zeros:
            raise TokenmillError(f"{self.name}: it is UTF-16 or binary; try --encoding utf-16.")
        if start.startswith(codecs.BOM_UTF8):
            self.consume(len(codecs.BOM_UTF8))


def gathered(sized: Iterable[tuple[Item, int]], enough: int) -> Iterator[list[Item]]:
    """Runs of items, each of which ends as soon as the items' sizes add up to `enough`."""
    run, total = [], 0
    for item, size in sized:
        run.append(item)
        if (total := total + size) >= enough:
            yield run
            run, total = [], 0
    if run:
        yield run


class TooLongError(Exception):
    """The next record is longer than `MAX_RECORD_BYTES`."""


class _Stored(io.RawIOBase):
    """A range's stored bytes, counted."""

    def __init__(self, file: BinaryIO, reader: RangeReader) -> None:
        self._file, self._reader = file, reader

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        reader, file_range = self._reader, self._reader.file_range
        left = file_range.stop - file_range.start - reader.stored_bytes
        if file_range.file.place.CAN_SEEK:
            buffer = memoryview(buffer)[:left]
        read: int = self._file.readinto(buffer) if len(buffer) else 0  # type: ignore[attr-defined]
        if not read and left > 0:
            raise EOFError
        if read > left and file_range.stop and reader.reading.rules > 1:
            raise changed_while_read(reader.name)
        reader.stored_bytes += read
        return read


def _transcoded(stream: Any, encoding: str) -> Generator[bytes]:
    stored = iter(lambda: stream.read(BLOCK_BYTES // 4), b"")
    for text in codecs.iterdecode(stored, encoding, "tokenmill-spoil"):
        yield text.encode(errors="surrogatepass")


def _with_plain_newlines(stream: Any) -> Generator[bytes]:
    follows_return = False
    while data := stream.read(BLOCK_BYTES // 16):
        rest = data.removeprefix(b"\n") if follows_return else data
        yield rest.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in rest else rest
        follows_return = data.endswith(b"\r")


def _ahead(stream: Any, pool: ThreadPoolExecutor) -> Generator[bytes]:
    """Decompress the next block on another core while this one is parsed."""
    coming = pool.submit(stream.read, BLOCK_BYTES)
    while data := coming.result():
        coming = pool.submit(stream.read, BLOCK_BYTES)
        yield data
