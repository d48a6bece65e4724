"""What the transforms share."""

import os
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import apache_beam as beam

from tokenmill.board import Advance, Board, Done
from tokenmill.errors import TokenmillError
from tokenmill.storage import Store, store_of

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
    """Gives some elements, dealt out among the workers in this order."""

    def __init__(self, elements: Iterable[Any]) -> None:
        super().__init__()
        self._elements = list(elements)

    def expand(self, pipeline: PCollection) -> PCollection:
        return pipeline | beam.Create(self._elements).with_output_types(Any)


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
