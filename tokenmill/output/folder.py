"""The output folder: refusing to clobber it, staging its new files, and publishing them.

DIR/.tokenmill/lock            held while a job runs
DIR/.tokenmill/work/           finished work, under keys; `--work` puts it elsewhere
DIR/.tokenmill/staging/        the new files, under keys
DIR/.tokenmill/journal.json    once it is there, the new output is whole and is to be published

Work stays until a job succeeds. A later job finds under its own keys whatever it can use.
"""

import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path, PurePosixPath

from tokenmill import manifest
from tokenmill.errors import TokenmillError
from tokenmill.manifest import Manifest
from tokenmill.output.card import card_of
from tokenmill.storage import LocalPlace, Place, Store, for_each
from tokenmill.storage.local import PARTIAL
from tokenmill.storage.locks import Check, locked
from tokenmill.work.keys import key_of

PRIVATE = ".tokenmill"
JOURNAL = f"{PRIVATE}/journal.json"
SHARD_SUFFIXES = (".parquet", ".bin", ".idx", ".lengths")


class Output:
    """An output folder that one job has to itself. `open_output` makes it."""

    def __init__(self, folder: Store, work: Store | None, check_lock: Check) -> None:
        self.folder = folder
        self.staging = folder / PRIVATE / "staging"
        self.work = work / f"{PRIVATE}-{key_of(folder)}" if work else folder / PRIVATE / "work"
        self.signals, self.records = self.work / "signals", self.work / "records"
        self.check_lock = check_lock
        self._finish_publishing()
        self.published: Manifest | None = None
        self._old_names: set[str] = set()
        if (folder / manifest.NAME).entry():
            self.published = manifest.read(folder / manifest.NAME)
            self._old_names = set(manifest.all_names(self.published))
            if not self._has_its_card(self.published):
                self._old_names.discard(manifest.CARD)
        self._old_ends = {PurePosixPath(name).name for name in self._old_names}

    def owns(self, place: Place) -> bool:
        """Whether an earlier job wrote this file."""
        if place.name not in self._old_ends:
            return False
        file, folder = (
            os.path.realpath(each) if isinstance(each, LocalPlace) else str(each)
            for each in (place, self.folder)
        )
        return file.removeprefix(f"{folder}/") in self._old_names

    def check(self, folders: list[str]) -> None:
        """Refuse to start unless the folders to be written hold nothing that is in the way."""
        for name in folders:
            folder = self.folder / name
            if folder.entry():
                self._refuse_if_foreign(name)
            # Readers take every file of a kind that they find, so a stranger would mix with ours.
            for inner in sorted(folder.files()):
                is_tokenizer = name == "tokenizer" and PurePosixPath(inner).match("tokenizer*.json")
                if is_tokenizer or (name != "tokenizer" and inner.endswith(SHARD_SUFFIXES)):
                    self._refuse_if_foreign(f"{name}/{inner}")
            if isinstance(folder, LocalPlace):
                _check_same_disk(Path(folder))

    def publish(self, content: Manifest, staged: Mapping[str, Store]) -> None:
        """Make the folder hold the manifest's files: those staged, and the rest as they are."""
        for name in _folders_of(staged):
            if (self.folder / name).entry():
                self._refuse_if_foreign(name)
        for_each(self._refuse_if_foreign, staged.keys() - {manifest.CARD})
        for_each(lambda place: place.flush(), staged.values())
        self.check_lock()
        journal = {
            "remove": sorted(self._old_names - content["files"].keys()),
            "move": {
                name: place.address.removeprefix(f"{self.folder.address}/")
                for name, place in staged.items()
            },
        }
        for place, data in (
            (self.staging / manifest.NAME, manifest.as_bytes(manifest.with_header(content))),
            (self.folder / JOURNAL, json.dumps(journal).encode()),
        ):
            place.write_bytes(data)
            place.flush()
        self._finish_publishing()

    def discard_work(self) -> None:
        self.work.remove_tree()
        if not (self.folder / JOURNAL).entry():
            self.staging.remove_tree()

    def tidy(self) -> None:
        """Remove what tasks left unfinished, and stop any that outlived their job."""
        self.signals.remove_tree()
        if not self.records.files():
            self.discard_work()
        for folder in (self.work, self.staging):
            for name in folder.files():
                if name.endswith(PARTIAL):
                    (folder / name).remove()

    def _finish_publishing(self) -> None:
        """Carry out the journal, if there is one. Each step can be repeated after a crash."""
        if not (self.folder / JOURNAL).entry():
            return
        journal = json.loads((self.folder / JOURNAL).read_bytes())
        removals, moves = journal["remove"], journal["move"]
        if not all(map(manifest.is_inside, [*removals, *moves, *moves.values()])):
            raise TokenmillError(f"{self.folder / JOURNAL} names files outside its folder.")
        if (self.staging / manifest.NAME).entry():
            (self.folder / manifest.NAME).remove()
            waiting = _those_there(self.folder, moves)
            # All that is replaced goes first, so two tokenizers' ids are never there together.
            for_each(lambda name: (self.folder / name).remove(), [*removals, *waiting])
            for_each(lambda name: (self.folder / moves[name]).move_to(self.folder / name), waiting)
            for name in _folders_of(removals):
                (self.folder / name).remove_if_empty()
            (self.staging / manifest.NAME).move_to(self.folder / manifest.NAME)
            self.folder.flush()
        (self.folder / JOURNAL).remove()

    def _has_its_card(self, content: Manifest) -> bool:
        """A card that its owner has edited is never removed."""
        card = self.folder / manifest.CARD
        return bool(content["shards"] and card.entry() and card.read_bytes() == card_of(content))

    def _refuse_if_foreign(self, name: str) -> None:
        place = self.folder / name
        is_there = os.path.lexists(place) if isinstance(place, LocalPlace) else place.entry()
        if is_there and name not in self._old_names:
            raise TokenmillError(
                f"{self.folder / name} is in the way, and tokenmill did not write it; "
                "move it, or choose another --output."
            )


def _folders_of(names: Iterable[str]) -> list[str]:
    """The inner ones come first."""
    folders = {str(each) for name in names for each in PurePosixPath(name).parents[:-1]}
    return sorted(folders, reverse=True)


def _those_there(folder: Store, moves: Mapping[str, str]) -> list[str]:
    entries = for_each(lambda source: (folder / source).entry(), moves.values())
    return [name for name, entry in zip(moves, entries, strict=True) if entry]


def _check_same_disk(folder: Path) -> None:
    for inner in (folder, *folder.glob("*/")):
        if inner.is_dir() and inner.stat().st_dev != folder.parent.stat().st_dev:
            raise TokenmillError(
                f"{inner} is on another disk, so files cannot be moved into it whole; "
                "put all of --output there."
            )


@contextmanager
def open_output(folder: Store, work: Store | None, note: Callable[[str], None]) -> Iterator[Output]:
    """Lock a folder for a job. A job that fails changes nothing in it but the unfinished work."""
    with ExitStack() as stack:
        for place in filter(None, (folder, work)):
            if place.entry():
                raise TokenmillError(f"{place} is a file, where a folder is needed.")
            if str(place).encode(errors="replace").decode() != str(place):
                raise TokenmillError(f"{str(place)!a}: Arrow can write only to paths in UTF-8.")
            if isinstance(place, LocalPlace):
                for each in reversed([Path(place), *Path(place).parents]):
                    if not each.exists():
                        stack.callback(LocalPlace(str(each)).remove_if_empty)
        stack.callback(_quietly, (folder / PRIVATE).remove_if_empty)
        output = Output(
            folder, work, stack.enter_context(locked(folder / PRIVATE / "lock", folder, note))
        )
        output.tidy()
        try:
            yield output
        except BaseException:
            with suppress(TokenmillError):  # If the lock is lost, the work is another job's.
                _quietly(output.check_lock)
                _quietly(output.tidy)
            raise
        output.discard_work()


def _quietly(clean_up: Callable[[], None]) -> None:
    """Where the store itself has failed, the first error is the one to report."""
    with suppress(OSError):
        clean_up()
