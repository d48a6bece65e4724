"""Stored word counts: ours, anyone's, and weighted sums."""

from collections import Counter

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import SAMPLE, files_of, write_corpus

import tokenmill
from tokenmill import Tokenizer, TokenmillError
from tokenmill.settings.options import MODELS


def trained(folder, **options):
    tokenmill.train(output=folder, **options)
    return files_of(folder / "tokenizer")


@pytest.mark.parametrize("model", MODELS)
def test_weights_are_like_repeating_the_text(tmp_path, texts, model):
    first, second = texts[:100], texts[100:200]
    for name, some in (("a", first), ("b", second * 2)):
        tokenmill.count(
            write_corpus(tmp_path / f"{name}.jsonl", some), tmp_path / name, model=model
        )
    sources = {"counts": [tmp_path / "a", tmp_path / "b"], "weights": [3, 0.5]}
    Tokenizer(model, vocab_size=600).train_from_texts(first * 3 + second).save(tmp_path / "text")
    assert trained(tmp_path / "out", model=model, vocab_size=600, **sources) == files_of(
        tmp_path / "text"
    )


def test_unigram_does_not_depend_on_the_scale_of_the_counts(tmp_path, corpus):
    tokenmill.count(corpus, tmp_path / "c", model="sentencepiece-bpe")
    options = {"model": "unigram", "vocab_size": 700, "counts": tmp_path / "c"}
    assert trained(tmp_path / "many", weights=[1000], **options) == trained(
        tmp_path / "one", **options
    )


def test_counts_that_anyone_wrote_are_split_like_text(tmp_path):
    entries = Counter({"La": 5, "ruota,": 3, "la ruota gira": 2, "": 4, "mai": 0})
    table = {
        "count": pa.array(entries.values(), pa.int32()),
        "word": list(entries),
        "more": [0] * 5,
    }
    pq.write_table(pa.table(table), tmp_path / "mine.parquet")
    options = {"model": "wordpiece", "lowercase": True}
    Tokenizer(**options).train_from_texts(entries.elements()).save(tmp_path / "text")
    assert trained(tmp_path / "out", counts=tmp_path / "mine.parquet", **options) == files_of(
        tmp_path / "text"
    )


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ({"token": ["a"], "count": [1]}, "need the columns"),
        ({"word": ["a"], "count": [-1]}, "negative"),
        ({"word": ["a", None], "count": [1, 1]}, "null"),
        ({"word": ["a"], "count": [1.5]}, "cannot read word counts"),
        ({"word": [b"\xff"], "count": [1]}, "cannot read word counts"),
        ({"word": ["a"], "count": [2**62]}, "over 2"),
        ({"word": ["a"], "count": [0]}, "no words"),
    ],
)
def test_bad_counts(tmp_path, table, cause):
    pq.write_table(pa.table(table), tmp_path / "bad.parquet")
    with pytest.raises(TokenmillError, match=f"bad.parquet.*{cause}"):
        tokenmill.train(counts=tmp_path / "bad.parquet", output=tmp_path / "out")


def test_counts_that_do_not_suit_are_refused(tmp_path):
    tokenmill.count(SAMPLE, tmp_path / "c", model="bpe")
    job = {"counts": tmp_path / "c", "output": tmp_path / "out"}
    for options in ({}, {"model": "bpe", "lowercase": True}, {"model": "unigram"}):
        with pytest.raises(TokenmillError, match="were made by BertNormalizer"):
            tokenmill.train(**job, **options)
    with pytest.raises(TokenmillError, match="one number for each"):
        tokenmill.train(**job, model="bpe", weights=[1, 2])
    (tmp_path / "c/counts/words-00003.parquet").unlink()
    with pytest.raises(TokenmillError, match=r"words-00003\.parquet is missing"):
        tokenmill.train(**job, model="wordpiece")
