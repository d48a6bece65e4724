"""Packing documents into rows of one length, end to end, and unpacking them again.

With the length 4, EOS 2 and pad 1, the documents [7 2], [8 8 2] and [9 2] become:

    input_ids    length   seq_lengths   is_cut
    7 2 8 8      4        2 2           true
    2 9 2 1      3        1 2           false
"""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

from tokenmill.corpus.documents import Labels
from tokenmill.kernels.arrow import lists_from_arrow, lists_to_arrow, numbers_to_arrow
from tokenmill.kernels.ragged import Array, Ragged, ragged
from tokenmill.output.shards.layout import Layout
from tokenmill.tokenization.rows import Rows


def schema(layout: Layout) -> pa.Schema:
    more = [("length", pa.int32()), ("seq_lengths", pa.list_(pa.int32())), ("is_cut", pa.bool_())]
    return pa.schema([layout.schema.field(0), *more])


class Packer:
    """Packs the documents of one shard, none of which is empty."""

    def __init__(self, layout: Layout) -> None:
        assert layout.pack
        self._layout, self._length = layout, layout.pack
        self._tokens: Array = np.empty(0, layout.dtype)
        self._ends: Array = np.empty(0, np.int64)

    def pack(self, documents: Ragged) -> pa.RecordBatch:
        """The rows that these documents fill. What is left over starts the next."""
        ends = documents.offsets[1:] - documents.offsets[0] + len(self._tokens)
        tokens = np.concatenate([self._tokens, documents.flat], dtype=self._layout.dtype)
        ends = np.concatenate([self._ends, ends])
        size = len(tokens) - len(tokens) % self._length
        self._tokens, self._ends = tokens[size:].copy(), ends[ends > size] - size
        return self._rows(tokens[:size], ends[ends <= size], size)

    def finish(self) -> pa.RecordBatch:
        """The last, short row, if there is one."""
        padding = np.full(
            -len(self._tokens) % self._length, self._layout.pad_id, self._layout.dtype
        )
        return self._rows(np.concatenate([self._tokens, padding]), self._ends, len(self._tokens))

    def _rows(self, tokens: Array, ends: Array, size: int) -> pa.RecordBatch:
        offsets = np.arange(0, len(tokens) + 1, self._length)
        bounds = np.minimum(offsets, size)
        cuts = np.sort(np.concatenate([bounds, ends]), kind="stable")
        cuts = cuts[np.diff(cuts, prepend=-1) > 0]
        is_cut = np.searchsorted(ends, bounds[1:]) == np.searchsorted(ends, bounds[1:], "right")
        columns = [
            lists_to_arrow(Ragged(tokens, offsets), tokens.dtype),
            numbers_to_arrow(np.diff(bounds).astype(np.int32)),
            lists_to_arrow(Ragged(np.diff(cuts), np.searchsorted(cuts, bounds)), np.int32),
            numbers_to_arrow(is_cut),
        ]
        return pa.RecordBatch.from_arrays(columns, schema=schema(self._layout))


def unpack(batches: Iterable[pa.RecordBatch]) -> Iterator[Rows]:
    """The documents of a shard's rows."""
    started: list[Array] = []
    for batch in batches:
        tokens, parts = (lists_from_arrow(batch[name]) for name in ("input_ids", "seq_lengths"))
        is_end = np.ones(len(parts.flat), np.bool_)
        is_end[parts.offsets[1:] - 1] = ~np.array(batch["is_cut"].to_pylist(), np.bool_)
        ends = np.cumsum(parts.flat, dtype=np.int64)[is_end] + sum(map(len, started))
        started.append(tokens.flat[: parts.flat.sum()])
        if len(ends):
            joined = np.concatenate(started)
            started = [joined[ends[-1] :]]
            yield Rows(ragged(joined, np.append(0, ends)), Labels(np.zeros(len(ends), np.uint8)))
