"""What a worker does with one shard. The transforms are thin over these."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import TypeVar

from tokenmill.corpus.documents import Documents, Labels, Use
from tokenmill.corpus.files import InputFile, Reading
from tokenmill.corpus.reader import Tally
from tokenmill.corpus.shards import Shard
from tokenmill.corpus.unpacking import unpack
from tokenmill.counts.chunk_cache import ChunkCache
from tokenmill.counts.counting import as_words_of, count_words, spill
from tokenmill.counts.word_counts import CountsFile, read_counts
from tokenmill.kernels.arrow import numbers_to_arrow
from tokenmill.output.shards import Layout, Rows, shuffling, write_rows
from tokenmill.output.shards.carrying import CarriedRows
from tokenmill.storage import Store
from tokenmill.tokenization.chunking import ChunkBatch, chunk
from tokenmill.tokenization.encoding import Encoder, RowOptions, load_encoder
from tokenmill.tokenization.spec.saved import find_saved
from tokenmill.tokenization.words import WordRule
from tokenmill.work.board import Advance, Done

Batch = TypeVar("Batch", Documents, ChunkBatch, Rows)


def watched(batches: Iterable[Batch], advance: Advance) -> Iterator[Batch]:
    for batch in batches:
        yield batch
        advance(batch.labels.stored_bytes)


def unpack_file(
    file: InputFile, reading: Reading, size: int, stem: Store, advance: Advance
) -> Done:
    copies, tally = unpack(file, reading, size, stem, advance)
    return Done({"copies": [copy.name for copy in copies], "tally": vars(tally)}, copies)


def count_shard(
    shard: Shard, split: WordRule, cache: ChunkCache | None, target: Store, advance: Advance
) -> Done:
    """Write a shard's word counts to a spill."""
    tallies: list[Tally] = []
    documents = watched(shard.read(tallies), advance)
    if cache:
        spill(count_words(cache.keep(shard.key, chunk(documents, split), tallies)), target)
    else:
        spill(count_words(chunk(map(_only_counted, documents), split)), target)
    return Done({"tallies": list(map(vars, tallies))}, [target])


def _only_counted(batch: Documents) -> Documents:
    is_counted = batch.labels.uses == Use.COUNTED
    if is_counted.all():
        return batch
    texts = batch.texts.filter(numbers_to_arrow(is_counted))
    return Documents(texts, Labels(batch.labels.uses[is_counted]))


def respill_counts(file: CountsFile, split: WordRule, target: Store, advance: Advance) -> Done:
    """Write stored counts to a spill."""
    tables = read_counts(file.place, file.weight)
    spill(tables if file.is_split else (as_words_of(table, split) for table in tables), target)
    advance(file.entry.bytes)
    return Done({}, [target])


@dataclass(frozen=True)
class Encoding:
    """All that a worker needs to turn shards into files."""

    tokenizer: str
    options: RowOptions
    layout: Layout
    cache: ChunkCache | None = None

    def rows_of(self, shard: Shard | CarriedRows, tallies: list[Tally]) -> Iterator[Rows]:
        if isinstance(shard, CarriedRows):
            return shard.read(self.layout)
        encoder = self._encoder
        cached = self.cache and self.cache.read(shard.key, tallies)
        return encoder.encode_chunks(cached) if cached else encoder.encode(shard.read(tallies))

    def write(self, shard: Shard | CarriedRows, stem: Store, advance: Advance) -> Done:
        """Write a shard's rows to files whose names begin with the stem's."""
        tallies: list[Tally] = []
        return self._write(watched(self.rows_of(shard, tallies), advance), tallies, stem)

    def scatter(
        self, shard: Shard, seed: int, buckets: int, spill: Store, advance: Advance
    ) -> Done:
        tallies: list[Tally] = []
        rows = watched(self.rows_of(shard, tallies), advance)
        shuffling.scatter(rows, self.layout, seed, shard.name, buckets, spill)
        return Done({"tallies": list(map(vars, tallies))}, [spill])

    def gather(
        self,
        spills: list[Store],
        bucket: int,
        buckets: int,
        size: int,
        stem: Store,
        advance: Advance,
    ) -> Done:
        done = self._write(watched(shuffling.gather(spills, bucket, buckets), advance), [], stem)
        advance(size)
        return done

    def release(self, shard: Shard | CarriedRows) -> None:
        """Free the room of a shard's cached chunks, once its rows are safe."""
        if self.cache:
            self.cache.release(shard.key)

    @cached_property
    def _encoder(self) -> Encoder:
        """Each of a runner's threads unpickles its own `Encoding`, and keeps it between tasks."""
        return load_encoder(find_saved(self.tokenizer), self.options)

    def _write(self, rows: Iterable[Rows], tallies: list[Tally], stem: Store) -> Done:
        written = write_rows(rows, self.layout, stem)
        result = {"tallies": list(map(vars, tallies)), "shards": list(map(asdict, written))}
        return Done(result, [stem.parent / name for shard in written for name in shard.checksums])
