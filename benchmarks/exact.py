"""Check the main job against `tokenizers` on a whole corpus.

uv run --group bench benchmarks/exact.py 'corpus/*.json.gz'
"""

import glob
import gzip
import json
import sys
import tempfile
from pathlib import Path

import tokenmill

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from helpers import model_in, reference_model, reference_rows, rows_of


def read(corpus):
    for path in sorted(glob.glob(corpus)):
        with gzip.open(path) as lines:
            yield from (json.loads(line)["text"] for line in lines)


def check(corpus, output):
    texts = list(read(corpus))
    tokenmill.run(corpus, output, vocab_size=52_000, min_frequency=10, quiet=True)
    vocab, merges = model_in(output / "tokenizer")
    same_model = (vocab, merges) == reference_model(texts, 52_000, 10)
    pairs = zip(rows_of(output), reference_rows(output / "tokenizer", texts), strict=True)
    wrong = sum(ours != theirs for ours, theirs in pairs)
    print(f"The vocabulary and {len(merges):,} merges {'are equal' if same_model else 'DIFFER'}.")
    print(f"{wrong:,} of {len(texts):,} rows differ.")
    return same_model and not wrong


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(not check(sys.argv[1], Path(scratch)))
