"""How a job's input differs from what its output holds already. Files are known by their names."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import count

from tokenmill.corpus.files import InputFile
from tokenmill.errors import TokenmillError
from tokenmill.manifest import InputEntry, Manifest
from tokenmill.manifest.paths import with_input_names


@dataclass(frozen=True)
class Changes:
    files: dict[str, InputFile]
    """All that there are now."""
    new: list[str]
    changed: set[str]
    kept: set[str]
    """Files that are gone, and whose documents stay."""
    dropped: set[str]
    affects_validation: bool
    """Whether a validation input is among the new, changed or dropped files."""

    def __bool__(self) -> bool:
        return bool(self.new or self.changed or self.dropped)


def make_way(earlier: Manifest, files: Sequence[InputFile]) -> Manifest:
    """Rename a file that is gone and kept, if another file now has its name."""
    now, names = {file.name: file for file in files}, {each.path for each in earlier.inputs}
    renamed = {}
    for entry in earlier.inputs:
        if entry.missing and (file := now.get(entry.path)) and file.identity != entry.identity:
            others = (f"{file.name} (earlier {number})" for number in count(1))
            renamed[file.name] = next(name for name in others if name not in names)
    return with_input_names(earlier, lambda name: renamed.get(name, name))


def find_changes(
    files: Sequence[InputFile],
    entries: Sequence[InputEntry],
    on_missing: str,
    listed: Collection[str],
) -> Changes:
    """`listed` has the names of the files that are there, those past a `--limit` too."""
    now, before = {file.name: file for file in files}, {each.path: each for each in entries}
    missing = [name for name in before if name not in listed]
    if missing and on_missing == "stop":
        more = f" and {len(missing) - 1:,} more" if missing[1:] else ""
        raise TokenmillError(
            f"The input has lost {missing[0]}{more} since the last run. Add --on-missing keep "
            "to keep those documents, or --on-missing drop to remove them."
        )
    kept = set(missing if on_missing == "keep" else ())
    new = [name for name in now if name not in before]
    changed = {name for name in now.keys() & before if now[name].identity != before[name].identity}
    dropped = before.keys() - now.keys() - kept

    # An entry of format version 1 has no hash of its texts, so only its size and time can tell.
    unhashed = (
        before[name] for name in kept if before[name].documents and not before[name].text_hash
    )
    gone = {entry.identity[1:]: entry.path for entry in unhashed}
    for name in (*new, *changed):
        if twin := gone.get(now[name].identity[1:]):
            raise _held_twice(name, twin)
    is_held_out = [now[name].held_out for name in (*new, *changed)]
    is_held_out += (before[name].held_out for name in (*changed, *dropped))
    return Changes(now, new, changed, kept, dropped, any(is_held_out))


def check_not_renamed(changes: Changes, inputs: Sequence[InputEntry]) -> None:
    """Refuse a file that has just been found to hold the very documents of one that is kept."""
    gone = {each.text_hash: each.path for each in inputs if each.missing and each.text_bytes}
    fresh = {*changes.new, *changes.changed}
    for entry in inputs:
        if entry.path in fresh and (twin := gone.get(entry.text_hash)):
            raise _held_twice(entry.path, twin)


def _held_twice(name: str, twin: str) -> TokenmillError:
    return TokenmillError(
        f"{name} is a copy of {twin}, which is gone, so --on-missing keep would hold its documents "
        "twice. Leave it out of INPUT, or give --on-missing drop."
    )
