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


def read(source: RangeReader) -> Reader:
    with tables.opened(source) as stream:
        yield from tables.read_batches(source, _batches(source, stream))


def _batches(source: RangeReader, stream: pa.NativeFile) -> Iterator[pa.RecordBatch]:
    file_range, is_file = source.file_range, stream.read(len(_FILE_MAGIC)) == _FILE_MAGIC
    stream.seek(0)
    reader = pa.ipc.open_file(stream) if is_file else pa.ipc.open_stream(stream)
    tables.check_text_field(reader.schema, source.reading.text_field, source.name)
    if is_file:
        groups = tables.own_groups(file_range, reader.num_record_batches)
        for done, group in enumerate(groups, 1):
            source.stored_bytes = (file_range.stop - file_range.start) * done // len(groups)
            yield _validated(reader.get_batch(group))
    else:
        for batch in reader:
            source.stored_bytes = file_range.stop * stream.tell() // stream.size()
            yield _validated(batch)


def _validated(batch: pa.RecordBatch) -> pa.RecordBatch:
    batch.validate()  # The reader takes the file's word for its buffers' sizes.
    return batch
