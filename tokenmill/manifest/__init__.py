"""manifest.json, which says what an output holds and how it was made."""

import json
from pathlib import PurePosixPath
from typing import Any

from tokenmill.errors import TokenmillError
from tokenmill.storage import Place
from tokenmill.version import __version__

NAME = "manifest.json"
CARD, REPORT, REPORT_FIGURES = "README.md", "report.html", "report.json"
FORMAT_VERSION = 1
_KEYS = {"command", "settings", "totals", "inputs", "shards", "files"}

Manifest = dict[str, Any]
Record = dict[str, Any]
"""One of a manifest's inputs or shards."""


def with_header(content: Manifest) -> Manifest:
    header = {"format": "tokenmill", "format_version": FORMAT_VERSION, "written_by": __version__}
    return header | content


def as_bytes(content: Manifest) -> bytes:
    """JSON with a line for each entry, which is quicker to write and to search."""

    def entries(value: object) -> str:
        if isinstance(value, list) and value:
            return "[\n    " + ",\n    ".join(map(json.dumps, value)) + "\n  ]"
        if isinstance(value, dict) and value:
            pairs = (f"{json.dumps(key)}: {json.dumps(each)}" for key, each in value.items())
            return "{\n    " + ",\n    ".join(pairs) + "\n  }"
        return json.dumps(value)

    parts = (f"  {json.dumps(key)}: {entries(value)}" for key, value in content.items())
    return ("{\n" + ",\n".join(parts) + "\n}\n").encode()


def read(place: Place) -> Manifest:
    """A manifest, whose files are known to lie inside its folder."""
    try:
        content: Manifest = json.loads(place.read_bytes())
        is_ours = content["format"] == "tokenmill"
        if is_ours and (version := content["format_version"]) != FORMAT_VERSION:
            raise TokenmillError(f"{place} has the format version {version}; upgrade tokenmill.")
        is_ours &= content.keys() >= _KEYS and all(map(is_inside, content["files"]))
        is_ours &= all(shard["path"] in content["files"] for shard in content["shards"])
    except (ValueError, KeyError, TypeError):
        is_ours = False
    if not is_ours:
        raise TokenmillError(
            f"{place} is not a tokenmill manifest; move it, or use another folder."
        )
    return content


def all_names(content: Manifest) -> list[str]:
    """Every file that tokenmill may have written in the manifest's folder."""
    return [NAME, REPORT, REPORT_FIGURES, *content["files"]]


def is_inside(name: str) -> bool:
    path = PurePosixPath(name)
    return not path.is_absolute() and ".." not in path.parts
