"""Sharing the cores among more threads than there are cores."""

import threading
import time

from tokenmill.system.machine import cores

_SECONDS_BETWEEN_CHECKS = 0.1
_BUSY = 0.8
"""The share of the cores' time above which another thread would only be in the way."""


class Turns:
    """Lets threads run in turns of a whole batch, so that each keeps its data in the CPU's cache.

    The system's own turns are far shorter. As many threads run at once as there are cores, and more
    while the cores are idle, as they are when threads wait for a network.
    """

    def __init__(self) -> None:
        self._cores = self._limit = cores()
        self._running = 0
        self._queue, self._changed = threading.Lock(), threading.Condition()
        self._checked = time.monotonic(), time.process_time()

    def __enter__(self) -> None:
        with self._queue, self._changed:
            while self._running >= self._limit:
                self._changed.wait(_SECONDS_BETWEEN_CHECKS)
                self._adjust_limit()
            self._running += 1

    def __exit__(self, *_: object) -> None:
        with self._changed:
            self._running -= 1
            self._changed.notify()

    def give_way(self) -> None:
        """End this thread's turn, and wait for its next."""
        self.__exit__()
        self.__enter__()

    def _adjust_limit(self) -> None:
        (then, used_then), now, used = self._checked, time.monotonic(), time.process_time()
        if now - then >= _SECONDS_BETWEEN_CHECKS:
            is_busy = used - used_then > _BUSY * self._cores * (now - then)
            self._limit = (
                max(self._limit - 1, self._cores) if is_busy else self._limit + self._cores
            )
            self._checked = now, used
