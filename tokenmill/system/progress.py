"""Showing progress on standard error: bars on a terminal, and plain lines elsewhere."""

import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from tqdm import tqdm

from tokenmill.system.streams import STDERR, is_terminal

_SECONDS_BETWEEN_LINES = 10
_FIGURES = "{n_fmt}/{total_fmt} [{elapsed}, {rate_noinv_fmt}, {remaining} left]"
_BAR = "{desc:<7}{percentage:3.0f}% |{bar}| " + _FIGURES
_LINE = "{desc}: {percentage:.0f}% " + _FIGURES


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
            return
        options: dict[str, Any] = {"unit": unit, "unit_scale": True, "miniters": 0, "smoothing": 0}
        if is_terminal(STDERR):
            options |= {"file": STDERR, "bar_format": _BAR, "dynamic_ncols": True}
            bar = tqdm(desc=name, total=total, **options)
        else:
            options |= {"file": io.StringIO(), "mininterval": _SECONDS_BETWEEN_LINES}
            bar = _Lines(desc=name, total=total, bar_format="{desc}: started", **options)
        with bar:
            yield lambda done: bar.update(done - bar.n)


class _Lines(tqdm):  # type: ignore[type-arg]
    """A phase's progress for a log file: a whole line wherever a bar would be drawn again."""

    def display(self, msg: str | None = None, pos: int | None = None) -> None:
        STDERR.write(f"{self}\n")
        self.bar_format = _LINE
