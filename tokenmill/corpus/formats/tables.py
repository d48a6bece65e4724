"""What Parquet and Arrow share: typed columns, in groups of rows that can be read in any order."""

import json
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

import pyarrow as pa

from tokenmill.corpus import blocks
from tokenmill.corpus.blocks import RangeReader
from tokenmill.corpus.files import InputFile, Reading
from tokenmill.corpus.records import Reader, column_at, columns_at, no_field, sift_arrays
from tokenmill.corpus.signatures import START_BYTES
from tokenmill.errors import TokenmillError

Take = Callable[[int], pa.RecordBatch | None]
"""Gives the next rows, or None at the end. It is told how many are wanted, but may give more."""

_TEXT_TYPES = ("string", "binary", "null")
_UNSHARED = {pa.string_view().id: pa.large_string(), pa.binary_view().id: pa.large_binary()}
_MOST_ROWS = 256
"""The most rows decoded at once, since dictionary encoding can make a small file expand hugely."""


@contextmanager
def opened(reader: RangeReader, magic: bytes) -> Iterator[pa.NativeFile]:
    """Open the whole file, decompressed. `magic` is the format's own signature."""
    with ExitStack() as stack:
        file = stack.enter_context(reader.file_range.file.place.open_arrow())
        # pandas' manual calls a file `.parquet.gzip` that is compressed only inside.
        if reader.compression and _start_of(file).startswith(reader.compression.magic[:2]):
            copy = stack.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(reader.compression.open(file), copy)
            file = pa.PythonFile(copy, "r")
        reader.check_signature(_start_of(file), expected=magic)
        yield file


def _start_of(file: pa.NativeFile) -> bytes:
    file.seek(0)
    start: bytes = file.read(START_BYTES)
    file.seek(0)
    return start


def even_cuts(file: InputFile, groups: int, parts: int) -> list[int] | None:
    """Each group of rows is taken to hold an equal share of the file's bytes."""
    if 2 * groups < parts:
        return None
    return [groups * part // parts * file.bytes // groups for part in range(1, parts)]


def own_groups(reader: RangeReader, groups: int) -> Iterator[int]:
    """The numbers of the range's groups, as `even_cuts` placed them. Each counts as read."""
    own, size = reader.file_range, reader.file_range.file.bytes
    for group in range(groups):
        # The size of a file on the web may be unknown, and then its one range has every group.
        if not size or own.start <= group * size // groups < own.stop:
            reader.stored_bytes = (group + 1) * size // groups - own.start
            yield group


def check_text_field(schema: pa.Schema, field: str, name: str) -> None:
    empty = pa.RecordBatch.from_arrays([pa.nulls(0, each) for each in schema.types], schema=schema)
    if (column := column_at(empty, field)) is None:
        leaves = pa.Table.from_batches([empty]).flatten().schema.names
        raise TokenmillError(f"{name}: {no_field(field, leaves)}")
    kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    if str(kind).removeprefix("large_").removesuffix("_view") not in _TEXT_TYPES:
        raise TokenmillError(f"{name}: the field {field!r} is {kind}, not text.")


def read_rows(reader: RangeReader, take: Take) -> Reader:
    reader.unit = "row"
    for parts in blocks.gathered(_parts(take, reader.reading), blocks.BLOCK_BYTES):
        columns = [pa.concat_arrays(c) if c[1:] else c[0] for c in zip(*parts, strict=True)]
        yield from sift_arrays(columns, reader.reading, lambda row: reader.lines + 1 + row)
        reader.lines += len(columns[0])


def _parts(take: Take, reading: Reading) -> Iterator[tuple[list[pa.Array], int]]:
    """Decode a few rows at a time, and give their columns with their size in bytes.

    No header gives the decoded size of the rows, so each step is sized by the one before.
    """
    rows = 1
    types = [None, *(kept.type if reading.rules > 1 else None for kept in reading.keep)]
    while (stored := take(rows)) is not None:
        start = 0
        while len(batch := stored.slice(start, rows)):
            columns = list(map(_decoded, columns_at(batch, reading.field_names), types))
            size = sum(column.nbytes for column in columns)
            rows = min(len(batch) * blocks.BLOCK_BYTES // (size + 1) + 1, 16 * rows, _MOST_ROWS)
            start += len(batch)
            yield columns, size


def _decoded(column: pa.Array, wanted: pa.DataType | None) -> pa.Array:
    """A column in which no two rows share their bytes. As a string, a nested value is its JSON."""
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if column.type.id in _UNSHARED:
        return column.cast(_UNSHARED[column.type.id])
    if wanted == pa.string() and pa.types.is_nested(column.type):
        dumps = partial(json.dumps, ensure_ascii=False, default=str)
        return pa.array([v if v is None else dumps(v) for v in column.to_pylist()], wanted)
    return column
