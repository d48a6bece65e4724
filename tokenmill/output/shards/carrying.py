"""Rows whose input is gone, taken from the published shards to make a shard again."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tokenmill.corpus.documents import Use
from tokenmill.errors import TokenmillError
from tokenmill.output.shards.layout import Layout
from tokenmill.output.shards.shard_files import VALIDATION, read_rows
from tokenmill.storage import Place
from tokenmill.tokenization.rows import Rows
from tokenmill.work.keys import key_of


class Span(NamedTuple):
    """Some documents of a shard."""

    shard: Place
    sha256: str
    split: str
    start: int
    stop: int


@dataclass(frozen=True)
class CarriedRows:
    name: str
    spans: tuple[Span, ...]
    stored_bytes: int = 0

    @property
    def key(self) -> str:
        return key_of(self.spans)

    def read(self, layout: Layout) -> Iterator[Rows]:
        for shard, sha256, split, start, stop in self.spans:
            if not shard.entry() or shard.sha256() != sha256:
                raise TokenmillError(
                    f"{shard} is damaged, and some of its input is gone; restore either, "
                    "or give --on-missing drop."
                )
            before = 0
            for rows in read_rows(shard, layout):
                first, last = np.clip([start - before, stop - before], 0, rows.ids.rows)
                rows.labels.uses[:] = Use.HELD_OUT if split == VALIDATION else Use.COUNTED
                yield rows.slice(first, last)
                before += rows.ids.rows
