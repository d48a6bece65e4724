"""Check every row of some published tokenizers against the library that owns the file.

    uv run --with mistral-common benchmarks/owners.py 'it/*.gz' 'code/*.gz' \\
        --tokenizers gemma3.json tekken.json llama3.tiktoken=llama3

Each corpus is gzip JSON lines with a `text` field. The tests' hard texts are checked too. A file of
ranks is followed by the name of its pattern.
"""

import argparse
import sys
import tempfile
from itertools import islice
from pathlib import Path

import corpora
import numpy as np
import pyarrow.parquet as pq
import tiktoken
import tokenizers

import tokenmill
from tokenmill.settings.patterns import PATTERNS

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from helpers import HARD_TEXTS, write_corpus
from layouts import ranks_of


def owner_of(path, pattern):
    """A function from texts to their rows."""
    if pattern:
        options = {"mergeable_ranks": ranks_of(Path(path)), "special_tokens": {}}
        return tiktoken.Encoding(
            path, pat_str=PATTERNS[pattern][0], **options
        ).encode_ordinary_batch
    if "tekken" in path:
        from mistral_common.tokens.tokenizers.tekken import Tekkenizer

        tekken = Tekkenizer.from_file(path)
        return lambda texts: [tekken.encode(text, bos=False, eos=False) for text in texts]
    library = tokenizers.Tokenizer.from_file(path)
    library.encode_special_tokens = True
    return lambda texts: [row.ids for row in library.encode_batch_fast(texts)]


def compare(corpus, output, owner):
    """How many rows differ, and how many there are."""
    texts, same = corpora.texts_of(corpus), []
    for shard in sorted(output.glob("data/train/*.parquet")):
        for batch in pq.ParquetFile(shard).iter_batches(500):
            theirs = owner(list(islice(texts, len(batch))))
            pairs = zip(batch.column(0), theirs, strict=True)
            same += [np.array_equal(ours.values, row) for ours, row in pairs]
    assert next(texts, None) is None
    return same.count(False), len(same)


parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("corpora", nargs="+", metavar="GLOB")
parser.add_argument("--tokenizers", nargs="+", required=True, metavar="FILE")
given, wrong = parser.parse_args(), 0
with tempfile.TemporaryDirectory() as scratch:
    hard, output = write_corpus(Path(scratch, "hard.json.gz"), HARD_TEXTS), Path(scratch, "out")
    for name in given.tokenizers:
        path, _, pattern = name.partition("=")
        owner = owner_of(path, pattern)
        for corpus in (str(hard), *given.corpora):
            job = {"tokenizer": path, "pattern": pattern or None, "overwrite": True, "quiet": True}
            tokenmill.encode(corpus, output, **job)
            differing, rows = compare(corpus, output, owner)
            print(f"{Path(path).name}, {corpus}: {differing:,} of {rows:,} rows differ", flush=True)
            wrong += differing
sys.exit(bool(wrong))
