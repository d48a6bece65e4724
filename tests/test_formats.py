"""Every input format gives the documents that JSON lines gives."""

import csv
import gzip
import io
import json

import datasets
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import (
    HARD_TEXTS,
    json_lines,
    manifest_of,
    odd_text,
    product_of,
    read,
    rows_of,
    saved,
    shards_of,
    write_corpus,
)
from hypothesis import given, settings
from hypothesis import strategies as st

import tokenmill
from tokenmill import TokenmillError
from tokenmill.corpus.blocks import RangeReader
from tokenmill.corpus.files import FileRange
from tokenmill.corpus.finding import find_corpus
from tokenmill.corpus.formats import FORMATS

pytestmark = pytest.mark.usefixtures("small_shards")


def as_csv(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def as_parquet(table, **options):
    pq.write_table(table, sink := io.BytesIO(), **options)
    return sink.getvalue()


def as_arrow(table, start=pa.ipc.new_file, **options):
    with start(
        sink := io.BytesIO(), table.schema, options=pa.ipc.IpcWriteOptions(**options)
    ) as out:
        out.write_table(table, max_chunksize=20)
    return sink.getvalue()


def numbered(texts):
    return pa.table({"id": range(len(texts)), "text": texts})


def rows(texts):
    return [("id", "text"), *enumerate(texts)]


WRITERS = {
    "plain.jsonl": json_lines,
    "one.jsonl.gz": lambda texts: gzip.compress(json_lines(texts)),
    "array.json": lambda texts: json.dumps(numbered(texts).to_pylist(), indent=1).encode(),
    "groups.parquet": lambda texts: as_parquet(numbered(texts), row_group_size=25),
    "one group.parquet": lambda texts: as_parquet(numbered(texts)),
    "packed inside.parquet.gzip": lambda texts: as_parquet(numbered(texts), compression="gzip"),
    "packed outside.parquet.gz": lambda texts: gzip.compress(as_parquet(numbered(texts))),
    "file.feather": lambda texts: as_arrow(numbered(texts), compression="zstd"),
    "stream.arrow": lambda texts: as_arrow(numbered(texts), pa.ipc.new_stream),
    "a.csv": lambda texts: as_csv(rows(texts)).encode(),
    "a.tsv.gz": lambda texts: gzip.compress(as_csv(rows(texts), delimiter="\t").encode()),
}


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.slow
def test_one_file_is_shared_out_and_gives_the_main_result(tmp_path, texts, output, name):
    path = saved(tmp_path, name, WRITERS[name](texts))
    summary = tokenmill.run(path, tmp_path / "out", vocab_size=1500, workers=1)
    assert product_of(tmp_path / "out") == product_of(output)
    assert summary.shards >= 4
    assert tokenmill.verify(tmp_path / "out").reencoded_documents > 100


@pytest.mark.parametrize(
    "kind",
    [pa.large_string(), pa.string_view(), pa.binary(), pa.dictionary(pa.int32(), pa.string())],
    ids=str,
)
def test_kinds_of_text_column(tmp_path, kind):
    table = pa.table({"text": pa.array([*HARD_TEXTS, None]).cast(kind)})
    assert read(saved(tmp_path, "a.arrow", as_arrow(table))) == [*HARD_TEXTS, ""]
    assert read(saved(tmp_path, "a.parquet", as_parquet(table))) == [*HARD_TEXTS, ""]


@pytest.mark.parametrize("shape", [lambda t: {"a": {"n": 1, "b": t}}, lambda t: {"a.b": t}])
def test_nested_fields(tmp_path, texts, shape):
    records = list(map(shape, texts))
    table = pa.Table.from_pylist(records)
    saved(tmp_path, "1.jsonl", "\n".join(map(json.dumps, records)).encode())
    saved(tmp_path, "2.parquet", as_parquet(table))
    saved(tmp_path, "3.arrow", as_arrow(table))
    assert read(tmp_path, text_field="a.b") == texts * 3
    for path in tmp_path.iterdir():
        with pytest.raises(TokenmillError, match=r"no field 'text'; its fields are .*'a\.b'"):
            read(path)


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.parquet", as_parquet(numbered(HARD_TEXTS))[:-9], "corrupt"),
        ("a.parquet", b"", "corrupt"),
        *((f"a.jsonl.{end}", bytes(1000), "corrupt") for end in ("gz", "zst", "bz2", "xz")),
        ("a.parquet", as_parquet(pa.table({"text": [1]})), "is int64, not text"),
        ("a.parquet", as_parquet(pa.table({"text": [b"a", b"\xff"]})), "row 2: the text is not"),
        ("a.arrow", as_arrow(numbered(HARD_TEXTS), pa.ipc.new_stream)[:-99], "cannot read"),
        ("a.csv", b"id,body\n1,a\n", "no field 'text'; its fields are 'id', 'body'"),
        ("a.csv", b"text,text\na,b\n", "two of its fields"),
        ("a.csv", b'text,id\n"a\nb",1\nc, d,2\n', "line 4: 3 fields, but the header has 2"),
        ("a.csv", b'text\na\n"cut short', "line 3: a quoted field"),
        ("a.tsv", b'text\tid\n"Yes," he said\t1\n', "line 2: .*--no-quoting"),
        ("a.csv", b"text\na\ncaf\xe9\n", "line 3: .*--encoding"),
        ("a.txt", b"a\n\ncaf\xe9\n", "line 3: .*--encoding"),
        ("a.txt", "plain text".encode("utf-16-le"), "UTF-16"),
        ("a.log", b"# Notes", "--input-format"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_wrong_is_named(tmp_path, name, data, cause):
    with pytest.raises(TokenmillError, match=f"{name}.*{cause}"):
        read(saved(tmp_path, name, data))


@pytest.mark.parametrize(
    "text",
    [
        "id,text\n1,007\n2,2020-01-01\n3,\n4,NA\n",
        "\ufeffid;text\r\n1;007\r\n\r\n2;2020-01-01\r\n;\r\n3;\r\n4;NA",
        'sep=;\n"id";Text \r1;"007"\r2;2020-01-01\r3;""\r4;NA\r',
        'id, text\n1, 007\n2,  "2020-01-01"\n3, \n4,NA\n',
        "\n\ntext\tid\n007\t1\r\r\n2020-01-01\t2\n\t3\nNA\t4\n  \n",
    ],
)
def test_csv_as_spreadsheets_save_it(tmp_path, text):
    assert read(saved(tmp_path, "a.csv", text.encode())) == ["007", "2020-01-01", "", "NA"]


def test_a_header_in_another_script(tmp_path):
    path = saved(tmp_path, "a.csv", (" " * 99_999 + "\nтекст,метка\nпривет,1").encode())
    assert read(path, text_field="текст") == ["привет"]


def test_csv_options_and_skipping(tmp_path):
    path = saved(tmp_path, "a.csv", b'id:text\n1:"Yes," he said\n2:a:b\n3:"open\n4:"so"\n5:last')
    assert read(path, delimiter=":", on_bad_record="skip") == ["so", "last"]
    raw = ['"Yes," he said', '"open', '"so"', "last"]
    assert read(path, delimiter=":", quoting=False, on_bad_record="skip") == raw


@settings(max_examples=60)
@given(st.lists(st.one_of(odd_text, st.text('",\n\r\\[]{} a', max_size=900)), max_size=8))
def test_any_texts_survive_csv_and_json_arrays(tmp_path_factory, texts):
    folder = tmp_path_factory.mktemp("any")
    texts = ["a first document, of some length", *texts]
    for name in ("a.csv", "array.json"):
        assert read(saved(folder, name, WRITERS[name](texts))) == texts


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("options", "documents"),
    [
        ({}, ["  one", "two\u2028 ", "three", "---", "four --- five"]),
        ({"document": "paragraph"}, ["  one\ntwo\u2028 ", "three\n---\nfour --- five"]),
        ({"separator": r"\n---\n"}, ["  one\ntwo\u2028 \n \t\n\nthree", "four --- five"]),
        ({"separator": "---"}, ["  one\ntwo\u2028 \n \t\n\nthree", "four ", " five"]),
    ],
)
def test_text(tmp_path, newline, options, documents):
    text = "\n  one\ntwo\u2028 \n \t\n\nthree\n---\nfour --- five"
    whole = options.get("separator", "\n\n").replace(r"\n", "\n").join([text] * 300)
    path = saved(tmp_path, "a.txt", f"\ufeff{whole}".replace("\n", newline).encode())
    assert read(path, **options) == documents * 300
    assert read(path, document="file") == [whole]


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252", "shift_jis", "utf-8-sig"])
def test_encodings(tmp_path, encoding):
    texts = [("日本語 " if encoding == "shift_jis" else "città € ") * n + "." for n in range(99)]
    saved(tmp_path, "a.txt", "\n".join(texts).encode(encoding))
    saved(tmp_path, "b.csv", as_csv(rows(texts)).encode(encoding))
    saved(tmp_path, "c.jsonl", json_lines(texts).decode().encode(encoding))
    assert read(tmp_path, encoding=encoding) == texts * 3


def test_bytes_that_an_encoding_lacks_spoil_one_record(tmp_path):
    path = saved(tmp_path, "a.txt", b"a\nb\x81\nc")
    assert read(path, encoding="cp1252", on_bad_record="skip") == ["a", "c"]


@settings(max_examples=30)
@given(st.lists(st.text('",\n a', max_size=9), min_size=1, max_size=5))
def test_csv_with_spaces_after_its_commas(tmp_path_factory, texts):
    quoted = (as_csv([[text]], quoting=csv.QUOTE_ALL) for text in texts)
    data = "id, text\n" + "".join(f"1, {text}" for text in quoted)
    assert [
        row["text"] for row in csv.DictReader(io.StringIO(data), skipinitialspace=True)
    ] == texts
    assert read(saved(tmp_path_factory.mktemp("padded"), "a.csv", data.encode())) == texts


def kept_values(*inputs, keep):
    batches = (batch for shard in shards_of(*inputs, keep=keep) for batch in shard.read())
    return [value for batch in batches for value in batch.labels.kept[0].to_pylist()]


def test_a_space_in_a_header(tmp_path):
    path = saved(tmp_path, "a.csv", b'text, url\n a, "b, c"\n')
    assert (read(path), kept_values(path, keep="url")) == ([" a"], ["b, c"])
    assert read(saved(tmp_path, "a.csv", b"id, text\n1, a"), text_field=" text") == [" a"]
    assert read(saved(tmp_path, "a.csv", b"id,text, n\n1, a,2")) == [" a"]


NOT_NULL = pa.list_(pa.field("element", pa.int32(), nullable=False))


@pytest.mark.parametrize(
    ("first", "later"),
    [
        (pa.array([[1, 2], None], NOT_NULL), [[None, 3]]),
        (pa.array([{"url": "u", "day": None}]), [{"url": "v", "day": "Monday"}]),
        (pa.array([{"day": None, "url": "u"}]), [{"day": "Monday", "url": "v"}]),
        (pa.array([[], None]), [["a"]]),
        (pa.array([[{"a": [None]}]]), [[{"a": ["b"]}]]),
        (pa.array([[1.5, 2.5]], pa.list_(pa.float32(), 2)), [None]),
        (pa.array([["a"]], pa.list_(pa.dictionary(pa.int8(), pa.string()))), [["b"]]),
        (pa.array([[("a", 1)]], pa.map_(pa.string(), pa.int8())), [None]),
    ],
    ids=lambda value: str(getattr(value, "type", "")),
)
def test_nested_kept_fields(tmp_path, first, later):
    first = pa.concat_arrays([first] * 2000)  # The type is settled before the second file.
    for name, column in (("a.parquet", first), ("b.parquet", later)):
        saved(tmp_path, name, as_parquet(pa.table({"text": ["a"] * len(column), "more": column})))
    assert kept_values(tmp_path, keep="more") == first.to_pylist() + later
    as_json = kept_values(tmp_path / "b.parquet", keep="more:string")
    assert [value and json.loads(value) for value in as_json] == later


@pytest.mark.parametrize("name", ["b.parquet", "b.jsonl"])
def test_a_kept_struct_never_loses_a_field(tmp_path, name):
    first, later = ([{"text": "a", "more": more}] * 2000 for more in ({"a": 1}, {"a": 1, "b": 2}))
    saved(tmp_path, "a.parquet", as_parquet(pa.Table.from_pylist(first)))
    lines = "\n".join(map(json.dumps, later)).encode()
    saved(tmp_path, name, lines if "json" in name else as_parquet(pa.Table.from_pylist(later)))
    with pytest.raises(TokenmillError, match="--keep more:string"):
        read(tmp_path, keep="more")
    assert kept_values(tmp_path, keep="more:string")[1999:2001] == ['{"a": 1}', '{"a": 1, "b": 2}']


def repeated(rows):
    """A table of short texts, and then one long one many times, which is stored once."""
    return pa.DictionaryArray.from_arrays([0] * 300 + [1] * rows, ["a", "la ruota " * 2000])


def as_one_batch(column):
    with pa.ipc.new_stream(sink := io.BytesIO(), (table := pa.table(column)).schema) as out:
        out.write_table(table)
    return sink.getvalue()


@pytest.mark.parametrize(
    ("name", "write", "keep"),
    [
        ("a.parquet", lambda c: as_parquet(pa.table({"text": c}), store_schema=False), ()),
        ("a.parquet", lambda c: as_parquet(pa.table({"text": c})), ()),
        ("a.parquet", lambda c: as_parquet(pa.table({"text": [""] * len(c), "k": c})), "k"),
        ("a.arrow", lambda c: as_one_batch({"text": c}), ()),
    ],
)
def test_a_repeated_text_is_read_in_flat_memory(tmp_path, monkeypatch, name, write, keep):
    monkeypatch.setattr("tokenmill.corpus.blocks.BLOCK_BYTES", 1 << 20)
    corpus = find_corpus(saved(tmp_path, name, write(repeated(5000))), {"keep": keep}, print)
    reader = RangeReader(FileRange.whole(corpus.files[0]), corpus.reading)
    before, batches = pa.total_allocated_bytes(), FORMATS[name.removeprefix("a.")].read(reader)
    sizes = [(len(batch.texts), pa.total_allocated_bytes() - before) for batch in batches]
    assert sum(rows for rows, _ in sizes) == 5300
    assert max(held for _, held in sizes) < 40 << 20  # The texts take 90 MB.


def test_skipped_records_are_listed_by_their_lines(tmp_path, texts):
    lines = json_lines(texts).splitlines(keepends=True)
    for number in (3, 400, 600):
        lines[number - 1] = b"{broken\n"
    for name, data in (
        ("a.jsonl", b"".join(lines)),
        ("b.jsonl.gz", gzip.compress(b"".join(lines))),
    ):
        summary = tokenmill.run(
            saved(tmp_path, name, data), tmp_path / name[0], on_bad_record="skip", workers=1
        )
        assert (summary.documents, summary.skipped_records) == (597, 3)
        (record,) = manifest_of(tmp_path / name[0])["inputs"]
        assert [bad["line"] for bad in record["bad_records"]] == [3, 400, 600]


def test_skipping_does_not_hide_a_wrong_field(tmp_path, corpus):
    with pytest.raises(TokenmillError, match="no field 'body'; its fields are 'text'"):
        tokenmill.run(corpus, tmp_path / "out", text_field="body", on_bad_record="skip")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("command", ["run", "encode"])
def test_kept_fields(tmp_path, texts, output, command):
    records = [
        {"text": text, "id": n, "meta": {"day": "2020-01-01", "score": n / 2 if n % 2 else n}}
        | ({"tags": ["a", "b"], "more": {"x": n}} if n % 3 else {})
        for n, text in enumerate(texts)
    ]
    path = saved(tmp_path, "a.jsonl", "\n".join(map(json.dumps, records)).encode())
    options = {"tokenizer": output} if command == "encode" else {"vocab_size": 1500}
    keep = ["id", "meta.day", "meta.score", "tags", "more", "text", "absent:int"]
    getattr(tokenmill, command)(path, out := tmp_path / "out", keep=keep, workers=1, **options)
    assert rows_of(out) == rows_of(output)
    assert {name: rows_of(out, column=name.removesuffix(":int")) for name in keep} == {
        "id": list(range(600)),
        "meta.day": ["2020-01-01"] * 600,
        "meta.score": [record["meta"]["score"] for record in records],
        "tags": [record.get("tags") for record in records],
        "more": [json.dumps(record["more"]) if "more" in record else None for record in records],
        "text": texts,
        "absent:int": [None] * 600,
    }


def test_a_kept_field_that_changes_type_or_is_misspelt(tmp_path):
    saved(tmp_path, "a.jsonl", b'{"text": "a", "id": 1}\n' * 1500 + b'{"text": "b", "id": 0.5}')
    saved(tmp_path, "b.csv", b"id,text\n007,c\n")

    def kept(*keep):
        return kept_values(tmp_path, keep=keep)[-3:]

    with pytest.raises(TokenmillError, match=r"line 1501: .*--keep id:string"):
        kept("id")
    assert kept("id:string") == ["1", "0.5", "007"]
    with pytest.raises(TokenmillError, match="line 2: the field 'id' does not fit"):
        read(tmp_path / "b.csv", keep="id:int")
    assert kept("id:float") == [1, 0.5, 7]
    with pytest.raises(TokenmillError, match="--keep idd: none of the first"):
        kept("idd")


@pytest.mark.parametrize("limit", [1, 200, 333, 600])
def test_limit(tmp_path, corpus, texts, limit):
    last = saved(tmp_path, "last.jsonl", b"{ is never reached")
    assert read(corpus, last, limit=limit) == texts[:limit]


def test_a_job_with_a_limit(tmp_path, corpus, texts):
    options = {"vocab_size": 500, "workers": 1}
    tokenmill.run(corpus, tmp_path / "a", limit=333, **options)
    tokenmill.run(write_corpus(tmp_path / "first.jsonl", texts[:333]), tmp_path / "b", **options)
    assert product_of(tmp_path / "a") == product_of(tmp_path / "b")


@pytest.mark.parametrize("kind", ["table", "iterable", "generator", "transformed", "saved"])
def test_datasets(tmp_path, texts, output, kind):
    dataset = datasets.Dataset.from_dict({"text": texts[::-1]}).select(range(599, -1, -1))
    if kind == "iterable":
        dataset = dataset.to_iterable_dataset(3)
    elif kind == "generator":
        dataset = datasets.IterableDataset.from_generator(lambda: ({"text": t} for t in texts))
    elif kind == "transformed":
        dataset = datasets.Dataset.from_dict({"body": texts})
        dataset.set_transform(lambda rows: {"text": rows["body"]})
    elif kind == "saved":
        dataset.save_to_disk(tmp_path / "saved", num_shards=2)
        dataset = tmp_path / "saved"
    tokenmill.run(dataset, tmp_path / "out", vocab_size=1500, workers=1)
    assert product_of(tmp_path / "out") == product_of(output)
    if kind in ("iterable", "generator"):
        with pytest.raises(TokenmillError, match="--overwrite"):
            tokenmill.run(dataset, tmp_path / "out", vocab_size=1500, workers=1)
    else:
        assert (
            tokenmill.run(dataset, tmp_path / "out", vocab_size=1500, workers=1).status
            == "unchanged"
        )


def test_an_endless_dataset_with_a_limit(tmp_path):
    def endless():
        while True:
            yield {"text": "ancora e ancora", "id": 7}

    dataset = datasets.IterableDataset.from_generator(endless)
    tokenmill.run(dataset, tmp_path, limit=1500, keep="id", workers=1)
    assert rows_of(tmp_path, column="id") == [7] * 1500
