"""Files to Parquet on `tokenizers` 1: encode_tokenizers_1.py GLOB DIR TOKENIZER

It needs an environment of its own, with tokenizers>=1, isal, msgspec, numpy and pyarrow.
"""

import os
from concurrent.futures import ThreadPoolExecutor

from common import CORES, FILES, read_texts, tokenizer_file, tune, write_shard

tune()

import numpy as np  # noqa: E402
import tokenizers  # noqa: E402

tokenizer = tokenizers.Tokenizer.from_file(tokenizer_file()).compile()
DTYPE = "uint16" if tokenizer.get_vocab_size() <= 1 << 16 else "uint32"


def batches(path):
    for texts in read_texts(path, 16 << 20):
        rows = [np.from_dlpack(row.ids_dlpack) for row in tokenizer.encode_batch(texts)]
        yield np.concatenate(rows), np.cumsum([0, *map(len, rows)])


with ThreadPoolExecutor(CORES) as pool:
    list(pool.map(lambda job: write_shard(job[0], batches(job[1]), DTYPE), enumerate(FILES)))
os._exit(0)
