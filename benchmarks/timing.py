"""Timing whole processes that take turns."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from typing import NamedTuple

OUT = object()
"""In a command, it stands for a fresh output folder."""


class Run(NamedTuple):
    seconds: float
    cpu_seconds: float
    user_seconds: float
    megabytes: float
    """The peak of the largest process."""


def tokenmill(*arguments):
    return [sys.executable, "-m", "tokenmill", *arguments]


def measure(command):
    with tempfile.TemporaryDirectory() as scratch, open(f"{scratch}/log", "w+") as log:
        arguments = [f"{scratch}/out" if part is OUT else str(part) for part in command]
        started = time.perf_counter()
        process = subprocess.Popen(arguments, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        if status:
            log.seek(0)
            sys.exit(f"{' '.join(arguments)} failed:\n{log.read()}")
    return Run(
        seconds,
        usage.ru_utime + usage.ru_stime,
        usage.ru_utime,
        usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024),
    )


def in_turns(commands, times):
    """The median times and the highest peak of each command."""
    rounds = [[measure(command) for command in commands] for _ in range(times)]
    return [
        Run(*map(statistics.median, seconds), max(megabytes))
        for *seconds, megabytes in (zip(*runs, strict=True) for runs in zip(*rounds, strict=True))
    ]
