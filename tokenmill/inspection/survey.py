"""One pass over all of an output's shards, for the tokens' counts and the documents' lengths."""

from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any

import numpy as np

from tokenmill.inspection.finished import Finished
from tokenmill.kernels.ragged import Array
from tokenmill.kernels.tally import tally
from tokenmill.kernels.xxh64 import hash_rows
from tokenmill.manifest import ShardEntry
from tokenmill.output.shards.writing import TRAIN
from tokenmill.system.machine import cores

LONGEST_TOKENS = 100_000
"""A longer document is cut in the sample, so that it does not stand for the whole corpus."""


@dataclass
class Survey:
    counts: Array
    """How often each id occurs in the train split."""
    lengths: Counter[int] = field(default_factory=Counter)
    """How many documents have each number of tokens."""
    sample: list[tuple[Array, Any]] = field(default_factory=list)
    """For each drawn document, the first ids of its text, and its value in the field `by`."""


def drawn(first: int, documents: int, share: float) -> Array:
    """The rows of a batch that are in the sample, chosen by a hash of the document's number."""
    numbers = np.arange(first, first + documents)
    return np.flatnonzero(hash_rows(numbers, np.arange(documents + 1)) / 2.0**64 <= share)


def survey(
    output: Finished, split: str, share: float, by: int | None, show: Callable[[int], object]
) -> Survey:
    """Also samples this share of one split's documents, labelled by the kept column `by`."""
    size, encoder = output.layout.vocab_size, output.encoder

    def scan(shard: ShardEntry, first: int) -> Survey:
        found = Survey(np.zeros(size, np.int64))
        for rows in output.rows(shard):
            if shard.split == TRAIN:
                tally(found.counts, rows.ids.flat)
            lengths, documents = np.unique(np.diff(rows.ids.offsets), return_counts=True)
            found.lengths.update(dict(zip(lengths.tolist(), documents.tolist(), strict=True)))
            if shard.split == split:
                for row in drawn(first, rows.ids.rows, share).tolist():
                    ids = encoder.without_ends(rows.ids.slice(row, row + 1).flat)
                    label = None if by is None else rows.labels.kept[by][row].as_py()
                    found.sample.append((ids[:LONGEST_TOKENS].copy(), label))
            first += rows.ids.rows
        return found

    whole, done = Survey(np.zeros(size, np.int64)), 0
    firsts = accumulate((shard.documents for shard in output.shards), initial=0)
    with ThreadPoolExecutor(cores()) as pool:
        for shard, part in zip(output.shards, pool.map(scan, output.shards, firsts), strict=True):
            whole.counts += part.counts
            whole.lengths += part.lengths
            whole.sample += part.sample
            show(done := done + shard.tokens)
    return whole
