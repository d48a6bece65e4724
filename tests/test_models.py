"""Training each model, beside the library that defines it."""

import json
from collections import Counter

import pytest
import sentencepiece
import tokenizers
import transformers
from helpers import (
    RECIPES,
    SAMPLE,
    encoded,
    files_of,
    model_in,
    odd_text,
    prose,
    read_texts,
    reference_rows,
    rows_of,
)
from hypothesis import given
from hypothesis import strategies as st
from layouts import like_ours, sentencepiece_like_ours

import tokenmill
from tokenmill import Tokenizer, UsageError
from tokenmill.counts.word_counts import WordCounts
from tokenmill.models.unigram_seeds import find_seeds
from tokenmill.tokenization.spec.saved import find_saved

BERT_TOKENS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
HELD_OUT = prose(200, seed=7)


@pytest.mark.parametrize(
    "options", RECIPES, ids=lambda options: "-".join(map(str, options.values()))
)
def test_transformers_gives_the_rows_and_training_repeats(tmp_path, corpus, texts, options):
    options = {"vocab_size": 900} | options
    tokenmill.run(corpus, tmp_path / "out", **options)
    folder = tmp_path / "out/tokenizer"
    theirs = transformers.AutoTokenizer.from_pretrained(folder)
    end = [theirs.eos_token_id] if theirs.init_kwargs.get("rows_end_in_eos") else []
    expected = [row + end for row in theirs(texts, split_special_tokens=True)["input_ids"]]
    assert rows_of(tmp_path / "out") == expected
    Tokenizer(**options).train_from_texts(reversed(texts)).save(tmp_path / "again")
    assert files_of(tmp_path / "again") == files_of(folder)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ({"pattern": "llama3"}, {}),
        ({"split_digits": True, "nfc": True}, {}),
        ({"regex": r"\S+ \S+"}, {}),
        ({"max_token_length": 4}, {"max_token_length": 4}),
        ({"model": "bpe", "prefix": ""}, {}),
        (
            {"model": "bpe", "prefix": "", "limit_alphabet": 20, "initial_alphabet": ["ñu"]},
            {"limit_alphabet": 20, "initial_alphabet": ["ñu"]},
        ),
    ],
)
def test_merges_are_the_librarys(tmp_path, texts, ours, theirs):
    Tokenizer(vocab_size=800, **ours).train_from_texts(texts).save(tmp_path)
    special = [
        token["content"]
        for token in json.loads((tmp_path / "tokenizer.json").read_bytes())["added_tokens"]
    ]
    if "model" not in ours:
        theirs = theirs | {"initial_alphabet": tokenizers.pre_tokenizers.ByteLevel.alphabet()}
    trainer = tokenizers.trainers.BpeTrainer(
        vocab_size=800, min_frequency=2, special_tokens=special, show_progress=False, **theirs
    )
    expected = json.loads(like_ours(tmp_path, tokenizers.models.BPE(), trainer, texts).to_str())[
        "model"
    ]
    assert model_in(tmp_path) == (expected["vocab"], expected["merges"])


def test_wordpiece_is_as_compact_as_the_librarys(tmp_path, texts):
    ours = Tokenizer("wordpiece", vocab_size=700).train_from_texts(texts)
    ours.save(tmp_path)
    trainer = tokenizers.trainers.WordPieceTrainer(
        vocab_size=700, special_tokens=BERT_TOKENS, show_progress=False
    )
    model = tokenizers.models.WordPiece(unk_token="[UNK]", max_input_chars_per_word=1000)
    theirs = like_ours(tmp_path, model, trainer, texts)
    expected = sum(map(len, theirs.encode_batch(HELD_OUT)))
    assert sum(map(len, ours.encode_batch(HELD_OUT, template=False))) == pytest.approx(
        expected, rel=0.005
    )
    assert (tmp_path / "vocab.txt").read_text("utf-8").split("\n")[:5] == BERT_TOKENS


def test_prefixed_characters_and_ties_go_by_code_point():
    tokenizer = Tokenizer("bpe", limit_alphabet=3, min_frequency=9).train_from_texts(["dcb cba dd"])
    assert list(map(tokenizer.id_to_token, range(5, 11))) == ["b", "c", "d", "##b", "##c", "##d"]
    tied = Tokenizer("bpe", limit_alphabet=2, min_frequency=9).train_from_texts(["c b a"])
    assert tied.tokenize("a b c") == ["a", "b", "[UNK]"]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"split_digits": False, "split_by_unicode_script": False},
        {"user_defined_symbols": ["<b>", "ruota"]},
    ],
)
def test_sentencepiece_bpe_has_the_librarys_pieces(tmp_path, texts, options):
    ours = Tokenizer(
        "sentencepiece-bpe",
        vocab_size=800,
        model_prefix="mine",
        sentencepiece={"max_sentencepiece_length": 5},
        **options,
    )
    ours.train_from_texts(texts).save(tmp_path)
    saved = sentencepiece.SentencePieceProcessor(str(tmp_path / "mine.model"))
    theirs = sentencepiece_like_ours(texts, "bpe", 800, max_sentencepiece_length=5, **options)
    assert saved.id_to_piece(list(range(800))) == theirs.id_to_piece(list(range(800)))
    plain = read_texts(SAMPLE)
    assert ours.encode_batch(plain) == saved.encode(plain, add_bos=True, add_eos=True)
    assert (tmp_path / "mine.vocab").read_text("utf-8").startswith("<pad>\t0\n<unk>\t0\n")


def test_unigram_is_as_compact_as_the_librarys(texts):
    ours = Tokenizer("unigram", vocab_size=800).train_from_texts(texts)
    expected = sum(map(len, sentencepiece_like_ours(texts, "unigram", 800).encode(HELD_OUT)))
    assert sum(map(len, ours.encode_batch(HELD_OUT, template=False))) <= 1.005 * expected


@given(
    st.dictionaries(
        st.text("abé", min_size=1, max_size=7), st.integers(1, 3), min_size=1, max_size=8
    ),
    st.integers(1, 30),
)
def test_unigram_seeds(counts, wanted):
    found = Counter()
    for word, count in counts.items():
        for piece in (word[a:b] for a in range(len(word)) for b in range(a + 1, len(word) + 1)):
            found[piece] += count
    seeds = {
        piece: count
        for piece, count in found.items()
        if 1 < len(piece) <= 4
        and count > 1
        and (len(piece) == 4 or all(found[piece + c] < count for c in "abé"))
    }
    ours = find_seeds(WordCounts.from_dict(counts), wanted, 4).to_dict()
    assert ours.items() <= seeds.items()
    best = sorted((len(piece) * count for piece, count in seeds.items()), reverse=True)
    assert [len(piece) * count for piece, count in ours.items()] == best[: 2 * wanted]


@pytest.mark.parametrize("model", ["sentencepiece-bpe", "unigram"])
def test_users_symbols_stay_whole(texts, model):
    symbols = ["<SEP>", "<b>", "(1)"]
    tokenizer = Tokenizer(model, vocab_size=700, user_defined_symbols=symbols).train_from_texts(
        texts
    )
    pieces = tokenizer.tokenize("la<SEP>ruota <b>gira(1) <b></s><b><0x41>")
    assert [piece for piece in pieces if piece in symbols] == ["<SEP>", "<b>", "(1)", "<b>", "<b>"]
    assert {"</s>", "<0x41>"}.isdisjoint(pieces)
    assert tokenizer.decode(tokenizer.encode("La <SEP> <b>gira 🦀")) == "La <SEP> <b>gira 🦀"
    assert "<SEP>" not in tokenizer.tokenize("<sep>")


def test_word():
    text = "Perché l'ho detto?\nनमस्ते, x_1 detto!"
    tokenizer = Tokenizer("word").train_from_texts([text])
    words = ["Perché", "l'ho", "detto", "?", "\n", "नमस्ते", ",", "x_1", "detto", "!"]
    assert tokenizer.tokenize(text) == words
    assert list(map(tokenizer.id_to_token, range(13))) == [
        "<pad>",
        "<unk>",
        "<bos>",
        "<eos>",
        *sorted(set(words)),
    ]
    assert tokenizer.decode(tokenizer.encode(text, add_bos=True, add_eos=True)) == text
    assert len(tokenizer.encode(text)) == len(words)
    assert Tokenizer("word", vocab_size=6).train_from_texts(["c c b a c b"]).encode("a b c") == [
        1,
        4,
        5,
    ]
    assert Tokenizer("word", min_frequency=3).train_from_texts(["c c b a c b"]).vocab_size == 5


@given(odd_text)
def test_char_round_trips(text):
    tokenizer = Tokenizer("char").train_from_texts([text, "a"])
    assert tokenizer.tokenize(text) == list(text)
    assert tokenizer.decode(tokenizer.encode(text)) == text


def test_char_with_a_given_vocabulary(tmp_path):
    latin = Tokenizer("char", vocab="latin")
    assert latin.encode("\n !0Aa£ü€") == [0, 1, 2, 12, 25, 54, 80, 93, 95, 97]
    (tmp_path / "vocab.json").write_text('{"a": 0, "b": 1, "#": 2}')
    Tokenizer("char", vocab=tmp_path / "vocab.json", pad_token="#", eos_token="#").save(
        tmp_path / "t"
    )
    assert (
        encoded(find_saved(tmp_path / "t"), ["a#z"])
        == reference_rows(tmp_path / "t", ["a#z"])
        == [[0, 2, 3, 2]]
    )
    pair = transformers.AutoTokenizer.from_pretrained(tmp_path / "t")(
        "ab", "b", return_special_tokens_mask=True
    )
    assert pair["input_ids"] == [0, 1, 2, 1, 2]
    assert pair["token_type_ids"] == [0, 0, 0, 1, 1]
    assert pair["special_tokens_mask"] == [0, 0, 1, 0, 1]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"model": "bpe", "vocab_size": 7, "initial_alphabet": list("abc")}, "at least 9"),
        ({"model": "unigram", "vocab_size": 200}, "at least 262"),
        ({"model": "word", "vocab_size": 4}, "at least 5"),
        ({"lowercase": True}, "not an option of --model byte-bpe"),
        ({"regex": "("}, "not a regular expression"),
        ({"model": "bpe", "prefix": "x"}, "needs punctuation"),
        (
            {"model": "unigram", "sentencepiece": {"input_sentence_size": 1000}},
            "input_sentence_size cannot",
        ),
        (
            {"model": "unigram", "sentencepiece": ["split_by_whitespace=false"]},
            "split_by_whitespace cannot",
        ),
        (
            {"model": "unigram", "sentencepiece": {"shrinking_facter": 0.9}},
            "did you mean shrinking_factor",
        ),
        ({"model": "unigram", "sentencepiece": {"shrinking_factor": 7}}, "shrinking_factor"),
        ({"model": "unigram", "model_prefix": "../x"}, "no folder"),
        ({"special_tokens": [], "add_bos": True}, "no BOS"),
        ({"eos_token": "§"}, "spelled as an ordinary token"),
        ({"special_tokens": ["#"]}, "spelled as an ordinary token"),
        ({"model": "unigram", "pad_token": "語"}, "spelled as an ordinary token"),
        ({"model": "wordpiece", "eos_token": "END"}, "spelled as an ordinary token"),
        ({"regex": r"\s+$|\S+"}, r"write \\z for the end of the text"),
        ({"regex": r"(?m)^a"}, "another in tokenizers"),
    ],
)
def test_bad_options_are_refused_before_the_corpus_is_read(tmp_path, options, cause):
    (tmp_path / "unread.jsonl").write_bytes(b"{")
    with pytest.raises(UsageError, match=cause):
        tokenmill.run(tmp_path / "unread.jsonl", tmp_path / "out", **options)


@pytest.mark.parametrize(
    ("model", "size"), [("wordpiece", 20), ("sentencepiece-bpe", 270), ("unigram", 270)]
)
def test_a_vocabulary_too_small_for_the_texts_alphabet(texts, model, size):
    with pytest.raises(UsageError, match=r"--vocab-size must be at least .* alphabet"):
        Tokenizer(model, vocab_size=size).train_from_texts(texts)
