"""Plain text: a document to a line, a paragraph or a file, or between separators."""

import numpy as np
import pyarrow as pa

from tokenmill.arrow import strings_to_arrow
from tokenmill.corpus.formats.lines import line_cuts
from tokenmill.corpus.pieces import InputFile, Reading
from tokenmill.corpus.records import Reader, sift, slicer
from tokenmill.corpus.source import Source
from tokenmill.kernels.ragged import Array, Ragged, ragged
from tokenmill.kernels.text_documents import split_text

_SEPARATORS = {"line": "\n", "paragraph": ""}


def cuts(file: InputFile, reading: Reading, parts: int) -> list[int] | None:
    if reading.separator or reading.document == "paragraph":
        return None
    return line_cuts(file, reading, parts) if reading.document == "line" else []


def read(source: Source) -> Reader:
    reading = source.reading
    separator = reading.separator or _SEPARATORS.get(reading.document)
    for block in source.blocks(universal_newlines=True):
        if separator is not None:
            texts, starts, used = split_text(block, separator.encode(), is_last=source.is_last)
            yield from _as_records(source, texts, starts)
            source.consume(used)
        elif source.is_last and len(block):
            yield from _as_records(source, ragged(block, np.array([0, len(block)])), np.array([0]))


def _as_records(source: Source, texts: Ragged, starts: Array) -> Reader:
    columns = [strings_to_arrow(texts)]
    columns += [pa.nulls(texts.rows)] * len(source.reading.keep)
    return sift(
        slicer(columns),
        range(texts.rows),
        source.reading.keep,
        lambda row: source.line_at(starts[row]),
    )
