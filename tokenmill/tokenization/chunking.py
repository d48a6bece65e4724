"""Dictionary-encoding documents, so that each distinct chunk and word is worked on once.

documents    "la la l'ala"      "la"
chunk ids    0   1   2          0
chunks       "la"  " la"  " l'ala"
word ids     0     1      2  3  4
words        "la"  " la"  " l"  "'"  "ala"
"""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tokenmill.corpus.documents import Documents, Labels
from tokenmill.kernels.arrow import strings_from_arrow
from tokenmill.kernels.dictionary import Dictionary
from tokenmill.kernels.ragged import Ragged, concatenate
from tokenmill.tokenization.words import WordFinder

DICTIONARY_BYTES = 128 << 20
"""The dictionaries start afresh at this size, so memory does not follow the size of a shard."""
_SPLIT_BYTES = 1 << 22
"""About so much text is split at once, since its words can take nine times the room."""


class ChunkBatch(NamedTuple):
    """Some documents, and what they add to the chunks and words of the batches before them."""

    documents: Ragged
    """As chunk ids."""
    new_chunks: Ragged
    """As word ids."""
    new_words: Ragged
    is_fresh: bool
    """Whether the ids start again from zero."""
    labels: Labels


def chunk(batches: Iterable[Documents], rule: WordFinder) -> Iterator[ChunkBatch]:
    """Dictionary-encode the batches of a shard."""
    cut, split_chunks = rule.cuts.cutter(), rule.splitter()
    chunks, words = Dictionary(), Dictionary()
    for texts, labels in batches:
        if chunks.nbytes + words.nbytes > DICTIONARY_BYTES:
            chunks, words = Dictionary(), Dictionary()
        known_chunks, known_words = len(chunks), len(words)

        all_chunks, first_chunks = cut(strings_from_arrow(texts))
        chunk_ids = chunks.add(all_chunks)
        new_chunks = []
        for some in _slices(chunks.strings.slice(known_chunks, len(chunks))):
            their_words, first_words = split_chunks(some)
            new_chunks.append(Ragged(words.add(their_words), first_words))
        new_chunks = [concatenate(*new_chunks)] if new_chunks[1:] else new_chunks

        yield ChunkBatch(
            documents=Ragged(chunk_ids, first_chunks),
            new_chunks=new_chunks[0],
            new_words=words.strings.slice(known_words, len(words)),
            is_fresh=not known_chunks,
            labels=labels,
        )


def _slices(chunks: Ragged) -> Iterator[Ragged]:
    """The chunks in runs of about `_SPLIT_BYTES`. There is always a run, which may be empty."""
    limits = np.arange(chunks.offsets[0] + _SPLIT_BYTES, chunks.offsets[-1], _SPLIT_BYTES)
    for start, stop in pairwise([0, *np.searchsorted(chunks.offsets, limits), chunks.rows]):
        yield chunks.slice(start, stop)
