"""The same command again keeps the tokenizer, and brings the shards up to date."""

import json
import random
import shutil
from pathlib import Path

import datasets
import pytest
from helpers import (
    SAMPLE,
    cli,
    files_of,
    manifest_of,
    reference_rows,
    rows_of,
    write_corpus,
)

import tokenmill
from tokenmill import TokenmillError
from tokenmill.corpus.blocks import RangeReader

pytestmark = pytest.mark.usefixtures("small_shards")


class Nightly:
    """A folder of twenty files, and its output."""

    def __init__(self, folder, texts, **options):
        self.inputs, self.out, self.options = folder / "in", folder / "out", options
        self.documents = {}
        for number in range(20):
            self.write(f"{number:02}", texts[number * 25 : (number + 1) * 25])
        self.run()

    def write(self, name, texts):
        write_corpus(self.inputs / f"{name}.jsonl", texts)
        self.documents[name] = texts

    def remove(self, name):
        (self.inputs / f"{name}.jsonl").unlink()

    def run(self, **options):
        options = {"vocab_size": 500, **self.options, **options}
        return tokenmill.run(self.inputs / "*.jsonl", self.out, **options)

    def stamps(self):
        files = (path for path in self.out.rglob("*") if path.is_file())
        return {path.name: (path.stat().st_ino, path.stat().st_mtime_ns) for path in files}

    def expected(self):
        texts = [text for texts in self.documents.values() for text in texts]
        return reference_rows(self.out / "tokenizer", texts)


@pytest.fixture
def nightly(tmp_path, texts):
    return Nightly(tmp_path, texts)


@pytest.fixture
def opened(monkeypatch):
    """The names of the input files that are read."""
    names, stream = set(), RangeReader.stream
    monkeypatch.setattr(
        RangeReader, "stream", lambda s: names.add(s.name.rpartition("/")[2]) or stream(s)
    )
    return names


def touched(before, after):
    return {name for name in {**before, **after} if before.get(name) != after.get(name)}


def test_nothing_new(nightly, opened):
    before = nightly.stamps()
    assert nightly.run().status == "unchanged"
    assert (nightly.stamps(), opened) == (before, set())


def test_a_new_file_is_appended(nightly, opened, texts):
    before = nightly.stamps()
    nightly.write("00-sorts-early", texts[500:520])
    summary = nightly.run()
    assert (summary.status, summary.new_files, summary.documents) == ("updated", 1, 520)
    assert opened == {"00-sorts-early.jsonl"}
    assert touched(before, nightly.stamps()) & before.keys() == {"manifest.json", "README.md"}
    assert rows_of(nightly.out) == nightly.expected()


def test_a_changed_file_rebuilds_the_shards_that_it_fed(nightly, texts):
    for documents in (texts, texts[:3]):
        before, shards = nightly.stamps(), manifest_of(nightly.out)["shards"]
        fed = {
            s["path"].rpartition("/")[2] for s in shards if "07.jsonl" in json.dumps(s["inputs"])
        }
        nightly.write("07", documents)
        assert nightly.run().changed_files == 1
        assert touched(before, nightly.stamps()) & before.keys() == fed | {
            "manifest.json",
            "README.md",
        }
        assert rows_of(nightly.out) == nightly.expected()


def test_a_vanished_file(nightly):
    before = files_of(nightly.out)
    nightly.remove("04")
    with pytest.raises(TokenmillError, match=r"04\.jsonl.*--on-missing keep"):
        nightly.run()
    assert files_of(nightly.out) == before
    assert nightly.run(on_missing="keep").written_shards == 0
    assert rows_of(nightly.out) == nightly.expected()
    assert nightly.run(on_missing="keep").status == "unchanged"
    del nightly.documents["04"]
    assert nightly.run(on_missing="drop").documents == 475
    assert rows_of(nightly.out) == nightly.expected()


@pytest.mark.slow
@pytest.mark.parametrize("options", [{}, {"validation": 0.3, "shard_size": 2000}], ids=str)
def test_many_nights_of_rotation(tmp_path, texts, options):
    nightly, rng = Nightly(tmp_path, texts, on_missing="keep", **options), random.Random(0)
    for night in range(8):
        present = sorted(path.stem for path in nightly.inputs.iterdir())
        gone, changed = rng.sample(range(len(present) - 1), 2)
        nightly.remove(present[gone])
        for name in {present[gone + 1], present[changed], f"night {night}"}:
            nightly.write(name, rng.sample(texts, rng.choice([0, 5, 150])))
        nightly.run()
        train, held_out = rows_of(nightly.out), rows_of(nightly.out, "validation")
        assert sorted(train + held_out) == sorted(nightly.expected())
        assert train == [row for row in nightly.expected() if row not in held_out]
    assert tokenmill.verify(nightly.out).reencoded_documents


def test_other_settings_are_refused_by_name(nightly):
    before = files_of(nightly.out)
    with pytest.raises(TokenmillError, match="--vocab-size was 500 and is now 600"):
        nightly.run(vocab_size=600)
    with pytest.raises(TokenmillError, match=r"INPUT was .*\*\.jsonl.* and is now .*--overwrite"):
        tokenmill.run(nightly.inputs, nightly.out, vocab_size=500)
    with pytest.raises(TokenmillError, match="written by `run`, not `train`"):
        tokenmill.train(nightly.inputs / "*.jsonl", nightly.out, vocab_size=500)
    assert files_of(nightly.out) == before
    assert nightly.run(workers=1, min_frequency=2, on_bad_record="skip").status == "unchanged"


def test_another_tokenizer_under_the_same_name_is_refused(tmp_path, corpus):
    tokenmill.train(SAMPLE, tmp_path / "t", vocab_size=300)
    for status in ("written", "unchanged"):
        assert tokenmill.encode(corpus, tmp_path / "out", tokenizer=tmp_path / "t").status == status
    tokenmill.train(SAMPLE, tmp_path / "t", vocab_size=301, overwrite=True)
    with pytest.raises(TokenmillError, match="tokenizer_sha256 was"):
        tokenmill.encode(corpus, tmp_path / "out", tokenizer=tmp_path / "t")


def test_a_failed_update_leaves_the_last_output_whole(nightly, texts):
    before = files_of(nightly.out)
    nightly.write("03", texts[:9])
    (nightly.inputs / "bad.jsonl").write_text("{")
    with pytest.raises(TokenmillError, match=r"bad\.jsonl"):
        nightly.run()
    assert {k: v for k, v in files_of(nightly.out).items() if k[0] != "."} == before


def test_a_lost_shard_is_rebuilt_and_an_edited_tokenizer_refused(nightly):
    before = files_of(nightly.out)
    next(nightly.out.glob("data/train/*")).unlink()
    assert nightly.run().written_shards == 1
    assert files_of(nightly.out) == before
    (nightly.out / "tokenizer/tokenizer.json").write_bytes(
        before["tokenizer/tokenizer.json"] + b" "
    )
    with pytest.raises(TokenmillError, match=r"tokenizer\.json is gone or changed"):
        nightly.run()


def test_an_edited_card_keeps_its_edits_and_learns_of_a_new_split(nightly, tmp_path):
    card = nightly.out / "README.md"
    card.write_text(card.read_text().replace("tags:", "license: mit\ntags:") + "Mine.\n")
    assert nightly.run().status == "unchanged"
    nightly.run(validation=0.2, overwrite=True)
    assert list(datasets.load_dataset(str(nightly.out), cache_dir=tmp_path / "c")) == [
        "train",
        "validation",
    ]
    tokenmill.count(SAMPLE, nightly.out, overwrite=True)
    assert card.read_text().startswith("---\nlicense: mit\n")
    assert card.read_text().endswith("Mine.\n")
    card.write_text("Not a card.")
    nightly.run(overwrite=True)
    assert card.read_text() == "Not a card."


def test_counts_are_brought_up_to_date(tmp_path, texts, opened):
    def trained(name):
        tokenmill.train(counts=tmp_path / name, output=tmp_path / "t", overwrite=True)
        return files_of(tmp_path / "t/tokenizer")

    write_corpus(tmp_path / "in/a.jsonl", texts[:200])
    tokenmill.count(tmp_path / "in", tmp_path / "kept")
    for name, read in (("b.jsonl", {"b.jsonl"}), ("a.jsonl", {"a.jsonl", "b.jsonl"})):
        write_corpus(tmp_path / "in" / name, texts[200:300])
        opened.clear()
        tokenmill.count(tmp_path / "in", tmp_path / "kept")
        assert opened == read
        tokenmill.count(tmp_path / "in", tmp_path / "fresh", overwrite=True)
        assert trained("kept") == trained("fresh")
    assert tokenmill.count(tmp_path / "in", tmp_path / "kept").status == "unchanged"


def test_the_summary_as_json(tmp_path):
    job = "run", SAMPLE, "--output", tmp_path, "--vocab-size", 300, "--json", "--quiet"
    first, second = (json.loads(cli(*job).stdout) for _ in range(2))
    assert (first["status"], first["documents"], first["new_files"]) == ("written", 24, 1)
    assert (second["status"], second["tokens"]) == ("unchanged", first["tokens"])


def test_a_name_that_comes_back_and_a_rename(nightly, texts):
    kept = nightly.documents["04"]
    for night in range(2):
        nightly.remove("04")
        nightly.run(on_missing="keep")
        write_corpus(nightly.inputs / "04.jsonl", texts[night : night + 3])
        nightly.documents[f"again {night}"] = texts[night : night + 3]
        nightly.run(on_missing="keep")
    assert (nightly.documents["04"], rows_of(nightly.out)) == (kept, nightly.expected())
    (nightly.inputs / "09.jsonl").rename(nightly.inputs / "09.1.jsonl")
    with pytest.raises(TokenmillError, match="would hold its documents twice"):
        nightly.run(on_missing="keep")


def test_the_same_files_from_another_folder(nightly, monkeypatch):
    monkeypatch.chdir(nightly.out / "data")
    assert tokenmill.run("../../in/*.jsonl", "..", vocab_size=500).status == "unchanged"


def test_a_base_tokenizer_that_has_changed_is_refused(tmp_path, corpus):
    job = {
        "inputs": corpus,
        "output": tmp_path / "out",
        "extend": tmp_path / "base",
        "vocab_size": 400,
    }
    tokenmill.train(SAMPLE, tmp_path / "base", vocab_size=300)
    tokenmill.run(**job)
    tokenmill.train(SAMPLE, tmp_path / "base", vocab_size=301, overwrite=True)
    with pytest.raises(TokenmillError, match="base_sha256 was"):
        tokenmill.run(**job)


@pytest.mark.parametrize("name", ["09.1.jsonl", "10.jsonl"])
def test_a_copy_whose_original_is_gone_is_a_rename(nightly, name):
    write_corpus(nightly.inputs / name, nightly.documents["09"])
    nightly.remove("09")
    with pytest.raises(TokenmillError, match="would hold its documents twice"):
        nightly.run(on_missing="keep")


@pytest.mark.parametrize("output", ["out", "deep/er/out", "{}/elsewhere"])
def test_a_manifest_names_no_folder_that_was_not_typed(tmp_path, texts, monkeypatch, output):
    write_corpus(tmp_path / "private/in/a.jsonl", texts[:20])
    monkeypatch.chdir(tmp_path / "private")
    tokenmill.train("in", "t")
    job = {
        "inputs": "in/*.jsonl",
        "output": (out := Path(output.format(tmp_path))),
        "tokenizer": "t",
    }
    tokenmill.encode(**job)
    assert not any(b"private" in data or bytes(tmp_path) in data for data in files_of(out).values())

    monkeypatch.chdir(shutil.move(tmp_path / "private", tmp_path / "moved"))
    assert out.is_absolute() or tokenmill.verify(out).reencoded_documents
    assert tokenmill.encode(**job).status == "unchanged"
    assert tokenmill.verify(out).reencoded_documents
    write_corpus(Path("in/b.jsonl"), texts[20:30])
    summary = tokenmill.encode(**job)
    assert (summary.new_files, summary.changed_files) == (1, 0)
    assert rows_of(out) == reference_rows(out / "tokenizer", texts[:30])


def test_the_home_folder_is_not_named(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    tokenmill.run(write_corpus(tmp_path / "in/a.jsonl", ["uno"]), tmp_path / "out")
    assert manifest_of(tmp_path / "out")["inputs"][0]["path"] == "~/in/a.jsonl"
    assert tokenmill.verify(tmp_path / "out").reencoded_documents


def test_another_mount_point_carries_on_and_another_corpus_does_not(nightly, tmp_path, texts):
    nightly.remove("04")
    nightly.run(on_missing="keep")
    nightly.inputs = nightly.inputs.rename(tmp_path / "mounted")
    assert nightly.run(on_missing="keep").status == "unchanged"
    nightly.write("new", texts[500:510])
    assert nightly.run(on_missing="keep").written_shards == 1
    assert rows_of(nightly.out) == nightly.expected()
    nightly.inputs = write_corpus(tmp_path / "other/00.jsonl", texts[:9]).parent
    with pytest.raises(TokenmillError, match="INPUT was"):
        nightly.run(on_missing="keep")


def test_a_move_is_recorded_though_nothing_else_changed(tmp_path):
    write_corpus(tmp_path / "first/a.jsonl", ["uno"])
    tokenmill.run(tmp_path / "first", tmp_path / "out")
    moved = (tmp_path / "first").rename(tmp_path / "second")
    assert tokenmill.run(moved, tmp_path / "out").status == "unchanged"
    write_corpus(moved / "a.jsonl", ["uno", "due"])
    assert tokenmill.run(moved, tmp_path / "out").documents == 2


def test_another_project_with_the_same_relative_input_is_refused(tmp_path, monkeypatch):
    def run_in(project, texts):
        monkeypatch.chdir(write_corpus(tmp_path / project / "in/a.jsonl", texts).parent.parent)
        return tokenmill.run("in", tmp_path / "out")

    run_in("one", ["uno"])
    assert run_in("one", ["uno", "due"]).status == "updated"
    with pytest.raises(TokenmillError, match="INPUT was"):
        run_in("other", ["tre"])


@pytest.mark.parametrize("command", ["run", "count"])
@pytest.mark.parametrize(("gone", "new"), [("val", "in"), ("in", "val")])
def test_a_file_that_is_gone_cannot_leak_across_the_splits(tmp_path, command, gone, new):
    def job():
        options = {"validation_inputs": tmp_path / "val", "on_missing": "keep"}
        return getattr(tokenmill, command)(tmp_path / "in", tmp_path / "out", **options)

    for folder in ("in", "val"):
        write_corpus(tmp_path / folder / "stays.jsonl", [f"resta in {folder}"])
    secret = write_corpus(tmp_path / gone / "goes.jsonl", ["segreto"])
    job()
    secret.unlink()
    assert job().documents == 3
    write_corpus(tmp_path / new / "comes.jsonl", ["altro", "segreto"])
    with pytest.raises(TokenmillError, match="is gone"):
        job()


def test_a_file_that_is_restored_from_a_copy_is_back(tmp_path):
    def job():
        options = {"validation_inputs": tmp_path / "val", "on_missing": "keep"}
        return tokenmill.run(tmp_path / "in", tmp_path / "out", **options)

    for name in ("in/a", "val/b", "val/c"):
        path = write_corpus(tmp_path / f"{name}.jsonl", [name])
    job()
    path.unlink()
    job()
    write_corpus(tmp_path / "in/d.jsonl", ["in/d", "val/c"])
    write_corpus(path, ["val/c"])
    summary = job()
    assert (summary.documents, summary.overlapping_documents, summary.missing_files) == (4, 1, 0)


def test_another_eos_in_the_tokenizers_config_is_refused(tmp_path, output):
    config = shutil.copytree(output / "tokenizer", tmp_path / "base") / "tokenizer_config.json"
    job = {
        "inputs": SAMPLE,
        "output": tmp_path / "out",
        "tokenizer": config.parent,
        "add_eos": True,
    }
    tokenmill.encode(**job)
    config.write_text(json.dumps(json.loads(config.read_text()) | {"eos_token": "<pad>"}))
    with pytest.raises(TokenmillError, match=r"config now gives .*<pad>"):
        tokenmill.encode(**job)
