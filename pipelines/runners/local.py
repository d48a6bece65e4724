"""Running a job's pipelines on this machine."""

import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, wait
from typing import Any

import apache_beam as beam
from apache_beam.runners.portability.fn_api_runner import FnApiRunner

from tokenmill.errors import UsageError
from tokenmill.pipelines.runners.beam_options import check_names, check_values, make_options
from tokenmill.pipelines.runners.results import Wire, wire_up
from tokenmill.storage import Place, Store
from tokenmill.system.machine import cores
from tokenmill.transforms.tasks import Execution, executions
from tokenmill.work.monitor import monitoring

_SECONDS_BETWEEN_POLLS = 0.1
_SECONDS_TO_STOP = 2
"""How long to wait for tasks to stop. A slower task is blocked on a request, and is harmless."""

Show = Callable[[int], object]


def local_pipeline(workers: int | None = None, **beam_options: Any) -> beam.Pipeline:
    """A pipeline that runs tasks on threads of this process, one to a core by default.

    It opens no port and needs no network, whereas the name `DirectRunner` downloads Prism.
    """
    _check(beam_options)
    options = make_options({"direct_running_mode": "in_memory"}, beam_options)
    pipeline = beam.Pipeline(FnApiRunner(), options)
    executions[pipeline] = Execution(workers or cores())
    return pipeline


def _check(given: Mapping[str, Any]) -> None:
    for name in given:
        if (engine := name.partition("_")[0]) in ("flink", "spark"):
            raise UsageError(f"--beam {name} needs --runner {engine.title()}Runner.")
    check_values(given)
    check_names(given)


class Runner:
    """Runs a job's pipelines on this machine. `signals` is a folder that the workers share."""

    def __init__(
        self, workers: int | None, beam_options: Mapping[str, Any], signals: Store
    ) -> None:
        _check(beam_options)
        self.workers, self._options, self._signals = workers or cores(), beam_options, signals

    def prepare(self, inputs: Sequence[Place], tasks: int) -> None:
        """Get ready for a phase that reads these files, in about so many tasks."""

    def run(self, name: str, total: int, wire: Wire, show: Show) -> list[list[Any]]:
        """Run a phase, showing how much of its total is done. Returns its outputs' elements."""
        pipeline = local_pipeline(self.workers, **self._options)
        running: Future[object] | None = None
        try:
            with monitoring(self._signals, total) as monitor:
                read_results = wire_up(pipeline, wire, monitor)
                running = in_background(lambda: pipeline.run().wait_until_finish())
                watch(running, lambda: show(monitor.poll(remote=False)), _SECONDS_BETWEEN_POLLS)
        finally:
            wait([running] if running else [], _SECONDS_TO_STOP)
        if error := running.exception():
            raise _own_cause(error)
        return read_results()

    def finish(self) -> None:
        """Release the workers, once no more phases need them."""


def watch(running: Future[object], poll: Callable[[], object], seconds: float) -> None:
    """Poll until a pipeline has ended, and once more if it failed, to hear from its tasks why."""
    while not wait([running], seconds).done:
        poll()
    if running.exception():
        poll()


def in_background(work: Callable[[], object]) -> Future[object]:
    """Run on a thread that does not keep the process alive."""
    future: Future[object] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, name="tokenmill-pipeline", daemon=True).start()
    return future


def _own_cause(error: BaseException) -> BaseException:
    """An error as it was raised, before Beam copied it to add the name of the step."""
    while "[while running '" in str(error) and (cause := error.__cause__ or error.__context__):
        error = cause
    return error
