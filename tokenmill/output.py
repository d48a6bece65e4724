"""The output folder: refusing to clobber it, staging its new files, and publishing them.

DIR/.tokenmill/lock         held while a job runs, and released by the system if it dies
DIR/.tokenmill/work/        the tasks' scratch files
DIR/.tokenmill/staging/     the new output. Once its manifest is there, it is to be published
DIR/.tokenmill/replaced     the old manifest, until its files are gone
"""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock

from tokenmill import manifest
from tokenmill.errors import TokenmillError

_PRIVATE = ".tokenmill"


class Output:
    """An output folder that one job has to itself. `open_output` makes it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.work = folder / _PRIVATE / "work"
        self.staging = folder / _PRIVATE / "staging"
        self._replaced = folder / _PRIVATE / "replaced"
        self._old_files: set[Path] = set()

    def owns(self, path: Path) -> bool:
        """Whether an earlier job wrote this file, so that this one will remove it."""
        return bool(self._old_files) and path.resolve() in self._old_files

    def check(self, folders: list[str], *, overwrite: bool) -> None:
        """Refuse to start unless the folders to be written hold nothing that is in the way."""
        existing = self.folder / manifest.NAME
        if existing.exists():
            names = [manifest.NAME, *manifest.listed_files(existing)]
            if not overwrite:
                raise TokenmillError(
                    f"{self.folder} already holds an output; add --overwrite to replace it."
                )
            self._old_files = {(self.folder / name).resolve() for name in names}
        for name in folders:
            folder = self.folder / name
            # Readers take every Parquet file that they find, so a stranger would mix with ours.
            pattern = "tokenizer*.json" if name == "tokenizer" else "*.parquet"
            for path in [folder] if folder.is_file() else sorted(folder.rglob(pattern)):
                self._refuse_if_foreign(path)
            for inner in (folder, *folder.glob("*/")):
                if inner.is_dir() and inner.stat().st_dev != self.folder.stat().st_dev:
                    raise TokenmillError(
                        f"{inner} is on another disk, so files cannot be moved into it whole; "
                        "put all of --output there."
                    )

    def publish(self, content: manifest.Manifest) -> None:
        """Replace the old output, if any, with the staged files."""
        for name in content["files"]:
            self._refuse_if_foreign(self.folder / name)
            for folder in (self.folder / name).parents:
                if folder.is_file():
                    self._refuse_if_foreign(folder)
        manifest.write(self.staging / manifest.NAME, content)
        self.finish_publishing()

    def finish_publishing(self) -> None:
        """Publish the staged output if it is whole. Each step can be repeated after a crash."""
        staged, final = self.staging / manifest.NAME, self.folder / manifest.NAME
        if not staged.exists():
            return
        if final.exists():
            final.replace(self._replaced)
        if self._replaced.exists():
            for name in manifest.listed_files(self._replaced):
                (self.folder / name).unlink(missing_ok=True)
                for parent in Path(name).parents[:-1]:
                    _remove_if_empty(self.folder / parent)
            self._replaced.unlink()
        for name in manifest.listed_files(staged):
            if (self.staging / name).exists():
                (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
                (self.staging / name).replace(self.folder / name)
        staged.replace(final)

    def clear_scratch(self) -> None:
        shutil.rmtree(self.work, ignore_errors=True)
        if not (self.staging / manifest.NAME).exists():
            shutil.rmtree(self.staging, ignore_errors=True)

    def _refuse_if_foreign(self, path: Path) -> None:
        if os.path.lexists(path) and not self.owns(path):
            raise TokenmillError(
                f"{path} is in the way, and tokenmill did not write it; "
                "move it, or choose another --output."
            )


@contextmanager
def open_output(folder: Path) -> Iterator[Output]:
    """Lock a folder for a job. A job that fails leaves it as it was."""
    if folder.exists() and not folder.is_dir():
        raise TokenmillError(f"{folder} is a file; --output takes a folder.")
    if str(folder).encode(errors="replace").decode() != str(folder):
        raise TokenmillError(f"{str(folder)!a}: Arrow can write only to paths that are UTF-8.")
    private = folder / _PRIVATE
    created = [private, *(each for each in (folder, *folder.parents) if not each.exists())]
    private.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(private / "lock", blocking=False)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise TokenmillError(f"{folder} is in use by another tokenmill job.") from None

    output = Output(folder)
    try:
        output.finish_publishing()
        output.clear_scratch()
        yield output
    finally:
        output.clear_scratch()
        (private / "lock").unlink(missing_ok=True)
        lock.release()
        for each in created:
            _remove_if_empty(each)


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
