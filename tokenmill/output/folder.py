"""The output folder: holding it for one job, and refusing to clobber what is not ours.

DIR/.tokenmill/lock            held while a job runs
DIR/.tokenmill/work/           receipts and work files, under keys; `--work` puts them elsewhere
DIR/.tokenmill/staging/        the new files, under keys
DIR/.tokenmill/journal.json    there while the new files are being published

Work stays until a job succeeds. A later job finds under its own keys whatever it can use.
"""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path, PurePosixPath

from tokenmill import manifest
from tokenmill.errors import TokenmillError
from tokenmill.manifest import Manifest
from tokenmill.output.card import card_of
from tokenmill.output.journal import PRIVATE, Journal, finish_publishing, folders_of, is_publishing
from tokenmill.output.reports import is_our_report
from tokenmill.storage import LocalPlace, Place, Store, for_each
from tokenmill.storage.local import PARTIAL
from tokenmill.storage.locks import Check, locked
from tokenmill.work.files import DamagedWorkError, WrittenFile
from tokenmill.work.task import RECEIPTS, STAGING, key_of

SHARD_SUFFIXES = (".parquet", ".bin", ".idx", ".lengths")


class Output:
    """An output folder that one job has to itself. `open_output` makes it."""

    def __init__(self, folder: Store, work: Store | None, check_lock: Check) -> None:
        self.folder, self.staging, self.check_lock = folder, folder / STAGING, check_lock
        self.work = work / f"{PRIVATE}-{key_of(folder)}" if work else folder / PRIVATE / "work"
        self.signals = self.work / "signals"
        finish_publishing(folder)
        self.published = manifest.read(folder) if (folder / manifest.NAME).entry() else None
        entries = self.published.files if self.published else {}
        self.files = {n: WrittenFile(folder / n, e.bytes, e.sha256) for n, e in entries.items()}
        self._our_names = {manifest.NAME, *entries} if self.published else set()
        self._our_ends = {name.rpartition("/")[2] for name in self._our_names}

    def owns(self, place: Place) -> bool:
        """Whether an earlier job wrote this file."""
        if place.name not in self._our_ends:
            return False
        file, folder = (
            os.path.realpath(each) if isinstance(each, LocalPlace) else str(each)
            for each in (place, self.folder)
        )
        return file.removeprefix(f"{folder}/") in self._our_names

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

    def intact_files(self, folder: str) -> dict[str, WrittenFile]:
        """The published files of one folder. Raises if one has the wrong checksum."""
        for file in (files := self._published_in(folder)).values():
            if not file.is_intact():
                raise TokenmillError(
                    f"{file.place} is gone or changed; restore it, or add --overwrite."
                )
        return files

    def damaged_files(self, folder: str) -> list[str]:
        """The published files of one folder that are gone or have another size."""
        sizes = {f"{folder}/{name}": e.bytes for name, e in (self.folder / folder).files().items()}
        return [n for n, file in self._published_in(folder).items() if sizes.get(n) != file.bytes]

    def publish(
        self, new: Manifest, text: bytes, staged: Mapping[str, WrittenFile], *, is_update: bool
    ) -> None:
        """Make the folder hold the new manifest, stored as `text`, and just the files it lists."""

        def check(name: str) -> None:
            if not (entry := staged[name].place.await_entry()) or entry.bytes != staged[name].bytes:
                raise DamagedWorkError.of(staged[name].place)
            if name.startswith("tokenizer/") and not staged[name].is_intact():  # Workers read it.
                raise DamagedWorkError.of(staged[name].place)
            if name != manifest.CARD:
                self._refuse_if_foreign(name)

        for name in folders_of(staged):
            if (self.folder / name).entry():
                self._refuse_if_foreign(name)
        for_each(check, staged)
        outdated = self._our_names - new.files.keys() - {manifest.NAME, manifest.CARD}
        outdated |= set(self._outdated_extras(new))
        prefix = f"{self.folder.address}/"
        moves = {name: file.place.address.removeprefix(prefix) for name, file in staged.items()}
        self.check_lock()
        Journal(sorted(outdated), moves, text.decode(), is_update).publish(self.folder)

    def discard_work(self) -> None:
        self.work.remove_tree()
        if not is_publishing(self.folder):
            self.staging.remove_tree()

    def tidy(self) -> None:
        """Remove what tasks left unfinished."""
        self.signals.remove_tree()
        if not (self.work / RECEIPTS).files():
            self.discard_work()
        for folder in (self.work, self.staging):
            for name in folder.files() if isinstance(folder, LocalPlace) else ():
                if name.endswith(PARTIAL):
                    (folder / name).remove()

    def _published_in(self, folder: str) -> dict[str, WrittenFile]:
        return {name: file for name, file in self.files.items() if name.startswith(f"{folder}/")}

    def _outdated_extras(self, new: Manifest) -> Iterator[str]:
        """Our reports, and our card if it has no shards left to describe and is not edited."""
        for name in (manifest.REPORT, manifest.REPORT_FIGURES):
            if self.published and is_our_report(self.folder / name):
                yield name
        card, old = self.folder / manifest.CARD, self.published
        lost_its_shards = old and old.shards and not new.shards
        if old and lost_its_shards and card.entry() and card.read_bytes() == card_of(old):
            yield manifest.CARD

    def _refuse_if_foreign(self, name: str) -> None:
        place = self.folder / name
        if name not in self._our_names and (
            os.path.lexists(place) if isinstance(place, LocalPlace) else place.entry()
        ):
            raise TokenmillError(
                f"{place} is in the way, and tokenmill did not write it; "
                "move it, or choose another --output."
            )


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
                        stack.callback(_quietly, LocalPlace(str(each)).remove_if_empty)
        for place in (folder / PRIVATE, folder / STAGING, folder / PRIVATE / "work"):
            if isinstance(place, LocalPlace) and os.path.islink(place):
                raise TokenmillError(f"{place} is a link; remove it, and see --work.")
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
    """Clean up, ignoring a failure that would hide the job's own error."""
    with suppress(OSError):
        clean_up()
