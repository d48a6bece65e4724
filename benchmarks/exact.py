"""Check tokenmill against the reference libraries on a whole corpus.

    uv run --group bench benchmarks/exact.py 'corpus/*.json.gz' main models published

The corpus is two or more files of gzip JSON lines with a `text` field, and must fit in memory.
"""

import argparse
import functools
import glob
import gzip
import json
import sys
import tempfile
from pathlib import Path

import tokenizers
import transformers

import tokenmill
from tokenmill.settings.options import MODELS

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from helpers import files_of, model_in, reference_model, reference_rows, rows_of
from layouts import PUBLISHED, like_ours, llama2, llama3, sentencepiece_like_ours


def read(files):
    lines = (
        line for path in files for line in gzip.decompress(Path(path).read_bytes()).splitlines()
    )
    return [json.loads(line)["text"] for line in lines]


def report(name, is_right, finding):
    print(f"{'ok  ' if is_right else 'FAIL'} {name}: {finding}", flush=True)
    return is_right


def same_rows(name, output, expected):
    wrong = sum(ours != theirs for ours, theirs in zip(rows_of(output), expected, strict=True))
    return report(name, not wrong, f"{wrong:,} of {len(expected):,} rows differ")


def main_job(files, scratch):
    texts = read(files)
    tokenmill.run(files, scratch, vocab_size=52_000, min_frequency=10, quiet=True)
    is_equal = model_in(scratch / "tokenizer") == reference_model(texts, 52_000, 10)
    yield report("the main job", is_equal, "vocabulary and merges beside tokenizers")
    yield same_rows("the main job", scratch, reference_rows(scratch / "tokenizer", texts))


def models(files, scratch):
    """AutoTokenizer gives each model's rows, and training it again gives the same files."""
    texts = read(files)
    for model in MODELS:
        first, second = scratch / model, scratch / "again"
        tokenmill.run(files, first, model=model, quiet=True)
        tokenmill.train(files, second, model=model, workers=1, quiet=True, overwrite=True)
        is_same = files_of(first / "tokenizer") == files_of(second / "tokenizer")
        yield report(model, is_same, "the files of a second training")
        loaded = transformers.AutoTokenizer.from_pretrained(first / "tokenizer")
        encode = functools.partial(loaded, split_special_tokens=True, return_attention_mask=False)
        parts = (encode(texts[at : at + 500])["input_ids"] for at in range(0, len(texts), 500))
        yield same_rows(model, first, [row for part in parts for row in part])


def trainers(files, scratch):
    """Train beside each library on all the files but the last, which is held out."""
    texts, held_out = read(files[:-1]), read(files[-1:])

    def trained(name, **options):
        tokenmill.train(output=scratch / name, quiet=True, **options)
        return scratch / name / "tokenizer"

    def compactness(name, folder, their_rows, lowest, highest):
        ours = tokenmill.Tokenizer.from_file(folder).encode_batch(held_out, template=False)
        excess = sum(map(len, ours)) / sum(map(len, their_rows)) - 1
        return report(name, lowest <= excess <= highest, f"{excess:+.3%} tokens on held-out text")

    special = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    common = {"special_tokens": special, "limit_alphabet": 1000, "show_progress": False}
    for model, prefix in (("bpe", ""), ("bpe", "##"), ("wordpiece", "##")):
        folder = trained(model + prefix, inputs=files[:-1], model=model, prefix=prefix)
        options = common | {"continuing_subword_prefix": prefix} if prefix else common
        if model == "bpe":
            kind = tokenizers.models.BPE(unk_token="[UNK]")
            trainer = tokenizers.trainers.BpeTrainer(min_frequency=2, **options)
        else:
            kind = tokenizers.models.WordPiece(unk_token="[UNK]")
            trainer = tokenizers.trainers.WordPieceTrainer(**options)
        theirs = like_ours(folder, kind, trainer, texts)
        if prefix:
            yield compactness(model, folder, theirs.encode_batch_fast(held_out), -0.002, 0.002)
        else:
            merges = json.loads(theirs.to_str())["model"]["merges"]
            yield report("bpe, no prefix", model_in(folder)[1] == merges, "merges")

    tokenmill.count(files[:-1], scratch / "counts", model="unigram", quiet=True)
    lines = [line for text in texts for line in text.split("\n")]
    folder = trained("pieces", counts=scratch / "counts", model="sentencepiece-bpe")
    pieces = sentencepiece_like_ours(lines, "bpe", 32_000).id_to_piece(list(range(32_000)))
    moved = sum(a != b for a, b in zip(model_in(folder)[0], pieces, strict=True))
    missing = len(set(pieces) - set(model_in(folder)[0]))
    yield report(
        "sentencepiece-bpe", not moved, f"{missing} pieces missing, {moved} in another place"
    )

    rows = sentencepiece_like_ours(lines, "unigram", 8000).encode(held_out)
    for weight in (1, 1000):
        folder = trained(f"x{weight}", counts=scratch / "counts", weights=weight, model="unigram")
        yield compactness(f"unigram, counts times {weight}", folder, rows, -1, 0.005)


def published(files, scratch):
    texts = read(files)
    for layout in (llama2, llama3):
        layout(texts[::10], 8000).save(str(scratch / f"{layout.__name__}.json"))
    for name in [*PUBLISHED, *sorted(scratch.glob("llama*.json"))]:
        output = scratch / "out"
        tokenmill.encode(files, output, tokenizer=name, quiet=True, overwrite=True)
        yield same_rows(Path(name).stem, output, reference_rows(output / "tokenizer", texts))


CHECKS = {"main": main_job, "models": models, "trainers": trainers, "published": published}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("corpus", help="a glob, in quotes")
    parser.add_argument("checks", nargs="*", default=list(CHECKS), help=", ".join(CHECKS))
    arguments, results = parser.parse_args(), []
    for check in arguments.checks:
        with tempfile.TemporaryDirectory() as folder:
            results += CHECKS[check](sorted(glob.glob(arguments.corpus)), Path(folder))
    sys.exit(not all(results))
