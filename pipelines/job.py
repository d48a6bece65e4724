"""What every command does around its phases: find the input, hold the output, and publish."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import apache_beam as beam

from tokenmill import manifest
from tokenmill.board import Board
from tokenmill.chunking import TextTotals
from tokenmill.corpus.formats import KNOWN_NAMES
from tokenmill.corpus.inputs import InputFile, find_inputs
from tokenmill.corpus.shards import FileShard, plan_shards
from tokenmill.errors import TokenmillError
from tokenmill.kernels.jit import on_compile
from tokenmill.models import Model
from tokenmill.options import OPTIONS, Settings
from tokenmill.output import Output, open_output
from tokenmill.pipelines.runner import local_pipeline, run_watched
from tokenmill.progress import Progress
from tokenmill.summary import Summary

_NOT_RECORDED = ("output", "workers", "runner", "overwrite", "quiet")


@dataclass
class Job:
    """One run of a command. Its phases stage files, and leave their findings here."""

    command: str
    settings: Settings
    output: Output
    progress: Progress
    files: list[InputFile]
    shards: list[FileShard]
    started: float
    totals: dict[str, int] = field(default_factory=dict)
    written: list[dict[str, Any]] = field(default_factory=list)
    checksums: dict[Path, str] = field(default_factory=dict)

    @contextmanager
    def phase(self, name: str, stored_bytes: int = 0) -> Iterator[tuple[beam.Pipeline, Board]]:
        """Yield a pipeline to wire and its board, then run it."""
        pipeline, board = local_pipeline(self.settings.workers), Board(self.output.work / name)
        yield pipeline, board
        total = stored_bytes or sum(file.bytes for file in self.files)
        with self.progress.phase(name, total, "B") as show:
            run_watched(pipeline, board, show)
            show(total)

    def record_text(self, totals: TextTotals) -> None:
        if not totals.text_bytes:
            inputs = self.settings.inputs
            where = f"{inputs[0]}{' and the other inputs' if inputs[1:] else ''}"
            raise TokenmillError(f"{where}: no text in the field {self.settings.text_field!r}.")
        self.totals |= asdict(totals)

    def publish(self, model: Model | None = None) -> Summary:
        chosen = asdict(self.settings) | (asdict(model) if model else {})
        self.output.publish(
            {
                "command": self.command,
                "settings": {
                    name: value
                    for name, value in chosen.items()
                    if self.command in OPTIONS[name].commands
                    and name not in _NOT_RECORDED
                    and value not in (None, ())
                },
                "totals": self.totals,
                "inputs": [asdict(file) for file in self.files],
                "shards": self.written,
                "files": manifest.describe_files(self.output.staging, self.checksums),
            }
        )
        return Summary(self.settings.output, time.monotonic() - self.started, **self.totals)


@contextmanager
def open_job(command: str, settings: Settings, folders: list[str]) -> Iterator[Job]:
    """Start a job that will write these folders of the output."""
    started, progress = time.monotonic(), Progress(quiet=settings.quiet)
    compiling = "Compiling kernels as they are first needed; later runs skip this."
    with (
        open_output(settings.output.absolute()) as output,
        on_compile(lambda: progress.status(compiling)),
    ):
        output.check(folders, overwrite=settings.overwrite)
        inputs = find_inputs(settings.inputs, output.owns)
        if others := inputs.passed_over:
            more = f" and {len(others) - 1:,} more" if others[1:] else ""
            progress.note(f"Not reading {others[0]}{more}: a folder's inputs are {KNOWN_NAMES}.")
        shards = plan_shards(inputs.files, settings.text_field)
        yield Job(command, settings, output, progress, inputs.files, shards, started)
