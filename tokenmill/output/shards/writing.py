"""Sending a shard's rows to files: one for each split, and more where a file grows too large."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from typing import Literal

import numpy as np
from msgspec import Struct

from tokenmill.corpus.documents import Use
from tokenmill.output.shards.layout import Layout, Write
from tokenmill.storage import Store
from tokenmill.tokenization.rows import Rows
from tokenmill.work.files import SHA256, Writer, WrittenFile, creating

SplitName = Literal["train", "validation"]
SPLITS: tuple[SplitName, SplitName] = ("train", "validation")
TRAIN, VALIDATION = SPLITS


class ShardFiles(Struct, frozen=True):
    """One file of rows, with any index that its format has."""

    name: str
    """The name of the planned shard that these documents are from."""
    split: SplitName
    documents: int
    tokens: int
    """The number of tokens, not counting padding."""
    unknown_tokens: int
    files: list[WrittenFile]


def write_shard(
    name: str, batches: Iterable[Rows], layout: Layout, unknown_id: int | None, stem: Store
) -> Iterator[ShardFiles]:
    """Write files whose names begin with the stem's. A split with no document gets none."""
    train, validation = (_SplitWriter(name, split, layout, unknown_id, stem) for split in SPLITS)
    with train, validation:
        for rows in batches:
            is_held_out = rows.labels.uses == Use.HELD_OUT
            if is_held_out.any():
                validation.write(rows.take(np.flatnonzero(is_held_out)))
                rows = rows.take(np.flatnonzero(~is_held_out))
            train.write(rows)
        yield from (*train.finish(), *validation.finish())


class _SplitWriter(ExitStack):
    """Writes one split's rows. As an `ExitStack`, it holds the files that are open."""

    def __init__(
        self, name: str, split: SplitName, layout: Layout, unknown_id: int | None, stem: Store
    ) -> None:
        super().__init__()
        self._name, self._split, self._layout, self._unknown_id = name, split, layout, unknown_id
        self._stem = stem if split == TRAIN else stem.parent / f"{stem.name}-{split}"
        self._most_tokens = layout.shard_size - layout.shard_size % (layout.pack or 1)
        self._finished: list[ShardFiles] = []
        self._files: list[Writer] = []
        self._documents = self._tokens = self._unknown = 0

    def write(self, rows: Rows) -> None:
        while rows.ids.rows:
            if not self._files:
                self._write = self._open()
            offsets, room = rows.ids.offsets, self._most_tokens - self._tokens
            fitting = int(np.searchsorted(offsets, offsets[0] + room, "right")) - 1
            if fitting := max(fitting, not self._documents):  # A document is never divided.
                self._write(some := rows.slice(0, fitting))
                self._documents += fitting
                self._tokens += len(some.ids.flat)
                if self._unknown_id is not None:
                    self._unknown += int(np.count_nonzero(some.ids.flat == self._unknown_id))
            rows = rows.slice(fitting, rows.ids.rows)
            if rows.ids.rows:
                self.finish()

    def finish(self) -> list[ShardFiles]:
        """Close the open files, and return all that are finished."""
        self.close()
        if files := [file.written for file in self._files]:
            sizes = self._documents, self._tokens, self._unknown
            self._finished.append(ShardFiles(self._name, self._split, *sizes, files))
        self._files, self._documents, self._tokens, self._unknown = [], 0, 0, 0
        return self._finished

    def _open(self) -> Write:
        names = (
            f"{self._stem.name}-{len(self._finished):05}{end}" for end in self._layout.suffixes
        )
        self._files = [self.enter_context(creating(self._stem.parent / n, SHA256)) for n in names]
        return self.enter_context(self._layout.file_format.writing(self._files, self._layout))
