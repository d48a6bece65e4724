"""What the transforms share."""

import copy
import os
from collections.abc import Callable
from typing import Any, Self
from weakref import WeakKeyDictionary

import apache_beam as beam

from tokenmill.errors import TokenmillError
from tokenmill.storage import Store, store_of
from tokenmill.work.task import is_staging

PCollection = Any
"""Beam's own classes are not annotated. Each transform declares its elements' types to Beam."""
Folder = str | os.PathLike[str] | Store

_folders_written: WeakKeyDictionary[beam.Pipeline, set[Store]] = WeakKeyDictionary()


class Transform(beam.PTransform):  # type: ignore[misc]
    """A transform that runs tasks, and gives what it makes of their results."""

    _with_results = False

    def with_results(self) -> Self:
        """The same transform, giving a tuple: its usual output, and the tasks' typed results."""
        other = copy.copy(self)
        other._with_results = True
        return other

    def _give(self, output: PCollection, results: PCollection) -> Any:
        return (output, results) if self._with_results else output


class WritingTransform(Transform):
    """A transform that writes to a folder of its own, in which no old file passes for a new one."""

    def __init__(self, folder: Folder, work: Folder | None) -> None:
        super().__init__()
        self._folder, self._work = store_of(folder), None if work is None else store_of(work)
        names = () if is_staging(self._folder) else self._folder.files()
        if any(not name.startswith(".") for name in names):
            raise TokenmillError(f"{folder} is not empty; remove it, or write to another folder.")

    def _claim_folder(self, pipeline: beam.Pipeline) -> None:
        """Refuse a second writer, whose files would take the names of the first's."""
        if (folder := self._folder) in (taken := _folders_written.setdefault(pipeline, set())):
            raise TokenmillError(f"Two steps write to {folder}; give each a folder of its own.")
        taken.add(folder)

    def _refuse_repeats(self, files: PCollection, path_of: Callable[..., str], advice: str) -> None:
        """Fail the pipeline if one file replaced another. Staged files' names cannot clash."""

        def check(path: str, times: int) -> None:
            if times > 1:
                raise TokenmillError(f"Flattened collections both wrote {path}. {advice}")

        if not is_staging(self._folder):
            files | beam.Map(path_of) | beam.combiners.Count.PerElement() | beam.MapTuple(check)
