"""Sending a task's rows to files: one for each split, and more where a file grows too large."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field

import numpy as np

from tokenmill.corpus.documents import Use
from tokenmill.output.shards.flat import BIN, MEGATRON
from tokenmill.output.shards.layout import Layout, Write
from tokenmill.output.shards.parquet import PARQUET
from tokenmill.storage import Place, Store
from tokenmill.tokenization.rows import Rows

FORMATS = {"parquet": PARQUET, "megatron": MEGATRON, "bin": BIN}
TRAIN, VALIDATION = SPLITS = "train", "validation"


@dataclass
class ShardFile:
    """One shard of the output."""

    split: str
    documents: int = 0
    tokens: int = 0
    """Without any padding."""
    checksums: dict[str, str] = field(default_factory=dict)
    """The SHA-256 of each of its files, by name."""


def write_rows(batches: Iterable[Rows], layout: Layout, stem: Store) -> list[ShardFile]:
    """Write files whose names begin with the stem's. A split with no document gets none."""
    train, validation = (_Split(split, layout, stem) for split in SPLITS)
    with train, validation:
        for rows in batches:
            is_held_out = rows.labels.uses == Use.HELD_OUT
            if is_held_out.any():
                validation.write(rows.take(np.flatnonzero(is_held_out)))
                rows = rows.take(np.flatnonzero(~is_held_out))
            train.write(rows)
    shards = train.shards + validation.shards
    for shard in shards:
        shard.checksums = {name: (stem.parent / name).sha256() for name in shard.checksums}
    return shards


def read_rows(shard: Place, layout: Layout) -> Iterator[Rows]:
    """The documents of the shard whose first file this is."""
    suffixes = FORMATS[layout.format].suffixes
    stem = shard.name.removesuffix(suffixes[0])
    return FORMATS[layout.format].read([shard.parent / (stem + end) for end in suffixes], layout)


class _Split(ExitStack):
    """It holds the file that is being written."""

    def __init__(self, split: str, layout: Layout, stem: Store) -> None:
        super().__init__()
        self._split, self._layout, self._stem = split, layout, stem
        self._most_tokens = layout.shard_size - layout.shard_size % (layout.pack or 1)
        self._write: Write | None = None
        self.shards: list[ShardFile] = []

    def write(self, rows: Rows) -> None:
        while rows.ids.rows:
            write = self._write = self._write or self._open()
            shard, offsets = self.shards[-1], rows.ids.offsets
            room = self._most_tokens - shard.tokens
            fitting = int(np.searchsorted(offsets, offsets[0] + room, "right")) - 1
            if fitting := max(fitting, not shard.documents):  # A document is never divided.
                write(rows.slice(0, fitting))
                shard.documents += fitting
                shard.tokens += int(offsets[fitting] - offsets[0])
            rows = rows.slice(fitting, rows.ids.rows)
            if rows.ids.rows:
                self.close()
                self._write = None

    def _open(self) -> Write:
        kind = FORMATS[self._layout.format]
        split = "" if self._split == TRAIN else f"-{self._split}"
        names = [f"{self._stem.name}{split}-{len(self.shards):05}{end}" for end in kind.suffixes]
        self.shards.append(ShardFile(self._split, checksums=dict.fromkeys(names, "")))
        files = [self._stem.parent / name for name in names]
        return self.enter_context(kind.writing(files, self._layout))
