"""Running a job's pipelines on Flink or Spark."""

import re
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import cached_property

import apache_beam as beam
from apache_beam.options.pipeline_options import PortableOptions

from tokenmill.errors import TokenmillError
from tokenmill.output.folder import Output
from tokenmill.pipelines.runners.beam_options import check_values
from tokenmill.pipelines.runners.local import Runner, Wire, watch
from tokenmill.pipelines.runners.session import (
    CANCELLED,
    Session,
    name_of,
    open_session,
    run_to_the_end,
)
from tokenmill.settings.options import Settings
from tokenmill.storage import Place
from tokenmill.system.progress import Progress
from tokenmill.transforms.check import FINDING, CheckWorkers
from tokenmill.version import PYTHON, WRONG_PYTHON_STATUS
from tokenmill.work.board import Board

_TRIES = 3
"""Finished tasks are kept, so a phase that lost a worker costs little to run again."""
_INPUTS_CHECKED = 8
_CAUSES = {
    r"IOException: error=(2|13),": (
        "A node has no `tokenmill-worker`; install tokenmill on every node, on the engine's PATH."
    ),
    r"No module named '(tokenmill|apache_beam)'": "A node's Python lacks {}; install it there.",
    f"Process died with exit code {WRONG_PYTHON_STATUS}": (
        f"A node's tokenmill is not on Python {PYTHON}, as this one is; install it on the same."
    ),
    r"Process died with exit code (\d+)": (
        "A node's Python worker ended at once, with status {}; run `tokenmill-worker` there."
    ),
    f"{FINDING}([^\n]*?){FINDING}": "{}",
}


class ClusterRunner(Runner):
    """It starts nothing until a phase has work to do."""

    def __init__(
        self, settings: Settings, output: Output, progress: Progress, stack: ExitStack
    ) -> None:
        check_values(settings.beam or {})
        self._settings, self._output, self._progress, self._stack = (
            settings,
            output,
            progress,
            stack,
        )
        self._inputs: list[Place] = []
        self._tasks = 0

    def expect(self, inputs: Sequence[Place], tasks: int) -> None:
        shared = [place for place in inputs if place.CAN_SEEK]
        self._inputs, self._tasks = (
            shared[:: len(shared) // _INPUTS_CHECKED + 1] + shared[-1:],
            tasks,
        )

    def prepare(self, board: Board) -> None:
        if "_session" not in vars(self):
            self._progress.status(f"Starting {self._settings.runner}, and checking its workers.")
            self._check_workers(board)

    def run(self, name: str, wire: Wire, board: Board, show: Callable[[int], object]) -> None:
        for tries_left in reversed(range(_TRIES)):
            wire(pipeline := self._session.pipeline(name))
            if not (error := self._attempt(pipeline, board, lambda: show(board.progress()))):
                return
            if not tries_left or error == CANCELLED:
                raise TokenmillError(f"{_explain(error)} The same command carries on.")
            self._progress.status(f"{_explain(error)} Trying {name} again.")

    def finish(self) -> None:
        self._stack.close()

    @cached_property
    def _session(self) -> Session:
        settings, say = self._settings, self._progress.status
        session = open_session(
            settings.runner, settings.beam or {}, settings.workers, self._tasks, say
        )
        return self._stack.enter_context(session)

    def _attempt(self, pipeline: beam.Pipeline, board: Board, poll: Callable[[], object]) -> str:
        """The engine's account of a failure, if there is one that no task of ours has reported."""
        try:
            error = watch(lambda: run_to_the_end(pipeline), board, poll)
        except BaseException:
            self._session.engine.cancel(name_of(pipeline))
            raise
        if isinstance(error, TokenmillError):
            raise error
        return (str(error) or repr(error)) if error else ""

    def _check_workers(self, board: Board) -> None:
        check = CheckWorkers(
            max(self._settings.workers or 0, self._tasks),
            self._inputs,
            [self._output.work / "check", self._output.staging / "check"],
        )
        (pipeline := self._session.pipeline("check")) | check
        seconds = pipeline.options.view_as(PortableOptions).job_server_timeout
        deadline, name = time.monotonic() + seconds, name_of(pipeline)

        def poll() -> None:
            if trouble := self._session.engine.trouble(name):
                raise TokenmillError(_explain(trouble))
            if time.monotonic() > deadline:
                raise TokenmillError(
                    f"No worker took up the job in {seconds} s. See that the cluster has free "
                    "cores for --workers, or wait longer with --beam job_server_timeout=SECONDS."
                )

        check.leave_marks()
        if error := self._attempt(pipeline, board, poll):
            raise TokenmillError(_explain(error))
        check.read_replies()


def _explain(trace: str) -> str:
    """One line for an engine's stack trace."""
    for pattern, message in _CAUSES.items():
        if match := re.search(pattern, trace):
            return message.format(*match.groups())
    lines = trace.strip().splitlines()
    causes = [line for line in lines if line.startswith("Caused by")] or lines[:1]
    return f"The engine failed: {causes[-1].removeprefix('Caused by: ')[-300:].rstrip('.')}."
