"""Files as people save them give the same documents, and bad ones a message."""

import gzip
import json
import os
from pathlib import Path

import pytest
from helpers import HARD_TEXTS, json_lines, write_corpus

from tokenmill import TokenmillError
from tokenmill.corpus.inputs import InputFile, find_inputs
from tokenmill.corpus.shards import plan_shards

CLEAN = json_lines(HARD_TEXTS)
GOOD = b'{"text": "fine"}\n'


def read(*inputs, field="text"):
    shards = plan_shards(find_inputs(map(Path, inputs)).files, field)
    return [text for shard in shards for texts, _ in shard.read() for text in texts.to_pylist()]


def saved(folder, name, data):
    (folder / name).write_bytes(data)
    return folder / name


@pytest.mark.usefixtures("small_shards")
@pytest.mark.parametrize(
    ("name", "data"),
    {
        "clean": ("a.jsonl", CLEAN),
        "no last newline": ("a.jsonl", CLEAN[:-1]),
        "blank lines": ("a.jsonl", b"\n" + CLEAN.replace(b"\n", b"\n \t\n")),
        "crlf": ("a.jsonl", CLEAN.replace(b"\n", b"\r\n")),
        "cr": ("a.jsonl", CLEAN.replace(b"\n", b"\r")),
        "bom": ("a.jsonl", b"\xef\xbb\xbf" + CLEAN),
        "joined files with boms": ("a.jsonl", CLEAN.replace(b'{"text"', b'\xef\xbb\xbf{"text"')),
        "escapes": ("a.json", "\n".join(json.dumps({"text": t}) for t in HARD_TEXTS).encode()),
        "capitals": ("A.JSONL.GZ", gzip.compress(CLEAN)),
        "members": ("a.json.gz", gzip.compress(CLEAN[:99]) + gzip.compress(CLEAN[99:])),
        "zero padding": ("a.json.gz", gzip.compress(CLEAN) + bytes(700)),
        "odd path": ("città [1] *.ndjson", CLEAN),
    }.values(),
)
def test_ways_to_save_a_file(tmp_path, name, data):
    assert read(saved(tmp_path, name, data)) == read(tmp_path) == HARD_TEXTS


def test_other_fields_and_odd_texts(tmp_path):
    lines = [
        b'{"id": 1, "text": "2020-01-01T00:00:00Z"}',
        b'{"id": "x", "meta": {"text": 5}, "text": ""}',
        b'{"id": [NaN, 1e999, ' + b"9" * 5000 + b'], "text": null}',
        b'{"url": "caf\xe9", "text": "last"}',
    ]
    expected = ["2020-01-01T00:00:00Z", "", "", "last"]
    assert read(saved(tmp_path, "a.jsonl", b"\n".join(lines))) == expected
    assert [read(saved(tmp_path, "a.jsonl", line))[0] for line in lines] == expected


@pytest.mark.usefixtures("small_shards")
@pytest.mark.parametrize("before", [0, 700])
@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b'{"text": "cut', "broken JSON at column 10: Unterminated string"),
        (b'{"text": "a"} {"text": "b"}', "broken JSON at column 15: Extra data"),
        (b'{"body": "x", "id": 1}', "no field 'text'; its fields are 'body', 'id'"),
        (b'{"text": 5}', "the field 'text' is a number"),
        (b'{"text": ["a"]}', "the field 'text' is a list"),
        (b'{"text": "caf\xe9"}', "the text is not UTF-8"),
        (b'{"text": "\\ud800"}', "the text has a lone surrogate"),
        (b'{"text": "\\udc00"}', "the text has a lone surrogate"),
        (b"null", "null, not a record"),
        (b'"text"', "a string, not a record"),
        (b'{"text": ' + b"[" * 100_000, "the record is nested too deeply"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_record_is_named(tmp_path, line, cause, before):
    path = saved(tmp_path, "a.jsonl", GOOD * before + line + b"\n" + GOOD)
    with pytest.raises(TokenmillError) as error:
        read(path)
    assert str(error.value).startswith(f"{path}, line {before + 1}: {cause}")


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.json.gz", gzip.compress(CLEAN)[:-30], "truncated"),
        ("a.json.gz", gzip.compress(CLEAN)[:-4], "truncated"),
        ("a.json.gz", gzip.compress(CLEAN)[:-8] + bytes(8), "corrupt"),
        ("a.json.gz", gzip.compress(CLEAN) + b"not a gzip member", "corrupt"),
        ("a.json.gz", b"", "truncated"),
        ("a.json.gz", CLEAN, "not what its name says"),
        ("a.jsonl", gzip.compress(CLEAN), "gzip data"),
        ("a.jsonl", CLEAN.decode().encode("utf-16"), "UTF-16"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_named(tmp_path, name, data, cause):
    with pytest.raises(TokenmillError, match=f"{name}.*{cause}"):
        read(saved(tmp_path, name, data))


@pytest.mark.usefixtures("small_shards")
def test_a_line_past_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr("tokenmill.corpus.lines.MAX_LINE_BYTES", 8192)
    assert read(write_corpus(tmp_path / "a.jsonl", ["x" * 8000])) == ["x" * 8000]
    with pytest.raises(TokenmillError, match="line 2: longer than the limit"):
        read(write_corpus(tmp_path / "a.jsonl", ["", "x" * 9000]))


def test_a_file_that_shrinks_after_it_is_listed(tmp_path):
    (shard,) = plan_shards(find_inputs([saved(tmp_path, "a.jsonl", GOOD * 2)]).files, "text")
    saved(tmp_path, "a.jsonl", GOOD)
    with pytest.raises(TokenmillError, match="truncated"):
        list(shard.read())


def test_each_file_is_read_once_and_in_order(tmp_path):
    for name in ("b/x.jsonl", "a/y.jsonl", "a/x.jsonl", "a/.hidden.jsonl", "a/notes.md"):
        write_corpus(tmp_path / "in [1]" / name, [name])
    folder = tmp_path / "in [1]"
    (folder / "a/loop").symlink_to(folder)
    (folder / "b/twin.jsonl").symlink_to(folder / "b/x.jsonl")
    (folder / "b/empty.jsonl").touch()
    assert read(folder / "b/x.jsonl", folder / "*/x.jsonl", folder) == [
        "b/x.jsonl",
        "a/x.jsonl",
        "a/y.jsonl",
    ]
    assert find_inputs([folder]).passed_over == [folder / "a/notes.md"]


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("gone.jsonl", "no such file"),
        ("*.gz", "matches no files"),
        ("empty", "holds no files"),
        ("pipe", "not a regular file"),
    ],
)
def test_inputs_that_name_nothing_to_read(tmp_path, name, cause):
    (tmp_path / "empty").mkdir()
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(TokenmillError, match=cause):
        read(tmp_path / name)


def test_tiny_files_share_shards():
    files = [InputFile(f"{number}.jsonl", 1000, 0) for number in range(100_000)]
    assert len(plan_shards(files, "text")) == 8
