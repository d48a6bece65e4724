"""Spill files, through which tasks exchange data, so that only the files' names need a shuffle.

A spill is an Arrow file whose record batches belong to the receiving tasks in turn.
"""

from collections.abc import Iterable, Iterator
from itertools import pairwise

import pyarrow as pa

from tokenmill.kernels.ragged import Array
from tokenmill.storage import Place, Store


def write_spill(
    rounds: Iterable[tuple[pa.RecordBatch, Array]], schema: pa.Schema, place: Store
) -> None:
    """Each round is some rows in order of receiver, and the offsets between the receivers."""
    with place.writing() as path, pa.ipc.new_file(str(path), schema) as writer:
        for rows, starts in rounds:
            for start, stop in pairwise(starts):
                writer.write(rows[start:stop])


def read_spills(places: Iterable[Place], receiver: int, receivers: int) -> Iterator[pa.RecordBatch]:
    for place in places:
        with place.open_arrow() as file:
            reader = pa.ipc.open_file(file)
            yield from map(reader.get_batch, range(receiver, reader.num_record_batches, receivers))
