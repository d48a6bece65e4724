"""The main job from the fastest tools there are: best_chain.py GLOB DIR

isal and msgspec turn the corpus into plain text, once. gigabpe trains on that, gigatoken encodes
it, and pyarrow writes. gigabpe counts line by line, so its merges can differ from the reference.
"""

import multiprocessing
import os
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module

import msgspec
from common import CORES, FILES, OUTPUT, read_texts, tune, write_shard

VOCAB_SIZE = 52_000
DOCUMENTS_PER_BATCH = 3500


def plain_path(number):
    return OUTPUT / f"{number}.txt"


def to_plain_text(number):
    """Returns the length of each document, with its newline."""
    lengths = []
    with plain_path(number).open("wb") as file:
        for texts in read_texts(FILES[number]):
            encoded = [text.encode() for text in texts]
            file.write(b"\n".join([*encoded, b""]))
            lengths.extend(len(text) + 1 for text in encoded)
    return lengths


def train():
    import gigabpe
    from tokenizers.pre_tokenizers import ByteLevel

    paths = [str(plain_path(number)) for number in range(len(FILES))]
    _, learned = gigabpe.train_bpe(
        paths, VOCAB_SIZE, min_frequency=10, pretokenizer="bytelevel", threads=2 * CORES
    )
    merges = learned[: VOCAB_SIZE - 256]
    tokens = dict.fromkeys([*sorted(ByteLevel.alphabet()), *map("".join, merges)])
    split = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True}
    model = {"type": "BPE", "vocab": {token: n for n, token in enumerate(tokens)}, "merges": merges}
    spec = {"added_tokens": [], "pre_tokenizer": split, "decoder": split, "model": model}
    return msgspec.json.encode({"version": "1.0", **spec})


def encode(tokenizer, number, lengths):
    with plain_path(number).open("rb", buffering=1 << 18) as file:
        for first in range(0, len(lengths), DOCUMENTS_PER_BATCH):
            texts = [file.read(size)[:-1] for size in lengths[first : first + DOCUMENTS_PER_BATCH]]
            rows = tokenizer.encode_batch(texts, parallel=True).layout
            yield rows.content.data, rows.offsets.data
    plain_path(number).unlink()


def extract():
    tune()
    with multiprocessing.get_context("fork").Pool(CORES) as processes:
        return processes.map(to_plain_text, range(len(FILES)), chunksize=1)


def main():
    lengths = extract()
    with ThreadPoolExecutor(CORES) as threads:
        loading = threads.submit(lambda: [*map(import_module, ["awkward", "pyarrow.parquet"])])
        spec = train()
        (OUTPUT / "tokenizer.json").write_bytes(spec)
        loading.result()
        tokenizer = import_module("gigatoken").Tokenizer.from_json(spec)
        batches = (encode(tokenizer, *each) for each in enumerate(lengths))
        list(threads.map(write_shard, range(len(FILES)), batches))
    os._exit(0)


if __name__ == "__main__":
    main()
