"""Running Beam pipelines, and watching them through their board."""

import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.runners.portability.fn_api_runner import fn_runner

from tokenmill.board import Board
from tokenmill.errors import TokenmillError
from tokenmill.machine import cores
from tokenmill.options import Settings
from tokenmill.output.folder import Output
from tokenmill.progress import Progress
from tokenmill.storage import Place

_SECONDS_TO_STOP = 2
"""A task that takes longer is waiting on a server. Left to itself, it stops and spoils nothing."""

# Beam warns that threads give no parallelism, which is untrue of code that releases the GIL.
logging.getLogger(fn_runner.__name__).addFilter(
    lambda record: "direct_num_workers is not equal to 1" not in str(record.msg)
)


def local_pipeline(workers: int | None = None) -> beam.Pipeline:
    """A pipeline that runs on threads of this process, one to a core by default.

    It opens no port and needs no network, whereas the name `DirectRunner` downloads Prism.
    """
    options = PipelineOptions(
        [], direct_num_workers=workers or cores(), direct_running_mode="in_memory"
    )
    return beam.Pipeline(fn_runner.FnApiRunner(), options)


class Runner:
    """Runs a job's pipelines on this machine."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    def must_see(self, places: Sequence[Place]) -> None:
        """Note input files that the workers will need."""

    def pipeline(self, name: str) -> beam.Pipeline:
        return local_pipeline(self._settings.workers)

    def run(self, pipeline: beam.Pipeline, board: Board, show: Callable[[int], object]) -> None:
        """Run a pipeline to its end, showing how much its tasks have done."""
        board.start()
        running = _in_background(lambda: pipeline.run().wait_until_finish())
        try:
            while not wait([running], board.signals.SECONDS_BETWEEN_POLLS).done:
                show(board.progress())
                if not board.is_running():
                    wait([running], _SECONDS_TO_STOP)
                    break
        except BaseException:
            with suppress(OSError):
                board.stop()
            wait([running], _SECONDS_TO_STOP)
            raise
        board.raise_if_failed()
        if error := running.exception():
            raise _own_cause(error) or error
        board.signals.remove_tree()


@contextmanager
def open_runner(settings: Settings, output: Output, progress: Progress) -> Iterator[Runner]:
    yield Runner(settings)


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
