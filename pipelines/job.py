"""What every command does around its phases: hold the output, run Beam jobs, and publish."""

import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NoReturn

from tokenmill import manifest
from tokenmill.board import Board
from tokenmill.corpus.finding import Corpus, corpus_of, dataset_file, dataset_name, list_files
from tokenmill.corpus.pieces import Kept
from tokenmill.errors import TokenmillError
from tokenmill.kernels.jit import on_compile
from tokenmill.manifest import Manifest, Record
from tokenmill.models import Model
from tokenmill.output.card import card_of
from tokenmill.output.folder import Output, open_output
from tokenmill.output.recipe import check_same, recipe_of
from tokenmill.output.records import totals_of
from tokenmill.output.update import Changes, find_changes, make_way
from tokenmill.pipelines.runners.cluster import ClusterRunner
from tokenmill.pipelines.runners.local import Runner, Wire
from tokenmill.settings.options import OPTIONS, Settings
from tokenmill.storage import Store, for_each, is_url, store_of
from tokenmill.summary import Summary
from tokenmill.system.progress import Progress


@dataclass
class Job:
    """One run of a command. Its phases stage files, and leave their findings in `content`."""

    settings: Settings
    output: Output
    runner: Runner
    progress: Progress
    started: float
    content: Manifest
    """The manifest that is to be."""
    earlier: Manifest | None
    """The manifest of the output that it brings up to date."""
    staged: dict[str, Store] = field(default_factory=dict)
    news: dict[str, int] = field(default_factory=dict)
    """For the summary: what this run found and did."""

    def __post_init__(self) -> None:
        self.board = Board(self.output.signals / uuid.uuid4().hex, self.output.records)

    def find_corpus(self, keep: tuple[Kept, ...] | None = None) -> tuple[Corpus, Changes]:
        settings, output = self.settings, self.output
        files, others = list_files(settings, output.owns, may_be_empty=bool(self.earlier))
        if others:
            more = f" and {len(others) - 1:,} more" if others[1:] else ""
            self.progress.note(f"Not reading {others[0]}{more}: its name is of no known format.")
        if dataset := self.content["settings"].get("in_memory"):
            files.insert(0, dataset_file(settings, dataset, output.work))
        corpus = corpus_of(files, settings, keep)
        if self.earlier and settings.on_missing == "keep":
            make_way(self.earlier, corpus.files)
        before = self.earlier["inputs"] if self.earlier else []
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
        self.content["inputs"] = inputs
        self.content["totals"] |= totals_of(inputs)
        if not self.content["totals"]["text_bytes"]:
            flawed = next((record for record in inputs if record["bad_records"]), None)
            cause = flawed and f"{flawed['path']}: {flawed['bad_records'][0]['cause']}"
            self.give_up(
                cause or f"{self.subject}: no text in the field {self.settings.text_field!r}."
            )

    @property
    def subject(self) -> str:
        """The input, for a message."""
        chosen = self.content["settings"]
        names = (
            chosen.get("inputs") or chosen.get("counts") or [chosen.get("dataset", "The dataset")]
        )
        return f"{names[0]}{' and the other inputs' if names[1:] else ''}"

    def give_up(self, message: str) -> NoReturn:
        """Fail where no work is worth keeping."""
        self.output.discard_work()
        raise TokenmillError(message)

    def stage(self, files: Mapping[str, Store], checksums: Mapping[str, str] | None = None) -> None:
        """Add files to the output, by their final names. Checksums known already are reused."""

        def describe(name: str) -> Record:
            entry = files[name].entry()
            assert entry
            return {
                "bytes": entry.bytes,
                "sha256": (checksums or {}).get(name) or files[name].sha256(),
            }

        self.content["files"] |= zip(files, for_each(describe, files), strict=True)
        self.staged |= files

    def keep_files(self, folder: str) -> None:
        """Leave a folder of the earlier output as it is, once it is seen to be intact."""
        assert self.earlier
        for name, record in self.earlier["files"].items():
            if name.startswith(f"{folder}/"):
                place = self.output.folder / name
                if not place.entry() or place.sha256() != record["sha256"]:
                    raise TokenmillError(
                        f"{place} is gone or changed; restore it, or add --overwrite."
                    )
                self.content["files"][name] = record

    def publish(self) -> Summary:
        self.runner.finish()
        content = self.content
        if content["shards"]:
            self._stage_card()
        content["files"] = dict(sorted(content["files"].items()))
        is_same = self.earlier and all(self.earlier.get(key) == content[key] for key in content)
        if self.staged or not is_same:
            self.output.publish(content, self.staged)
        if skipped := content["totals"].get("skipped_records"):
            say = self.progress.status if is_same else self.progress.note
            say(f"Skipped {skipped:,} bad records; {manifest.NAME} lists them under `inputs`.")
            for record in content["inputs"]:
                if record["skipped_records"] and not record["documents"]:
                    cause = record["bad_records"][0]["cause"]
                    say(f"Every record of {record['path']} is bad: {cause}")
        status = (
            "written"
            if not self.earlier
            else "unchanged"
            if is_same and not self.staged
            else "updated"
        )
        output = self.settings.output
        return Summary(
            str(self.output.folder) if is_url(output) else Path(output),
            time.monotonic() - self.started,
            status,
            content.get("layout", {}).get("format"),
            **content["totals"] | self.news,
        )

    def _stage_card(self) -> None:
        name, published = manifest.CARD, self.output.folder / manifest.CARD
        existing = published.read_bytes() if published.entry() else None
        if (card := card_of(self.content, existing)) is None:
            if self.staged:
                self.progress.note(
                    f"Leaving {published}, which is not tokenmill's. Without its own card, "
                    "`load_dataset` may need data_dir='data'."
                )
        elif card == existing and self.earlier and name in self.earlier["files"]:
            self.content["files"][name] = self.earlier["files"][name]
        else:
            (self.output.staging / name).write_bytes(card)
            self.stage({name: self.output.staging / name})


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
        totals = dict(earlier["totals"]) if earlier else {}
        content = {"command": command, "settings": recipe, "totals": totals}
        content |= {"inputs": [], "shards": [], "files": {}}
        yield Job(settings, output, runner, progress, started, content, earlier)
