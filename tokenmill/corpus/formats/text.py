"""Plain text: a document to a line, a paragraph or a file, or between separators."""

import numpy as np
import pyarrow as pa

from tokenmill.corpus.blocks import RangeReader
from tokenmill.corpus.files import InputFile, Reading
from tokenmill.corpus.formats.lines import line_cuts
from tokenmill.corpus.formats.sources import is_source, may_be_prose, names_a_language
from tokenmill.corpus.records import Reader, sift_arrays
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
    is_code = reading.rules > 1 and is_source(file.place.name)
    return reading.document or ("file" if is_code else "line")


def read(reader: RangeReader) -> Reader:
    reading, file = reader.reading, reader.file_range.file
    separator = reading.separator or _SEPARATORS.get(_unit(file, reading))
    is_in_doubt = separator is None and not reading.document and names_a_language(file.place.name)
    for block in reader.blocks(universal_newlines=True):
        if is_in_doubt and may_be_prose(block.data):
            raise TokenmillError(
                f"{file.name}: its ending may mean source code or a language; give --document "
                "file for code, or --input-format text --document line for a corpus."
            )
        if separator is not None:
            texts, starts, used = split_text(block, separator.encode(), is_last=reader.is_last)
            yield from _as_records(reader, texts, starts)
            reader.consume(used)
        elif reader.is_last and len(block):
            yield from _as_records(reader, ragged(block, np.array([0, len(block)])), np.array([0]))


def _as_records(reader: RangeReader, texts: Ragged, starts: Array) -> Reader:
    columns = [strings_to_arrow(texts), *(pa.nulls(texts.rows) for _ in reader.reading.keep)]
    return sift_arrays(columns, reader.reading, lambda row: reader.line_at(starts[row]))
