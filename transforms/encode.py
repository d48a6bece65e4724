"""Encoding documents with a saved tokenizer."""

import os
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any, TypeAlias

import apache_beam as beam
import pyarrow as pa

from tokenmill.board import Board
from tokenmill.chunk_cache import ChunkCache
from tokenmill.corpus.shards import FileShard, Shard
from tokenmill.encoding import RowOptions, load_encoder
from tokenmill.errors import TokenmillError
from tokenmill.saved import find_saved
from tokenmill.tasks import WrittenShard, encode_shard
from tokenmill.transforms.base import PCollection, Transform, fresh_folder, reporter
from tokenmill.transforms.read import as_shards

TokenizerSource: TypeAlias = str | os.PathLike[str] | beam.PCollection
"""A saved tokenizer's path or Hub name, or the output of `TrainTokenizer`."""


def _as_argument(tokenizer: TokenizerSource, options: RowOptions) -> object:
    """Workers load the tokenizer by its name, as Beam is slow to pickle anything large."""
    if isinstance(tokenizer, beam.PCollection):
        return beam.pvalue.AsSingleton(tokenizer)
    load_encoder(find_saved(Path(tokenizer)), options)
    return os.path.abspath(tokenizer) if os.path.exists(tokenizer) else os.fspath(tokenizer)


class EncodeDocuments(Transform):
    """Documents in, Arrow tables out, with a row of `input_ids` for each document.

    `options` are those of rows, such as `add_eos=True`.
    """

    def __init__(self, tokenizer: TokenizerSource, **options: Any) -> None:
        super().__init__()
        self._options = RowOptions(**options)
        self._tokenizer = _as_argument(tokenizer, self._options)

    def expand(self, documents: PCollection) -> PCollection:
        options = self._options

        def encode(shard: Shard, tokenizer: str) -> Iterator[pa.Table]:
            for rows in load_encoder(find_saved(Path(tokenizer)), options).encode(shard.read()):
                yield pa.Table.from_batches([rows.table])

        return as_shards(documents) | self._each(encode, self._tokenizer)


class WriteShards(Transform):
    """`ReadCorpus`'s shards in, a `WrittenShard` for each out. Rows keep the corpus's order."""

    def __init__(
        self,
        tokenizer: TokenizerSource,
        folder: str | os.PathLike[str],
        *,
        cache: ChunkCache | None = None,
        board: Board | None = None,
        **options: Any,
    ) -> None:
        super().__init__(board)
        self._options = RowOptions(**options)
        self._tokenizer = _as_argument(tokenizer, self._options)
        self._folder, self._cache = fresh_folder(folder), cache

    def expand(self, shards: PCollection) -> PCollection:
        folder, cache, board, options = self._folder, self._cache, self._board, self._options

        def write(shard: FileShard, tokenizer: str) -> Iterator[WrittenShard]:
            if not isinstance(shard, FileShard):
                raise TokenmillError(
                    "WriteShards takes the shards of ReadCorpus. For strings, which have no "
                    "order, use EncodeDocuments and beam.io.WriteToParquetBatched."
                )
            encoder = load_encoder(find_saved(Path(tokenizer)), options)
            written = encode_shard(shard, encoder, folder, cache, reporter(board, shard.name))
            if board:
                board.post(shard.name, asdict(written))
            yield written

        return shards | self._each(write, self._tokenizer)
