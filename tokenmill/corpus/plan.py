"""Dividing the input among tasks, by size alone, so that the number of workers changes nothing.

Files are first put in groups: some small files that share a shard, or one large file that has
shards to itself. No shard spans two groups, so an update can rebuild a group alone.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

from tokenmill.corpus.compression import compression_of
from tokenmill.corpus.files import FileRange, InputFile, Reading
from tokenmill.corpus.formats import FORMATS, format_of
from tokenmill.corpus.reader import naming
from tokenmill.corpus.shards import FileShard
from tokenmill.storage import Place

# A larger shard meets each chunk more often, and more shards keep more cores busy.
_LARGEST_BYTES = 256 << 20
_SMALLEST_BYTES = 2 << 20
_FEWEST = 8
_USUAL_COMPRESSION = 3
_ENOUGH_FILES = 64
"""With so many of like size, every core has some, and none is worth unpacking."""


@dataclass(frozen=True)
class Group:
    name: str
    files: tuple[InputFile, ...]


def numbered(number: int, within: str = "") -> str:
    """Names that sort in order, and that leave room for more names under each."""
    return f"{within}-{number:05}" if within else f"part-{number:06}"


def likely_text_bytes(file: InputFile) -> int:
    if file.limit:
        return file.limit.text_bytes
    name = file.place.name
    is_packed = compression_of(name) or name.lower().endswith(FORMATS["parquet"].suffixes)
    return file.bytes * (_USUAL_COMPRESSION if is_packed else 1)


class Planner:
    """Plans the reading of some files."""

    def __init__(self, files: Iterable[InputFile], reading: Reading) -> None:
        self.reading = reading
        self.total = sum(map(likely_text_bytes, files))
        self.shard_bytes = min(max(self.total // _FEWEST, _SMALLEST_BYTES), _LARGEST_BYTES)

    @property
    def shards_needed(self) -> int:
        """How many shards of the usual size would hold all the text."""
        return max(round(self.total / self.shard_bytes), 1)

    def gather(self, files: Iterable[InputFile]) -> list[tuple[InputFile, ...]]:
        """The files of each group."""
        groups: list[list[InputFile]] = []
        room = 0.0
        for file in files:
            size = likely_text_bytes(file)
            if not groups or size / 2 > room or self._parts(file) > 1:
                groups.append([])
                room = self.shard_bytes
            groups[-1].append(file)
            room -= size
        return [tuple(group) for group in groups]

    def divide(self, group: Group) -> list[FileShard] | None:
        """A group's shards, or None if its one file should be unpacked first."""
        file, parts = group.files[0], self._parts(group.files[0])
        if parts < 2:
            return self.whole(group)
        cuts = None
        if file.place.CAN_SEEK and not file.limit and not compression_of(file.place.name):
            with naming(file):
                cuts = FORMATS[format_of(file, self.reading)].cuts(file, self.reading, parts)
        if cuts is None:
            is_few = likely_text_bytes(file) > self.total / _ENOUGH_FILES
            return None if parts > 2 and is_few else self.whole(group)
        ends = sorted({0, *(min(cut, file.bytes) for cut in cuts), file.bytes})
        return self._shards(group, [FileRange(file, start, stop) for start, stop in pairwise(ends)])

    def whole(self, group: Group) -> list[FileShard]:
        return [FileShard(group.name, tuple(map(FileRange.whole, group.files)), self.reading)]

    def of_copies(self, group: Group, copies: Sequence[Place]) -> list[FileShard]:
        (file,) = group.files
        ends = [file.bytes * n // max(len(copies), 1) for n in range(len(copies) + 1)]
        spans = zip(pairwise(ends), copies, strict=True)
        return self._shards(group, [FileRange(file, *span, copy) for span, copy in spans])

    def _parts(self, file: InputFile) -> int:
        return int(likely_text_bytes(file) / self.shard_bytes + 0.5)

    def _shards(self, group: Group, pieces: Sequence[FileRange]) -> list[FileShard]:
        return [
            FileShard(numbered(number, group.name), (file_range,), self.reading)
            for number, file_range in enumerate(pieces)
        ]


def plan_shards(files: Sequence[InputFile], reading: Reading) -> list[FileShard]:
    """Shards that need no work folder: a file that cannot be cut stays whole."""
    planner = Planner(files, reading)
    groups = (Group(numbered(n), some) for n, some in enumerate(planner.gather(files)))
    return [shard for group in groups for shard in planner.divide(group) or planner.whole(group)]
