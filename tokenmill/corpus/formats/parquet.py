"""Parquet. Only the fields that are asked for are read."""

import pyarrow.parquet as pq

from tokenmill.corpus.formats import tables
from tokenmill.corpus.pieces import InputFile, Reading
from tokenmill.corpus.records import Reader
from tokenmill.corpus.source import Source

_READ_BYTES = 8 << 20
_MOST_ROWS = 1 << 15
"""A footer's sizes are too low for text that repeats."""


def cuts(file: InputFile, reading: Reading, parts: int) -> list[int] | None:
    with file.place.open_arrow() as stream:
        return tables.even_cuts(file, pq.ParquetFile(stream).num_row_groups, parts)


def read(source: Source) -> Reader:
    piece, reading = source.piece, source.reading
    with tables.opened(source) as stream:
        file = pq.ParquetFile(
            stream, buffer_size=_READ_BYTES, pre_buffer=False, page_checksum_verification=True
        )
        tables.check_text_field(file.schema_arrow, reading.text_field, source.name)
        groups = tables.own_groups(piece, file.num_row_groups)
        for done, group in enumerate(groups, 1):
            sizes = file.metadata.row_group(group)
            rows = min(tables.rows_in_a_block(sizes.num_rows, sizes.total_byte_size), _MOST_ROWS)
            fields = list(dict.fromkeys(reading.field_names))
            yield from tables.read_batches(
                source, file.iter_batches(rows, [group], fields, use_threads=False)
            )
            source.stored_bytes = (piece.stop - piece.start) * done // len(groups)
