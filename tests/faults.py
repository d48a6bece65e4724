"""Making the storage fail, or the process die, at a chosen operation."""

import threading
from contextlib import contextmanager

import pytest

from tokenmill.storage import LocalPlace

OPERATIONS = [
    *("entry", "files", "open", "open_arrow", "writing"),
    *("move_to", "remove", "remove_tree", "flush"),
]


class Killed(BaseException):
    """As after SIGKILL, no storage operation follows it."""


class Faults:
    """Counts storage operations, and fails one: that of the given number, or the first to match."""

    def __init__(self, at, kills):
        self.at, self.kills = at, kills
        self.count, self.struck, self.lock = 0, None, threading.Lock()

    def wrap(self, name):
        method = getattr(LocalPlace, name)

        def operation(place, *arguments, **options):
            with self.lock:
                self.count += 1
                is_due = self.at(name, str(place)) if callable(self.at) else self.count == self.at
                strikes = is_due and not self.struck
                self.struck = f"{name} {place}" if strikes else self.struck
            if self.struck and self.kills:
                raise Killed
            if strikes:
                raise OSError(5, "a passing fault", str(place))
            return method(place, *arguments, **options)

        return operation


@contextmanager
def faults(at=None, *, kills=False):
    found = Faults(at, kills)
    with pytest.MonkeyPatch.context() as patch:
        for name in OPERATIONS:
            patch.setattr(LocalPlace, name, found.wrap(name))
        try:
            yield found
        except Killed:
            assert found.struck
        finally:  # A killed job's threads would have died with it.
            for thread in threading.enumerate():
                if thread.name.startswith("tokenmill-pipeline"):
                    thread.join()


def flip_a_bit(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 4
    path.write_bytes(data)


def zero_a_block(path):
    data = bytearray(path.read_bytes())
    start, stop = len(data) // 4, len(data) * 3 // 4
    path.write_bytes(data[:start] + bytes(stop - start) + data[stop:])


def cut_short(path):
    path.write_bytes(path.read_bytes()[:-9])


DAMAGES = [flip_a_bit, zero_a_block, cut_short, lambda path: path.unlink()]
