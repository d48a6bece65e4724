"""The output opens in the tools that people train with."""

import datasets
import duckdb
import polars
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import transformers
from helpers import reference_rows, rows_of


@pytest.mark.parametrize("kind", ["AutoTokenizer", "BartTokenizer"])
def test_transformers(output, texts, kind):
    tokenizer = getattr(transformers, kind).from_pretrained(output / "tokenizer")
    assert tokenizer(texts, split_special_tokens=True)["input_ids"] == rows_of(output)
    ids = tokenizer("Ciao, come stai?")["input_ids"]
    assert tokenizer.decode(ids) == "<s>Ciao, come stai?</s>"
    assert tokenizer("Ciao <mask>")["input_ids"] == [*tokenizer("Ciao")["input_ids"][:-1], 4, 2]
    assert (tokenizer.pad_token_id, tokenizer.unk_token_id, len(tokenizer)) == (1, 3, 1500)


def test_every_text_round_trips(output, texts):
    tokenizer = transformers.AutoTokenizer.from_pretrained(output / "tokenizer")
    assert [tokenizer.decode(row[1:-1]) for row in rows_of(output)] == texts


def test_vocab_and_merges_files_alone(output, texts, tmp_path):
    for name in ("vocab.json", "merges.txt"):
        (tmp_path / name).write_bytes((output / "tokenizer" / name).read_bytes())
    tokenizer = transformers.BartTokenizer.from_pretrained(tmp_path)
    assert tokenizer(texts, split_special_tokens=True)["input_ids"] == rows_of(output)


def test_shards(output, texts, tmp_path, monkeypatch):
    monkeypatch.setattr("datasets.config.HF_UPDATE_DOWNLOAD_COUNTS", False)
    expected, files = reference_rows(output / "tokenizer", texts), f"{output}/data/*/*.parquet"
    table = pq.read_table(output / "data")
    assert table.schema.field("input_ids").type == pa.list_(pa.uint16())
    assert table["input_ids"].to_pylist() == expected
    assert polars.read_parquet(files)["input_ids"].to_list() == expected
    assert [row for (row,) in duckdb.read_parquet(files).fetchall()] == expected
    loaded = datasets.load_dataset(
        "parquet", data_dir=str(output / "data"), cache_dir=str(tmp_path)
    )
    assert list(loaded["train"]["input_ids"]) == expected
