"""CSV and TSV, with a header. A kernel finds the sound rows, and Arrow parses those."""

import csv
import re
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv

from tokenmill.corpus.blocks import RangeReader
from tokenmill.corpus.records import BadRecord, Reader, columns_at, no_field, sift_arrays
from tokenmill.errors import TokenmillError
from tokenmill.kernels.csv_rows import BLANK, STRAY_QUOTE, find_rows
from tokenmill.kernels.ragged import Array

_DELIMITERS = ",;\t|"
_HEADER = re.compile(rb"(?:sep=.[\r\n])?(?:[ \t,;|]*+[\r\n])*+([^\r\n]*[^\s,;|][^\r\n]*+)")
_LONGEST_HEADER = 1 << 17


class _Header(NamedTuple):
    delimiter: str
    names: list[str]
    is_padded: bool = False
    """Whether spaces follow each delimiter, as in `id, text`. They are then no part of a value."""


def _read(usual: str, reader: RangeReader) -> Reader:
    reading, header = reader.reading, None
    if reading.columns:
        header = _Header(reading.delimiter or usual, list(reading.columns))
        if reading.text_field not in header.names:
            raise TokenmillError(f"{reader.name}: {no_field(reading.text_field, header.names)}")
    for block in reader.blocks():
        first = 0
        if not header:
            if not (line := _HEADER.match(block.data, endpos=min(len(block), _LONGEST_HEADER))):
                if block.tobytes().strip(b" \t\r\n,;|"):
                    raise TokenmillError(f"{reader.name}: its first line must name its fields.")
                reader.consume(len(block))
                continue
            header, first = _parse_header(bytes(line[1]), usual, reader), line.end()

        body, quote = block[first:], reading.quote if reading.quoting else None
        starts, fields, is_padding = find_rows(
            body, header.delimiter, quote, is_last=reader.is_last, is_padded=header.is_padded
        )
        done, expected = 0, len(header.names)
        for row in [*np.flatnonzero(fields != expected), len(fields)]:
            if done < row:
                span = slice(starts[done], starts[row])
                sound = body[span][~is_padding[span]] if header.is_padded else body[span]
                yield from _parse(reader, sound, starts[done:row] + first, header)
            if row < len(fields) and fields[row] != BLANK:
                yield BadRecord(reader.line_at(first + starts[row]), _flaw(fields[row], expected))
            done = row + 1
        reader.consume(first + starts[-1])


read_commas, read_tabs = partial(_read, ","), partial(_read, "\t")


def _parse_header(line: bytes, usual: str, reader: RangeReader) -> _Header:
    """Spreadsheets save with any of several delimiters. The right one shows the text field."""
    reading, text = reader.reading, line.decode(errors="replace")
    quoting: Any = csv.QUOTE_MINIMAL if reading.quoting else csv.QUOTE_NONE
    wanted = {name.casefold(): name for name in reading.field_names}

    def names_in(delimiter: str, is_padded: bool) -> list[str]:
        dialect = {"delimiter": delimiter, "quotechar": reading.quote, "quoting": quoting}
        found = next(csv.reader([text], skipinitialspace=is_padded, **dialect))
        alike = [wanted.get(name.rstrip().casefold(), name) for name in found]
        return [own if like in found else like for own, like in zip(found, alike, strict=True)]

    delimiters = reading.delimiter or usual + _DELIMITERS
    for delimiter in delimiters:
        header = _Header(delimiter, names_in(delimiter, False))
        if reading.rules > 1 and delimiter != " ":
            padded = _Header(delimiter, names_in(delimiter, True), is_padded=True)
            plain, stripped = ({*wanted.values()} & {*each.names} for each in (header, padded))
            is_all_padded = {name[:1] for name in header.names[1:]} == {" "}
            header = padded if stripped > plain or (is_all_padded and stripped == plain) else header
        if reading.text_field in header.names:
            for name in reading.field_names:
                if header.names.count(name) > 1:
                    raise TokenmillError(f"{reader.name}: two of its fields are named {name!r}.")
            return header
    most = max((names_in(each, False) for each in delimiters), key=len)
    cause = no_field(reading.text_field, most)
    raise TokenmillError(
        f"{reader.name}: its first line, which must be the header, has {cause} "
        "Remove any title above the header."
    )


def _flaw(fields: int, expected: int) -> str:
    if fields == STRAY_QUOTE:
        return (
            "a quoted field does not end at its closing quote; if none is quoted, add --no-quoting."
        )
    return f"{fields} fields, but the header has {expected}; check the quotes and --delimiter."


def _parse(reader: RangeReader, rows: Array, starts: Array, header: _Header) -> Reader:
    """Parse sound rows. `starts` has their offsets in the block, for naming a bad one's line."""
    reading, names = reader.reading, header.names
    wanted = {name: str(names.index(name)) for name in reading.field_names if name in names}
    table = pyarrow.csv.read_csv(
        pa.BufferReader(rows.data),
        pyarrow.csv.ReadOptions(
            use_threads=False,
            block_size=len(rows) + 1,
            column_names=[str(number) for number in range(len(names))],
        ),
        pyarrow.csv.ParseOptions(
            delimiter=header.delimiter,
            quote_char=reading.quote if reading.quoting else False,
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
    columns = columns_at(batch.rename_columns(list(wanted)), reading.field_names)
    return sift_arrays(columns, reading, lambda row: reader.line_at(starts[row]))
