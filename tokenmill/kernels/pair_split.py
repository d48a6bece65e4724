"""Splitting text between the characters that a BPE never joins."""

import numpy as np

from tokenmill.kernels.jit import kernel
from tokenmill.kernels.machine import unsigned
from tokenmill.kernels.pair_table import FREE, pair_key, pair_keys, pair_table, slot_of
from tokenmill.kernels.ragged import Array, Ragged, padded
from tokenmill.kernels.utf8 import CODE_POINTS, character_at

_PAIR = np.dtype([("key", np.int64)])


class Neighbours:
    """The characters that are tokens, and the pairs of them that some merge sets side by side."""

    def __init__(self, characters: Array, left: Array, right: Array) -> None:
        self._is_token = np.zeros(CODE_POINTS, np.bool_)
        self._is_token[characters] = True
        self._keys = np.unique(pair_keys(left, right))
        self._table = pair_table(self._keys.view(_PAIR), room=2 * len(self._keys))

    def are_apart(self, left: Array, right: Array) -> Array:
        """For arrays of code points. What becomes of an unknown character is left to the BPE."""
        are_tokens = self._is_token[left] & self._is_token[right]
        return np.asarray(are_tokens & np.isin(pair_keys(left, right), self._keys, invert=True))

    def split(self, texts: Ragged) -> tuple[Ragged, Array]:
        """The words of all the texts, and the index of each text's first word."""
        cuts, first_words = padded(len(texts.flat), np.int64), np.zeros_like(texts.offsets)
        _split(texts, self._is_token, self._table, cuts, first_words)
        return Ragged(texts.values, cuts[: first_words[-1] + 1]), first_words


@kernel
def _split(texts: Ragged, is_token: Array, pairs: Array, cuts: Array, first_words: Array) -> None:
    found = 0
    at = texts.offsets[0]
    for text in range(1, len(texts.offsets)):
        before, start = 0, at
        while at < texts.offsets[text]:
            code_point, following = character_at(texts.values, at)
            are_tokens = is_token[unsigned(before)] & is_token[unsigned(code_point)]
            is_apart = pairs[slot_of(pairs, pair_key(before, code_point))].key == FREE
            cuts[unsigned(found)] = at
            found += (at == start) | (are_tokens & is_apart)
            before, at = code_point, following
        first_words[text] = found
    cuts[found] = at
