"""Running a job's pipelines on Flink or Spark."""

import re
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from itertools import count
from typing import Any

import apache_beam as beam
from apache_beam.options.pipeline_options import PortableOptions

from tokenmill.corpus.plan import CLUSTER_WORKERS
from tokenmill.errors import TokenmillError
from tokenmill.output.folder import Output
from tokenmill.pipelines.runners.beam_options import check_values
from tokenmill.pipelines.runners.check import FINDING, CheckWorkers
from tokenmill.pipelines.runners.engines import ENGINES
from tokenmill.pipelines.runners.local import Runner, Show, in_background, watch
from tokenmill.pipelines.runners.results import Wire, wire_up
from tokenmill.pipelines.runners.session import CANCELLED, Session, name_of, run_to_the_end
from tokenmill.settings.options import Settings
from tokenmill.storage import Place
from tokenmill.system.machine import cores
from tokenmill.version import PYTHON, WRONG_PYTHON_STATUS
from tokenmill.work.monitor import monitoring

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
    """Runs pipelines on Flink or Spark. The job server starts only when a phase has work."""

    def __init__(self, settings: Settings, output: Output, say: Callable[[str], None]) -> None:
        check_values(options := settings.beam or {})
        self._settings, self._output, self._say = settings, output, say
        is_embedded = ENGINES[settings.runner](options, settings.workers, say).is_embedded
        self.workers = settings.workers or (cores() if is_embedded else CLUSTER_WORKERS)
        self._stack, self._is_ready = ExitStack(), False

    def prepare(self, inputs: Sequence[Place], tasks: int) -> None:
        if self._is_ready:
            return
        settings, self._is_ready = self._settings, True
        self._say(f"Starting {settings.runner}, and checking its workers.")
        session = Session(settings.runner, settings.beam or {}, settings.workers, tasks, self._say)
        self._session = self._stack.enter_context(closing(session))
        shared = [place for place in inputs if place.CAN_SEEK]
        self._check_workers(shared[:: len(shared) // _INPUTS_CHECKED + 1] + shared[-1:], tasks)

    def run(self, name: str, total: int, wire: Wire, show: Show) -> list[list[Any]]:
        for tries_left in count(_TRIES - 1, -1):
            pipeline = self._session.pipeline(name)
            with monitoring(self._output.signals, total) as monitor:
                read_results = wire_up(pipeline, wire, monitor)
                error = self._attempt(pipeline, lambda: show(monitor.poll(remote=True)))
            if not error:
                break
            if not tries_left or error == CANCELLED:
                raise TokenmillError(f"{_explain(error)} The same command carries on.")
            self._say(f"{_explain(error)} Trying {name} again.")
        return read_results()

    def finish(self) -> None:
        self._stack.close()

    def _attempt(self, pipeline: beam.Pipeline, poll: Callable[[], object]) -> str:
        """The engine's account of a failure, if there is one that no task of ours has reported."""
        running = in_background(lambda: run_to_the_end(pipeline))
        try:
            watch(running, poll, self._output.signals.SECONDS_BETWEEN_POLLS)
        except BaseException:
            self._session.engine.cancel(name_of(pipeline))
            raise
        if isinstance(error := running.exception(), TokenmillError):
            raise error
        return (str(error) or repr(error)) if error else ""

    def _check_workers(self, inputs: Sequence[Place], tasks: int) -> None:
        folders = [self._output.work / "check", self._output.staging / "check"]
        check = CheckWorkers(max(self._settings.workers or 0, tasks), inputs, folders)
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
        if error := self._attempt(pipeline, poll):
            raise TokenmillError(_explain(error))
        check.read_replies()


def _explain(trace: str) -> str:
    """One line for an engine's stack trace."""
    for pattern, message in _CAUSES.items():
        if match := re.search(pattern, trace):
            return message.format(*match.groups())
    lines = trace.strip().splitlines()
    causes = [line for line in lines if line.startswith("Caused by")] or lines[:1]
    cause = re.sub("^Caused by: |.*most recent failure: ", "", causes[-1])
    return f"The engine failed: {cause[-300:].rstrip('.')}."
