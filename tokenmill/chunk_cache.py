"""Keeping a shard's dictionary-encoded batches on disk, so that `run` reads the corpus only once.

The file lives for one run. Each batch in it is a header of int64s, the bytes of its new words, and
then, packed: its chunk ids, its word ids, and the row lengths of its three `Ragged`s.
"""

import shutil
from collections.abc import Iterable, Iterator
from dataclasses import astuple, dataclass
from io import BufferedIOBase
from pathlib import Path

import numpy as np
from numpy.typing import DTypeLike

from tokenmill.chunking import ChunkBatch, TextTotals
from tokenmill.errors import TokenmillError
from tokenmill.files import whole_file
from tokenmill.kernels.packing import pack, unpack
from tokenmill.kernels.ragged import PADDING, Array, Ragged, offsets_of, padded

_HEADER_FIELDS = 16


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
    lengths = (np.diff(part.offsets).astype(np.uint32) for part in parts)
    numbers = batch.documents.flat, batch.new_chunks.flat, *lengths
    arrays = [batch.new_words.flat, *(half for each in numbers for half in pack(each))]
    header = [batch.is_fresh, batch.stored_bytes, *astuple(batch.totals), *map(len, arrays)]
    for array in (np.array(header, np.int64), *arrays):
        file.write(array.data)


def _read(file: BufferedIOBase) -> Iterator[ChunkBatch]:
    def read(size: int, dtype: DTypeLike) -> Array:
        array = padded(size, dtype)
        if file.readinto(array[:size].data) != size * array.itemsize:
            raise TokenmillError("The work folder was changed while in use; run the job again.")
        return array

    def read_packed(small: int, large: int) -> Array:
        return unpack(read(small, np.uint16)[:small], read(large, np.uint32))

    with file:
        while data := file.read(_HEADER_FIELDS * 8):
            header = np.frombuffer(data, np.int64).tolist()
            is_fresh, stored_bytes, documents, empty, text_bytes, word_bytes, *sizes = header
            words = read(word_bytes, np.uint8)
            chunk_ids, word_ids, *lengths = map(read_packed, sizes[::2], sizes[1::2])
            offsets = [offsets_of(each[:-PADDING]) for each in lengths]
            yield ChunkBatch(
                Ragged(chunk_ids, offsets[0]),
                Ragged(word_ids, offsets[1]),
                Ragged(words, offsets[2]),
                bool(is_fresh),
                TextTotals(documents, empty, text_bytes),
                stored_bytes,
            )
