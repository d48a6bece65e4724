"""Time `encode` with some tokenizer.json files beside gigatoken and `tokenizers` 1, and the main
job with o200k's pattern beside GPT-2's.

    uv run --group bench benchmarks/published.py 'it/*.gz' 'code/*.gz' --tokenizers *.json

Each corpus is gzip JSON lines with a `text` field. Keep the machine otherwise idle.
"""

import argparse
from pathlib import Path

from compare import HERE, MAIN, ours, script
from timing import OUT, in_turns, measure

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("corpora", nargs="+", metavar="GLOB")
parser.add_argument("--tokenizers", nargs="*", default=[], metavar="FILE")
parser.add_argument("--patterns", action="store_true", help="time the main job too")
parser.add_argument("--tokenizers-1", metavar="PYTHON", help="an interpreter that has that version")
parser.add_argument("--runs", type=int, default=3)
parser.add_argument("--patience", type=float, default=600, help="seconds to wait for a peer")
given = parser.parse_args()
SAMPLE = HERE.parent / "examples/sample.jsonl"


def show(corpus, case, commands):
    """The first command is ours, and the ratio is to the fastest of the others."""
    measure([*commands[0][:4], SAMPLE, *commands[0][5:]])  # To compile its kernels.
    patiently = ["sh", "-c", f'timeout {given.patience} "$@" || [ $? = 124 ]', "-"]
    first, *others = in_turns([commands[0], *(patiently + c for c in commands[1:])], given.runs)
    stopped = (f"over {given.patience:.0f}" * (run.seconds >= given.patience) for run in others)
    times = (text or f"{run.seconds:.1f}" for text, run in zip(stopped, others, strict=True))
    seconds = " | ".join([f"{first.seconds:.1f}", *times])
    ratio = first.seconds / min(run.seconds for run in others)
    print(f"| {corpus} | {case} | {seconds} | {ratio:.2f} | {first.megabytes:.0f} MB |", flush=True)


for corpus in given.corpora:
    for file in given.tokenizers:
        commands = [ours("encode", corpus, "--tokenizer", file)]
        commands.append(script("peers/encode_gigatoken.py", corpus, file))
        if python := given.tokenizers_1:
            commands.append([python, HERE / "peers/encode_tokenizers_1.py", corpus, OUT, file])
        show(corpus, Path(file).stem, commands)
    if given.patterns:
        jobs = [ours("run", corpus, *MAIN, "--pattern", name) for name in ("o200k", "gpt2")]
        show(corpus, "run, o200k beside gpt2", jobs)
