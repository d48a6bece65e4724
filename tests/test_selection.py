"""The training sample and the validation split, both chosen by a hash of the text."""

import datasets
import pytest
import xxhash
from helpers import files_of, model_in, reference_model, reference_rows, rows_of, write_corpus

import tokenmill

pytestmark = pytest.mark.usefixtures("small_shards")


def draw(text, seed):
    return xxhash.xxh64_intdigest(text.encode(), seed) / 2**64


def test_a_sample_is_trained_on_and_everything_is_encoded(tmp_path, corpus, texts):
    options = {"train_sample": 0.3, "vocab_size": 900}
    tokenmill.run(corpus, tmp_path / "run", **options)
    tokenmill.train(corpus, tmp_path / "train", **options)
    sample = [text for text in texts if draw(text, 1) < 0.3]
    assert model_in(tmp_path / "run/tokenizer") == reference_model(sample, 900)
    assert files_of(tmp_path / "run/tokenizer") == files_of(tmp_path / "train/tokenizer")
    assert rows_of(tmp_path / "run") == reference_rows(tmp_path / "run/tokenizer", texts)


@pytest.mark.parametrize("by", ["hash", "files"])
def test_validation_is_held_out(tmp_path, texts, by):
    held_out = [text for text in texts if draw(text, 0) < 0.2]
    train = [text for text in texts if text not in held_out]
    if by == "hash":
        write_corpus(tmp_path / "in/all.jsonl", texts)
        options = {"validation": 0.2}
    else:
        write_corpus(tmp_path / "in/train.jsonl", train)
        options = {"validation_inputs": write_corpus(tmp_path / "in/held.jsonl", held_out)}
    summary = tokenmill.run(tmp_path / "in", out := tmp_path / "out", vocab_size=900, **options)
    assert (summary.documents, summary.validation_documents) == (600, len(held_out))
    assert model_in(out / "tokenizer") == reference_model(train, 900)
    loaded = datasets.load_dataset(str(out), cache_dir=tmp_path / "cache")
    assert {split: list(rows["input_ids"]) for split, rows in loaded.items()} == {
        "train": reference_rows(out / "tokenizer", train),
        "validation": reference_rows(out / "tokenizer", held_out),
    }
    assert tokenmill.verify(out).reencoded_documents > 100


def test_a_document_in_both_inputs_is_only_in_validation(tmp_path, texts):
    texts = list(dict.fromkeys(texts[:200]))
    job = {"inputs": tmp_path / "in", "validation_inputs": tmp_path / "held", "vocab_size": 600}
    write_corpus(tmp_path / "in/a.jsonl.gz", texts + texts[:3])
    write_corpus(tmp_path / "held/a.jsonl", [*texts[:10], "only here"])
    summary = tokenmill.run(output=(out := tmp_path / "out"), **job)
    assert (summary.overlapping_documents, summary.validation_documents) == (13, 11)
    assert model_in(out / "tokenizer") == reference_model(texts[10:], 600)
    assert rows_of(out) == reference_rows(out / "tokenizer", texts[10:])

    write_corpus(tmp_path / "in/b.jsonl", [texts[5], "new"])
    write_corpus(tmp_path / "held/b.jsonl", texts[-1:])
    assert tokenmill.run(output=out, **job).overlapping_documents == 15
    assert rows_of(out) == reference_rows(out / "tokenizer", [*texts[10:-1], "new"])
    tokenmill.verify(out)
