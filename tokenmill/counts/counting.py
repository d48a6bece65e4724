"""Counting the words of some batches, and summing counts."""

from collections.abc import Iterable, Iterator

import numpy as np

from tokenmill.corpus.documents import Use
from tokenmill.counts.word_counts import WordCounts
from tokenmill.kernels.dictionary import Dictionary
from tokenmill.kernels.ragged import Ragged, RaggedBuilder, concatenate, take, zero_extended
from tokenmill.kernels.tally import tally, tally_rows
from tokenmill.kernels.xxh64 import hash_rows
from tokenmill.tokenization.chunking import ChunkBatch
from tokenmill.tokenization.words import Splitter, WordRule
from tokenmill.tokenization.words.added_tokens import are_tokens


def count_words(batches: Iterable[ChunkBatch]) -> Iterator[WordCounts]:
    """One table for each time that the batches' dictionaries filled."""
    counter = _Counter()
    for batch in batches:
        if batch.is_fresh and counter.chunks:
            yield counter.word_counts()
            counter = _Counter()
        counter.add(batch)
    yield counter.word_counts()


class _Counter:
    def __init__(self) -> None:
        self.chunks, self._words = 0, RaggedBuilder(np.uint8)
        self._words_of_chunks: list[tuple[int, Ragged]] = []
        self._chunk_counts = np.zeros(0, np.int64)

    def add(self, batch: ChunkBatch) -> None:
        known, self.chunks = self.chunks, self.chunks + batch.new_chunks.rows
        self._words.append(batch.new_words)
        self._words_of_chunks.append((known, batch.new_chunks))
        self._chunk_counts = zero_extended(self._chunk_counts, known, self.chunks)
        is_counted = batch.labels.uses == Use.COUNTED
        counted = batch.documents
        counted = counted if is_counted.all() else take(counted, np.flatnonzero(is_counted))
        tally(self._chunk_counts, counted.flat)

    def word_counts(self) -> WordCounts:
        counts = np.zeros(self._words.rows, np.int64)
        for first, chunks in self._words_of_chunks:
            tally_rows(counts, chunks, self._chunk_counts[first:])
        return _without_tokens(WordCounts(self._words.filled, counts))


def split_counts(table: WordCounts, split: Splitter) -> WordCounts:
    """The parts of each word, with its count. They may repeat."""
    parts, firsts = split(table.words)
    return WordCounts(parts, np.repeat(table.counts, np.diff(firsts)))


def as_words_of(table: WordCounts, rule: WordRule) -> WordCounts:
    """Take each entry as a document that occurs so many times, and find its words."""
    return _without_tokens(split_counts(split_counts(table, rule.cuts.cut), rule.splitter()))


def _without_tokens(table: WordCounts) -> WordCounts:
    """Drop the added tokens, which stay whole and so teach a model nothing."""
    return WordCounts(table.words, table.counts * ~are_tokens(table.words)).without_zeros()


def sum_counts(tables: Iterable[WordCounts]) -> WordCounts:
    """Add up the counts of equal words. Words keep the order in which they first appear."""
    dictionary, words, totals = Dictionary(), RaggedBuilder(np.uint8), np.zeros(0, np.int64)
    for table in tables:
        ids, new = dictionary.add(table.words)
        totals = zero_extended(totals, words.rows, len(dictionary))
        words.append(new)
        tally_rows(totals, Ragged(ids, np.arange(table.words.rows + 1)), table.counts)
    return WordCounts(words.filled, totals[: words.rows])


def divide_counts(table: WordCounts, unit: int) -> WordCounts:
    """Divide by `unit`, rounding by each word's hash: of the words that come to 0.3, 30% get 1."""
    nudges = (hash_rows(*table.words) % 1021 / 1021 * unit).astype(np.int64)
    return WordCounts(table.words, (table.counts + nudges) // unit).without_zeros()


def commonest(tables: Iterable[WordCounts], most: int) -> WordCounts:
    """The commonest of some distinct words. Among equals a hash decides, so order plays no part."""

    def prune(some: list[WordCounts]) -> WordCounts:
        words = concatenate(*(table.words for table in some))
        counts = np.concatenate([table.counts for table in some])
        best = np.sort(np.lexsort((hash_rows(*words), -counts))[:most])
        return WordCounts(take(words, best), counts[best])

    held: list[WordCounts] = []
    for table in tables:
        held.append(table)
        if sum(len(each.counts) for each in held) > 2 * most:
            held = [prune(held)]
    return prune(held)
