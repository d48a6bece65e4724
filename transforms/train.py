"""Training inside a pipeline."""

from collections.abc import Iterator

import apache_beam as beam

from tokenmill.errors import TokenmillError
from tokenmill.kernels.ragged import Array
from tokenmill.models import Model
from tokenmill.transforms.base import Folder, PCollection, Transform, fresh_folder
from tokenmill.transforms.count import CountPairs, Partition


class TrainTokenizer(Transform):
    """Partitions in, one element out: the folder in which the tokenizer is saved.

    Merging is sequential, so one worker holds all the distinct words.
    """

    def __init__(self, model: Model, folder: Folder) -> None:
        super().__init__()
        model.check_trainable()
        self._model, self._folder = model, fresh_folder(folder)

    def expand(self, partitions: PCollection) -> PCollection:
        model, folder = self._model, self._folder

        def train(_: None, parts: list[Partition], pairs: list[Array]) -> Iterator[str]:
            words = [table for _, table in sorted(parts, key=lambda part: part[0])]
            if not any(table.words.rows for table in words):
                raise TokenmillError("There is no text to train on.")
            model.train(words, pairs[0], lambda size: None).saved.write(folder)
            yield str(folder)

        pairs = partitions | CountPairs(model)
        sides = beam.pvalue.AsList(partitions), beam.pvalue.AsList(pairs)
        return partitions.pipeline | beam.Create([None]) | self._each(train, *sides)
