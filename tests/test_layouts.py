"""Packed rows, shuffles, bounded shards and the flat formats hold every document, once."""

import json
import struct
from itertools import pairwise

import datasets
import duckdb
import numpy as np
import polars
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tokenizers
from helpers import SAMPLE, files_of, manifest_of, reference_rows, rows_of, write_corpus

import tokenmill
from tokenmill import TokenmillError, UsageError

pytestmark = pytest.mark.usefixtures("small_shards")
BOS, PAD, EOS = 0, 1, 2


@pytest.fixture
def encode(tmp_path, corpus, output):
    def run(name="out", **options):
        tokenmill.encode(corpus, tmp_path / name, tokenizer=output, **options)
        assert tokenmill.verify(tmp_path / name).reencoded_documents > 100
        return tmp_path / name

    return run


def packed_rows(folder):
    return [pq.read_table(path).to_pylist() for path in sorted(folder.glob("data/train/*"))]


def unpacked(folder):
    documents, started = [], []
    for row in (row for shard in packed_rows(folder) for row in shard):
        for start, stop in pairwise(np.cumsum([0, *row["seq_lengths"]])):
            started += row["input_ids"][start:stop]
            if stop < row["length"] or not row["is_cut"]:
                documents, started = [*documents, started], []
    assert not started
    return documents


@pytest.mark.parametrize("length", [2, 64, 100_000])
def test_packed_rows_give_back_every_document(encode, output, length):
    folder = encode(pack=length)
    assert unpacked(folder) == rows_of(output)
    for *full, last in packed_rows(folder):
        assert {(len(row["input_ids"]), row["length"]) for row in full} <= {(length, length)}
        assert last["input_ids"][last["length"] - 1 :] == [EOS] + [PAD] * (length - last["length"])


@pytest.mark.parametrize("options", [{}, {"pack": 64}, {"format": "bin"}], ids=str)
def test_shard_size_is_a_bound(encode, output, options):
    folder = encode(shard_size=1000, **options)
    shards = manifest_of(folder)["shards"]
    assert all(shard["tokens"] <= 1000 or shard["documents"] == 1 for shard in shards)
    assert sum(shard["tokens"] for shard in shards) > 700 * len(shards)
    if "pack" in options:
        sizes = [64 * len(rows) for rows in packed_rows(folder)]
        assert all(n <= 1000 or s["documents"] == 1 for n, s in zip(sizes, shards, strict=True))
        assert unpacked(folder) == rows_of(output)
    elif not options:
        assert rows_of(folder) == rows_of(output)


def test_a_shuffle_mixes_files_and_depends_only_on_its_seed(tmp_path, texts, output):
    for file in range(4):
        lines = (
            json.dumps({"text": texts[n], "n": n}) for n in range(150 * file, 150 * (file + 1))
        )
        (tmp_path / f"{file}.jsonl").write_text("\n".join(lines))

    def shuffled(name, **options):
        job = {"tokenizer": output, "keep": "n", **options}
        tokenmill.encode(tmp_path / "*.jsonl", tmp_path / name, **job)
        return rows_of(tmp_path / name, column="n")

    order, rows = shuffled("a", shuffle=0, workers=1), rows_of(output)
    assert sorted(order) == list(range(600))
    assert rows_of(tmp_path / "a") == [rows[n] for n in order]
    assert abs(np.corrcoef(order, range(600))[0, 1]) < 0.15
    assert 0.65 < np.mean(np.diff(np.array(order) // 150) != 0) < 0.85
    assert shuffled("b", shuffle=1) != order
    shuffled("c", shuffle=0, workers=3)
    assert files_of(tmp_path / "c") == files_of(tmp_path / "a")


def test_shuffled_packed_and_split_for_any_number_of_workers(encode, output, tmp_path):
    options = {"shuffle": 5, "pack": 128, "validation": 0.1}
    one, many = encode("one", workers=1, **options), encode("many", workers=3, **options)
    assert files_of(one) == files_of(many)
    assert sorted(unpacked(one)) == sorted(rows_of(encode("plain", validation=0.1)))
    loaded = datasets.load_dataset(str(one), cache_dir=tmp_path / "cache")
    assert {
        len(row) for split in ("train", "validation") for row in loaded[split]["input_ids"]
    } == {128}


def test_an_update_of_a_shuffled_output_rewrites_it(tmp_path, texts, output, capsys):
    job = {"inputs": tmp_path / "in", "tokenizer": output, "shuffle": 3, "quiet": True}
    write_corpus(tmp_path / "in/a.jsonl", texts[:400])
    tokenmill.encode(output=tmp_path / "out", **job)
    assert tokenmill.encode(output=tmp_path / "out", **job).status == "unchanged"
    write_corpus(tmp_path / "in/b.jsonl", texts[400:])
    tokenmill.encode(output=tmp_path / "out", **job)
    assert "rewrites every shard" in capsys.readouterr().err
    tokenmill.encode(output=tmp_path / "fresh", **job)
    assert files_of(tmp_path / "out") == files_of(tmp_path / "fresh")


def megatron_documents(index):
    data = index.read_bytes()
    magic, version, code, count, firsts = struct.unpack_from("<9sQBQQ", data)
    assert (magic, version, firsts, len(data)) == (b"MMIDIDX\0\0", 1, count + 1, 42 + 20 * count)
    lengths, starts = (
        np.frombuffer(data, "<i4", count, 34),
        np.frombuffer(data, "<i8", count, 34 + 4 * count),
    )
    ids, dtype = index.with_suffix(".bin").read_bytes(), {8: "<u2", 4: "<i4"}[code]
    return [
        np.frombuffer(ids, dtype, n, at).tolist() for n, at in zip(lengths, starts, strict=True)
    ]


def test_the_flat_formats(encode, output):
    rows = rows_of(output)
    indexes = sorted(encode("megatron", format="megatron").glob("data/train/*.idx"))
    assert [row for index in indexes for row in megatron_documents(index)] == rows
    flat = b"".join(p.read_bytes() for p in sorted(encode(format="bin").glob("data/train/*.bin")))
    assert np.frombuffer(flat, np.uint16).tolist() == [n for row in rows for n in row]


def word_tokenizer(folder, tokens):
    model = tokenizers.models.WordLevel({token: n for n, token in enumerate(tokens)}, tokens[0])
    tokenizer = tokenizers.Tokenizer(model)
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    tokenizer.add_special_tokens([token for token in tokens if token[0] in "[<"])
    tokenizer.save(str(folder / "t.json"))
    return folder / "t.json"


@pytest.mark.parametrize("end", ["</s>", "[SEP]"])
def test_a_document_ends_in_one_eos_which_also_pads(tmp_path, end):
    words = [f"w{n}" for n in range(70_000)]
    job = {
        "inputs": write_corpus(tmp_path / "a.jsonl", ["w69999", "", f"w0 {end}"]),
        "parse_special_tokens": True,
    }
    job["tokenizer"] = word_tokenizer(tmp_path, ["[UNK]", end, *words])
    tokenmill.encode(output=tmp_path / "packed", pack=8, **job)
    assert rows_of(tmp_path / "packed") == [[70_001, 1, 1, 2, 1, 1, 1, 1]]
    tokenmill.encode(output=tmp_path / "flat", format="megatron", **job)
    assert megatron_documents(next(tmp_path.glob("flat/data/train/*.idx"))) == [
        [70_001, 1],
        [1],
        [2, 1],
    ]


def test_with_no_eos_the_run_is_refused(tmp_path):
    with pytest.raises(UsageError, match="EOS or SEP"):
        tokenmill.encode(
            SAMPLE, tmp_path / "o", tokenizer=word_tokenizer(tmp_path, ["[UNK]"]), pack=8
        )
    with pytest.raises(UsageError, match="EOS or SEP"):
        tokenmill.run(SAMPLE, tmp_path / "o", special_tokens=["<pad>"], format="bin")
    assert not (tmp_path / "o").exists()


@pytest.mark.parametrize(
    "options", [{"pack": 64}, {"format": "megatron"}, {"format": "bin"}], ids=str
)
def test_updates_and_verify_cover_each_layout(tmp_path, texts, output, options):
    job = {"inputs": tmp_path / "in", "tokenizer": output, "on_missing": "keep", **options}
    paths = [
        write_corpus(tmp_path / f"in/{n:02}.jsonl", texts[n * 10 : n * 10 + 10]) for n in range(60)
    ]
    tokenmill.encode(output=(out := tmp_path / "out"), **job)
    write_corpus(paths[1], texts[:3])
    tokenmill.encode(output=tmp_path / "fresh", **job)
    paths[0].unlink()
    paths[2].unlink()
    tokenmill.encode(output=out, **job)
    assert tokenmill.show(out, documents=600) == tokenmill.show(tmp_path / "fresh", documents=600)
    assert tokenmill.verify(out).documents == 593
    max(out.glob("data/train/*")).unlink()
    with pytest.raises(TokenmillError, match="missing"):
        tokenmill.verify(out)


@pytest.mark.parametrize(
    "options",
    [{"keep": ["meta.url", "n", "meta"]}, {"pack": 1500}, {"shuffle": 1}, {"wide": 70_000}],
    ids=str,
)
def test_very_long_rows_span_pages_and_open_in_every_reader(tmp_path, monkeypatch, options):
    lengths = [3000, 5, 0, 1001, 1000, 2049, 7, 4096]
    records = [
        {"text": " ".join(f"w{i * i % 9}" for i in range(size)), "n": n, "meta": {"url": f"u{n}"}}
        for n, size in enumerate(lengths)
    ]
    pq.write_table(pa.Table.from_pylist(records), source := tmp_path / "a.parquet")
    options = dict(options)
    fillers = (f"x{n}" for n in range(options.pop("wide", 0)))
    words = ["[UNK]", "</s>", *fillers, *(f"w{n}" for n in range(9))]
    job = {"tokenizer": word_tokenizer(tmp_path, words), "eos_token": "</s>", **options}
    tokenmill.encode(source, tmp_path / "usual", **job)
    monkeypatch.setattr("tokenmill.output.shards.parquet._ROW_GROUP_TOKENS", 1000)
    monkeypatch.setattr("tokenmill.output.shards.long_rows._PAGE_TOKENS", 256)
    tokenmill.encode(source, tmp_path / "out", **job)

    usual, paged = (sorted(tmp_path.glob(f"{n}/data/train/*")) for n in ("usual", "out"))
    assert sum(path.read_bytes().count(b"PAR1") for path in paged) > 2 * len(paged)
    expected = pq.read_table(usual).to_pylist()
    assert pq.read_table(paged).to_pylist() == expected
    assert polars.read_parquet(paged).to_dicts() == expected
    assert duckdb.read_parquet(list(map(str, paged))).to_arrow_table().to_pylist() == expected
    assert tokenmill.verify(tmp_path / "out").reencoded_documents == len(lengths)

    shard = next(path for path in paged if path.read_bytes().count(b"PAR1") > 2)
    groups = pq.read_metadata(shard).to_dict()["row_groups"]
    columns = (group["columns"][0] for group in groups if group["num_rows"] == 1)
    page = next(each["data_page_offset"] for each in columns if each["num_values"] > 1000)
    shard.write_bytes(shard.read_bytes()[:page] + bytes(9) + shard.read_bytes()[page + 9 :])
    with pytest.raises(TokenmillError, match="header is damaged"):
        tokenmill.show(tmp_path / "out", documents=len(lengths))


def test_ids_that_repeat_are_written_plain_and_others_with_a_dictionary(
    tmp_path, output, texts, monkeypatch
):
    monkeypatch.undo()  # One shard, of whole batches.
    for name, some in {"repeating": texts[:10] * 60, "varied": texts}.items():
        corpus = write_corpus(tmp_path / f"{name}.jsonl", some)
        tokenmill.encode(corpus, tmp_path / name, tokenizer=output, quiet=True)
        (shard,) = (tmp_path / name).glob("data/train/*.parquet")
        column = pq.read_metadata(shard).row_group(0).column(0)
        assert column.has_dictionary_page == (name == "varied")
        assert rows_of(tmp_path / name) == reference_rows(output / "tokenizer", some)
