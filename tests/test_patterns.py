"""Any split pattern gives the library's words, and is cut only where that changes none."""

import itertools
import json
import random

import pytest
import tokenizers
from helpers import HARD_TEXTS, as_strings, grouped, model_in, odd_text, to_texts
from hypothesis import event, given, settings
from hypothesis import strategies as st
from layouts import like_ours
from patterns import BEHAVIORS, REAL_PATTERNS, any_pattern, pattern_text

from tokenmill import Tokenizer
from tokenmill.kernels.table_split import RereadingError
from tokenmill.models import make_model
from tokenmill.settings.options import OPTIONS
from tokenmill.settings.patterns import PATTERNS
from tokenmill.tokenization.automaton import Automaton, automaton_of
from tokenmill.tokenization.encoding import load_encoder
from tokenmill.tokenization.spec import components, reference
from tokenmill.tokenization.spec.saved import find_saved
from tokenmill.tokenization.words import WordRule

_rng = random.Random(0)
EVERY_SEAM = [
    "".join(_rng.choices("aab1.  \n\t語", k=2))
    + "".join(middle)
    + _rng.choice(["", "a", " ", "\n"])
    for middle in itertools.product("ab1.' \n\t語\xa0", repeat=3)
]


def check(steps, texts):
    """Returns the rule, having checked its words: of each text, and of the text's chunks."""
    rule = WordRule((), tuple(steps))
    library = reference.pre_tokenizer(components.sequence("pretokenizers", tuple(steps)))
    expected = list(map(library, texts))
    words, firsts = rule.splitter()(as_strings(texts))
    assert grouped(to_texts(words), firsts) == expected
    chunks, first_chunks = rule.cuts.cut(as_strings(texts))
    words, firsts = rule.splitter()(chunks)
    assert grouped(to_texts(words), firsts[first_chunks]) == expected
    return rule


def is_valid(pattern):
    try:
        return bool(tokenizers.Regex(pattern))
    except Exception:
        return False


splits = st.builds(
    lambda pattern, behavior, invert: components.split_on(
        {"Regex": pattern}, behavior, invert=invert
    ),
    any_pattern.filter(is_valid) | st.sampled_from(REAL_PATTERNS),
    st.sampled_from(["Isolated", *BEHAVIORS]),
    st.booleans(),
)


def check_made_up(steps, texts):
    rule = check(steps, texts + EVERY_SEAM)
    event("the library" if rule.obstacle else "a table, cut" if rule.cuts else "a table, uncut")


made_up = given(st.lists(splits, min_size=1, max_size=3), st.lists(pattern_text, min_size=10))


@settings(max_examples=60)
@made_up
def test_made_up_patterns(steps, texts):
    check_made_up(steps, texts)


@pytest.mark.slow
@settings(max_examples=700)
@made_up
def test_many_made_up_patterns(steps, texts):
    check_made_up(steps, texts)


@pytest.mark.parametrize("pattern", REAL_PATTERNS, ids=range(len(REAL_PATTERNS)))
def test_real_patterns(pattern):
    assert isinstance(automaton_of(pattern), Automaton)
    steps = [components.split_on({"Regex": pattern})]
    check(steps, [*HARD_TEXTS, *EVERY_SEAM, "'ſa 'Sa 'REa DON'T ǅx ʰA", "!\r\n\n/ x \n \ty 12345"])
    settings(max_examples=25)(
        given(st.lists(odd_text))(lambda texts: check(steps, texts) and None)
    )()


@pytest.mark.parametrize("name", OPTIONS["pattern"].choices)
def test_a_named_pattern_gives_the_librarys_merges(tmp_path, texts, name):
    Tokenizer(pattern=name, vocab_size=700, special_tokens=[]).train_from_texts(texts).save(
        tmp_path
    )
    alphabet = tokenizers.pre_tokenizers.ByteLevel.alphabet()
    trainer = tokenizers.trainers.BpeTrainer(
        vocab_size=700, min_frequency=2, initial_alphabet=alphabet, show_progress=False
    )
    theirs = json.loads(like_ours(tmp_path, tokenizers.models.BPE(), trainer, texts).to_str())
    assert model_in(tmp_path) == (theirs["model"]["vocab"], theirs["model"]["merges"])


@pytest.mark.parametrize("name", PATTERNS)
def test_a_named_pattern_cuts_code_finely(name):
    chunks, _ = make_model(pattern=name).word_rule.cuts.cut(as_strings(["if x(a):\nreturn a, bc"]))
    assert {"if", " x", "(a", " a", ",", " bc"} < set(to_texts(chunks))


@pytest.mark.parametrize("pattern", REAL_PATTERNS, ids=range(len(REAL_PATTERNS)))
def test_a_scan_never_reads_far_past_its_match_in_a_run_of_one_character(pattern):
    """So the time is linear: a scan that stays alive in such a run ends in a match of all of it."""
    table = automaton_of(pattern)
    for kind in range(1, table._next.shape[1]):
        state = 1
        for _ in table._next:
            state = table._next[state, kind]
        assert not state or table._matched[state, 0]


@pytest.mark.parametrize(
    ("regex", "cause"),
    [
        (r"(?<=a)b|\s+|\S+", "looks behind"),
        (r"a(?=bc)|.", "looks over one character ahead"),
        (r"\w*", "can match empty text"),
        (r"(?i:ss)|.", "ignores the case of letters that have a ligature"),
        (r"(a)\1|.", r"has \1"),
        (r"[ab]*a[ab]{24}|.", "would have a huge table"),
        (r"(?:(?:a{99}){9}){9}|.", "has over 2,000 steps"),
    ],
)
def test_what_cannot_be_a_table_goes_to_the_library(tmp_path, texts, regex, cause):
    tokenizer = Tokenizer(regex=regex, vocab_size=300).train_from_texts([*texts[:60], "aaab ß"])
    tokenizer.save(tmp_path)
    assert cause in load_encoder(find_saved(tmp_path)).path
    check([components.split_on({"Regex": regex})], HARD_TEXTS)


def test_a_step_that_the_library_runs_gets_chunks_if_an_earlier_step_splits():
    steps = [components.split_on({"Regex": each}) for each in (r"\s+|\S+", "(?<=a)b")]
    rule = check(steps, EVERY_SEAM)
    assert rule.cuts
    assert not rule.obstacle


@pytest.mark.parametrize(
    "span", [r"\x{10000}-\x{10FFFF}", r"\x{4E00}-\x{D7AF}", "\U00020000-\U0002cea1"]
)
def test_a_range_that_holds_several_categories(span):
    texts = ["a 𝟏𝟏𝐚😀 \ua621\ua621語 \U0002a6e0\U0002a6e0\U000ffffe\U00050000"]
    check([components.split_on({"Regex": rf"[{span}]|\p{{L}}+|\p{{N}}+|\P{{Cn}}"})], texts)


def test_a_scan_that_keeps_failing_far_away_is_left_to_the_library():
    texts = ["a" * 20_000, "a.a"]
    with pytest.raises(RereadingError):
        automaton_of(r"[^.]+\.").split(as_strings(texts))
    check([components.split_on({"Regex": r"[^.]+\."})], texts)
