"""Applying WordPiece: take the longest token that fits, again and again.

With `un`, `##do` and `##ne`, `undone` is `un ##do ##ne`. If a step finds nothing, as in `undue`,
the whole word is unknown.
"""

import numpy as np

from tokenmill.kernels.jit import inline, kernel
from tokenmill.kernels.machine import signed, unsigned
from tokenmill.kernels.ragged import Array, Ragged, padded
from tokenmill.kernels.spelling import MISSING
from tokenmill.kernels.trie import NO_NODE, ROOT, child_of, make_trie
from tokenmill.kernels.utf8 import count_characters


class WordPiece:
    def __init__(self, vocab: dict[str, int], prefix: str, unknown: int, longest_word: int) -> None:
        later = {token[len(prefix) :]: n for token, n in vocab.items() if token.startswith(prefix)}
        self._first, self._later = make_trie(vocab), make_trie(later)
        self._unknown, self._longest = unknown, longest_word

    def apply(self, words: Ragged) -> Ragged:
        tokens = Ragged(padded(len(words.flat), np.uint32), np.zeros_like(words.offsets))
        _apply(self._first, self._later, self._unknown, self._longest, words, tokens)
        return tokens


@inline
def _longest_match(trie: Array, data: Array, start: int, stop: int) -> tuple[int, int]:
    node, token, end = ROOT, MISSING, start
    for at in range(start, stop):
        node = child_of(trie, node, data[unsigned(at)])
        if node == NO_NODE:
            break
        found = signed(trie[unsigned(node)].token)
        token, end = (found, at + 1) if found != MISSING else (token, end)
    return token, end


@kernel
def _apply(
    first: Array, later: Array, unknown: int, longest_word: int, words: Ragged, tokens: Ragged
) -> None:
    for word in range(len(words.offsets) - 1):
        at, stop = words.offsets[word], words.offsets[word + 1]
        size, trie = tokens.offsets[word], first
        is_known = (
            stop - at <= longest_word or count_characters(words.values[at:stop]) <= longest_word
        )
        while is_known and at < stop:
            token, at = _longest_match(trie, words.values, at, stop)
            tokens.values[unsigned(size)] = token
            size, trie, is_known = size + 1, later, token != MISSING
        if not is_known:
            tokens.values[tokens.offsets[word]] = unknown
            size = tokens.offsets[word] + 1
        tokens.offsets[word + 1] = size
