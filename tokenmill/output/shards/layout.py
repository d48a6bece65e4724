"""Encoded documents, and how an output lays them out."""

import base64
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa

from tokenmill.corpus.files import Kept
from tokenmill.storage import Place, Store
from tokenmill.tokenization.rows import Rows, id_type

COLUMN = "input_ids"
SHARD_TOKENS = 1 << 30
"""The default bound, which keeps a file within the 5 GB that S3 can move."""


@dataclass(frozen=True, kw_only=True)
class Layout:
    """All that it takes to write a shard, or to read one."""

    vocab_size: int
    format: str = "parquet"
    pack: int | None = None
    pad_id: int | None = None
    shard_size: int = SHARD_TOKENS
    keep: tuple[Kept, ...] = ()

    @property
    def dtype(self) -> Any:
        return id_type(self.vocab_size)

    @property
    def schema(self) -> pa.Schema:
        """Of a row for each document."""
        return pa.schema([(COLUMN, pa.list_(pa.from_numpy_dtype(self.dtype))), *self.keep])

    def to_json(self) -> dict[str, Any]:
        """`kept_schema` is Arrow's encoding of the types, which their names do not give back."""
        encoded = base64.b64encode(pa.schema(self.keep).serialize()).decode()
        keep = {"keep": {name: str(kind) for name, kind in self.keep}, "kept_schema": encoded}
        return asdict(self) | {"dtype": np.dtype(self.dtype).name} | keep

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Self:
        schema = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(saved["kept_schema"])))
        given = {name: saved[name] for name in cls.__dataclass_fields__}
        return replace(cls(**given), keep=tuple(map(Kept, schema.names, schema.types)))


Write = Callable[[Rows], object]


class Format(NamedTuple):
    """An output format. Its functions take a shard's files, one for each suffix."""

    suffixes: tuple[str, ...]
    writing: Callable[[list[Store], Layout], AbstractContextManager[Write]]
    read: Callable[[list[Place], Layout], Iterator[Rows]]
