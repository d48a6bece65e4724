"""How an output lays its rows out."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, fields, replace
from pkgutil import resolve_name
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa

from tokenmill.corpus.files import Kept
from tokenmill.manifest import LayoutEntry, Manifest
from tokenmill.storage import Place
from tokenmill.tokenization.rows import Rows, id_type
from tokenmill.work.files import Writer

COLUMN = "input_ids"
SHARD_TOKENS = 1 << 30
"""The default bound, which keeps a file within the 5 GB that S3 can move."""
FORMATS = {
    "parquet": "tokenmill.output.shards.parquet:PARQUET",
    "megatron": "tokenmill.output.shards.flat:MEGATRON",
    "bin": "tokenmill.output.shards.flat:BIN",
}

Write = Callable[[Rows], object]


class Format(NamedTuple):
    """An output format. Its functions take a shard's files, one for each suffix."""

    suffixes: tuple[str, ...]
    writing: Callable[[list[Writer], "Layout"], AbstractContextManager[Write]]
    read: Callable[[list[Place], "Layout"], Iterator[Rows]]


@dataclass(frozen=True, kw_only=True)
class Layout:
    """All that it takes to write a shard, or to read one."""

    vocab_size: int
    format: Any = "parquet"
    pack: int | None = None
    pad_id: int | None = None
    shard_size: int = SHARD_TOKENS
    keep: tuple[Kept, ...] = ()
    row_start: list[str] | None = None
    row_end: list[str] | None = None

    @classmethod
    def of(cls, manifest: Manifest) -> Self:
        """The layout that a manifest records. The manifest must have shards."""
        assert manifest.layout
        schema = pa.ipc.read_schema(pa.py_buffer(manifest.layout.kept_schema))
        given = {each.name: getattr(manifest.layout, each.name) for each in fields(cls)}
        return replace(cls(**given), keep=tuple(map(Kept, schema.names, schema.types)))

    def as_entry(self) -> LayoutEntry:
        given: dict[str, Any] = vars(self) | {"keep": {name: str(kind) for name, kind in self.keep}}
        kept_schema = pa.schema(self.keep).serialize().to_pybytes()
        return LayoutEntry(**given, dtype=np.dtype(self.dtype).name, kept_schema=kept_schema)

    @property
    def dtype(self) -> Any:
        return id_type(self.vocab_size)

    @property
    def schema(self) -> pa.Schema:
        """Of a table with a row for each document."""
        return pa.schema([(COLUMN, pa.list_(pa.from_numpy_dtype(self.dtype))), *self.keep])

    @property
    def file_format(self) -> Format:
        found: Format = resolve_name(FORMATS[self.format])
        return found

    @property
    def suffixes(self) -> tuple[str, ...]:
        return self.file_format.suffixes

    def read(self, shard: Place) -> Iterator[Rows]:
        """The documents of the shard whose first file this is."""
        stem = shard.name.removesuffix(self.suffixes[0])
        return self.file_format.read([shard.parent / (stem + end) for end in self.suffixes], self)
