"""What the checksums of work files, and syncing, add to the main job.

    uv run benchmarks/safeguards.py 'corpus/*.json.gz' [RUNS]

The job takes turns with one in which they do nothing. Both take the manifest's SHA-256.
"""

import sys

from compare import MAIN, ours
from timing import in_turns

WITHOUT = """
import os, types, xxhash
os.fsync = xxhash.xxh3_64_intdigest = lambda *_: 0
xxhash.xxh3_128 = lambda: types.SimpleNamespace(update=id, hexdigest=str)
"""
START = "from tokenmill.cli import main; main()"

if __name__ == "__main__":
    arguments = ours("run", sys.argv[1], *MAIN)[3:]
    jobs = [[sys.executable, "-c", code, *arguments] for code in (START, WITHOUT + START)]
    safe, bare = (run.seconds for run in in_turns(jobs, int(sys.argv[2]) if sys.argv[2:] else 5))
    print(f"{safe:.2f} s with them, and {bare:.2f} s without: {safe / bare:.3f}")
