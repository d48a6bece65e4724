"""Input files, the pieces of them that tasks read, and the options of reading."""

from dataclasses import dataclass, fields, replace
from typing import NamedTuple, Self

import pyarrow as pa

from tokenmill.settings.options import Settings
from tokenmill.storage import Place


class Limit(NamedTuple):
    """The first part of a file."""

    documents: int
    text_bytes: int


@dataclass(frozen=True)
class InputFile:
    name: str
    """How messages and the manifest call it."""
    place: Place
    bytes: int
    version: str
    """It is empty for a copy of a dataset, whose name says what it holds."""
    held_out: bool = False
    """Whether all of it is for validation."""
    limit: Limit | None = None

    @property
    def identity(self) -> tuple[object, ...]:
        """Files that agree in this give the same documents."""
        return self.name, self.bytes, self.version, self.held_out, self.limit and self.limit[0]


@dataclass(frozen=True)
class FileRange:
    """Whole records of one file, which take its stored bytes from `start` up to `stop`."""

    file: InputFile
    start: int
    stop: int
    copy: Place | None = None
    """Where they are unpacked, if the file can be read only from its start."""

    @classmethod
    def whole(cls, file: InputFile) -> Self:
        return cls(file, 0, file.bytes)


class Kept(NamedTuple):
    """A field that is carried beside the tokens."""

    name: str
    type: pa.DataType | None
    """None until it has been learned from the first records."""


@dataclass(frozen=True, kw_only=True)
class Reading:
    """How records become documents. Each field is an option."""

    text_field: str = "text"
    input_format: str | None = None
    encoding: str = "utf-8"
    delimiter: str | None = None
    quoting: bool = True
    document: str = "line"
    separator: str | None = None
    on_bad_record: str = "stop"
    keep: tuple[Kept, ...] = ()
    train_sample: float = 1
    validation: float = 0

    @classmethod
    def of(cls, settings: Settings, keep: tuple[Kept, ...] = ()) -> Self:
        given = {each.name: getattr(settings, each.name) for each in fields(cls)}
        return replace(cls(**given), keep=keep)

    @property
    def field_names(self) -> list[str]:
        return [self.text_field, *(kept.name for kept in self.keep)]
