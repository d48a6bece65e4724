"""What Linux's table of mounts says of the file system that a path is on."""

import os
import re
from pathlib import Path

MOUNTS = Path("/proc/self/mountinfo")
_NETWORKED = re.compile(r"(nfs4?|lustre|gpfs|beegfs|ceph|cifs|smb3|wekafs|panfs|afs|fuse(\.\S+)?) ")
_LOCAL_LOCKS = re.compile(
    r"^(gpfs|beegfs|panfs|fuse(\.\S+)?) |[ ,](localflock|nolock|nobrl|local_lock=(all|flock))(,|$)"
)
"""File systems on which `flock` may succeed on two machines at once: by type, or by option."""


def is_networked(path: os.PathLike[str]) -> bool:
    return bool(_NETWORKED.match(_mount_of(path)))


def has_local_locks(path: os.PathLike[str]) -> bool:
    return bool(_LOCAL_LOCKS.search(_mount_of(path)))


def _mount_of(path: os.PathLike[str]) -> str:
    """The mount's type, source and options, as in `nfs4 server:/data rw,local_lock=none`."""
    device = next(each for each in (Path(path), *Path(path).parents) if each.exists()).stat().st_dev
    table = os.fsdecode(MOUNTS.read_bytes()) if MOUNTS.exists() else ""
    line = re.search(rf"^\d+ \d+ {os.major(device)}:{os.minor(device)} .*? - (.*)", table, re.M)
    return line[1] if line else ""
