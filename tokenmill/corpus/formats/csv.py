"""CSV and TSV, with a header. A kernel finds the sound rows, and Arrow parses those."""

import csv
import re
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from tokenmill.corpus.blocks import RangeReader
from tokenmill.corpus.records import BadRecord, Reader, no_field, sift, slicer
from tokenmill.errors import TokenmillError
from tokenmill.kernels.csv_rows import BLANK, STRAY_QUOTE, find_rows
from tokenmill.kernels.ragged import Array

_DELIMITERS = ",;\t|"
_HEADER = re.compile(rb"(?:sep=.[\r\n])?(?:[ \t,;|]*+[\r\n])*+([^\r\n]*[^\s,;|][^\r\n]*+)")
_LONGEST_HEADER = 1 << 17


def _read(usual: str, reader: RangeReader) -> Reader:
    names: list[str] = []
    for block in reader.blocks():
        first = 0
        if not names:
            if not (header := _HEADER.match(block.data, endpos=min(len(block), _LONGEST_HEADER))):
                if block.tobytes().strip(b" \t\r\n,;|"):
                    raise TokenmillError(f"{reader.name}: its first line must name its fields.")
                reader.consume(len(block))
                continue
            delimiter, names = _parse_header(bytes(header[1]), usual, reader)
            first = header.end()

        quoting = reader.reading.quoting
        starts, fields = find_rows(
            block[first:], delimiter, quoting=quoting, is_last=reader.is_last
        )
        starts += first
        done = 0
        for row in [*np.flatnonzero(fields != len(names)), len(fields)]:
            yield from _parse(reader, block, starts[done : row + 1], delimiter, names)
            if row < len(fields) and fields[row] != BLANK:
                yield BadRecord(reader.line_at(starts[row]), _flaw(fields[row], len(names)))
            done = row + 1
        reader.consume(starts[-1])


read_commas, read_tabs = partial(_read, ","), partial(_read, "\t")


def _parse_header(line: bytes, usual: str, reader: RangeReader) -> tuple[str, list[str]]:
    """Spreadsheets save with any of several delimiters. The right one shows the text field."""
    reading, text = reader.reading, line.decode(errors="replace")
    quoting: Any = csv.QUOTE_MINIMAL if reading.quoting else csv.QUOTE_NONE
    readings = {
        each: next(csv.reader([text], delimiter=each, quoting=quoting))
        for each in reading.delimiter or usual + _DELIMITERS
    }
    wanted = {name.casefold(): name for name in reading.field_names}
    for delimiter, found in readings.items():
        # A space before a name stays: the values have one too, which may or may not be text.
        alike = [wanted.get(name.rstrip().casefold(), name) for name in found]
        names = [own if like in found else like for own, like in zip(found, alike, strict=True)]
        if reading.text_field in names:
            for name in reading.field_names:
                if names.count(name) > 1:
                    raise TokenmillError(f"{reader.name}: two of its fields are named {name!r}.")
            return delimiter, names
    most = max(readings.values(), key=len)
    cause = no_field(reading.text_field, most)
    raise TokenmillError(f"{reader.name}: its first line, which must be the header, has {cause}")


def _flaw(fields: int, expected: int) -> str:
    if fields == STRAY_QUOTE:
        return (
            "a quoted field does not end at its closing quote; if none is quoted, add --no-quoting."
        )
    return f"{fields} fields, but the header has {expected}; check the quotes and --delimiter."


def _parse(
    reader: RangeReader, block: Array, starts: Array, delimiter: str, names: list[str]
) -> Reader:
    if len(starts) < 2:
        return
    reading, rows = reader.reading, block[starts[0] : starts[-1]]
    wanted = {name: str(names.index(name)) for name in reading.field_names if name in names}
    table = pyarrow.csv.read_csv(
        pa.BufferReader(rows.data),
        pyarrow.csv.ReadOptions(
            use_threads=False,
            block_size=len(rows) + 1,
            column_names=[str(number) for number in range(len(names))],
        ),
        pyarrow.csv.ParseOptions(
            delimiter=delimiter,
            quote_char='"' if reading.quoting else False,
            newlines_in_values=True,
        ),
        pyarrow.csv.ConvertOptions(
            check_utf8=False,
            column_types=dict.fromkeys(wanted.values(), pa.large_string()),
            include_columns=list(wanted.values()),
            null_values=[""],
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
        ),
    )
    (batch,) = table.combine_chunks().to_batches()
    columns = [
        batch.column(wanted[name]) if name in wanted else pa.nulls(len(batch))
        for name in reading.field_names
    ]
    yield from sift(
        slicer(columns), range(len(batch)), reading.keep, lambda row: reader.line_at(starts[row])
    )
