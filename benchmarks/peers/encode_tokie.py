"""Files to Parquet on tokie, the fastest for BERT and XLM-R: encode_tokie.py GLOB DIR NAME"""

import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import tokie
from common import CORES, FILES, read_texts, write_shard
from huggingface_hub import hf_hub_download

tokenizer = tokie.Tokenizer.from_json(hf_hub_download(sys.argv[3], "tokenizer.json"))
DTYPE = "uint16" if tokenizer.vocab_size <= 1 << 16 else "uint32"


def batches(path):
    for texts in read_texts(path, 16 << 20):
        ids, lengths = tokenizer.encode_batch_flat(texts, add_special_tokens=True)
        yield ids, np.cumulative_sum(lengths, include_initial=True)


with ThreadPoolExecutor(CORES) as pool:
    list(pool.map(lambda job: write_shard(job[0], batches(job[1]), DTYPE), enumerate(FILES)))
