"""Input files, the ranges of them that tasks read, and the options of reading."""

from dataclasses import dataclass, field, fields, replace
from typing import Any, NamedTuple, Self

import pyarrow as pa

from tokenmill.errors import changed_while_read
from tokenmill.settings.options import RULES, Settings
from tokenmill.storage import Entry, Place

Declared = tuple[tuple[str, Any], ...]
"""Fields of `Reading` that differ for one file, with their values, as a dataset card sets them."""


class Limit(NamedTuple):
    """How much of the start of a file `--limit` takes."""

    documents: int
    text_bytes: int


@dataclass(frozen=True)
class InputFile:
    name: str
    """The file's name in messages and in the manifest."""
    place: Place = field(repr=False)
    bytes: int
    version: str
    """Changes whenever the content may have. Empty for the copy of a dataset in memory."""
    held_out: bool = False
    """Whether the whole file is for validation."""
    limit: Limit | None = None
    declared: Declared = ()
    listed: Entry | None = field(default=None, compare=False, repr=False)
    """The file as its folder's listing showed it, if it can be looked at again cheaply."""

    def declaring(self, declared: Declared) -> Self:
        """The file with options of its own, which its version shows."""
        version = f"{self.version} read with {dict(declared)}" if declared else self.version
        return replace(self, version=version, declared=self.declared + declared)

    def check_unchanged(self) -> None:
        if self.listed is not None and self.place.entry() != self.listed:
            raise changed_while_read(self.name)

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
    """How records become documents. Most fields are the options of the same names."""

    text_field: str = "text"
    input_format: str | None = None
    encoding: str = "utf-8"
    delimiter: str | None = None
    quoting: bool = True
    document: str | None = None
    separator: str | None = None
    on_bad_record: str = field(default="stop", repr=False)
    """Not in tasks' keys, so that a job that stopped at a bad record keeps its finished work."""
    keep: tuple[Kept, ...] = ()
    train_sample: float = 1
    validation: float = 0
    rules: int = RULES
    quote: str = '"'
    columns: tuple[str, ...] = ()
    """The names of the fields of CSV that has no header. Only a card sets this, and `quote`."""

    @classmethod
    def of(cls, settings: Settings, keep: tuple[Kept, ...] = ()) -> Self:
        given: dict[str, Any] = {f.name: getattr(settings, f.name, f.default) for f in fields(cls)}
        return replace(cls(**given), keep=keep)

    def for_file(self, file: InputFile) -> Self:
        return replace(self, **dict(file.declared)) if file.declared else self

    @property
    def field_names(self) -> list[str]:
        return [self.text_field, *(kept.name for kept in self.keep)]
