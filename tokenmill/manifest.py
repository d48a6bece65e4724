"""manifest.json, which says what an output holds and how it was made."""

import json
from collections.abc import Mapping
from pathlib import Path, PurePosixPath
from typing import Any

from tokenmill.errors import TokenmillError
from tokenmill.files import sha256, write_text
from tokenmill.version import __version__

NAME = "manifest.json"
FORMAT_VERSION = 1

Manifest = dict[str, Any]


def describe_files(folder: Path, checksums: Mapping[Path, str]) -> dict[str, Any]:
    """The size and checksum of each file under a folder. Checksums known already are reused."""
    return {
        path.relative_to(folder).as_posix(): {
            "bytes": path.stat().st_size,
            "sha256": checksums.get(path) or sha256(path),
        }
        for path in sorted(folder.rglob("[!.]*"))
        if path.is_file()
    }


def write(path: Path, content: Manifest) -> None:
    header = {"format": "tokenmill", "format_version": FORMAT_VERSION, "written_by": __version__}
    write_text(path, json.dumps(header | content, indent=2, default=str) + "\n")


def listed_files(path: Path) -> list[str]:
    """The files that a manifest lists, relative to its folder and never outside it."""
    try:
        content = json.loads(path.read_bytes())
        version, names = content["format_version"], list(content["files"])
        paths = [PurePosixPath(name) for name in names]
        is_ours = content["format"] == "tokenmill" and not any(
            each.is_absolute() or ".." in each.parts for each in paths
        )
    except (ValueError, KeyError, TypeError):
        is_ours = False
    if not is_ours:
        raise TokenmillError(f"{path} is not a tokenmill manifest; move it, or use another folder.")
    if version != FORMAT_VERSION:
        raise TokenmillError(f"{path} has the format version {version}; upgrade tokenmill.")
    return names
