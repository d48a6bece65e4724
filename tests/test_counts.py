"""Stored word counts: ours, anyone's, and weighted sums."""

from collections import Counter

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from faults import flip_a_bit
from helpers import SAMPLE, files_of, write_corpus
from hypothesis import given
from hypothesis import strategies as st

import tokenmill
from tokenmill import Tokenizer, TokenmillError
from tokenmill.counts.counting import divide_counts
from tokenmill.counts.stored import whole_weights
from tokenmill.counts.word_counts import WordCounts
from tokenmill.models import make_model
from tokenmill.pipelines import open_pipeline
from tokenmill.settings.options import MODELS
from tokenmill.transforms import ReadCounts, TrainTokenizer, WriteCounts


def trained(folder, **options):
    tokenmill.train(output=folder, **options)
    return files_of(folder / "tokenizer")


@pytest.mark.parametrize("model", [model for model in MODELS if model != "unigram"])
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


@pytest.mark.parametrize("model", [*MODELS, "extend"])
@pytest.mark.slow
def test_nearby_weights_give_nearby_tokenizers(tmp_path, texts, model):
    options = {"model": model}
    if model == "extend":
        Tokenizer(vocab_size=300).train_from_texts(texts[:5]).save(tmp_path / "old")
        options = {"extend": tmp_path / "old"}
    for name, some in (("a", texts[:20]), ("b", texts[20:40])):
        words = Counter(f" {word}" for text in some for word in text.split())
        table = pa.table({"word": list(words), "count": list(words.values())})
        pq.write_table(table, tmp_path / f"{name}.parquet")
    options |= {"counts": [tmp_path / "a.parquet", tmp_path / "b.parquet"], "vocab_size": 20_000}
    options |= {"min_frequency": 2} if model in ("word", "char", "wordpiece") else {}
    vocabs = []
    for weight in (1, 1.001):
        tokenmill.train(output=tmp_path / str(weight), weights=[1, weight], **options)
        tokenizer = Tokenizer.from_file(tmp_path / str(weight))
        vocabs.append(set(map(tokenizer.id_to_token, range(tokenizer.vocab_size))))
    assert len(vocabs[0] & vocabs[1]) > 0.8 * len(vocabs[0] | vocabs[1])
    assert len(vocabs[1]) == pytest.approx(len(vocabs[0]), rel=0.02)


def test_unigram_serves_the_heavier_source_as_if_it_stood_alone(tmp_path, texts):
    for name, some in (("a", texts[:100]), ("b", texts[100:200])):
        write_corpus(tmp_path / f"{name}.jsonl", some)
        tokenmill.count(tmp_path / f"{name}.jsonl", tmp_path / name, model="unigram")
    job = {"counts": [tmp_path / "a", tmp_path / "b"], "vocab_size": 600}
    alone = trained(tmp_path / "alone", weights=[1, 0], **job)
    assert trained(tmp_path / "heavy", weights=[10**9, 1], **job) == alone
    assert trained(tmp_path / "both", weights=[2, 1], **job) != alone


def test_divided_counts_keep_their_sum():
    table = WordCounts.from_dict({str(number): 13 for number in range(5000)})
    assert divide_counts(table, 10).counts.mean() == pytest.approx(1.3, abs=0.02)
    assert set(divide_counts(table, 13).counts) == {1}
    assert divide_counts(table, 130).words.rows == pytest.approx(500, rel=0.1)


def test_a_weighted_sum_keeps_its_scale_in_a_pipeline_and_in_files(tmp_path, texts):
    both, model = [tmp_path / "a", tmp_path / "b"], make_model("byte-bpe", vocab_size=20_000)
    for folder, some in zip(both, (texts[:20], texts[20:40]), strict=True):
        tokenmill.count(write_corpus(folder.with_suffix(".jsonl"), some), folder)
    with open_pipeline() as pipeline:
        words = pipeline | ReadCounts(model, both, work=tmp_path / "work", weights=[51, 49])
        words | TrainTokenizer(model, tmp_path / "piped")
        words | WriteCounts(model, tmp_path / "sum")
    expected = trained(tmp_path / "cli", counts=both, weights=[51, 49], vocab_size=20_000)
    assert files_of(tmp_path / "piped") == expected
    assert trained(tmp_path / "again", counts=tmp_path / "sum", vocab_size=20_000) == expected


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
        (
            pa.table({"word": ["a"], "count": [1]}, metadata={"tokenmill.units": "0 1"}),
            "whole number",
        ),
    ],
)
def test_bad_counts(tmp_path, table, cause):
    pq.write_table(pa.table(table), tmp_path / "bad.parquet")
    with pytest.raises(TokenmillError, match=f"bad.parquet.*{cause}"):
        tokenmill.train(counts=tmp_path / "bad.parquet", output=tmp_path / "out")


def test_counts_that_do_not_suit_are_refused(tmp_path):
    tokenmill.count(SAMPLE, tmp_path / "c", model="bpe")
    job = {"counts": tmp_path / "c", "output": tmp_path / "out"}
    for options in (
        {"model": "byte-bpe"},
        {"model": "bpe", "lowercase": True},
        {"model": "unigram"},
    ):
        with pytest.raises(TokenmillError, match="were made by BertNormalizer"):
            tokenmill.train(**job, **options)
    with pytest.raises(TokenmillError, match="one number for each"):
        tokenmill.train(**job, model="bpe", weights=[1, 2])
    (tmp_path / "c/counts/words-00000.parquet").unlink()
    with pytest.raises(TokenmillError, match=r"words-00000\.parquet is missing"):
        tokenmill.train(**job, model="wordpiece")


@pytest.mark.parametrize(
    ("weights", "whole"),
    [
        ([0.4, 0.3, 0.3], [4, 3, 3]),
        ([40, 30, 30], [4, 3, 3]),
        ([1 / 3, 2 / 3, 0], [1, 2, 0]),
        ([0.1 + 0.2, 0.7], [3, 7]),
        ([1e-9, 1e-3], [1, 10**6]),
        ([0.123, 0.877], [123, 877]),
    ],
)
def test_weights_become_whole_numbers(weights, whole):
    assert whole_weights(weights) == whole


@given(st.lists(st.floats(1e-4, 1e4), min_size=2, max_size=5))
def test_any_weights_keep_their_shares(weights):
    whole = whole_weights(weights)
    assert min(whole) > 0
    shares = [each / sum(weights) for each in weights]
    assert [each / sum(whole) for each in whole] == pytest.approx(shares, abs=1e-4)


def test_only_the_ratio_of_the_weights_matters(tmp_path, texts, capsys):
    for name, some in (("a", texts[:50]), ("b", texts[50:100])):
        tokenmill.count(write_corpus(tmp_path / f"{name}.jsonl", some), tmp_path / name)
    both, sizes = (
        [tmp_path / "a", tmp_path / "b"],
        [len("".join(texts[n : n + 50]).encode()) for n in (0, 50)],
    )
    shares = trained(tmp_path / "shares", counts=both, weights=[0.4, 0.3])
    said = (
        f"{4 * sizes[0] / (4 * sizes[0] + 3 * sizes[1]):.1%} of the weighted text is from {both[0]}"
    )
    assert said in capsys.readouterr().err
    assert shares == trained(tmp_path / "whole", counts=both, weights=[8, 6])


@pytest.mark.parametrize(
    "options",
    [{"pattern": "gpt4", "nfc": True}, {"model": "wordpiece", "lowercase": True}],
    ids=str,
)
def test_counts_say_how_their_words_were_found(tmp_path, options):
    tokenmill.count(SAMPLE, tmp_path / "c", **options)
    direct = trained(tmp_path / "direct", inputs=SAMPLE, **options)
    assert trained(tmp_path / "out", counts=tmp_path / "c") == direct
    assert trained(tmp_path / "inner", counts=tmp_path / "c/counts") == direct
    assert tokenmill.train(counts=tmp_path / "c", output=tmp_path / "out").status == "unchanged"


def test_damaged_counts_are_refused_and_lost_ones_made_again(tmp_path):
    tokenmill.count(SAMPLE, tmp_path / "c")
    before, path = files_of(tmp_path / "c"), tmp_path / "c/counts/words-00000.parquet"
    flip_a_bit(path)
    with pytest.raises(TokenmillError, match="checksum is wrong"):
        tokenmill.train(counts=tmp_path / "c", output=tmp_path / "out")
    path.unlink()
    tokenmill.count(SAMPLE, tmp_path / "c")
    assert files_of(tmp_path / "c") == before
