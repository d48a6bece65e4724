"""Megatron's own reader gives the Parquet rows. It needs megatron-core, which is too large for CI.

python check_megatron.py PARQUET_OUTPUT MEGATRON_OUTPUT
"""

import sys
from pathlib import Path

import pyarrow.parquet as pq
from megatron.core.datasets.indexed_dataset import IndexedDataset

parquet, megatron = (Path(name, "data/train") for name in sys.argv[1:])
expected = (row for path in sorted(parquet.iterdir()) for row in pq.read_table(path)[0].to_pylist())
documents = 0
for index in sorted(megatron.glob("*.idx")):
    dataset = IndexedDataset(str(index.with_suffix("")))
    assert dataset.document_indices.tolist() == list(range(len(dataset) + 1))
    for number in range(len(dataset)):
        assert dataset[number].tolist() == next(expected)
    documents += len(dataset)
assert next(expected, None) is None
print(f"{documents:,} documents of {dataset[0].dtype} are equal.")
