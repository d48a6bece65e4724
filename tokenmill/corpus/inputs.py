"""Turning the INPUT arguments into a list of files."""

import functools
import glob
import os
import re
import stat
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from tokenmill import manifest
from tokenmill.corpus.files import InputFile
from tokenmill.corpus.formats import KNOWN_NAMES, named_format
from tokenmill.errors import MissingFileError, TokenmillError
from tokenmill.storage import Entry, LocalPlace, Place, place_of
from tokenmill.storage.local import entry_of

_WILDCARD = re.compile(r"[*?[]")
_OF_AN_OUTPUT = re.compile(
    r"/(manifest\.json|report\.\w+|README\.md|(tokenizer|counts|data/(train|validation))/[^/]+)$"
)
_ABOUT_THE_DATA = re.compile(
    r"(readme|licen[cs]e|copying|(md5|sha\d+|check)sums?)(\.(txt|md))?"
    r"|(state|dataset_(infos?|dict))\.json",
    re.IGNORECASE,
)


class _Found(NamedTuple):
    place: Place
    entry: Entry | None
    is_named: bool
    """Whether the input names it, and not only a folder above it."""
    real: object
    """It is equal for two names of one file."""


@dataclass
class Inputs:
    """Every file that some inputs name, once: in their order, and within each by path."""

    any_name: bool = False
    """Whether a folder's files are read whatever their names' endings."""
    is_output: Callable[[Place], bool] = lambda place: False
    may_be_empty: bool = False
    _files: dict[object, InputFile] = field(default_factory=dict)
    _names: set[str] = field(default_factory=set)
    _passed_over: dict[object, str] = field(default_factory=dict)
    _pins: dict[object, str] = field(default_factory=dict)
    _listings: dict[Place, tuple[Place, dict[str, Entry]]] = field(default_factory=dict)

    @property
    def files(self) -> list[InputFile]:
        return list(self._files.values())

    @property
    def passed_over(self) -> list[str]:
        """Files in input folders whose names are of no known format."""
        return sorted(name for real, name in self._passed_over.items() if real not in self._files)

    def add(self, inputs: Iterable[str], *, held_out: bool = False) -> "Inputs":
        for name in inputs:
            place = place_of(name)
            found = list(_local(name) if isinstance(place, LocalPlace) else self._remote(place))
            shown = name if isinstance(place, LocalPlace) else str(place)
            if not self._take(found, held_out) and not self.may_be_empty:
                if found or (isinstance(place, LocalPlace) and os.path.isdir(name)):
                    raise TokenmillError(
                        f"{shown}: holds no files to read ({KNOWN_NAMES}); "
                        "for other names, give --input-format."
                    )
                cause = "matches no files" if _WILDCARD.search(shown) else "no such file or folder"
                raise MissingFileError(f"{shown}: {cause}.")
        return self

    def _take(self, found: list[_Found], held_out: bool) -> bool:
        is_one_file = len(found) == 1 and found[0].is_named
        homes = {_home_of(each.place) for each in found if _OF_AN_OUTPUT.search(each.place.address)}
        earlier = set() if is_one_file else {file for home in homes for file in _output_in(home)}
        has_any = False
        for place, entry, is_named, real in sorted(found, key=lambda f: str(f.place).split("/")):
            if place in earlier or self.is_output(place):
                continue
            if not is_named and _ABOUT_THE_DATA.fullmatch(place.name):
                continue
            if not is_named and not (self.any_name or named_format(place.name)):
                self._passed_over[real] = str(place)
                continue
            if not entry:
                raise TokenmillError(f"{place}: not a regular file, but a pipe or a broken link.")
            has_any = True
            if real not in self._files:
                name = self._unique(str(place))
                self._files[real] = InputFile(name, place, *entry, held_out)
            elif held_out:
                self._files[real] = replace(self._files[real], held_out=True)
        return has_any

    def _unique(self, name: str) -> str:
        """Two URLs may differ only in the query, which their names leave out."""
        unique, twins = name, 1
        while unique in self._names:
            unique = f"{name}#{(twins := twins + 1)}"
        self._names.add(unique)
        return unique

    def _remote(self, place: Place) -> Iterator[_Found]:
        root = place
        while place.CAN_LIST and _WILDCARD.search(root.address):
            root = root.parent
        if root == place and place.is_in_listings_only:
            root = place.parent
        elif root == place and (entry := place.entry()):
            yield _Found(place, entry, True, place)
            return
        if root not in self._listings:
            self._listings[root] = (pinned := root.pinned(self._pins)), pinned.files()
        pattern = place.address.removeprefix(root.address).lstrip("/")
        root, listing = self._listings[root]
        matches = [(pattern, True)] if pattern in listing else _matching(listing, pattern)
        for name, is_named in matches:
            yield _Found(root / name, listing[name], is_named, root / name)


def _matching(names: Iterable[str], pattern: str) -> Iterator[tuple[str, bool]]:
    """The names that a glob gives, each with whether it matches itself or lies under a match."""
    from fsspec.utils import glob_translate  # Slow to import.

    names = [name for name in names if "/." not in f"/{name}"]
    is_literal = not pattern or any(f"{name}/".startswith(f"{pattern}/") for name in names)
    pattern = glob.escape(pattern) if is_literal else re.sub(r"\*\*(?=[^/])", "**/*", pattern)
    itself, under = (re.compile(glob_translate(p)) for p in (pattern, f"{pattern}/**".lstrip("/")))
    for name in names:
        if (is_named := bool(itself.match(name))) or under.match(name):
            yield name, is_named and not pattern.endswith("**")


def _home_of(place: Place) -> Place:
    return replace(place, address=_OF_AN_OUTPUT.sub("", place.address))


def _output_in(folder: Place) -> list[Place]:
    """The files of the output that a folder holds, if it holds one of ours."""
    try:
        names = manifest.all_names(manifest.read(folder / manifest.NAME))
    except (TokenmillError, FileNotFoundError):
        return []
    return [folder / name for name in names]


def _local(name: str) -> Iterator[_Found]:
    real_folder = functools.cache(os.path.realpath)
    for path, is_named in _local_paths(Path(LocalPlace.parse(name))):
        place, status = LocalPlace(path), os.lstat(path)
        if stat.S_ISLNK(status.st_mode):
            yield _Found(place, place.entry(), is_named, os.path.realpath(path))
        else:
            folder, _, end = path.rpartition("/")
            yield _Found(place, entry_of(status), is_named, f"{real_folder(folder)}/{end}")


def _local_paths(name: Path) -> Iterator[tuple[str, bool]]:
    """The files that a name or glob stands for. As much of it as exists is taken literally."""
    root = next(each for each in (name, *name.parents) if os.path.exists(each))
    pattern = str(name.relative_to(root))
    if "**" in pattern:  # `glob` would follow links round in circles.
        under = (path.removeprefix(str(root)).lstrip("/") for path in _walk(str(root), frozenset()))
        yield from ((str(root / each), is_named) for each, is_named in _matching(under, pattern))
        return
    # A glob passes over a folder that it may not open, and would lose its documents.
    for parent in Path(pattern).parents:
        for folder in glob.glob(f"{parent}/", root_dir=root):
            os.scandir(root / folder).close()
    for match in [""] if name == root else glob.glob(pattern, root_dir=root):
        if os.path.isdir(path := str(root / match)):
            yield from ((each, False) for each in _walk(path, frozenset()))
        else:
            yield path, True


def _walk(folder: str, above: frozenset[str]) -> Iterator[str]:
    """The files under a folder, but for hidden ones. Links are followed, though not in circles."""
    if (real := os.path.realpath(folder)) in above:
        return
    for each in list(os.scandir(folder)):
        if not each.name.startswith("."):
            yield from _walk(each.path, above | {real}) if each.is_dir() else [each.path]
