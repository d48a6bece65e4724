"""Rows whose input is gone, taken from the published shards to make a shard again."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from hashlib import sha256
from typing import NamedTuple

import numpy as np

from tokenmill.corpus.documents import Origin, Use
from tokenmill.corpus.files import Kept
from tokenmill.errors import TokenmillError
from tokenmill.manifest import InputEntry, ShardEntry
from tokenmill.output.shards.layout import Layout
from tokenmill.output.shards.writing import VALIDATION
from tokenmill.storage import Place
from tokenmill.tokenization.rows import Rows
from tokenmill.work.files import WrittenFile
from tokenmill.work.task import is_staging


class Span(NamedTuple):
    """Some documents of a published shard."""

    files: tuple[WrittenFile, ...]
    split: str
    start: int
    stop: int


@dataclass(frozen=True)
class CarriedRows:
    """The rows of one new shard, read from published shards in place of a portion of text."""

    name: str
    group: str
    entries: Sequence[InputEntry]
    spans: Sequence[Span]
    layout: Layout
    stored_bytes = 0

    @property
    def keep(self) -> tuple[Kept, ...]:
        return self.layout.keep

    def read(self) -> Iterator[Rows]:
        for files, split, start, stop in self.spans:
            places, before = [_undamaged(file) for file in files], 0
            for rows in self.layout.read(places[0]):
                first, last = np.clip([start - before, stop - before], 0, rows.ids.rows)
                ids, labels = rows.slice(first, last)
                labels.uses[:] = Use.HELD_OUT if split == VALIDATION else Use.COUNTED
                yield Rows(ids, labels._replace(origin=Origin(self.name)))
                before += rows.ids.rows


def _undamaged(file: WrittenFile) -> Place:
    """Check the checksum of a published file whose rows cannot be made again."""
    if not (place := file.place).entry() or place.sha256() != file.checksum:
        raise TokenmillError(
            f"{place} is damaged, and some of its input is gone; restore either, "
            "or give --on-missing drop."
        )
    return place


def hash_of_rows(
    path: str, shards: Sequence[ShardEntry], files: Mapping[str, WrittenFile], layout: Layout
) -> bytes:
    """A hash of the ids that one input file gave."""
    digest = sha256()
    for shard in shards:
        if any(is_own := [trace.path == path for trace in shard.inputs]):
            unread = np.repeat(is_own, [trace.documents for trace in shard.inputs])
            file = files[shard.path]
            place = file.place if is_staging(file.place.parent) else _undamaged(file)
            for rows in layout.read(place):
                own, unread = np.split(unread, [rows.ids.rows])
                digest.update(rows.take(np.flatnonzero(own)).ids.flat.tobytes())
    return digest.digest()
