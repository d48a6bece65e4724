"""Words and their counts, in memory."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from tokenmill.kernels import arrow
from tokenmill.kernels.ragged import Array, Ragged, take
from tokenmill.kernels.utf8 import strings_of
from tokenmill.kernels.xxh64 import hash_rows

SCHEMA = pa.schema([("word", pa.large_string()), ("count", pa.int64())])


class Units(NamedTuple):
    """In a weighted sum, what one occurrence counts as in the lightest and the heaviest source."""

    lightest: int = 1
    heaviest: int = 1


class WordCounts(NamedTuple):
    """Some words, and how often each occurs."""

    words: Ragged
    counts: Array

    @classmethod
    def from_arrow(cls, batch: pa.RecordBatch) -> "WordCounts":
        words, counts = batch.columns
        return cls(arrow.strings_from_arrow(words), arrow.numbers_from_arrow(counts, np.int64))

    @classmethod
    def from_dict(cls, counts: Mapping[str, int]) -> "WordCounts":
        return cls(strings_of(counts), np.fromiter(counts.values(), np.int64))

    def to_arrow(self) -> pa.RecordBatch:
        """The columns `word` and `count`."""
        columns = [arrow.strings_to_arrow(self.words), arrow.numbers_to_arrow(self.counts)]
        return pa.RecordBatch.from_arrays(columns, schema=SCHEMA)

    def without_zeros(self) -> "WordCounts":
        if self.counts.all():
            return self
        kept = np.flatnonzero(self.counts)
        return WordCounts(take(self.words, kept), self.counts[kept])

    def in_fixed_order(self) -> "WordCounts":
        """Sorted by hash, so that the order does not depend on how the counting was divided."""
        order = np.argsort(hash_rows(*self.words))
        return WordCounts(take(self.words, order), self.counts[order])

    def to_dict(self) -> dict[str, int]:
        return dict(zip(*self.to_arrow().to_pydict().values(), strict=True))
