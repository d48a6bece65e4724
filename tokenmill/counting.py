"""Counting a shard's words, and summing the counts of many shards a partition at a time.

Counts pass from the first step to the second in spill files: Arrow files whose record batches
belong to the partitions in turn. Only the files' names need a shuffle.
"""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa

from tokenmill.chunking import ChunkBatch
from tokenmill.counts import SCHEMA, WordCounts
from tokenmill.files import whole_file
from tokenmill.kernels.dictionary import Dictionary, partition
from tokenmill.kernels.ragged import Ragged, RaggedBuilder, zero_extended
from tokenmill.kernels.tally import tally, tally_rows
from tokenmill.splits import Split, Splitter

PARTITIONS = 16


def count_words(batches: Iterable[ChunkBatch]) -> Iterator[WordCounts]:
    """The words of a shard: one table for each time that its dictionaries filled."""
    counter = _Counter()
    for batch in batches:
        if batch.is_fresh and counter.chunks.rows:
            yield counter.word_counts()
            counter = _Counter()
        counter.add(batch)
    yield counter.word_counts()


class _Counter:
    def __init__(self) -> None:
        self.chunks, self._words = RaggedBuilder(np.uint32), RaggedBuilder(np.uint8)
        self._chunk_counts = np.zeros(0, np.int64)

    def add(self, batch: ChunkBatch) -> None:
        known = self.chunks.rows
        self._words.append(batch.new_words)
        self.chunks.append(batch.new_chunks)
        self._chunk_counts = zero_extended(self._chunk_counts, known, self.chunks.rows)
        tally(self._chunk_counts, batch.documents.flat)

    def word_counts(self) -> WordCounts:
        counts = np.zeros(self._words.rows, np.int64)
        tally_rows(counts, self.chunks.filled, self._chunk_counts)
        return WordCounts(self._words.filled, counts)


def split_counts(table: WordCounts, split: Splitter) -> WordCounts:
    """The parts of each word, with its count. They may repeat."""
    parts, firsts = split(table.words)
    return WordCounts(parts, np.repeat(table.counts, np.diff(firsts)))


def as_words_of(table: WordCounts, split: Split) -> WordCounts:
    """Take each entry as a document that occurs so many times, and find its words."""
    chunks = split_counts(table, split.cuts.cutter())
    return split_counts(chunks, split.splitter())


def spill(tables: Iterable[WordCounts], path: Path) -> None:
    with whole_file(path) as partial, pa.ipc.new_file(str(partial), SCHEMA) as writer:
        for table in tables:
            words, counts, starts = partition(*table, PARTITIONS)
            rows = WordCounts(words, counts).to_arrow()
            for start, stop in pairwise(starts):
                writer.write(rows[start:stop])


def read_spill(path: Path, part: int) -> Iterator[WordCounts]:
    with pa.OSFile(str(path)) as file:
        reader = pa.ipc.open_file(file)
        for index in range(part, reader.num_record_batches, PARTITIONS):
            yield WordCounts.from_arrow(reader.get_batch(index))


def sum_counts(tables: Iterable[WordCounts]) -> WordCounts:
    """Add up the counts of equal words. Words keep the order in which they first appear."""
    words, totals = Dictionary(), np.zeros(0, np.int64)
    for table in tables:
        known = len(words)
        ids = Ragged(words.add(table.words), np.arange(table.words.rows + 1))
        totals = zero_extended(totals, known, len(words))
        tally_rows(totals, ids, table.counts)
    return WordCounts(words.strings, totals[: len(words)])
