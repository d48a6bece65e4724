"""Parquet, with a row for each document or else packed."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tokenmill.errors import TokenmillError
from tokenmill.kernels.arrow import numbers_from_arrow, offsets_in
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


_PLAIN_OPTIONS: dict[str, object] = {"data_page_size": 1 << 19, "write_batch_size": 1 << 15}
_SAMPLES, _PAGE_TOKENS, _PLAIN_BYTES = 4, 1 << 15, 1.4
"""zstd finds repeated passages in plain ids, but not in a dictionary's packed bits. Where some
pages of plain ids take under so many bytes for each, as code does, plain is smaller and faster."""


class _RowGroups(ExitStack):
    """As an `ExitStack`, it holds the writer, which opens once there are ids to choose by."""

    def __init__(self, sink: pa.NativeFile, schema: pa.Schema) -> None:
        super().__init__()
        self._sink, self._schema = sink, schema
        self._writer: pq.ParquetWriter | None = None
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
        if self._writer is None:
            plain = _PLAIN_OPTIONS | {"use_dictionary": self._schema.names[1:]}
            options = _OPTIONS | (plain if _repeats_itself(self._batches) else {})
            self._writer = self.enter_context(pq.ParquetWriter(self._sink, self._schema, **options))
        if self._size:
            self._writer.write_table(pa.Table.from_batches(self._batches))
        self._batches, self._size = [], 0


def _repeats_itself(batches: list[pa.RecordBatch]) -> bool:
    some = batches[:: len(batches) // _SAMPLES + 1]
    samples = (batch.column(0).flatten()[:_PAGE_TOKENS] for batch in some)
    pages = [numbers_from_arrow(each, f"u{each.type.byte_width}") for each in samples]
    codec = pa.Codec(_OPTIONS["compression"], _OPTIONS["compression_level"])
    size = sum(len(codec.compress(page.astype(np.int32))) for page in pages)
    return size < _PLAIN_BYTES * sum(map(len, pages))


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
    with sink, _RowGroups(sink, schema) as groups:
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
