"""Texts, corpora and the reference library's results, for the tests to share."""

import gzip
import json
import random
import subprocess
import sys
from itertools import accumulate, groupby, pairwise
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import tokenizers
from hypothesis import strategies as st

from tokenmill.corpus.documents import batches_of
from tokenmill.corpus.finding import corpus_of, list_files
from tokenmill.corpus.plan import Divider
from tokenmill.corpus.shards import FilePortion
from tokenmill.kernels.ragged import ragged
from tokenmill.settings.config import make_settings
from tokenmill.settings.options import MODELS
from tokenmill.tokenization.encoding import RowOptions, load_encoder

ROOT = Path(__file__).parent.parent
SAMPLE = ROOT / "examples" / "sample.jsonl"
SPECIAL_TOKENS = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
WHITESPACE = " \t\n\v\f\r\x85\xa0\u1680\u2000\u2003\u200a\u2028\u2029\u202f\u205f\u3000"
NEARLY_WHITESPACE = "\x00\x1c\x1f\xad\u180e\u200b\u2060\ufeff\ufffd"

HARD_TEXTS = [
    "",
    " ",
    "  two  spaces  ",
    "\n\nlines\r\n\r\n and\ttabs\t\n",
    "a\xa0 b\u2003 c\u3000 d\x85 e \xa0f\u2028g\u2029h\x00i",
    "a \u200b b\xad c\ufeff d \x1c e\x00 \ufffd f",
    "I'll say it's the dog's; we've, I'M, they'd, l'ora, ''s",
    "<s> spelled </s> in <mask> a <unk> text <|endoftext|> [CLS] [UNK] <0x41> <pad>",
    "PERCHÉ perche\u0301 E\u0300 \u0301lone İstanbul ΟΔΟΣ ǅ ﬁne ① ½ ´ x¨ y",
    "3.14159 1,000,000 2027-01-02 ٣٤٥ x²",
    "日本語のテキスト、漢字。 中文没有空格 عر\u0651\u0650ف ภาษาไทยไม่มีช่องว่าง 한국어 हिन्दी",
    "👩‍👩‍👧 🇮🇹 \U000e0041 \U0010ffff ▁marker▁ ##prefix Ġ",
    "def f(x):\n    if x:\n        return {'a': [1, 2]}  # note\n\n\n",
    "a" * 1000 + " " * 300 + "ab" * 200,
]
RECIPES = [
    *({"model": name} for name in MODELS),
    {"pattern": "gpt4", "nfc": True},
    {"regex": r"\S+ \S+|\s", "split_digits": True},
    {"special_tokens": ["<|endoftext|>", "la"], "eos_token": "<|endoftext|>"},
    {"model": "bpe", "prefix": "", "lowercase": True, "limit_alphabet": 40},
    {"model": "wordpiece", "prefix": "@@", "strip_accents": True, "unk_token": "<unk>"},
    {"model": "sentencepiece-bpe", "user_defined_symbols": ["<SEP>", "<b>", "ruota"]},
    {
        "model": "sentencepiece-bpe",
        "normalization_rule_name": "identity",
        "remove_extra_whitespaces": False,
    },
    {"model": "unigram", "byte_fallback": False, "add_dummy_prefix": False, "mask_token": "<mask>"},
    {"model": "word", "add_bos": True, "add_eos": True},
    {"model": "unigram", "add_bos": False, "user_defined_symbols": ["<SEP>", "PERCHÉ"]},
    {"model": "char", "vocab": "latin", "vocab_size": None, "pad_token": "#", "eos_token": "#"},
]

odd_text = st.lists(
    st.one_of(
        st.sampled_from(WHITESPACE + NEARLY_WHITESPACE),
        st.sampled_from(
            [" ", " ", "\n", "a", "b", "ab", "A", "1", "12", ".", "é", "e\u0301", "語"]
        ),
        st.sampled_from(["'", "'s", "'re", "'ll", "'LL", "'v", "<s>", "</s>", "▁", "\u0301", "´"]),
        st.characters(exclude_categories=["Cs"]),
    ),
    max_size=40,
).map("".join)


def prose(documents, seed):
    """Documents of common and rare words, made from the sample's, and the hard texts."""
    rng = random.Random(seed)
    words = [word for text in read_texts(SAMPLE) for word in text.split(" ")]

    def word():
        return (
            rng.choice(words) if rng.random() < 0.9 else rng.choice(words)[:4] + rng.choice(words)
        )

    made = [
        " ".join(word() for _ in range(rng.randrange(120)))
        for _ in range(documents - len(HARD_TEXTS))
    ]
    return made[:50] + HARD_TEXTS + made[50:]


def read_texts(path):
    return [json.loads(line)["text"] for line in path.read_bytes().splitlines()]


def json_lines(texts):
    return "".join(json.dumps({"text": text}, ensure_ascii=False) + "\n" for text in texts).encode()


def write_corpus(path, texts):
    path.parent.mkdir(parents=True, exist_ok=True)
    data = json_lines(texts)
    path.write_bytes(gzip.compress(data) if path.suffix == ".gz" else data)
    return path


def saved(folder, name, data):
    (folder / name).write_bytes(data)
    return folder / name


def shards_of(*inputs, **options):
    settings = make_settings("run", {"inputs": inputs, "output": "unused", **options})
    corpus = corpus_of(list_files(settings, lambda _: False, may_be_empty=False)[0], settings, None)
    return plan_shards(corpus.files, corpus.reading)


def plan_shards(files, reading):
    """A portion for each shard, but one for all the sections of a file."""
    runs = groupby(Divider(files, reading).shards(files), lambda shard: shard.stream or shard.name)
    return [FilePortion(list(run), reading) for _, run in runs]


def read(*inputs, **options):
    """The documents that a job would read."""
    batches = (batch for shard in shards_of(*inputs, **options) for batch in shard.read())
    return [text for batch in batches for text in batch.texts.to_pylist()]


def rows_of(output, split="train", column="input_ids"):
    paths = sorted((output / "data" / split).glob("*.parquet"), key=str)
    return [row for path in paths for row in pq.read_table(path)[column].to_pylist()]


def manifest_of(output):
    return json.loads((output / "manifest.json").read_bytes())


def product_of(output):
    """An output's tokenizer and rows, which do not depend on where the input was."""
    return files_of(output / "tokenizer"), rows_of(output)


def files_of(folder):
    paths = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def model_in(folder):
    """A saved tokenizer's vocabulary and merges."""
    model = json.loads((folder / "tokenizer.json").read_bytes())["model"]
    return model["vocab"], model["merges"]


def reference_model(texts, vocab_size, min_frequency=2):
    """The vocabulary and merges that `tokenizers` learns."""
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE())
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    trainer = tokenizers.trainers.BpeTrainer(
        vocab_size=vocab_size,
        min_frequency=min_frequency,
        special_tokens=SPECIAL_TOKENS,
        initial_alphabet=tokenizers.pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator(texts, trainer)
    model = json.loads(tokenizer.to_str())["model"]
    return model["vocab"], model["merges"]


def reference_rows(folder, texts):
    tokenizer = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.encode_special_tokens = True
    return [
        encoding.ids
        for at in range(0, len(texts), 1000)
        for encoding in tokenizer.encode_batch_fast(texts[at : at + 1000])
    ]


def encoded(saved, texts, **options):
    """The rows that a job would write. The texts go through twice, to meet known chunks too."""
    encoder = load_encoder(saved, RowOptions(**options))
    batches = [batch for some in (texts[:1], texts[1:], texts) for batch in batches_of(some)]
    rows = [row for batch in encoder.encode(batches) for row in to_lists(batch.ids)]
    assert rows[: len(texts)] == rows[len(texts) :]
    return rows[: len(texts)]


def as_ragged(rows, dtype=np.uint32):
    values = np.array([value for row in rows for value in row], dtype)
    return ragged(values, np.array([0, *accumulate(map(len, rows))]))


def as_strings(texts):
    return as_ragged([text.encode() for text in texts], np.uint8)


def to_lists(rows):
    return [rows.values[start:stop].tolist() for start, stop in pairwise(rows.offsets)]


def to_texts(strings):
    return [bytes(row).decode() for row in to_lists(strings)]


def grouped(items, firsts):
    return [items[start:stop] for start, stop in pairwise(firsts)]


def command(*arguments):
    return [sys.executable, "-m", "tokenmill", *map(str, arguments)]


def cli(*arguments, **options):
    return subprocess.run(command(*arguments), capture_output=True, text=True, **options)


def check_the_example(folder, *arguments):
    example = ROOT / "examples/own_pipeline.py"
    subprocess.run([sys.executable, example, SAMPLE, folder, *arguments], check=True)
    texts = [" ".join(text.split()) for text in read_texts(SAMPLE)]
    assert model_in(folder / "tokenizer") == reference_model(texts, 500)
    rows = pq.read_table(list(folder.glob("*.parquet")))["input_ids"].to_pylist()
    assert sorted(rows) == sorted(reference_rows(folder / "tokenizer", texts))
