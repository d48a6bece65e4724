"""Turning files, or a pipeline's own strings, into shards."""

import sys
import uuid
from collections.abc import Iterable, Iterator
from dataclasses import fields
from functools import partial
from typing import Any

import apache_beam as beam
from apache_beam.transforms.window import GlobalWindows

from tokenmill.corpus.documents import checked
from tokenmill.corpus.files import InputFile, Reading
from tokenmill.corpus.inputs import Inputs
from tokenmill.corpus.plan import Planner, plan_shards
from tokenmill.corpus.preview import parse_kept, with_types
from tokenmill.corpus.shards import FileShard, MemoryShard, Shard
from tokenmill.errors import TokenmillError, UsageError, suggest
from tokenmill.output.shards.carrying import CarriedRows
from tokenmill.settings.config import make_settings
from tokenmill.storage import Store
from tokenmill.tasks import unpack_file
from tokenmill.transforms.base import PCollection, Spread, Transform, once
from tokenmill.work.board import Board

_SHARD_BYTES = 64 << 20
_READING = {each.name for each in fields(Reading)} - {"on_bad_record", "train_sample", "validation"}
"""The rest need a manifest to say what they did."""


class ReadShards(Spread):
    """Gives shards that are already planned."""

    def __init__(self, shards: Iterable[FileShard | CarriedRows]) -> None:
        super().__init__(shards, lambda shard: shard.stored_bytes)


class ReadCorpus(ReadShards):
    """Gives the shards of some files, folders, globs or URLs. The workers read the text itself.

    `options` are those of reading, such as `text_field="body"` and `keep=["url"]`.
    """

    def __init__(self, inputs: Any, **options: Any) -> None:
        for name in options.keys() - _READING:
            raise UsageError(f"ReadCorpus has no option {name!r}{suggest(name, _READING)}")
        settings = make_settings("run", {"inputs": inputs, "output": "."} | options)
        files = Inputs(any_name=bool(settings.input_format)).add(settings.inputs).files
        reading = with_types(files, Reading.of(settings, parse_kept(settings.keep)))
        super().__init__(plan_shards(files, reading))


class UnpackFiles(Transform):
    """Unpacks each file under its stem, and posts the copies on the board."""

    def __init__(self, files: dict[Store, InputFile], planner: Planner, board: Board) -> None:
        super().__init__(board)
        self._files, self._planner = files, planner

    def expand(self, pipeline: PCollection) -> PCollection:
        reading, size, board = self._planner.reading, self._planner.shard_bytes, self._board

        def unpack(element: tuple[Store, InputFile]) -> Iterator[str]:
            stem, file = element
            once(board, stem, file.bytes, partial(unpack_file, file, reading, size))
            yield file.name

        return (
            pipeline | Spread(self._files.items(), lambda each: each[1].bytes) | self._each(unpack)
        )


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
