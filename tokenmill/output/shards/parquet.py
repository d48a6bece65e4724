"""Parquet, with a row for each document or else packed."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tokenmill.kernels.arrow import lists_to_arrow, offsets_in
from tokenmill.kernels.ragged import Array, lists_of
from tokenmill.output.shards import long_rows, packing
from tokenmill.output.shards.layout import Format, Layout, Write
from tokenmill.storage import Place
from tokenmill.tokenization.rows import Rows
from tokenmill.work.files import Writer

_ROW_GROUP_TOKENS = 4 << 20
"""A longer row has a group to itself, and goes through `long_rows`."""
_CODEC, _LEVEL = "zstd", 1
_WRITE_BYTES = 1 << 20
"""Each write takes the GIL, to add its bytes to the checksum."""
_SLICE_TOKENS = 1 << 16
"""Arrow makes several passes over each slice, which are quicker while it is in the cache."""

# BYTE_STREAM_SPLIT would be faster than the dictionary encoding, but Spark 3.5 can't read it.
_OPTIONS = {
    "compression": _CODEC,
    "compression_level": _LEVEL,
    "write_statistics": False,
    "data_page_size": 1 << 17,
    "write_batch_size": 1 << 13,
}
_PLAIN_OPTIONS: dict[str, object] = {"data_page_size": 1 << 19, "write_batch_size": 1 << 15}
_SAMPLES, _PAGE_TOKENS, _PLAIN_BYTES = 4, 1 << 15, 1.4
"""zstd finds repeated passages in plain ids, but not in a dictionary's packed bits. Where some
pages of plain ids take under so many bytes for each, as code does, plain is smaller and faster."""


class _RowGroups(ExitStack):
    """Writes batches as row groups. The writer opens late, as the first ids decide its options."""

    def __init__(self, sink: pa.NativeFile, schema: pa.Schema) -> None:
        super().__init__()
        self._sink, self._schema = sink, schema
        self._writer: pq.ParquetWriter | None = None
        self._batches: list[pa.RecordBatch] = []
        self._size = self._groups = 0
        self._long_rows: dict[int, long_rows.Pages] = {}

    def add(self, batch: pa.RecordBatch) -> None:
        lengths, start = np.diff(offsets_in(batch.column(0))), 0
        for row in np.flatnonzero(lengths > _ROW_GROUP_TOKENS).tolist():
            self._add_short(batch[start:row], lengths[start:row])
            self._add_long(batch[row : (start := row + 1)])
        self._add_short(batch[start:], lengths[start:])

    def finish(self) -> None:
        writer = self._flush()
        self.close()
        if self._long_rows:
            self._sink.write(long_rows.footer_with(writer.writer.metadata, self._long_rows))

    def _add_short(self, batch: pa.RecordBatch, lengths: Array) -> None:
        size = int(lengths.sum()) + len(batch)
        step = len(batch) * _SLICE_TOKENS // max(size, 1) + 1
        self._batches += (batch.slice(start, step) for start in range(0, len(batch), step))
        self._size += size
        if self._size >= _ROW_GROUP_TOKENS:
            self._flush()

    def _add_long(self, row: pa.RecordBatch) -> None:
        self._flush()
        ids = _ids_in(row)
        pages = long_rows.write_pages(self._sink, ids, pa.Codec(_CODEC, _LEVEL))
        self._long_rows[self._groups] = pages
        no_ids = lists_to_arrow(lists_of([[]]), ids.dtype)
        self._batches = [row.set_column(0, self._schema.field(0), no_ids)]
        self._flush()

    def _flush(self) -> pq.ParquetWriter:
        if self._writer is None:
            plain = _PLAIN_OPTIONS | {"use_dictionary": self._schema.names[1:]}
            options = _OPTIONS | (plain if _repeats_itself(self._batches) else {})
            self._writer = self.enter_context(pq.ParquetWriter(self._sink, self._schema, **options))
        if self._batches:
            table = pa.Table.from_batches(self._batches)
            self._writer.write_table(table, row_group_size=len(table))
            self._groups += 1
        self._batches, self._size = [], 0
        return self._writer


def _ids_in(batch: pa.RecordBatch) -> Array:
    """All the rows' ids, without a copy."""
    ids = batch.column(0).flatten()
    return np.frombuffer(ids.buffers()[1], f"u{ids.type.byte_width}")[ids.offset :][: len(ids)]


def _repeats_itself(batches: list[pa.RecordBatch]) -> bool:
    some = batches[:: len(batches) // _SAMPLES + 1]
    pages = [_ids_in(batch)[:_PAGE_TOKENS] for batch in some]
    codec = pa.Codec(_CODEC, _LEVEL)
    size = sum(len(codec.compress(page.astype(np.int32))) for page in pages)
    return size < _PLAIN_BYTES * sum(map(len, pages))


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
        groups.finish()


def _read(files: list[Place], layout: Layout) -> Iterator[Rows]:
    with files[0].open_arrow() as stream:
        file = pq.ParquetFile(stream)
        groups = (_read_group(stream, file, n, layout) for n in range(file.num_row_groups))
        batches = (batch for group in groups for batch in group.to_batches())
        yield from packing.unpack(batches) if layout.pack else map(Rows.from_arrow, batches)


def _read_group(
    stream: pa.NativeFile, file: pq.ParquetFile, number: int, layout: Layout
) -> pa.Table:
    group, schema = file.metadata.row_group(number), file.schema_arrow
    ids = group.column(0)
    if group.num_rows > 1 or ids.has_dictionary_page or ids.num_values <= _ROW_GROUP_TOKENS:
        return file.read_row_group(number, use_threads=False)
    row = lists_to_arrow(long_rows.read_pages(stream, ids, layout.dtype), layout.dtype)
    # By number, since pyarrow would take a name with a dot for a path into another column.
    others = file.reader.read_row_group(number, range(1, group.num_columns), use_threads=False)
    return pa.Table.from_arrays([row, *others.columns], schema=schema)


PARQUET = Format((".parquet",), _writing, _read)
