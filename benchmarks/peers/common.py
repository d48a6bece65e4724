"""What the peers share: their arguments, and fast ways to read texts and write ids."""

import gc
import glob
import os
import sys
from pathlib import Path

import msgspec
from isal import igzip

FILES = sorted(glob.glob(sys.argv[1]))
OUTPUT = Path(sys.argv[2])
OUTPUT.mkdir(parents=True, exist_ok=True)
CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
TUNING = {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1", "OPENBLAS_NUM_THREADS": "1"}


def tune():
    """Start again with huge pages for malloc, which the Rust libraries gain by."""
    if not TUNING.items() <= os.environ.items():
        os.execve(sys.executable, sys.orig_argv, os.environ | TUNING)
    gc.disable()


def tokenizer_file():
    """The third argument is a tokenizer.json, or a name on the Hub."""
    if os.path.isfile(sys.argv[3]):
        return sys.argv[3]
    from huggingface_hub import hf_hub_download

    return hf_hub_download(sys.argv[3], "tokenizer.json")


class Record(msgspec.Struct, gc=False):
    text: str


def read_texts(path, block_bytes=1 << 20):
    decoder = msgspec.json.Decoder(Record)
    with igzip.open(path) as file:
        while block := file.read(block_bytes) + file.readline():
            yield [record.text for record in decoder.decode_lines(block)]


def write_shard(number, batches, dtype="uint16"):
    """Write batches of (ids, offsets), with no detour through Python objects or pandas."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    kind = pa.list_(pa.type_for_alias(dtype))
    path, schema = OUTPUT / f"{number:05}.parquet", pa.schema({"input_ids": kind})
    options = {"compression": "zstd", "compression_level": 1, "write_statistics": False}
    with pq.ParquetWriter(path, schema, **options) as writer:
        for ids, offsets in batches:
            values, starts = pa.py_buffer(ids.astype(dtype)), pa.py_buffer(offsets.astype("int32"))
            flat = pa.Array.from_buffers(kind.value_type, len(ids), [None, values])
            rows = pa.Array.from_buffers(kind, len(offsets) - 1, [None, starts], children=[flat])
            writer.write(pa.RecordBatch.from_arrays([rows], schema=schema))
