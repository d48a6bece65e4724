"""Time tokenmill beside its peers, as whole processes that take turns.

    uv run --group bench benchmarks/compare.py 'corpus/*.json.gz' best-chain usual-chain

The corpus is gzip JSON lines with a `text` field. Keep the machine otherwise idle.
"""

import argparse
import glob
import gzip
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PEERS = Path(__file__).parent / "peers"
SENTENCEPIECE = PEERS / "train_sentencepiece.py"
BERT, XLM_R = "google-bert/bert-base-uncased", "FacebookAI/xlm-roberta-base"
MAIN_JOB = ["run", "--vocab-size", "52000", "--min-frequency", "10"]

# Our arguments, then the peer's script and its arguments after GLOB and DIR.
JOBS = {
    "best-chain": (MAIN_JOB, [PEERS / "best_chain.py"]),
    "usual-chain": (MAIN_JOB, [PEERS / "usual_chain.py"]),
    "bpe": (["train", "--model", "bpe"], [PEERS / "train_tokenizers.py", "bpe"]),
    "wordpiece": (["train", "--model", "wordpiece"], [PEERS / "train_tokenizers.py", "wordpiece"]),
    "sentencepiece-bpe": (
        ["train", "--model", "sentencepiece-bpe"],
        [SENTENCEPIECE, "bpe", 32_000],
    ),
    "unigram": (["train", "--model", "unigram"], [SENTENCEPIECE, "unigram", 8000]),
    "bert": (["encode", "--tokenizer", BERT], [PEERS / "encode_tokie.py", BERT]),
    "xlm-r": (["encode", "--tokenizer", XLM_R], [PEERS / "encode_tokie.py", XLM_R]),
}


def measure(command, **environment):
    """The seconds and peak megabytes of a command, in which None stands for an output folder."""
    with tempfile.TemporaryDirectory() as scratch, open(f"{scratch}/log", "w+") as log:
        arguments = [f"{scratch}/out" if part is None else str(part) for part in command]
        started = time.perf_counter()
        process = subprocess.Popen(arguments, stdout=log, stderr=log, env=os.environ | environment)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        if status:
            log.seek(0)
            sys.exit(f"{' '.join(arguments)} failed:\n{log.read()}")
    return seconds, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)


def tokenmill(arguments, corpus):
    return [sys.executable, "-m", "tokenmill", *arguments, corpus, "--output", None]


def describe(runs):
    seconds, peaks = zip(*runs, strict=True)
    spread = f"{min(seconds):.1f} to {max(seconds):.1f}"
    return f"{statistics.median(seconds):.2f} s ({spread}), {max(peaks):,.0f} MB"


def compare(name, first, second, runs):
    firsts, seconds = zip(*((first(), second()) for _ in range(runs)), strict=True)
    ratio = statistics.median(s for s, _ in firsts) / statistics.median(s for s, _ in seconds)
    print(f"| {name} | {describe(firsts)} | {describe(seconds)} | {ratio:.3f} |", flush=True)


def as_plain_text(corpus, path):
    """SentencePiece reads nothing else, so this is done for it, off the clock."""
    with path.open("w", encoding="utf-8") as text:
        for name in sorted(glob.glob(corpus)):
            with gzip.open(name) as lines:
                text.writelines(json.loads(line)["text"] + "\n" for line in lines)
    return path


def run_job(job, corpus, runs, scratch):
    if job == "first-run":
        ours = tokenmill(MAIN_JOB, corpus)

        def theirs():
            with tempfile.TemporaryDirectory() as empty:
                return measure(ours, NUMBA_CACHE_DIR=empty)

    else:
        arguments, (script, *options) = JOBS.get(job, (MAIN_JOB, [job]))
        ours = tokenmill(arguments, corpus)
        source = as_plain_text(corpus, scratch / "text") if script == SENTENCEPIECE else corpus

        def theirs():
            return measure([sys.executable, script, source, None, *options])

    measure(ours)  # Compiles the kernels, and brings the corpus into the page cache.
    compare(Path(job).name, lambda: measure(ours), theirs, runs)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("corpus", help="a glob, in quotes")
    parser.add_argument(
        "jobs",
        nargs="*",
        default=["best-chain", "usual-chain", "first-run"],
        help=f"any of {', '.join(JOBS)};\nfirst-run, for tokenmill beside itself with no kernels "
        "cached;\nor a script that does the main job, given GLOB and DIR",
    )
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    print("| Job | tokenmill | The other | Ratio of medians |\n|---|---|---|---|")
    for job in arguments.jobs:
        with tempfile.TemporaryDirectory() as scratch:
            run_job(job, arguments.corpus, arguments.runs, Path(scratch))


if __name__ == "__main__":
    main()
