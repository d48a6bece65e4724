"""Files to Parquet on gigatoken, for byte-level BPE: encode_gigatoken.py GLOB DIR NAME"""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from common import CORES, FILES, read_texts, tune, write_shard

tune()

import gigatoken  # noqa: E402
from huggingface_hub import hf_hub_download  # noqa: E402

tokenizer = gigatoken.Tokenizer.from_json(
    Path(hf_hub_download(sys.argv[3], "tokenizer.json")).read_bytes()
)


def batches(path):
    for texts in read_texts(path, 16 << 20):
        rows = tokenizer.encode_batch(texts, parallel=True).layout
        yield rows.content.data, rows.offsets.data


with ThreadPoolExecutor(CORES) as pool:
    list(pool.map(lambda job: write_shard(job[0], batches(job[1])), enumerate(FILES)))
os._exit(0)
