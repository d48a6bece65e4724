"""Shuffling documents across a corpus, with no task holding much more than a shard's worth.

Each document draws a 64-bit number from the seed, its shard and its position there. The output is
in the order of the draws, and each of its shards has one range of them.

    Scatter    encodes a portion, and spills its rows into 64 bands by their draws
    Relay      if there are more shards than bands, divides a part of one band among its shards
    Gather     sorts one range of draws, and writes it as a shard

Without the relays, every `Gather` would make a request to every spill.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count, groupby, pairwise

import numpy as np
import pyarrow as pa
from msgspec import Struct

from tokenmill.corpus.blocks import gathered
from tokenmill.corpus.documents import Labels, Ledger
from tokenmill.corpus.files import Kept
from tokenmill.corpus.plan import numbered, shard_bytes_for
from tokenmill.kernels.arrow import numbers_from_arrow, numbers_to_arrow
from tokenmill.kernels.ragged import Array, concatenate
from tokenmill.kernels.xxh64 import hash_rows
from tokenmill.output.shards.encoding import Encoded, EncodePortion, Encoding, EncodingTask
from tokenmill.storage import Store
from tokenmill.tokenization.rows import Rows
from tokenmill.work.exchange import Parcel, Spill, in_order, parcels_for, receive, write_spill
from tokenmill.work.task import Advance, Task

_BANDS = 64

_SPILL_BYTES = 160 << 20
"""About what a task holds at once."""
_BYTES_FOR_EACH_DOCUMENT = 32
"""What sorting takes besides the ids, so that a corpus of tiny documents has enough shards."""
_BATCH_TOKENS = 1 << 20

# On their way, rows are Arrow batches with these columns: the ids, any kept fields, use and draw.


@dataclass(frozen=True)
class Scatter(EncodePortion):
    seed: int

    def _store(self, rows: Iterable[Rows], ledger: Ledger) -> Encoded:
        bounds = [(band << 64) // _BANDS for band in range(_BANDS)]
        spills = _spill(self._with_draws(ledger.watch(rows)), bounds, self.folder / self.key)
        return Encoded(ledger.accounts, (), spills, self.size)

    def _with_draws(self, batches: Iterable[Rows]) -> Iterator[pa.RecordBatch]:
        schema = self.encoding.layout_with(self.portion.keep).schema
        for shard, some in groupby(batches, lambda rows: rows.labels.origin.shard):
            name, done = np.frombuffer(shard.encode(), np.uint8), 0
            seed = int(hash_rows(name, np.array([0, len(name)]), self.seed)[0])
            for rows in (each for each in some if each.ids.rows):
                positions = np.arange(done, done := done + rows.ids.rows)
                draws = hash_rows(positions, np.arange(len(positions) + 1), seed)
                batch = rows.to_arrow(schema).append_column("", numbers_to_arrow(rows.labels.uses))
                yield batch.append_column("", numbers_to_arrow(draws))


class Relayed(Struct, frozen=True):
    band: int
    spills: list[Spill]


@dataclass(frozen=True)
class Relay(Task[Relayed]):
    band: int
    shards: int
    """The number of shards in the band."""
    parcels: tuple[Parcel, ...]

    @classmethod
    def plan(cls, folder: Store, scattered: Sequence[Encoded]) -> Iterator["Relay"]:
        """A band gets as many relays as it has shards, so each holds about a shard's worth."""
        shards, spills = _shards_needed(scattered) // _BANDS, _spills_of(scattered)
        for band in range(_BANDS if shards > 1 else 0):
            parcels = parcels_for(spills, band, _BANDS)
            for start, stop in pairwise(len(parcels) * n // shards for n in range(shards + 1)):
                yield cls(folder, band, shards, parcels[start:stop])

    def run(self, advance: Advance) -> Relayed:
        bounds = [
            ((self.band * self.shards + n) << 64) // (_BANDS * self.shards)
            for n in range(self.shards)
        ]
        return Relayed(self.band, _spill(receive(self.parcels), bounds, self.folder / self.key))


@dataclass(frozen=True)
class Gather(EncodingTask):
    name: str
    parcels: tuple[Parcel, ...]
    share: int = field(repr=False)
    """This task's share of the progress bar, in bytes of input."""

    @classmethod
    def plan(
        cls, folder: Store, encoding: Encoding, scattered: Sequence[Encoded], relayed: list[Relayed]
    ) -> Iterator["Gather"]:
        shards, size = _shards_needed(scattered), sum(each.stored_bytes for each in scattered)
        sources = [_spills_of(scattered)]
        if shards > _BANDS:
            sources = [_spills_of(r for r in relayed if r.band == band) for band in range(_BANDS)]
        receivers = shards // len(sources)
        for number in range(shards):
            parcels = parcels_for(sources[number // receivers], number % receivers, receivers)
            yield cls(folder, encoding, numbered(number), parcels, size // shards)

    @property
    def size(self) -> int:
        return self.share

    def run(self, advance: Advance) -> Encoded:
        if not (batches := list(receive(self.parcels))):
            return Encoded()
        keep = tuple(Kept(field.name, field.type) for field in list(batches[0].schema)[1:-2])
        rows = _joined(batches)
        del batches
        *kept, uses, draws = rows.labels.kept
        rows = Rows(rows.ids, Labels(numbers_from_arrow(uses, np.uint8), tuple(kept)))
        order = np.argsort(numbers_from_arrow(draws, np.uint64), kind="stable")
        parts = np.array_split(order, len(rows.ids.flat) // _BATCH_TOKENS + 1)
        shards = list(self._write(self.name, map(rows.take, parts), keep))
        advance(self.size)
        return Encoded(shards=shards)


def _shards_needed(scattered: Sequence[Encoded]) -> int:
    """The number of shards for the text that was read: a divisor or a multiple of the bands."""
    tallies = [account.tally for each in scattered for account in each.accounts]
    size = sum(each.text_bytes + each.documents * _BYTES_FOR_EACH_DOCUMENT for each in tallies)
    shards = max(round(size / shard_bytes_for(size)), 1)
    return (
        _BANDS * math.ceil(shards / _BANDS) if shards > _BANDS else 1 << (shards - 1).bit_length()
    )


def _spills_of(results: Iterable[Encoded | Relayed]) -> list[Spill]:
    return in_order(spill for result in results for spill in result.spills)


def _joined(batches: Sequence[pa.RecordBatch]) -> Rows:
    ids, labels = zip(*map(Rows.from_arrow, batches), strict=True)
    return Rows(concatenate(*ids), Labels.join(labels))


def _spill(batches: Iterable[pa.RecordBatch], bounds: Sequence[int], stem: Store) -> list[Spill]:
    """Write rows to spills, in which slot n has the draws from `bounds[n]` up."""

    def in_slots(batch: pa.RecordBatch) -> tuple[pa.RecordBatch, Array]:
        draws = numbers_from_arrow(batch.columns[-1], np.uint64)
        order = np.argsort(draws, kind="stable")
        starts = np.append(np.searchsorted(draws[order], np.array(bounds, np.uint64)), len(draws))
        return Rows.from_arrow(batch).take(order).to_arrow(batch.schema), starts

    def write(number: int, held: list[tuple[pa.RecordBatch, Array]]) -> Spill:
        slots = (
            pa.concat_batches([batch[starts[slot] : starts[slot + 1]] for batch, starts in held])
            for slot in range(len(bounds))
        )
        return write_spill(stem.parent / f"{stem.name}-{number}", slots)

    runs = gathered(((in_slots(batch), batch.nbytes) for batch in batches), _SPILL_BYTES)
    return list(map(write, count(), runs))  # A loop would hold one run while it gathers the next.
