"""Bringing a pipeline's outputs back to the driver, which Beam can do only through a file."""

import pickle
import secrets
from collections.abc import Sequence
from typing import Any

import apache_beam as beam

from tokenmill.errors import TokenmillError
from tokenmill.storage import Store
from tokenmill.transforms.base import PCollection
from tokenmill.work.files import read_sealed, seal


class Results:
    """The file is sealed with a secret, so that nobody who shares its folder can forge it."""

    def __init__(self, folder: Store) -> None:
        self._place, self._secret = folder / "results", secrets.token_hex()

    def collect(self, pipeline: beam.Pipeline, outputs: Sequence[PCollection]) -> None:
        place, secret = self._place, self._secret

        def write(_: bytes, *lists: Any) -> None:
            place.write_bytes(seal(pickle.dumps(list(map(list, lists))), secret))

        sides = map(beam.pvalue.AsList, outputs)
        pipeline | "Finish" >> beam.Impulse() | "Collect" >> beam.Map(write, *sides)

    def read(self) -> list[list[Any]]:
        """The elements of each output, once the pipeline has run."""
        self._place.await_entry()
        if (data := read_sealed(self._place, self._secret)) is None:
            raise TokenmillError(
                f"The workers' results are missing from {self._place.parent}. Every worker must "
                "share that folder with the driver, and nothing else may change it."
            )
        return list(pickle.loads(data))
