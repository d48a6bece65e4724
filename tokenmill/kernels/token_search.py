"""Finding added tokens in text, as `tokenizers` does: the leftmost first, and there the longest."""

from typing import NamedTuple

import numpy as np

from tokenmill.kernels.class_split import DROPPED, RUN
from tokenmill.kernels.jit import inline, kernel
from tokenmill.kernels.machine import signed, unsigned
from tokenmill.kernels.ragged import Array, Ragged, padded, put_row
from tokenmill.kernels.spelling import MISSING
from tokenmill.kernels.trie import NO_NODE, ROOT, child_of
from tokenmill.kernels.utf8 import character_at, character_before

SWITCHES = np.dtype([(name, np.bool_) for name in ("is_live", "single_word", "lstrip", "rstrip")])
"""A token that is not live stays text, though it still hides the tokens that overlap it."""


class Search(NamedTuple):
    trie: Array
    """It gives each token's row in `switches`."""
    switches: Array
    classes: Array
    """By code point, `RUN` for a character of a word and `DROPPED` for whitespace."""


def find_tokens(strings: Ragged, search: Search) -> tuple[Ragged, Array, Array]:
    """The texts between tokens, the index of each string's first, and the token after each.

    With the token `<b>`, `["a<b>", "c"]` gives `["a", "", "c"]`, `[0, 2, 3]` and `[0, -1, -1]`.
    """
    most = len(strings.flat) + strings.rows
    texts = Ragged(padded(len(strings.flat), np.uint8), padded(most, np.int64))
    tokens, first_texts = padded(most, np.int32), np.zeros_like(strings.offsets)
    _find(strings, search, texts, tokens, first_texts)
    return texts.slice(0, first_texts[-1]), first_texts, tokens[: first_texts[-1]]


@inline
def _longest_at(trie: Array, data: Array, at: int, stop: int) -> tuple[int, int]:
    """The longest token that starts here, or `MISSING`, and where the search goes on."""
    token, end, node = MISSING, at + 1, ROOT
    while at < stop:
        node = child_of(trie, node, data[unsigned(at)])
        if node == NO_NODE:
            break
        at += 1
        if trie[unsigned(node)].token != MISSING:
            token, end = signed(trie[unsigned(node)].token), at
    return token, end


@inline
def _touches_a_word(
    classes: Array, data: Array, start: int, end: int, first: int, stop: int
) -> bool:
    before = start > first and classes[character_before(data, start)[0]] == RUN
    return bool(before or (end < stop and classes[character_at(data, end)[0]] == RUN))


@kernel
def _find(
    strings: Ragged, search: Search, texts: Ragged, tokens: Array, first_texts: Array
) -> None:
    data, classes = strings.values, search.classes
    found = texts.offsets[0] = 0
    for row in range(1, len(strings.offsets)):
        first, stop = strings.offsets[row - 1], strings.offsets[row]
        at = done = stripped = first
        while at < stop:
            start = at
            token, at = _longest_at(search.trie, data, start, stop)
            if token == MISSING or not search.switches[token].is_live:
                continue
            switches = search.switches[token]
            if switches.single_word and _touches_a_word(classes, data, start, at, first, stop):
                continue
            end = at
            if switches.lstrip:
                while start > done and classes[character_before(data, start)[0]] == DROPPED:
                    start = character_before(data, start)[1]
                start = max(start, done)
            if switches.rstrip:
                end = max(end, stripped)
                while end < stop and classes[character_at(data, end)[0]] == DROPPED:
                    end = character_at(data, end)[1]
                stripped = end
            if start < end:
                put_row(texts, found, data, min(done, start), start)
                tokens[found] = token
                found += 1
            done = end
        put_row(texts, found, data, done, stop)
        tokens[found] = MISSING
        found += 1
        first_texts[row] = found
