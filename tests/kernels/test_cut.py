import numpy as np
from helpers import as_strings, grouped, to_texts
from hypothesis import given, settings
from hypothesis import strategies as st

from tokenmill.tokenization.words.boundaries import among
from tokenmill.tokenization.words.cuts import Cuts

BEFORE, AT, AFTER = "aé語", " ,", "a é🐈"


def judge(place):
    return among(place.before, BEFORE) & among(place.at, AT) & among(place.after, AFTER)


def slow_cut(text):
    inner = range(1, len(text) - 1)
    cuts = [n for n in inner if text[n - 1] in BEFORE and text[n] in AT and text[n + 1] in AFTER]
    return [text[a:b] for a, b in zip([0, *cuts], [*cuts, None], strict=True)] if text else []


def fast_cut(texts, judge=judge, **options):
    chunks, firsts = Cuts(judge, **options).cut(as_strings(texts))
    return grouped(to_texts(chunks), firsts)


@settings(max_examples=200)
@given(st.lists(st.text("aaa  ,xé語🐈ñ\n", max_size=70), max_size=12))
def test_cuts_as_the_reference_does(texts):
    assert fast_cut(texts) == [slow_cut(text) for text in texts]


def test_documents_that_end_near_the_end_of_a_block():
    for length in range(58, 70):
        for ending in ("a ", "語 ", "a é", "a"):
            texts = ["", "x" * length + ending, "", "a a", " a"]
            assert fast_cut(texts) == [slow_cut(text) for text in texts]


def test_a_wide_character_at_the_cut_needs_one_after_it():
    cut = fast_cut(["\n語", "a", "\n語a"], lambda place: among(place.before, "\n"))
    assert cut == [["\n語"], ["a"], ["\n", "語a"]]


def test_has_room_for_the_most_chunks_there_can_be():
    texts = ["a", "", " " * 500 + "a", "\n a," * 500, *"abcdefgh" * 50]
    assert list(map("".join, fast_cut(texts, lambda place: np.array(True)))) == texts


def test_long_chunks_are_cut_between_characters():
    cut = fast_cut(["xé語x", ""], lambda place: np.array(True), longest=4)
    assert cut == [["xé", "語x"], []]


def test_long_chunks_are_cut_only_where_that_is_safe():
    cut = fast_cut(["xxxxxxxxx", "xyxxxxyyxx"], lambda place: among(place.at, "y"), longest=4)
    assert cut == [["xxxxxxxxx"], ["x", "yxxxxy", "yxx"]]
