"""Encoding batches of documents: by distinct chunk where that is safe, and else whole."""

import functools
import threading
from collections.abc import Iterable, Iterator

import pyarrow as pa

from tokenmill.corpus.documents import Documents
from tokenmill.kernels.arrow import strings_from_arrow
from tokenmill.kernels.ragged import (
    Array,
    Ragged,
    RaggedBuilder,
    gather,
    lists_of,
    replace_rows,
    take,
)
from tokenmill.kernels.utf8 import texts_of
from tokenmill.tokenization.chunking import ChunkBatch, chunk
from tokenmill.tokenization.encoding.backend import Backend
from tokenmill.tokenization.encoding.json_backend import JsonBackend
from tokenmill.tokenization.encoding.memo import SharedMemo
from tokenmill.tokenization.encoding.sentencepiece_backend import SentencePieceBackend
from tokenmill.tokenization.encoding.template import RowOptions, ends_of
from tokenmill.tokenization.rows import Rows, id_type
from tokenmill.tokenization.spec.folder import SPEC, Saved
from tokenmill.tokenization.words import WordFinder
from tokenmill.tokenization.words.by_library import rows_matching

_AS_SAVED = RowOptions()
_loading = threading.Lock()


class Encoder:
    """A tokenizer and the options of its rows. Threads may share it.

    `before` and `after` are the ids around the text of each row.
    """

    def __init__(self, backend: Backend, options: RowOptions) -> None:
        self.backend = backend
        self.before, self.after = ends_of(backend, options)
        self._dtype = id_type(backend.vocab_size)
        self._added_eos = (
            self.after[-1:] if options.add_eos and options.parse_special_tokens else []
        )

    @property
    def path(self) -> str:
        """Which way documents go, in a sentence."""
        if self.backend.obstacle:
            return f"Encoding whole documents, which is slower: {self.backend.obstacle}."
        but = ", but for documents that hold an added token" if self.backend.added_pattern else ""
        return f"Encoding on the fast path, by distinct chunk{but}."

    @property
    def ends(self) -> list[list[str]]:
        """`before` and `after`, as tokens."""
        return [[self.backend.token_of(n) or "" for n in ids] for ids in (self.before, self.after)]

    @property
    def pad_id(self) -> int:
        """The id that pads packed rows: the pad token, or else the EOS that ends them."""
        return self.backend.special_tokens.get("pad", ("", self.after[-1]))[1]

    def without_ends(self, row: Array) -> Array:
        """The ids of a row's text."""
        return row[len(self.before) : len(row) - len(self.after)]

    def takes_chunks_of(self, rule: WordFinder) -> bool:
        """Whether chunks that were found by this word rule can be encoded as they are."""
        backend = self.backend
        return rule == backend.word_rule and not (backend.obstacle or backend.added_pattern)

    def encode(self, batches: Iterable[Documents]) -> Iterator[Rows]:
        """Encode the batches of a portion."""
        if self.backend.obstacle:
            for texts, labels in batches:
                yield Rows(self._whole(strings_from_arrow(texts)), labels)
        elif pattern := self.backend.added_pattern:
            current: list[pa.Array] = []
            for ids, labels in self.encode_chunks(
                chunk(_noting(batches, current), self.backend.word_rule)
            ):
                documents = strings_from_arrow(current.pop())
                rows = rows_matching(documents, pattern)
                yield Rows(replace_rows(ids, rows, self._whole(take(documents, rows))), labels)
        else:
            yield from self.encode_chunks(chunk(batches, self.backend.word_rule))

    def encode_chunks(self, batches: Iterable[ChunkBatch]) -> Iterator[Rows]:
        for batch in batches:
            if batch.is_fresh:
                words, chunks = RaggedBuilder(self._dtype), RaggedBuilder(self._dtype)
            words.append(self._tokenize(batch.new_words))
            chunks.append(gather(words.filled, batch.new_chunks))
            ids = gather(chunks.filled, batch.documents, self.before, self.after)
            yield Rows(ids, batch.labels)

    def encode_texts(self, texts: list[str]) -> list[list[int]]:
        """What the owner library gives, between the template's ids."""
        rows = self.backend.encode_whole(texts)
        if self._added_eos:  # A text that spells its own EOS at its end gets no second one.
            rows = [row[:-1] if row[-1:] == self._added_eos else row for row in rows]
        return [self.before + row + self.after for row in rows]

    @functools.cached_property
    def _tokenize(self) -> SharedMemo:
        return SharedMemo(self.backend.tokenize)

    def _whole(self, documents: Ragged) -> Ragged:
        return lists_of(
            self.encode_texts(texts_of(documents)) if documents.rows else [], self._dtype
        )


def _noting(batches: Iterable[Documents], seen: list[pa.Array]) -> Iterator[Documents]:
    for batch in batches:
        seen.append(batch.texts)
        yield batch


def load_encoder(saved: Saved, options: RowOptions = _AS_SAVED) -> Encoder:
    """The threads of a process share the tokenizers that were loaded last."""
    with _loading:
        return Encoder(_load(saved, options.parse_special_tokens), options)


@functools.lru_cache(maxsize=2)
def _load(saved: Saved, parse_special_tokens: bool) -> Backend:
    kind = JsonBackend if SPEC in saved.files else SentencePieceBackend
    return kind(saved, parse_special_tokens=parse_special_tokens)
