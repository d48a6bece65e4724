"""What every command does around its pipelines: hold the output, run phases, and publish."""

import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

import apache_beam as beam
from msgspec.structs import asdict, replace

from tokenmill import manifest
from tokenmill.corpus.finding import dataset_name
from tokenmill.errors import TokenmillError
from tokenmill.kernels.jit import on_compile
from tokenmill.manifest import Manifest
from tokenmill.manifest.paths import shortener
from tokenmill.models import Model
from tokenmill.output.card import card_of
from tokenmill.output.contents import Contents, make_manifest
from tokenmill.output.folder import Output, open_output
from tokenmill.output.recipe import INPUT_OPTIONS, Recipe, settings_for_update
from tokenmill.output.summary import Summary
from tokenmill.pipelines.runners.cluster import ClusterRunner
from tokenmill.pipelines.runners.local import Runner
from tokenmill.pipelines.runners.results import Wire
from tokenmill.settings.options import Settings
from tokenmill.storage import Store, is_url, store_of
from tokenmill.system.progress import Progress
from tokenmill.transforms import Deal, RunTasks
from tokenmill.transforms.base import PCollection
from tokenmill.work.files import WrittenFile, write_file
from tokenmill.work.task import RECEIPTS, Result, Task


@dataclass(frozen=True)
class Job:
    """One run of a command."""

    settings: Settings
    output: Output
    earlier: Manifest | None
    """The manifest of the existing output, if the job is an update."""
    runner: Runner
    progress: Progress
    started: float

    @property
    def work(self) -> Store:
        return self.output.work

    def recipe(self, command: str, model: Model | None = None, **more: str) -> Recipe:
        """The job's recipe. Raises if an earlier output's differs in more than its inputs."""
        dataset = dataset_name(self.settings)
        recipe = Recipe.of(command, self.settings, model, in_memory=dataset, **more)
        if self.earlier:
            recipe.check_same(self.earlier, self.settings.output, ignored=INPUT_OPTIONS)
        return recipe

    def run(
        self, phase: str, total: int, wire: Wire, *, unit: str = "B", on_driver: bool = False
    ) -> list[list[Any]]:
        """Run the pipeline that `wire` builds, and return the elements of its outputs."""
        runner = self.runner
        if on_driver and isinstance(runner, ClusterRunner):
            runner = Runner(None, {}, self.output.signals)
        with self.progress.phase(phase, total, unit) as show:
            outputs = runner.run(phase, total, wire, show)
            show(total)
        return outputs

    def run_tasks(
        self, phase: str, tasks: Sequence[Task[Result]], *, on_driver: bool = False
    ) -> list[Result]:
        """Run a phase that is only these tasks, all of one kind, and return their results."""
        if not tasks:
            return []
        kind, total = type(tasks[0]), sum(task.size for task in tasks)

        def wire(pipeline: beam.Pipeline) -> list[PCollection]:
            return [pipeline | Deal.of(kind, tasks) | RunTasks(kind, self.work)]

        return self.run(phase, total, wire, on_driver=on_driver)[0]

    def give_up(self, message: str) -> NoReturn:
        """Fail, and discard the finished tasks, which no later run could use."""
        self.output.discard_work()
        raise TokenmillError(message)

    def publish(
        self, recipe: Recipe, earlier: Manifest | None, phases: Sequence[Contents], **news: int
    ) -> Summary:
        """Publish what the phases made, unless nothing changed. `news` joins the summary."""
        self.runner.finish()
        phases = [Contents(earlier.totals), *phases] if earlier else list(phases)
        if card := self._card(make_manifest(recipe, phases), earlier):
            phases.insert(0, Contents(files={manifest.CARD: card}))
        new = make_manifest(recipe, phases)
        files = {name: file for each in phases for name, file in each.files.items()}
        staged = {n: file for n, file in files.items() if file is not self.output.files.get(n)}

        is_same = earlier and not staged and replace(new, settings=earlier.settings) == earlier
        status = "unchanged" if is_same else "updated" if earlier else "written"
        if not is_same or earlier != self.earlier:
            text = manifest.as_bytes(new, shortener(self.settings))
            if is_same:  # The input has moved.
                (place := self.output.folder / manifest.NAME).write_bytes(text)
                place.flush()
            else:
                self.output.publish(new, text, staged, is_update=bool(earlier))
                self._note_losses(new)
        output, layout = self.settings.output, new.layout
        if layout:
            news["written_shards"] = sum(shard.path in staged for shard in new.shards)
        if layout or staged:
            news["workers"] = max(len(each.workers) for each in phases)
            news["processes"] = max(len(dict(each.workers)) for each in phases)
        return Summary(
            str(self.output.folder) if is_url(output) else Path(output),
            time.monotonic() - self.started,
            status,
            layout.format if layout else None,
            row_start=layout.row_start if layout else None,
            row_end=layout.row_end if layout else None,
            **asdict(new.totals) | news,
        )

    def _card(self, new: Manifest, earlier: Manifest | None) -> WrittenFile | None:
        if not new.shards:
            return None
        place = self.output.folder / manifest.CARD
        existing = place.read_bytes() if place.entry() else None
        if (card := card_of(new, existing)) is None:
            if not earlier or new.shards != earlier.shards:
                self.progress.note(
                    f"Leaving {place}, which is not tokenmill's. Without its own card, "
                    "`load_dataset` may need data_dir='data'."
                )
            return None
        if card == existing and earlier and manifest.CARD in earlier.files:
            return self.output.files[manifest.CARD]
        return write_file(self.output.staging / manifest.CARD, card)

    def _note_losses(self, new: Manifest) -> None:
        note = self.progress.note
        if skipped := new.totals.skipped_records:
            note(f"Skipped {skipped:,} bad records; the manifest's inputs list them.")
        for entry in new.inputs:
            if entry.skipped_records and not entry.documents:
                note(f"Every record of {entry.path} is bad: {entry.bad_records[0]['cause']}")
        if overlap := new.totals.overlapping_documents:
            note(f"{overlap:,} documents of INPUT are in --validation-inputs, and so not in train.")
        if self.settings.validation and not new.totals.validation_documents:
            note("No document fell to --validation, so there is no such split.")


@contextmanager
def open_job(settings: Settings, folders: list[str]) -> Iterator[Job]:
    """Start a job that will write these folders of the output."""
    started, progress = time.monotonic(), Progress(quiet=settings.quiet)
    folder, work = store_of(settings.output), store_of(settings.work) if settings.work else None
    with ExitStack() as stack:
        output = stack.enter_context(open_output(folder, work, progress.status))
        if settings.runner == "DirectRunner":
            runner = Runner(settings.workers, settings.beam or {}, output.signals)
        else:
            runner = ClusterRunner(settings, output, progress.status)
        stack.callback(runner.finish)
        output.check(folders)
        if earlier := None if settings.overwrite else output.published:
            settings = settings_for_update(settings, earlier)
        if finished := len((output.work / RECEIPTS).files()):
            progress.status(f"Carrying on: an earlier run finished {finished:,} tasks.")
        compiling = "Compiling kernels as they are first needed; later runs skip this."
        stack.enter_context(on_compile(lambda: progress.status(compiling)))
        yield Job(settings, output, earlier, runner, progress, started)
