"""Encoding batches of documents: by distinct chunk where that is safe, and else whole."""

import functools
import threading
from collections.abc import Iterable, Iterator

import numpy as np

from tokenmill.corpus.documents import Documents
from tokenmill.kernels.arrow import lists_to_arrow
from tokenmill.kernels.ragged import (
    Array,
    Ragged,
    RaggedBuilder,
    gather,
    lists_of,
    offsets_of,
    ragged,
)
from tokenmill.tokenization.chunking import ChunkBatch, documents_in_runs
from tokenmill.tokenization.encoding.backend import Backend
from tokenmill.tokenization.encoding.caches import SharedCaches
from tokenmill.tokenization.encoding.json_backend import JsonBackend
from tokenmill.tokenization.encoding.sentencepiece_backend import SentencePieceBackend
from tokenmill.tokenization.encoding.template import RowOptions, ends_of
from tokenmill.tokenization.rows import Rows, id_type
from tokenmill.tokenization.spec.folder import SPEC, Saved
from tokenmill.tokenization.words import WordFinder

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
        self._may_repeat_eos = options.add_eos and options.parse_special_tokens

    @property
    def path(self) -> str:
        """A sentence that says whether documents take the fast path."""
        if self.backend.obstacle:
            return f"Encoding whole documents, which is slower: {self.backend.obstacle}."
        return "Encoding on the fast path, by distinct chunk."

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
        return rule == self.backend.word_rule and not self.backend.obstacle

    def encode(self, batches: Iterable[Documents]) -> Iterator[Rows]:
        """Encode the batches of a portion."""
        for texts, labels in batches:
            if self.backend.obstacle:
                yield Rows(lists_of(self.encode_texts(texts.to_pylist()), self._dtype), labels)
                continue
            chunks = map(self.backend.word_rule.cuts.cut, documents_in_runs(texts))
            with self._caches.borrowed() as caches:
                ids = caches.chunks.tokens_of(chunks, self.before, self.after)
            yield Rows(self._with_one_eos(ids), labels)

    def encode_chunks(self, batches: Iterable[ChunkBatch]) -> Iterator[Rows]:
        """Encode batches that counting has cut and split already."""
        for batch in batches:
            if batch.is_fresh:
                words, chunks = RaggedBuilder(self._dtype), RaggedBuilder(self._dtype)
            with self._caches.borrowed() as caches:
                each_alone = batch.new_words, np.arange(batch.new_words.rows + 1)
                words.append(caches.words.tokens_of([each_alone]))
            chunks.append(gather(words.filled, batch.new_chunks))
            ids = gather(chunks.filled, batch.documents, self.before, self.after)
            yield Rows(self._with_one_eos(ids), batch.labels)

    def encode_texts(self, texts: list[str]) -> list[list[int]]:
        """What the owner library gives, between the template's ids."""
        rows = [self.before + row + self.after for row in self.backend.encode_whole(texts)]
        if self._may_repeat_eos:
            return list(lists_to_arrow(self._with_one_eos(lists_of(rows)), np.uint32).to_pylist())
        return rows

    @functools.cached_property
    def _caches(self) -> SharedCaches:
        return SharedCaches(self.backend)

    def _with_one_eos(self, rows: Ragged) -> Ragged:
        """A text that spells its own EOS at its end gets no second one."""
        if not self._may_repeat_eos:
            return rows
        lengths, lasts = np.diff(rows.offsets), rows.offsets[1:] - len(self.after) - 1
        repeats = (lengths > len(self.before + self.after)) & (rows.values[lasts] == self.after[-1])
        return ragged(np.delete(rows.flat, lasts[repeats]), offsets_of(lengths - repeats))


def load_encoder(saved: Saved, options: RowOptions = _AS_SAVED) -> Encoder:
    """The threads of a process share the tokenizers that were loaded last."""
    with _loading:
        return Encoder(_load(saved, options.parse_special_tokens), options)


@functools.lru_cache(maxsize=2)
def _load(saved: Saved, parse_special_tokens: bool) -> Backend:
    kind = JsonBackend if SPEC in saved.files else SentencePieceBackend
    return kind(saved, parse_special_tokens=parse_special_tokens)
