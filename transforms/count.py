"""Counting words and pairs. Words travel as partitions, which only name their files."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import apache_beam as beam
import numpy as np
from apache_beam.pvalue import AsList

from tokenmill.counts.chunk_cache import ChunkCache
from tokenmill.counts.stored import CountsFile, find_counts
from tokenmill.counts.tasks import (
    CountPortion,
    Partition,
    SpillStored,
    StorePartition,
    SumPartition,
)
from tokenmill.kernels.lattice import sum_pairs
from tokenmill.models import Model
from tokenmill.settings.options import OPTIONS
from tokenmill.storage import store_of
from tokenmill.transforms.base import Folder, PCollection, Transform, WritingTransform
from tokenmill.transforms.read import as_portions
from tokenmill.transforms.tasks import Deal, OnWorkers, Outcome, RunTasks


class CountWords(Transform):
    """Documents in, partitions of the distinct words and their counts out.

    Tasks exchange counts through `work`, a folder that all the workers share. `plus` adds stored
    counts to the sum. `cache` keeps what `WriteShards` needs to leave the input unread.
    """

    def __init__(
        self,
        model: Model,
        *,
        work: Folder,
        plus: Sequence[CountsFile] = (),
        cache: ChunkCache | None = None,
    ) -> None:
        super().__init__()
        self._rule, self._work, self._cache = model.word_rule, store_of(work), cache
        self.stored, self._folder = plus, self._work / "words"

    def expand(self, documents: PCollection) -> Any:
        task = partial(CountPortion, self._folder, rule=self._rule, cache=self._cache)
        tasks = as_portions(documents) | beam.Map(task).with_output_types(CountPortion)
        spilled = tasks | RunTasks(CountPortion, self._work)
        if self.stored:
            spilled = (spilled, self._spill_stored(documents.pipeline)) | beam.Flatten()
        return self._sum(spilled)

    def _spill_stored(self, pipeline: PCollection) -> PCollection:
        tasks = (SpillStored(self._folder, file, self._rule) for file in self.stored)
        return pipeline | Deal.of(SpillStored, tasks) | RunTasks(SpillStored, self._work)

    def _sum(self, spilled: PCollection) -> Any:
        folder = self._work / "sums"
        sums = Deal(SumPartition, SumPartition.plan, folder, self._rule.name, AsList(spilled))
        partitions = spilled.pipeline | sums | RunTasks(SumPartition, self._work)
        return self._give(partitions, spilled)


class ReadCounts(CountWords):
    """Gives the partitions of a weighted sum of stored counts. `work` is as for `CountWords`."""

    def __init__(
        self, model: Model, folders: Any, *, work: Folder, weights: Sequence[float] = ()
    ) -> None:
        sources = OPTIONS["counts"].check("counts", folders)
        weights = OPTIONS["weights"].check("weights", weights)
        super().__init__(model, work=work, plus=find_counts(sources, weights, model.word_rule.name))

    def expand(self, pipeline: PCollection) -> Any:
        return self._sum(self._spill_stored(pipeline))


class WriteCounts(WritingTransform):
    """Partitions in, the paths of their Parquet files out. `train --counts` reads the folder."""

    def __init__(self, model: Model, folder: Folder, *, work: Folder | None = None) -> None:
        super().__init__(folder, work)
        self._rule = model.word_rule.name

    def expand(self, partitions: PCollection) -> Any:
        self._claim_folder(partitions.pipeline)
        task = partial(StorePartition, self._folder, rule=self._rule)
        as_task = beam.Map(lambda partition: task(*partition)).with_output_types(StorePartition)
        stored = partitions | as_task | RunTasks(StorePartition, self._work)
        paths = stored | beam.Map(lambda each: str(each.file.place)).with_output_types(str)
        self._refuse_repeats(
            paths, lambda path: path, "Flatten the documents before one CountWords."
        )
        return self._give(paths, stored)


class CountPairs(beam.PTransform):  # type: ignore[misc]
    """Partitions in, one array out: the counts of all pairs of neighbouring symbols."""

    def __init__(self, model: Model) -> None:
        super().__init__()
        self._model = model

    def expand(self, partitions: PCollection) -> PCollection:
        model = self._model

        def count(partition: Partition, _: object) -> Outcome:
            return Outcome([model.count_pairs(partition[1].load())], {})

        combine = beam.CombineGlobally(lambda parts: sum_pairs(parts)).without_defaults()
        return (
            partitions
            | OnWorkers(count, np.ndarray)
            | "Sum" >> combine.with_output_types(np.ndarray)
        )
