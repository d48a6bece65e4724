"""Turning files, or a pipeline's own strings, into portions."""

import logging
import sys
from collections.abc import Iterable, Iterator
from typing import Any, Self

import apache_beam as beam
from apache_beam.transforms.window import GlobalWindows

from tokenmill.corpus.documents import checked
from tokenmill.corpus.finding import find_corpus
from tokenmill.corpus.plan import CLUSTER_WORKERS, Divider, apportion
from tokenmill.corpus.shards import FilePortion, Portion, TextPortion
from tokenmill.errors import TokenmillError
from tokenmill.output.shards.carrying import CarriedRows
from tokenmill.transforms.base import PCollection
from tokenmill.transforms.tasks import Deal, execution_of

_PORTION_BYTES = 32 << 20


class ReadCorpus(beam.PTransform):  # type: ignore[misc]
    """Gives the portions of some files, folders, globs or URLs. The workers read the text itself.

    `options` are those of reading, such as `text_field="body"` and `keep=["url"]`.
    """

    def __init__(self, inputs: Any, **options: Any) -> None:
        super().__init__()
        corpus = find_corpus(inputs, options, logging.getLogger(__name__).warning)
        shards = Divider(corpus.files, corpus.reading).shards(corpus.files)
        self._portions: Any = lambda workers: [
            FilePortion(some, corpus.reading) for some in apportion(shards, workers)
        ]

    @classmethod
    def planned(cls, portions: Iterable[Portion | CarriedRows]) -> Self:
        """Gives portions that are planned already, as those of an update are."""
        transform = cls.__new__(cls)
        beam.PTransform.__init__(transform)
        transform._portions = lambda workers: portions
        return transform

    def expand(self, pipeline: PCollection) -> PCollection:
        portions = self._portions(execution_of(pipeline).threads or CLUSTER_WORKERS)
        largest_first = sorted(portions, key=lambda portion: -portion.stored_bytes)
        return pipeline | Deal.of(Portion | CarriedRows, largest_first)


class _Gather(beam.DoFn):  # type: ignore[misc]
    def start_bundle(self) -> None:
        self._texts: list[str] = []
        self._size = 0

    def process(self, element: object) -> Iterator[Portion]:
        if isinstance(element, Portion):
            yield element
            return
        self._texts += checked([element])
        self._size += sys.getsizeof(element)
        if self._size >= _PORTION_BYTES:
            yield self._close_portion()

    def finish_bundle(self) -> Iterator[Any]:
        if self._texts:
            yield GlobalWindows.windowed_value(self._close_portion())

    def _close_portion(self) -> Portion:
        portion = TextPortion(self._texts)
        self.start_bundle()
        return portion


def as_portions(documents: PCollection) -> PCollection:
    """Gather strings into portions, and let portions pass."""
    if not documents.windowing.is_default():
        raise TokenmillError("The documents must be in Beam's global window.")
    return documents | "Gather" >> beam.ParDo(_Gather()).with_output_types(Portion)
