import re

import numpy as np
from helpers import WHITESPACE, as_strings, grouped, odd_text, to_texts
from hypothesis import given
from hypothesis import strategies as st

from tokenmill.kernels.cut import FIRM, UNSEEN, UNSURE, cut, undo_unsure_cuts
from tokenmill.kernels.utf8 import CODE_POINTS, spell
from tokenmill.tokenization.spec import reference

EVERY_CHARACTER = spell(np.r_[0:0xD800, 0xE000:0x110000])
ALL_WHITESPACE = reference.matching(r"\s", EVERY_CHARACTER)


def slow_cut(text):
    return re.split(f"(?<=[^{ALL_WHITESPACE}])(?=[ \n])", text) if text else []


def fast_cut(texts):
    chunks, firsts = cut(as_strings(texts), " \n")
    return grouped(to_texts(chunks), firsts)


@given(st.lists(odd_text, max_size=12))
def test_cuts_as_the_reference_does(texts):
    assert fast_cut(texts) == [slow_cut(text) for text in texts]


def test_knows_every_whitespace_character():
    text = " ".join(EVERY_CHARACTER)
    chunks, _ = cut(as_strings([text]), " \n")
    assert np.diff(chunks.offsets).tolist() == [len(each.encode()) for each in slow_cut(text)]


def test_sees_whitespace_across_a_block_boundary():
    for lead in range(58, 66):
        for space in WHITESPACE:
            text = "x" * lead + space + " y"
            assert fast_cut([text]) == [slow_cut(text)]


def test_has_room_for_the_most_chunks_there_can_be():
    texts = ["a", "a b\n", "", *["a a a a "] * 100, *"abcdefgh" * 50]
    assert fast_cut(texts) == [slow_cut(text) for text in texts]


@given(st.lists(st.text("aé語x?  ", max_size=30), max_size=6))
def test_keeps_only_cuts_between_firm_characters(texts):
    states = np.full(CODE_POINTS, UNSURE, np.uint8)
    states[[*map(ord, "aé語")]], states[ord("?")] = FIRM, UNSEEN
    chunks, firsts = cut(as_strings(texts), " ")
    chunks, unseen = undo_unsure_cuts(chunks, firsts, states)
    expected = [re.split("(?<=[aé語])(?= [aé語])", text) if text else [] for text in texts]
    assert grouped(to_texts(chunks), firsts) == expected
    assert spell(unseen) == "?" * any(re.search(r"\? |\S \?", text) for text in texts)
