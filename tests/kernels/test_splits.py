"""Each normalizer and pre-tokenizer that has a kernel, beside the library's own."""

import numpy as np
import pytest
import tokenizers
from helpers import HARD_TEXTS, as_strings, encoded, grouped, odd_text, to_texts
from hypothesis import example, given, settings
from hypothesis import strategies as st
from layouts import precompiled
from patterns import BEHAVIORS, GPT4, O200K

from tokenmill.kernels.utf8 import spell
from tokenmill.models import make_model
from tokenmill.tokenization.spec import components, reference
from tokenmill.tokenization.spec.byte_level import bytes_of
from tokenmill.tokenization.spec.saved import Saved
from tokenmill.tokenization.spec.vocab_files import numbered
from tokenmill.tokenization.words import WordRule
from tokenmill.tokenization.words.normalizers import normalizer, normalizer_step

ADDED_SWITCHES = ["single_word", "lstrip", "rstrip", "normalized", "special"]
EVERY_CHARACTER = spell(np.r_[0:0xD800, 0xE000:0x110000])
GPT2 = components.byte_level(use_regex=True)
PRECOMPILED, SENTENCEPIECE = precompiled(), make_model("unigram").word_rule.normalizers[0]
PRE_TOKENIZERS = [
    GPT2,
    GPT2 | {"add_prefix_space": True},
    *(components.split_on({"Regex": pattern}) for pattern in (GPT4, O200K)),
    *(components.split_on({"String": " "}, each) for each in BEHAVIORS),
    {"type": "Punctuation", "behavior": "Contiguous"},
    *({"type": name} for name in ("BertPreTokenizer", "Whitespace", "WhitespaceSplit")),
    *({"type": "Digits", "individual_digits": each} for each in (True, False)),
    {"type": "Punctuation", "behavior": "Isolated"},
    components.WORDS,
    components.CHARACTERS,
    *(components.metaspace(s, split=b) for s in ("always", "never") for b in (True, False)),
    components.split_on({"Regex": r"<(?=s>)|a\.|ab"}, "MergedWithPrevious"),
]
NORMALIZERS = [
    *(
        {"type": name}
        for name in ("NFC", "NFD", "NFKC", "NFKD", "Lowercase", "Nmt", "StripAccents")
    ),
    *make_model("bpe", lowercase=True, strip_accents=True).word_rule.normalizers,
    PRECOMPILED,
    SENTENCEPIECE,
    components.replace({"String": " "}, "▁"),
    components.replace(components.REPEATED_SPACES, " "),
    components.replace(components.SPARE_SPACES, ""),
    {"type": "Prepend", "prepend": "▁"},
    {"type": "Strip", "strip_left": False, "strip_right": True},
]


def check_split(spec, texts):
    in_bytes = spec["type"] == "ByteLevel"
    words, firsts = WordRule((), (spec,), in_bytes).splitter()(as_strings(texts))
    expected = list(map(reference.pre_tokenizer(spec), texts))
    if in_bytes:
        expected = [[bytes_of(word).decode() for word in some] for some in expected]
    assert [list(filter(None, some)) for some in grouped(to_texts(words), firsts)] == expected


def check_normalizer(spec, texts):
    normalized = to_texts(normalizer_step(spec)(as_strings(texts)))
    assert normalized == list(map(normalizer(spec), texts))


@pytest.mark.parametrize("spec", PRE_TOKENIZERS, ids=lambda spec: spec["type"])
@settings(max_examples=60)
@given(st.lists(odd_text, max_size=5))
@example(HARD_TEXTS)
@example(["'", "s", "'l", "l", " ", "a", "'ſa 'Sa 'REa", "!\r\n\n x \n \ty 12345"])
def test_pre_tokenizers(spec, texts):
    check_split(spec, texts)


@pytest.mark.parametrize("spec", NORMALIZERS, ids=lambda spec: spec["type"])
@settings(max_examples=30)
@given(st.lists(odd_text, max_size=5))
@example(HARD_TEXTS)
@example(
    [
        "가\u11a8 \u1100\u1161 ㄱㅏ ｶﾞ",
        "\r\n",
        "a\u0301\u0323",
        "x\u0315\u0316 क्\u0951\u0334 \u0958\u0334",
        "ํา ำ",
        "\ufdfa" * 50,
    ]
)
def test_normalizers(spec, texts):
    check_normalizer(spec, texts)


def test_classes_every_code_point_as_the_library_does():
    # A character joins the run before it only if their classes are the same.
    blocks = [EVERY_CHARACTER[start : start + 64] for start in range(0, len(EVERY_CHARACTER), 64)]
    check_split(GPT2, [lead + block for block in blocks for lead in ("a", "!")])


@pytest.mark.parametrize(
    "spec",
    [{"type": "NFC"}, {"type": "NFKC"}, PRECOMPILED, SENTENCEPIECE],
    ids=lambda spec: spec["type"],
)
def test_every_character_that_joins_a_neighbour_is_known(spec):
    assigned = reference.matching(r"[^\p{Cn}\p{Co}\p{Han}]", EVERY_CHARACTER)
    decomposed = map(reference.normalizer({"type": "NFD"}), assigned)
    check_normalizer(spec, [*decomposed, *(f"A{each}A" for each in assigned)])


def test_bytes_as_letters_for_a_later_step():
    steps = GPT2, {"type": "Digits", "individual_digits": False}
    words, firsts = WordRule((), steps).splitter()(as_strings(HARD_TEXTS))
    library = reference.pre_tokenizer(components.sequence("pretokenizers", steps))
    assert grouped(to_texts(words), firsts) == list(map(library, HARD_TEXTS))


@settings(max_examples=150)
@given(
    st.dictionaries(
        st.text("ab< \n語", min_size=1, max_size=3),
        st.fixed_dictionaries(dict.fromkeys(ADDED_SWITCHES, st.booleans())),
        min_size=1,
        max_size=4,
    ),
    st.lists(st.text("aab<  \n\xa0語", max_size=14), min_size=5, max_size=20),
    st.booleans(),
)
def test_added_tokens(tokens, texts, parses):
    library = tokenizers.Tokenizer(tokenizers.models.BPE(numbered("?"), [], unk_token="?"))
    library.add_tokens([tokenizers.AddedToken(each, **tokens[each]) for each in tokens])
    library.encode_special_tokens = not parses
    for text in texts:
        try:
            expected = library.encode(text).ids
        except BaseException:  # It panics if one token has stripped the whole of the next.
            continue
        saved = Saved({"tokenizer.json": library.to_str().encode()})
        assert encoded(saved, [text], parse_special_tokens=parses) == [expected]
