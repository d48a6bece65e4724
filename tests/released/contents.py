"""An output's documents or word counts, read by the documented formats alone."""

import json
from itertools import pairwise

import numpy as np
import pyarrow.parquet as pq

_MEGATRON_HEADER_BYTES = 34


def contents_of(output):
    """Each split's documents and the word counts, in values that JSON can hold."""
    found = {
        split.name: [row for path in sorted(split.iterdir(), key=str) for row in _documents(path)]
        for split in output.glob("data/*")
    }
    if counts := sorted(output.glob("counts/*.parquet")):
        found["counts"] = sorted(pq.read_table(counts).to_pylist(), key=str)
    return json.loads(json.dumps(found, default=repr))


def _documents(path):
    if path.suffix == ".parquet":
        return pq.read_table(path).to_pylist()
    if path.suffix != ".bin":
        return []
    if (index := path.with_suffix(".idx")).exists():
        data = index.read_bytes()[_MEGATRON_HEADER_BYTES:]
        lengths = np.frombuffer(data, "<i4", len(data) // 20)  # A document takes 4 + 8 + 8 bytes.
    else:
        lengths = np.fromfile(path.with_suffix(".lengths"), "<u4")
    ids = np.fromfile(path, "<u2").tolist()
    return [ids[start:stop] for start, stop in pairwise([0, *lengths.cumsum()])]
