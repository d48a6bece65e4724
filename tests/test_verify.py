"""`verify` finds each kind of damage, even where the manifest has been made to agree."""

import hashlib
import json
import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import SAMPLE, manifest_of, read_texts, write_corpus

import tokenmill
from tokenmill import TokenmillError
from tokenmill.cli import exit_status
from tokenmill.tokenization.encoding import Encoder

SHARD = "data/train/part-000000.parquet"


@pytest.fixture
def copy(tmp_path, output):
    return shutil.copytree(output, tmp_path / "copy")


def rewrite(folder, change):
    table, manifest = pq.read_table(folder / SHARD), manifest_of(folder)
    rows = change(table["input_ids"].to_pylist())
    pq.write_table(pa.table({"input_ids": rows}, table.schema), folder / SHARD)
    data = (folder / SHARD).read_bytes()
    manifest["files"][SHARD] = {"bytes": len(data), "sha256": hashlib.sha256(data).hexdigest()}
    (folder / "manifest.json").write_text(json.dumps(manifest))


def flip(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda f: (f / SHARD).unlink(), "parquet: missing"),
        (lambda f: (f / SHARD).write_bytes(b"PAR1"), "has 4 bytes"),
        (lambda f: flip(f / SHARD), "parquet: its checksum is wrong"),
        (lambda f: flip(f / "tokenizer/tokenizer.json"), "json: its checksum is wrong"),
        (lambda f: shutil.copy(f / SHARD, f / "data/old.parquet"), "old.parquet: a stray"),
        (lambda f: rewrite(f, lambda rows: rows[1:]), "has 599 documents"),
        (lambda f: rewrite(f, lambda rows: [[1500, *rows[0][1:]], *rows[1:]]), "the id 1,500"),
        (
            lambda f: rewrite(f, lambda rows: [rows[1], rows[0], *rows[2:]]),
            "document 0 is not what",
        ),
    ],
)
def test_damage(copy, damage, cause):
    damage(copy)
    with pytest.raises(TokenmillError, match=cause):
        tokenmill.verify(copy)


def test_the_command(copy, capfd):
    assert exit_status(["verify", str(copy), "--quiet"]) == 0
    printed, said = capfd.readouterr()
    assert (said, "is sound" in printed) == ("", True)
    flip(copy / SHARD)
    assert exit_status(["verify", str(copy), "--json"]) == 1
    assert json.loads(capfd.readouterr().out)["ok"] is False


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"shuffle": 1, "nfc": True},
        {"model": "wordpiece"},
        {"model": "sentencepiece-bpe"},
        {"model": "char", "vocab_size": None},
    ],
    ids=str,
)
def test_only_the_start_of_a_long_document_is_encoded(tmp_path, monkeypatch, options):
    monkeypatch.setattr("tokenmill.inspection.verify._LONGEST_BYTES", 1001)
    long_texts = [" ".join(read_texts(SAMPLE)), "è più già " * 300, "é" * 900]
    corpus = write_corpus(tmp_path / "a.jsonl", long_texts)
    tokenmill.run(corpus, tmp_path / "out", **{"vocab_size": 400} | options)
    encode, sizes = Encoder.encode_texts, []

    def noting_sizes(self, texts):
        sizes.extend(len(text.encode()) for text in texts)
        return encode(self, texts)

    monkeypatch.setattr(Encoder, "encode_texts", noting_sizes)
    tokenmill.verify(tmp_path / "out")
    assert len(sizes) >= 2
    assert max(sizes) <= 1001
    rewrite(tmp_path / "out", lambda rows: [[row[0], row[1] ^ 1, *row[2:]] for row in rows])
    with pytest.raises(TokenmillError, match="what the reference library gives"):
        tokenmill.verify(tmp_path / "out")


def test_without_the_input_and_without_shards(tmp_path):
    tokenmill.run(shutil.copy(SAMPLE, tmp_path), tmp_path / "out")
    tokenmill.count(SAMPLE, tmp_path / "counted")
    (tmp_path / SAMPLE.name).unlink()
    assert "None was encoded again" in str(tokenmill.verify(tmp_path / "out"))
    assert tokenmill.verify(tmp_path / "counted").files == 1
    with pytest.raises(TokenmillError, match="not an output"):
        tokenmill.verify(tmp_path)
