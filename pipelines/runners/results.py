"""Bringing a pipeline's outputs back to the driver, which Beam can do only through a file."""

import pickle
import secrets
from collections.abc import Callable, Sequence
from typing import Any

import apache_beam as beam

from tokenmill.errors import TokenmillError
from tokenmill.transforms.base import PCollection
from tokenmill.transforms.tasks import executions
from tokenmill.work.files import read_sealed, seal
from tokenmill.work.monitor import Monitor

Wire = Callable[[beam.Pipeline], Sequence[PCollection]]
"""Adds a phase's transforms to a pipeline, and returns the outputs that the driver needs.

A retry calls it again, so it must make its first transform anew: Beam ties that to one pipeline.
"""


def wire_up(pipeline: beam.Pipeline, wire: Wire, monitor: Monitor) -> Callable[[], list[list[Any]]]:
    """Build a pipeline. Once it has run, the function returned gives each output's elements."""
    executions[pipeline] = executions[pipeline]._replace(monitor=monitor)
    # The file is sealed with a secret, so that nobody who shares its folder can forge it.
    place, secret = monitor.folder / "results", secrets.token_hex()

    def write(_: bytes, *outputs: Any) -> None:
        place.write_bytes(seal(pickle.dumps(list(map(list, outputs))), secret))

    def read() -> list[list[Any]]:
        place.await_entry()
        if (data := read_sealed(place, secret)) is None:
            raise TokenmillError(
                f"The workers' results are missing from {place.parent}. Every worker must "
                "share that folder with the driver, and nothing else may change it."
            )
        return list(pickle.loads(data))

    sides = map(beam.pvalue.AsList, wire(pipeline))
    pipeline | "Finish" >> beam.Impulse() | "Collect" >> beam.Map(write, *sides)
    return read
