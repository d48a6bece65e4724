"""Counting words and pairs. Words travel as partitions: (number, `WordCounts`)."""

import uuid
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import apache_beam as beam

from tokenmill.corpus.shards import Shard
from tokenmill.counts import counting
from tokenmill.counts import word_counts as counts
from tokenmill.counts.chunk_cache import ChunkCache
from tokenmill.counts.word_counts import CountsFile, WordCounts
from tokenmill.kernels.lattice import sum_pairs
from tokenmill.kernels.ragged import Array
from tokenmill.models import Model
from tokenmill.settings.options import OPTIONS
from tokenmill.storage import Store, store_of
from tokenmill.tasks import count_shard, respill_counts
from tokenmill.transforms.base import Folder, PCollection, Spread, Transform, fresh_folder, once
from tokenmill.transforms.read import as_shards
from tokenmill.work.board import Advance, Board, Done
from tokenmill.work.keys import key_of

Partition = tuple[int, WordCounts]


class SpillWords(Transform):
    """Shards in, (name, spill) pairs out. A spill is named by its shard's key."""

    def __init__(
        self,
        model: Model,
        folder: Store,
        cache: ChunkCache | None = None,
        board: Board | None = None,
    ) -> None:
        super().__init__(board)
        self._model, self._folder, self._cache = model, folder, cache

    def expand(self, shards: PCollection) -> PCollection:
        model, folder, cache, board = self._model, self._folder, self._cache, self._board

        def count(shard: Shard) -> Iterator[tuple[str, Store]]:
            task = partial(count_shard, shard, model.word_rule, cache)
            once(board, folder / shard.key, shard.stored_bytes, task)
            yield shard.name, folder / shard.key

        return shards | self._each(count)


class SpillCounts(Transform):
    """Gives a (name, spill) pair for each file of stored counts."""

    def __init__(
        self, model: Model, files: Sequence[CountsFile], folder: Store, board: Board | None = None
    ) -> None:
        super().__init__(board)
        self._model, self._files, self._folder = model, files, folder

    def expand(self, pipeline: PCollection) -> PCollection:
        model, files, folder, board = self._model, self._files, self._folder, self._board

        def respill(number: int) -> Iterator[tuple[str, Store]]:
            file, spill = files[number], folder / key_of(files[number])
            once(board, spill, file.entry.bytes, partial(respill_counts, file, model.word_rule))
            yield f"{number:09}", spill

        return pipeline | Spread(range(len(files))) | self._each(respill)


class SumSpills(Transform):
    """(name, spill) pairs in, partitions out."""

    def expand(self, spills: PCollection) -> PCollection:
        def sum_partition(part: int, places: list[Store]) -> Iterator[Partition]:
            yield part, counting.sum_partition(places, part)

        return self._receive(spills, counting.PARTITIONS, sum_partition)


def _scratch_folder(work: Folder) -> Store:
    return store_of(work) / f"words-{uuid.uuid4().hex}"


class CountWords(Transform):
    """Documents in, partitions of the distinct words and their counts out.

    Tasks exchange counts through `work`, a folder that all the workers share. It can be deleted
    once the pipeline has run.
    """

    def __init__(self, model: Model, *, work: Folder) -> None:
        super().__init__()
        self._model, self._work = model, work

    def expand(self, documents: PCollection) -> PCollection:
        return (
            as_shards(documents)
            | SpillWords(self._model, _scratch_folder(self._work))
            | SumSpills()
        )


class ReadCounts(Transform):
    """Gives the partitions of a weighted sum of stored counts. `work` is as for `CountWords`."""

    def __init__(
        self, model: Model, folders: Any, *, work: Folder, weights: Sequence[float] = ()
    ) -> None:
        super().__init__()
        self._model, self._work = model, work
        sources = OPTIONS["counts"].check("counts", folders)
        self._files = counts.find_counts(sources, weights, model.word_rule.name)

    def expand(self, pipeline: PCollection) -> PCollection:
        return (
            pipeline
            | SpillCounts(self._model, self._files, _scratch_folder(self._work))
            | SumSpills()
        )


class WriteCounts(Transform):
    """Partitions in, the paths of their Parquet files out. `train --counts` reads the folder."""

    def __init__(self, model: Model, folder: Folder, *, board: Board | None = None) -> None:
        super().__init__(board)
        self._split = model.word_rule.name
        self._folder = store_of(folder) if board else fresh_folder(folder)

    def expand(self, partitions: PCollection) -> PCollection:
        split, folder, board = self._split, self._folder, self._board

        def write(partition: Partition) -> Iterator[str]:
            part, table = partition

            def task(target: Store, _: Advance) -> Done:
                counts.write_counts(table, target, split)
                sizes = int(table.counts.sum()), table.words.rows, len(table.words.flat)
                return Done(sizes, [target])

            once(board, folder / counts.file_name(part), 0, task)
            yield str(folder / counts.file_name(part))

        return partitions | self._each(write)


class CountPairs(Transform):
    """Partitions in, one array out: the counts of all pairs of neighbouring symbols."""

    def __init__(self, model: Model, *, board: Board | None = None) -> None:
        super().__init__(board)
        self._model = model

    def expand(self, partitions: PCollection) -> PCollection:
        model = self._model

        def count_pairs(partition: Partition) -> Iterator[Array]:
            yield model.count_pairs(partition[1])

        combine = beam.CombineGlobally(lambda parts: sum_pairs(parts)).without_defaults()
        return partitions | self._each(count_pairs) | "Sum" >> combine.with_output_types(Any)


class WritePairs(Transform):
    """`CountPairs`'s array in, written as it is in memory."""

    def __init__(self, place: Store, board: Board) -> None:
        super().__init__(board)
        self._place = place

    def expand(self, pairs: PCollection) -> PCollection:
        place, board = self._place, self._board

        def write(array: Array) -> Iterator[None]:
            def task(target: Store, _: Advance) -> Done:
                target.write_bytes(array.tobytes())
                return Done(len(array), [target])

            yield once(board, place, 0, task)

        return pairs | self._each(write)
