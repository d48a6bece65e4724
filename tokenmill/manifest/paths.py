"""Local paths in a manifest. Manifests get uploaded, so they name no folder that was not typed.

typed                  with --output    stored as
corpus/a.jsonl         out              ../corpus/a.jsonl      (from the output folder)
corpus/a.jsonl         s3://b/out       $PWD-1a2b3c4d/corpus/a.jsonl
/home/me/a.jsonl       anything         ~/a.jsonl
/data/a.jsonl          anything         /data/a.jsonl
"""

import hashlib
import os
from collections.abc import Callable, Iterable
from pathlib import PurePath

from tokenmill.settings.options import Settings
from tokenmill.storage import LocalPlace, Place, is_url, place_of

PATH_OPTIONS = ("inputs", "validation_inputs", "counts", "tokenizer", "extend", "vocab")
Rename = Callable[[str], str]


def with_prefixes(changes: Iterable[tuple[str, str]]) -> Rename:
    """A function that replaces the first of these folders that a path lies in."""
    changes = list(changes)

    def rename(path: str) -> str:
        for old, new in changes:
            if path == old or path.startswith((f"{old}/", f"{old} (earlier ")):
                return new + path[len(old) :]
        return path

    return rename


def shortener(settings: Settings) -> Rename:
    """A function from absolute paths to their stored form, which depends on how they were typed."""
    bases, output = {os.path.expanduser("~").rstrip("/"): "~"}, settings.output
    values = filter(None, (getattr(settings, name) for name in PATH_OPTIONS))
    typed = [str(p) for value in values for p in (value if isinstance(value, tuple) else [value])]
    if relative := [path for path in typed if not is_url(path) and not os.path.isabs(path)]:
        # The project is the current folder, or as far above it as a typed path climbs.
        climbs = max(os.path.normpath(path).split("/").count("..") for path in (*relative, output))
        project, folder = os.path.abspath("../" * climbs), place_of(output)
        if not is_url(output) and PurePath(folder.address).is_relative_to(project):
            bases[project] = os.path.relpath(project, folder.address)
        else:
            above = (os.path.abspath("../" * n) for n in reversed(range(climbs + 1)))
            bases |= {each: _current() + "/.." * (climbs - n) for n, each in enumerate(above)}
    return with_prefixes(sorted((b for b in bases.items() if b[0].strip("/")), reverse=True))


def _current() -> str:
    """Stands for the current folder. The hash tells it from another project's."""
    return f"$PWD-{hashlib.sha256(os.getcwdb()).hexdigest()[:8]}"


def absolute_in(folder: Place) -> Rename:
    """The inverse of a `shortener`, for the manifest of this folder."""
    bases = {"~": os.path.expanduser("~"), _current(): os.getcwd()}
    if isinstance(folder, LocalPlace):
        bases |= {".": folder.address, "..": f"{folder.address}/.."}

    def absolute(path: str) -> str:
        first, slash, rest = path.partition("/")
        return os.path.normpath(bases[first] + slash + rest) if first in bases else path

    return absolute
