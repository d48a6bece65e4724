"""How the driver hears of progress, and of a task's error, while a pipeline is still running.

Beam has no live metrics on these runners, and reports a failure late and at length. Tasks in the
driver's process report in memory. Any other process reports through files:

    FOLDER/progress/PROCESS    its size, in ten-thousandths of the phase, is the work done there
    FOLDER/errors/PROCESS      the message of a task that failed

Reports are a courtesy: one that cannot be written or read never changes a job's result.
"""

import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from tokenmill.errors import TokenmillError, describe
from tokenmill.storage import Store

_STEPS = 10_000
_SECONDS_BETWEEN_REPORTS = 10
_TROUBLE = (OSError, TokenmillError)


class StoppedError(Exception):
    """Ends a task whose pipeline has failed or been interrupted."""


@dataclass
class _State:
    """What one process knows of one pipeline."""

    name: str = field(default_factory=lambda: uuid.uuid4().hex)
    is_driver: bool = False
    done: int = 0
    reported_at: float = float("-inf")
    error: BaseException | None = None
    is_stopped: bool = False


_states: dict[Store, _State] = {}
_lock = threading.Lock()


@dataclass(frozen=True)
class Monitor:
    """The reports of one pipeline. Beam gives each worker a copy."""

    folder: Store
    total: int

    @property
    def _state(self) -> _State:
        return _states.get(self.folder) or _states.setdefault(self.folder, _State())

    def advance(self, amount: int) -> None:
        """For a task: report more work done, or raise `StoppedError`."""
        state, now = self._state, time.monotonic()
        if state.is_stopped:
            raise StoppedError
        with _lock:
            state.done += amount
            if state.is_driver or now - state.reported_at < _SECONDS_BETWEEN_REPORTS:
                return
            state.reported_at = now
        with suppress(*_TROUBLE):
            steps = min(state.done * _STEPS // max(self.total, 1), _STEPS)
            (self.folder / "progress" / state.name).write_bytes(bytes(steps))

    def fail(self, error: BaseException) -> None:
        """For a task: report the error that is about to fail the pipeline."""
        state = self._state
        state.error = state.error or error
        if not state.is_driver:
            with suppress(*_TROUBLE):
                message = describe(error) or repr(error)
                (self.folder / "errors" / state.name).write_bytes(message.encode(errors="replace"))

    def poll(self, *, remote: bool) -> int:
        """For the driver: how much is done. It raises the error of any task that has failed."""
        if error := self._state.error:
            raise error
        steps, messages = 0, []
        with suppress(*_TROUBLE):
            for name, entry in self.folder.files().items() if remote else ():
                steps += entry.bytes if name.startswith("progress/") else 0
                if name.startswith("errors/") and "/." not in name:
                    messages.append((self.folder / name).read_bytes().decode(errors="replace"))
        if messages:
            raise TokenmillError(min(messages))
        return min(self._state.done + steps * self.total // _STEPS, self.total)


@contextmanager
def monitoring(signals: Store, total: int) -> Iterator[Monitor]:
    """For the driver: watch a pipeline. This process's tasks stop when the block ends."""
    folder = signals / uuid.uuid4().hex
    state = _states[folder] = _State(is_driver=True)
    try:
        yield Monitor(folder, total)
    finally:
        state.is_stopped, state.error = True, None
