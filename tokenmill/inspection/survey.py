"""One pass over all of an output's shards, for the tokens' counts and the documents' lengths."""

from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import accumulate

import numpy as np

from tokenmill.inspection.finished import Finished
from tokenmill.kernels.ragged import Array
from tokenmill.kernels.tally import tally
from tokenmill.kernels.xxh64 import hash_rows
from tokenmill.manifest import Record
from tokenmill.output.shards import Rows
from tokenmill.output.shards.shard_files import TRAIN
from tokenmill.system.machine import cores


@dataclass
class Survey:
    counts: Array
    """Of each id, in the training split."""
    lengths: Counter[int] = field(default_factory=Counter)
    """How many documents have each number of tokens."""
    sample: list[Rows] = field(default_factory=list)


def drawn(first: int, documents: int, share: float) -> Array:
    """Which of these documents are in a sample. It goes by their numbers, but follows no period."""
    numbers = np.arange(first, first + documents)
    return np.flatnonzero(hash_rows(numbers, np.arange(documents + 1)) / 2.0**64 <= share)


def survey(output: Finished, split: str, share: float, show: Callable[[int], object]) -> Survey:
    """It keeps this share of one split's documents too."""
    size = output.layout.vocab_size

    def scan(shard: Record, first: int) -> Survey:
        found = Survey(np.zeros(size, np.int64))
        for rows in output.rows(shard):
            if shard["split"] == TRAIN:
                tally(found.counts, rows.ids.flat)
            lengths, documents = np.unique(np.diff(rows.ids.offsets), return_counts=True)
            found.lengths.update(dict(zip(lengths.tolist(), documents.tolist(), strict=True)))
            if shard["split"] == split:
                found.sample.append(rows.take(drawn(first, rows.ids.rows, share)))
            first += rows.ids.rows
        return found

    whole, done = Survey(np.zeros(size, np.int64)), 0
    firsts = accumulate((shard["documents"] for shard in output.shards), initial=0)
    with ThreadPoolExecutor(cores()) as pool:
        for shard, part in zip(output.shards, pool.map(scan, output.shards, firsts), strict=True):
            whole.counts += part.counts
            whole.lengths += part.lengths
            whole.sample += part.sample
            show(done := done + shard["tokens"])
    return whole
