"""Copying the records of a large file that can be read only from its start, for tasks to share."""

from collections.abc import Callable, Iterator
from itertools import chain, count

import pyarrow as pa

from tokenmill.corpus.blocks import RangeReader
from tokenmill.corpus.files import FileRange, InputFile, Reading
from tokenmill.corpus.reader import Tally, read_range
from tokenmill.corpus.records import Records
from tokenmill.storage import Store


def unpack(
    file: InputFile, reading: Reading, size: int, stem: Store, advance: Callable[[int], object]
) -> tuple[list[Store], Tally]:
    """Write the file's records as Arrow files of about one size. The tally has its bad records."""
    source, tally = RangeReader(FileRange.whole(file), reading, read_ahead=True), Tally()
    copies, reported = [], 0
    batches = (
        pa.RecordBatch.from_arrays([texts, *kept], [str(n) for n in range(1 + len(kept))])
        for texts, kept in read_range(source, tally)
    )
    for number, first in zip(count(), batches):
        copies.append(stem.parent / f"{stem.name}-{number:06}.arrow")
        with copies[-1].writing() as path, pa.ipc.new_file(str(path), first.schema) as writer:
            written = 0
            for batch in chain([first], batches):
                writer.write(batch)
                advance(source.stored_bytes - reported)
                written, reported = written + batch.nbytes, source.stored_bytes
                if written >= size:
                    break
    return copies, tally


def read_copy(source: RangeReader) -> Iterator[Records]:
    file_range = source.file_range
    assert file_range.copy
    with file_range.copy.open_arrow() as file:
        reader = pa.ipc.open_file(file)
        for number in range(reader.num_record_batches):
            texts, *kept = reader.get_batch(number).columns
            share = (number + 1) / reader.num_record_batches
            source.stored_bytes = int((file_range.stop - file_range.start) * share)
            yield Records(texts, tuple(kept))
