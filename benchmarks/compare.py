"""Time tokenmill beside its peers: each model, format, command and interface, small and large.

    uv run --group bench benchmarks/compare.py italian='it/*.gz' cjk='cjk/*.gz' code='code/*.gz'

Each corpus is gzip JSON lines with a `text` field. Its cases use its first 1 MB, its first 200 MB,
and all of it. Cases that vary something else use the first corpus. Keep the machine otherwise idle.
"""

import argparse
import functools
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import corpora
from timing import OUT, in_turns, measure, tokenmill

HERE = Path(__file__).parent
GPT2, BERT = "openai-community/gpt2", "google-bert/bert-base-uncased"
XLM_R = "FacebookAI/xlm-roberta-base"
MAIN = "--vocab-size", 52_000, "--min-frequency", 10
SIZES = {"1MB": 1e6, "200MB": 2e8, "all": None}
LAYOUTS = {
    "pack": ("--pack", 2048),
    "shuffle": ("--shuffle", 0),
    "megatron": ("--format", "megatron"),
    "bin": ("--format", "bin"),
}
TRAINERS = {
    "bpe": ("tokenizers", "bpe"),
    "wordpiece": ("tokenizers", "wordpiece"),
    "word": ("tokenizers", "word"),
    "sentencepiece-bpe": ("sentencepiece", "bpe", 32_000),
    "unigram": ("sentencepiece", "unigram", 8000),
    "char": ("sentencepiece", "char", 8000),
}


def ours(command, files, *options):
    return tokenmill(command, files, "--output", OUT, *options)


def script(path, files, *arguments):
    return [sys.executable, HERE / path, files, OUT, *arguments]


class Cases:
    """Each case is a function that gives our command and the other, and makes their input."""

    def __init__(self, sources, scratch, best_chain):
        self.sources, self.scratch, self.best_chain = sources, scratch, best_chain
        self.first = next(iter(sources))

    def files(self, size, corpus=None, ending="jsonl.gz", count=16):
        corpus = corpus or self.first
        if (size, ending, count) == ("all", "jsonl.gz", 16):
            return self.sources[corpus]
        folder = self.scratch / f"{corpus}-{size}-{count}-{ending}"
        if not folder.exists():
            with ProcessPoolExecutor(1) as apart:  # A child's peak memory starts at its parent's.
                source = self.sources[corpus]
                apart.submit(corpora.rewrite, source, SIZES[size], folder, ending, count).result()
        return f"{folder}/*.{ending}"

    def output(self):
        folder = self.scratch / "output"
        arguments = tokenmill("run", self.files("all"), "--output", folder, *MAIN)
        subprocess.run(list(map(str, arguments)), check=True, capture_output=True)
        return folder

    def main_job(self, corpus, size, count):
        files = self.files(size, corpus, count=count)
        return ours("run", files, *MAIN), script(self.best_chain, files)

    def train(self, corpus, size):
        files = self.files(size, corpus)
        return ours("train", files, *MAIN), script("peers/train_gigabpe.py", files)

    def encode(self, corpus, size, tokenizer, peer):
        files = self.files(size, corpus)
        return ours("encode", files, "--tokenizer", tokenizer), script(peer, files, tokenizer)

    def model(self, name):
        library, *arguments = TRAINERS[name]
        theirs = self.files("200MB", ending="txt" if library == "sentencepiece" else "jsonl.gz")
        peer = script(f"peers/train_{library}.py", theirs, *arguments)
        return ours("train", self.files("200MB"), "--model", name), peer

    def input_format(self, ending):
        return [ours("run", self.files("200MB", ending=each), *MAIN) for each in (ending, "jsonl")]

    def layout(self, name):
        return [ours("run", self.files("all"), *MAIN, *each) for each in (LAYOUTS[name], ())]

    def inspection(self, command):
        return tokenmill(command, self.output()), None

    def interface(self, name, size):
        files = self.files(size)
        other = script("interfaces.py", files, f"{name}-peer") if "." in name else None
        return script("interfaces.py", files, name), other or ours("run", files, *MAIN)

    def workers(self, command):
        options = ("--tokenizer", GPT2) * (command == "encode")
        return [ours(command, self.files("all"), *options, "--workers", n) for n in (2, 1)]

    def usual_chain(self):
        files = self.files("200MB")
        return ours("run", files, *MAIN), script("peers/usual_chain.py", files)

    def first_run(self):
        job = ours("run", self.files("1MB"), *MAIN)
        fresh = 'd=$(mktemp -d); NUMBA_CACHE_DIR=$d "$@"; s=$?; rm -r "$d"; exit $s'
        return ["sh", "-c", fresh, "-", *job], job

    def __iter__(self):
        """Each case's name, what it is set beside, its function and its arguments."""
        for corpus in self.sources:
            for size in SIZES:
                for count in (1, 16, 2000):
                    yield (
                        f"run/{corpus}/{size}/{count}",
                        "best chain",
                        self.main_job,
                        corpus,
                        size,
                        count,
                    )
                yield f"train/{corpus}/{size}", "gigabpe", self.train, corpus, size
                arguments = corpus, size, GPT2, "peers/encode_gigatoken.py"
                yield f"encode/gpt2/{corpus}/{size}", "gigatoken", self.encode, *arguments
        for name, tokenizer in {"bert": BERT, "xlm-r": XLM_R}.items():
            arguments = self.first, "200MB", tokenizer, "peers/encode_tokie.py"
            yield f"encode/{name}", "tokie", self.encode, *arguments
        for name, (library, *_) in TRAINERS.items():
            yield f"model/{name}", library, self.model, name
        for ending in list(corpora.WRITERS)[1:]:
            yield f"input/{ending}", "ours from JSON lines", self.input_format, ending
        for name in LAYOUTS:
            yield f"output/{name}", "ours to plain Parquet", self.layout, name
        for command in ("verify", "report", "show"):
            yield f"command/{command}", "", self.inspection, command
        for size in ("1MB", "200MB"):
            for name in ("function", "dataset", "transforms", "transforms-on-strings"):
                yield f"python/{name}/{size}", "our command", self.interface, name, size
            for name in ("Tokenizer.train_from_texts", "Tokenizer.encode_batch"):
                yield f"python/{name}/{size}", "gigatoken", self.interface, name, size
        for command in ("count", "encode"):
            yield f"workers/{command}", "ours on one worker", self.workers, command
        yield "usual-chain", "datasets and tokenizers", self.usual_chain
        yield "first-run", "ours with kernels cached", self.first_run


def describe(run):
    return f"{run.seconds:.1f} s, {run.megabytes / 1000:.1f} GB"


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("corpora", nargs="+", metavar="NAME=GLOB")
    parser.add_argument("--only", default="", metavar="REGEX", help="the cases to run, by name")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument(
        "--scratch", type=Path, help="a folder in which to keep the inputs that it makes"
    )
    parser.add_argument("--best-chain", default="peers/best_chain.py", help="another script for it")
    given = parser.parse_args()

    print("| Case | tokenmill | Beside | The other | Ratio |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        sources = dict(each.split("=", 1) for each in given.corpora)
        cases = Cases(sources, given.scratch or Path(scratch), given.best_chain)
        warm_up = functools.cache(lambda *command: measure(command))
        for name, beside, make, *arguments in cases:
            if re.search(given.only, name):
                first, second = make(*arguments)
                if first[:3] == tokenmill() and OUT in first:  # To compile its kernels.
                    small = cases.files(
                        "1MB",
                        ending=first[4].rpartition("/*.")[2] if "input" in name else "jsonl.gz",
                    )
                    warm_up(*first[:4], small, *first[5:])
                runs = in_turns([first, second] if second else [first], given.runs)
                other = (
                    f"{describe(runs[1])} | {runs[0].seconds / runs[1].seconds:.2f}"
                    if second
                    else "|"
                )
                print(f"| {name} | {describe(runs[0])} | {beside} | {other} |", flush=True)


if __name__ == "__main__":
    main()
