"""Exchanging Arrow batches among many tasks, through files, so that Beam carries only offsets.

A sender writes a spill: one file with a slot for each range of keys. A receiver fetches its slots
from each spill in one ranged read.

    spill of sender 0    | slot 0 | slot 1  | slot 2 | slot 3 |
    spill of sender 1    | slot 0  | slot 1 | slot 2  | slot 3  |
                         '--- receiver 0 ---'--- receiver 1 ----'
"""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import NamedTuple

import pyarrow as pa
from msgspec import Struct

from tokenmill.storage import LocalPlace, Store
from tokenmill.work.files import WrittenFile, as_batch, as_block, creating

_REQUESTS_AHEAD = 16


class Spill(Struct, frozen=True):
    file: WrittenFile
    offsets: list[int]
    """Slot n is the bytes from `offsets[n]` up to `offsets[n + 1]`."""


class Parcel(NamedTuple):
    """Neighbouring slots of one spill."""

    file: WrittenFile
    start: int
    stop: int

    def fetch(self) -> list[pa.RecordBatch]:
        return list(map(as_batch, self.file.blocks(self.start, self.stop)))


def write_spill(place: Store, slots: Iterable[pa.RecordBatch]) -> Spill:
    offsets = [0]
    with creating(place) as file:
        for batch in slots:
            if len(batch):
                file.write_block(as_block(batch))
            offsets.append(file.bytes)
    return Spill(file.written, offsets)


def in_order(spills: Iterable[Spill]) -> list[Spill]:
    """Sort spills by name, so that a receiver's key does not depend on Beam's order."""
    return sorted(spills, key=lambda spill: spill.file.place.name)


def parcels_for(spills: Iterable[Spill], receiver: int, receivers: int) -> tuple[Parcel, ...]:
    """A receiver's equal share of the slots of every spill, but for those that are empty."""

    def parcel(spill: Spill) -> Parcel:
        slots = len(spill.offsets) - 1
        start, stop = (spill.offsets[n * slots // receivers] for n in (receiver, receiver + 1))
        return Parcel(spill.file, start, stop)

    return tuple(each for each in map(parcel, spills) if each.start < each.stop)


def receive(parcels: Sequence[Parcel]) -> Iterator[pa.RecordBatch]:
    """The parcels' batches, in order. From a bucket, several are on their way at once."""
    if not parcels or isinstance(parcels[0].file.place, LocalPlace):
        yield from (batch for parcel in parcels for batch in parcel.fetch())
        return
    with ThreadPoolExecutor(_REQUESTS_AHEAD) as pool:
        requests = (pool.submit(parcel.fetch) for parcel in parcels)
        coming = deque(islice(requests, _REQUESTS_AHEAD))
        while coming:
            yield from coming.popleft().result()
            coming += islice(requests, 1)
