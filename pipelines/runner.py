"""Running a Beam pipeline, and watching it through its board."""

import logging
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.runners.portability.fn_api_runner import fn_runner

from tokenmill.board import Board
from tokenmill.errors import TokenmillError

_POLL_SECONDS = 0.1

# Beam warns that threads give no parallelism, which is untrue of code that releases the GIL.
logging.getLogger(fn_runner.__name__).addFilter(
    lambda record: "direct_num_workers is not equal to 1" not in str(record.msg)
)


def local_pipeline(workers: int | None = None) -> beam.Pipeline:
    """A pipeline that runs on threads of this process, one to a core by default.

    It opens no port and needs no network, whereas the name `DirectRunner` downloads Prism.
    """
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    options = PipelineOptions(
        [], direct_num_workers=workers or cores or 1, direct_running_mode="in_memory"
    )
    return beam.Pipeline(fn_runner.FnApiRunner(), options)


def run_watched(pipeline: beam.Pipeline, board: Board, show: Callable[[int], object]) -> None:
    """Run a pipeline to its end, showing how much its tasks have done."""
    board.create()
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(lambda: pipeline.run().wait_until_finish())
        try:
            while not wait([running], _POLL_SECONDS).done:
                show(sum(board.progress().values()))
        except BaseException:
            board.stop()
            raise
    if error := running.exception():
        raise _own_cause(error) or error
    board.raise_if_failed()


def _own_cause(error: BaseException | None) -> TokenmillError | None:
    """The error of ours that Beam wrapped, as it was before Beam added the step's name."""
    own = None
    while error:
        own = error if isinstance(error, TokenmillError) else own
        error = error.__cause__ or error.__context__
    return own
