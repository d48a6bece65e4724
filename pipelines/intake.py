"""A job's input: finding it, comparing it with the output, and making it ready for the workers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import apache_beam as beam

from tokenmill.corpus.files import Reading
from tokenmill.corpus.finding import corpus_of, dataset_file, dataset_name, list_files
from tokenmill.corpus.held_out import HashDocuments
from tokenmill.corpus.plan import apportion, worth_unpacking
from tokenmill.corpus.sections import Unpack
from tokenmill.corpus.shards import FilePortion, Shard
from tokenmill.errors import TokenmillError
from tokenmill.manifest import InputEntry, Manifest
from tokenmill.models import Model
from tokenmill.output.changes import (
    Changes,
    SameRows,
    check_comparable,
    check_not_renamed,
    check_not_withdrawn,
    find_changes,
    make_way,
)
from tokenmill.output.plan import Plan
from tokenmill.output.recipe import INPUT_OPTIONS, Recipe, follow_moved_inputs
from tokenmill.output.shards.layout import Layout
from tokenmill.pipelines.job import Job
from tokenmill.transforms import Deal, RunTasks
from tokenmill.transforms.base import PCollection
from tokenmill.work.files import WrittenFile, read_sealed, seal
from tokenmill.work.task import Task


@dataclass(frozen=True)
class Intake:
    recipe: Recipe
    earlier: Manifest | None
    """The existing output's manifest, with moved inputs renamed to their current paths."""
    changes: Changes
    reading: Reading
    news: dict[str, int]
    """For the summary."""


def recipe_of(job: Job, command: str, model: Model | None = None, **more: str) -> Recipe:
    """The job's recipe, once any earlier output is seen to have the same, its inputs aside."""
    recipe = Recipe.of(command, job.settings, model, in_memory=dataset_name(job.settings), **more)
    if job.earlier:
        recipe.check_same(job.earlier, job.settings.output, ignored=INPUT_OPTIONS)
    return recipe


def take_in(job: Job, recipe: Recipe, on_missing: str | None = None) -> Intake:
    settings, earlier, on_missing = job.settings, job.earlier, on_missing or job.settings.on_missing
    before = {entry.path for entry in earlier.inputs} if earlier else ()
    listing = list_files(settings, job.output.owns, may_be_empty=bool(earlier), read_before=before)
    for line in listing.notes:
        job.progress.note(line)
    files = listing.files
    if dataset := recipe.settings.get("in_memory"):
        files.insert(0, dataset_file(settings, dataset, job.work))
    if earlier:
        earlier = follow_moved_inputs(earlier, recipe, files)
        recipe.check_same(earlier, settings.output)
    keep = Layout.of(earlier).keep if earlier and earlier.layout else None
    corpus = corpus_of(files, settings, keep)
    if earlier and on_missing == "keep":
        earlier = make_way(earlier, corpus.files, corpus.reading)
    changes = find_changes(corpus, earlier.inputs if earlier else [], on_missing)
    news = {
        "new_files": len(changes.new),
        "changed_files": len(changes.changed),
        "missing_files": len((changes.kept.keys() | changes.dropped) - corpus.listed),
        "unread_files": listing.passed_over,
    }
    return Intake(recipe, earlier, changes, corpus.reading, news)


def portions_of(job: Job, intake: Intake, plan: Plan, *, finely: bool = False) -> list[FilePortion]:
    """Share the plan's shards out, and run whatever must come before their reading."""
    if not (shards := plan.to_read):
        return []
    workers = _first_workers(job)
    places = [each.file.place for shard in shards for each in shard.ranges]
    job.runner.prepare(places, len(shards))
    held_out = _hash_held_out(job, intake, shards) if job.settings.rules > 1 else []
    shards = _unpack(job, shards, intake.reading, workers)
    portions = apportion(shards, workers, finely=finely)
    return [FilePortion(some, intake.reading, held_out) for some in portions]


def check_inputs(
    job: Job, intake: Intake, entries: Sequence[InputEntry], same_rows: SameRows = lambda *_: True
) -> None:
    """Refuse what is known only once the input has been read."""
    fresh = intake.changes.fresh
    flawed = [entry for entry in entries if entry.bad_records and entry.path in fresh]
    if flawed and job.settings.on_bad_record == "stop":  # An earlier run's task skipped it.
        (unit, number), (_, cause) = flawed[0].bad_records[0].items()
        raise TokenmillError(f"{flawed[0].path}, {unit} {number}: {cause}")
    check_not_renamed(intake.changes, entries, same_rows)
    if intake.earlier and job.settings.on_missing != "drop":
        check_not_withdrawn(intake.earlier, entries)
    if not any(entry.text_bytes for entry in entries):
        problem = f"{intake.recipe.subject}: no text in the field {job.settings.text_field!r}."
        job.give_up(f"{flawed[0].path}: {flawed[0].bad_records[0]['cause']}" if flawed else problem)


def _first_workers(job: Job) -> int:
    """Portions depend on the number of workers, so a job that carries on keeps its first number."""
    place = job.work / "workers"
    if not (stored := read_sealed(place, place.name)):
        place.write_bytes(seal(stored := b"%d" % job.runner.workers, place.name))
    return int(stored)


def _hash_held_out(job: Job, intake: Intake, shards: Sequence[Shard]) -> list[WrittenFile]:
    check_comparable(intake.changes, [each.file for shard in shards for each in shard.ranges])
    if not (files := [file for file in intake.changes.files.values() if file.held_out]):
        return []
    reading, folder = replace(intake.reading, keep=()), job.work / "held-out"
    tasks = [
        HashDocuments(folder, tuple(some), reading) for some in intake.changes.divider.gather(files)
    ]
    return sorted(_run(job, "hash", tasks, on_driver=True), key=repr)


def _unpack(job: Job, shards: Sequence[Shard], reading: Reading, workers: int) -> Sequence[Shard]:
    files, folder = worth_unpacking(shards, workers), job.work / "unpacked"
    if not (tasks := [Unpack(folder, file, reading, sections) for file, sections in files.items()]):
        return shards
    copies = {
        (r.file, copy.section): (copy,) for r in _run(job, "unpack", tasks) for copy in r.copies
    }
    return [
        replace(shard, copies=copies.get((shard.stream.name, shard.section), ()))
        if shard.stream and shard.stream in files
        else shard
        for shard in shards
    ]


def _run(job: Job, phase: str, tasks: Sequence[Task[Any]], *, on_driver: bool = False) -> list[Any]:
    kind, total = type(tasks[0]), sum(task.size for task in tasks)

    def wire(pipeline: beam.Pipeline) -> list[PCollection]:
        return [pipeline | Deal.of(kind, tasks) | RunTasks(kind, job.work)]

    return job.run(phase, total, wire, on_driver=on_driver)[0]
