"""Writing rows of token ids as a Parquet file."""

from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from tokenmill.files import whole_file

_ROW_GROUP_TOKENS = 4 << 20


def write_rows(batches: Iterable[pa.RecordBatch], schema: pa.Schema, path: Path) -> int:
    """Write a shard, and return how many tokens it has."""
    # BYTE_STREAM_SPLIT would be faster than the dictionary encoding, but Spark 3.5 can't read it.
    options = {
        "compression": "zstd",
        "compression_level": 1,
        "write_statistics": False,
        "data_page_size": 1 << 17,
    }
    group: list[pa.RecordBatch] = []
    tokens = written = 0
    with whole_file(path) as partial, pq.ParquetWriter(partial, schema, **options) as writer:
        for batch in batches:
            group.append(batch)
            tokens += len(batch.column(0).values)
            if tokens - written >= _ROW_GROUP_TOKENS:
                writer.write_table(pa.Table.from_batches(group))
                group, written = [], tokens
        if any(group):
            writer.write_table(pa.Table.from_batches(group))
    return tokens
