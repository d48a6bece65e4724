"""A folder gives the documents that `datasets` loads from it, and names what it leaves."""

import gzip
import os
import subprocess
import sys
import uuid
from dataclasses import replace

import datasets
import pytest
from helpers import ROOT, json_lines, plan_shards, read, saved
from servers import StandIn

from tokenmill import TokenmillError
from tokenmill.corpus.finding import corpus_of, find_corpus, list_files
from tokenmill.settings.config import make_settings

CARD = """---
configs:
- config_name: it
  default: true
  data_files:
  - {split: train, path: [it/b.jsonl, "./it/a*"]}
  - {split: test, path: "it/held/**"}
- config_name: en
  data_dir: en
- config_name: all
  data_files: "**/a.jsonl"
---
"""
IN_CARD = "it/a.jsonl it/b.jsonl it/held/x/c.jsonl en/train.jsonl en/dev.jsonl en/a.jsonl"


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(datasets.config, "HF_UPDATE_DOWNLOAD_COUNTS", False)


def fill(folder, names, card=None):
    """Each file holds its own name."""
    for name in names.split():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        lines = {"jsonl": json_lines([name]), "csv": f"text\n{name}".encode()}
        saved(folder, name, lines.get(name.rpartition(".")[2], f"{name}\nmore\n".encode()))
    if card:
        saved(folder, "README.md", card.encode())
    return folder


def loaded(folder, config=None):
    splits = datasets.load_dataset(str(folder), config, cache_dir=folder.parent / "cache")
    return {name: list(split["text"]) for name, split in splits.items()}


def settings_of(*inputs, **options):
    return make_settings("run", {"inputs": inputs, "output": "unused", **options})


def listing(*inputs, read_before=(), **options):
    settings, is_update = settings_of(*inputs, **options), bool(read_before)
    return list_files(settings, lambda _: False, may_be_empty=is_update, read_before=read_before)


def read_by_rules_1(*inputs, **options):
    settings = replace(settings_of(*inputs, **options), rules=1)
    corpus = corpus_of(list_files(settings, lambda _: False, may_be_empty=False)[0], settings, None)
    shards = plan_shards(corpus.files, corpus.reading)
    return [text for shard in shards for batch in shard.read() for text in batch.texts.to_pylist()]


def numbered(name, rows):
    return datasets.Dataset.from_dict({"text": [f"{name} {n}" for n in range(rows)]})


def test_a_saved_dataset_after_map_and_shuffle(tmp_path):
    numbered("stale", 6).save_to_disk(folder := tmp_path / "saved", num_shards=3)
    numbered("row", 20).save_to_disk(folder, num_shards=2)
    datasets.load_from_disk(folder).map(lambda row: {"n": 1}).shuffle(seed=0)
    expected = list(datasets.load_from_disk(folder)["text"])
    assert read(folder) == read(tmp_path) == read(tmp_path / "**") == expected
    (folder / "data-00001-of-00002.arrow").unlink()
    with pytest.raises(TokenmillError, match=r"00001-of-00002\.arrow: no such file"):
        read(folder)


def test_a_saved_dataset_with_splits(tmp_path):
    splits = {name: numbered(name, 2) for name in ("train", "validation", "unsupervised")}
    datasets.DatasetDict(splits).save_to_disk(folder := tmp_path / "saved")
    datasets.load_from_disk(folder).map(lambda row: {"n": 1})
    assert read(folder) == read(tmp_path) == ["train 0", "train 1"]
    for name, split in splits.items():
        assert read(folder, split=name) == read(folder / name) == list(split["text"])
    assert "in the split 'unsupervised'" in "".join(listing(folder).notes)
    files = listing(folder, validation_inputs=folder).files
    assert [(f.place.parent.name, f.held_out) for f in files] == [
        ("train", False),
        ("validation", True),
    ]
    assert len(read_by_rules_1(folder)) == 12
    with pytest.raises(TokenmillError, match="did you mean validation"):
        read(folder, split="validaton")


@pytest.mark.parametrize(
    ("names", "card", "config"),
    [
        ("data/train-00000-of-00001.jsonl data/more-00000-of-00001.jsonl x.jsonl", None, None),
        ("train.jsonl my_dev2.jsonl test-1.jsonl contest.jsonl", None, None),
        ("a/train/1.jsonl a/train_2/test.jsonl eval/1.jsonl __x/train/1.jsonl", None, None),
        ("train.jsonl train.csv test.jsonl test.csv", None, None),
        ("train.jsonl a.jsonl b.jsonl", "---\nlicense: mit\n---\n", None),
        ("train.jsonl train.csv", "---\nlicense: mit\n---\n", None),
        *((IN_CARD, CARD, config) for config in (None, "en", "all")),
    ],
    ids=lambda value: str(value)[:20],
)
def test_splits_are_those_of_load_dataset(tmp_path, names, card, config):
    folder = fill(tmp_path / "clone", names, card)
    expected = loaded(folder, config)
    options = {"dataset_config": config, "split": "train"}
    for split, texts in expected.items():
        assert read(folder, **options | {"split": split}) == texts
    files, passed_over, notes = listing(folder, **options)
    assert (len(files) + passed_over, bool(notes)) == (len(names.split()), True)
    assert sorted(read(folder / "**")) == sorted(read_by_rules_1(folder)) == sorted(names.split())


@pytest.mark.parametrize(
    "names",
    ["a.jsonl the-acid-test.jsonl", "more.jsonl train.jsonl", "test1.jsonl test2.jsonl"],
)
def test_a_word_in_a_name_loses_no_file(tmp_path, names):
    assert read(fill(tmp_path, names)) == names.split()


@pytest.mark.parametrize("card", [None, "---\nlicense: mit\n---\n"])
@pytest.mark.parametrize(
    ("names", "lost"),
    [
        ("wiki/train.jsonl wiki/test.jsonl books/part-0.jsonl", "books/part-0.jsonl"),
        ("training-dogs.txt the-acid-test.txt emma.txt", "emma.txt"),
        ("train-1.jsonl test-1.jsonl a.jsonl", "a.jsonl"),
        ("train/a.jsonl train/b.jsonl train/c.csv test/a.jsonl", "train/c.csv"),
        ("train/a.jsonl test.jsonl", "test.jsonl"),
        ("data/train-00000-of-00001.jsonl more/x.jsonl", "more/x.jsonl"),
    ],
)
def test_a_file_of_no_split_stops_the_job(tmp_path, names, lost, card):
    with pytest.raises(TokenmillError, match=rf"leave out {lost}\. .*/\*\*.*--split"):
        read(fill(tmp_path, names, card))
    assert len(listing(tmp_path / "**").files) == len(names.split())
    assert read(tmp_path, split="train")[0] == names.split()[0]


@pytest.mark.parametrize("card", [None, "---\nlicense: mit\n---\n"])
def test_a_clone_gives_only_train(tmp_path, card):
    fill(tmp_path, "train.jsonl train.csv test.jsonl test.csv config.json load.py", card)
    assert read(tmp_path) == ["train.jsonl"]


def test_an_update_does_not_call_a_file_of_another_split_lost(tmp_path):
    before = [str(fill(tmp_path, "test-1.jsonl train-1.jsonl") / "test-1.jsonl")]
    with pytest.raises(TokenmillError, match=r"test-1\.jsonl, which is now passed over"):
        listing(tmp_path, read_before=before)
    assert len(listing(tmp_path, read_before=before, on_missing="drop").files) == 1


def test_other_front_matter_is_no_card(tmp_path):
    names = "a.jsonl how-to-train-a-dog.jsonl"
    assert read(fill(tmp_path, names, "---\ntitle: my notes\n---\n")) == names.split()


@pytest.mark.parametrize(
    ("names", "card", "options", "cause"),
    [
        ("a.txt b.txt c.txt a-train.txt a-test.txt", None, {}, r"leave out a\.txt and 2 more"),
        (IN_CARD, CARD, {"dataset_config": "en"}, r"leave out en/a\.jsonl"),
        ("dev.txt test.txt", None, {}, r"\['validation', 'test'\], not 'train'"),
        ("a.txt", None, {"split": "test"}, r"\['train'\], not 'test'"),
        ("a.txt", None, {"dataset_config": "it"}, "not 'it'"),
        (IN_CARD, CARD.replace("default: true", ""), {}, "choose one with --dataset-config"),
        (IN_CARD, CARD, {"dataset_config": "al"}, "did you mean all"),
        ("it/a.jsonl", CARD, {}, r"lacks: b\.jsonl"),
        ("a.txt", "---\nconfigs: [\n---\n", {}, r"README\.md: not as"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_what_cannot_be_chosen(tmp_path, names, card, options, cause):
    with pytest.raises(TokenmillError, match=cause):
        read(fill(tmp_path, names, card), **options)


def test_a_folder_to_hold_out_that_has_no_train_split(tmp_path):
    fill(tmp_path, "a.txt held/dev.txt held/test.txt")
    assert len(listing(tmp_path / "a.txt", validation_inputs=tmp_path / "held").files) == 3


def test_a_file_that_is_plainly_for_testing_is_not_read_with_the_rest(tmp_path):
    fill(tmp_path, "corpus.jsonl validation.jsonl")
    held_out = {"validation_inputs": tmp_path / "validation.jsonl"}
    assert [file.held_out for file in listing(tmp_path, **held_out).files] == [False, True]
    for options in ({}, {"validation_inputs": tmp_path}, held_out):
        if options is held_out:
            fill(tmp_path, "test.jsonl")
        with pytest.raises(TokenmillError, match=r"leave out corpus\.jsonl"):
            listing(tmp_path, **options)


def test_source_files_in_the_folders_of_splits(tmp_path):
    fill(tmp_path, "train/a.md train/b.md test/a.md validation/c.md")
    files = listing(tmp_path, validation_inputs=tmp_path).files
    assert [(f.place.name, f.held_out) for f in files] == [("a.md", 0), ("b.md", 0), ("c.md", 1)]
    fill(tmp_path, "src/a.py")  # A project's `test` folder is no split.
    assert len(listing(tmp_path).files) == 5


def test_a_small_data_file_does_not_displace_a_source_tree(tmp_path):
    fill(tmp_path, "chapter-1.md chapter-2.md chapter-3.md a.jsonl")
    with pytest.raises(TokenmillError, match=r"mostly source files, but also a\.jsonl"):
        read(tmp_path)


def test_a_script_does_not_hide_the_splits_of_text(tmp_path):
    fill(tmp_path, "train.txt test.txt train.py")
    assert read(tmp_path, input_format="text", split="train") == ["train.txt", "more"]


def test_a_split_needs_a_folder(tmp_path):
    with pytest.raises(TokenmillError, match="--split goes with --dataset, or with a folder"):
        read(fill(tmp_path, "a.txt") / "a.txt", split="test")


def test_datasets_inside_a_folder_and_a_header_apart(tmp_path):
    fill(tmp_path / "a", IN_CARD)
    saved(tmp_path / "a", ".huggingface.yaml", CARD.strip("-\n").encode())
    fill(tmp_path / "b", "data/train-00000-of-00001.csv data/test-00000-of-00001.csv")
    expected = ["it/b.jsonl", "it/a.jsonl", "data/train-00000-of-00001.csv"]
    assert read(tmp_path) == read(tmp_path / "*") == expected


def test_a_clone_in_a_bucket(tmp_path, s3):
    s3.create_bucket(Bucket=(bucket := uuid.uuid4().hex))
    for path in fill(tmp_path, IN_CARD, CARD).rglob("*.*"):
        s3.upload_file(str(path), bucket, f"sets/one/{path.relative_to(tmp_path)}")
    for name in ("sets/one", "sets/*", ""):
        assert read(f"s3://{bucket}/{name}") == ["it/b.jsonl", "it/a.jsonl"]


def card_with(name, options):
    return f"---\nconfigs:\n- {{config_name: default, data_files: {name}, {options}}}\n---\n"


@pytest.mark.parametrize(
    ("name", "options", "data"),
    [
        ("a.csv", """quotechar: "'" """, b"id,text\n1,'a, ''b'''\n2,\"c\"\n"),
        ("a.csv", "column_names: [id, text], sep: ':'", b"1:text\n2:a,b\n"),
        ("a.tsv", "names: [text, id], header: null, quoting: 3", b'"a" b\t1\n'),
        ("a.csv", "encoding: latin-1, chunksize: 5, unheard_of: 1", b"text\ncaf\xe9\n"),
        ("a.txt", "sample_by: document, keep_linebreaks: false", b"a\n\nb\n"),
    ],
)
def test_a_cards_options_are_honoured(tmp_path, name, options, data):
    folder = fill(tmp_path / "clone", name)
    saved(folder, name, data)
    (plain,) = listing(folder).files
    saved(folder, "README.md", card_with(name, "description: nothing").encode())
    assert listing(folder).files == [plain]
    saved(folder, "README.md", card_with(name, options).encode())
    assert read(folder) == loaded(folder)["train"]
    assert listing(folder).files[0].identity != plain.identity


@pytest.mark.parametrize(
    ("name", "option"),
    [
        *(("a.csv", each) for each in ("comment: '#'", "nrows: 1", "escapechar: x", "sep: '::'")),
        ("a.csv", "header: 0, names: [text]"),
        ("a.txt", "keep_linebreaks: true"),
        ("a.jsonl", "field: data"),
    ],
)
def test_a_cards_other_options_are_refused_by_name(tmp_path, name, option):
    with pytest.raises(TokenmillError, match=f"its card sets {option.partition(':')[0]}="):
        read(fill(tmp_path, name, card_with(name, option)))


def test_a_dataset_on_the_hub(tmp_path):
    card = """---
configs:
- config_name: default
  column_names: [text]
  data_files: [{split: train, path: a.csv}, {split: test, path: b.csv}]
- {config_name: odd, data_files: a.csv, comment: '#'}
---
"""
    script = """
import pytest
from helpers import read
name = "someone/corpus"
for inputs, options in (([f"hf://datasets/{name}"], {}), ([], {"dataset": name})):
    assert read(*inputs, **options) == ["a", "b"]
    assert read(*inputs, **options, split="test") == ["c"]
    with pytest.raises(Exception, match="its card sets comment="):
        read(*inputs, **options, dataset_config="odd")
"""
    with StandIn({"README.md": card.encode(), "a.csv": b"a\nb\n", "b.csv": b"c\n"}) as hub:
        environment = os.environ | hub.environment(tmp_path)  # The Hub's client reads it on import.
        subprocess.run(
            [sys.executable, "-c", script], env=environment, cwd=ROOT / "tests", check=True
        )


def test_a_source_file_is_one_document(tmp_path):
    fill(tmp_path, "Makefile a.py test/b.c train.py LICENSE.txt README.md")
    expected = [f"{name}\nmore\n" for name in ("Makefile", "a.py", "test/b.c", "train.py")]
    assert read(tmp_path) == read(tmp_path, input_format="text") == expected
    assert read(tmp_path, input_format="text", document="file") == expected
    assert read(tmp_path / "*.py", document="line") == ["a.py", "more", "train.py", "more"]
    assert read_by_rules_1(tmp_path / "a.py", input_format="text") == ["a.py", "more"]
    fill(tmp_path, "z.json")
    assert read(tmp_path, input_format="text") == [*expected, "z.json\nmore\n"]
    with pytest.raises(TokenmillError, match=r"mostly source files, but also z\.json"):
        read(tmp_path)


@pytest.mark.parametrize(
    ("name", "line", "lines"),
    [
        ("europarl.pl", "tak " * 100_000, 3),
        ("small.cs", "Dobrý den (a noc).", 3),
        ("corpus.ts", "Avuxeni", 1000),
        ("corpus.ml.gz", "a = b", 200_000),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_corpus_that_is_named_for_its_language(tmp_path, name, line, lines):
    data = f"{line}\n".encode() * lines
    path = saved(tmp_path, name, gzip.compress(data) if name.endswith(".gz") else data)
    assert len(read(path, document="line")) == lines
    with pytest.raises(TokenmillError, match="--document line"):
        read(path, input_format="text")


@pytest.mark.parametrize("languages", ["de en cs pl sl", "cs pl"])
def test_a_parallel_corpus_keeps_every_language(tmp_path, languages):
    for split in ("train", "test"):
        fill(tmp_path, " ".join(f"{split}.{each}" for each in languages.split()))
        with pytest.raises(TokenmillError, match="--document line"):
            read(tmp_path, input_format="text")
        texts = read(tmp_path, input_format="text", document="line")
        assert texts[::2] == [f"train.{each}" for each in sorted(languages.split())]


def test_code_whose_ending_names_a_language(tmp_path):
    code = {
        "a.cs": "using System;\n\nclass A\n{\n}\n",
        "b.sh": "#!/bin/sh\n" + "make all\n" * 9,
        "test.ts": "export * from './a';\nexport * from './b';\n",
        "train.pl": "likes(a, b).\nlikes(b, c).\n",
    }
    for name, text in code.items():
        saved(tmp_path, name, text.encode())
    assert read(tmp_path) == list(code.values())


def test_a_script_beside_data_is_no_document(tmp_path):
    fill(tmp_path, "a.jsonl fetch.sh prepare.py")
    with (tmp_path / "a.jsonl").open("a") as data:
        data.write("\n" * 100)
    for options in ({}, {"input_format": "json"}):
        assert read(tmp_path, **options) == read(tmp_path / "*", **options) == ["a.jsonl"]
    assert len(find_corpus(tmp_path, {}, (notes := []).append).files) == 1
    assert notes == [f"Not reading {tmp_path}/fetch.sh and 1 more: a source file among data files."]
    (tmp_path / "a.jsonl").unlink()
    assert listing(tmp_path, read_before=[str(tmp_path / "a.jsonl")]).files == []


def test_records_are_read_as_text_only_if_all_files_hold_them(tmp_path):
    fill(tmp_path, "a.jsonl")
    assert read(tmp_path, input_format="text") == ['{"text": "a.jsonl"}']
    fill(tmp_path, "b.txt")
    assert len(read_by_rules_1(tmp_path, input_format="text")) == 3
    with pytest.raises(TokenmillError, match=r"json of .*a\.jsonl as plain text"):
        read(tmp_path, input_format="text")
