"""Keeping a portion's dictionary-encoded batches, so that `run` reads the corpus only once.

Each batch is a series of blocks: its origin as JSON, its uses, its kept fields, the bytes of its
new words, and then two blocks (see `kernels.packing`) for each of its chunk ids, its word ids, and
the row lengths of its three `Ragged`s. An empty block follows the last batch.
"""

import errno
import json
import shutil
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from tokenmill.corpus.documents import Labels, Origin
from tokenmill.corpus.shards import Portion
from tokenmill.kernels.packing import pack, unpack
from tokenmill.kernels.ragged import PADDING, Array, Ragged, offsets_of
from tokenmill.storage import Store
from tokenmill.tokenization.chunking import ChunkBatch
from tokenmill.tokenization.words import WordRule
from tokenmill.work.files import (
    DamagedWorkError,
    Writer,
    as_batch,
    as_block,
    creating,
    read_blocks,
)
from tokenmill.work.task import key_of

_BLOCKS_AFTER_THE_ORIGIN = 13


@dataclass(frozen=True)
class ChunkCache:
    """A cache of chunk ids on disk. A portion that is missing or damaged is read again."""

    folder: Store
    rule: WordRule
    spare_bytes: int
    """How much of the disk to leave for the rest of the job."""

    def keep(self, portion: Portion, batches: Iterable[ChunkBatch]) -> Iterator[ChunkBatch]:
        """Pass the batches on, and store them too unless the disk gets too full."""
        writer = self._writer(portion)
        is_stored = _send(writer, None)
        with closing(writer):
            for batch in batches:
                yield batch
                is_stored = is_stored and _send(writer, batch)
            if is_stored:
                _send(writer, None)

    def read(self, portion: Portion) -> Iterator[ChunkBatch]:
        """A portion's cached batches. Raises `DamagedWorkError`, even midway, if any is lost."""
        place = self._place(portion)
        try:
            blocks = read_blocks(place)
            while len(origin := next(blocks)):
                yield _batch(origin, *[next(blocks) for _ in range(_BLOCKS_AFTER_THE_ORIGIN)])
        except (FileNotFoundError, StopIteration):
            raise DamagedWorkError.of(place) from None

    def release(self, portion: Portion) -> None:
        self._place(portion).remove()

    def _place(self, portion: Portion) -> Store:
        return self.folder / key_of(portion, self.rule)

    def _writer(self, portion: Portion) -> Generator[None, ChunkBatch | None, None]:
        """Write each batch sent, until None. A coroutine keeps write errors from read errors."""
        with creating(self._place(portion)) as writer:
            while batch := (yield):
                if shutil.disk_usage(writer.file.name).free < self.spare_bytes:
                    raise OSError(errno.ENOSPC, "short of room")
                _write(writer, batch)
            writer.write_block(b"")
        yield


def _send(writer: Generator[None, ChunkBatch | None, None], batch: ChunkBatch | None) -> bool:
    """Send a batch to the cache's writer. Returns False if the disk or the quota is full."""
    try:
        writer.send(batch)
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        return False
    return True


def _write(writer: Writer, batch: ChunkBatch) -> None:
    parts = batch.documents, batch.new_chunks, batch.new_words
    lengths = (np.diff(part.offsets).astype(np.uint32) for part in parts)
    numbers = batch.documents.flat, batch.new_chunks.flat, *lengths
    uses, kept, origin = batch.labels
    header = json.dumps(msgspec.to_builtins((batch.is_fresh, origin))).encode()
    fields = as_block(pa.record_batch(list(kept), [""] * len(kept))) if kept else b""
    halves = (half for each in numbers for half in pack(each))
    for block in (header, uses, fields, batch.new_words.flat, *halves):
        writer.write_block(block)


def _batch(header: Array, uses: Array, fields: Array, words: Any, *halves: Any) -> ChunkBatch:
    is_fresh, origin = msgspec.convert(json.loads(header.tobytes()), tuple[bool, Origin])
    chunk_ids, word_ids, *lengths = (
        unpack(small.view(np.uint16), large.base.view(np.uint32))
        for small, large in zip(halves[::2], halves[1::2], strict=True)
    )
    offsets = (offsets_of(each[:-PADDING]) for each in lengths)
    documents, chunks, words = map(Ragged, (chunk_ids, word_ids, words.base), offsets)
    kept = tuple(as_batch(fields).columns) if len(fields) else ()
    return ChunkBatch(documents, chunks, words, is_fresh, Labels(uses, kept, origin))
