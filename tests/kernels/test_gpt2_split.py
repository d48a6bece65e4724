import numpy as np
from helpers import HARD_TEXTS, as_strings, grouped, odd_text, to_texts
from hypothesis import example, given, settings
from hypothesis import strategies as st
from tokenizers.pre_tokenizers import ByteLevel

from tokenmill.kernels.utf8 import spell
from tokenmill.splits import Gpt2Split


def check(texts):
    words, firsts = Gpt2Split().splitter()(as_strings(texts))
    pieces = (ByteLevel(add_prefix_space=False).pre_tokenize_str(text) for text in texts)
    expected = [[t[a:b] for _, (a, b) in each] for t, each in zip(texts, pieces, strict=True)]
    assert grouped(to_texts(words), firsts) == expected


@settings(max_examples=300)
@given(st.lists(odd_text, max_size=5))
@example(HARD_TEXTS)
@example(["'", "s", "'l", "l", " ", "a"])
def test_splits_as_the_library_does(texts):
    check(texts)


def test_classes_every_code_point_as_the_library_does():
    # A character joins the run before it only if their classes are the same.
    characters = spell(np.r_[0:0xD800, 0xE000:0x110000])
    blocks = [characters[start : start + 64] for start in range(0, len(characters), 64)]
    check([lead + block for block in blocks for lead in ("a", "!")])
