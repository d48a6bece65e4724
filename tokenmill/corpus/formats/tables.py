"""What Parquet and Arrow share: typed columns, in parts that can be read in any order."""

import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import pyarrow as pa

from tokenmill.corpus import blocks
from tokenmill.corpus.blocks import RangeReader
from tokenmill.corpus.files import FileRange, InputFile
from tokenmill.corpus.records import Reader, column_at, no_field, sift, slicer
from tokenmill.errors import TokenmillError

_TEXT_TYPES = ("string", "binary", "null")


@contextmanager
def opened(reader: RangeReader) -> Iterator[pa.NativeFile]:
    with reader.file_range.file.place.open_arrow() as file:
        # pandas' manual calls a file `.parquet.gzip` that is compressed only inside.
        if not reader.compression or file.read(2) != reader.compression.magic[:2]:
            file.seek(0)
            yield file
            return
        file.seek(0)
        with tempfile.TemporaryFile() as copy:
            shutil.copyfileobj(reader.compression.open(file), copy)
            copy.seek(0)
            yield pa.PythonFile(copy, "r")


def even_cuts(file: InputFile, groups: int, parts: int) -> list[int] | None:
    """Each group of rows is taken to hold an equal share of the file's bytes."""
    if 2 * groups < parts:
        return None
    return [groups * part // parts * file.bytes // groups for part in range(1, parts)]


def own_groups(file_range: FileRange, groups: int) -> list[int]:
    if not file_range.start and file_range.stop == file_range.file.bytes:
        return list(range(groups))
    return [
        n
        for n in range(groups)
        if file_range.start <= n * file_range.file.bytes // groups < file_range.stop
    ]


def check_text_field(schema: pa.Schema, field: str, name: str) -> None:
    empty = pa.RecordBatch.from_arrays([pa.nulls(0, each) for each in schema.types], schema=schema)
    if (column := column_at(empty, field)) is None:
        leaves = pa.Table.from_batches([empty]).flatten().schema.names
        raise TokenmillError(f"{name}: {no_field(field, leaves)}")
    kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    if str(kind).removeprefix("large_").removesuffix("_view") not in _TEXT_TYPES:
        raise TokenmillError(f"{name}: the field {field!r} is {kind}, not text.")


def read_batches(reader: RangeReader, batches: Iterable[pa.RecordBatch]) -> Reader:
    reader.unit = "row"
    for batch in batches:
        found = (column_at(batch, name) for name in reader.reading.field_names)
        columns = [pa.nulls(len(batch)) if each is None else _plain(each) for each in found]
        step = rows_in_a_block(len(batch), columns[0].nbytes)
        for start in range(0, len(batch), step):
            rows = range(start, min(start + step, len(batch)))
            yield from sift(slicer(columns), rows, reader.reading.keep, (reader.lines + 1).__add__)
        reader.lines += len(batch)


def rows_in_a_block(rows: int, size: int) -> int:
    return rows * blocks.BLOCK_BYTES // (size + 1) + 1


def _plain(column: pa.Array) -> pa.Array:
    return column.dictionary_decode() if pa.types.is_dictionary(column.type) else column
