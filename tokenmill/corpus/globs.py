"""Finding the files that a path, a URL or a glob stands for."""

import functools
import glob
import os
import re
import stat
from collections.abc import Iterable, Iterator
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from tokenmill.storage import Entry, LocalPlace, Place
from tokenmill.storage.local import entry_of

WILDCARD = re.compile(r"[*?[]")
CARD_DATA = ".huggingface.yaml"
"""The one hidden file that is listed. It holds a dataset card's header."""


class Found(NamedTuple):
    place: Place
    entry: Entry | None
    folder: Place | None
    """The folder above it that the input names, or None if the input names the file itself."""
    real: object
    """The path with its links resolved, so that two names of one file compare equal."""


class RemoteFiles:
    """Lists each remote folder once, and holds each repository at one commit."""

    def __init__(self) -> None:
        self._pins: dict[object, str] = {}
        self._listings: dict[tuple[Place, str], tuple[Place, dict[str, Entry]]] = {}

    def find(self, place: Place) -> Iterator[Found]:
        root = place
        while place.CAN_LIST and WILDCARD.search(root.address):
            root = root.parent
        if root == place and place.is_in_listings_only:
            root = place.parent
        elif root == place and (entry := place.entry()):
            yield Found(place, entry, None, place)
            return
        pattern = place.address.removeprefix(root.address).lstrip("/")
        # One listing of a repository serves all the inputs. A bucket lists only what may match.
        prefix = "" if place.is_in_listings_only else re.split(r"[*?[/]", pattern)[0]
        if (root, prefix) not in self._listings:
            self._listings[root, prefix] = (pinned := root.pinned(self._pins)), pinned.files(prefix)
        root, listing = self._listings[root, prefix]
        matches = [(pattern, None)] if pattern in listing else _matching(listing, pattern)
        for name, above in matches:
            folder = None if above is None else root / above if above else root
            yield Found(root / name, listing[name], folder, root / name)


def local_files(name: str) -> Iterator[Found]:
    real_folder = functools.cache(os.path.realpath)
    for path, above in _local_paths(Path(LocalPlace.parse(name))):
        place, status = LocalPlace(path), os.lstat(path)
        folder = LocalPlace(above) if above else None
        if stat.S_ISLNK(status.st_mode):
            yield Found(place, place.entry(), folder, os.path.realpath(path))
        else:
            parent, _, end = path.rpartition("/")
            yield Found(place, entry_of(status), folder, f"{real_folder(parent)}/{end}")


def compiled(pattern: str) -> re.Pattern[str]:
    from fsspec.utils import glob_translate  # Slow to import.

    return re.compile(glob_translate(re.sub(r"\*\*(?=[^/])", "**/*", pattern)))


def _matching(names: Iterable[str], pattern: str) -> Iterator[tuple[str, str | None]]:
    """The names that a glob gives, each with the folder that matches, unless the name does."""
    names = [name for name in names if "/." not in f"/{name}".removesuffix(f"/{CARD_DATA}")]
    if not pattern or any(f"{name}/".startswith(f"{pattern}/") for name in names):
        pattern = glob.escape(pattern)
    itself, under = compiled(pattern), compiled(f"{pattern}/**".lstrip("/"))
    for name in names:
        if itself.match(name) and not pattern.endswith("**"):
            if not name.endswith(CARD_DATA):
                yield name, None
        elif itself.match(name) or under.match(name):
            parents = accumulate(name.split("/")[:-1], lambda above, part: f"{above}/{part}")
            yield name, "" if pattern.endswith("**") else next(filter(itself.match, parents), "")


def _local_paths(name: Path) -> Iterator[tuple[str, str | None]]:
    """As `_matching`, on a disk. The longest start of the name that exists is taken literally."""
    root = next(each for each in (name, *name.parents) if os.path.exists(each))
    pattern = str(name.relative_to(root))
    if "**" in pattern:  # `glob` would follow links round in circles.
        under = (path.removeprefix(str(root)).lstrip("/") for path in _walk(str(root), frozenset()))
        for path, above in _matching(under, pattern):
            yield str(root / path), None if above is None else str(root / above)
        return
    # `glob` passes over a folder that it may not open, which would lose documents.
    for parent in Path(pattern).parents:
        for folder in glob.glob(f"{parent}/", root_dir=root):
            os.scandir(root / folder).close()
    for match in [""] if name == root else glob.glob(pattern, root_dir=root):
        if os.path.isdir(path := str(root / match)):
            yield from ((each, path) for each in _walk(path, frozenset()))
        else:
            yield path, None


def _walk(folder: str, above: frozenset[str]) -> Iterator[str]:
    """The files under a folder, except hidden ones. Links are followed, but not in circles."""
    if (real := os.path.realpath(folder)) in above:
        return
    for each in list(os.scandir(folder)):
        if not each.name.startswith(".") or each.name == CARD_DATA:
            yield from _walk(each.path, above | {real}) if each.is_dir() else [each.path]
