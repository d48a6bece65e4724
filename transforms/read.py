"""Turning files, or a pipeline's own strings, into shards."""

import sys
import uuid
from collections.abc import Iterable, Iterator
from typing import Any

import apache_beam as beam
from apache_beam.transforms.window import GlobalWindows

from tokenmill.corpus.inputs import find_inputs
from tokenmill.corpus.shards import FileShard, MemoryShard, Shard, plan_shards
from tokenmill.corpus.texts import checked
from tokenmill.errors import TokenmillError
from tokenmill.options import OPTIONS
from tokenmill.transforms.base import PCollection, Transform

_SHARD_BYTES = 64 << 20


class ReadShards(Transform):
    """Gives shards that are already planned, spread over the workers."""

    def __init__(self, shards: Iterable[FileShard]) -> None:
        super().__init__()
        # The local runner deals them out in turn, which is fairest from the largest down.
        self._shards = sorted(shards, key=lambda shard: -shard.likely_text_bytes)

    def expand(self, pipeline: PCollection) -> PCollection:
        return pipeline | beam.Create(self._shards).with_output_types(Any)


class ReadCorpus(ReadShards):
    """Gives the shards of some files, folders or globs. The workers read the text itself."""

    def __init__(self, inputs: Any, *, text_field: str = "text") -> None:
        files = find_inputs(OPTIONS["inputs"].check("inputs", inputs)).files
        super().__init__(plan_shards(files, text_field))


class _Gather(beam.DoFn):  # type: ignore[misc]
    def start_bundle(self) -> None:
        self._texts: list[str] = []
        self._size = 0

    def process(self, element: object) -> Iterator[Shard]:
        if isinstance(element, Shard):
            yield element
            return
        self._texts += checked([element])
        self._size += sys.getsizeof(element)
        if self._size >= _SHARD_BYTES:
            yield self._close_shard()

    def finish_bundle(self) -> Iterator[Any]:
        if self._texts:
            yield GlobalWindows.windowed_value(self._close_shard())

    def _close_shard(self) -> Shard:
        # A bundle that runs twice may group its strings otherwise, so no name is used twice.
        shard = MemoryShard(f"texts-{uuid.uuid4().hex}", self._texts)
        self.start_bundle()
        return shard


def as_shards(documents: PCollection) -> PCollection:
    """Gather strings into shards, and let shards pass."""
    if not documents.windowing.is_default():
        raise TokenmillError("The documents must be in Beam's global window.")
    return documents | "Gather" >> beam.ParDo(_Gather()).with_output_types(Any)
