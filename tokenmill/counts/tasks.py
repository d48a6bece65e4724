"""The tasks of counting. Each source of words writes spills, and each partition is then summed."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

import msgspec
import numpy as np
import pyarrow as pa
from msgspec import Struct

from tokenmill.corpus.documents import Documents, Labels, Ledger, Use
from tokenmill.corpus.shards import Portion
from tokenmill.corpus.tally import Account, metrics_of
from tokenmill.counts.chunk_cache import ChunkCache
from tokenmill.counts.counting import as_words_of, count_words, sum_counts
from tokenmill.counts.stored import CountsFile, write_counts
from tokenmill.counts.word_counts import Units, WordCounts
from tokenmill.errors import TokenmillError
from tokenmill.kernels.arrow import numbers_to_arrow
from tokenmill.kernels.dictionary import partition
from tokenmill.storage import Store
from tokenmill.tokenization.chunking import chunk
from tokenmill.tokenization.words import WordRule
from tokenmill.work.exchange import Parcel, Spill, in_order, parcels_for, receive, write_spill
from tokenmill.work.files import WrittenFile, as_batch
from tokenmill.work.task import Advance, Task, this_worker

_MOST_PARTITIONS = 32
"""The number is capped because summing each partition reads from every spill."""
_TEXT_FOR_EACH_PARTITION = 4 << 20


class Spilled(Struct, frozen=True):
    """The word counts of one portion, or of one file of stored counts."""

    spills: list[Spill]
    text_bytes: int
    """How much text the counts stand for."""
    accounts: Sequence[Account] = ()
    source: int = 0
    """Which of the `--counts` the file is from."""
    units: Units = Units()
    worker: tuple[str, int] = msgspec.field(default_factory=this_worker)


@dataclass(frozen=True)
class CountPortion(Task[Spilled]):
    portion: Portion
    rule: WordRule
    cache: ChunkCache | None = field(repr=False)

    @property
    def size(self) -> int:
        return self.portion.stored_bytes

    def run(self, advance: Advance) -> Spilled:
        ledger = Ledger(advance)
        documents = ledger.watch(self.portion.read())
        if self.cache:
            chunks = self.cache.keep(self.portion, chunk(documents, self.rule))
        else:
            chunks = chunk(map(_only_counted, documents), self.rule)
        spills, text_bytes = _spill(count_words(chunks), self.folder / self.key)
        return Spilled(spills, text_bytes, ledger.accounts)

    def metrics(self, result: Spilled) -> Mapping[str, int]:
        return metrics_of(result.accounts)


def _only_counted(batch: Documents) -> Documents:
    is_counted = batch.labels.uses == Use.COUNTED
    if is_counted.all():
        return batch
    texts = batch.texts.filter(numbers_to_arrow(is_counted))
    return Documents(texts, Labels(batch.labels.uses[is_counted]))


@dataclass(frozen=True)
class SpillStored(Task[Spilled]):
    file: CountsFile
    rule: WordRule

    @property
    def size(self) -> int:
        return self.file.entry.bytes

    def run(self, advance: Advance) -> Spilled:
        file = self.file
        tables = (each if file.has_words else as_words_of(each, self.rule) for each in file.read())
        spills, text_bytes = _spill(tables, self.folder / self.key)
        advance(self.size)
        units = Units(*(file.weight * each for each in file.units))
        return Spilled(spills, text_bytes, source=file.source, units=units)


def _spill(tables: Iterable[WordCounts], stem: Store) -> tuple[list[Spill], int]:
    spills, text_bytes = list[Spill](), 0
    for table in tables:
        words, counts, starts = partition(*table, _MOST_PARTITIONS)
        batch = WordCounts(words, counts).to_arrow()
        slots = (batch[start:stop] for start, stop in pairwise(starts))
        spills.append(write_spill(stem.parent / f"{stem.name}-{len(spills)}", slots))
        text_bytes += int(counts @ np.diff(words.offsets))
    return spills, text_bytes


class SummedCounts(Struct, frozen=True):
    """The counts of a partition's words. They stay in the work folder until they are asked for."""

    file: WrittenFile
    words: int
    distinct_words: int
    distinct_bytes: int
    rule: str
    """The name of the word rule that found the words."""
    units: Units

    def check_rule(self, rule: str) -> None:
        if rule != self.rule:
            raise TokenmillError(
                f"These words were made by {self.rule}, and this model needs {rule}; "
                "count them with the same model."
            )

    def load(self) -> WordCounts:
        tables = [WordCounts.from_arrow(as_batch(block)) for block in self.file.blocks()]
        return tables[0] if tables else sum_counts([])

    def to_arrow(self) -> pa.RecordBatch:
        """The columns `word` and `count`."""
        return self.load().to_arrow()

    def to_dict(self) -> dict[str, int]:
        return self.load().to_dict()


class Partition(NamedTuple):
    """The distinct words that hash alike. No word is in two partitions."""

    number: int
    counts: SummedCounts


@dataclass(frozen=True)
class SumPartition(Task[Partition]):
    number: int
    parcels: tuple[Parcel, ...]
    rule: str
    units: Units

    @classmethod
    def plan(cls, folder: Store, rule: str, sources: Sequence[Spilled]) -> Iterator["SumPartition"]:
        """A task for each partition. The text's size sets how many, whatever the workers."""
        text_bytes = sum(source.text_bytes for source in sources)
        partitions = min(
            1 << (text_bytes // _TEXT_FOR_EACH_PARTITION).bit_length(), _MOST_PARTITIONS
        )
        spills = in_order(spill for source in sources for spill in source.spills)
        weights = [unit for each in sources if each.text_bytes for unit in each.units] or [1]
        units = Units(min(weights), max(weights))
        for number in range(partitions):
            yield cls(folder, number, parcels_for(spills, number, partitions), rule, units)

    def run(self, advance: Advance) -> Partition:
        table = sum_counts(map(WordCounts.from_arrow, receive(self.parcels)))
        file = write_spill(self.folder / self.key, [table.to_arrow()]).file
        sizes = int(table.counts.sum()), table.words.rows, len(table.words.flat)
        return Partition(self.number, SummedCounts(file, *sizes, self.rule, self.units))

    def metrics(self, result: Partition) -> Mapping[str, int]:
        return {"words": result.counts.words, "distinct_words": result.counts.distinct_words}


class StoredPartition(Struct, frozen=True):
    name: str
    file: WrittenFile


@dataclass(frozen=True)
class StorePartition(Task[StoredPartition]):
    """Write a partition as Parquet."""

    number: int
    counts: SummedCounts
    rule: str

    def run(self, advance: Advance) -> StoredPartition:
        self.counts.check_rule(self.rule)
        name = f"words-{self.number:05}.parquet"
        place, table = self.place_for(name), self.counts.load().in_fixed_order()
        return StoredPartition(name, write_counts(table, place, self.rule, self.counts.units))
