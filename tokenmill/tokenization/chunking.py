"""Dictionary-encoding documents, so that each distinct chunk and word is worked on once.

documents    "la la l'ala"      "la"
chunk ids    0   1   2          0
chunks       "la"  " la"  " l'ala"
word ids     0     1      2  3  4
words        "la"  " la"  " l"  "'"  "ala"
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from tokenmill.corpus.documents import Documents, Labels
from tokenmill.kernels.arrow import strings_from_arrow
from tokenmill.kernels.dictionary import Dictionary
from tokenmill.kernels.ragged import Ragged
from tokenmill.tokenization.words import WordFinder

DICTIONARY_BYTES = 128 << 20
"""The dictionaries start afresh at this size, so memory does not follow the size of a shard."""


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


def chunk(batches: Iterable[Documents], split: WordFinder) -> Iterator[ChunkBatch]:
    """Dictionary-encode the batches of a shard."""
    cut, split_chunks = split.cuts.cutter(), split.splitter()
    chunks, words = Dictionary(), Dictionary()
    for texts, labels in batches:
        if chunks.nbytes + words.nbytes > DICTIONARY_BYTES:
            chunks, words = Dictionary(), Dictionary()
        known_chunks, known_words = len(chunks), len(words)

        all_chunks, first_chunks = cut(strings_from_arrow(texts))
        chunk_ids = chunks.add(all_chunks)
        their_words, first_words = split_chunks(chunks.strings.slice(known_chunks, len(chunks)))
        word_ids = words.add(their_words)

        yield ChunkBatch(
            documents=Ragged(chunk_ids, first_chunks),
            new_chunks=Ragged(word_ids, first_words),
            new_words=words.strings.slice(known_words, len(words)),
            is_fresh=not known_chunks,
            labels=labels,
        )
