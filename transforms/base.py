"""What the transforms share."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import apache_beam as beam

from tokenmill.board import Board
from tokenmill.errors import TokenmillError

PCollection = Any
"""Beam's types are not annotated, so each transform's docstring names its elements."""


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

        return task.__name__ >> beam.FlatMap(run, *side_inputs)


def reporter(board: Board | None, task: str) -> Callable[[int], None]:
    return board.reporter(task) if board else lambda amount: None


def fresh_folder(folder: str | os.PathLike[str]) -> Path:
    """A folder to write to, which must hold nothing: old files would pass for new ones."""
    path = Path(folder).absolute()
    if any(path.glob("[!.]*")):
        raise TokenmillError(f"{folder} is not empty; remove it, or write to another folder.")
    return path
