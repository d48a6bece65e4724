"""Shards: runs of documents that one task reads, and that make one file of the output."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import pyarrow as pa

from tokenmill.corpus.formats import decompressor
from tokenmill.corpus.inputs import InputFile
from tokenmill.corpus.json_lines import read_json_lines
from tokenmill.corpus.lines import Piece, line_start
from tokenmill.corpus.texts import batches_of

# A larger shard meets each chunk more often, and more shards keep more cores busy.
_LARGEST_BYTES = 256 << 20
_SMALLEST_BYTES = 2 << 20
_FEWEST = 8
_USUAL_COMPRESSION = 3


@dataclass(frozen=True)
class Shard(ABC):
    name: str

    @abstractmethod
    def read(self) -> Iterator[tuple[pa.Array, int]]:
        """The documents in batches, each with the number of stored bytes that it took."""


@dataclass(frozen=True)
class FileShard(Shard):
    """Documents in files. It only names them, so no text passes through a shuffle."""

    pieces: tuple[Piece, ...]
    text_field: str

    @property
    def stored_bytes(self) -> int:
        return sum(piece.stop - piece.start for piece in self.pieces)

    @property
    def likely_text_bytes(self) -> int:
        return sum(map(_likely_text_bytes, self.pieces))

    def read(self) -> Iterator[tuple[pa.Array, int]]:
        for piece in self.pieces:
            yield from read_json_lines(piece, self.text_field)


@dataclass(frozen=True)
class MemoryShard(Shard):
    """Documents that arrived as Python strings."""

    texts: list[str]

    def read(self) -> Iterator[tuple[pa.Array, int]]:
        return batches_of(self.texts)


def plan_shards(files: Sequence[InputFile], text_field: str) -> list[FileShard]:
    """Group the files, in order, into shards of about one size, whatever the number of workers."""
    whole = [Piece(file.path, 0, file.bytes) for file in files]
    total = sum(map(_likely_text_bytes, whole))
    target = min(max(total // _FEWEST, _SMALLEST_BYTES), _LARGEST_BYTES)

    groups: list[list[Piece]] = [[]]
    size = 0
    for piece in (piece for file in whole for piece in _divide(file, target)):
        if size and size + _likely_text_bytes(piece) / 2 > target:
            groups.append([])
            size = 0
        groups[-1].append(piece)
        size += _likely_text_bytes(piece)
    digits = max(5, len(str(len(groups))))
    return [
        FileShard(f"part-{number:0{digits}}", tuple(group), text_field)
        for number, group in enumerate(groups)
    ]


def _likely_text_bytes(piece: Piece) -> int:
    return (piece.stop - piece.start) * (_USUAL_COMPRESSION if decompressor(piece.path) else 1)


def _divide(file: Piece, target: int) -> list[Piece]:
    """Cut a plain file between lines. A compressed one can be read only from its start."""
    parts = math.floor(file.stop / target + 0.5)
    if parts < 2 or decompressor(file.path):
        return [file]
    inner = (line_start(file.path, file.stop * part // parts) for part in range(1, parts))
    cuts = sorted({0, *(min(cut, file.stop) for cut in inner), file.stop})
    return [Piece(file.path, start, stop) for start, stop in pairwise(cuts)]
