"""Showing progress on standard error: bars on a terminal, and plain lines elsewhere."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tqdm import tqdm

from tokenmill.system.streams import STDERR, is_terminal

_SECONDS_BETWEEN_LINES = 10
_FIGURES = "{n_fmt}/{total_fmt} [{elapsed}, {rate_noinv_fmt}, {remaining} left]"
_BAR = "{desc:<7}{percentage:3.0f}% |{bar}| " + _FIGURES
_LINE = "{desc}: {percentage:.0f}% " + _FIGURES
_WAITING = "{desc}: 0% [{elapsed}]"


class Progress:
    """One job's display."""

    def __init__(self, *, quiet: bool) -> None:
        self._quiet = quiet
        self._said: set[str] = set()

    def note(self, message: str) -> None:
        """Warn, once and even when quiet, that the result differs from what was asked for."""
        if message not in self._said:
            self._said.add(message)
            tqdm.write(message, file=STDERR)

    def status(self, message: str) -> None:
        """Print a message once, unless quiet."""
        if not self._quiet:
            self.note(message)

    @contextmanager
    def phase(self, name: str, total: int, unit: str) -> Iterator[Callable[[int], object]]:
        """Show a phase. Yields a function to call with how much is done so far."""
        if self._quiet:
            yield lambda done: None
        elif is_terminal(STDERR):
            with tqdm(
                desc=name,
                file=STDERR,
                total=total,
                unit=unit,
                unit_scale=True,
                bar_format=_BAR,
                dynamic_ncols=True,
                miniters=0,
                smoothing=0,
            ) as bar:
                yield lambda done: bar.update(done - bar.n)
        else:
            lines = _Lines(name, total, unit)
            lines.write()
            yield lines.update
            lines.write()


class _Lines:
    """A phase's progress for a log file: a line every few seconds."""

    def __init__(self, name: str, total: int, unit: str) -> None:
        self._name, self._total, self._unit = name, total, unit
        self._done, self._is_new = 0, True
        self._started = self._written = time.monotonic()

    def update(self, done: int) -> None:
        self._done = done
        if time.monotonic() - self._written >= _SECONDS_BETWEEN_LINES:
            self.write()

    def write(self) -> None:
        self._written = time.monotonic()
        line = tqdm.format_meter(
            self._done,
            self._total,
            self._written - self._started,
            prefix=self._name,
            unit=self._unit,
            unit_scale=True,
            bar_format=_LINE if self._done else "{desc}: started" if self._is_new else _WAITING,
        )
        STDERR.write(line + "\n")
        self._is_new = False
