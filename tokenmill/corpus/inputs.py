"""Turning the INPUT arguments into a list of files."""

import glob
import os
import stat
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from tokenmill import manifest
from tokenmill.corpus.formats import KNOWN_NAMES, has_known_name
from tokenmill.errors import MissingFileError, TokenmillError


@dataclass(frozen=True)
class InputFile:
    path: str
    bytes: int
    modified_ns: int


@dataclass(frozen=True)
class Inputs:
    files: list[InputFile]
    passed_over: list[Path]
    """Files in input folders whose names are of no known format."""


def find_inputs(
    inputs: Iterable[Path], is_output: Callable[[Path], bool] = lambda path: False
) -> Inputs:
    """Every file that the inputs name, once: in their order, and within each by path."""
    files: dict[Path, InputFile] = {}
    passed_over: list[Path] = []
    for name in inputs:
        found: dict[Path, bool] = {}  # Whether each file is to be read.
        for match in _matches(name):
            if match.is_dir():
                for path in _walk(match, frozenset()):
                    found.setdefault(path, has_known_name(path))
            else:
                found[match] = True
        earlier = {
            each for path in found if path.name == manifest.NAME for each in _output_of(path)
        }
        candidates = [path for path in found if path not in earlier and not is_output(path)]
        paths = [path for path in candidates if found[path]]
        passed_over += (path for path in candidates if not found[path])
        if not paths:
            raise TokenmillError(f"{name}: holds no files to read ({KNOWN_NAMES}).")
        for path in sorted(paths):
            status = path.stat()
            if not stat.S_ISREG(status.st_mode):
                raise TokenmillError(f"{path}: not a regular file; save the text to one first.")
            file = InputFile(str(path.absolute()), status.st_size, status.st_mtime_ns)
            files.setdefault(path.resolve(), file)
    unread = (path for path in passed_over if path.resolve() not in files)
    return Inputs(list(files.values()), sorted(set(unread)))


def _output_of(path: Path) -> list[Path]:
    """The files of the output that a manifest stands for, if it is one of ours."""
    try:
        return [path, *(path.parent / name for name in manifest.listed_files(path))]
    except TokenmillError:
        return []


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
    if matches := glob.glob(pattern, root_dir=root, recursive=True):
        return [root / match for match in matches]
    is_glob = glob.escape(pattern) != pattern
    raise MissingFileError(
        f"{name}: {'matches no files' if is_glob else 'no such file or folder'}."
    )


def _walk(folder: Path, above: frozenset[Path]) -> Iterator[Path]:
    """The files under a folder, but for hidden ones. Links are followed, though not in circles."""
    if (real := folder.resolve()) in above:
        return
    for path in folder.iterdir():
        if not path.name.startswith("."):
            yield from _walk(path, above | {real}) if path.is_dir() else [path]
