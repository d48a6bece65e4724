"""Each model's kernel, on made-up vocabularies, beside the library's model."""

import json

from helpers import as_strings, to_lists
from hypothesis import given, settings
from hypothesis import strategies as st

from tokenmill.tokenization.encoding.plain_text import hide_special_tokens
from tokenmill.tokenization.encoding.word_models import BYTE_TOKENS, word_model
from tokenmill.tokenization.spec import components, reference
from tokenmill.tokenization.spec.folder import Saved
from tokenmill.tokenization.spec.parsing import parse, spelled_out
from tokenmill.tokenization.spec.vocab_files import numbered
from tokenmill.tokenization.words import WordRule

tokens = st.lists(st.text("abé語", min_size=1, max_size=3), min_size=1, max_size=25, unique=True)
words = st.lists(st.text("aaabbé語x🐈", max_size=20), max_size=10)


def check(model, some_words):
    spec = {"model": model, "added_tokens": [components.added_token("<unk>", 0)]}
    spec = hide_special_tokens(parse(Saved({"tokenizer.json": json.dumps(spec).encode()})))
    library = reference.Tokenizer(
        json.dumps(spec | {"model": spelled_out(spec["model"])}), "made up"
    )
    kernel = word_model(spec["model"], WordRule((), ()))
    assert to_lists(kernel(as_strings(some_words))) == list(map(library.encode_word, some_words))


@given(tokens, words, st.sampled_from(["", "##"]), st.lists(st.booleans(), min_size=4, max_size=4))
def test_bpe(known, some_words, prefix, switches):
    has_unknown, fuses, falls_back, ignores = switches
    merges = [(token[:-1], prefix + token[-1]) for token in known if len(token) > 1]
    vocab = numbered(["<unk>", *BYTE_TOKENS, *known, *(part for pair in merges for part in pair)])
    model = {"type": "BPE", "vocab": vocab, "merges": merges, "continuing_subword_prefix": prefix}
    model |= {"unk_token": "<unk>" if has_unknown else None, "fuse_unk": fuses}
    check(
        model | {"byte_fallback": falls_back and not prefix, "ignore_merges": ignores}, some_words
    )


@given(tokens, tokens, words, st.sampled_from(["", "##"]), st.integers(1, 20))
def test_wordpiece(first, later, some_words, prefix, longest):
    vocab = numbered(["<unk>", *first, *(prefix + token for token in later)])
    model = {"type": "WordPiece", "vocab": vocab, "unk_token": "<unk>"}
    check(
        model | {"continuing_subword_prefix": prefix, "max_input_chars_per_word": longest},
        some_words,
    )


@settings(max_examples=200)
@given(tokens, words, st.booleans(), st.randoms(use_true_random=False))
def test_unigram(known, some_words, falls_back, rng):
    pieces = [(piece, rng.choice([-1, -2, -0.1, -0.3])) for piece in ["<unk>", *known]]
    pieces += [(piece, 0) for piece in BYTE_TOKENS]
    check(
        {"type": "Unigram", "vocab": pieces, "unk_id": 0, "byte_fallback": falls_back}, some_words
    )


@given(tokens, words)
def test_word_level(known, some_words):
    model = {"type": "WordLevel", "vocab": numbered(["<unk>", *known]), "unk_token": "<unk>"}
    check(model, some_words + known)
