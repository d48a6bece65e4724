"""Encoding documents with a saved tokenizer."""

import os
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TypeAlias

import apache_beam as beam
import pyarrow as pa

from tokenmill.board import Board
from tokenmill.chunk_cache import ChunkCache
from tokenmill.chunking import chunk
from tokenmill.corpus.shards import FileShard, Shard
from tokenmill.encoder import load_encoder
from tokenmill.errors import TokenmillError
from tokenmill.tasks import WrittenShard, encode_shard
from tokenmill.transforms.base import PCollection, Transform, reporter
from tokenmill.transforms.read import as_shards

TokenizerSource: TypeAlias = str | os.PathLike[str] | beam.PCollection
"""A saved tokenizer's path, or the output of `TrainTokenizer`."""


def _as_argument(tokenizer: TokenizerSource) -> object:
    """Workers load the tokenizer from its path, as Beam is slow to pickle anything large."""
    if isinstance(tokenizer, beam.PCollection):
        return beam.pvalue.AsSingleton(tokenizer)
    load_encoder(Path(tokenizer))
    return os.path.abspath(tokenizer)


class EncodeDocuments(Transform):
    """Documents in, Arrow tables out, with a row of `input_ids` for each document."""

    def __init__(self, tokenizer: TokenizerSource) -> None:
        super().__init__()
        self._tokenizer = _as_argument(tokenizer)

    def expand(self, documents: PCollection) -> PCollection:
        def encode(shard: Shard, tokenizer: str) -> Iterator[pa.Table]:
            encoder = load_encoder(Path(tokenizer))
            for rows in encoder.encode(chunk(shard.read(), encoder.split)):
                yield pa.Table.from_batches([rows])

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
    ) -> None:
        super().__init__(board)
        self._tokenizer = _as_argument(tokenizer)
        self._folder, self._cache = Path(folder).absolute(), cache

    def expand(self, shards: PCollection) -> PCollection:
        folder, cache, board = self._folder, self._cache, self._board

        def write(shard: FileShard, tokenizer: str) -> Iterator[WrittenShard]:
            if not isinstance(shard, FileShard):
                raise TokenmillError(
                    "WriteShards takes the shards of ReadCorpus. For strings, which have no "
                    "order, use EncodeDocuments and beam.io.WriteToParquetBatched."
                )
            encoder = load_encoder(Path(tokenizer))
            written = encode_shard(shard, encoder, folder, cache, reporter(board, shard.name))
            if board:
                board.post(shard.name, asdict(written))
            yield written

        return shards | self._each(write, self._tokenizer)
