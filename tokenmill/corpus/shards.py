"""Shards: runs of documents that one task reads, and that make one file of the output."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tokenmill.corpus.blocks import RangeReader
from tokenmill.corpus.documents import Documents, Labels, Use, batches_of, coalesced, uses_of
from tokenmill.corpus.files import FileRange, Reading
from tokenmill.corpus.reader import Tally, read_range
from tokenmill.corpus.unpacking import read_copy
from tokenmill.kernels.arrow import offsets_in
from tokenmill.work.keys import key_of


@dataclass(frozen=True)
class Shard(ABC):
    name: str
    """Names sort in the corpus's order."""

    @property
    def key(self) -> str:
        """It stands for the shard's documents, so that work done under it can be used again."""
        return self.name

    @property
    def stored_bytes(self) -> int:
        return 0

    @abstractmethod
    def read(self, tallies: list[Tally] | None = None) -> Iterator[Documents]:
        """The documents in batches. It adds a tally for each piece to the list."""


@dataclass(frozen=True)
class FileShard(Shard):
    """Documents in files. It only names them, so no text passes through a shuffle."""

    pieces: tuple[FileRange, ...]
    reading: Reading

    @cached_property
    def key(self) -> str:
        pieces = [(p.file.identity, p.start, p.stop, p.copy and p.copy.name) for p in self.pieces]
        return key_of(pieces, replace(self.reading, on_bad_record=""))

    @property
    def stored_bytes(self) -> int:
        return sum(file_range.stop - file_range.start for file_range in self.pieces)

    def read(self, tallies: list[Tally] | None = None) -> Iterator[Documents]:
        return coalesced(self._read([] if tallies is None else tallies))

    def _read(self, tallies: list[Tally]) -> Iterator[Documents]:
        for file_range in self.pieces:
            tallies.append(tally := Tally())
            reader, reported = RangeReader(file_range, self.reading), 0
            for texts, kept in read_copy(reader) if file_range.copy else read_range(reader, tally):
                uses = uses_of(texts, self.reading, held_out=file_range.file.held_out)
                offsets = offsets_in(texts)
                tally.documents += len(texts)
                tally.validation_documents += int(np.count_nonzero(uses == Use.HELD_OUT))
                tally.empty_documents += int(np.count_nonzero(offsets[1:] == offsets[:-1]))
                tally.text_bytes += int(offsets[-1] - offsets[0])
                yield Documents(texts, Labels(uses, kept, reader.stored_bytes - reported))
                reported = reader.stored_bytes


@dataclass(frozen=True)
class MemoryShard(Shard):
    """Documents that arrived as Python strings."""

    texts: list[str]

    def read(self, tallies: list[Tally] | None = None) -> Iterator[Documents]:
        return batches_of(self.texts)
