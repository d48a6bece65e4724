"""Dividing a file that can be read only from its start, such as a gzip file, among shards.

Such a file's sections are runs of its blocks, of about so many decompressed bytes. A task reaches
its sections by decompressing the earlier ones. Where that would repeat too much work, one task
first unpacks the file into a copy of each section. Both ways give the same batches.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import pyarrow as pa
from msgspec import Struct

from tokenmill.corpus.blocks import EVERYTHING, RangeReader
from tokenmill.corpus.files import FileRange, InputFile, Reading
from tokenmill.corpus.reader import read_range
from tokenmill.corpus.records import Records
from tokenmill.corpus.tally import Tally
from tokenmill.work.files import (
    DamagedWorkError,
    WrittenFile,
    as_batch,
    as_block,
    creating,
    read_blocks,
)
from tokenmill.work.task import Advance, Task


class Sections(NamedTuple):
    """How a file is divided. The last section takes whatever is left."""

    total: int = 1
    bytes: int = 1


class Found(NamedTuple):
    """A batch of records, or the closing tally of `read_range`, with its section's number."""

    section: int
    content: Records | Tally
    stored_bytes: int


def read_sections(
    file_range: FileRange, reading: Reading, sections: Sections, own: range, *, read_ahead: bool
) -> Iterator[Found]:
    """Read the sections whose numbers are in `own`, in one pass."""
    stop = own.stop * sections.bytes if own.stop < sections.total else EVERYTHING.stop
    wanted = range(own.start * sections.bytes, stop)
    reader = RangeReader(file_range, reading, wanted=wanted, read_ahead=read_ahead)
    reported = (file_range.stop - file_range.start) * own.start // sections.total
    for content in read_range(reader):
        reached = min(reader.position // sections.bytes, own[-1])
        section = own[-1] if isinstance(content, Tally) else reached
        yield Found(section, content, reader.stored_bytes - reported)
        reported = reader.stored_bytes


class Copy(Struct, frozen=True):
    """One section's records, unpacked."""

    section: int
    file: WrittenFile
    closing: Tally | None

    def read(self, stored_bytes: int) -> Iterator[Found]:
        if not (entry := self.file.place.await_entry()) or entry.bytes != self.file.bytes:
            raise DamagedWorkError.of(self.file.place)
        for block in read_blocks(self.file.place):
            texts, *kept = as_batch(block).columns
            share = stored_bytes * len(block) // self.file.bytes
            yield Found(self.section, Records(texts, tuple(kept)), share)
        if self.closing is not None:
            yield Found(self.section, self.closing, 0)


class Unpacked(Struct, frozen=True):
    file: str
    copies: list[Copy]
    """A section that has no records has no copy."""


@dataclass(frozen=True)
class Unpack(Task[Unpacked]):
    file: InputFile
    reading: Reading
    sections: Sections

    @property
    def size(self) -> int:
        return self.file.bytes

    def run(self, advance: Advance) -> Unpacked:
        whole, own = FileRange.whole(self.file), range(self.sections.total)
        everything = read_sections(whole, self.reading, self.sections, own, read_ahead=True)
        copies = []
        for section, found in groupby(everything, lambda each: each.section):
            closing = None
            with creating(self.folder / f"{self.key}-{section}") as file:
                for _, content, stored_bytes in found:
                    if isinstance(content, Tally):
                        closing = content
                    else:
                        columns = [content.texts, *content.kept]
                        file.write_block(as_block(pa.record_batch(columns, [""] * len(columns))))
                    advance(stored_bytes)
            copies.append(Copy(section, file.written, closing))
        return Unpacked(self.file.name, copies)
