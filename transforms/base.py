"""What the transforms share."""

import copy
import os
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


def folder_to_write(folder: Folder) -> Store:
    """It must hold nothing, since old files would pass for new ones, unless it is for staging."""
    place = store_of(folder)
    if not is_staging(place) and any(not name.startswith(".") for name in place.files()):
        raise TokenmillError(f"{folder} is not empty; remove it, or write to another folder.")
    return place


def claim(folder: Store, pipeline: beam.Pipeline) -> None:
    """Refuse a second writer, whose files would take the names of the first's."""
    if folder in (taken := _folders_written.setdefault(pipeline, set())):
        raise TokenmillError(f"Two steps write to {folder}; give each a folder of its own.")
    taken.add(folder)


def refuse_repeats(paths: PCollection, advice: str) -> None:
    """Fail the pipeline if one of the files that it wrote replaced another."""

    def check(path: str, times: int) -> None:
        if times > 1:
            raise TokenmillError(f"Flattened collections both wrote {path}. {advice}")

    paths | beam.combiners.Count.PerElement() | beam.MapTuple(check)
