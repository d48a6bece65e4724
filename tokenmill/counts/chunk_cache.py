"""Keeping a shard's dictionary-encoded batches, so that `run` reads the corpus only once.

Each batch in the file is a header of int64s, its labels, the bytes of its new words, and then,
packed: its chunk ids, its word ids, and the row lengths of its three `Ragged`s. A header of -1s
follows the last, and then the shard's tallies as JSON.
"""

import errno
import io
import json
import shutil
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import BinaryIO

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike

from tokenmill.corpus.documents import Labels
from tokenmill.corpus.reader import Tally
from tokenmill.errors import TokenmillError
from tokenmill.kernels.packing import pack, unpack
from tokenmill.kernels.ragged import PADDING, Array, Ragged, offsets_of, padded
from tokenmill.storage import LocalPlace, Store
from tokenmill.tokenization.chunking import ChunkBatch

_HEADER_FIELDS = 15
_END = -1
_REQUEST_BYTES = 8 << 20


@dataclass(frozen=True)
class ChunkCache:
    folder: Store
    spare_bytes: int
    """How much of the disk to leave for the rest of the job."""

    def keep(
        self, key: str, batches: Iterable[ChunkBatch], tallies: list[Tally]
    ) -> Iterator[ChunkBatch]:
        """Pass the batches on, and store them too unless the disk gets too full."""
        writer = self._writer(key, tallies)
        is_stored = _send(writer, None)
        with closing(writer):
            for batch in batches:
                yield batch
                is_stored = is_stored and _send(writer, batch)
            if is_stored:
                _send(writer, None)

    def _writer(self, key: str, tallies: list[Tally]) -> Generator[None, ChunkBatch | None, None]:
        """It is sent each batch and then None, so that its errors stay apart from the reader's."""
        with (self.folder / key).creating() as file:
            while batch := (yield):
                if shutil.disk_usage(file.name).free < self.spare_bytes:
                    raise OSError(errno.ENOSPC, "short of room")
                _write(file, batch)
            file.write(np.full(_HEADER_FIELDS, _END, np.int64).data)
            file.write(json.dumps(list(map(vars, tallies))).encode())
        yield

    def read(self, key: str, tallies: list[Tally]) -> Iterator[ChunkBatch] | None:
        """A shard's batches, if they are stored. Its tallies are added after the last."""
        place = self.folder / key
        try:
            file = place.open()
        except FileNotFoundError:
            return None
        size = io.DEFAULT_BUFFER_SIZE if isinstance(place, LocalPlace) else _REQUEST_BYTES
        return _read(io.BufferedReader(file, size), place, tallies)  # type: ignore[type-var]

    def release(self, key: str) -> None:
        (self.folder / key).remove()


def _send(writer: Generator[None, ChunkBatch | None, None], batch: ChunkBatch | None) -> bool:
    """Whether there was room."""
    try:
        writer.send(batch)
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        return False
    return True


def _write(file: BinaryIO, batch: ChunkBatch) -> None:
    parts = batch.documents, batch.new_chunks, batch.new_words
    lengths = (np.diff(part.offsets).astype(np.uint32) for part in parts)
    numbers = batch.documents.flat, batch.new_chunks.flat, *lengths
    uses, kept, stored_bytes = batch.labels
    arrays = [uses, _serialized(kept), batch.new_words.flat]
    arrays += [half for each in numbers for half in pack(each)]
    for array in (np.array([batch.is_fresh, stored_bytes, *map(len, arrays)], np.int64), *arrays):
        file.write(array.data)


def _serialized(columns: tuple[pa.Array, ...]) -> Array:
    sink = pa.BufferOutputStream()
    if columns:
        batch = pa.RecordBatch.from_arrays(list(columns), [""] * len(columns))
        with pa.ipc.new_stream(sink, batch.schema) as writer:
            writer.write(batch)
    return np.frombuffer(sink.getvalue(), np.uint8)


def _read(file: io.BufferedIOBase, place: Store, tallies: list[Tally]) -> Iterator[ChunkBatch]:
    def read(size: int, dtype: DTypeLike) -> Array:
        array = padded(size, dtype)
        if file.readinto(array[:size].data) != size * array.itemsize:
            place.remove()
            raise TokenmillError(f"{place} was cut short; run the command again.")
        return array

    def read_packed(small: int, large: int) -> Array:
        return unpack(read(small, np.uint16)[:small], read(large, np.uint32))

    with file:
        while (header := read(_HEADER_FIELDS, np.int64)[:_HEADER_FIELDS].tolist())[0] != _END:
            is_fresh, stored_bytes, *sizes = header
            uses, kept, words = (read(size, np.uint8) for size in sizes[:3])
            chunk_ids, word_ids, *lengths = map(read_packed, sizes[3::2], sizes[4::2])
            offsets = [offsets_of(each[:-PADDING]) for each in lengths]
            columns = next(pa.ipc.open_stream(pa.py_buffer(kept))).columns if sizes[1] else ()
            yield ChunkBatch(
                Ragged(chunk_ids, offsets[0]),
                Ragged(word_ids, offsets[1]),
                Ragged(words, offsets[2]),
                bool(is_fresh),
                Labels(uses[:-PADDING], tuple(columns), stored_bytes),
            )
        tallies += (Tally(**each) for each in json.loads(file.read()))
