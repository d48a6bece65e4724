"""What more workers cost on this machine, and whether they all get work.

    uv run benchmarks/workers.py 'corpus/*.json.gz' [--workers 32] [--beside PYTHON]

On two cores, 32 workers cannot be faster than two, but their CPU time and memory show what the
finer division costs. `--beside` names the Python of another release, to time the main job against.
"""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path

from compare import GPT2, MAIN, ours
from timing import OUT, in_turns

SAMPLE = Path(__file__).parent.parent / "examples/sample.jsonl"


def workers_used(command):
    with tempfile.TemporaryDirectory() as scratch:
        arguments = [scratch if part is OUT else str(part) for part in command]
        return json.loads(subprocess.check_output([*arguments, "--json", "--quiet"]))["workers"]


def against(a, b):
    return f"{a:.2f} s against {b:.2f} s, {a / b:.2f}"


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("corpus", help="a glob, in quotes")
    parser.add_argument("--workers", type=int, default=32)
    parser.add_argument("--beside", metavar="PYTHON")
    parser.add_argument("--runs", type=int, default=5)
    given = parser.parse_args()
    corpus, many, runs = given.corpus, given.workers, given.runs

    for command, *options in (["count"], ["encode", "--tokenizer", GPT2]):
        used = workers_used(ours(command, corpus, *options, "--workers", many))
        print(f"{command}: {used} workers had work")
    two, more = in_turns([ours("run", corpus, *MAIN, "--workers", n) for n in (2, many)], runs)
    print("CPU time:", against(more.cpu_seconds, two.cpu_seconds))
    print("of it in user mode:", against(more.user_seconds, two.user_seconds))
    print(f"memory: {more.megabytes / many:.0f} MB for each of {many} workers")
    two, idle = in_turns([ours("run", SAMPLE, *MAIN, "--workers", n) for n in (2, 128)], runs)
    print(f"the sample: {idle.seconds:.2f} s on 128 workers, and {two.seconds:.2f} s on two")
    if given.beside:
        job = ours("run", corpus, *MAIN)
        now, other = in_turns([job, [given.beside, "-P", *job[1:]]], runs)
        print("the main job:", against(now.seconds, other.seconds))


if __name__ == "__main__":
    main()
