"""Shards and portions.

A shard is the documents that make one file of the output. Its bounds depend only on the input. A
portion is the neighbouring shards that one task reads. With few workers portions are large, since
a task that reads more text finds more of it repeated.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from uuid import UUID, uuid4

import numpy as np
import pyarrow as pa

from tokenmill.corpus.documents import (
    Documents,
    Labels,
    Origin,
    Use,
    batches_of,
    coalesced,
    from_strings,
    hashes_of,
    uses_of,
)
from tokenmill.corpus.files import FileRange, InputFile, Kept, Reading
from tokenmill.corpus.held_out import HeldOut
from tokenmill.corpus.records import Records
from tokenmill.corpus.sections import Copy, Found, Sections, read_sections
from tokenmill.corpus.tally import Account, Tally
from tokenmill.kernels.arrow import numbers_to_arrow, offsets_in
from tokenmill.work.files import WrittenFile


@dataclass(frozen=True)
class Shard:
    """Ranges of some files, or one section of a file that cannot be cut into ranges."""

    name: str
    """Names sort in the corpus's order."""
    ranges: tuple[FileRange, ...]
    group: str = ""
    """The shards of a group are rebuilt together in an update."""
    section: int = 0
    sections: Sections = Sections()
    copies: tuple[Copy, ...] | None = field(default=None, repr=False)
    """Once the file is unpacked: the copy of this section, if it has any records."""

    @property
    def stored_bytes(self) -> int:
        return sum(each.stop - each.start for each in self.ranges) // self.sections.total

    @property
    def stream(self) -> InputFile | None:
        """The file that must be read from its start, if the shard is one of several sections."""
        return self.ranges[0].file if self.sections.total > 1 and self.copies is None else None


class Portion(ABC):
    """The documents that one task reads. Portions with the same `repr` have the same ones."""

    @property
    def keep(self) -> tuple[Kept, ...]:
        return ()

    @property
    def stored_bytes(self) -> int:
        return 0

    @abstractmethod
    def read(self) -> Iterator[Documents]:
        """The documents in batches. No batch spans two shards."""


@dataclass(frozen=True)
class TextPortion(Portion):
    """Documents that arrived as Python strings."""

    texts: list[str] = field(repr=False)
    name: UUID = field(default_factory=uuid4)
    """Never used twice, since a bundle that runs again may group its strings otherwise."""

    def read(self) -> Iterator[Documents]:
        for texts, labels in batches_of(self.texts):
            tally = Tally(documents=len(texts), text_bytes=int(offsets_in(texts)[-1]))
            yield Documents(texts, labels._replace(origin=Origin("", 0, (Account("", "", tally),))))


@dataclass(frozen=True)
class FilePortion(Portion):
    """Documents in files. It only names them, so no text passes through Beam."""

    shards: Sequence[Shard]
    reading: Reading
    held_out: Sequence[WrittenFile] = ()
    """The hashes of the documents that the train split must not hold."""

    @classmethod
    def whole(cls, file: InputFile, reading: Reading) -> "FilePortion":
        return cls([Shard("", (FileRange.whole(file),))], reading)

    @property
    def keep(self) -> tuple[Kept, ...]:
        return self.reading.keep

    @property
    def stored_bytes(self) -> int:
        return sum(shard.stored_bytes for shard in self.shards)

    def read(self) -> Iterator[Documents]:
        for _, batches in groupby(self._batches(), lambda batch: batch.labels.origin.shard):
            yield from coalesced(batches)

    def _batches(self) -> Iterator[Documents]:
        held_out, (texts, (uses, _, _)) = HeldOut(self.held_out), from_strings([])
        kept = tuple(pa.nulls(0, each.type) for each in self.keep)
        for _, group in groupby(self.shards, lambda shard: shard.stream or shard.name):
            shards = list(group)  # Neighbouring sections of a file share one pass over it.
            names = {shard.section: shard.name for shard in shards}
            for file_range in shards[0].ranges:
                file, closing = file_range.file, dict.fromkeys(names.values(), Tally())
                for section, content, stored_bytes in self._read(shards, file_range):
                    if isinstance(content, Tally):
                        closing[names[section]] = content
                    else:
                        yield self._label(content, file, held_out, names[section], stored_bytes)
                # Every shard accounts for every file, even one that gave it no document.
                accounts = tuple(Account(name, file.name, each) for name, each in closing.items())
                yield Documents(texts, Labels(uses, kept, Origin(shards[-1].name, 0, accounts)))

    def _read(self, shards: Sequence[Shard], file_range: FileRange) -> Iterable[Found]:
        first = shards[0]
        if first.copies is not None:
            return (found for copy in first.copies for found in copy.read(first.stored_bytes))
        own = range(first.section, shards[-1].section + 1)
        return read_sections(file_range, self.reading, first.sections, own, read_ahead=False)

    def _label(
        self, records: Records, file: InputFile, held_out: HeldOut, shard: str, stored_bytes: int
    ) -> Documents:
        (texts, kept), hashes = records, hashes_of(records.texts, 0)
        if not file.held_out and (is_held_out := held_out.holds(texts, hashes)).any():
            is_kept = numbers_to_arrow(~is_held_out)
            texts, kept = texts.filter(is_kept), tuple(each.filter(is_kept) for each in kept)
        uses, offsets = uses_of(texts, self.reading, held_out=file.held_out), offsets_in(texts)
        tally = Tally(
            documents=len(texts),
            validation_documents=int(np.count_nonzero(uses == Use.HELD_OUT)),
            empty_documents=int(np.count_nonzero(offsets[1:] == offsets[:-1])),
            overlapping_documents=len(hashes) - len(texts),
            text_bytes=int(offsets[-1] - offsets[0]),
            text_hash=int(hashes.sum()),
        )
        origin = Origin(shard, stored_bytes, (Account(shard, file.name, tally),))
        return Documents(texts, Labels(uses, kept, origin))
