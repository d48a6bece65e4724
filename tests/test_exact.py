"""The merges and rows are those of `tokenizers`, however the work is divided."""

import json
import sysconfig
from collections import Counter
from pathlib import Path

import pyarrow as pa
import pytest
from helpers import (
    encoded,
    files_of,
    model_in,
    odd_text,
    reference_model,
    reference_rows,
    rows_of,
    write_corpus,
)
from hypothesis import given, settings
from hypothesis import strategies as st
from tokenizers.pre_tokenizers import ByteLevel

import tokenmill
from tokenmill.corpus.files import InputFile, Reading
from tokenmill.corpus.plan import Divider, apportion, worth_unpacking
from tokenmill.storage import LocalPlace
from tokenmill.tokenization.spec.saved import find_saved


def test_the_main_job(output, texts):
    assert model_in(output / "tokenizer") == reference_model(texts, 1500)
    assert rows_of(output) == reference_rows(output / "tokenizer", texts)


def test_source_code(tmp_path):
    paths = sorted(Path(sysconfig.get_path("stdlib")).glob("[a-h]*.py"))
    texts = [path.read_text(encoding="utf-8") for path in paths]
    tokenmill.run(write_corpus(tmp_path / "code.jsonl", texts), tmp_path, vocab_size=5000)
    assert model_in(tmp_path / "tokenizer") == reference_model(texts, 5000)
    assert rows_of(tmp_path) == reference_rows(tmp_path / "tokenizer", texts)


@settings(max_examples=150)
@given(st.lists(odd_text, min_size=1, max_size=8), st.lists(odd_text), st.integers(0, 3))
def test_any_text(tmp_path_factory, texts, unseen, min_frequency):
    folder = tmp_path_factory.mktemp("tokenizer")
    tokenizer = tokenmill.Tokenizer(vocab_size=330, min_frequency=min_frequency)
    tokenizer.train_from_texts([*texts, "text"]).save(folder)
    assert model_in(folder) == reference_model([*texts, "text"], 330, min_frequency)
    assert encoded(find_saved(folder), texts + unseen) == reference_rows(folder, texts + unseen)


@pytest.mark.usefixtures("small_shards")
@pytest.mark.parametrize(("workers", "files"), [(1, 1), (4, 1), (1, 30), (4, 30)])
def test_any_workers_and_files(tmp_path, output, texts, workers, files):
    size = len(texts) // files
    for number in range(files):
        write_corpus(tmp_path / f"in/{number:02}.jsonl", texts[number * size :][:size])
    summary = tokenmill.run(tmp_path / "in", tmp_path / "out", vocab_size=1500, workers=workers)
    assert summary.shards > 4
    assert files_of(tmp_path / "out/tokenizer") == files_of(output / "tokenizer")
    assert rows_of(tmp_path / "out") == rows_of(output)


def test_the_three_steps_give_what_run_gives(tmp_path, corpus, output):
    tokenmill.count(corpus, tmp_path / "counts")
    tokenmill.train(counts=tmp_path / "counts", output=tmp_path / "trained", vocab_size=1500)
    tokenmill.encode(corpus, tmp_path / "encoded", tokenizer=tmp_path / "trained")
    assert files_of(tmp_path / "encoded/tokenizer") == files_of(output / "tokenizer")
    assert files_of(tmp_path / "encoded/data") == files_of(output / "data")


def test_counts_are_the_librarys_words_and_can_be_summed(tmp_path, corpus, output, texts):
    summary = tokenmill.count(corpus / "a.jsonl", tmp_path / "first")
    pieces = ((t, ByteLevel(add_prefix_space=False).pre_tokenize_str(t)) for t in texts[:200])
    expected = Counter(text[start:stop] for text, words in pieces for _, (start, stop) in words)
    table = pa.parquet.read_table(tmp_path / "first/counts").to_pydict()
    assert sorted(zip(table["word"], table["count"], strict=True)) == sorted(expected.items())
    assert (summary.words, summary.distinct_words) == (expected.total(), len(expected))

    tokenmill.count(corpus / "[bc].*", tmp_path / "rest")
    both = [tmp_path / "first", tmp_path / "rest"]
    tokenmill.train(counts=both, output=tmp_path / "out", vocab_size=1500)
    assert files_of(tmp_path / "out/tokenizer") == files_of(output / "tokenizer")


@pytest.mark.usefixtures("small_shards")
def test_a_disk_too_full_for_the_cache(tmp_path, corpus, output, monkeypatch):
    monkeypatch.setattr("tokenmill.pipelines.run._SPARE_BYTES", 2**60)
    tokenmill.run(corpus, tmp_path, vocab_size=1500)
    assert rows_of(tmp_path) == rows_of(output)


def test_megabyte_words(tmp_path):
    texts = ["a" * 2**20, " " * 2**20 + "x", "ab" * 1000]
    tokenmill.run(write_corpus(tmp_path / "in.jsonl", texts), tmp_path, vocab_size=290)
    assert rows_of(tmp_path) == reference_rows(tmp_path / "tokenizer", texts)


def test_ids_past_16_bits(tmp_path, corpus, output, texts):
    spec = json.loads((output / "tokenizer/tokenizer.json").read_bytes())
    spec["model"]["vocab"]["Ġdi"] = 70_000
    (tmp_path / "tokenizer.json").write_text(json.dumps(spec))
    tokenmill.encode(corpus, tmp_path / "out", tokenizer=tmp_path / "tokenizer.json")
    rows = rows_of(tmp_path / "out")
    assert rows == reference_rows(tmp_path, texts)
    assert any(70_000 in row for row in rows)


@pytest.mark.usefixtures("small_shards")
@pytest.mark.parametrize(
    ("command", "options"),
    [
        ("run", {"vocab_size": 600, "validation": 0.2, "keep": "text"}),
        ("run", {"vocab_size": 600, "shuffle": 3, "pack": 64}),
        ("count", {"train_sample": 0.5}),
    ],
    ids=str,
)
def test_the_same_bytes_however_the_shards_are_shared(
    tmp_path, texts, monkeypatch, capsys, command, options
):
    """One worker reads each file in one pass. More read past sections, and many unpack them."""
    monkeypatch.setattr("tokenmill.corpus.plan._SHARDS", 24)
    monkeypatch.setattr("tokenmill.corpus.plan._SMALL_BYTES", 0)
    monkeypatch.setattr("tokenmill.output.shards.shuffling._BANDS", 4)
    for number in range(4):
        write_corpus(tmp_path / f"in/{number}.jsonl.gz", texts[number * 150 :][:150])
    outputs = []
    for workers in (1, 4, 32):
        getattr(tokenmill, command)(
            tmp_path / "in", tmp_path / str(workers), workers=workers, **options
        )
        assert ("unpack" in capsys.readouterr().err) == (workers == 32)
        outputs.append(files_of(tmp_path / str(workers)))
    assert outputs[0] == outputs[1] == outputs[2]


def test_the_benchmark_corpus_has_a_portion_for_each_of_32_workers():
    files = [InputFile(f"{n}", LocalPlace(f"/{n}.json.gz"), 39_000_000, "0") for n in range(20)]
    shards = Divider(files, Reading()).shards(files)
    assert [len(apportion(shards, workers)) for workers in (2, 32)] == [10, 40]
    assert not worth_unpacking(shards, 32)
