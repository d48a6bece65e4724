"""Turning the INPUT arguments into a list of files."""

import functools
import glob
import os
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from tokenmill import manifest
from tokenmill.corpus.formats import KNOWN_NAMES, named_format
from tokenmill.corpus.pieces import InputFile
from tokenmill.errors import MissingFileError, TokenmillError
from tokenmill.storage import Entry, LocalPlace, Place, place_of

_WILDCARD = re.compile(r"[*?[]")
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
        manifests = (each.place for each in found if each.place.name == manifest.NAME)
        earlier = {output for place in manifests for output in _output_of(place)}
        has_any = False
        for place, entry, is_named, real in sorted(found, key=lambda f: str(f.place).split("/")):
            if place in earlier or self.is_output(place):
                continue
            is_data = self.any_name or named_format(place.name)
            if not is_named and (not is_data or _ABOUT_THE_DATA.fullmatch(place.name)):
                self._passed_over[real] = str(place)
                continue
            if not entry:
                raise TokenmillError(f"{place}: not a regular file; save the text to one first.")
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
        wildcard = place.CAN_LIST and _WILDCARD.search(place.address)
        if not wildcard and (entry := (place := place.pinned()).entry()):
            yield _Found(place, entry, True, place)
            return
        if not place.CAN_LIST:
            return
        root = place
        while _WILDCARD.search(root.address):
            root = root.parent
        if root not in self._listings:
            self._listings[root] = (pinned := root.pinned()), pinned.files()
        pattern = place.address.removeprefix(root.address).lstrip("/")
        root, listing = self._listings[root]
        for name, is_named in _matching(listing, pattern):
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


def _output_of(place: Place) -> list[Place]:
    """The files of the output that a manifest stands for, if it is one of ours."""
    try:
        return [place.parent / name for name in manifest.all_names(manifest.read(place))]
    except TokenmillError:
        return []


def _local(name: str) -> Iterator[_Found]:
    real_folder = functools.cache(os.path.realpath)
    for match in _matches(Path(name)):
        path = str(match.absolute())
        is_folder = os.path.isdir(path)
        for each in _walk(path, frozenset()) if is_folder else [path]:
            place = LocalPlace(each)
            real = os.path.join(real_folder(os.path.dirname(each)), place.name)
            real = os.path.realpath(each) if os.path.islink(each) else real
            yield _Found(place, place.entry(), not is_folder, real)


def _matches(name: Path) -> list[Path]:
    """What a name or glob stands for. As much of it as exists is taken literally."""
    if os.path.exists(name):
        return [name]
    root = next(parent for parent in name.parents if os.path.exists(parent))
    pattern = str(name.relative_to(root))
    # A glob passes over a folder that it may not open, and would lose its documents.
    for parent in Path(pattern).parents:
        for folder in glob.glob(f"{parent}/", root_dir=root, recursive=True):
            os.scandir(root / folder).close()
    return [root / match for match in glob.glob(pattern, root_dir=root, recursive=True)]


def _walk(folder: str, above: frozenset[str]) -> Iterator[str]:
    """The files under a folder, but for hidden ones. Links are followed, though not in circles."""
    if (real := os.path.realpath(folder)) in above:
        return
    for each in list(os.scandir(folder)):
        if not each.name.startswith("."):
            yield from _walk(each.path, above | {real}) if each.is_dir() else [each.path]
