"""Parquet. Only the fields that are asked for are read."""

import pyarrow.parquet as pq

from tokenmill.corpus.blocks import RangeReader
from tokenmill.corpus.files import InputFile, Reading
from tokenmill.corpus.formats import tables
from tokenmill.corpus.records import Reader

_READ_BYTES = 8 << 20
_MOST_ROWS = 1 << 15
"""A footer's sizes are too low for text that repeats."""


def cuts(file: InputFile, reading: Reading, parts: int) -> list[int] | None:
    with file.place.open_arrow() as stream:
        return tables.even_cuts(file, pq.ParquetFile(stream).num_row_groups, parts)


def read(reader: RangeReader) -> Reader:
    file_range, reading = reader.file_range, reader.reading
    with tables.opened(reader) as stream:
        file = pq.ParquetFile(
            stream, buffer_size=_READ_BYTES, pre_buffer=False, page_checksum_verification=True
        )
        tables.check_text_field(file.schema_arrow, reading.text_field, reader.name)
        groups = tables.own_groups(file_range, file.num_row_groups)
        for done, group in enumerate(groups, 1):
            sizes = file.metadata.row_group(group)
            rows = min(tables.rows_in_a_block(sizes.num_rows, sizes.total_byte_size), _MOST_ROWS)
            fields = list(dict.fromkeys(reading.field_names))
            yield from tables.read_batches(
                reader, file.iter_batches(rows, [group], fields, use_threads=False)
            )
            reader.stored_bytes = (file_range.stop - file_range.start) * done // len(groups)
