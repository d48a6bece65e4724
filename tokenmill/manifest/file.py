"""A manifest as a file: JSON with a line for each entry, which is quick to write and to search."""

import json
from collections.abc import Callable

import msgspec

from tokenmill.errors import TokenmillError
from tokenmill.manifest.entries import NAME, Manifest
from tokenmill.manifest.paths import absolute_in, with_paths
from tokenmill.settings.options import OPTIONS, RULES
from tokenmill.storage import Place
from tokenmill.version import __version__

FORMAT_VERSION = 2
"""Version 1 has only absolute paths, and lacks the fields that have defaults."""


def as_bytes(manifest: Manifest, shorten: Callable[[str], str]) -> bytes:
    """`shorten` gives the form in which each absolute path is stored."""

    def lines(value: object) -> str:
        if isinstance(value, list) and value:
            return "[\n    " + ",\n    ".join(map(json.dumps, value)) + "\n  ]"
        if isinstance(value, dict) and value:
            pairs = (f"{json.dumps(key)}: {json.dumps(each)}" for key, each in value.items())
            return "{\n    " + ",\n    ".join(pairs) + "\n  }"
        return json.dumps(value)

    header = {"format": "tokenmill", "format_version": FORMAT_VERSION, "written_by": __version__}
    content = header | msgspec.to_builtins(with_paths(manifest, shorten))
    parts = (f"  {json.dumps(key)}: {lines(value)}" for key, value in content.items())
    return ("{\n" + ",\n".join(parts) + "\n}\n").encode()


def read(folder: Place) -> Manifest:
    return parse((folder / NAME).read_bytes(), folder)


def parse(data: bytes, folder: Place) -> Manifest:
    """The manifest of this folder, with every part checked."""
    try:
        content = json.loads(data)
        if not isinstance(content, dict) or content.get("format") != "tokenmill":
            raise ValueError("it names another format")
        if (version := content.get("format_version")) not in range(1, FORMAT_VERSION + 1):
            raise TokenmillError(
                f"{folder / NAME} has the format version {version}; upgrade tokenmill."
            )
        manifest = msgspec.convert(content, Manifest)
        if manifest.rules > RULES:
            raise TokenmillError(f"{folder / NAME} is from a later release; upgrade tokenmill.")
        for name in manifest.settings.keys() & OPTIONS.keys():
            OPTIONS[name].check(name, manifest.settings[name])
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        cause = str(error).rstrip(".")
        cause = (
            cause
            if len(cause) < 100
            else f"a name is of no known shape{cause[cause.rfind(' - at') :]}"
        )
        raise TokenmillError(
            f"{folder / NAME} is not a tokenmill manifest ({cause}); "
            "move it, or use another folder."
        ) from None
    return with_paths(manifest, absolute_in(folder))
