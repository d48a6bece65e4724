"""Encoding documents with a saved tokenizer."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeAlias

import apache_beam as beam
import pyarrow as pa
from apache_beam.pvalue import AsList, AsSingleton

from tokenmill.corpus.documents import Ledger
from tokenmill.corpus.shards import FilePortion, Portion
from tokenmill.corpus.tally import metrics_of
from tokenmill.counts.chunk_cache import ChunkCache
from tokenmill.errors import TokenmillError, UsageError
from tokenmill.output.shards.carrying import CarriedRows
from tokenmill.output.shards.encoding import Encoded, EncodePortion, Encoding
from tokenmill.output.shards.shuffling import Gather, Relay, Scatter
from tokenmill.settings.config import checked_options, make_settings
from tokenmill.settings.options import FILE_OPTIONS, RULES, Settings
from tokenmill.transforms.base import Folder, PCollection, Transform, WritingTransform
from tokenmill.transforms.read import as_portions
from tokenmill.transforms.tasks import Deal, OnWorkers, Outcome, RunTasks
from tokenmill.work.task import Advance

TokenizerSource: TypeAlias = str | os.PathLike[str] | beam.PCollection
"""A saved tokenizer's path, URL or Hub name, or the output of `TrainTokenizer`."""
ROW_OPTIONS = ("template", "add_bos", "add_eos", "bos_token", "eos_token", "parse_special_tokens")
SHARD_OPTIONS = (*ROW_OPTIONS, "format", "pack", "shard_size", "shuffle", "rules")


def _checked(options: dict[str, Any], known: tuple[str, ...]) -> Settings:
    rules = options.pop("rules", RULES)
    given = checked_options(options, known + FILE_OPTIONS)
    others = {"inputs": ".", "output": ".", "tokenizer": "."}
    return replace(make_settings("encode", others | given), rules=rules)


class _Tokenizer:
    """A saved tokenizer, which is checked at once, or one that the pipeline itself trains."""

    def __init__(self, tokenizer: TokenizerSource, settings: Settings) -> None:
        self._settings, self._tokenizer = settings, tokenizer
        if not isinstance(tokenizer, beam.PCollection):
            name = os.path.abspath(tokenizer) if os.path.exists(tokenizer) else os.fspath(tokenizer)
            self.encoding = Encoding.of(name, settings)

    def as_argument(self) -> Any:
        """The tokenizer's `Encoding`, or a side input that gives it."""
        if not isinstance(self._tokenizer, beam.PCollection):
            return self.encoding
        load = beam.Map(Encoding.of, self._settings).with_output_types(Encoding)
        return AsSingleton(self._tokenizer | "Load" >> load)


class EncodeDocuments(Transform):
    """Documents in, Arrow tables out, with a row of `input_ids` for each document.

    `options` are those of rows, such as `add_eos=True`.
    """

    def __init__(self, tokenizer: TokenizerSource, **options: Any) -> None:
        super().__init__()
        self._tokenizer = _Tokenizer(tokenizer, _checked(options, ROW_OPTIONS))

    def expand(self, documents: PCollection) -> PCollection:
        def encode(portion: Portion, advance: Advance, encoding: Encoding) -> Outcome:
            schema, ledger = encoding.layout_with(portion.keep).schema, Ledger(advance)
            encoded = ledger.watch(encoding.encoder.encode(portion.read()))
            batches = [rows for rows in encoded if rows.ids.rows]
            tables = [pa.Table.from_batches([rows.to_arrow(schema)]) for rows in batches]
            tokens = sum(len(rows.ids.flat) for rows in batches)
            return Outcome(tables, metrics_of(ledger.accounts) | {"tokens": tokens})

        return as_portions(documents) | OnWorkers(encode, pa.Table, self._tokenizer.as_argument())


@dataclass(frozen=True)
class WrittenShard:
    path: str
    documents: int
    tokens: int
    sha256: str


def _written_shards(result: Encoded) -> Iterator[WrittenShard]:
    for shard in result.shards:
        file = shard.files[0]
        yield WrittenShard(str(file.place), shard.documents, shard.tokens, file.checksum)


class WriteShards(WritingTransform):
    """`ReadCorpus`'s portions in, a `WrittenShard` for each file out.

    `options` are those of rows, and `format`, `pack`, `shard_size` and `shuffle`. Shuffling needs
    `work`. `cache` is the one that `CountWords` was given.
    """

    def __init__(
        self,
        tokenizer: TokenizerSource,
        folder: Folder,
        *,
        work: Folder | None = None,
        cache: ChunkCache | None = None,
        **options: Any,
    ) -> None:
        self.tokenizer = _Tokenizer(tokenizer, settings := _checked(options, SHARD_OPTIONS))
        super().__init__(folder, work)
        self._cache, self._seed = cache, settings.shuffle
        if self._seed is not None and not work:
            raise UsageError("WriteShards needs a `work` folder to shuffle in.")

    def expand(self, portions: PCollection) -> Any:
        self._claim_folder(portions.pipeline)
        encoding, seed, work = self.tokenizer.as_argument(), self._seed, self._work
        if work and seed is not None:
            pipeline, spills = portions.pipeline, work / "shuffle"
            scattered = self._encode(portions, partial(Scatter, spills, seed=seed), encoding)
            relays = Deal(Relay, Relay.plan, spills, AsList(scattered))
            sources = AsList(scattered), AsList(pipeline | relays | RunTasks(Relay, work))
            gathers = Deal(Gather, Gather.plan, self._folder, encoding, *sources)
            results = (scattered, pipeline | gathers | RunTasks(Gather, work)) | beam.Flatten()
        else:
            results = self._encode(portions, partial(EncodePortion, self._folder), encoding)
        shards = results | beam.FlatMap(_written_shards).with_output_types(WrittenShard)
        self._refuse_repeats(shards, lambda shard: shard.path, "Give one ReadCorpus all inputs.")
        return self._give(shards, results)

    def _encode(self, portions: PCollection, task: partial[Any], encoding: Any) -> PCollection:
        def as_task(portion: object, encoding: Encoding, cache: ChunkCache | None) -> Any:
            if not isinstance(portion, FilePortion | CarriedRows):
                raise TokenmillError(
                    "WriteShards takes the portions of ReadCorpus. For strings, which have no "
                    "order, use EncodeDocuments and beam.io.WriteToParquetBatched."
                )
            return task(encoding, portion, cache)

        tasks = portions | beam.Map(as_task, encoding, self._cache).with_output_types(EncodePortion)
        return tasks | RunTasks(EncodePortion, self._work)
