"""Parquet, with a row for each document or else packed."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tokenmill.errors import TokenmillError
from tokenmill.kernels.arrow import offsets_in
from tokenmill.output.shards import packing
from tokenmill.output.shards.layout import Format, Layout, Write
from tokenmill.storage import Place
from tokenmill.system.machine import memory_limit
from tokenmill.tokenization.rows import Rows
from tokenmill.work.files import Writer

_ROW_GROUP_TOKENS = 4 << 20
_WRITE_BYTES = 1 << 20
"""Each write takes the GIL, to add its bytes to the checksum."""
_SLICE_TOKENS = 1 << 16
"""Arrow makes several passes over each slice, which are quicker while it is in the cache."""
_MEMORY_FOR_EACH_TOKEN = 24
"""Peak bytes for each token of one row, measured in pyarrow 26, which keeps a row in one page."""

# BYTE_STREAM_SPLIT would be faster than the dictionary encoding, but Spark 3.5 can't read it.
_OPTIONS = {
    "compression": "zstd",
    "compression_level": 1,
    "write_statistics": False,
    "data_page_size": 1 << 17,
    "write_batch_size": 1 << 13,
}


class _RowGroups:
    def __init__(self, writer: pq.ParquetWriter) -> None:
        self._writer = writer
        self._batches: list[pa.RecordBatch] = []
        self._size = 0

    def add(self, batch: pa.RecordBatch) -> None:
        size = len(batch.column(0).values) + len(batch)
        if size > _ROW_GROUP_TOKENS:
            _check_fits(int(np.diff(offsets_in(batch.column(0))).max()))
        step = len(batch) * _SLICE_TOKENS // max(size, 1) + 1
        self._batches += (batch.slice(start, step) for start in range(0, len(batch), step))
        self._size += size
        if self._size >= _ROW_GROUP_TOKENS:
            self.flush()

    def flush(self) -> None:
        if self._size:
            self._writer.write_table(pa.Table.from_batches(self._batches))
        self._batches, self._size = [], 0


def _check_fits(tokens: int) -> None:
    if (needed := tokens * _MEMORY_FOR_EACH_TOKEN) > (limit := memory_limit()):
        raise TokenmillError(
            f"A document has {tokens:,} tokens, which need {needed / 1e9:.1f} GB as one row of "
            f"Parquet, and there are {limit / 1e9:.1f} GB here. Use --pack or --format bin."
        )


@contextmanager
def _writing(files: list[Writer], layout: Layout) -> Iterator[Write]:
    schema = packing.schema(layout) if layout.pack else layout.schema
    sink = pa.BufferedOutputStream(pa.PythonFile(files[0], "w"), _WRITE_BYTES)
    with sink, pq.ParquetWriter(sink, schema, **_OPTIONS) as writer:
        groups = _RowGroups(writer)
        if layout.pack:
            packer = packing.Packer(layout)
            yield lambda rows: groups.add(packer.pack(rows.ids))
            groups.add(packer.finish())
        else:
            yield lambda rows: groups.add(rows.to_arrow(layout.schema))
        groups.flush()


def _read(files: list[Place], layout: Layout) -> Iterator[Rows]:
    with files[0].open_arrow() as stream:
        file = pq.ParquetFile(stream)
        groups = (file.read_row_group(n, use_threads=False) for n in range(file.num_row_groups))
        batches = (batch for group in groups for batch in group.to_batches())
        yield from packing.unpack(batches) if layout.pack else map(Rows.from_arrow, batches)


PARQUET = Format((".parquet",), _writing, _read)
