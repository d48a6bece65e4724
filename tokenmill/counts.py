"""Word counts, and the Parquet files that store them."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tokenmill import arrow
from tokenmill.errors import TokenmillError
from tokenmill.files import whole_file
from tokenmill.kernels.ragged import Array, Ragged

SCHEMA = pa.schema([("word", pa.large_string()), ("count", pa.int64())])
FOLDER = "counts"
_SPLIT_KEY = b"tokenmill.split"
_ROWS_PER_BATCH = 1 << 20


class WordCounts(NamedTuple):
    """Some words, and how often each occurs."""

    words: Ragged
    counts: Array

    @classmethod
    def from_arrow(cls, batch: pa.RecordBatch) -> "WordCounts":
        words, counts = batch.columns
        return cls(arrow.strings_from_arrow(words), arrow.numbers_from_arrow(counts, np.int64))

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


def find_counts(folder: Path, split: str) -> list[Path]:
    """The files of stored counts, once they are known to suit a split."""
    if not folder.exists():
        raise TokenmillError(f"{folder}: no such folder.")
    inner = folder / FOLDER if (folder / FOLDER).is_dir() else folder
    paths = sorted(inner.glob("[!.]*.parquet")) if inner.is_dir() else [inner]
    if not paths:
        raise TokenmillError(f"{folder}: holds no word counts; `tokenmill count` writes them.")
    for path in paths:
        schema = _open(path).schema_arrow
        if not set(SCHEMA.names) <= set(schema.names):
            raise TokenmillError(f"{path}: word counts need the columns 'word' and 'count'.")
        if (theirs := (schema.metadata or {}).get(_SPLIT_KEY, b"").decode() or split) != split:
            raise TokenmillError(
                f"{path}: these words were split as {theirs}, and this model splits as {split}; "
                "count again with its options."
            )
    return paths


def read_counts(path: Path) -> Iterator[WordCounts]:
    try:
        for batch in _open(path).iter_batches(_ROWS_PER_BATCH, columns=SCHEMA.names):
            batch.validate(full=True)
            if any(column.null_count for column in batch.columns):
                raise TokenmillError(f"{path}: a word or a count is null.")
            table = WordCounts.from_arrow(batch.select(SCHEMA.names).cast(SCHEMA))
            if table.counts.min(initial=0) < 0:
                raise TokenmillError(f"{path}: a count is negative.")
            yield table
    except (pa.ArrowException, OSError) as error:
        raise _unreadable(path, error) from None


def _open(path: Path) -> pq.ParquetFile:
    try:
        return pq.ParquetFile(path)
    except (pa.ArrowException, OSError) as error:
        raise _unreadable(path, error) from None


def _unreadable(path: Path, error: Exception) -> TokenmillError:
    return TokenmillError(f"{path}: cannot read word counts: {str(error).splitlines()[0]}")
