"""Shuffling documents across a corpus, with no task holding more than a shard's worth.

Each document draws a number from the seed and its place. The output is in the order of those
numbers: every shard sends its documents to the buckets of their ranges, and each bucket sorts.
"""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

from tokenmill.corpus.documents import Labels
from tokenmill.kernels.arrow import numbers_from_arrow, numbers_to_arrow
from tokenmill.kernels.ragged import Array, Ragged, concatenate
from tokenmill.kernels.xxh64 import hash_rows
from tokenmill.output.shards.layout import Layout
from tokenmill.storage import Place, Store
from tokenmill.storage.spills import read_spills, write_spill
from tokenmill.tokenization.rows import Rows

_BATCH_TOKENS = 1 << 20
_TOKENS_FOR_EACH_BUCKET = 1 << 16
"""A round waits for so many, as each bucket's part of it is a request on an object store."""
_LARGEST_ROUND_TOKENS = 64 << 20


def scatter(
    batches: Iterable[Rows], layout: Layout, seed: int, shard: str, buckets: int, to: Store
) -> None:
    """Write a shard's documents to a spill, by bucket."""
    name = np.frombuffer(shard.encode(), np.uint8)
    own_seed = int(hash_rows(name, np.array([0, len(name)]), seed)[0])
    bounds = np.array([(n << 64) // buckets for n in range(buckets)], np.uint64)
    schema = layout.schema.append(pa.field("", pa.uint8())).append(pa.field("", pa.uint64()))

    def rounds() -> Iterator[tuple[pa.RecordBatch, Array]]:
        done = 0
        for rows in _gathered(
            batches, min(buckets * _TOKENS_FOR_EACH_BUCKET, _LARGEST_ROUND_TOKENS)
        ):
            places = np.arange(done, done := done + rows.ids.rows)
            draws = hash_rows(places, np.arange(len(places) + 1), own_seed)
            order = np.argsort(draws, kind="stable")
            rows, draws = rows.take(order), draws[order]
            more = [numbers_to_arrow(rows.labels.uses), numbers_to_arrow(draws)]
            batch = pa.RecordBatch.from_arrays(
                rows.to_arrow(layout.schema).columns + more, schema=schema
            )
            yield batch, np.append(np.searchsorted(draws, bounds), len(draws))

    write_spill(rounds(), schema, to)


def gather(spills: Iterable[Place], bucket: int, buckets: int) -> Iterator[Rows]:
    """A bucket's documents, in their shuffled order."""
    draws: list[Array] = []

    def parts() -> Iterator[Rows]:
        for batch in filter(len, read_spills(spills, bucket, buckets)):
            ids, (_, (*kept, uses, numbers), _) = Rows.from_arrow(batch)
            draws.append(numbers_from_arrow(numbers, np.uint64))
            yield Rows(ids, Labels(numbers_from_arrow(uses, np.uint8), tuple(kept)))

    for rows in _gathered(parts(), np.inf):
        order = np.argsort(np.concatenate(draws), kind="stable")
        for some in np.array_split(order, len(rows.ids.flat) // _BATCH_TOKENS + 1):
            yield rows.take(some)


def _gathered(batches: Iterable[Rows], tokens: float) -> Iterator[Rows]:
    """Join batches until they have so many tokens."""
    ids: list[Ragged] = []
    labels: list[Labels] = []
    size = 0
    for batch in batches:
        ids.append(batch.ids)
        labels.append(batch.labels)
        if (size := size + len(batch.ids.flat)) >= tokens:
            yield Rows(concatenate(*ids), Labels.join(labels))
            ids, labels, size = [], [], 0
    if ids:
        joined = Rows(concatenate(*ids), Labels.join(labels))
        del ids
        yield joined
