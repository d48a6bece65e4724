"""Keeping a shard's dictionary-encoded batches on disk, so that `run` reads the corpus only once.

The file lives for one run. Each batch in it is a header of int64s, then the values and the offsets
of its three `Ragged`s.
"""

import shutil
from collections.abc import Iterable, Iterator
from dataclasses import astuple, dataclass
from io import BufferedIOBase
from pathlib import Path

import numpy as np

from tokenmill.chunking import ChunkBatch, TextTotals
from tokenmill.errors import TokenmillError
from tokenmill.files import whole_file
from tokenmill.kernels.ragged import Array, Ragged, padded

_DTYPES = (np.uint32, np.uint32, np.uint8)
_HEADER_FIELDS = 11


class _ShortOfRoomError(Exception):
    pass


@dataclass(frozen=True)
class ChunkCache:
    folder: Path
    spare_bytes: int
    """How much of the disk to leave for the rest of the job."""

    def keep(self, shard: str, batches: Iterable[ChunkBatch]) -> Iterator[ChunkBatch]:
        """Pass the batches on, and store them too unless the disk gets too full."""
        batches = iter(batches)
        try:
            with whole_file(self.folder / shard) as partial, partial.open("wb") as file:
                for batch in batches:
                    yield batch
                    if shutil.disk_usage(self.folder).free < self.spare_bytes:
                        raise _ShortOfRoomError
                    _write(file, batch)
        except _ShortOfRoomError:
            yield from batches

    def take(self, shard: str) -> Iterator[ChunkBatch] | None:
        """A shard's batches if they are stored. They can be taken once, which frees their room."""
        try:
            file = (self.folder / shard).open("rb")
        except FileNotFoundError:
            return None
        (self.folder / shard).unlink(missing_ok=True)
        return _read(file)


def _write(file: BufferedIOBase, batch: ChunkBatch) -> None:
    parts = batch.documents, batch.new_chunks, batch.new_words
    sizes = [size for part in parts for size in (len(part.flat), part.rows)]
    header = [batch.is_fresh, batch.stored_bytes, *astuple(batch.totals), *sizes]
    file.write(np.array(header, np.int64).data)
    for part in parts:
        file.write(part.flat.data)
        file.write((part.offsets - part.offsets[0]).data)


def _read(file: BufferedIOBase) -> Iterator[ChunkBatch]:
    def fill(array: Array, size: int) -> Array:
        if file.readinto(array[:size].data) != size * array.itemsize:
            raise TokenmillError("The work folder was changed while in use; run the job again.")
        return array

    with file:
        while header := file.read(_HEADER_FIELDS * 8):
            is_fresh, stored_bytes, *numbers = np.frombuffer(header, np.int64).tolist()
            totals, sizes = TextTotals(*numbers[:3]), numbers[3:]
            documents, chunks, words = (
                Ragged(
                    fill(padded(size, dtype), size), fill(np.empty(rows + 1, np.int64), rows + 1)
                )
                for dtype, size, rows in zip(_DTYPES, sizes[::2], sizes[1::2], strict=True)
            )
            yield ChunkBatch(documents, chunks, words, bool(is_fresh), totals, stored_bytes)
