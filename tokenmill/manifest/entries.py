"""The parts of a manifest. Their types are checked as it is read.

A default is what a manifest of format version 1 means by leaving the field out.
"""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

NAME = "manifest.json"
CARD, REPORT, REPORT_FIGURES = "README.md", "report.html", "report.json"

_PART = r"part-\d+(-\d+)*"
_NAMES = (
    r"README\.md|tokenizer/[^./\0][^/\0]*|counts/words-\d+\.parquet"
    rf"|data/(train|validation)/{_PART}\.(parquet|bin|idx|lengths)"
)
FileName = Annotated[str, Meta(pattern=rf"\A({_NAMES})\Z")]
OwnName = Annotated[str, Meta(pattern=rf"\A({_NAMES}|(manifest|report)\.json|report\.html)\Z")]
"""Every name that tokenmill writes. No other is ever removed, whatever a manifest says."""
GroupName = Annotated[str, Meta(pattern=rf"\A{_PART}\Z")]
Count = Annotated[int, Meta(ge=0)]


class FileEntry(Struct, frozen=True):
    bytes: Count
    sha256: str


class InputEntry(Struct, frozen=True, kw_only=True):
    path: str
    bytes: Count
    version: str
    held_out: bool
    limit: Count | None
    missing: bool
    """Whether the file is gone, and its documents are kept."""
    group: GroupName
    documents: Count
    validation_documents: Count
    empty_documents: Count
    text_bytes: Count
    skipped_records: Count
    overlapping_documents: Count = 0
    text_hash: str | None = None
    bad_records: list[dict[str, int | str]]

    @property
    def identity(self) -> tuple[object, ...]:
        """As `InputFile.identity`."""
        return self.path, self.bytes, self.version, self.held_out, self.limit

    def documents_in(self, split: str) -> int:
        held_out = self.validation_documents
        return held_out if split == "validation" else self.documents - held_out


class Trace(Struct, frozen=True):
    """Some documents of an input file, numbered among those that it has in one split."""

    path: str
    first: Count
    documents: Count


class ShardEntry(Struct, frozen=True, kw_only=True):
    path: FileName
    split: Literal["train", "validation"]
    group: GroupName
    documents: Count
    tokens: Count
    unknown_tokens: Count | None = None
    inputs: list[Trace]

    @property
    def stem(self) -> str:
        """What the names of the shard's files share."""
        return self.path.rpartition(".")[0]


class LayoutEntry(Struct, frozen=True, kw_only=True):
    vocab_size: Count
    format: Literal["parquet", "megatron", "bin"]
    pack: Count | None
    pad_id: Count | None
    shard_size: Count
    keep: dict[str, str]
    dtype: str
    kept_schema: bytes
    """Arrow's encoding of the kept fields' types, which their names do not give back."""
    row_start: list[str] | None = None
    row_end: list[str] | None = None
    """The tokens before and after each document's own."""


class Totals(Struct, frozen=True, omit_defaults=True):
    """As in `Summary`."""

    documents: Count | None = None
    validation_documents: Count | None = None
    empty_documents: Count | None = None
    overlapping_documents: Count | None = None
    text_bytes: Count | None = None
    skipped_records: Count | None = None
    words: Count | None = None
    distinct_words: Count | None = None
    trained_words: Count | None = None
    vocab_size: Count | None = None
    tokens: Count | None = None
    unknown_tokens: Count | None = None
    shards: Count | None = None


class Manifest(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """In memory, its local paths are absolute."""

    command: Literal["run", "count", "train", "encode"]
    rules: int = 1
    """As `Settings.rules`."""
    settings: dict[str, Any]
    totals: Totals
    inputs: list[InputEntry]
    shards: list[ShardEntry]
    files: dict[FileName, FileEntry]
    layout: LayoutEntry | None = None

    def __post_init__(self) -> None:
        if any(shard.path not in self.files for shard in self.shards):
            raise ValueError("a shard is not among its files")
        if self.shards and not self.layout:
            raise ValueError("it has shards and no layout")

    @property
    def all_names(self) -> list[str]:
        """Every file that tokenmill may have written in the manifest's folder."""
        return [NAME, REPORT, REPORT_FIGURES, *self.files]
