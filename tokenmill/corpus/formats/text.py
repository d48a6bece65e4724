"""Plain text: a document to a line, a paragraph or a file, or between separators."""

import numpy as np
import pyarrow as pa

from tokenmill.corpus.blocks import RangeReader
from tokenmill.corpus.files import InputFile, Reading
from tokenmill.corpus.formats.lines import line_cuts
from tokenmill.corpus.formats.sources import is_source, may_be_prose
from tokenmill.corpus.records import Reader, sift, slicer
from tokenmill.errors import TokenmillError
from tokenmill.kernels.arrow import strings_to_arrow
from tokenmill.kernels.ragged import Array, Ragged, ragged
from tokenmill.kernels.text_documents import split_text

_SEPARATORS = {"line": "\n", "paragraph": ""}


def cuts(file: InputFile, reading: Reading, parts: int) -> list[int] | None:
    if reading.separator or (unit := _unit(file, reading.for_file(file))) == "paragraph":
        return None
    return line_cuts(file, reading, parts) if unit == "line" else []


def _unit(file: InputFile, reading: Reading) -> str:
    if reading.document or reading.rules == 1 or not is_source(file.place.name):
        return reading.document or "line"
    if may_be_prose(file):
        raise TokenmillError(
            f"{file.name}: its ending may mean source code or a language; "
            "give --document file for code, or --document line for a corpus."
        )
    return "file"


def read(reader: RangeReader) -> Reader:
    reading = reader.reading
    separator = reading.separator or _SEPARATORS.get(_unit(reader.file_range.file, reading))
    for block in reader.blocks(universal_newlines=True):
        if separator is not None:
            texts, starts, used = split_text(block, separator.encode(), is_last=reader.is_last)
            yield from _as_records(reader, texts, starts)
            reader.consume(used)
        elif reader.is_last and len(block):
            yield from _as_records(reader, ragged(block, np.array([0, len(block)])), np.array([0]))


def _as_records(reader: RangeReader, texts: Ragged, starts: Array) -> Reader:
    columns = [strings_to_arrow(texts)]
    columns += [pa.nulls(texts.rows)] * len(reader.reading.keep)
    return sift(
        slicer(columns),
        range(texts.rows),
        reader.reading,
        lambda row: reader.line_at(starts[row]),
    )
