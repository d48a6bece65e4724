"""Word counts, and the Parquet files that store them."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tokenmill import manifest
from tokenmill.errors import MissingFileError, TokenmillError, UsageError
from tokenmill.kernels import arrow
from tokenmill.kernels.ragged import Array, Ragged, take
from tokenmill.kernels.utf8 import strings_of
from tokenmill.storage import Entry, Place, Store, place_of

SCHEMA = pa.schema([("word", pa.large_string()), ("count", pa.int64())])
FOLDER = "counts"
_SPLIT_KEY = b"tokenmill.split"
_ROWS_PER_BATCH = 1 << 20
_MAX_TEXT_BYTES = 2**56
"""For one batch, so that the sums of many still fit in 64 bits."""


class WordCounts(NamedTuple):
    """Some words, and how often each occurs."""

    words: Ragged
    counts: Array

    @classmethod
    def from_arrow(cls, batch: pa.RecordBatch) -> "WordCounts":
        words, counts = batch.columns
        return cls(arrow.strings_from_arrow(words), arrow.numbers_from_arrow(counts, np.int64))

    @classmethod
    def from_dict(cls, counts: Mapping[str, int]) -> "WordCounts":
        return cls(strings_of(counts), np.fromiter(counts.values(), np.int64))

    def to_arrow(self) -> pa.RecordBatch:
        """The columns `word` and `count`."""
        columns = [arrow.strings_to_arrow(self.words), arrow.numbers_to_arrow(self.counts)]
        return pa.RecordBatch.from_arrays(columns, schema=SCHEMA)

    def without_zeros(self) -> "WordCounts":
        if self.counts.all():
            return self
        kept = np.flatnonzero(self.counts)
        return WordCounts(take(self.words, kept), self.counts[kept])

    def to_dict(self) -> dict[str, int]:
        return dict(zip(*self.to_arrow().to_pydict().values(), strict=True))


def file_name(partition: int) -> str:
    return f"words-{partition:05}.parquet"


def write_counts(table: WordCounts, place: Store, split: str) -> None:
    rows = pa.Table.from_batches([table.to_arrow()]).replace_schema_metadata({_SPLIT_KEY: split})
    with place.writing() as path:
        pq.write_table(rows, path, use_dictionary=["count"], write_statistics=False)


class CountsFile(NamedTuple):
    place: Place
    entry: Entry
    weight: float = 1
    is_split: bool = True
    """Whether its entries are known to be words of the model's split."""


def find_counts(sources: Sequence[str], weights: Sequence[float], split: str) -> list[CountsFile]:
    """The files of stored counts, once they are known to suit a split."""
    if weights and len(weights) != len(sources):
        raise UsageError(f"--weights needs one number for each of the {len(sources)} --counts.")
    return [
        CountsFile(place, entry, weight, _is_split(place, split))
        for source, weight in zip(sources, weights or [1] * len(sources), strict=True)
        for place, entry in _files(place_of(source).pinned())
    ]


def _files(source: Place) -> list[tuple[Place, Entry]]:
    if entry := source.entry():
        return [(source, entry)]
    folder, listing = source / FOLDER, (source / FOLDER).files()
    if not listing:
        folder, listing = source, source.files()
    if folder.name == FOLDER and (folder.parent / manifest.NAME).entry():
        for name in manifest.read(folder.parent / manifest.NAME)["files"]:
            if name.removeprefix(f"{FOLDER}/") not in listing:
                raise MissingFileError(f"{folder.parent / name} is missing from the counts.")
    names = [name for name in sorted(listing) if re.fullmatch(r"[^./][^/]*\.parquet", name)]
    if not names:
        raise MissingFileError(
            f"{source}: no word counts are there; `tokenmill count` writes them."
        )
    return [(folder / name, listing[name]) for name in names]


def _is_split(place: Place, split: str) -> bool:
    with _opened(place) as file:
        schema = file.schema_arrow
    if not set(SCHEMA.names) <= set(schema.names):
        raise TokenmillError(
            f"{place}: word counts need the columns 'word' and 'count', and it has {schema.names}."
        )
    theirs = (schema.metadata or {}).get(_SPLIT_KEY, b"").decode(errors="replace")
    if theirs and theirs != split:
        raise TokenmillError(
            f"{place}: these words were made by {theirs}, and this model needs {split}; "
            "count again with its options."
        )
    return bool(theirs)


def read_counts(place: Place, weight: float = 1) -> Iterator[WordCounts]:
    """A file's counts, times a weight and rounded. Words that come to zero are left out."""
    with _opened(place) as file:
        for batch in file.iter_batches(_ROWS_PER_BATCH, columns=SCHEMA.names):
            batch.validate(full=True)
            if any(column.null_count for column in batch.columns):
                raise TokenmillError(f"{place}: a word or a count is null.")
            batch = batch.select(SCHEMA.names)
            words, counts = WordCounts.from_arrow(
                batch if batch.schema == SCHEMA else batch.cast(SCHEMA)
            )
            if counts.min(initial=0) < 0:
                raise TokenmillError(f"{place}: a count is negative.")
            if (counts * float(weight) * np.diff(words.offsets)).sum() > _MAX_TEXT_BYTES:
                raise TokenmillError(
                    f"{place}: its counts stand for over 2^56 bytes; lower its weight."
                )
            if weight != 1:
                counts = np.floor(counts * float(weight) + 0.5).astype(np.int64)
            yield WordCounts(words, counts).without_zeros()


@contextmanager
def _opened(place: Place) -> Iterator[pq.ParquetFile]:
    try:
        with place.open_arrow() as stream:
            yield pq.ParquetFile(stream)
    except (pa.ArrowException, OSError) as error:
        cause = str(error).partition("\n")[0]
        raise TokenmillError(f"{place}: cannot read word counts: {cause}") from None
