"""What the release 41f2cc1 stored still opens, verifies and updates. See released/make.py."""

import json
import os
import pickle
import shutil
import tarfile
from functools import partial
from pathlib import Path

import pytest
from helpers import reference_rows, rows_of
from released.contents import contents_of

import tokenmill

RELEASED = Path(__file__).parent / "released"
JOBS = json.loads((RELEASED / "jobs.json").read_bytes())


@pytest.fixture(scope="session")
def stored(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    with tarfile.open(RELEASED / "outputs.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.fixture
def restore(stored, tmp_path, monkeypatch):
    """Makes the current folder a stored job's, as if the release had run in it."""

    def restore(name):
        monkeypatch.chdir(shutil.copytree(stored / name, tmp_path / name))
        for manifest in Path().rglob("manifest.json"):
            manifest.write_text(manifest.read_text().replace('"/corpus/', f'"{tmp_path}/'))
            inputs = json.loads(manifest.read_bytes())["inputs"] if "out" in manifest.parts else []
            for file in (each for each in inputs if os.path.exists(each["path"])):
                os.utime(file["path"], ns=(int(file["version"]),) * 2)
        return Path("out")

    return restore


def run_again(name):
    command, options = JOBS[name]
    return getattr(tokenmill, command)(output="out", quiet=True, **options)


def snapshot(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in files}


@pytest.mark.parametrize("name", JOBS)
def test_an_output_verifies_stays_unchanged_and_takes_a_new_file(restore, name):
    output = restore(name)
    before, tokenizer = snapshot(output), snapshot(output / "tokenizer")
    was_encoded_again = "None was encoded again" not in str(tokenmill.verify(output, quiet=True))
    assert was_encoded_again or JOBS[name][0] in ("count", "train")
    assert run_again(name).status == "unchanged"
    assert snapshot(output) == before

    shutil.copytree("new", ".", dirs_exist_ok=True)
    expected = json.loads(Path("expected.json").read_bytes())
    assert run_again(name).status == expected["status"]
    assert contents_of(output) == expected["contents"]
    assert snapshot(output / "tokenizer") == tokenizer
    assert not list(output.glob("report.*"))
    tokenmill.verify(output, quiet=True)
    assert run_again(name).status == "unchanged"


@pytest.mark.parametrize(
    ("name", "line"),
    [("count", 'user_defined_symbols = ["<b>"]'), ("train", "parse_special_tokens = true")],
)
def test_a_config_key_that_the_command_used_to_ignore(restore, name, line):
    restore(name)
    Path("job.toml").write_text(line)
    command, options = JOBS[name]
    assert (
        getattr(tokenmill, command)(output="out", config="job.toml", **options).status
        == "unchanged"
    )


def test_stored_counts_train_to_the_stored_tokenizer(restore, stored):
    tokenmill.train(counts=restore("count"), output="trained", vocab_size=320, quiet=True)
    found, expected = (
        json.loads((folder / "tokenizer/tokenizer.json").read_bytes())
        for folder in (Path("trained"), stored / "train/out")
    )
    assert found == expected


def test_show_and_report(restore):
    output = restore("reported")
    assert tokenmill.show(output).startswith("document 0 (train)")
    before = json.loads((output / "report.json").read_bytes())
    assert tokenmill.report(output, quiet=True).figures["lengths"] == before["lengths"]


@pytest.mark.parametrize("model", ["byte-bpe", "wordpiece", "sentencepiece-bpe"])
def test_a_pickle_and_a_state_dict(stored, model):
    rows, state = (
        json.loads((stored / f"{model}.{kind}.json").read_bytes()) for kind in ("rows", "state")
    )
    unpickled = pickle.loads((stored / f"{model}.pickle").read_bytes())
    for tokenizer in (unpickled, tokenmill.Tokenizer.from_state_dict(state)):
        assert tokenizer.encode_batch(rows) == list(rows.values())


@pytest.mark.parametrize("name", ["parquet", "packed", "bin"])
def test_a_copy_is_told_from_a_file_of_the_same_size(restore, name):
    output, (command, options) = restore(name), JOBS[name]
    job = partial(getattr(tokenmill, command), output=output, on_missing="keep", **options)
    data = Path("in/day2.jsonl").read_bytes()
    Path("in/day2.jsonl").unlink()
    Path("in/copy.jsonl").write_bytes(data)
    with pytest.raises(tokenmill.TokenmillError, match="would hold its documents twice"):
        job()
    Path("in/copy.jsonl").write_bytes(data.replace(b"o", b"u"))
    assert job().new_files == 1


def test_a_damaged_shard_is_named_when_a_copy_must_be_compared_with_it(restore):
    output, (command, options) = restore("parquet"), JOBS["parquet"]
    Path("in/day2.jsonl").rename("in/copy.jsonl")
    for shard in output.glob("data/train/*"):
        shard.write_bytes(bytes(shard.stat().st_size))
    with pytest.raises(tokenmill.TokenmillError, match="is damaged, and some of its input is gone"):
        getattr(tokenmill, command)(output=output, on_missing="keep", **options)


def test_an_output_that_long_names_left_without_a_manifest_is_mended(restore):
    output, expected = restore("wedged"), json.loads(Path("texts.json").read_bytes())
    assert not (output / "manifest.json").exists()
    tokenmill.run("in", output, vocab_size=270, on_missing="keep")
    assert rows_of(output) == reference_rows(output / "tokenizer", expected)
    tokenmill.verify(output)
