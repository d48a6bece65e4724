"""How a job's input differs from what its output holds already. Files are known by their names."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import count

from tokenmill.corpus.files import InputFile, Reading
from tokenmill.corpus.finding import Corpus
from tokenmill.corpus.plan import Divider
from tokenmill.corpus.shards import FilePortion
from tokenmill.corpus.tally import Tally
from tokenmill.errors import TokenmillError
from tokenmill.manifest import InputEntry, Manifest

_MESSAGE_BYTES = 1024
SameRows = Callable[[str, str], bool]
"""Whether two inputs gave the same rows."""


@dataclass(frozen=True)
class Changes:
    earlier: Manifest | None
    """The existing output's manifest, with moved inputs renamed to their current paths."""
    files: dict[str, InputFile]
    """All the input files that there are now."""
    divider: Divider
    new: list[str]
    changed: set[str]
    kept: dict[str, InputEntry]
    """Files that are gone, and whose documents stay."""
    dropped: set[str]
    affects_validation: bool
    """Whether a validation input is new, changed or dropped, so that any overlap may differ."""

    @property
    def fresh(self) -> set[str]:
        """The files that are new or changed."""
        return {*self.new, *self.changed}

    def __bool__(self) -> bool:
        return bool(self.new or self.changed or self.dropped)

    def check_not_renamed(self, inputs: Sequence[InputEntry], same_rows: SameRows) -> None:
        """Refuse a new or changed file that has the same documents as a gone and kept one."""
        fresh, gone = self.fresh, defaultdict[object, list[str]](list)
        for each in self.kept.values():  # Format version 1 has no hash of the texts.
            gone[each.text_hash or (each.bytes, each.documents, each.text_bytes)].append(each.path)
        for entry in (each for each in inputs if each.path in fresh and each.text_bytes):
            alike = gone[entry.bytes, entry.documents, entry.text_bytes]
            for twin in gone[entry.text_hash] or (n for n in alike if same_rows(n, entry.path)):
                raise TokenmillError(
                    f"{entry.path} is a copy of {twin}, which is gone, so --on-missing keep would "
                    "hold its documents twice. Leave it out of INPUT, or give --on-missing drop."
                )

    def check_not_withdrawn(self, inputs: Sequence[InputEntry]) -> None:
        """Refuse a URL that has shrunk to the size of a message, whatever its headers say."""
        sizes = {e.path: e.text_bytes for e in self.earlier.inputs} if self.earlier else {}
        for entry in (each for each in inputs if each.path.startswith(("http://", "https://"))):
            if (
                entry.text_bytes < _MESSAGE_BYTES
                and (was := sizes.get(entry.path, 0)) > 4 * entry.text_bytes
            ):
                raise TokenmillError(
                    f"{entry.path} had {was:,} bytes of text and now has {entry.text_bytes:,}, "
                    "perhaps a message to sign in. If the file has really shrunk, give "
                    "--on-missing drop."
                )

    def check_comparable(self, to_read: Sequence[InputFile]) -> None:
        """Refuse if finding the overlap of train and validation needs a file that is gone."""
        fresh = self.fresh
        sides = {
            file.held_out: file.name for file in to_read if file.name in fresh or not file.held_out
        }
        for entry in self.kept.values():
            if entry.documents and (other := sides.get(not entry.held_out)):
                raise TokenmillError(
                    f"{entry.path} is gone, so it cannot be compared with {other}, and a document "
                    "could be in both train and validation. Restore it, or give --on-missing drop."
                )


def find_changes(corpus: Corpus, earlier: Manifest | None, on_missing: str) -> Changes:
    if earlier and on_missing == "keep":
        earlier = _make_way(earlier, corpus.files, corpus.reading)
    entries = earlier.inputs if earlier else []
    now, before = {file.name: file for file in corpus.files}, {each.path: each for each in entries}
    missing = [name for name in before if name not in corpus.listed]
    if missing and on_missing == "stop":
        more = f" and {len(missing) - 1:,} more" if missing[1:] else ""
        raise TokenmillError(
            f"The input has lost {missing[0]}{more} since the last run. Add --on-missing keep "
            "to keep those documents, or --on-missing drop to remove them."
        )
    kept = {name: before[name] for name in missing if on_missing == "keep"}
    new = [name for name in now if name not in before]
    changed = {name for name in now.keys() & before if now[name].identity != before[name].identity}
    dropped = before.keys() - now.keys() - kept.keys()
    is_held_out = [now[name].held_out for name in (*new, *changed)]
    is_held_out += (before[name].held_out for name in (*changed, *dropped))
    divider = Divider(corpus.files, corpus.reading)
    affects_validation = any(is_held_out) and earlier is not None and earlier.rules > 1
    return Changes(earlier, now, divider, new, changed, kept, dropped, affects_validation)


def _make_way(earlier: Manifest, files: Sequence[InputFile], reading: Reading) -> Manifest:
    """Rename a file that is gone and kept, if another file now has its name."""
    now, names = {file.name: file for file in files}, {each.path for each in earlier.inputs}
    renamed = {}
    for entry in earlier.inputs:
        if entry.missing and (file := now.get(entry.path)) and not _is_back(file, entry, reading):
            others = (f"{file.name} (earlier {number})" for number in count(1))
            renamed[file.name] = next(name for name in others if name not in names)
    return earlier.with_input_names(lambda name: renamed.get(name, name))


def _is_back(file: InputFile, entry: InputEntry, reading: Reading) -> bool:
    """Whether a file is the one that was gone. A restored copy may have a new time."""
    if file.identity == entry.identity or not entry.text_hash or file.bytes != entry.bytes:
        return file.identity == entry.identity
    batches = FilePortion.whole(file, replace(reading, on_bad_record="skip")).read()
    tally = sum((each.tally for batch in batches for each in batch.labels.origin.accounts), Tally())
    return tally.text_hash == int(entry.text_hash, 16)
