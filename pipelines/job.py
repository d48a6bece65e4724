"""What every command does around its phases: hold the output, run Beam jobs, and publish."""

import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NoReturn

from tokenmill.corpus.files import Kept
from tokenmill.corpus.finding import Corpus, corpus_of, dataset_file, dataset_name, list_files
from tokenmill.errors import TokenmillError
from tokenmill.kernels.jit import on_compile
from tokenmill.manifest import Record
from tokenmill.models import Model
from tokenmill.output.draft import Draft
from tokenmill.output.folder import Output, open_output
from tokenmill.output.recipe import check_same, recipe_of
from tokenmill.output.records import totals_of
from tokenmill.output.summary import Summary
from tokenmill.output.update import Changes, find_changes, make_way
from tokenmill.pipelines.runners.cluster import ClusterRunner
from tokenmill.pipelines.runners.local import Runner, Wire
from tokenmill.settings.options import OPTIONS, Settings
from tokenmill.storage import Store, for_each, is_url, store_of
from tokenmill.system.progress import Progress
from tokenmill.work.board import Board


@dataclass
class Job:
    """One run of a command. Its phases stage files, and leave their findings in the draft."""

    settings: Settings
    output: Output
    runner: Runner
    progress: Progress
    started: float
    draft: Draft
    news: dict[str, int] = field(default_factory=dict)
    """For the summary: what this run found and did."""

    def __post_init__(self) -> None:
        self.board = Board(self.output.signals / uuid.uuid4().hex, self.output.records)

    def find_corpus(self, keep: tuple[Kept, ...] | None = None) -> tuple[Corpus, Changes]:
        settings, output = self.settings, self.output
        files, others = list_files(settings, output.owns, may_be_empty=bool(self.draft.earlier))
        if others:
            more = f" and {len(others) - 1:,} more" if others[1:] else ""
            self.progress.note(f"Not reading {others[0]}{more}: its name is of no known format.")
        if dataset := self.draft.content["settings"].get("in_memory"):
            files.insert(0, dataset_file(settings, dataset, output.work))
        corpus = corpus_of(files, settings, keep)
        if self.draft.earlier and settings.on_missing == "keep":
            make_way(self.draft.earlier, corpus.files)
        before = self.draft.earlier["inputs"] if self.draft.earlier else []
        changes = find_changes(corpus.files, before, self.settings.on_missing, corpus.listed)
        self.news |= {
            "new_files": len(changes.new),
            "changed_files": len(changes.changed),
            "missing_files": len((changes.kept | changes.dropped) - corpus.listed),
            "unread_files": len(others),
        }
        self.runner.expect([file.place for file in corpus.files], 2 * corpus.planner.shards_needed)
        return corpus, changes

    def run_phase(self, name: str, total: int, wire: Wire) -> None:
        """Run the pipeline that `wire` builds, whose tasks will report `total` bytes."""
        self.runner.prepare(self.board)
        with self.progress.phase(name, total, "B") as show:
            self.runner.run(name, wire, self.board, lambda done: show(min(done, total)))
            show(total)

    def is_finished(self, targets: Sequence[Store], phase: str = "") -> bool:
        """Whether an earlier run has done all these tasks. It says so if it has done some."""
        done = sum(result is not None for result in for_each(self.board.result, targets))
        if done and phase:
            self.progress.status(
                f"Carrying on: {done:,} of {len(targets):,} tasks of {phase} are done."
            )
        return done == len(targets)

    def results(self, targets: Sequence[Store]) -> list[Any]:
        """The results of tasks that have run, each with its files seen whole from here."""
        results = for_each(self.board.result, targets)
        if None in results:
            raise TokenmillError(
                f"A task's files are missing from {targets[results.index(None)].parent}. Every "
                "worker must share that folder with the driver, and nothing else may change it."
            )
        processes = {result["process"] for result in results if isinstance(result, dict)}
        self.news["processes"] = max(len(processes), self.news.get("processes", 0))
        return results

    def record_inputs(self, inputs: list[Record]) -> None:
        self.draft.content["inputs"] = inputs
        self.draft.totals |= totals_of(inputs)
        if not self.draft.totals["text_bytes"]:
            flawed = next((record for record in inputs if record["bad_records"]), None)
            cause = flawed and f"{flawed['path']}: {flawed['bad_records'][0]['cause']}"
            self.give_up(
                cause or f"{self.subject}: no text in the field {self.settings.text_field!r}."
            )

    @property
    def subject(self) -> str:
        """The input, for a message."""
        chosen = self.draft.content["settings"]
        names = (
            chosen.get("inputs") or chosen.get("counts") or [chosen.get("dataset", "The dataset")]
        )
        return f"{names[0]}{' and the other inputs' if names[1:] else ''}"

    def give_up(self, message: str) -> NoReturn:
        """Fail where no work is worth keeping."""
        self.output.discard_work()
        raise TokenmillError(message)

    def publish(self) -> Summary:
        self.runner.finish()
        status, content = self.draft.publish(self.progress.note), self.draft.content
        if status != "unchanged":
            self._note_skipped()
        output = self.settings.output
        return Summary(
            str(self.output.folder) if is_url(output) else Path(output),
            time.monotonic() - self.started,
            status,
            content.get("layout", {}).get("format"),
            **self.draft.totals | self.news,
        )

    def _note_skipped(self) -> None:
        if skipped := self.draft.totals.get("skipped_records"):
            self.progress.note(f"Skipped {skipped:,} bad records; the manifest's inputs list them.")
        for record in self.draft.content["inputs"]:
            if record["skipped_records"] and not record["documents"]:
                cause = record["bad_records"][0]["cause"]
                self.progress.note(f"Every record of {record['path']} is bad: {cause}")


@contextmanager
def open_job(
    command: str, settings: Settings, folders: list[str], model: Model | None = None, **more: str
) -> Iterator[Job]:
    """Start a job that will write these folders of the output. `more` joins its settings."""
    started, progress = time.monotonic(), Progress(quiet=settings.quiet)
    chosen = {name: getattr(settings, name) for name in OPTIONS} | (asdict(model) if model else {})
    recipe = recipe_of(command, chosen) | more
    recipe |= {"base_sha256": model.base_sha256} if model and model.base_sha256 else {}
    recipe |= {"in_memory": name} if (name := dataset_name(settings)) else {}
    folder, work = store_of(settings.output), store_of(settings.work) if settings.work else None

    with ExitStack() as stack:
        output = stack.enter_context(open_output(folder, work, progress.status))
        earlier = None if settings.overwrite else output.published
        if earlier:
            check_same(command, recipe, earlier, settings.output)
        output.check(folders)
        compiling = "Compiling kernels as they are first needed; later runs skip this."
        stack.enter_context(on_compile(lambda: progress.status(compiling)))
        runner = (
            Runner(settings)
            if settings.runner == "DirectRunner"
            else ClusterRunner(settings, output, progress, stack.enter_context(ExitStack()))
        )
        draft = Draft(output, command, recipe, earlier)
        yield Job(settings, output, runner, progress, started, draft)
