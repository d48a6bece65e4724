"""Reading a range of a file: its good records, with the bad ones refused or counted."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace

import pyarrow as pa

from tokenmill.corpus.blocks import RangeReader, TooLongError
from tokenmill.corpus.compression import CORRUPT
from tokenmill.corpus.files import FileRange, InputFile
from tokenmill.corpus.formats import FORMATS, format_of
from tokenmill.corpus.records import TOO_LONG, BadRecord, Records
from tokenmill.errors import TokenmillError, changed_while_read

LISTED_BAD_RECORDS = 100
"""For each file. More are only counted."""


@dataclass
class Tally:
    """What one piece, or one file, was found to hold."""

    documents: int = 0
    validation_documents: int = 0
    empty_documents: int = 0
    text_bytes: int = 0
    lines: int = 0
    skipped_records: int = 0
    bad_records: list[tuple[str, int, str]] = field(default_factory=list)
    """The unit, such as `line`, its number, and the cause."""

    def extend(self, later: "Tally") -> None:
        """Add the piece that follows."""
        room = LISTED_BAD_RECORDS - len(self.bad_records)
        self.bad_records += [(u, self.lines + n, cause) for u, n, cause in later.bad_records[:room]]
        for name, number in vars(later).items():
            if isinstance(number, int):
                setattr(self, name, getattr(self, name) + number)


def read_range(source: RangeReader, tally: Tally) -> Iterator[Records]:
    """The piece's good records, up to its file's limit. It tallies lines and bad records."""
    file = source.file_range.file
    left = file.limit.documents if file.limit else None
    reader = FORMATS[format_of(file, source.reading)].read(source)
    with naming(file), closing(reader):  # type: ignore[type-var]
        try:
            for found in reader:
                if isinstance(found, BadRecord):
                    if source.reading.on_bad_record != "skip":
                        raise _refusal(source, found)
                    tally.skipped_records += 1
                    if len(tally.bad_records) < LISTED_BAD_RECORDS:
                        tally.bad_records.append((source.unit, *found))
                elif left is not None and (left := left - len(found.texts)) <= 0:
                    yield found.slice(0, len(found.texts) + left)
                    break
                else:
                    yield found
        except TooLongError:
            raise _refusal(source, BadRecord(source.lines + 1, TOO_LONG)) from None
    tally.lines = source.lines
    _check_unchanged(file)


@contextmanager
def naming(file: InputFile) -> Iterator[None]:
    """Turn whatever is wrong with a file as a whole into a line that names it."""
    try:
        yield
    except (EOFError, OSError, UnicodeError, pa.ArrowException, *CORRUPT) as error:
        if isinstance(error, TokenmillError | MemoryError):
            raise
        _check_unchanged(file)
        detail = str(error).partition("\n")[0].rstrip(".")
        if isinstance(error, EOFError):
            cause = "the file is truncated; fetch it again"
        elif isinstance(error, OSError) and (error.errno or not isinstance(error, CORRUPT)):
            cause = error.strerror or f"cannot read it: {detail}"
        else:
            cause = f"corrupt, or not what its name says: {detail}"
        raise TokenmillError(f"{file.name}: {cause}.") from None


def _check_unchanged(file: InputFile) -> None:
    if file.place.CAN_SEEK and file.version and file.place.entry() != (file.bytes, file.version):
        raise changed_while_read(file.name)


def _refusal(source: RangeReader, bad: BadRecord) -> TokenmillError:
    before, file_range = Tally(), source.file_range
    if file_range.start:
        earlier = RangeReader(
            FileRange(file_range.file, 0, file_range.start),
            replace(source.reading, on_bad_record="skip"),
        )
        for _ in read_range(earlier, before):
            pass
    return TokenmillError(f"{source.name}, {source.unit} {before.lines + bad.line}: {bad.cause}")
