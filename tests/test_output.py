"""An output is whole or absent, and only what tokenmill wrote is ever removed."""

import functools
import hashlib
import json
import operator
import shutil
import tempfile
from pathlib import Path

import pytest
from helpers import SAMPLE, files_of, manifest_of, rows_of, write_corpus

import tokenmill
from tokenmill import TokenmillError
from tokenmill.manifest import parse
from tokenmill.output.folder import open_output
from tokenmill.storage import LocalPlace, store_of


@pytest.fixture
def old(tmp_path, output):
    return shutil.copytree(output, tmp_path / "old")


def test_the_manifest_describes_every_file(output, corpus, texts):
    files = files_of(output)
    manifest = json.loads(files.pop("manifest.json"))
    assert manifest["files"] == {
        name: {"bytes": len(data), "sha256": hashlib.sha256(data).hexdigest()}
        for name, data in files.items()
    }
    assert manifest["settings"]["min_frequency"] == 2
    assert [Path(file["path"]) for file in manifest["inputs"]] == sorted(corpus.iterdir())
    assert manifest["totals"]["documents"] == len(texts)
    assert manifest["totals"]["empty_documents"] == texts.count("")
    assert manifest["totals"]["text_bytes"] == len("".join(texts).encode())
    assert manifest["totals"]["tokens"] == sum(map(len, rows_of(output)))


def test_an_output_is_kept_without_overwrite(old, output):
    with pytest.raises(TokenmillError, match="--overwrite"):
        tokenmill.run(SAMPLE, old)
    assert files_of(old) == files_of(output)


def test_overwrite_removes_only_our_files(old):
    mine = {"notes.txt": b"1", "data/train/notes.txt": b"2", "tokenizer/README.md": b"3"}
    for name, data in mine.items():
        (old / name).write_bytes(data)
    tokenmill.count(SAMPLE, old, overwrite=True)
    left = {name: data for name, data in files_of(old).items() if not name.startswith("counts/")}
    assert left.pop("manifest.json")
    assert left == mine


@pytest.mark.parametrize(
    "name", ["manifest.json", "data", "data/train/mine.parquet", "tokenizer/vocab.json"]
)
def test_a_strangers_file_in_the_way(tmp_path, name):
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / name).write_bytes(b"{}")
    with pytest.raises(TokenmillError, match=name):
        tokenmill.run(SAMPLE, tmp_path, overwrite=True)
    assert {k: v for k, v in files_of(tmp_path).items() if k[0] != "."} == {name: b"{}"}


@pytest.mark.parametrize(
    "name", ["../precious", ".git/config", "notes.txt", "link/precious", "tokenizer/../notes.txt"]
)
def test_a_manifest_can_name_only_files_of_our_shapes(old, tmp_path, name):
    (old / "link").symlink_to(tmp_path)
    (old / ".git").mkdir()
    (old / name).touch()
    listing(old, name)
    with pytest.raises(TokenmillError, match="not a tokenmill manifest"):
        tokenmill.run(SAMPLE, old, overwrite=True)
    assert (old / name).exists()


def listing(folder, name):
    manifest = manifest_of(folder)
    manifest["files"][name] = {"bytes": 0, "sha256": ""}
    (folder / "manifest.json").write_text(json.dumps(manifest))


def test_nothing_is_removed_through_a_link(old, tmp_path):
    (old / "tokenizer").symlink_to(shutil.move(old / "tokenizer", tmp_path / "shared"))
    (tmp_path / "shared/precious").touch()
    listing(old, "tokenizer/precious")
    before = files_of(tmp_path / "shared")
    with pytest.raises(TokenmillError, match="through a link"):
        tokenmill.count(SAMPLE, old, overwrite=True)
    assert (files_of(tmp_path / "shared"), (old / "manifest.json").exists()) == (before, True)


def parts_of(value, path=()):
    inner = (
        value.items()
        if isinstance(value, dict)
        else enumerate(value[:1])
        if isinstance(value, list)
        else ()
    )
    return [path, *(part for key, each in inner for part in parts_of(each, (*path, key)))]


def test_a_malformed_part_of_a_manifest_gets_a_message(old, corpus):
    for *path, last in parts_of(manifest_of(old))[1:]:
        manifest = manifest_of(old)
        functools.reduce(operator.getitem, path, manifest)[last] = [[None]]
        if last != "written_by":
            with pytest.raises(TokenmillError, match=r"not a tokenmill manifest|format version"):
                parse(json.dumps(manifest).encode(), store_of(old))


def test_a_users_own_report_outlasts_an_update(tmp_path):
    write_corpus(tmp_path / "in/a.jsonl", ["uno"])
    tokenmill.run(tmp_path / "in", out := tmp_path / "out")
    mine = {"report.html": b"<p>Mine", "report.json": b"{}"}
    for name, data in mine.items():
        (out / name).write_bytes(data)
    write_corpus(tmp_path / "in/b.jsonl", ["due"])
    for options in ({}, {"overwrite": True}):
        tokenmill.run(tmp_path / "in", out, **options)
        assert files_of(out).items() >= mine.items()


def test_a_failed_job_leaves_things_as_they_were(old, output, tmp_path):
    (tmp_path / "bad.jsonl").write_bytes(SAMPLE.read_bytes() + b"{")
    for folder in (old, tmp_path / "new/deep"):
        with pytest.raises(TokenmillError, match="line 25"):
            tokenmill.run(tmp_path / "bad.jsonl", folder, overwrite=True)
    assert files_of(old) == files_of(output)
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize("moves", range(7))
def test_the_next_job_finishes_an_interrupted_publish(old, tmp_path, monkeypatch, moves):
    tokenmill.run(SAMPLE, tmp_path / "fresh")
    move, allowed = LocalPlace.move_to, iter(range(moves))

    def move_a_few(source, target):
        if next(allowed, None) is None:
            raise KeyboardInterrupt
        move(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(LocalPlace, "move_to", move_a_few)
        with pytest.raises(KeyboardInterrupt):
            tokenmill.run(SAMPLE, old, overwrite=True)
    assert not (old / "manifest.json").exists()
    fresh = files_of(tmp_path / "fresh/data")
    assert all(fresh[name] == data for name, data in files_of(old / "data").items())
    with open_output(store_of(old), None, print):
        pass
    assert files_of(old) == files_of(tmp_path / "fresh")


def test_an_output_in_use(tmp_path):
    with (
        open_output(store_of(tmp_path), None, print),
        pytest.raises(TokenmillError, match="in use"),
    ):
        tokenmill.run(SAMPLE, tmp_path)


def test_an_output_inside_its_input(tmp_path):
    write_corpus(tmp_path / "a.jsonl", ["uno", "due"])
    for _ in range(2):
        assert tokenmill.run(tmp_path, tmp_path / "out", overwrite=True).documents == 2


def test_encoding_into_the_tokenizers_own_folder(old, corpus, output):
    tokenmill.encode(corpus, old, tokenizer=old, overwrite=True)
    assert files_of(old / "tokenizer") == files_of(output / "tokenizer")


def test_training_does_not_overwrite_its_counts(tmp_path):
    tokenmill.count(SAMPLE, tmp_path)
    with pytest.raises(TokenmillError, match="holds the counts"):
        tokenmill.train(counts=tmp_path, output=tmp_path, overwrite=True)


@pytest.mark.parametrize("documents", [[], ["", ""]])
def test_a_corpus_with_no_text(tmp_path, output, documents):
    path = write_corpus(tmp_path / "a.jsonl", documents)
    for job, options in ((tokenmill.run, {}), (tokenmill.encode, {"tokenizer": output})):
        with pytest.raises(TokenmillError, match="no text"):
            job(path, tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_an_earlier_output_is_no_input(tmp_path):
    write_corpus(tmp_path / "a.json", ["uno", "due"])
    for number, inputs in enumerate(
        [tmp_path, tmp_path, tmp_path / "**/*.json", tmp_path / "**/*[ab].json"]
    ):
        assert tokenmill.run(inputs, tmp_path / f"out{number}").documents == 2


def test_a_data_folder_on_another_disk(old, output):
    if not Path("/dev/shm").exists() or Path("/dev/shm").stat().st_dev == old.stat().st_dev:
        pytest.skip("needs a second file system")
    with tempfile.TemporaryDirectory(dir="/dev/shm") as elsewhere:
        (old / "data").symlink_to(shutil.move(old / "data", elsewhere))
        with pytest.raises(TokenmillError, match="another disk"):
            tokenmill.run(SAMPLE, old, overwrite=True)
        assert files_of(old / "data") == files_of(output / "data")
