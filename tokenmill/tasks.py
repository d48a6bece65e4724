"""What a worker does with one shard. The transforms are thin over these."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from tokenmill.chunk_cache import ChunkCache
from tokenmill.chunking import ChunkBatch, TextTotals, chunk
from tokenmill.corpus.shards import Shard
from tokenmill.counting import as_words_of, count_words, spill
from tokenmill.counts import CountsFile, read_counts
from tokenmill.encoding import Encoder, Rows
from tokenmill.files import sha256
from tokenmill.parquet import write_rows
from tokenmill.splits import Split

Batch = TypeVar("Batch", ChunkBatch, Rows)
Advance = Callable[[int], object]
"""Called with each further number of stored bytes that is done."""


@dataclass(frozen=True)
class WrittenShard:
    path: str
    totals: TextTotals
    tokens: int
    sha256: str


class _Meter:
    def __init__(self, advance: Advance) -> None:
        self._advance = advance
        self.totals = TextTotals()

    def watch(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        for batch in batches:
            yield batch
            self.totals += batch.totals
            self._advance(batch.stored_bytes)


def count_shard(
    shard: Shard, split: Split, path: Path, cache: ChunkCache | None, advance: Advance
) -> TextTotals:
    """Write a shard's word counts to a spill file."""
    meter = _Meter(advance)
    batches = meter.watch(chunk(shard.read(), split))
    spill(count_words(cache.keep(shard.name, batches) if cache else batches), path)
    return meter.totals


def respill_counts(file: CountsFile, split: Split, path: Path) -> None:
    """Write stored counts to a spill file."""
    tables = read_counts(file.path, file.weight)
    spill(tables if file.is_split else (as_words_of(table, split) for table in tables), path)


def encode_shard(
    shard: Shard, encoder: Encoder, folder: Path, cache: ChunkCache | None, advance: Advance
) -> WrittenShard:
    """Write a shard's rows to a Parquet file in the folder."""
    meter, path = _Meter(advance), folder / f"{shard.name}.parquet"
    cached = cache and cache.take(shard.name)
    batches = encoder.encode_chunks(cached) if cached else encoder.encode(shard.read())
    tokens = write_rows((rows.table for rows in meter.watch(batches)), encoder.schema, path)
    return WrittenShard(str(path), meter.totals, tokens, sha256(path))
