"""Files to Parquet on gigatoken: encode_gigatoken.py GLOB DIR TOKENIZER"""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from common import CORES, FILES, read_texts, tokenizer_file, tune, write_shard

tune()

import gigatoken  # noqa: E402

tokenizer = gigatoken.Tokenizer.from_json(Path(tokenizer_file()).read_bytes())
DTYPE = "uint16" if tokenizer.vocab_size <= 1 << 16 else "uint32"


def batches(path):
    for texts in read_texts(path, 16 << 20):
        rows = tokenizer.encode_batch(texts, parallel=True).layout
        yield rows.content.data, rows.offsets.data


with ThreadPoolExecutor(CORES) as pool:
    list(pool.map(lambda job: write_shard(job[0], batches(job[1]), DTYPE), enumerate(FILES)))
os._exit(0)
