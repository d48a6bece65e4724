"""Turning the INPUT arguments into a list of files."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import NamedTuple

from tokenmill import manifest
from tokenmill.corpus.files import Declared, InputFile
from tokenmill.corpus.folders import choose, unsaved_files
from tokenmill.corpus.formats import KNOWN_NAMES, is_source, named_format
from tokenmill.corpus.globs import WILDCARD, Found, RemoteFiles, local_files
from tokenmill.errors import MissingFileError, TokenmillError, UsageError
from tokenmill.settings.option import flag
from tokenmill.settings.options import Settings
from tokenmill.storage import Entry, LocalPlace, Place, for_each, place_of

_OF_AN_OUTPUT = re.compile(
    r"/(manifest\.json|report\.\w+|README\.md|(tokenizer|counts|data/(train|validation))/[^/]+)$"
)
_ABOUT_THE_DATA = re.compile(
    r"(readme|licen[cs]e|copying|(md5|sha\d+|check)sums?)(\.(txt|md))?"
    r"|(state|dataset_(infos?|dict))\.json|\.huggingface\.yaml",
    re.IGNORECASE,
)


class Listing(NamedTuple):
    files: list[InputFile]
    passed_over: int
    """How many files in the input folders are not read."""
    notes: list[str]
    """Lines for the user, which name those files and say why."""


@dataclass
class Inputs:
    """Every file that some inputs name, once: in the inputs' order, and within each by path."""

    settings: Settings = field(default_factory=Settings)
    is_output: Callable[[Place], bool] = lambda place: False
    may_be_empty: bool = False
    read_before: Collection[str] = ()
    """The names of the files in the output that is being updated."""
    _files: dict[object, InputFile] = field(default_factory=dict)
    _names: set[str] = field(default_factory=set)
    _left: dict[object, tuple[str, str]] = field(default_factory=dict)
    """The name of each file that an input passes over, and the cause."""
    _notes: list[str] = field(default_factory=list)
    _remote: RemoteFiles = field(default_factory=RemoteFiles)
    _has_folder: bool = False

    def listing(self) -> Listing:
        settings, files = self.settings, list(self._files.values())
        if settings.inputs and not self._has_folder and not self.may_be_empty:
            for name in filter(vars(settings).get, ("split", "dataset_config")):
                raise UsageError(f"{flag(name)} goes with --dataset, or with a folder as INPUT.")
        if settings.input_format == "text" and settings.rules > 1:
            files = _as_text(files, settings)
        by_cause = defaultdict(list)
        for real, (name, cause) in self._left.items():
            if real not in self._files:
                by_cause[cause].append(name)
                if settings.on_missing == "stop" and name in self.read_before:
                    raise TokenmillError(
                        f"The last run read {name}, which is now passed over ({cause}). Add "
                        "--on-missing keep to keep its documents, or drop to remove them."
                    )
        notes = [
            f"Not reading {min(names)}{f' and {len(names) - 1:,} more' * bool(names[1:])}: {cause}."
            for cause, names in by_cause.items()
        ]
        return Listing(files, sum(map(len, by_cause.values())), notes + self._notes)

    def add(self, inputs: Iterable[str], *, held_out: bool = False) -> "Inputs":
        for name in inputs:
            place = place_of(name)
            is_local = isinstance(place, LocalPlace)
            found = list(local_files(name) if is_local else self._remote.find(place))
            shown = name if is_local else str(place)
            chosen = list(self._choose(shown, self._without_outputs(found), held_out))
            found_files = (each for each, _ in chosen)
            entries = (map if is_local else for_each)(self._versioned, found_files)
            for (each, declared), entry in zip(chosen, entries, strict=True):
                self._take(each, entry, declared, held_out)
            if not chosen and not self.may_be_empty:
                if found or (is_local and os.path.isdir(name)):
                    raise TokenmillError(
                        f"{shown}: holds no files to read ({KNOWN_NAMES}); "
                        "for other names, give --input-format."
                    )
                cause = "matches no files" if WILDCARD.search(shown) else "no such file or folder"
                raise MissingFileError(f"{shown}: {cause}.")
        return self

    def _without_outputs(self, found: list[Found]) -> list[Found]:
        is_one_file = len(found) == 1 and not found[0].folder
        earlier = set() if is_one_file else _files_of_outputs(each.place for each in found)
        rest = (f for f in found if f.place not in earlier and not self.is_output(f.place))
        return sorted(rest, key=lambda each: str(each.place).split("/"))

    def _choose(
        self, shown: str, found: list[Found], held_out: bool
    ) -> Iterator[tuple[Found, Declared]]:
        """Those of one input's files that are read, each with what a card says of it."""
        readable = {each.place for each in self._readable(shown, found)}
        for folder, group in groupby(found, lambda each: each.folder):
            if not folder or self.settings.rules == 1:
                yield from ((each, ()) for each in group if each.place in readable)
                continue
            start = len(folder.address.rstrip("/")) + 1
            files = {each.place.address[start:]: each for each in group}
            unsaved = unsaved_files(folder, files)
            paths = files.keys() - unsaved
            data = [path for path, each in files.items() if each.place in readable]
            for path in unsaved.intersection(data):
                self._leave(files[path], "not listed in the saved dataset's state.json")
            data = [path for path in data if path in paths]
            if shown.rstrip("/").endswith("**"):
                yield from ((files[path], ()) for path in data)
                continue
            self._has_folder |= not held_out
            choice = choose(folder, paths, data, self.settings, held_out=held_out)
            self._notes += choice.notes
            for path, cause in choice.left.items():
                self._leave(files[path], cause)
            yield from ((files[path], declared) for path, declared in choice.taken.items())

    def _readable(self, shown: str, found: list[Found]) -> list[Found]:
        """Those of one input's files whose names say that they hold documents."""
        input_format, knows_sources = self.settings.input_format, self.settings.rules > 1
        sources, others = [], []
        for each in found:
            name = each.place.name
            if each.folder and _ABOUT_THE_DATA.fullmatch(name):
                continue
            if knows_sources and input_format != "text" and is_source(name):
                sources.append(each)
            elif not each.folder or input_format or named_format(name):
                others.append(each)
            else:
                self._leave(each, "its name is of no known format")
        # A folder whose data has been cleared away since the last run may still hold a script.
        is_emptied = (
            any(each.folder for each in sources)
            and self.read_before
            and not any(map(is_source, self.read_before))
        )
        if not others and not is_emptied:
            return sources
        if others and not input_format and _is_source_tree(sources, others):
            raise UsageError(
                f"{shown} holds mostly source files, but also {others[0].place.name}. Give "
                "--input-format text to read them all, or name those to read with a glob."
            )
        for each in sources:
            self._leave(each, "a source file among data files")
        return others

    def _leave(self, found: Found, cause: str) -> None:
        self._left[found.real] = str(found.place), cause

    def _versioned(self, found: Found) -> Entry:
        if not found.entry:
            raise TokenmillError(f"{found.place}: not a regular file, but a pipe or a broken link.")
        return found.place.versioned(found.entry, self.settings.rules)

    def _take(self, found: Found, entry: Entry, declared: Declared, held_out: bool) -> None:
        place, listed, _, real = found
        if real not in self._files:
            listed = listed if place.CAN_SEEK else None
            file = InputFile(self._unique(str(place)), place, *entry, held_out, listed=listed)
            self._files[real] = file.declaring(declared)
        elif held_out:
            self._files[real] = replace(self._files[real], held_out=True)

    def _unique(self, name: str) -> str:
        """Two URLs may differ only in the query, which their names leave out."""
        unique, twins = name, 1
        while unique in self._names:
            unique = f"{name}#{(twins := twins + 1)}"
        self._names.add(unique)
        return unique


def _is_source_tree(sources: list[Found], others: list[Found]) -> bool:
    def size(files: list[Found]) -> int:
        return sum(each.entry.bytes for each in files if each.entry)

    return len(sources) > len(others) and size(sources) > size(others)


def _as_text(files: list[InputFile], settings: Settings) -> list[InputFile]:
    """Refuse to read records as plain text, unless every file is of their format."""
    formats = [named_format(file.place.name) for file in files]
    if len(set(formats)) < 2:
        return files
    is_source_tree = 2 * sum(is_source(file.place.name) for file in files) > len(files)
    whole: Declared = () if settings.document else (("document", "file"),)
    checked = []
    for file, named in zip(files, formats, strict=True):
        if named in (None, "text"):
            checked.append(file)
        elif is_source_tree and file.place.name.endswith(".json"):  # Such as `package.json`.
            checked.append(file.declaring(whole))
        else:
            raise UsageError(
                f"--input-format text would read the {named} of {file.name} as plain text. Leave "
                "the option out, so that each file is read by its ending, or use narrower globs."
            )
    return checked


def _files_of_outputs(places: Iterable[Place]) -> set[Place]:
    """The files of the tokenmill outputs to which some of these places belong."""
    likely = (place for place in places if _OF_AN_OUTPUT.search(place.address))
    files: set[Place] = set()
    for folder in {replace(each, address=_OF_AN_OUTPUT.sub("", each.address)) for each in likely}:
        with suppress(TokenmillError, FileNotFoundError):
            files.update(folder / name for name in manifest.read(folder).all_names)
    return files
