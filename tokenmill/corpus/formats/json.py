"""JSON: a record to a line, an array of records, or indented records in a row.

The last two are rewritten as lines. Arrow parses a whole block of lines at once. It cannot tell a
missing field from a null one, nor name a bad line, so lines that leave any doubt are read again
one at a time, and that reading decides.
"""

import functools
import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

import pyarrow as pa
import pyarrow.json

from tokenmill.corpus.blocks import RangeReader
from tokenmill.corpus.files import InputFile, Reading
from tokenmill.corpus.formats.json_line import MAX_DEPTH, read_slowly
from tokenmill.corpus.formats.lines import line_cuts
from tokenmill.corpus.records import Reader, Records, field_paths, nested_column
from tokenmill.errors import TokenmillError
from tokenmill.kernels.json_records import rewrite_as_lines, survey_lines
from tokenmill.kernels.ragged import Array

_SPANS_LINES = re.compile(rb'\s*+(?:(\[)(?![^{\n]*\]\s*\n\s*[{[])|\{[ \t\r]*\n\s*+")')
"""The start of an array or of an indented record, and not a bad first line of JSON lines."""
_BLANK = re.compile(rb"\s*")
_FEW_BYTES = 8 << 10
"""Below this, calling Arrow costs more than it saves."""
_RETRY_BYTES = 64 << 10


def cuts(file: InputFile, reading: Reading, parts: int) -> list[int] | None:
    with file.place.open() as stream:
        start = stream.read(_RETRY_BYTES).removeprefix(b"\xef\xbb\xbf")
    return None if _SPANS_LINES.match(start) else line_cuts(file, reading, parts)


def read(reader: RangeReader) -> Reader:
    for lines in _whole_lines(reader):
        survey = survey_lines(lines)
        if reader.position >= reader.wanted.start or reader.file_range.file.limit:
            yield from _read_lines(reader, lines, survey)
        reader.consume(len(lines), survey[0])


def _whole_lines(reader: RangeReader) -> Iterator[Array]:
    """The start of each block that is whole records, one to a line."""
    blocks = reader.blocks()
    first = next(blocks)
    if not reader.file_range.start and (start := _SPANS_LINES.match(first.data)):
        reader.unit, is_array = "record", bool(start[1])
        first[: start.end() * is_array] = ord(" ")
        yield from _rewritten(reader, chain([first], blocks), is_array)
        return
    for block in chain([first], blocks):
        yield block if reader.is_last else block[: reader.buffer.rfind(b"\n", 0, len(block)) + 1]


def _rewritten(reader: RangeReader, blocks: Iterator[Array], is_array: bool) -> Iterator[Array]:
    is_closed = False
    for block in blocks:
        end, is_closed = (0, True) if is_closed else rewrite_as_lines(block, is_array)
        if reader.is_last and not is_array and survey_lines(block[end:])[2]:
            end = len(block)  # The last record needs no newline after it.
        has_rest = not _BLANK.fullmatch(block[end:].data)
        if is_closed and has_rest:
            raise TokenmillError(f"{reader.name}: more follows its array; write one to a file.")
        if reader.is_last and (has_rest or is_array != is_closed):
            raise TokenmillError(
                f"{reader.name}, record {reader.line_at(end)}: the JSON is cut short, "
                "or a bracket or a quote is missing."
            )
        yield block[:end]


def _read_lines(reader: RangeReader, lines: Array, survey: tuple[int, int, bool]) -> Reader:
    if records := _parse(lines, survey, reader.reading):
        yield records
        return
    start, line = 0, reader.lines + 1
    while start < len(lines):  # Most parts of a block with a flaw have none.
        stop = reader.buffer.find(b"\n", start + _RETRY_BYTES, len(lines)) + 1 or len(lines)
        part = lines[start:stop]
        survey = survey_lines(part)
        if len(part) < len(lines) and (records := _parse(part, survey, reader.reading)):
            yield records
        else:
            yield from read_slowly(part.tobytes(), line, reader.reading)
        start, line = stop, line + survey[0]


def _parse(lines: Array, survey: tuple[int, int, bool], reading: Reading) -> Records | None:
    _, depth, is_regular = survey
    if len(lines) < _FEW_BYTES or not is_regular or not 0 < depth <= MAX_DEPTH:
        return None
    if not (options := _parse_options(reading)):
        return None
    whole = pyarrow.json.ReadOptions(use_threads=False, block_size=len(lines) + 1)
    try:
        table = pyarrow.json.read_json(pa.BufferReader(lines.data), whole, options)
        table.validate(full=True)  # The parser lets invalid UTF-8 through.
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return None
    (batch,) = table.combine_chunks().to_batches()
    texts, *kept = (_field(batch, name) for name in reading.field_names)
    if texts.null_count:
        return None
    types = (each.type or pa.string() for each in reading.keep)  # The text may be kept, untyped.
    return Records(texts, tuple(map(pa.Array.cast, kept, types)))


def _field(batch: pa.RecordBatch, name: str) -> pa.Array:
    column = batch.column(name)
    return column.fill_null(nested_column(batch, name)) if "." in name else column


@functools.lru_cache(maxsize=4)
def _parse_options(reading: Reading) -> pyarrow.json.ParseOptions | None:
    """Options that ask for each field both by its whole name and by its dotted path."""
    tree: dict[str, Any] = {}
    for name, kind in dict([*reading.keep, (reading.text_field, pa.large_string())]).items():
        for *outer, inner in {(name,), tuple(name.split("."))}:
            branch: Any = tree
            for step in outer:
                branch = branch.setdefault(step, {}) if isinstance(branch, dict) else None
            if kind is None or not isinstance(branch, dict) or inner in branch:
                return None
            if reading.rules > 1 and field_paths(kind):
                return None  # Arrow would drop the fields that the struct lacks.
            branch[inner] = kind

    def fields(branch: dict[str, Any]) -> list[tuple[str, pa.DataType]]:
        return [(k, pa.struct(fields(v)) if isinstance(v, dict) else v) for k, v in branch.items()]

    return pyarrow.json.ParseOptions(pa.schema(fields(tree)), unexpected_field_behavior="ignore")
