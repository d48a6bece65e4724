"""Recognising the documents of the validation inputs, to keep them out of the train split.

A document is known by 128 bits: the XXH64 of its text with the seeds 0 and 1.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from tokenmill.corpus.documents import hashes_of
from tokenmill.corpus.files import InputFile, Reading
from tokenmill.corpus.reader import read_records
from tokenmill.kernels.ragged import Array
from tokenmill.work.files import WrittenFile, creating
from tokenmill.work.task import Advance, Task


@dataclass(frozen=True)
class HashDocuments(Task[WrittenFile]):
    """Write the hashes of some files' documents, two for each, in sorted order."""

    files: tuple[InputFile, ...]
    reading: Reading

    @property
    def size(self) -> int:
        return sum(file.bytes for file in self.files)

    def run(self, advance: Advance) -> WrittenFile:
        hashes = [np.empty((0, 2), np.uint64)]
        for file in self.files:
            for texts, _ in read_records(file, self.reading):
                hashes.append(np.column_stack([hashes_of(texts, seed) for seed in (0, 1)]))
                advance(0)
            advance(file.bytes)
        with creating(self.folder / self.key) as writer:
            writer.write_block(_in_order(hashes).ravel())
        return writer.written


class HeldOut:
    """The set of documents whose hashes some `HashDocuments` tasks wrote."""

    def __init__(self, files: Sequence[WrittenFile]) -> None:
        hashes = [block.view(np.uint64).reshape(-1, 2) for file in files for block in file.blocks()]
        self._first, self._second = _in_order([np.empty((0, 2), np.uint64), *hashes]).T.copy()

    def holds(self, texts: pa.Array, first_hashes: Array) -> Array:
        """Whether each text is held out. `first_hashes` has the texts' XXH64 with the seed 0."""
        if not len(self._first):
            return np.zeros(len(texts), np.bool_)
        at = np.minimum(np.searchsorted(self._first, first_hashes), len(self._first) - 1)
        is_held: Array = self._first[at] == first_hashes
        return is_held & (self._second[at] == hashes_of(texts, 1)) if is_held.any() else is_held


def _in_order(hashes: list[Array]) -> Array:
    joined = np.concatenate(hashes)
    return joined[np.argsort(joined[:, 0], kind="stable")]
