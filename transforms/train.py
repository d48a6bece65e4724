"""Training inside a pipeline."""

from typing import Any

import apache_beam as beam

from tokenmill.models import Model
from tokenmill.models.training import Train
from tokenmill.transforms.base import Folder, PCollection, WritingTransform
from tokenmill.transforms.count import CountPairs
from tokenmill.transforms.tasks import Deal, RunTasks


class TrainTokenizer(WritingTransform):
    """Partitions in, one element out: the folder in which the tokenizer is saved.

    Merging is sequential, so one worker holds all the distinct words, or the `max_words` commonest.
    """

    def __init__(
        self,
        model: Model,
        folder: Folder,
        *,
        max_words: int | None = None,
        work: Folder | None = None,
    ) -> None:
        model.check_trainable()
        super().__init__(folder, work)
        self._model, self._max_words = model, max_words

    def expand(self, partitions: PCollection) -> Any:
        self._claim_folder(partitions.pipeline)
        pairs = [] if self._max_words else beam.pvalue.AsList(partitions | CountPairs(self._model))
        options = self._folder, self._model, self._max_words
        saved = (
            partitions.pipeline
            | Deal(Train, Train.plan, *options, beam.pvalue.AsList(partitions), pairs)
            | RunTasks(Train, self._work)
        )
        folder = saved | beam.Map(lambda each: str(each.folder)).with_output_types(str)
        return self._give(folder, saved)
