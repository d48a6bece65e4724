"""Parquet. Only the fields that are asked for are read."""

import pyarrow as pa
import pyarrow.parquet as pq

from tokenmill.corpus.blocks import RangeReader
from tokenmill.corpus.files import InputFile, Reading
from tokenmill.corpus.formats import tables
from tokenmill.corpus.records import Reader

_READ_BYTES = 8 << 20
_COPIED_BYTES_PER_ROW = 512


def cuts(file: InputFile, reading: Reading, parts: int) -> list[int] | None:
    with file.place.open_arrow() as stream:
        return tables.even_cuts(file, pq.ParquetFile(stream).num_row_groups, parts)


def read(reader: RangeReader) -> Reader:
    with tables.opened(reader, b"PAR1") as stream:
        file = pq.ParquetFile(
            stream, buffer_size=_READ_BYTES, pre_buffer=False, page_checksum_verification=True
        )
        tables.check_text_field(file.schema_arrow, reader.reading.text_field, reader.name)
        fields = list(dict.fromkeys(reader.reading.field_names))
        for group in tables.own_groups(reader, file.num_row_groups):
            yield from tables.read_rows(reader, _rows_of(file, group, fields))


def _rows_of(file: pq.ParquetFile, group: int, fields: list[str]) -> tables.Take:
    batches, fewest = file.iter_batches(1, [group], fields, use_threads=False), 1

    def take(rows: int) -> pa.RecordBatch | None:
        nonlocal fewest
        file.reader.set_batch_size(max(rows, fewest))  # Arrow looks it up again for each batch.
        if (batch := next(batches, None)) is not None:
            # Each batch copies the dictionary of a categorical column, so needs rows to share it.
            copied = (c.dictionary.nbytes for c in batch.columns if pa.types.is_dictionary(c.type))
            fewest = sum(copied) // _COPIED_BYTES_PER_ROW
        return batch

    return take
