"""Counting words and pairs. Words travel as partitions: (number, `WordCounts`)."""

import os
import uuid
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import apache_beam as beam

from tokenmill import counting, counts
from tokenmill.board import Board
from tokenmill.chunk_cache import ChunkCache
from tokenmill.corpus.shards import Shard
from tokenmill.counts import WordCounts
from tokenmill.kernels.lattice import sum_pairs
from tokenmill.kernels.ragged import Array
from tokenmill.models import Model
from tokenmill.options import OPTIONS
from tokenmill.tasks import count_shard, respill_counts
from tokenmill.transforms.base import PCollection, Transform, fresh_folder, reporter
from tokenmill.transforms.read import as_shards

Partition = tuple[int, WordCounts]


class _SumSpills(Transform):
    """Paths of spill files in, partitions out."""

    def expand(self, spills: PCollection) -> PCollection:
        def address(path: str) -> Iterator[tuple[int, str]]:
            return ((part, path) for part in range(counting.PARTITIONS))

        def sum_partition(group: tuple[int, Iterable[str]]) -> Iterator[Partition]:
            part, paths = group
            tables = (
                each for path in sorted(paths) for each in counting.read_spill(Path(path), part)
            )
            yield part, counting.sum_counts(tables)

        return spills | beam.FlatMap(address) | beam.GroupByKey() | self._each(sum_partition)


def _scratch_folder(work: str | os.PathLike[str]) -> Path:
    return Path(work).absolute() / f"words-{uuid.uuid4().hex}"


class CountWords(Transform):
    """Documents in, partitions of the distinct words and their counts out.

    Tasks exchange counts through `work`, a folder that all the workers share. It can be deleted
    once the pipeline has run.
    """

    def __init__(
        self,
        model: Model,
        *,
        work: str | os.PathLike[str],
        cache: ChunkCache | None = None,
        board: Board | None = None,
    ) -> None:
        super().__init__(board)
        self._model, self._work, self._cache = model, work, cache

    def expand(self, documents: PCollection) -> PCollection:
        model, cache, board = self._model, self._cache, self._board
        folder = _scratch_folder(self._work)

        def count(shard: Shard) -> Iterator[str]:
            path = folder / shard.name
            totals = count_shard(shard, model.split, path, cache, reporter(board, shard.name))
            if board:
                board.post(shard.name, asdict(totals))
            yield str(path)

        return as_shards(documents) | self._each(count) | "Sum" >> _SumSpills(board)


class ReadCounts(Transform):
    """Gives the partitions of a weighted sum of stored counts. `work` is as for `CountWords`."""

    def __init__(
        self,
        model: Model,
        folders: Any,
        *,
        work: str | os.PathLike[str],
        weights: Sequence[float] = (),
        board: Board | None = None,
    ) -> None:
        super().__init__(board)
        self._model, self._work = model, work
        self._files = counts.find_counts(
            OPTIONS["counts"].check("counts", folders), weights, model.split.name
        )

    def expand(self, pipeline: PCollection) -> PCollection:
        model, files, board = self._model, self._files, self._board
        folder = _scratch_folder(self._work)

        def respill(number: int) -> Iterator[str]:
            path = folder / f"{number:09}"
            respill_counts(files[number], model.split, path)
            reporter(board, path.name)(files[number].path.stat().st_size)
            yield str(path)

        numbers = pipeline | beam.Create(range(len(files)))
        return numbers | self._each(respill) | "Sum" >> _SumSpills(board)


class WriteCounts(Transform):
    """Partitions in, the paths of their Parquet files out. `train --counts` reads the folder."""

    def __init__(
        self, model: Model, folder: str | os.PathLike[str], *, board: Board | None = None
    ) -> None:
        super().__init__(board)
        self._split, self._folder = model.split.name, fresh_folder(folder)

    def expand(self, partitions: PCollection) -> PCollection:
        split, folder, board = self._split, self._folder, self._board

        def write(partition: Partition) -> Iterator[str]:
            part, table = partition
            path = folder / counts.file_name(part)
            counts.write_counts(table, path, split)
            if board:
                board.post(path.name, [int(table.counts.sum()), len(table.counts)])
            yield str(path)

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
