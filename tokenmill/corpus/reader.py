"""Reading a range of a file: its good records, with the bad ones refused or counted."""

import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from itertools import takewhile

import numpy as np
import pyarrow as pa

from tokenmill.corpus.blocks import RangeReader, TooLongError
from tokenmill.corpus.compression import CORRUPT
from tokenmill.corpus.files import FileRange, InputFile, Reading
from tokenmill.corpus.formats import FORMATS, format_of
from tokenmill.corpus.records import TOO_LONG, BadRecord, Records
from tokenmill.corpus.tally import LISTED_BAD_RECORDS, Tally
from tokenmill.errors import TokenmillError
from tokenmill.kernels.arrow import offsets_in


def read_range(reader: RangeReader) -> Iterator[Records | Tally]:
    """The range's good records, up to its file's limit, then a tally of lines and bad records."""
    file = reader.file_range.file
    left = file.limit.documents if file.limit else sys.maxsize
    skipped, listed = 0, list[tuple[str, int, str]]()
    parsed = FORMATS[format_of(file, reader.reading)].read(reader)
    with naming(file), closing(parsed):  # type: ignore[type-var]
        try:
            for found in takewhile(lambda _: reader.position < reader.wanted.stop, parsed):
                if isinstance(found, Records):
                    if reader.position in reader.wanted:
                        yield found if left >= len(found.texts) else found.slice(0, left)
                    if reader.unit == "row":
                        reader.position += int(np.ptp(offsets_in(found.texts))) + len(found.texts)
                    if (left := left - len(found.texts)) <= 0:
                        break
                elif reader.position in reader.wanted:
                    if reader.reading.on_bad_record != "skip":
                        raise _refusal(reader, found)
                    skipped += 1
                    listed += [(reader.unit, *found)] * (skipped <= LISTED_BAD_RECORDS)
        except TooLongError:
            raise _refusal(reader, BadRecord(reader.lines + 1, TOO_LONG)) from None
    file.check_unchanged()
    lines = reader.lines if reader.file_range.stop < file.bytes else 0  # For the ranges after it.
    yield Tally(lines=lines, skipped_records=skipped, bad_records=tuple(listed))


def read_records(file: InputFile, reading: Reading) -> Iterator[Records]:
    """The good records of a whole file."""
    found = read_range(RangeReader(FileRange.whole(file), reading))
    return (each for each in found if isinstance(each, Records))


@contextmanager
def naming(file: InputFile) -> Iterator[None]:
    """Turn whatever is wrong with a file as a whole into a line that names it."""
    try:
        yield
    except (EOFError, OSError, UnicodeError, pa.ArrowException, *CORRUPT) as error:
        if isinstance(error, TokenmillError | MemoryError):
            raise
        file.check_unchanged()
        detail = str(error).partition("\n")[0].rstrip(".")
        if isinstance(error, EOFError):
            cause = "the file is truncated; fetch it again"
        elif isinstance(error, OSError) and (error.errno or not isinstance(error, CORRUPT)):
            cause = error.strerror or f"cannot read it: {detail}"
        else:
            cause = f"corrupt, or not what its name says: {detail}"
        raise TokenmillError(f"{file.name}: {cause}.") from None


def _refusal(reader: RangeReader, bad: BadRecord) -> TokenmillError:
    """The error for a bad record. Its line number is found by reading the file up to the range."""
    start = FileRange(reader.file_range.file, 0, reader.file_range.start)
    before = RangeReader(start, replace(reader.reading, on_bad_record="skip"))
    for _ in read_range(before) if start.stop else ():
        pass
    return TokenmillError(f"{reader.name}, {reader.unit} {before.lines + bad.line}: {bad.cause}")
