"""Dictionary-encoding documents, so that each distinct chunk and word is worked on once.

documents    "la la l'ala"      "la"
chunk ids    0   1   2          0
chunks       "la"  " la"  " l'ala"
word ids     0     1      2  3  4
words        "la"  " la"  " l"  "'"  "ala"
"""

from collections.abc import Iterable, Iterator
from itertools import pairwise, starmap
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from tokenmill.corpus.documents import Documents, Labels
from tokenmill.kernels.arrow import offsets_in, strings_from_arrow
from tokenmill.kernels.dictionary import Dictionary
from tokenmill.kernels.ragged import Array, Ragged, concatenate
from tokenmill.tokenization.words import WordFinder

DICTIONARY_BYTES = 80 << 20
"""The dictionaries start afresh at this size, so memory does not follow the size of a portion."""
_RUN_BYTES = 1 << 22
"""About so much text is cut or split at once, since its words can take nine times the room."""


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
    """Dictionary-encode the batches of a portion."""
    cut, split = rule.cuts.cut, rule.splitter()
    chunks, words = Dictionary(), Dictionary()
    for texts, labels in batches:
        if chunks.nbytes + words.nbytes > DICTIONARY_BYTES:
            chunks, words = Dictionary(), Dictionary()
        is_fresh = not len(chunks)
        chunk_ids, new = numbered(map(cut, documents_in_runs(texts)), chunks)
        yield ChunkBatch(chunk_ids, *numbered(map(split, in_runs(new)), words), is_fresh, labels)


def documents_in_runs(texts: pa.Array) -> Iterator[Ragged]:
    return (strings_from_arrow(texts[run]) for run in _runs(offsets_in(texts)))


def in_runs(strings: Ragged) -> Iterator[Ragged]:
    return (strings.slice(run.start, run.stop) for run in _runs(strings.offsets))


def numbered(
    divided: Iterable[tuple[Ragged, Array]], dictionary: Dictionary
) -> tuple[Ragged, Ragged]:
    """For each string that was cut or split, the ids of its parts; and the parts that were new."""
    added = [(*dictionary.add(parts), firsts) for parts, firsts in divided]
    rows, new = zip(*((Ragged(ids, firsts), new) for ids, new, firsts in added), strict=True)
    return (concatenate(*rows), concatenate(*new)) if rows[1:] else (rows[0], new[0])


def _runs(offsets: Array) -> Iterator[slice]:
    """Rows in runs of about `_RUN_BYTES`. There is always a run, which may be empty."""
    limits = np.searchsorted(offsets, np.arange(offsets[0], offsets[-1], _RUN_BYTES)[1:])
    return starmap(slice, pairwise([0, *dict.fromkeys([*limits.tolist(), len(offsets) - 1])]))
