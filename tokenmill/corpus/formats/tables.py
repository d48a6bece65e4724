"""What Parquet and Arrow share: typed columns, in parts that can be read in any order."""

import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import pyarrow as pa

from tokenmill.corpus import source as sources
from tokenmill.corpus.pieces import InputFile, Piece
from tokenmill.corpus.records import Reader, column_at, no_field, sift, slicer
from tokenmill.corpus.source import Source
from tokenmill.errors import TokenmillError

_TEXT_TYPES = ("string", "binary", "null")


@contextmanager
def opened(source: Source) -> Iterator[pa.NativeFile]:
    with source.piece.file.place.open_arrow() as file:
        # pandas' manual calls a file `.parquet.gzip` that is compressed only inside.
        if not source.compression or file.read(2) != source.compression.magic[:2]:
            file.seek(0)
            yield file
            return
        file.seek(0)
        with tempfile.TemporaryFile() as copy:
            shutil.copyfileobj(source.compression.open(file), copy)
            copy.seek(0)
            yield pa.PythonFile(copy, "r")


def even_cuts(file: InputFile, groups: int, parts: int) -> list[int] | None:
    """Each group of rows is taken to hold an equal share of the file's bytes."""
    if 2 * groups < parts:
        return None
    return [groups * part // parts * file.bytes // groups for part in range(1, parts)]


def own_groups(piece: Piece, groups: int) -> list[int]:
    if not piece.start and piece.stop == piece.file.bytes:
        return list(range(groups))
    return [n for n in range(groups) if piece.start <= n * piece.file.bytes // groups < piece.stop]


def check_text_field(schema: pa.Schema, field: str, name: str) -> None:
    empty = pa.RecordBatch.from_arrays([pa.nulls(0, each) for each in schema.types], schema=schema)
    if (column := column_at(empty, field)) is None:
        leaves = pa.Table.from_batches([empty]).flatten().schema.names
        raise TokenmillError(f"{name}: {no_field(field, leaves)}")
    kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    if str(kind).removeprefix("large_").removesuffix("_view") not in _TEXT_TYPES:
        raise TokenmillError(f"{name}: the field {field!r} is {kind}, not text.")


def read_batches(source: Source, batches: Iterable[pa.RecordBatch]) -> Reader:
    source.unit = "row"
    for batch in batches:
        found = (column_at(batch, name) for name in source.reading.field_names)
        columns = [pa.nulls(len(batch)) if each is None else _plain(each) for each in found]
        step = rows_in_a_block(len(batch), columns[0].nbytes)
        for start in range(0, len(batch), step):
            rows = range(start, min(start + step, len(batch)))
            yield from sift(slicer(columns), rows, source.reading.keep, (source.lines + 1).__add__)
        source.lines += len(batch)


def rows_in_a_block(rows: int, size: int) -> int:
    return rows * sources.BLOCK_BYTES // (size + 1) + 1


def _plain(column: pa.Array) -> pa.Array:
    return column.dictionary_decode() if pa.types.is_dictionary(column.type) else column
