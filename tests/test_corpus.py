"""Files as people save them give the same documents, and bad ones a message."""

import bz2
import gzip
import io
import json
import lzma
import os
import tarfile

import pyarrow as pa
import pytest
import zstandard
from helpers import HARD_TEXTS, json_lines, plan_shards, read, saved, write_corpus
from servers import StandIn

from tokenmill import TokenmillError
from tokenmill.corpus.files import InputFile, Reading
from tokenmill.corpus.inputs import Inputs
from tokenmill.storage import LocalPlace

CLEAN = json_lines(HARD_TEXTS)
RECORDS = [{"id": [number, {"a": "]"}], "text": text} for number, text in enumerate(HARD_TEXTS)]
COMPRESSORS = {
    "gz": gzip.compress,
    "zst": zstandard.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
}
GOOD = b'{"text": "fine"}\n'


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
        "array": ("a.json", json.dumps(RECORDS).encode()),
        "indented array": (
            "a.json",
            b"\xef\xbb\xbf\r\n" + json.dumps(RECORDS, indent=2).encode() + b"\n",
        ),
        "indented records": (
            "a.json",
            "\n".join(json.dumps(r, indent=1) for r in RECORDS).encode(),
        ),
        **{
            f"{suffix} {form}": (f"a.jsonl.{suffix}", data)
            for suffix, compress in COMPRESSORS.items()
            for form, data in {
                "members": compress(CLEAN[:99]) + compress(b"") + compress(CLEAN[99:]),
                "padded": compress(CLEAN[:99]) + bytes(8) + compress(CLEAN[99:]) + bytes(300_000),
            }.items()
        },
        "odd path": ("città [1] *.ndjson", CLEAN),
    }.values(),
    ids=lambda value: value if isinstance(value, str) else "",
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
        (b'{"text": "caf\xe9"}', "the text is not valid in its encoding"),
        (b'{"text": "\\ud800"}', "the text has a lone surrogate"),
        (b'{"text": "\\udc00"}', "the text has a lone surrogate"),
        (b"null", "null, not a record"),
        (b"[1, 2]", "a list, not a record"),
        (b"{", "broken JSON"),
        (b'{"text": "a\rb"}', "broken JSON"),
        (b'"text"', "a string, not a record"),
        (b'{"text": ' + b"[" * 100_000, "the record is nested deeper than"),
        (b'{"text": "", "a": ' + b"[" * 256 + b"]" * 256 + b"}", "the record is nested deeper"),
        (b'{"text": "a"} {"text": "b"}\n', "broken JSON at column 15: Extra data"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_record_is_named(tmp_path, line, cause, before):
    path = saved(tmp_path, "a.jsonl", GOOD * before + line + b"\n" + GOOD)
    with pytest.raises(TokenmillError) as error:
        read(path)
    assert str(error.value).startswith(f"{path}, line {before + 1}: {cause}")
    assert read(path, on_bad_record="skip") == ["fine"] * (before + 1)


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.json.gz", gzip.compress(CLEAN)[:-30], "truncated"),
        ("a.json.gz", gzip.compress(CLEAN)[:-4], "truncated"),
        ("a.json.gz", gzip.compress(CLEAN)[:-8] + bytes(8), "corrupt"),
        ("a.json.gz", gzip.compress(CLEAN) + b"not a gzip member", "corrupt"),
        *((f"a.json.{end}", b"", "truncated") for end in COMPRESSORS),
        *((f"a.json.{end}", pack(CLEAN)[:-3], "truncated") for end, pack in COMPRESSORS.items()),
        *(
            (f"a.json.{end}", pack(CLEAN) + b"more data, unpacked", "corrupt")
            for end, pack in COMPRESSORS.items()
        ),
        ("a.json", json.dumps(RECORDS).encode()[:-1], "cut short"),
        ("a.json", json.dumps(RECORDS).encode() * 2, "more follows its array"),
        ("a.json", b'{\n "a": ' + CLEAN, "record 1: .* a bracket"),
        ("a.jsonl", b"version https://git-lfs.github.com/spec/v1", "Git LFS"),
        ("a.json.gz", CLEAN, "not what its name says"),
        ("a.jsonl", gzip.compress(CLEAN), "gzip data"),
        ("a.jsonl", CLEAN.decode().encode("utf-16"), "UTF-16"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_named(tmp_path, name, data, cause):
    with pytest.raises(TokenmillError, match=f"{name}.*{cause}"):
        read(saved(tmp_path, name, data), on_bad_record="skip")


def as_tar(data, form):
    with tarfile.open(fileobj=(sink := io.BytesIO()), mode="w", format=form) as archive:
        member = tarfile.TarInfo("a rather long name for a folder/a.jsonl")
        member.size = len(data)
        archive.addfile(member, io.BytesIO(data))
    return sink.getvalue()


WET = b"WARC/1.0\r\nWARC-Type: conversion\r\nContent-Length: 8\r\n\r\nla ruota\r\n\r\n"
FOREIGN = [
    ("a tar archive", as_tar(CLEAN, tarfile.PAX_FORMAT)),
    ("a tar archive", as_tar(CLEAN, tarfile.GNU_FORMAT)),
    ("lz4 data", pa.compress(CLEAN, "lz4", asbytes=True)),
    ("a web archive", WET),
    ("a Git LFS pointer", b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n"),
]


@pytest.mark.parametrize(("kind", "data"), FOREIGN, ids=[kind for kind, _ in FOREIGN])
def test_other_kinds_of_file_are_named_under_any_name(tmp_path, kind, data):
    for name in ("a", "a.jsonl", "a.txt", "a.csv", "a.parquet", "a.arrow"):
        for end, stored in (("", data), (".zst", data), (".gz", gzip.compress(data))):
            for encoding in ("utf-8", "utf-16"):
                with pytest.raises(TokenmillError, match=f"{name}{end}: it is {kind}"):
                    read(saved(tmp_path, name + end, stored), encoding=encoding)


def test_a_gz_url_that_the_server_has_unpacked():
    files = {"a.jsonl.gz": CLEAN, "page.txt.gz": b"<!DOCTYPE html>\n<p>Sign in"}
    with StandIn(files) as server:
        assert read(f"{server.url}/files/a.jsonl.gz") == HARD_TEXTS
        with pytest.raises(TokenmillError):
            read(f"{server.url}/files/page.txt.gz")


def test_a_bad_record_in_an_array(tmp_path):
    path = saved(
        tmp_path, "a.json", b'[{"text": "a"},\n{"text": "raw\nnewline"\n}, 5, {"text": "b"}]'
    )
    with pytest.raises(TokenmillError, match=r"a\.json, record 2: broken JSON"):
        read(path)
    assert read(path, on_bad_record="skip") == ["a", "b"]


@pytest.mark.usefixtures("small_shards")
def test_a_line_past_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr("tokenmill.corpus.blocks.MAX_RECORD_BYTES", 8192)
    assert read(write_corpus(tmp_path / "a.jsonl", ["x" * 8000])) == ["x" * 8000]
    with pytest.raises(TokenmillError, match="line 2: longer than the limit"):
        read(write_corpus(tmp_path / "a.jsonl", ["", "x" * 9000]))


def test_a_file_that_shrinks_after_it_is_listed(tmp_path):
    (shard,) = plan_shards(
        Inputs().add([str(saved(tmp_path, "a.jsonl", GOOD * 2))]).listing().files, Reading()
    )
    saved(tmp_path, "a.jsonl", GOOD)
    with pytest.raises(TokenmillError, match="changed while it was read"):
        list(shard.read())


def test_each_file_is_read_once_and_in_order(tmp_path):
    for name in ("b/x.jsonl", "a/y.jsonl", "a/x.jsonl", "a/.hidden.jsonl", "a/notes.log"):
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
    note = f"Not reading {folder}/a/notes.log: its name is of no known format."
    assert Inputs().add([str(folder)]).listing()[1:] == (1, [note])
    (folder / "b/loop").symlink_to(folder)
    assert read(folder / "**") == read(folder / "**/*.jsonl") == read(folder)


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
    files = [
        InputFile(f"{number}", LocalPlace(f"/{number}.jsonl"), 1000, "0")
        for number in range(20_000)
    ]
    assert len(plan_shards(files, Reading())) == 8
