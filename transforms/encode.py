"""Encoding documents with a saved tokenizer."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

import apache_beam as beam
import pyarrow as pa

from tokenmill.corpus.files import Kept
from tokenmill.corpus.shards import FileShard, Shard
from tokenmill.errors import TokenmillError
from tokenmill.output.shards import Layout
from tokenmill.output.shards.carrying import CarriedRows
from tokenmill.storage import Store
from tokenmill.tasks import Encoding
from tokenmill.tokenization.encoding import RowOptions, load_encoder
from tokenmill.tokenization.spec.saved import find_saved
from tokenmill.transforms.base import Folder, PCollection, Transform, fresh_folder, once
from tokenmill.transforms.read import as_shards
from tokenmill.work.board import Board

TokenizerSource: TypeAlias = str | os.PathLike[str] | beam.PCollection
"""A saved tokenizer's path, URL or Hub name, or the output of `TrainTokenizer`."""


@dataclass(frozen=True)
class WrittenShard:
    path: str
    documents: int
    tokens: int
    sha256: str


def _as_argument(tokenizer: TokenizerSource, options: RowOptions) -> object:
    """Workers load the tokenizer by its name, as Beam is slow to pickle anything large."""
    if isinstance(tokenizer, beam.PCollection):
        return beam.pvalue.AsSingleton(tokenizer)
    load_encoder(find_saved(tokenizer), options)
    return os.path.abspath(tokenizer) if os.path.exists(tokenizer) else os.fspath(tokenizer)


class _Encodings(dict[tuple[str, tuple[Kept, ...]], Encoding]):
    """Made as they are needed, since the tokenizer may not be trained until the pipeline runs."""

    def __init__(self, options: RowOptions) -> None:
        self._options = options

    def of(self, shard: Shard, tokenizer: str) -> Encoding:
        keep = shard.reading.keep if isinstance(shard, FileShard) else ()
        if (tokenizer, keep) not in self:
            size = load_encoder(find_saved(tokenizer), self._options).backend.vocab_size
            self[tokenizer, keep] = Encoding(
                tokenizer, self._options, Layout(vocab_size=size, keep=keep)
            )
        return self[tokenizer, keep]


class EncodeDocuments(Transform):
    """Documents in, Arrow tables out, with a row of `input_ids` for each document.

    `options` are those of rows, such as `add_eos=True`.
    """

    def __init__(self, tokenizer: TokenizerSource, **options: Any) -> None:
        super().__init__()
        self._options = RowOptions(**options)
        self._tokenizer = _as_argument(tokenizer, self._options)

    def expand(self, documents: PCollection) -> PCollection:
        encodings = _Encodings(self._options)

        def encode(shard: Shard, tokenizer: str) -> Iterator[pa.Table]:
            encoding = encodings.of(shard, tokenizer)
            for rows in encoding.rows_of(shard, []):
                yield pa.Table.from_batches([rows.to_arrow(encoding.layout.schema)])

        return as_shards(documents) | self._each(encode, self._tokenizer)


class WriteShards(Transform):
    """`ReadCorpus`'s shards in, a `WrittenShard` for each out. Rows keep the corpus's order."""

    def __init__(self, tokenizer: TokenizerSource, folder: Folder, **options: Any) -> None:
        super().__init__()
        self._options = RowOptions(**options)
        self._tokenizer = _as_argument(tokenizer, self._options)
        self._folder = fresh_folder(folder)

    def expand(self, shards: PCollection) -> PCollection:
        folder, encodings = self._folder, _Encodings(self._options)

        def write(shard: FileShard, tokenizer: str) -> Iterator[WrittenShard]:
            if not isinstance(shard, FileShard):
                raise TokenmillError(
                    "WriteShards takes the shards of ReadCorpus. For strings, which have no "
                    "order, use EncodeDocuments and beam.io.WriteToParquetBatched."
                )
            encoding = encodings.of(shard, tokenizer)
            for each in once(None, folder / shard.name, 0, partial(encoding.write, shard))[
                "shards"
            ]:
                ((name, sha256),) = each["checksums"].items()
                yield WrittenShard(str(folder / name), each["documents"], each["tokens"], sha256)

        return shards | self._each(write, self._tokenizer)


class StageShards(Transform):
    """Shards in. Writes their rows under their keys, and posts the results on the board."""

    def __init__(self, encoding: Encoding, folder: Store, board: Board) -> None:
        super().__init__(board)
        self._encoding, self._folder = encoding, folder

    def expand(self, shards: PCollection) -> PCollection:
        encoding, folder, board = self._encoding, self._folder, self._board

        def encode(shard: FileShard | CarriedRows) -> Iterator[str]:
            once(board, folder / shard.key, shard.stored_bytes, partial(encoding.write, shard))
            encoding.release(shard)
            yield shard.name

        return shards | self._each(encode)


class StageShuffled(Transform):
    """As `StageShards`, with the documents of all the shards shuffled among some buckets."""

    def __init__(
        self,
        encoding: Encoding,
        seed: int,
        spills: Store,
        buckets: list[Store],
        size: int,
        board: Board,
    ) -> None:
        super().__init__(board)
        self._arguments = encoding, seed, spills, buckets, size

    def expand(self, shards: PCollection) -> PCollection:
        (encoding, seed, folder, buckets, size), board = self._arguments, self._board

        def scatter(shard: FileShard) -> Iterator[tuple[str, Store]]:
            task = partial(encoding.scatter, shard, seed, len(buckets))
            once(board, folder / shard.key, shard.stored_bytes, task)
            encoding.release(shard)
            yield shard.name, folder / shard.key

        def gather(bucket: int, spills: list[Store]) -> Iterator[int]:
            task = partial(encoding.gather, spills, bucket, len(buckets), size)
            once(board, buckets[bucket], size, task)
            yield bucket

        return self._receive(shards | self._each(scatter), len(buckets), gather)
