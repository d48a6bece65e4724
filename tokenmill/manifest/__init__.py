"""manifest.json, which says what an output holds and how it was made.

Its types are checked as it is read. A default is what format version 1 means by omitting a field.
"""

import json
from typing import Annotated, Any, Literal, Self

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from tokenmill.errors import TokenmillError
from tokenmill.manifest.paths import PATH_OPTIONS, Rename, absolute_in
from tokenmill.settings.options import OPTIONS, RULES
from tokenmill.storage import Place
from tokenmill.version import __version__

FORMAT_VERSION = 2
"""Version 1 has only absolute paths, and lacks the fields that have defaults."""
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
        """Equals `InputFile.identity` for as long as the file is unchanged."""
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
        """The path without its suffix, which all the shard's files share."""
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
    """The figures of a whole output. `Summary` describes them."""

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
    """An output's manifest. Local paths are absolute in memory, and shortened in the file."""

    command: Literal["run", "count", "train", "encode"]
    rules: int = 1
    """The version of the defaults that the output was made with."""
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

    def with_paths(self, rename: Rename) -> Self:
        """A copy in which each path of the settings and of the inputs is renamed."""

        def renamed(value: Any) -> Any:
            return list(map(rename, value)) if isinstance(value, list) else rename(value)

        settings = {k: renamed(v) if k in PATH_OPTIONS else v for k, v in self.settings.items()}
        return replace(self.with_input_names(rename), settings=settings)

    def with_input_names(self, rename: Rename) -> Self:
        names = {each.path: new for each in self.inputs if (new := rename(each.path)) != each.path}

        def renamed(entries: list[Any]) -> list[Any]:
            return [replace(each, path=names.get(each.path, each.path)) for each in entries]

        if not names:
            return self
        shards = [replace(shard, inputs=renamed(shard.inputs)) for shard in self.shards]
        return replace(self, inputs=renamed(self.inputs), shards=shards)


def as_bytes(manifest: Manifest, shorten: Rename) -> bytes:
    """JSON with a line for each entry. `shorten` gives the stored form of each absolute path."""

    def lines(value: object) -> str:
        if isinstance(value, list) and value:
            return "[\n    " + ",\n    ".join(map(json.dumps, value)) + "\n  ]"
        if isinstance(value, dict) and value:
            pairs = (f"{json.dumps(key)}: {json.dumps(each)}" for key, each in value.items())
            return "{\n    " + ",\n    ".join(pairs) + "\n  }"
        return json.dumps(value)

    header = {"format": "tokenmill", "format_version": FORMAT_VERSION, "written_by": __version__}
    content = header | msgspec.to_builtins(manifest.with_paths(shorten))
    parts = (f"  {json.dumps(key)}: {lines(value)}" for key, value in content.items())
    return ("{\n" + ",\n".join(parts) + "\n}\n").encode()


def read(folder: Place) -> Manifest:
    return parse((folder / NAME).read_bytes(), folder)


def parse(data: bytes, folder: Place) -> Manifest:
    """The manifest of this folder, with every part checked."""
    try:
        content = json.loads(data)
        if not isinstance(content, dict) or content.get("format") != "tokenmill":
            raise ValueError("it names another format")
        if (version := content.get("format_version")) not in range(1, FORMAT_VERSION + 1):
            raise TokenmillError(
                f"{folder / NAME} has the format version {version}; upgrade tokenmill."
            )
        manifest = msgspec.convert(content, Manifest)
        if manifest.rules > RULES:
            raise TokenmillError(f"{folder / NAME} is from a later release; upgrade tokenmill.")
        for name in manifest.settings.keys() & OPTIONS.keys():
            OPTIONS[name].check(name, manifest.settings[name])
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        cause = str(error).rstrip(".")
        cause = (
            cause
            if len(cause) < 100
            else f"a name is of no known shape{cause[cause.rfind(' - at') :]}"
        )
        raise TokenmillError(
            f"{folder / NAME} is not a tokenmill manifest ({cause}); "
            "move it, or use another folder."
        ) from None
    return manifest.with_paths(absolute_in(folder))
