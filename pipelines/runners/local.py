"""Running Beam pipelines on this machine, and watching them through their board."""

import logging
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, wait
from contextlib import suppress
from typing import Any

import apache_beam as beam
from apache_beam.runners.portability.fn_api_runner import fn_runner

from tokenmill.errors import TokenmillError, UsageError
from tokenmill.pipelines.runners.beam_options import check_names, check_values, make_options
from tokenmill.settings.options import Settings
from tokenmill.storage import Place
from tokenmill.system.machine import cores
from tokenmill.work.board import Board

_SECONDS_TO_STOP = 2
"""A task that takes longer is waiting on a server. Left to itself, it stops and spoils nothing."""

# Beam warns that threads give no parallelism, which is untrue of code that releases the GIL.
logging.getLogger(fn_runner.__name__).addFilter(
    lambda record: "direct_num_workers is not equal to 1" not in str(record.msg)
)


Wire = Callable[[beam.Pipeline], object]
"""Adds a phase's transforms to a pipeline."""


def local_pipeline(workers: int | None = None, **beam_options: Any) -> beam.Pipeline:
    """A pipeline that runs on threads of this process, one to a core by default.

    It opens no port and needs no network, whereas the name `DirectRunner` downloads Prism.
    """
    _check(beam_options)
    ours = {"direct_num_workers": workers or cores(), "direct_running_mode": "in_memory"}
    return beam.Pipeline(fn_runner.FnApiRunner(), make_options(ours, beam_options))


def _check(given: Mapping[str, Any]) -> None:
    for name in given:
        if (engine := name.partition("_")[0]) in ("flink", "spark"):
            raise UsageError(f"--beam {name} needs --runner {engine.title()}Runner.")
    check_values(given)
    check_names(given)


class Runner:
    """Runs a job's pipelines on this machine."""

    def __init__(self, settings: Settings) -> None:
        _check(settings.beam or {})
        self._settings = settings

    def expect(self, inputs: Sequence[Place], tasks: int) -> None:
        """Hear what the workers will read, and about how many tasks a phase will have."""

    def prepare(self, board: Board) -> None:
        """Get ready for a phase."""

    def run(self, name: str, wire: Wire, board: Board, show: Callable[[int], object]) -> None:
        """Run a phase to its end, showing how much its tasks have done."""
        wire(pipeline := local_pipeline(self._settings.workers, **self._settings.beam or {}))
        if error := watch(
            lambda: pipeline.run().wait_until_finish(), board, lambda: show(board.progress())
        ):
            raise _own_cause(error) or error

    def finish(self) -> None:
        """There will be no more phases."""


def watch(
    run: Callable[[], object], board: Board, poll: Callable[[], object]
) -> BaseException | None:
    """Run a pipeline. An error that a task reports is raised, and the runner's own is returned."""
    board.start()
    running = _in_background(run)
    try:
        while not wait([running], board.signals.SECONDS_BETWEEN_POLLS).done:
            poll()
            if not board.is_running():
                board.raise_if_failed()
        board.raise_if_failed()
    except BaseException:
        with suppress(OSError):
            board.stop()
        wait([running], _SECONDS_TO_STOP)
        raise
    board.signals.remove_tree()
    return running.exception()


def _in_background(work: Callable[[], object]) -> Future[object]:
    """On a thread that does not keep the process alive."""
    future: Future[object] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


def _own_cause(error: BaseException | None) -> TokenmillError | None:
    """The error of ours that Beam wrapped, as it was before Beam added the step's name."""
    own = None
    while error:
        own = error if isinstance(error, TokenmillError) else own
        error = error.__cause__ or error.__context__
    return own
