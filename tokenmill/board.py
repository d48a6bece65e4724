"""A folder through which tasks, wherever they run, and the driver tell each other how it goes.

Beam's local runner has no live metrics, and reports a failure late and at length.

    progress/TASK.BYTES    an empty file, renamed as the task advances
    results/TASK.json      what a finished task found
    stop                   tells every task to give up, and holds the reason
"""

import json
import os
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from tokenmill.errors import TokenmillError, describe
from tokenmill.files import write_text

Result = TypeVar("Result")
_SECONDS_BETWEEN_REPORTS = 0.1


class _StoppedError(Exception):
    pass


@dataclass(frozen=True)
class Board:
    """The board of one Beam job."""

    folder: Path

    def create(self) -> None:
        (self.folder / "progress").mkdir(parents=True)

    def guard(self, task: Callable[[], Iterable[Result]]) -> Iterator[Result]:
        """Run a task unless the job has stopped. If it fails, stop the job."""
        try:
            self._check()
            yield from task()
        except _StoppedError:
            return
        except TokenmillError as error:
            self.stop(str(error))
        except OSError as error:
            self.stop()  # An empty file fits even on a full disk, where the reason may not.
            raise TokenmillError(describe(error)) from error
        except Exception:
            self.stop()
            raise

    def reporter(self, task: str) -> Callable[[int], None]:
        """A function for a task to call with each further amount done. It ends a stopped task."""
        done, reported_at = 0, 0.0
        marker: Path | None = None

        def advance(amount: int) -> None:
            nonlocal done, reported_at, marker
            done += amount
            if time.monotonic() - reported_at >= _SECONDS_BETWEEN_REPORTS:
                self._check()
                earlier, marker = marker, self.folder / "progress" / f"{task}.{done}"
                marker.touch()
                if earlier and earlier != marker:
                    earlier.unlink(missing_ok=True)
                reported_at = time.monotonic()

        return advance

    def progress(self) -> dict[str, int]:
        """How much each task has reported."""
        markers = (name.rpartition(".") for name in os.listdir(self.folder / "progress"))
        return dict(sorted((task, int(done)) for task, _, done in markers))

    def post(self, task: str, result: Any) -> None:
        write_text(self.folder / "results" / f"{task}.json", json.dumps(result))

    def result(self, task: str) -> Any:
        return json.loads((self.folder / "results" / f"{task}.json").read_bytes())

    def stop(self, reason: str = "") -> None:
        """Stop the job. The first reason given stands."""
        try:
            with (self.folder / "stop").open("x", encoding="utf-8", errors="replace") as file:
                file.write(reason)
        except FileExistsError:
            pass

    def raise_if_failed(self) -> None:
        stop = self.folder / "stop"
        if stop.exists():
            raise TokenmillError(stop.read_text(encoding="utf-8"))

    def _check(self) -> None:
        if (self.folder / "stop").exists():
            raise _StoppedError
