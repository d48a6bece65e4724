r"""GPT-2's split of text into words, without a regular expression engine. Its pattern is:

's|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+
"""

import numpy as np

from tokenmill.kernels.jit import inline, kernel
from tokenmill.kernels.machine import unsigned
from tokenmill.kernels.ragged import Array, Ragged, padded
from tokenmill.kernels.utf8 import character_at

OTHER, LETTER, NUMBER, WHITESPACE = range(4)
_SPACE, _APOSTROPHE = b" '"
_D, _E, _L, _M, _R, _S, _T, _V = b"delmrstv"


def split_gpt2(texts: Ragged, classes: Array) -> tuple[Ragged, Array]:
    """The words of all the texts, and the index of each text's first word.

    `classes` gives the class of each code point. `[" l'ora", "  12!"]` gives the words
    `[" l", "'", "ora", " ", " 12", "!"]` and the indices `[0, 3, 6]`.
    """
    cuts = padded(len(texts.flat), np.int64)
    first_words = np.zeros_like(texts.offsets)
    _split(texts, classes, cuts, first_words)
    return Ragged(texts.values, cuts[: first_words[-1] + 1]), first_words


@inline
def _contraction_length(data: Array, start: int, stop: int) -> int:
    """The length of the `'s`, `'ll` or the like that starts with this apostrophe, or zero."""
    second = data[start + 1] if start + 1 < stop else 0
    third = data[start + 2] if start + 2 < stop else 0
    if second in (_S, _T, _M, _D):
        return 2
    if (second in (_R, _V) and third == _E) or (second == _L and third == _L):
        return 3
    return 0


@inline
def _word_end(data: Array, start: int, stop: int, classes: Array) -> int:
    contraction = _contraction_length(data, start, stop) if data[start] == _APOSTROPHE else 0
    if contraction:
        return start + contraction

    # A leading space joins whatever run follows it.
    last = start + (data[start] == _SPACE and start + 1 < stop)
    code_point, end = character_at(data, last)
    run = classes[unsigned(code_point)]
    while end < stop:
        code_point, following = character_at(data, end)
        if classes[unsigned(code_point)] != run:
            # Whitespace leaves its last character to the next word, unless that is all it has.
            return last if run == WHITESPACE and last > start else end
        last, end = end, following
    return end


@kernel
def _split(texts: Ragged, classes: Array, cuts: Array, first_words: Array) -> None:
    found = 0
    at = cuts[0] = texts.offsets[0]
    for text in range(1, len(texts.offsets)):
        while at < texts.offsets[text]:
            at = _word_end(texts.values, at, texts.offsets[text], classes)
            found += 1
            cuts[found] = at
        first_words[text] = found
