"""How many cores and how much memory this process may have, on a machine or in a container."""

import os
import resource
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

_OWN_GROUPS = Path("/proc/self/cgroup")
_GROUPS = Path("/sys/fs/cgroup")


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def memory_limit() -> int:
    physical = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    resident, _ = resource.getrlimit(resource.RLIMIT_RSS)  # Slurm sets it to a job's allowance.
    return min(physical, *_group_limits(), resident if resident > 0 else physical)


def _group_limits() -> Iterator[int]:
    """Those of the process's control group and of each above it, in version 2 or 1."""
    for line in _OWN_GROUPS.read_text().splitlines() if _OWN_GROUPS.exists() else ():
        _, controllers, path = line.split(":", 2)
        if controllers in ("", "memory"):
            name = "memory.limit_in_bytes" if controllers else "memory.max"
            group = PurePosixPath(path.lstrip("/"))
            for each in (group, *group.parents):
                with suppress(OSError, ValueError):  # It is not mounted here, or it is `max`.
                    yield int((_GROUPS / controllers / each / name).read_text())
