"""Encoding with tokenizers that tokenmill did not train."""

import functools
import io
import itertools
import json

import pytest
import sentencepiece
import tokenizers
import transformers
from helpers import (
    HARD_TEXTS,
    as_strings,
    encoded,
    odd_text,
    prose,
    reference_rows,
    rows_of,
    to_texts,
    write_corpus,
)
from hypothesis import event, given, settings
from hypothesis import strategies as st
from layouts import LAYOUTS, PUBLISHED, precompiled
from patterns import BLOOM, GPT4, O200K

import tokenmill
from tokenmill import TokenmillError, UsageError
from tokenmill.models import make_model
from tokenmill.tokenization.encoding import RowOptions, load_encoder
from tokenmill.tokenization.spec import components
from tokenmill.tokenization.spec.byte_level import CHARACTERS
from tokenmill.tokenization.spec.saved import Saved, find_saved
from tokenmill.tokenization.spec.vocab_files import numbered

GPT2_STEP = components.byte_level(use_regex=True)
NORMALIZERS = [
    *(
        {"type": name}
        for name in ("NFC", "NFD", "NFKC", "NFKD", "Lowercase", "Nmt", "StripAccents")
    ),
    *make_model("bpe", lowercase=True, strip_accents=True).word_rule.normalizers,
    precompiled(),
    *(
        {"type": "Strip", "strip_left": a, "strip_right": b}
        for a, b in [(True, True), (False, True)]
    ),
    *({"type": "Prepend", "prepend": text} for text in "▁ a"),
    *(
        components.replace({"String": a}, b)
        for a, b in [
            (" ", "▁"),
            ("a", " "),
            ("b", ""),
            ("a b", "x"),
            ("1a", "b."),
            ("1.", "´"),
            ("a1", ""),
            ("▁1", "a"),
            ("\n", " "),
            (" ", ""),
        ]
    ),
    *(
        components.replace({"Regex": a}, b)
        for a, b in [(" {2,}", " "), (" {2,}", "▁"), (r"\s+", " "), (r" +\z| +(?= )", "")]
    ),
]
PRE_TOKENIZERS = [
    GPT2_STEP,
    GPT2_STEP | {"add_prefix_space": True},
    GPT2_STEP | {"use_regex": False},
    *(
        components.split_on({"Regex": pattern})
        for pattern in (O200K, GPT4, BLOOM, r"\S+ \S+", "ab", r"\d{1,2}")
    ),
    components.split_on({"String": " "}, "MergedWithPrevious"),
    components.RUNS_OF_MARKERS,
    *({"type": name} for name in ("BertPreTokenizer", "Whitespace", "WhitespaceSplit")),
    *({"type": "Digits", "individual_digits": each} for each in (True, False)),
    *(
        {"type": "Punctuation", "behavior": each}
        for each in ("Isolated", "Contiguous", "MergedWithNext")
    ),
    *(
        components.metaspace(s, split=b)
        for s in ("always", "first", "never")
        for b in (True, False)
    ),
    components.WORDS,
]
TRAINERS = {
    "BPE": lambda: tokenizers.models.BPE(unk_token="?", fuse_unk=True),
    "WordPiece": lambda: tokenizers.models.WordPiece(unk_token="?"),
    "WordLevel": lambda: tokenizers.models.WordLevel(unk_token="?"),
}
# Few kinds of character, so that those which matter often stand beside a cut.
dense_text = st.lists(
    st.sampled_from([*"  \n aab1.▁´\u200b\xad\u0301\xa0\r語\u0600", "<x>"]), max_size=16
).map("".join)


BESIDE_A_CUT = [
    f"1{before}{separator}{after}1"
    for before, after in itertools.product("ab1.▁´\u200b\xad\u0301\xa0\u0600 ", repeat=2)
    for separator in " \n."
] + [
    f"a{before}{at}{after}"
    for before in " \n"
    for at in " a<"
    for after in ("a", "1", "<x>", "\u0301")
]
ADDED = st.dictionaries(
    st.sampled_from(["<x>", "<x>", "  ", "\n", "a b", "a", ".1", " a"]),
    st.fixed_dictionaries(
        dict.fromkeys(["lstrip", "rstrip", "normalized", "single_word"], st.booleans())
    ),
    max_size=2,
)


combinations = given(
    normalizers=st.lists(st.sampled_from(NORMALIZERS), max_size=3),
    pre_tokenizers=st.lists(st.sampled_from(PRE_TOKENIZERS), max_size=3),
    model=st.sampled_from(list(TRAINERS)),
    added=ADDED,
    texts=st.lists(dense_text | odd_text, min_size=3, max_size=8),
)


@pytest.mark.parametrize("examples", [150, pytest.param(1000, marks=pytest.mark.slow)])
def test_no_combination_of_components_is_cut_unsafely(examples):
    settings(max_examples=examples)(combinations(check_combination))()


def check_combination(normalizers, pre_tokenizers, model, added, texts):
    texts += BESIDE_A_CUT
    # The model learns every word of the whole texts, so a word found wrongly has other ids.
    spec = json.loads(tokenizers.Tokenizer(TRAINERS[model]()).to_str())
    spec["normalizer"] = components.sequence("normalizers", tuple(normalizers))
    spec["pre_tokenizer"] = components.sequence("pretokenizers", tuple(pre_tokenizers))
    library = tokenizers.Tokenizer.from_str(json.dumps(spec))
    trainer = library.model.get_trainer()
    trainer.special_tokens, trainer.show_progress = ["?"], False
    try:
        library.train_from_iterator(texts, trainer)
        # The library never ends on a token that normalizes to nothing, and picks any of two alike.
        normalize = library.normalizer.normalize_str if library.normalizer else str
        usable = {normalize(each): each for each in added if normalize(each)}.values()
        library.add_tokens([tokenizers.AddedToken(each, **added[each]) for each in usable])
        library.encode_special_tokens = True
        expected = [row.ids for row in library.encode_batch(texts)]
    except BaseException as error:
        if type(error).__name__ != "PanicException":
            raise
        event("the library itself fails")
        return
    saved = Saved({"tokenizer.json": library.to_str().encode()})
    event(load_encoder(saved).path.split(",")[0])
    assert encoded(saved, texts) == expected


@pytest.mark.parametrize("layout", LAYOUTS)
def test_todays_layouts_take_the_fast_path(tmp_path, texts, layout):
    layout(texts).save(str(tmp_path / "tokenizer.json"))
    saved = find_saved(tmp_path)
    assert "fast path" in load_encoder(saved).path
    assert (
        load_encoder(saved).backend.word_rule.cuts.cut(as_strings(["la ruota gira"]))[0].rows == 3
    )

    @settings(max_examples=40)
    @given(st.lists(dense_text | odd_text, max_size=6))
    def check(more):
        assert encoded(saved, more) == reference_rows(tmp_path, more)

    check()
    assert encoded(saved, texts + BESIDE_A_CUT) == reference_rows(tmp_path, texts + BESIDE_A_CUT)


@pytest.mark.hub
@pytest.mark.parametrize("name", PUBLISHED)
def test_published_tokenizers(tmp_path, corpus, texts, name, capsys):
    tokenmill.encode(corpus, tmp_path, tokenizer=name)
    assert "fast path" in capsys.readouterr().err
    rows, expected = rows_of(tmp_path), reference_rows(tmp_path / "tokenizer", texts)
    copy = transformers.AutoTokenizer.from_pretrained(tmp_path / "tokenizer")
    assert copy(texts, split_special_tokens=True)["input_ids"] == expected
    for text, row, theirs in zip(texts, rows, expected, strict=True):
        if "</s>" in text:
            assert row.count(copy.eos_token_id) <= 1
        else:
            assert row == theirs


@functools.cache
def sentencepiece_model(kind, **options):
    data = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(prose(200, seed=1)),
        model_writer=data,
        model_type=kind,
        vocab_size=700,
        minloglevel=2,
        **options,
    )
    return data.getvalue()


LLAMA_OPTIONS = {
    "normalization_rule_name": "identity",
    "remove_extra_whitespaces": False,
    "allow_whitespace_only_pieces": True,
    "byte_fallback": True,
}


@pytest.mark.parametrize(
    ("kind", "options", "path"),
    [
        ("bpe", {}, "fast path"),
        ("bpe", LLAMA_OPTIONS, "fast path"),
        (
            "bpe",
            {"normalization_rule_name": "identity", "user_defined_symbols": "<x>,ab"},
            "fast path",
        ),
        ("bpe", {"split_by_whitespace": False}, "whole documents"),
        ("unigram", {}, "whole documents"),
    ],
)
def test_a_bare_sentencepiece_model(tmp_path, corpus, texts, capsys, kind, options, path):
    (tmp_path / "spiece.model").write_bytes(sentencepiece_model(kind, **options))
    library = sentencepiece.SentencePieceProcessor(str(tmp_path / "spiece.model"))
    tokenmill.encode(corpus, tmp_path / "out", tokenizer=tmp_path / "spiece.model", add_eos=True)
    assert path in capsys.readouterr().err
    assert rows_of(tmp_path / "out") == library.encode(texts, add_eos=True)
    copy = transformers.AutoTokenizer.from_pretrained(tmp_path / "out/tokenizer")
    assert copy(texts[0])["input_ids"] == library.encode(texts[0])

    @given(st.lists(dense_text | odd_text, min_size=1, max_size=6))
    def check(more):
        assert encoded(find_saved(tmp_path), more) == library.encode(more)

    check()


@pytest.mark.parametrize(
    ("options", "before", "after"),
    [
        ({}, [0], [2]),
        ({"add_bos": True, "add_eos": True}, [0], [2]),
        ({"template": False}, [], []),
        ({"template": False, "add_eos": True}, [], [2]),
        ({"add_bos": False}, [], [2]),
        ({"template": False, "add_bos": True, "bos_token": "<mask>"}, [4], []),
    ],
)
def test_the_ends_of_a_row(output, options, before, after):
    bare = [row[1:-1] for row in reference_rows(output / "tokenizer", HARD_TEXTS)]
    assert encoded(find_saved(output), HARD_TEXTS, **options) == [
        before + row + after for row in bare
    ]


def test_special_tokens_are_parsed_only_on_request(tmp_path, corpus, texts):
    tokenmill.run(corpus, tmp_path, vocab_size=400, parse_special_tokens=True)
    library = tokenizers.Tokenizer.from_file(str(tmp_path / "tokenizer/tokenizer.json"))
    assert rows_of(tmp_path) == [row.ids for row in library.encode_batch(texts)]
    assert rows_of(tmp_path) != reference_rows(tmp_path / "tokenizer", texts)


@pytest.mark.parametrize("step", [{"type": "WhitespaceSplit"}, None], ids=["fast", "whole"])
@pytest.mark.parametrize(
    "model",
    [
        {"type": "Unigram", "unk_id": 0, "vocab": [["<unk>", 0], ["</s>", 0], ["s", -1]]},
        {"type": "WordLevel", "unk_token": "<unk>", "vocab": {"<unk>": 0, "</s>": 1, "s": 2}},
    ],
)
def test_a_model_that_would_match_a_special_token_by_itself(model, step):
    added = [components.added_token("<unk>", 0), components.added_token("</s>", 1)]
    spec = {"model": model, "pre_tokenizer": step, "added_tokens": added}
    saved = Saved({"tokenizer.json": json.dumps(spec).encode()})
    assert 1 not in encoded(saved, ["</s>"])[0]
    assert encoded(saved, ["</s>"], parse_special_tokens=True) == [[1]]


def test_truncation_padding_and_dropout_are_ignored(output, texts):
    library = tokenizers.Tokenizer.from_file(str(output / "tokenizer/tokenizer.json"))
    library.enable_truncation(5)
    library.enable_padding(length=500)
    library.model.dropout = 0.5
    saved = Saved({"tokenizer.json": library.to_str().encode()})
    assert encoded(saved, texts) == load_encoder(saved).encode_texts(texts) == rows_of(output)


def test_added_tokens_past_16_bits(tmp_path):
    vocab = {f"w{number}": number for number in range(65_536)}
    library = tokenizers.Tokenizer(tokenizers.models.WordLevel(vocab, "w0"))
    library.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    library.add_tokens(["two words"])
    library.save(str(tmp_path / "tokenizer.json"))
    assert encoded(find_saved(tmp_path), ["w65535", "w1 two words"]) == [[65_535], [1, 65_536]]


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("tokenizer.json", b'{"model": ', "not a tokenizer.json"),
        ("tokenizer.json", b"\xff\xfe{", "UTF-8"),
        (
            "tokenizer.json",
            b'{"model": {"type": "BPE", "vocab": {}, "merges": ["a b"]}}',
            "not a tokenizer.json",
        ),
        ("tokenizer.model", b"junk", "not a SentencePiece model"),
        ("tokenizer.model", b"", "not a SentencePiece model"),
        ("notes.txt", b"a", "holds no tokenizer.json"),
    ],
)
def test_a_broken_tokenizer_is_refused_before_the_corpus_is_read(tmp_path, name, data, cause):
    (tmp_path / "t").mkdir()
    (tmp_path / "t" / name).write_bytes(data)
    (tmp_path / "unread.jsonl").write_bytes(b"{")
    with pytest.raises(TokenmillError, match=cause):
        tokenmill.encode(tmp_path / "unread.jsonl", tmp_path / "out", tokenizer=tmp_path / "t")
    assert not (tmp_path / "out").exists()


def test_a_bos_that_the_tokenizer_lacks(tmp_path):
    tokenmill.Tokenizer(special_tokens=[]).train_from_texts(["text"]).save(tmp_path / "t")
    corpus = write_corpus(tmp_path / "a.jsonl", ["text"])
    with pytest.raises(UsageError, match="no BOS token"):
        tokenmill.encode(corpus, tmp_path / "out", tokenizer=tmp_path / "t", add_bos=True)


def test_a_merge_that_spells_a_special_token():
    tokenizer = tokenmill.Tokenizer(regex=r"\S+|\s+").train_from_texts(["a </s> b"] * 5)
    for row in tokenizer.encode_batch(["a </s> b"] * 30_000)[0], tokenizer.encode("a </s> b"):
        assert tokenizer.decode(row) == "a </s> b"


def test_a_whole_document_that_cannot_fit_in_memory_is_refused(monkeypatch):
    monkeypatch.setattr("tokenmill.tokenization.spec.reference.memory_limit", lambda: 100_000_000)
    words, one_word = "la ruota " * 120_000, "a" * 1_080_000
    fast = tokenmill.Tokenizer(vocab_size=270).train_from_texts([words])
    assert fast.decode(fast.encode(words)) == words

    whole = tokenmill.Tokenizer(regex=r"\s+|\b\S+", vocab_size=270).train_from_texts(["la ruota"])
    for step in (whole.encode_batch, whole.train_from_texts):
        with pytest.raises(TokenmillError, match=r"1 MB of text that start 'la ruota .*Split that"):
            step(["gira", words])
    assert whole.decode(whole.encode(one_word)) == one_word


def test_an_added_token_that_normalizes_to_nothing_is_refused():
    library = tokenizers.Tokenizer(tokenizers.models.WordLevel({"?": 0}, "?"))
    library.normalizer = tokenizers.normalizers.Replace(" ", "")
    library.add_tokens(["  "])
    with pytest.raises(TokenmillError, match="normalizes its added token '  ' to nothing"):
        load_encoder(Saved({"tokenizer.json": library.to_str().encode()}))


PIECES = [["<unk>", 0], ["</s>", 0], *([each, -1] for each in "a</s>")]
LETTERS = numbered(["[UNK]", "[", "]", "M", "##A", "##S", "##K", "[MASK]", "ASK"])
WORD_PIECE = json.loads(tokenizers.Tokenizer(tokenizers.models.WordPiece(LETTERS)).to_str())[
    "model"
]


@pytest.mark.parametrize(
    ("spec", "text", "parses"),
    [
        (
            {
                "normalizer": {"type": "NFKC"},
                "model": {"type": "Unigram", "unk_id": 0, "vocab": PIECES},
                "added_tokens": [components.added_token("</s>", 1)],
            },
            "a＜/s＞",
            True,
        ),
        (
            {
                "pre_tokenizer": {"type": "BertPreTokenizer"},
                "model": WORD_PIECE,
                "added_tokens": [
                    components.added_token("[MASK]", 7),
                    components.added_token("ASK", 8, special=False),
                ],
            },
            "[MASK] ASK",
            False,
        ),
        (
            {
                "model": {
                    "type": "BPE",
                    "vocab": {"a": 0, "c": 0, "b": 1, "ab": 2},
                    "merges": ["a b"],
                }
            },
            "abcb",
            False,
        ),
    ],
    ids=["a special token that normalizing spells", "one token inside another", "an id twice"],
)
def test_both_paths_agree_with_the_library(spec, text, parses):
    library = tokenizers.Tokenizer.from_str(json.dumps(spec))
    library.encode_special_tokens = not parses
    saved = Saved({"tokenizer.json": json.dumps(spec).encode()})
    whole = load_encoder(saved, RowOptions(parse_special_tokens=parses)).encode_texts([text])
    assert (
        encoded(saved, [text], parse_special_tokens=parses) == whole == [library.encode(text).ids]
    )


@settings(max_examples=60)
@given(
    st.dictionaries(
        st.sampled_from(["<x>", "  ", "\n", "a b", "a", "´", "語", "Ġa", "a ´"]),
        st.fixed_dictionaries(dict.fromkeys(["lstrip", "rstrip", "single_word"], st.booleans())),
        max_size=2,
    ),
    st.lists(dense_text, max_size=6),
)
def test_a_lossless_tokenizer_with_added_tokens_gives_the_text_back(added, texts):
    library = tokenizers.Tokenizer(tokenizers.models.BPE(numbered(CHARACTERS), []))
    library.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    library.decoder = tokenizers.decoders.ByteLevel()
    library.add_tokens([tokenizers.AddedToken(each, **added[each]) for each in added])
    saved = Saved({"tokenizer.json": library.to_str().encode()})
    backend, texts = load_encoder(saved).backend, [*texts, *(f". {each} ." for each in added)]
    decoded = [backend.decode(row, skip_special_tokens=True) for row in encoded(saved, texts)]
    assert decoded == texts or not backend.is_lossless


@pytest.mark.parametrize("unit", ["語", "語<s>語</s>", "<s><s>é", "<mask>é"])
def test_a_long_document_of_characters_is_cut_between_added_tokens(tmp_path, unit):
    text = "é" + unit * (300_000 // len(unit.encode()))
    tokenizer = tokenmill.Tokenizer("char", special_tokens=["<s>", "</s>", "<unk>", "<mask>"])
    tokenizer.train_from_texts([unit]).save(tmp_path)
    saved = find_saved(tmp_path)
    encoder = load_encoder(saved, RowOptions(parse_special_tokens=True))
    chunks, _ = encoder.backend.word_rule.cuts.cut(as_strings([text]))
    assert max(len(each.encode()) for each in to_texts(chunks)) < 70_000
    assert encoded(saved, [text], parse_special_tokens=True) == encoder.encode_texts([text])
