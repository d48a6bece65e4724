"""Publishing: replacing an output's files by staged ones, in a way that a crash cannot spoil.

Once the staged files are on disk, a journal names every step and holds the new manifest. The old
manifest goes first and the new one comes last, so a folder that has a manifest is complete. Each
step can be repeated, and the next job finishes a journal that it finds.
"""

import json
import os
from collections.abc import Iterable
from contextlib import suppress
from itertools import compress
from pathlib import Path, PurePosixPath
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from tokenmill import manifest
from tokenmill.errors import TokenmillError
from tokenmill.manifest import FileName, OwnName
from tokenmill.storage import LocalPlace, Store, for_each
from tokenmill.work.files import WrittenFile, read_sealed, seal
from tokenmill.work.task import STAGING

PRIVATE = STAGING.partition("/")[0]
_COPIES = (f"{PRIVATE}/journal-copy.json", f"{PRIVATE}/journal.json")
"""The journal is stored twice: while files are moved, nothing else says what the output holds."""
_LONGEST_NAME = 255

_StagedName = Annotated[str, Meta(pattern=r"\A\.tokenmill/staging(/[^./\0][^/\0]*)+\Z")]


class Journal(Struct, frozen=True):
    remove: list[OwnName]
    move: dict[FileName, _StagedName]
    """By final name, where each new file is staged."""
    manifest: str
    is_update: bool = True

    def publish(self, folder: Store) -> None:
        """Check the targets and save the journal, and only then replace any file."""
        self._check_targets(folder)
        staged = [folder / name for name in self.move.values()]
        (manifest_copy := folder / STAGING / manifest.NAME).write_bytes(self.manifest.encode())
        _flush({manifest_copy, *staged, *(place.parent for place in staged)})
        for name in _COPIES:
            (folder / name).write_bytes(seal(msgspec.json.encode(self), "journal"))
        _flush(folder / name for name in (*_COPIES, STAGING, PRIVATE))
        self._carry_out(folder, self.move)

    def _check_targets(self, folder: Store) -> None:
        if not isinstance(folder, LocalPlace):
            return
        inside, names = os.path.realpath(folder), [*self.remove, *self.move]
        for name in folders_of(names):
            if os.path.isdir(path := folder / name) and not os.access(path, os.W_OK | os.X_OK):
                raise TokenmillError(f"{path} cannot be written to; change its permissions.")
        for place in filter(os.path.lexists, (folder / name for name in names)):
            if os.path.isdir(place):
                raise TokenmillError(f"{place} is a folder, where a file should be; move it.")
            if not Path(place.parent).resolve().is_relative_to(inside):
                raise TokenmillError(
                    f"{place} lies outside {folder}, through a link, and tokenmill replaces only "
                    "what is inside. Put the folder itself there, or choose another --output."
                )

    def _carry_out(self, folder: Store, waiting: Iterable[str]) -> None:
        (folder / manifest.NAME).remove()
        folder.flush()
        # All that is replaced goes first, so two tokenizers' ids are never there together.
        for_each(lambda name: (folder / name).remove(), {*self.remove, *waiting})
        for_each(lambda name: (folder / self.move[name]).move_to(folder / name), waiting)
        _flush(folder / name for name in folders_of(self.move))
        for name in folders_of(self.remove):
            (folder / name).remove_if_empty()
        (folder / STAGING / manifest.NAME).move_to(folder / manifest.NAME)
        _flush([folder, folder.parent])
        _forget(folder)

    def _resume(self, folder: Store) -> None:
        entries = manifest.parse(self.manifest.encode(), folder).files
        waiting = [name for name, source in self.move.items() if (folder / source).entry()]
        has_manifest = bool((folder / manifest.NAME).entry())

        def is_damaged(name: str) -> bool:
            place = folder / (self.move[name] if name in waiting else name)
            return not WrittenFile(place, entries[name].bytes, entries[name].sha256).is_intact()

        self._check_targets(folder)
        damaged = list(compress(self.move, for_each(is_damaged, self.move)))
        if has_manifest:  # Publishing never began, or has finished.
            _forget(folder)
        elif damaged and not self.is_update:  # The job will make those files again.
            for_each(lambda name: (folder / name).remove(), {*self.remove, *self.move})
            _forget(folder)
        else:  # An update rebuilds a shard that it finds missing.
            for_each(lambda name: (folder / name).remove(), damaged)
            (staged := folder / STAGING / manifest.NAME).write_bytes(self.manifest.encode())
            staged.flush()
            self._carry_out(folder, set(waiting) - set(damaged))


def finish_publishing(folder: Store) -> None:
    """Finish the journal that an interrupted job left, if there is one."""
    if not is_publishing(folder):
        return
    copies = (read_sealed(folder / name, "journal") for name in _COPIES)
    try:
        if data := next(filter(None, copies), None) or _released_journal(folder):
            msgspec.json.decode(data, type=Journal)._resume(folder)
        else:
            _forget(folder)
    except msgspec.MsgspecError:
        raise TokenmillError(
            f"{folder / _COPIES[1]} names files that are not tokenmill's."
        ) from None


def is_publishing(folder: Store) -> bool:
    return any((folder / name).entry() for name in _COPIES)


def _released_journal(folder: Store) -> bytes | None:
    """Convert a journal of release 0.1.0, which had no manifest and could have overlong names."""
    with suppress(FileNotFoundError, ValueError, LookupError, TypeError):
        steps = json.loads((folder / _COPIES[1]).read_bytes())
        steps["manifest"] = (folder / STAGING / manifest.NAME).read_bytes().decode()
        text = json.dumps(steps)
        stems = {
            n.rpartition(".")[0] for n in steps["move"] if len(n.rpartition("/")[2]) > _LONGEST_NAME
        }
        for number, stem in enumerate(sorted(stems, key=lambda stem: f"{stem}.")):
            short = "-".join(stem.split("-")[:30])
            text = text.replace(f"{stem}.", f"{short}-99999-{number:05}.")
        return text.encode()
    return None


def _forget(folder: Store) -> None:
    for name in _COPIES:
        (folder / name).remove()


def _flush(places: Iterable[Store]) -> None:
    for_each(lambda place: place.flush(), places)


def folders_of(names: Iterable[str]) -> list[str]:
    """Every folder above these files, with subfolders before their parents."""
    parents = {name.rpartition("/")[0] for name in names} - {""}
    folders = {str(each) for name in parents for each in PurePosixPath(f"{name}/_").parents[:-1]}
    return sorted(folders, reverse=True)
