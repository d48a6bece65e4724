"""How many cores and how much memory this process may have, on a machine or in a container."""

import math
import os
import resource
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

_OWN_GROUPS = Path("/proc/self/cgroup")
_GROUPS = Path("/sys/fs/cgroup")


def cores() -> int:
    """The cores that the process may run on, or its CPU quota rounded up if that is less."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    limits = _group_limits("cpu", ["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"])
    return min([allowed or 1, *(math.ceil(quota / period) for quota, period in limits)])


def memory_limit() -> int:
    physical = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    resident, _ = resource.getrlimit(resource.RLIMIT_RSS)  # Slurm sets it to a job's allowance.
    limits = _group_limits("memory", ["memory.max"], ["memory.limit_in_bytes"])
    return min(physical, *(size for (size,) in limits), resident if resident > 0 else physical)


def _group_limits(controller: str, v2_files: list[str], v1_files: list[str]) -> Iterator[list[int]]:
    """The numbers in these files, for the process's cgroup and each ancestor that sets a limit."""
    for line in _OWN_GROUPS.read_text().splitlines() if _OWN_GROUPS.exists() else ():
        _, controllers, path = line.split(":", 2)
        if controllers and controller not in controllers.split(","):
            continue
        # Version 1 mounts `cpu,cpuacct` in either order, and links `cpu` to that folder.
        mount, names = (_GROUPS / controller, v1_files) if controllers else (_GROUPS, v2_files)
        group = PurePosixPath(path.lstrip("/"))
        for each in (group, *group.parents):
            with suppress(OSError, ValueError):  # The group is not mounted, or its limit is `max`.
                fields = " ".join((mount / each / name).read_text() for name in names).split()
                if min(numbers := list(map(int, fields))) > 0:  # Version 1 has -1 for no limit.
                    yield numbers
