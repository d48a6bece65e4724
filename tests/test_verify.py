"""`verify` finds each kind of damage, even where the manifest has been made to agree."""

import hashlib
import json
import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import SAMPLE, cli, manifest_of

import tokenmill
from tokenmill import TokenmillError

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


def test_the_command(copy):
    sound = cli("verify", copy, "--quiet")
    assert (sound.returncode, sound.stderr, "is sound" in sound.stdout) == (0, "", True)
    flip(copy / SHARD)
    damaged = cli("verify", copy, "--json")
    assert (damaged.returncode, json.loads(damaged.stdout)["ok"]) == (1, False)


def test_without_the_input_and_without_shards(tmp_path):
    tokenmill.run(shutil.copy(SAMPLE, tmp_path), tmp_path / "out")
    tokenmill.count(SAMPLE, tmp_path / "counted")
    (tmp_path / SAMPLE.name).unlink()
    assert "None was encoded again" in str(tokenmill.verify(tmp_path / "out"))
    assert tokenmill.verify(tmp_path / "counted").files == 16
    with pytest.raises(TokenmillError, match="not an output"):
        tokenmill.verify(tmp_path)
