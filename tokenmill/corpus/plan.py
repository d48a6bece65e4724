"""Dividing the input into shards by size alone, and the shards into portions for the workers."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby, pairwise
from typing import TypeVar

from tokenmill.corpus.compression import compression_of
from tokenmill.corpus.files import FileRange, InputFile, Reading
from tokenmill.corpus.formats import FORMATS, format_of
from tokenmill.corpus.reader import naming
from tokenmill.corpus.sections import Sections
from tokenmill.corpus.shards import Shard

Item = TypeVar("Item")

# A corpus has 64 shards, as far as these sizes of text allow, and a small one has 8.
LARGEST_BYTES, _SMALL_BYTES, _SMALLEST_BYTES = 256 << 20, 16 << 20, 2 << 20
_SHARDS, _FEWEST_SHARDS = 64, 8
_USUAL_COMPRESSION = 3
_PORTIONS_FOR_EACH_WORKER = {False: 4, True: 32}
CLUSTER_WORKERS = 64
"""The number of workers to plan for when a cluster's size is unknown."""
_MOST_PASSES = 3
"""The most tasks that may read one compressed file. Past that, unpacking it is cheaper."""


def numbered(number: int, within: str = "") -> str:
    """Names that sort in order, and that leave room for more names under each."""
    return f"{within}-{number:05}" if within else f"part-{number:06}"


def shard_bytes_for(text_bytes: int) -> int:
    """How much text a shard holds, in a corpus of this size."""
    small = min(text_bytes // _FEWEST_SHARDS, _SMALL_BYTES)
    return min(max(text_bytes // _SHARDS, small, _SMALLEST_BYTES), LARGEST_BYTES)


def likely_text_bytes(file: InputFile) -> int:
    if file.limit:
        return file.limit.text_bytes
    name = file.place.name
    is_packed = compression_of(name) or name.lower().endswith(FORMATS["parquet"].suffixes)
    return file.bytes * (_USUAL_COMPRESSION if is_packed else 1)


class Divider:
    """Divides the files of one corpus into shards."""

    def __init__(self, files: Iterable[InputFile], reading: Reading) -> None:
        self._reading = reading
        self._shard_bytes = shard_bytes_for(sum(map(likely_text_bytes, files)))

    def gather(self, files: Iterable[InputFile]) -> list[list[InputFile]]:
        """The files in runs: small ones that share a shard, or one that has shards to itself."""
        return list(_runs(files, likely_text_bytes, self._shard_bytes))

    def divide(self, files: Sequence[InputFile], name: str, group: str) -> list[Shard]:
        """The shards of one run of files."""
        file, size = files[0], likely_text_bytes(files[0])
        if (parts := int(size / self._shard_bytes + 0.5)) < 2:
            return [Shard(name, tuple(map(FileRange.whole, files)), group)]
        cuts = None
        if file.place.CAN_SEEK and not file.limit and not compression_of(file.place.name):
            with naming(file):
                cuts = FORMATS[format_of(file, self._reading)].cuts(file, self._reading, parts)
        if cuts is None:
            whole, sections = (FileRange.whole(file),), Sections(parts, self._shard_bytes)
            return [Shard(numbered(n, name), whole, group, n, sections) for n in range(parts)]
        ends = sorted({0, *(min(cut, file.bytes) for cut in cuts), file.bytes})
        ranges = (FileRange(file, start, stop) for start, stop in pairwise(ends))
        return [Shard(numbered(n, name), (each,), group) for n, each in enumerate(ranges)]

    def shards(self, files: Iterable[InputFile], first_number: int = 0) -> list[Shard]:
        """The shards of these files, in new groups."""
        runs = ((numbered(n), run) for n, run in enumerate(self.gather(files), first_number))
        return [shard for name, run in runs for shard in self.divide(run, name, name)]


def worth_unpacking(shards: Sequence[Shard], workers: int) -> dict[InputFile, Sections]:
    """The files that too many tasks would have to read from the start."""
    return {
        file: run[0].sections
        for run, passes in _passes(shards, workers)
        if (file := run[0].stream) and passes > (_MOST_PASSES if file.place.CAN_SEEK else 2)
    }


def apportion(shards: Sequence[Shard], workers: int, *, finely: bool = False) -> list[list[Shard]]:
    """The shards of each portion. Every worker gets several portions, if there are enough.

    Counting numbers each portion's chunks anew. Encoding alone does not, so it is shared `finely`.
    """
    units: list[list[Shard]] = []
    for run, passes in _passes(shards, workers):
        passes = min(passes, _MOST_PASSES if run[0].ranges[0].file.place.CAN_SEEK else 1)
        units += (run[a:b] for a, b in pairwise(len(run) * n // passes for n in range(passes + 1)))
    room = min(text_bytes_in(shards) / workers / _PORTIONS_FOR_EACH_WORKER[finely], LARGEST_BYTES)
    return [[s for unit in run for s in unit] for run in _runs(units, text_bytes_in, room)]


def text_bytes_in(shards: Iterable[Shard]) -> int:
    """An estimate, from the sizes of the files."""
    return sum(
        likely_text_bytes(r.file) * (r.stop - r.start) // max(r.file.bytes, 1) // s.sections.total
        for s in shards
        for r in s.ranges
    )


def _passes(shards: Sequence[Shard], workers: int) -> Iterator[tuple[list[Shard], int]]:
    """Each file's sections, or any other shard alone, and how many tasks should share them."""
    share = max(text_bytes_in(shards), 1) / workers
    for _, group in groupby(shards, lambda shard: shard.stream or shard.name):
        run = list(group)
        yield run, min(max(math.ceil(text_bytes_in(run) / share - 0.1), 1), len(run))


def _runs(
    items: Iterable[Item], size_of: Callable[[Item], int], room: float
) -> Iterator[list[Item]]:
    """Neighbouring items that come nearest to filling the room. A large item stands alone."""
    run: list[Item] = []
    used = 0
    for item in items:
        size = size_of(item)
        if run and (used + size / 2 > room or size >= 1.5 * room):
            yield run
            run, used = [], 0
        run.append(item)
        used += size
    if run:
        yield run
