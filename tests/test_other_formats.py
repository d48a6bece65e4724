"""Encoding with tiktoken's ranks, tekken.json, and bare vocabularies, beside their owners."""

import base64
import json
import random

import pytest
import tiktoken
import tokenizers
import transformers
from helpers import HARD_TEXTS, SAMPLE, encoded, manifest_of, odd_text, reference_rows, rows_of
from hypothesis import given, settings
from hypothesis import strategies as st
from layouts import ranks_of, write_ranks
from patterns import GPT4

import tokenmill
from tokenmill import Tokenizer, TokenmillError, UsageError
from tokenmill.settings.patterns import PATTERNS
from tokenmill.tokenization.foreign.supplied import Supplied
from tokenmill.tokenization.spec.saved import find_saved

BYTES = [bytes([byte]) for byte in range(256)]


@pytest.fixture(scope="module")
def ranks(output):
    """From 0, as published files have them."""
    return {token: n for n, token in enumerate(ranks_of(output / "tokenizer/tokenizer.tiktoken"))}


def owner(ranks, pattern):
    return tiktoken.Encoding("test", pat_str=pattern, mergeable_ranks=ranks, special_tokens={})


@pytest.mark.parametrize("name", [name for name, steps in PATTERNS.items() if len(steps) == 1])
def test_ranks_with_a_named_pattern(tmp_path, ranks, texts, name):
    saved = find_saved(write_ranks(tmp_path / "tokenizer.model", ranks), Supplied(pattern=name))
    pattern = PATTERNS[name][0].replace(r"(?>\p{N}{1,3})", r"\p{N}{1,3}+")
    assert encoded(saved, texts[:99]) == owner(ranks, pattern).encode_ordinary_batch(texts[:99])


@settings(max_examples=60)
@given(
    st.lists(st.text("ab ", min_size=2, max_size=5), unique=True, max_size=30),
    st.lists(st.text("aab ", max_size=20) | odd_text, max_size=10),
    st.sampled_from([r"[\s\S]+", r" ?\p{L}+", r"\pL{1,3}+|\s"]),
)
def test_any_ranks(tmp_path_factory, tokens, texts, regex):
    """Tokens in any order, some out of reach, and patterns that drop text."""
    spellings = [*BYTES, *map(str.encode, tokens)]
    ranks = {token: n for n, token in enumerate(random.Random(0).sample(spellings, len(spellings)))}
    path = write_ranks(tmp_path_factory.mktemp("ranks") / "a.tiktoken", ranks)
    expected = list(map(owner(ranks, regex).encode_ordinary, texts))
    assert encoded(find_saved(path, Supplied(regex=regex)), texts) == expected


def test_a_job_with_ranks(tmp_path, ranks, corpus, texts):
    path, size = write_ranks(tmp_path / "tokenizer.model", ranks), len(ranks)
    special = ["<|begin_of_text|>", "<|end_of_text|>", f"<far>={size + 9}"]
    options = {"pattern": "llama3", "special_tokens": special, "reserved_tokens": 2}
    job = {"tokenizer": path, "add_bos": True, "add_eos": True, "quiet": True}
    assert tokenmill.encode(corpus, tmp_path / "out", **job, **options).vocab_size == size + 10
    expected = owner(ranks, GPT4).encode_ordinary_batch(texts)
    assert rows_of(tmp_path / "out") == [[size, *row, size + 1] for row in expected]
    assert tokenmill.verify(tmp_path / "out", quiet=True).reencoded_documents
    copy = transformers.AutoTokenizer.from_pretrained(tmp_path / "out/tokenizer")
    assert copy(texts, split_special_tokens=True)["input_ids"] == expected
    assert copy.encode("<|reserved_1|><far>") == [size + 3, size + 9]

    assert tokenmill.encode(corpus, tmp_path / "out", **job, **options).status == "unchanged"
    with pytest.raises(TokenmillError, match="other settings"):
        tokenmill.encode(corpus, tmp_path / "out", **job, **options | {"pattern": "o200k"})


@pytest.mark.parametrize("damage", [b"\r\n", b"\n\n", b" \n"])
def test_ranks_as_an_editor_saves_them(tmp_path, ranks, damage):
    clean = write_ranks(tmp_path / "a.tiktoken", ranks)
    (tmp_path / "b").write_bytes(b"\xef\xbb\xbf" + clean.read_bytes().replace(b"\n", damage))
    supplied = Supplied(pattern="gpt2")
    assert find_saved(tmp_path / "b", supplied) == find_saved(clean, supplied)


@pytest.mark.parametrize(
    ("change", "options", "cause"),
    [
        (bytes, {}, "do not say how to split words"),
        (lambda data: data[:500].rpartition(b"\n")[0], {"pattern": "gpt2"}, "no rank for the byte"),
        (lambda data: data + b"abc\n", {"pattern": "gpt2"}, r"line 1496: not a token in base64"),
        (lambda data: data + b"enp6eg== 5\n", {"pattern": "gpt2"}, "an id of its own"),
        (bytes, {"pattern": "gpt2", "special_tokens": ["<a>=5"]}, "an id of its own"),
        (bytes, {"pattern": "gpt2", "special_tokens": ["la"]}, "spelled as an ordinary one"),
        (bytes, {"pattern": "gpt2", "regex": "a"}, "not both"),
        (bytes, {"regex": r"\w+|."}, "means one thing to tiktoken"),
        (bytes, {"regex": r"\p{Word}+|."}, "means one thing to tiktoken"),
        (bytes, {"regex": r"[\P{graph}]+|."}, "means one thing to tiktoken"),
        (bytes, {"pattern": "gpt2", "special_tokens": ["<a>=128000"]}, "cut short"),
        (bytes, {"regex": "("}, "not a regular expression"),
        (bytes, {"pattern": "gpt2", "lowercase": True}, "--lowercase means nothing"),
    ],
)
def test_ranks_that_are_refused(tmp_path, ranks, change, options, cause):
    path = write_ranks(tmp_path / "tokenizer.model", ranks)
    path.write_bytes(change(path.read_bytes()))
    with pytest.raises(TokenmillError, match=cause):
        Tokenizer.from_file(path, **options)


def test_a_whole_tokenizer_refuses_a_flag_but_not_a_shared_config(tmp_path, output):
    with pytest.raises(UsageError, match="--pattern means nothing"):
        tokenmill.encode(SAMPLE, tmp_path / "out", tokenizer=output, pattern="o200k")
    (tmp_path / "job.toml").write_text('pattern = "gpt4"\nspecial_tokens = ["<a>"]\n')
    tokenmill.encode(SAMPLE, tmp_path / "out", tokenizer=output, config=tmp_path / "job.toml")
    assert "pattern" not in manifest_of(tmp_path / "out")["settings"]


@pytest.mark.parametrize("listed", [None, ["<unk>", "<s>", "</s>", "[THINK]"]])
def test_tekken(tmp_path, ranks, texts, listed):
    tokens, (pattern,) = [*BYTES, *(each for each in ranks if each[1:])], PATTERNS["tekken"]
    config = {"pattern": pattern, "default_vocab_size": 1200, "default_num_special_tokens": 100}
    vocab = [
        {"rank": n, "token_bytes": base64.b64encode(token).decode(), "token_str": None}
        for n, token in enumerate(tokens)
    ]
    special = listed and [{"rank": n, "token_str": each} for n, each in enumerate(listed)]
    tekken = {"config": config, "vocab": vocab, "special_tokens": special}
    (tmp_path / "tekken.json").write_text(json.dumps(tekken))

    rows = owner({t: n for n, t in enumerate(tokens[:1100])}, pattern).encode_ordinary_batch(texts)
    assert encoded(find_saved(tmp_path), texts) == [[100 + n for n in row] for row in rows]
    tokenizer = Tokenizer.from_file(tmp_path / "tekken.json")
    assert (tokenizer.bos_id, tokenizer.eos_id, tokenizer.vocab_size) == (1, 2, 1200)
    assert tokenizer.id_to_token(3) == ("[THINK]" if listed else "[INST]")

    (tmp_path / "tekken.json").write_text(json.dumps(tekken | {"vocab": vocab[:500]}))
    with pytest.raises(TokenmillError, match="not the 1,200 that its config promises"):
        find_saved(tmp_path)


def bare_files(folder, texts, **options):
    Tokenizer(vocab_size=900, **options).train_from_texts(texts).save(folder / "whole")
    (folder / "bare").mkdir()
    for path in [*folder.glob("whole/vocab.*"), *folder.glob("whole/merges.txt")]:
        (folder / "bare" / f"gpt2-{path.name}").write_bytes(path.read_bytes())
    return folder / "bare"


@pytest.mark.parametrize("name", ["", "gpt2-vocab.json", "gpt2-merges.txt"])
def test_a_vocabulary_with_merges(tmp_path, texts, name):
    bare = bare_files(tmp_path, texts, special_tokens=["<|endoftext|>"])
    paths = (str(bare / each) for each in ("gpt2-vocab.json", "gpt2-merges.txt"))
    library = tokenizers.ByteLevelBPETokenizer(*paths)
    rows = encoded(find_saved(bare / name), texts, add_eos=True)
    assert rows == [[*row.ids, 0] for row in library.encode_batch(texts)]


def test_a_vocabulary_of_another_pattern_needs_that_pattern(tmp_path, texts):
    bare = bare_files(tmp_path, texts, pattern="o200k", special_tokens=[])
    with pytest.raises(UsageError, match="Give its own --pattern"):
        find_saved(bare)
    saved = find_saved(bare, Supplied(pattern="o200k"))
    assert encoded(saved, texts) == reference_rows(tmp_path / "whole", texts)


def test_new_special_tokens_follow_those_that_a_folder_declares(tmp_path, texts):
    bare = bare_files(tmp_path, texts, special_tokens=[])
    (bare / "added_tokens.json").write_text('{"<x>": 900}')
    (bare / "tokenizer_config.json").write_text('{"add_prefix_space": true}')
    tokenizer = Tokenizer.from_file(bare, special_tokens=["<a>", "<b>=905"], pattern="gpt2")
    assert list(map(tokenizer.token_to_id, ["<x>", "<a>", "<b>"])) == [900, 901, 905]
    assert tokenizer.tokenize("la") == ["Ġla"]


def test_saved_ranks_that_are_cut_short(tmp_path, output):
    for name, end in {"tiktoken.json": None, "tokenizer.tiktoken": -1}.items():
        lines = (output / "tokenizer" / name).read_bytes().splitlines(keepends=True)
        (tmp_path / name).write_bytes(b"".join(lines[:end]))
    with pytest.raises(TokenmillError, match="cut short"):
        find_saved(tmp_path)


def test_vocabularies_that_are_refused(tmp_path, texts):
    bare = bare_files(tmp_path, texts)
    (bare / "config.json").write_text('{"model_type": "roberta"}')
    with pytest.raises(TokenmillError, match=r"only its class in transformers \(roberta\)"):
        find_saved(bare)
    merges = bare / "gpt2-merges.txt"
    merges.write_text("\n".join(merges.read_text().split("\n")[:-2]))
    with pytest.raises(TokenmillError, match="cut short"):
        find_saved(merges)
    merges.write_text("#version: 0.2\nl ##a\n")
    with pytest.raises(TokenmillError, match="not those of a byte-level BPE"):
        find_saved(merges)
    merges.unlink()
    with pytest.raises(FileNotFoundError, match=r"put its gpt2-merges\.txt beside it"):
        find_saved(bare / "gpt2-vocab.json")


@pytest.mark.parametrize(
    "options", [{}, {"lowercase": True}, {"lowercase": True, "strip_accents": True}], ids=str
)
def test_a_vocab_txt_shows_whether_it_is_cased(tmp_path, texts, options):
    bare = bare_files(tmp_path, texts, model="wordpiece", **options)
    some = [*texts[:50], *HARD_TEXTS[:-1]]
    assert encoded(find_saved(bare), some) == reference_rows(tmp_path / "whole", some)


@pytest.mark.hub
@pytest.mark.parametrize(
    ("name", "files"),
    [
        ("openai-community/gpt2", ["vocab.json", "merges.txt"]),
        ("google-bert/bert-base-uncased", ["vocab.txt"]),
        ("google-bert/bert-base-cased", ["vocab.txt"]),
    ],
)
def test_published_vocabularies(tmp_path, texts, name, files):
    from huggingface_hub import hf_hub_download

    for each in files:
        hf_hub_download(name, each, local_dir=tmp_path)
    assert encoded(find_saved(tmp_path), texts) == encoded(find_saved(name), texts)
