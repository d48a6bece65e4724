"""What the transforms share."""

import heapq
import os
import pickle
import zlib
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, zip_longest
from typing import Any

import apache_beam as beam
from apache_beam.options.pipeline_options import DirectOptions, FlinkRunnerOptions

from tokenmill.errors import TokenmillError
from tokenmill.storage import Store, store_of
from tokenmill.work.board import Advance, Board, Done

PCollection = Any
"""Beam's types are not annotated, so each transform's docstring names its elements."""
Folder = str | os.PathLike[str] | Store


class Transform(beam.PTransform):  # type: ignore[misc]
    """A transform whose tasks report to a board, if it has one, and otherwise raise."""

    def __init__(self, board: Board | None = None) -> None:
        super().__init__()
        self._board = board

    def _each(self, task: Callable[..., Iterable[Any]], *side_inputs: Any) -> beam.PTransform:
        """A step that runs a task on each element, and gives what the task yields."""
        board = self._board

        def run(*arguments: Any) -> Iterable[Any]:
            return board.guard(lambda: task(*arguments)) if board else task(*arguments)

        return task.__name__ >> beam.FlatMap(run, *side_inputs).with_output_types(Any)

    def _receive(
        self, spills: PCollection, receivers: int, task: Callable[[int, list[Store]], Iterator[Any]]
    ) -> PCollection:
        """Once all the (name, spill) pairs are there, run a task for each receiver of them."""

        def receive(receiver: int, named: list[tuple[str, Store]]) -> Iterator[Any]:
            return task(receiver, [spill for _, spill in sorted(named, key=lambda pair: pair[0])])

        numbers = spills.pipeline | "Receivers" >> Spread(range(receivers))
        return numbers | self._each(receive, beam.pvalue.AsList(spills))


class Spread(Transform):
    """Gives some elements, shared among the workers as evenly as their sizes allow."""

    def __init__(
        self, elements: Iterable[Any], size_of: Callable[[Any], int] = lambda _: 1
    ) -> None:
        super().__init__()
        # Beam copies what it is given many times over, through bzip2, so it gets little.
        self._packed = [(size_of(each), zlib.compress(pickle.dumps(each), 1)) for each in elements]

    def expand(self, pipeline: PCollection) -> PCollection:
        def unpack(packed: bytes) -> list[Any]:
            return [pickle.loads(zlib.decompress(packed))] if packed else []

        options = pipeline.pipeline.options
        workers = options.view_as(FlinkRunnerOptions).parallelism
        workers = max(workers, options.view_as(DirectOptions).direct_num_workers, 1)
        # Runners deal elements out in turn, so a worker's nth comes in round n.
        hands = _deal(self._packed, min(workers, len(self._packed)))
        rounds = chain.from_iterable(zip_longest(*hands, fillvalue=b""))
        return pipeline | beam.Create(rounds) | beam.FlatMap(unpack).with_output_types(Any)


def _deal(sized: list[tuple[int, bytes]], workers: int) -> list[list[bytes]]:
    """From the largest down, each goes to whoever has least."""
    hands: list[list[bytes]] = [[] for _ in range(workers)]
    loads = [(0, worker) for worker in range(workers)]
    for size, element in sorted(sized, key=lambda pair: -pair[0]):
        load, worker = loads[0]
        hands[worker].append(element)
        heapq.heapreplace(loads, (load + size + 1, worker))
    return hands


def once(
    board: Board | None, target: Store, amount: int, task: Callable[[Store, Advance], Done]
) -> Any:
    """A task's result. With a board, it is not run again if it has been finished."""
    if board:
        return board.once(target, amount, lambda advance: task(target, advance))
    return task(target, lambda amount: None).result


def fresh_folder(folder: Folder) -> Store:
    """A folder to write to, which must hold nothing: old files would pass for new ones."""
    place = store_of(folder)
    if any(not name.startswith(".") for name in place.files()):
        raise TokenmillError(f"{folder} is not empty; remove it, or write to another folder.")
    return place
