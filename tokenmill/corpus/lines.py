"""Reading a file, or a range of it, as blocks of whole lines."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from isal import igzip_lib

from tokenmill.corpus.formats import decompressor
from tokenmill.errors import TokenmillError
from tokenmill.kernels.tally import count_byte

MAX_LINE_BYTES = 512 << 20
BLOCK_BYTES = 4 << 20


@dataclass(frozen=True)
class Piece:
    """Whole lines of one file: its stored bytes from `start` up to `stop`."""

    path: str
    start: int
    stop: int


class Block(NamedTuple):
    data: memoryview
    """It is overwritten by the next block."""
    lines_before: int
    """In its piece."""
    lines: int
    stored_bytes: int


def line_start(path: str, offset: int) -> int:
    """Where the first line after this offset of a plain file starts."""
    with open(path, "rb") as file:
        file.seek(offset)
        while (part := file.readline(BLOCK_BYTES)) and not part.endswith(b"\n"):
            pass
        return file.tell()


def locate(piece: Piece, lines_before: int) -> str:
    """The file and line number of a piece's line, for a message."""
    if piece.start:
        lines_before += sum(block.lines for block in read_blocks(Piece(piece.path, 0, piece.start)))
    return f"{piece.path}, line {lines_before + 1}"


def read_blocks(piece: Piece) -> Iterator[Block]:
    try:
        yield from _read_blocks(piece)
    except EOFError:
        raise TokenmillError(f"{piece.path}: the file is truncated; fetch it again.") from None
    except (OSError, igzip_lib.IsalError) as error:  # type: ignore[misc]
        cause = getattr(error, "strerror", None) or f"corrupt, or not what its name says: {error}"
        raise TokenmillError(f"{piece.path}: {cause}.") from None


def _read_blocks(piece: Piece) -> Iterator[Block]:
    with open(piece.path, "rb") as file:
        file.seek(position := piece.start)
        decompress = decompressor(piece.path)
        if decompress and not piece.stop:
            raise EOFError  # A download that never began, which gzip would take for no text.
        stream = decompress(file) if decompress else file
        buffer = bytearray(BLOCK_BYTES)
        filled = lines_before = 0
        while True:
            room = len(buffer) if decompress else filled + piece.stop - file.tell()
            read = stream.readinto(memoryview(buffer)[filled:room])
            filled += read
            end = buffer.rfind(b"\n", 0, filled) + 1 if read else filled
            if end:
                data = memoryview(buffer)[:end]
                newlines = count_byte(np.frombuffer(data, np.uint8), ord("\n"))
                lines = newlines + (data[-1] != ord("\n"))
                yield Block(data, lines_before, lines, file.tell() - position)
                position, lines_before = file.tell(), lines_before + lines
                buffer[: filled - end] = buffer[end:filled]
                filled -= end
            elif filled >= MAX_LINE_BYTES:
                raise TokenmillError(
                    f"{locate(piece, lines_before)}: longer than the limit of "
                    f"{MAX_LINE_BYTES >> 20} MiB; split the document, and write one to a line."
                )
            elif filled == len(buffer):
                buffer = buffer + bytes(filled)
            if not read:
                break
        if file.tell() < piece.stop:  # It has shrunk since it was listed.
            raise EOFError
