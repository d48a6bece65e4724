"""Arrow, as a file (Feather) or as a stream, which is what `datasets` saves."""

from collections.abc import Iterator

import pyarrow as pa

from tokenmill.corpus.blocks import RangeReader
from tokenmill.corpus.files import InputFile, Reading
from tokenmill.corpus.formats import tables
from tokenmill.corpus.records import Reader

_FILE_MAGIC = b"ARROW1"


def cuts(file: InputFile, reading: Reading, parts: int) -> list[int] | None:
    with file.place.open_arrow() as stream:
        if stream.read(len(_FILE_MAGIC)) != _FILE_MAGIC:
            return None
        return tables.even_cuts(file, pa.ipc.open_file(stream).num_record_batches, parts)


def read(reader: RangeReader) -> Reader:
    with tables.opened(reader, _FILE_MAGIC) as stream:
        batches = _batches(reader, stream)
        yield from tables.read_rows(reader, lambda rows: next(batches, None))


def _batches(reader: RangeReader, stream: pa.NativeFile) -> Iterator[pa.RecordBatch]:
    is_file = stream.read(len(_FILE_MAGIC)) == _FILE_MAGIC
    stream.seek(0)
    ipc = pa.ipc.open_file(stream) if is_file else pa.ipc.open_stream(stream)
    tables.check_text_field(ipc.schema, reader.reading.text_field, reader.name)
    own = map(ipc.get_batch, tables.own_groups(reader, ipc.num_record_batches)) if is_file else ipc
    for batch in own:
        batch.validate()  # Arrow takes the file's word for the sizes of its buffers.
        if not is_file:
            reader.stored_bytes = reader.file_range.stop * stream.tell() // stream.size()
        yield batch
