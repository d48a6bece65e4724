"""Checking a cluster's workers before a job starts."""

import uuid
from collections.abc import Sequence

import apache_beam as beam

from tokenmill.errors import TokenmillError
from tokenmill.storage import Place, Store
from tokenmill.transforms.base import PCollection
from tokenmill.version import __version__

FINDING = "@@"
"""Marks both ends of a worker's message, so that it can be found in the engine's stack trace."""
_FEWEST_PROBES = 16
_REMEDY = "Every node must share it, under that path; or use s3:// or gs://."


class CheckWorkers(beam.PTransform):  # type: ignore[misc]
    """Fails unless the workers have this release, see the inputs, and can write to the folders."""

    def __init__(self, probes: int, inputs: Sequence[Place], folders: Sequence[Store]) -> None:
        super().__init__()
        self._marks = [folder / f"mark-{uuid.uuid4().hex}" for folder in folders]
        self._probes, self._inputs = max(probes, _FEWEST_PROBES), inputs

    def leave_marks(self) -> None:
        for mark in self._marks:
            mark.write_bytes(b"")

    def read_replies(self) -> None:
        for mark in self._marks:
            if not (mark.parent / f"{mark.name}.reply").await_entry():
                raise TokenmillError(
                    f"What workers write to {_shown(mark)} is not seen here. {_REMEDY}"
                )
            mark.parent.remove_tree()

    def expand(self, pipeline: PCollection) -> PCollection:
        version, finding, remedy = __version__, FINDING, _REMEDY
        entries = [(str(place), place.entry()) for place in self._inputs]
        sizes = [(name, entry.bytes) for name, entry in entries if entry]
        marks = [(str(mark), _shown(mark)) for mark in self._marks]

        def check(_: int) -> None:
            """Pickled whole, and with only strings, so that any release can run it."""
            import socket

            from tokenmill.version import __version__ as theirs

            def fail(cause: str) -> None:
                raise RuntimeError(f"{finding}The node {socket.gethostname()} {cause}{finding}")

            if theirs != version:
                fail(f"has tokenmill {theirs}; install {version}, as here.")
            from tokenmill.storage import store_of

            try:
                for name, size in sizes:
                    if not (entry := store_of(name).entry()) or entry.bytes != size:
                        fail(f"does not see the input {name}. {remedy}")
                for name, shown in marks:
                    if not store_of(name).entry():
                        fail(f"does not see {shown}. {remedy}")
                    store_of(f"{name}.reply").write_bytes(b"")
            except OSError as error:
                fail(f"cannot use {name}: {' '.join(str(error).split())}. Check its credentials.")

        return pipeline | beam.Create(range(self._probes)) | beam.Map(check)


def _shown(mark: Store) -> str:
    """The folder that the user named."""
    return str(mark).rpartition("/.tokenmill")[0]
