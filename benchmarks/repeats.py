"""Whether time is linear in a document of one character repeated, for each named pattern.

    uv run benchmarks/repeats.py [CHARACTERS]

It times `run` on such a document, and on one four times as long, in this process. A ratio of four
is linear, and one of sixteen quadratic.
"""

import json
import sys
import tempfile
from contextlib import redirect_stderr
from pathlib import Path

import tokenmill
from tokenmill.settings.patterns import PATTERNS

CHARACTERS = " \naA1!語\u0301"


def seconds(text, pattern):
    with tempfile.TemporaryDirectory() as scratch, redirect_stderr(None):
        (corpus := Path(scratch, "a.jsonl")).write_text(json.dumps({"text": text}))
        options = {"pattern": pattern, "vocab_size": 300, "quiet": True}
        return tokenmill.run(corpus, Path(scratch, "out"), **options).seconds


if __name__ == "__main__":
    size = int(sys.argv[1]) if sys.argv[1:] else 200_000
    print("| Pattern | Slowest, at the larger size | Highest ratio |\n|---|---|---|")
    for pattern in PATTERNS:
        seconds(CHARACTERS, pattern)  # To load the kernels and build the table.
        times = [[seconds(each * size * n, pattern) for n in (1, 4)] for each in CHARACTERS]
        slowest, ratio = max(b for _, b in times), max(b / a for a, b in times)
        print(f"| {pattern} | {slowest:.1f} s | {ratio:.1f} |", flush=True)
