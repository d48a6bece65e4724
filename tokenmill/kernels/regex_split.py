"""The split patterns of GPT-2 and GPT-4, without a regular expression engine."""

import numpy as np

from tokenmill.kernels.jit import inline, kernel
from tokenmill.kernels.machine import unsigned
from tokenmill.kernels.ragged import Array, Ragged, padded
from tokenmill.kernels.utf8 import character_at

GPT2 = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"
GPT4 = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
PATTERNS = {GPT2: 0, GPT4: 3, GPT4.replace(r"\p{N}{1,3}", r"\p{N}"): 1}
"""The patterns that the kernel runs. For each of GPT-4's kind, the most digits in a word."""

OTHER, LETTER, NUMBER, WHITESPACE = range(4)
CLASSES = {LETTER: r"\p{L}", NUMBER: r"\p{N}", WHITESPACE: r"\s"}

_SPACE, _APOSTROPHE, _RETURN, _NEWLINE = b" '\r\n"
_D, _E, _L, _M, _R, _S, _T, _V = b"delmrstv"
_LOWERCASE_BIT = 0x20
_LONG_S = 0x17F
"""This letter matches `s` when case is ignored."""


def split_by_pattern(texts: Ragged, pattern: str, classes: Array) -> tuple[Ragged, Array]:
    """The words of all the texts, and the index of each text's first word.

    `classes` gives the class of each code point. With GPT-2's pattern, `[" l'ora", "  12!"]` gives
    the words `[" l", "'", "ora", " ", " 12", "!"]` and the indices `[0, 3, 6]`.
    """
    cuts = padded(len(texts.flat), np.int64)
    first_words = np.zeros_like(texts.offsets)
    _split(texts, PATTERNS[pattern], classes, cuts, first_words)
    return Ragged(texts.values, cuts[: first_words[-1] + 1]), first_words


@inline
def _contraction_length(data: Array, start: int, stop: int, ignore_case: bool) -> int:
    """The length of the `'s`, `'ll` or the like that starts here, or zero."""
    if data[start] != _APOSTROPHE or start + 1 == stop:
        return 0
    fold = _LOWERCASE_BIT if ignore_case else 0
    second = data[start + 1] | fold
    third = data[start + 2] | fold if start + 2 < stop else 0
    if second in (_S, _T, _M, _D):
        return 2
    if (second in (_R, _V) and third == _E) or (second == _L and third == _L):
        return 3
    return 3 if ignore_case and character_at(data, start + 1)[0] == _LONG_S else 0


@inline
def _class_at(data: Array, at: int, classes: Array) -> tuple[int, int]:
    code_point, following = character_at(data, at)
    return classes[unsigned(code_point)], following


@inline
def _run(data: Array, start: int, stop: int, classes: Array) -> tuple[int, int, int]:
    """The class of the run that starts here, where its last character starts, and its end."""
    last = start
    run, end = _class_at(data, start, classes)
    while end < stop:
        kind, following = _class_at(data, end, classes)
        if kind != run:
            break
        last, end = end, following
    return run, last, end


@inline
def _whitespace_end(start: int, last: int, end: int, stop: int) -> int:
    """Whitespace leaves its last character to the next word, unless that is all it has."""
    return last if start < last and end < stop else end


@inline
def _gpt2_word_end(data: Array, start: int, stop: int, classes: Array) -> int:
    lead = data[start] == _SPACE and start + 1 < stop
    run, last, end = _run(data, start + lead, stop, classes)
    return _whitespace_end(start, last, end, stop) if run == WHITESPACE else end


@inline
def _is_line_break(byte: int) -> bool:
    return (byte == _RETURN) | (byte == _NEWLINE)


@inline
def _gpt4_word_end(data: Array, start: int, stop: int, classes: Array, digits: int) -> int:
    first, end = _class_at(data, start, classes)
    if first == NUMBER:
        for _ in range(digits - 1):
            if end < stop and _class_at(data, end, classes)[0] == NUMBER:
                end = character_at(data, end)[1]
        return end

    body = start
    if end < stop and not _is_line_break(data[start]):
        second = _class_at(data, end, classes)[0]
        if second == LETTER or (second == OTHER and data[start] == _SPACE):
            body = end
    run, last, end = _run(data, body, stop, classes)
    if run == OTHER:
        while end < stop and _is_line_break(data[end]):
            end += 1
    elif run == WHITESPACE:
        for at in range(end, start, -1):
            if _is_line_break(data[at - 1]):
                return at
        return _whitespace_end(start, last, end, stop)
    return end


@kernel
def _split(texts: Ragged, digits: int, classes: Array, cuts: Array, first_words: Array) -> None:
    data = texts.values
    found = 0
    at = cuts[0] = texts.offsets[0]
    for text in range(1, len(texts.offsets)):
        stop = texts.offsets[text]
        while at < stop:
            contraction = _contraction_length(data, at, stop, digits > 0)
            if contraction:
                at += contraction
            elif digits:
                at = _gpt4_word_end(data, at, stop, classes, digits)
            else:
                at = _gpt2_word_end(data, at, stop, classes)
            found += 1
            cuts[found] = at
        first_words[text] = found
