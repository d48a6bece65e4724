"""Word counts, and the Parquet files that store them."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tokenmill import arrow, manifest
from tokenmill.errors import MissingFileError, TokenmillError, UsageError
from tokenmill.files import whole_file
from tokenmill.kernels.ragged import Array, Ragged, take
from tokenmill.kernels.utf8 import strings_of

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

    def to_dict(self) -> dict[str, int]:
        return dict(zip(*self.to_arrow().to_pydict().values(), strict=True))


def file_name(partition: int) -> str:
    return f"words-{partition:05}.parquet"


def write_counts(table: WordCounts, path: Path, split: str) -> None:
    rows = pa.Table.from_batches([table.to_arrow()]).replace_schema_metadata({_SPLIT_KEY: split})
    with whole_file(path) as partial:
        pq.write_table(rows, partial, use_dictionary=["count"], write_statistics=False)


class CountsFile(NamedTuple):
    path: Path
    weight: float = 1
    is_split: bool = True
    """Whether its entries are known to be words of the model's split."""


def find_counts(folders: Sequence[Path], weights: Sequence[float], split: str) -> list[CountsFile]:
    """The files of stored counts, once they are known to suit a split."""
    if weights and len(weights) != len(folders):
        raise UsageError(f"--weights needs one number for each of the {len(folders)} --counts.")
    sources = zip(folders, weights or [1] * len(folders), strict=True)
    return [
        CountsFile(path.absolute(), weight, _is_split(path, split))
        for folder, weight in sources
        for path in _paths(folder)
    ]


def _paths(source: Path) -> list[Path]:
    if not source.exists():
        raise MissingFileError(f"{source}: no such file or folder.")
    inner = source / FOLDER if (source / FOLDER).is_dir() else source
    paths = sorted(inner.glob("[!.]*.parquet")) if inner.is_dir() else [inner]
    if (record := inner.parent / manifest.NAME).exists() and inner.name == FOLDER:
        for name in manifest.listed_files(record):
            if not (inner.parent / name).exists():
                raise MissingFileError(f"{inner.parent / name} is missing from the counts.")
    if not paths:
        raise TokenmillError(f"{source}: holds no word counts; `tokenmill count` writes them.")
    return paths


def _is_split(path: Path, split: str) -> bool:
    schema = _open(path).schema_arrow
    if not set(SCHEMA.names) <= set(schema.names):
        raise TokenmillError(
            f"{path}: word counts need the columns 'word' and 'count', and it has {schema.names}."
        )
    theirs = (schema.metadata or {}).get(_SPLIT_KEY, b"").decode(errors="replace")
    if theirs and theirs != split:
        raise TokenmillError(
            f"{path}: these words were made by {theirs}, and this model needs {split}; "
            "count again with its options."
        )
    return bool(theirs)


def read_counts(path: Path, weight: float = 1) -> Iterator[WordCounts]:
    """A file's counts, times a weight and rounded. Words that come to zero are left out."""
    try:
        for batch in _open(path).iter_batches(_ROWS_PER_BATCH, columns=SCHEMA.names):
            batch.validate(full=True)
            if any(column.null_count for column in batch.columns):
                raise TokenmillError(f"{path}: a word or a count is null.")
            words, counts = WordCounts.from_arrow(batch.select(SCHEMA.names).cast(SCHEMA))
            if counts.min(initial=0) < 0:
                raise TokenmillError(f"{path}: a count is negative.")
            if (counts * float(weight) * np.diff(words.offsets)).sum() > _MAX_TEXT_BYTES:
                raise TokenmillError(
                    f"{path}: its counts stand for over 2^56 bytes; lower its weight."
                )
            if weight != 1:
                counts = np.floor(counts * float(weight) + 0.5).astype(np.int64)
            kept = np.flatnonzero(counts)
            yield WordCounts(words if len(kept) == words.rows else take(words, kept), counts[kept])
    except (pa.ArrowException, OSError) as error:
        raise _unreadable(path, error) from None


def _open(path: Path) -> pq.ParquetFile:
    try:
        return pq.ParquetFile(path)
    except (pa.ArrowException, OSError) as error:
        raise _unreadable(path, error) from None


def _unreadable(path: Path, error: Exception) -> TokenmillError:
    return TokenmillError(f"{path}: cannot read word counts: {str(error).splitlines()[0]}")
