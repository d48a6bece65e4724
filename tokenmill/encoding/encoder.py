"""Encoding batches of documents: by distinct chunk where that is safe, and else whole."""

import functools
import threading
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from tokenmill.arrow import lists_to_arrow, strings_from_arrow
from tokenmill.chunking import ChunkBatch, TextTotals, chunk
from tokenmill.encoding.backend import Backend
from tokenmill.encoding.json_backend import JsonBackend
from tokenmill.encoding.sentencepiece_backend import SentencePieceBackend
from tokenmill.encoding.template import RowOptions, ends_of
from tokenmill.kernels.ragged import Ragged, RaggedBuilder, gather, lists_of, replace_rows, take
from tokenmill.kernels.utf8 import texts_of
from tokenmill.saved import SPEC, Saved
from tokenmill.splits import WordFinder
from tokenmill.splits.by_library import rows_matching

COLUMN = "input_ids"
_AS_SAVED = RowOptions()
_loading = threading.Lock()


class Rows(NamedTuple):
    """A batch of documents, encoded."""

    table: pa.RecordBatch
    totals: TextTotals
    stored_bytes: int


class Encoder:
    """A tokenizer, and the options of its rows."""

    def __init__(self, backend: Backend, options: RowOptions) -> None:
        self.backend = backend
        self._before, self._after = ends_of(backend, options)
        self._dtype = np.uint16 if backend.vocab_size <= 1 << 16 else np.uint32
        self.schema = pa.schema([(COLUMN, pa.list_(pa.from_numpy_dtype(self._dtype)))])

    @property
    def path(self) -> str:
        """Which way documents go, in a sentence."""
        if self.backend.obstacle:
            return f"Encoding whole documents, which is slower: {self.backend.obstacle}."
        but = ", but for documents that hold an added token" if self.backend.added_pattern else ""
        return f"Encoding on the fast path, by distinct chunk{but}."

    def takes_chunks_of(self, split: WordFinder) -> bool:
        """Whether batches that were dictionary-encoded with this split are all that it needs."""
        backend = self.backend
        return split == backend.split and not (backend.obstacle or backend.added_pattern)

    def encode(self, batches: Iterable[tuple[pa.Array, int]]) -> Iterator[Rows]:
        """Encode the batches of a shard."""
        if self.backend.obstacle:
            for texts, stored_bytes in batches:
                documents = strings_from_arrow(texts)
                yield self._rows(self._whole(documents), TextTotals.of(documents), stored_bytes)
        elif pattern := self.backend.added_pattern:
            current: list[pa.Array] = []
            for ids, batch in self._by_chunk(chunk(_noting(batches, current), self.backend.split)):
                documents = strings_from_arrow(current.pop())
                rows = rows_matching(documents, pattern)
                ids = replace_rows(ids, rows, self._whole(take(documents, rows)))
                yield self._rows(ids, batch.totals, batch.stored_bytes)
        else:
            yield from self.encode_chunks(chunk(batches, self.backend.split))

    def encode_chunks(self, batches: Iterable[ChunkBatch]) -> Iterator[Rows]:
        for ids, batch in self._by_chunk(batches):
            yield self._rows(ids, batch.totals, batch.stored_bytes)

    def encode_texts(self, texts: list[str]) -> list[list[int]]:
        """What the owner library gives, between the template's ids."""
        return [self._before + row + self._after for row in self.backend.encode_whole(texts)]

    def _by_chunk(self, batches: Iterable[ChunkBatch]) -> Iterator[tuple[Ragged, ChunkBatch]]:
        for batch in batches:
            if batch.is_fresh:
                words, chunks = RaggedBuilder(self._dtype), RaggedBuilder(self._dtype)
            words.append(self.backend.tokenize(batch.new_words))
            chunks.append(gather(words.filled, batch.new_chunks))
            yield gather(chunks.filled, batch.documents, self._before, self._after), batch

    def _whole(self, documents: Ragged) -> Ragged:
        return lists_of(self.encode_texts(texts_of(documents)) if documents.rows else [])

    def _rows(self, ids: Ragged, totals: TextTotals, stored_bytes: int) -> Rows:
        table = pa.RecordBatch.from_arrays([lists_to_arrow(ids, self._dtype)], schema=self.schema)
        return Rows(table, totals, stored_bytes)


def _noting(
    batches: Iterable[tuple[pa.Array, int]], seen: list[pa.Array]
) -> Iterator[tuple[pa.Array, int]]:
    for batch in batches:
        seen.append(batch[0])
        yield batch


def load_encoder(saved: Saved, options: RowOptions = _AS_SAVED) -> Encoder:
    """The threads of a process share the tokenizers that were loaded last."""
    with _loading:
        return Encoder(_load(saved, options.parse_special_tokens), options)


@functools.lru_cache(maxsize=2)
def _load(saved: Saved, parse_special_tokens: bool) -> Backend:
    kind = JsonBackend if SPEC in saved.files else SentencePieceBackend
    return kind(saved, parse_special_tokens=parse_special_tokens)
