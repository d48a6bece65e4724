"""What a format's reader gives: runs of good records, and the bad ones between them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from tokenmill.corpus.blocks import MAX_RECORD_BYTES
from tokenmill.corpus.files import Kept, Reading
from tokenmill.kernels.arrow import offsets_in

TOO_LONG = f"longer than the limit of {MAX_RECORD_BYTES >> 20} MiB; split the document."
NOT_UTF8 = "the text is not valid in its encoding; name the right one with --encoding."
_FIELDS_SHOWN = 12


class Records(NamedTuple):
    texts: pa.Array
    """Large strings, none of them null."""
    kept: tuple[pa.Array, ...] = ()

    def slice(self, start: int, stop: int) -> "Records":
        return Records(self.texts[start:stop], tuple(each[start:stop] for each in self.kept))


class BadRecord(NamedTuple):
    line: int
    """Counted from 1, at the start of the range."""
    cause: str


Reader = Iterator[Records | BadRecord]


class BadRecordError(Exception):
    """A record cannot be a document. The message is the cause."""


def no_field(field: str, known: Iterable[str]) -> str:
    names = ", ".join(repr(name[:40]) for name in list(known)[:_FIELDS_SHOWN]) or "none"
    return f"no field {field!r}; its fields are {names}. Name the right one with --text-field."


def sift(
    columns: Callable[[int, int], Sequence[pa.Array]],
    rows: range,
    reading: Reading,
    line_of: Callable[[int], int],
) -> Reader:
    """Check rows many at a time, and halve a run that fails until its bad records stand alone.

    `columns` gives the texts and the kept fields from one row up to another, as they were found.
    """
    if not rows:
        return
    try:
        texts, *kept = columns(rows.start, rows.stop)
        fitted = (_as_kept(*each, reading.rules) for each in zip(kept, reading.keep, strict=True))
        records = Records(_as_texts(texts), tuple(fitted))
    except BadRecordError as error:
        if len(rows) == 1:
            yield BadRecord(line_of(rows.start), str(error))
        else:
            yield from sift(columns, rows[: len(rows) // 2], reading, line_of)
            yield from sift(columns, rows[len(rows) // 2 :], reading, line_of)
    else:
        yield records


def sift_arrays(
    arrays: Sequence[pa.Array], reading: Reading, line_of: Callable[[int], int]
) -> Reader:
    """As `sift`, for columns that are already in memory."""
    rows = range(len(arrays[0]))
    return sift(lambda start, stop: [each[start:stop] for each in arrays], rows, reading, line_of)


def _as_texts(column: pa.Array) -> pa.Array:
    try:
        if column.type in (pa.string(), pa.large_string()):
            column.validate(full=True)  # Casting bytes checks them, but nothing checks strings.
            texts = column if column.type == pa.large_string() else column.cast(pa.large_string())
        else:
            texts = column.cast(pa.large_binary()).cast(pa.large_string())
    except pa.ArrowInvalid:
        raise BadRecordError(NOT_UTF8) from None
    texts = texts.fill_null("") if texts.null_count else texts
    if texts.nbytes > MAX_RECORD_BYTES and np.diff(offsets_in(texts)).max() > MAX_RECORD_BYTES:
        raise BadRecordError(TOO_LONG)
    return texts


def _as_kept(column: pa.Array, kept: Kept, rules: int) -> pa.Array:
    try:
        column.validate(full=True)
        if kept.type in (None, column.type):
            return column
        if column.null_count == len(column):
            return pa.nulls(len(column), kept.type)
        if pa.types.is_boolean(kept.type) or pa.types.is_boolean(column.type):
            # By way of text, only 0 and 1 become booleans, and no boolean becomes a number.
            column = column.cast(pa.string())
        if rules > 1 and not field_paths(column.type) <= field_paths(kept.type):
            raise misfit(kept)  # A cast would drop the fields that the type lacks.
        cast = column.cast(kept.type)
        if pa.types.is_integer(kept.type) and not cast.cast(column.type).equals(column):
            raise misfit(kept)  # Such as `007`.
        return cast
    except pa.ArrowException:
        raise misfit(kept) from None


def field_paths(kind: pa.DataType) -> set[str]:
    """The dotted names of the fields of all the structs in a type."""
    paths = set()
    for child in map(kind.field, range(kind.num_fields)):
        name = child.name if pa.types.is_struct(kind) else ""
        paths |= {name, *(f"{name}.{path}".strip(".") for path in field_paths(child.type))}
    return paths - {""}


def misfit(kept: Kept) -> BadRecordError:
    if kept.type in (None, pa.string()):
        return BadRecordError(f"the field {kept.name!r} is not valid text.")
    return BadRecordError(
        f"the field {kept.name!r} does not fit its type, {kept.type}; "
        f"choose another, as in --keep {kept.name}:string."
    )


def column_at(table: pa.RecordBatch, field: str) -> pa.Array | None:
    """The column of this name, or else the nested one that its dots lead to."""
    names = table.schema.names
    return table.column(names.index(field)) if field in names else nested_column(table, field)


def columns_at(table: pa.RecordBatch, fields: Iterable[str]) -> list[pa.Array]:
    """As `column_at` for each field, with nulls for one that is missing."""
    found = (column_at(table, field) for field in fields)
    return [pa.nulls(len(table)) if column is None else column for column in found]


def nested_column(table: pa.RecordBatch, field: str) -> pa.Array | None:
    column = table.to_struct_array()
    for name in field.split("."):
        if not pa.types.is_struct(column.type) or column.type.get_field_index(name) < 0:
            return None
        column = column.flatten()[column.type.get_field_index(name)]
    return column
